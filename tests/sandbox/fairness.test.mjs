// Past a bound on calls or memory the result is "busy", and one app's load leaves capacity for
// others.

import assert from "node:assert/strict";
import { test } from "node:test";

import { getResultText, startServer, waitUntil } from "../support/index.mjs";
import {
  buildAppConfig,
  countOccurrences,
  createCachedDir,
  expectFailure,
  expectSuccess,
  startCall,
} from "./apps.mjs";
import { readThreadUsage } from "./usage.mjs";

const HOUR_MS = 3_600_000;

/** Makes `rogue` hold `mib` of memory until the returned function is called. */
async function holdMemory(server, mib) {
  const countHolders = () => countOccurrences(server.log, "holding");
  const before = countHolders();
  const release = startCall(server, "hold", { mib, ms: HOUR_MS });
  await server.process.waitUntil(() => countHolders() > before);
  return release;
}

const buildRogueConfig = (lines = "") => buildAppConfig("rogue", `limits.time = "2h"\n${lines}`);
const isSuccessful = async (call) => !(await call).isError;

test("past an app's concurrency calls wait, and past its queue they are rejected", async () => {
  await using server = await startServer({
    dir: createCachedDir(),
    config: buildRogueConfig("limits.concurrency = 1\nlimits.queue = 2") + buildAppConfig("probe"),
  });
  const release = await holdMemory(server, 0);
  const calls = [1, 2, 3].map(() => server.call("increment"));
  assert.match(await expectFailure(Promise.race(calls)), /the app is busy/);
  await expectSuccess(server.call("count"));

  release();
  const served = (await Promise.all(calls)).filter((result) => !result.isError);
  assert.deepEqual(served.map(getResultText).sort(), ["1", "2"]);
});

for (const [key, scope] of [
  ["concurrency", "the server"],
  ["tenant_concurrency", "the tenant"],
]) {
  test(`server.${key} limits all apps together`, async () => {
    await using server = await startServer({
      dir: createCachedDir(),
      config: `[server]\n${key} = 1\nqueue = 0\n${buildRogueConfig()}${buildAppConfig("probe")}`,
    });
    const release = await holdMemory(server, 0);
    assert.match(await expectFailure(server.call("count")), new RegExp(`${scope} is busy`));
    release();
    await waitUntil(() => isSuccessful(server.call("count")));
  });
}

/** Returns the CPU time of the low-priority threads and of the threads that serve requests. */
function readCpuTimes(server) {
  const times = { backgroundMs: 0, servingMs: 0 };
  for (const { name, niceValue, cpuMs } of readThreadUsage(server)) {
    if (name === "long-calls" && niceValue > 0) times.backgroundMs += cpuMs;
    else if (name !== "ticker") times.servingMs += cpuMs;
  }
  return times;
}

test("32 calls spin on low-priority threads, while another app is served", async () => {
  const config =
    buildAppConfig("probe", 'limits = { time = "2h", concurrency = 32, queue = 0 }') +
    buildAppConfig("echo-rust");
  await using server = await startServer({ dir: createCachedDir(), config });
  const releases = [];
  await waitUntil(async () => {
    releases.push(...Array.from({ length: 8 }, () => startCall(server, "spin", {})));
    return !(await isSuccessful(server.call("count")));
  }, "the app to reach its concurrency limit");

  // CPU time, unlike latency, does not depend on what else the machine is running.
  const before = readCpuTimes(server);
  const used = await waitUntil(() => {
    const current = readCpuTimes(server);
    const backgroundMs = current.backgroundMs - before.backgroundMs;
    const servingMs = current.servingMs - before.servingMs;
    return backgroundMs + servingMs >= 1000 && { backgroundMs, servingMs };
  }, "the server to use 1 s of CPU time");
  assert.ok(used.backgroundMs > 3 * used.servingMs, JSON.stringify(used));

  for (let call = 0; call < 50; call++) {
    assert.equal(await expectSuccess(server.call("echo", { text: "here" })), "here");
  }
  for (const release of releases) release();
  await waitUntil(() => isSuccessful(server.call("count")));
});
