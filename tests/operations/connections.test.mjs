// Slow, idle and oversized clients, which must not hold the server's connections or memory.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { test } from "node:test";

import {
  LEGACY_VERSION,
  getAppPath,
  packApp,
  sendHttpRequest,
  startServer,
  waitUntil,
} from "../support/index.mjs";

const SHORT_TIMEOUT_CONFIG = 'server.client_time = "1s"';
const HEALTH_REQUEST = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n";
const buildPostHead = (header) =>
  `POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n${header}\r\n\r\n`;

function buildPostRequest(method, params) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
  return buildPostHead(`content-length: ${body.length}`) + body;
}

/** Opens a TCP connection and sends `text`. The response accumulates in `received`. */
function openSocket(t, server, text) {
  const socket = Object.assign(connect(new URL(server.origin).port, "127.0.0.1"), { received: "" });
  socket.on("data", (data) => (socket.received += data));
  // The server may close the connection with a reset.
  socket.on("error", (error) => assert.match(error.code, /^(ECONNRESET|EPIPE)$/));
  t.after(() => socket.destroy());
  socket.write(text);
  return socket;
}

/** Sends `text`, and returns everything that the server sends until it closes the connection. */
async function readUntilClose(t, server, text) {
  const socket = openSocket(t, server, text);
  await waitUntil(() => socket.closed);
  return socket.received;
}

/**
 * Opens a connection for each of `texts` while the server process is stopped. Each text is then in
 * the kernel's buffer before `server.client_time` starts, however slowly this process is scheduled.
 */
async function openSocketsWhileStopped(t, server, texts) {
  const { child, pid } = server.process;
  child.kill("SIGSTOP");
  await waitUntil(() => /^State:\s+T/m.test(readFileSync(`/proc/${pid}/status`, "utf8")));
  const sockets = texts.map((text) => openSocket(t, server, text));
  await waitUntil(() => sockets.every((socket) => !socket.pending && socket.writableLength === 0));
  child.kill("SIGCONT");
  return sockets;
}

test("a client that is slow to send is disconnected, but a slow call is not", async (t) => {
  await using server = await startServer({
    apps: [getAppPath("probe")],
    config: SHORT_TIMEOUT_CONFIG,
  });
  const sockets = await openSocketsWhileStopped(t, server, [
    "",
    "POST /mcp HTTP/1.1\r\nhost: local",
    HEALTH_REQUEST,
    `${buildPostHead("content-length: 99")}{`,
    buildPostRequest("tools/call", { name: "sleep", arguments: { ms: 2000 } }),
  ]);
  await waitUntil(() => sockets.every(({ closed }) => closed));
  const [silent, partialHead, idle, partialBody, slowCall] = sockets;
  assert.equal(silent.received, "");
  assert.equal(partialHead.received, "");
  assert.match(idle.received, /^HTTP\/1.1 200/);
  assert.match(partialBody.received, /^HTTP\/1.1 408 .*client_time/s);
  assert.match(slowCall.received, /^HTTP\/1.1 200 .*"text":"awake"/s);
});

test("a client that stops reading is disconnected", async (t) => {
  const size = 4 << 20;
  const count = 30;
  const resources = [{ uri: "ui://big/view", name: "big", file: "view.html" }];
  const largeApp = await packApp("big", { resources }, { "view.html": "x".repeat(size) });
  await using server = await startServer({ apps: [largeApp], config: SHORT_TIMEOUT_CONFIG });
  const requests = buildPostRequest("resources/read", { uri: "ui://big/view" }).repeat(count);
  const [socket] = await openSocketsWhileStopped(t, server, [requests]);
  socket.once("data", () => socket.pause());

  // A client that does not read detects the disconnection by a write that fails.
  await waitUntil(() => {
    if (socket.received && !socket.destroyed) socket.write("\r\n");
    return socket.closed;
  });
  assert.match(socket.received, /^HTTP\/1.1 200/);
  assert.ok(socket.bytesRead < size * count);
});

test("oversized headers and bodies are rejected, with or without a length", async (t) => {
  await using server = await startServer({ config: 'limits.request = "1KiB"' });
  const chunk = `300\r\n${" ".repeat(0x300)}\r\n`;
  assert.match(
    await readUntilClose(t, server, buildPostHead(`x-large: ${"x".repeat(64 << 10)}`)),
    /^HTTP\/1.1 431/,
  );
  assert.match(
    await readUntilClose(t, server, buildPostHead("x-many: 1\r\n".repeat(200) + "x-last: 1")),
    /^HTTP\/1.1 431/,
  );
  assert.match(
    await readUntilClose(t, server, buildPostHead("content-length: 1025")),
    / 413 .*limits\.request/s,
  );
  assert.match(
    await readUntilClose(t, server, buildPostHead("transfer-encoding: chunked") + chunk + chunk),
    / 413 /,
  );
  assert.deepEqual(await server.listTools(), []);
});

test("a client that sends a whole oversized body before it reads gets the 413", async (t) => {
  await using server = await startServer();
  const size = 32 << 20;
  const socket = openSocket(t, server, buildPostHead(`content-length: ${size}`)).pause();
  assert.ifError(await new Promise((resolve) => socket.write(Buffer.alloc(size, " "), resolve)));
  await waitUntil(() => socket.resume().closed);
  assert.match(socket.received, / 413 .*limits\.request/s);
});

test("past its share of server.bodies, only a large request is rejected", async (t) => {
  await using server = await startServer({
    config: 'server.bodies = "2MiB"\nlimits.request = "1MiB"\nserver.client_time = "10m"',
  });
  const sendLargeRequest = () =>
    server.post(server.buildRequest("tools/list", { padding: "x".repeat(1_000_000) }));
  // There is capacity for one of the two partial uploads. Once either has been rejected, the other
  // is known to hold its reservation.
  const partialUpload = `${buildPostHead(`content-length: ${1 << 20}`)}{`;
  const uploadSockets = [1, 2].map(() => openSocket(t, server, partialUpload));
  const rejectedSocket = await waitUntil(() => uploadSockets.find(({ received }) => received));
  assert.match(rejectedSocket.received, /^HTTP\/1.1 429/);

  const rejection = await sendLargeRequest();
  assert.equal(rejection.status, 429);
  assert.match(rejection.text, /server\.bodies/);
  assert.equal(rejection.headers["retry-after"], "1");
  assert.deepEqual(await server.listTools(), []);
  for (const socket of uploadSockets) socket.destroy();
  await waitUntil(async () => (await sendLargeRequest()).status === 200);
});

test("modern and legacy notification streams leave connections for calls", async () => {
  await using server = await startServer({ config: "server.connections = 4" });
  const subscribe = () => server.openStream("subscriptions/listen", { notifications: {} });
  const legacy = await server.connect({ version: LEGACY_VERSION });
  const streams = [
    await subscribe(),
    await legacy.openEventStream(),
    await subscribe(),
    await legacy.openEventStream(),
  ];
  assert.deepEqual(
    streams.map(({ status }) => status),
    [200, 200, 429, 429],
  );
  assert.deepEqual(await server.listTools(), []);
  streams[0].close();
  await waitUntil(async () => (await subscribe()).status === 200);
});

test("a draining server responds, with `connection: close`", async (t) => {
  await using server = await startServer({ config: 'server.drain = "10m"' });
  server.stop();
  await waitUntil(async () => (await sendHttpRequest(`${server.origin}/readyz`)).status === 503);
  assert.match(
    await readUntilClose(t, server, HEALTH_REQUEST),
    /^HTTP\/1.1 200.*connection: close/s,
  );
});
