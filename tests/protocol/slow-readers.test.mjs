// A client that stops reading holds bounded memory, and delays nobody.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { finished } from "node:stream/promises";
import { test } from "node:test";

import {
  LEGACY_VERSION,
  WASMPANE_BINARY,
  getAppPath,
  getResultText,
  prepareServeArguments,
  startProcess,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { SHARED_DATA_ARGS } from "./fixtures.mjs";

const MIB = 1 << 20;
const options = { apps: [getAppPath("talker")], args: SHARED_DATA_ARGS, version: LEGACY_VERSION };
const encodeCall = (id, name, args) =>
  JSON.stringify({
    jsonrpc: "2.0",
    id,
    method: "tools/call",
    params: { name, arguments: args, _meta: { progressToken: id } },
  });

const readProcField = (pid, file, name) =>
  Number(readFileSync(`/proc/${pid}/${file}`, "utf8").match(`${name}:\\s+(\\d+)`)[1]);
const readPeakMemory = (pid) => readProcField(pid, "status", "VmHWM") * 1024;

/** Sends a call, and returns its response with the body unread. */
async function callWithoutReading(server, name, args) {
  const outgoing = request(server.url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    agent: false,
  });
  const [response] = await once(
    outgoing.on("error", () => {}).end(encodeCall(1, name, args)),
    "response",
  );
  return response;
}

/** Reads the rest of the body, and returns whether it was complete. */
const readsToCompletion = (response) =>
  finished(response.resume()).then(
    () => true,
    () => false,
  );

test("unread notifications are dropped, and their call frees the only instance", async () => {
  await using server = await startServer({
    ...options,
    config: 'server.concurrency = 1\nlimits.time = "10m"',
  });
  const before = readPeakMemory(server.process.pid);
  const response = await callWithoutReading(server, "chatter", { times: 20_000, bytes: 1 });
  await server.waitForLog(/chatter finished/);
  assert.equal(getResultText(await server.call("bulk", { bytes: 1 })), "x");
  assert.ok(
    readPeakMemory(server.process.pid) - before < 80 * MIB,
    "the notifications were buffered",
  );

  const text = (await response.setEncoding("utf8").toArray()).join("");
  assert.match(text.slice(-200), /"result"/);
});

test("past server.unread, the clients that stalled first are dropped", async () => {
  await using server = await startServer({
    ...options,
    config: 'server.unread = "48MiB"\nserver.client_time = "10m"',
  });
  const responses = [];
  for (let count = 0; count < 8; count++) {
    responses.push(await callWithoutReading(server, "bulk", { bytes: 15 * MIB }));
  }
  assert.equal(getResultText(await server.call("bulk", { bytes: 1 })), "x");
  assert.equal(await readsToCompletion(responses.at(-1)), true);
  assert.equal(await readsToCompletion(responses[0]), false);
  responses.forEach((response) => response.destroy());
});

test("a reply behind unread notifications counts against server.unread too", async () => {
  await using server = await startServer({
    ...options,
    config: 'server.unread = "48MiB"\nserver.client_time = "10m"',
  });
  const responses = [];
  for (let count = 1; count <= 8; count++) {
    responses.push(await callWithoutReading(server, "chatter", { times: 1000, bytes: 15 * MIB }));
    await waitUntil(() => server.log.split("chatter finished").length > count);
  }
  assert.equal(await readsToCompletion(responses.at(-1)), true);
  assert.equal(await readsToCompletion(responses[0]), false);
  responses.forEach((response) => response.destroy());
});

test("a client that reads nothing for server.client_time does not block shutdown", async () => {
  await using server = await startServer({ ...options, config: 'server.client_time = "3s"' });
  const response = await callWithoutReading(server, "bulk", { bytes: 15 * MIB });
  assert.equal((await server.stop()).code, 0);
  assert.equal(await readsToCompletion(response), false);
});

test("on stdio, work waits while replies are unread, and all of them arrive later", async () => {
  const count = 150;
  const bytes = 2 * MIB;
  const config = 'server.concurrency = 2\nlimits.time = "10m"';
  await using server = startProcess(WASMPANE_BINARY, [
    ...prepareServeArguments({ ...options, config }),
    "--stdio",
  ]);
  const { stdin, stdout } = server.child;
  stdin.write(`${encodeCall(0, "bulk", { bytes: 1 })}\n`);
  await server.waitUntil(() => server.stdout);
  const before = readPeakMemory(server.pid);

  stdout.removeAllListeners("data").pause();
  for (let id = 1; id <= count; id++) stdin.write(`${encodeCall(id, "bulk", { bytes })}\n`);
  await waitUntil(createPlateauDetector(() => readPeakMemory(server.pid)));

  let receivedBytes = 0;
  stdout.on("data", (text) => (receivedBytes += text.length)).resume();
  await server.waitUntil(() => receivedBytes > count * bytes);
  assert.ok(
    readPeakMemory(server.pid) - before < 150 * MIB,
    `it grew by ${readPeakMemory(server.pid) - before} bytes`,
  );
});

/**
 * Returns a predicate that is true once `takeSample` returns the same value as ten calls earlier.
 */
function createPlateauDetector(takeSample) {
  const samples = [];
  return () => samples.unshift(takeSample()) > 10 && samples[0] === samples[10];
}
