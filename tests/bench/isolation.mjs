// A well-behaved tenant's latency beside each hostile load, at default settings.

import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { LOADS, LoadRunner, createRandomGenerator } from "../isolation/hostile-loads.mjs";
import { startHostilePlatform } from "../isolation/hostile-platform.mjs";
import { DEFAULT_SETTINGS } from "../isolation/hostile-settings.mjs";
import { getResultText, runCommand, startProcess } from "../support/index.mjs";
import { LOAD_CORE, SERVER_CORE } from "./servers.mjs";

/** The time for which each load is measured, including its start. */
const LOAD_DURATION_MS = 3000;
const SLOW_CALL_COUNT = 1000;
const UPSTREAM_DELAY_MS = 2000;
const ALL_CORES = `0-${availableParallelism() - 1}`;

/** Restricts this process, and the processes that it starts afterwards, to the list `cores`. */
function setCpuAffinity(cores) {
  return runCommand("taskset", ["--all-tasks", "--cpu-list", "--pid", cores, String(process.pid)]);
}

/** Starts the platform with its server on one core, and moves this process to the other. */
async function startPinnedPlatform(hostileCount) {
  await setCpuAffinity(SERVER_CORE.at(-1));
  const options = { settings: DEFAULT_SETTINGS, boundary: "tenant", hostileCount };
  const hostilePlatform = await startHostilePlatform(options);
  await setCpuAffinity(LOAD_CORE.at(-1));
  return hostilePlatform;
}

/** Runs `load` on a new server. Returns the `latencies` and `errors` of the well-behaved tenant. */
async function measureBesideLoad(load) {
  await using hostilePlatform = await startPinnedPlatform(2);
  const { server, wellBehavedUser } = hostilePlatform;
  const runner = await LoadRunner.create(load, hostilePlatform, createRandomGenerator(1));
  const { client, token } = wellBehavedUser;
  await using probe = startProcess(process.execPath, [
    join(import.meta.dirname, "isolation-probe.mjs"),
    JSON.stringify({ origin: server.origin, url: client.url, token }),
  ]);
  await probe.waitUntil(() => probe.stdout.startsWith("ready\n"));

  await Promise.all([runner.start(), sleep(LOAD_DURATION_MS)]);
  probe.child.stdin.end();
  // A request that the load blocks indefinitely ends only when the load does.
  await Promise.race([probe.exited, sleep(LOAD_DURATION_MS)]);
  await runner.stop();
  const { code } = await probe.exited;
  assert.equal(code, 0, probe.stderr);
  return JSON.parse(probe.stdout.slice("ready\n".length));
}

function computeP99(latencies) {
  return latencies.toSorted((a, b) => a - b)[Math.floor(latencies.length * 0.99)];
}

export async function* measureHostileLoads() {
  let slowestHealthMs = 0;
  let errorCount = 0;
  for (const load of LOADS) {
    const { latencies, errors } = await measureBesideLoad(load);
    for (const error of new Set(errors)) console.error(`beside ${load.name}: ${error}`);
    errorCount += errors.length;
    slowestHealthMs = Math.max(slowestHealthMs, ...latencies.health);
    for (const [label, kind, maximum] of [
      ["a call's", "call", 10],
      ["a durable write's", "write", 50],
    ]) {
      const name = `Isolation: ${label} p99 beside ${load.name}`;
      yield { name, value: computeP99(latencies[kind]), unit: "ms", maximum };
    }
  }
  await setCpuAffinity(ALL_CORES);
  yield {
    name: "Isolation: the slowest /healthz",
    value: slowestHealthMs,
    unit: "ms",
    maximum: 100,
  };
  yield { name: "Isolation: failed requests", value: errorCount, unit: "requests", maximum: 0 };
}

export async function* measureSlowUpstream() {
  await using hostilePlatform = await startPinnedPlatform(0);
  const { wellBehavedUser, upstream } = hostilePlatform;
  const url = `${upstream.origin}/${UPSTREAM_DELAY_MS}`;
  const startTime = performance.now();
  const outcomes = await Promise.allSettled(
    Array.from({ length: SLOW_CALL_COUNT }, () => wellBehavedUser.client.call("fetch", { url })),
  );
  const elapsedSeconds = (performance.now() - startTime) / 1000;
  await setCpuAffinity(ALL_CORES);

  const texts = outcomes.map(({ value, reason }) =>
    value ? getResultText(value) : reason.message,
  );
  const errors = texts.filter((text) => text !== "done");
  for (const error of new Set(errors)) console.error(`a call to the slow upstream: ${error}`);
  yield {
    name: "Isolation: failures of 1,000 concurrent calls that wait 2 s",
    value: errors.length,
    unit: "calls",
    maximum: 0,
  };
  yield { name: "Isolation: until the last of them ends", value: elapsedSeconds, unit: "s" };
}
