// On a full disk writes fail with an error, everything else works, and nothing that was
// acknowledged is lost.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  WASMPANE_BINARY,
  createTempDir,
  prepareServeArguments,
  runCommand,
  startProcess,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { StdioClient } from "../support/stdio.mjs";
import {
  PROBE_VERSIONS,
  countOccurrences,
  expectFailure,
  expectSuccess,
  replaceFile,
} from "./apps.mjs";

/**
 * Mounting a small disk takes privileges. A bound on the size of each file fails the same writes,
 * and takes none.
 */
function startWithFileSizeLimit(options) {
  const shellArgs = [
    "-c",
    'trap "" XFSZ && exec prlimit --fsize=400000: "$@"',
    "sh",
    WASMPANE_BINARY,
  ];
  const process = startProcess("sh", [...shellArgs, ...prepareServeArguments(options), "--stdio"], {
    cwd: options.dir,
  });
  const removeFileSizeLimit = () =>
    runCommand("prlimit", ["--fsize=unlimited", `--pid=${process.pid}`]);
  return Object.assign(new StdioClient(process), { dir: options.dir, removeFileSizeLimit });
}

const createProbeOptions = () => ({
  dir: createTempDir({ "probe.wasm": PROBE_VERSIONS[0].bytes }),
  apps: ["probe.wasm"],
});

test("storage rejects writes, serves reads, and recovers when space is available", async () => {
  const options = createProbeOptions();
  const server = startWithFileSizeLimit(options);
  const createValue = (key) => key.padEnd(20_000, "x");
  const putValue = (key) => server.call("put", { bucket: "app", key, value: createValue(key) });
  const acknowledged = [];
  while (!(await putValue(`${acknowledged.length}`)).isError) {
    assert.ok(acknowledged.push(`${acknowledged.length}`) < 1000, "the disk never filled");
  }
  assert.ok(acknowledged.length > 0);
  assert.match(await expectFailure(putValue("rejected")), /database is unavailable/);
  await server.process.waitForLog(/storage failed/);
  assert.equal(
    await expectSuccess(server.call("get", { bucket: "app", key: "0" })),
    createValue("0"),
  );

  await server.removeFileSizeLimit();
  await expectSuccess(putValue("later"));
  await server.process.stop("SIGKILL");
  await using restarted = await startServer(options);
  const getValue = (key) => restarted.call("get", { bucket: "app", key });
  for (const key of [...acknowledged, "later"]) {
    assert.equal(await expectSuccess(getValue(key)), createValue(key));
  }
  assert.match(await expectFailure(getValue("rejected")), /no such key/);
});

test("apps load and reload without the cache, after one warning", async () => {
  const server = startWithFileSizeLimit(createProbeOptions());
  const getVersion = () => expectSuccess(server.call("print", { text: "" }));
  assert.equal(await getVersion(), PROBE_VERSIONS[0].word);
  replaceFile(server, "probe.wasm", PROBE_VERSIONS[1].bytes);
  await waitUntil(async () => (await getVersion()) === PROBE_VERSIONS[1].word);
  await server.process.stop();
  assert.equal(countOccurrences(server.process.stderr, "cannot write the cache"), 1);
});
