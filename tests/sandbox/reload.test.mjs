// Apps and grants change under a running server.

import assert from "node:assert/strict";
import { test } from "node:test";

import { getAppPath, startServer, waitUntil, writeFiles } from "../support/index.mjs";
import {
  PROBE_VERSIONS,
  buildAppConfig,
  countOccurrences,
  createCachedDir,
  expectFailure,
  expectSuccess,
  replaceFile,
  startAppServer,
} from "./apps.mjs";
import { startMockSite } from "./mock-site.mjs";
import { readResourceUsage } from "./usage.mjs";

const startProbeServer = (config) =>
  startServer({
    dir: createCachedDir(),
    apps: ["probe.wasm"],
    files: { "probe.wasm": PROBE_VERSIONS[0].bytes },
    config,
  });
const getVersion = (server) => expectSuccess(server.call("print", { text: "" }));

test("a truncated file leaves the old version serving, even if it was not loaded", async () => {
  await using server = await startProbeServer();
  writeFiles(server.dir, { "probe.wasm": PROBE_VERSIONS[1].bytes.subarray(0, 100_000) });
  await server.waitForLog(/cut off/);
  assert.equal(await getVersion(server), "printed");
  writeFiles(server.dir, { "probe.wasm": PROBE_VERSIONS[1].bytes });
  await waitUntil(async () => (await getVersion(server)) === "written");
});

test("a call in flight keeps its grants, and a revocation applies to the next", async () => {
  using remote = await startMockSite();
  await using server = await startAppServer(
    "probe",
    `allow.http = ["${remote.origin}"]\nlimits.time = "10m"`,
  );
  const inFlight = server.call("fetch", { url: `${remote.origin}/stall` });
  await waitUntil(() => remote.requests.length);

  replaceFile(server, "wasmpane.toml", buildAppConfig("probe"));
  await waitUntil(async () => (await server.call("fetch", { url: remote.origin })).isError);
  assert.match(await expectFailure(server.call("fetch", { url: remote.origin })), /not granted/);
  remote.stalled.pop().end(" after all");
  assert.match(await expectSuccess(inFlight), /after all$/);
});

test("an app cannot delay a revocation by stalling in describe", async () => {
  using remote = await startMockSite();
  const longTimeLimit = 'limits.time = "2h"';
  await using server = await startAppServer(
    "rogue",
    `allow.http = ["${remote.origin}"]\n${longTimeLimit}`,
  );
  await expectSuccess(server.call("redeclare", { how: "stall" }));
  await server.waitForLog(/stalling/);
  replaceFile(
    server,
    "wasmpane.toml",
    buildAppConfig("rogue", `settings.token = "changed"\n${longTimeLimit}`),
  );
  await waitUntil(async () => (await server.call("send", { url: remote.origin })).isError);
});

test("a rejected app is not retried at each reload of another", async () => {
  await using server = await startProbeServer("");
  replaceFile(
    server,
    "wasmpane.toml",
    buildAppConfig("rogue", 'settings.describe = "slow crash"\nlimits.time = "2m"'),
  );
  await server.waitForLog(/app rogue is not served/);
  replaceFile(server, "probe.wasm", PROBE_VERSIONS[1].bytes);
  await waitUntil(async () => (await getVersion(server)) === PROBE_VERSIONS[1].word);
  await server.stop();
  assert.equal(countOccurrences(server.log, "at last"), 1);
});

test("100 reloads under load fail no request, and leak no memory or descriptors", async () => {
  await using server = await startProbeServer();
  let isLoadRunning = true;
  const workers = Array.from({ length: 2 }, async () => {
    while (isLoadRunning) await expectSuccess(server.call("sleep", { ms: 5 }));
  });
  async function reloadRepeatedly(count) {
    for (let iteration = 1; iteration <= count; iteration++) {
      replaceFile(server, "probe.wasm", PROBE_VERSIONS[iteration % 2].bytes);
      await waitUntil(
        async () => (await getVersion(server)) === PROBE_VERSIONS[iteration % 2].word,
      );
    }
    return readResourceUsage(server);
  }
  const measureUsage = async () => [await reloadRepeatedly(10), await reloadRepeatedly(90)];
  const [[early, late]] = await Promise.all([
    measureUsage().finally(() => (isLoadRunning = false)),
    ...workers,
  ]);
  assert.ok(
    late.kilobytes - early.kilobytes < 20_000,
    `${early.kilobytes} kB, then ${late.kilobytes} kB`,
  );
  assert.ok(
    late.descriptors - early.descriptors < 20,
    `${early.descriptors}, then ${late.descriptors}`,
  );
});

test("the server has no built-in tool through which a model could change a grant", async () => {
  await using server = await startServer({
    dir: createCachedDir(),
    apps: [getAppPath("echo-rust")],
  });
  assert.deepEqual(
    (await server.listTools()).map(({ name }) => name),
    ["echo"],
  );
});
