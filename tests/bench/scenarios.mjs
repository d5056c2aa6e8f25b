// Scenarios without a peer. Each yields measurements for `formatMeasurementRow`.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { HttpClient } from "../support/http.mjs";
import { createTempDir, getAppPath, getResultText } from "../support/index.mjs";
import { measureCommands, measureRebuilds } from "./commands.mjs";
import { computeMedian } from "./compare.mjs";
import { measureHostileLoads, measureSlowUpstream } from "./isolation.mjs";
import { measureLoad } from "./load-generator.mjs";
import { createEchoLoad, packGeneratedApp } from "./loads.mjs";
import {
  defineWasmpaneServer,
  launchServer,
  parseResidentMegabytes,
  readProcessStatus,
} from "./servers.mjs";
import { measureManyTenants } from "./tenants.mjs";
import { measureTime, measureTimeToReady } from "./timing.mjs";

const APP_COUNT = 10_000;

async function* measureStartup() {
  for (const [language, name, maximum] of [
    ["Rust", "echo-rust", 50],
    ["Python", "echo-python", 50],
  ]) {
    const args = ["serve", getAppPath(name), "--data-dir", createTempDir()];
    const runs = [];
    for (let run = 0; run < 6; run++) {
      await using server = await measureTimeToReady(args);
      runs.push({ time: server.time, memory: parseResidentMegabytes(readProcessStatus(server)) });
    }
    const second = computeMedian(runs.slice(1), ({ time }) => time);
    yield { name: `First start, ${language} app`, value: runs[0].time, unit: "ms" };
    yield { name: `Second start, ${language} app`, value: second.time, unit: "ms", maximum };
    yield { name: `Resident after it`, value: second.memory, unit: "MB", maximum: 30 };
  }
}

/**
 * Each app is a distinct component with its own names and schemas, so that nothing is shared
 * between them.
 */
async function* measureManyApps() {
  const original = readFileSync((await packGeneratedApp("app-00000", 2)).path).toString("latin1");
  const directory = createTempDir();
  for (let index = 0; index < APP_COUNT; index++) {
    const name = `app-${String(index).padStart(5, "0")}`;
    writeFileSync(
      join(directory, `${name}.wasm`),
      original.replaceAll("app-00000", name),
      "latin1",
    );
  }
  const dataArgs = ["--data-dir", createTempDir()];
  let emptyMemory;
  {
    await using emptyServer = await measureTimeToReady(["serve", createTempDir(), ...dataArgs]);
    emptyMemory = parseResidentMegabytes(readProcessStatus(emptyServer));
  }
  {
    await using first = await measureTimeToReady(["serve", directory, ...dataArgs]);
    yield { name: "10,000 apps: first start", value: first.time / 1000, unit: "s" };
  }
  await using server = await measureTimeToReady(
    ["serve", directory, ...dataArgs],
    ["prlimit", "--nofile=1024"],
  );
  yield { name: "10,000 apps: second start", value: server.time, unit: "ms", maximum: 1000 };
  const memory =
    ((parseResidentMegabytes(readProcessStatus(server)) - emptyMemory) * 1024) / APP_COUNT;
  yield { name: "10,000 apps: resident per idle app", value: memory, unit: "kB", maximum: 20 };
  const client = new HttpClient(`http://${server.address}/mcp`, { token: server.token });
  const times = [];
  for (let index = 0; index < APP_COUNT; index += 10) {
    const name = `app-${String(index).padStart(5, "0")}_search_0`;
    times.push(
      await measureTime(async () =>
        assert.match(getResultText(await client.call(name, { query: "found" })), /found/),
      ),
    );
  }
  yield {
    name: "10,000 apps: an idle app's first call, p99",
    value: times.toSorted((a, b) => a - b)[times.length * 0.99],
    unit: "ms",
    maximum: 10,
  };
  yield {
    name: "10,000 apps: open after 1,000 were called",
    value: readdirSync(`/proc/${server.pid}/fd`).length,
    unit: "files",
    maximum: 1024,
  };
}

async function* measureFairness() {
  const subject = defineWasmpaneServer([getAppPath("echo-rust"), getAppPath("probe")]);
  await using server = await launchServer(subject);
  const client = new HttpClient(`http://${server.address}/mcp`, { token: server.token });
  await client.listTools();
  let endedCount = 0;
  for (let count = 0; count < 32; count++) {
    client.call("spin").then(
      () => endedCount++,
      () => endedCount++,
    );
  }
  await sleep(200);
  const { p99 } = await measureLoad(subject, server, { ...createEchoLoad(100), connections: 1 }, 3);
  assert.equal(endedCount, 0, "the calls must still be spinning");
  yield { name: "A neighbour's p99 while 32 calls spin", value: p99, unit: "ms", maximum: 10 };
}

export const SCENARIOS = {
  starts: measureStartup,
  "many apps": measureManyApps,
  fairness: measureFairness,
  "many tenants": measureManyTenants,
  "isolation, hostile loads": measureHostileLoads,
  "isolation, slow upstream": measureSlowUpstream,
  commands: measureCommands,
  saving: measureRebuilds,
};
