// What the operator does during a soak. Each change gets the fixture and the iteration, and
// resolves once it has taken effect.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";

import { PROBE_VERSIONS, expectSuccess, replaceFile } from "../sandbox/apps.mjs";
import { waitUntil, writeFiles } from "../support/index.mjs";
import { buildConfig } from "./fixture.mjs";

/** Every this many iterations, the upgrade is a component that is not in the cache. */
const COMPILE_INTERVAL = 10;

const getVersion = (probe) => expectSuccess(probe.call("print", { text: "" }));

/** Returns `bytes` with a custom section that is named after `iteration`. */
function appendCustomSection(bytes, iteration) {
  const name = `iteration ${iteration}`;
  return Buffer.concat([bytes, Buffer.from([0, name.length + 1, name.length]), Buffer.from(name)]);
}

export const RELOADS = {
  async upgrade({ server, probe }, iteration) {
    const { bytes, word } = PROBE_VERSIONS[iteration % 2];
    replaceFile(
      server,
      "probe.wasm",
      iteration % COMPILE_INTERVAL === 0 ? appendCustomSection(bytes, iteration) : bytes,
    );
    await waitUntil(async () => (await getVersion(probe)) === word);
  },

  async "truncated upgrade"({ server, probe }, iteration) {
    const logOffset = server.log.length;
    writeFiles(server.dir, { "probe.wasm": PROBE_VERSIONS[0].bytes.subarray(0, 100_000) });
    await waitUntil(() => server.log.includes("keeps its old version", logOffset));
    assert.equal(await getVersion(probe), PROBE_VERSIONS[iteration % 2].word);
  },

  async "grant or revoke"({ server, remote }, iteration) {
    const isGranted = iteration % 2 === 1;
    replaceFile(server, "wasmpane.toml", buildConfig(remote, isGranted));
    await waitUntil(
      async () => !(await server.call("send", { url: remote.origin })).isError === isGranted,
    );
  },

  async "add or remove an app"({ server, spare }, iteration) {
    const isServed = iteration % 2 === 1;
    if (isServed) replaceFile(server, "more/spare.wasm", spare);
    else rmSync(join(server.dir, "more/spare.wasm"));
    await waitUntil(
      async () => (await server.listTools()).some(({ name }) => name === "spare") === isServed,
    );
  },
};
