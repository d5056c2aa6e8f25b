// One caller's sessions, streams, bodies, unread replies and connections displace no other's.

import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { finished } from "node:stream/promises";
import { test } from "node:test";

import { LEGACY_VERSION, packApp, sendHttpRequest, waitUntil } from "../support/index.mjs";
import { createPlatform, subscribe } from "../tenants/platform.mjs";

const MIB = 1 << 20;

/** Starts a server whose default tenant has the users `ada` and `bob`. */
async function startSharedServer(config) {
  const platform = createPlatform();
  const ada = await platform.createKey("default", "ada");
  const bob = await platform.createKey("default", "bob");
  const server = await platform.startServer({ config: `server.client_time = "10m"\n${config}` });
  return Object.assign(server, { platform, tokens: { ada, bob } });
}

async function openSocket(t, server, text = "") {
  const socket = Object.assign(connect(new URL(server.origin).port, "127.0.0.1"), { received: "" });
  // The server may close the connection with a reset.
  socket.on("error", () => {}).on("data", (data) => (socket.received += data));
  t.after(() => socket.destroy());
  await once(socket, "connect");
  socket.write(text);
  return socket;
}

const buildPostHead = (token, contentLength) =>
  `POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ${token}\r\n` +
  `content-type: application/json\r\ncontent-length: ${contentLength}\r\n\r\n`;

const sendPing = async (client) => (await client.post(client.buildRequest("ping"))).status;

test("a user's handshakes end only that user's sessions", async () => {
  await using server = await startSharedServer("server.sessions = 64");
  const openSession = (token) => server.connect({ token, version: LEGACY_VERSION });
  const adaSession = await openSession(server.tokens.ada);
  const bobListening = await openSession(server.tokens.bob);
  const stream = await bobListening.openEventStream();
  const bobSessions = [];
  for (let count = 0; count < 80; count++) bobSessions.push(await openSession(server.tokens.bob));

  assert.equal(await sendPing(bobSessions[0]), 404);
  const newAdaSession = await openSession(server.tokens.ada);
  for (const client of [adaSession, newAdaSession, bobListening, bobSessions.at(-1)]) {
    assert.equal(await sendPing(client), 200);
  }
  stream.close();
});

test("without capacity, a new user is rejected until another's session has ended", async () => {
  await using server = await startSharedServer("server.sessions = 1");
  const openSession = (token) => server.connect({ token, version: LEGACY_VERSION });
  const adaSession = await openSession(server.tokens.ada);
  await assert.rejects(openSession(server.tokens.bob), /server\.sessions/);
  assert.equal(await sendPing(adaSession), 200);

  await adaSession.post("", { method: "DELETE" });
  const bob = await server.connect({ token: server.tokens.bob });
  bob.version = LEGACY_VERSION;
  const params = { protocolVersion: LEGACY_VERSION, capabilities: {} };
  await waitUntil(
    async () => (await bob.post(bob.buildRequest("initialize", params))).status === 200,
  );
});

test("a user at its share of notification streams leaves some for another user", async () => {
  await using server = await startSharedServer("server.connections = 96");
  const bob = await server.connect({ token: server.tokens.bob });
  const streams = [];
  do {
    streams.push(await bob.openStream("subscriptions/listen", { notifications: {} }));
  } while (streams.at(-1).status === 200);
  assert.equal(streams.at(-1).status, 429);

  streams.push(await subscribe(await server.connect({ token: server.tokens.ada })));
  for (const stream of streams) stream.close();
});

test("a user at its share of server.bodies leaves some for another user", async (t) => {
  await using server = await startSharedServer('server.bodies = "16MiB"');
  const sockets = [];
  const head = buildPostHead(server.tokens.bob, 100_000);
  for (let count = 0; count < 170; count++) sockets.push(await openSocket(t, server, `${head}{`));
  await waitUntil(() => sockets.some(({ received }) => / 429 .*server\.bodies/s.test(received)));

  const ada = await server.connect({ token: server.tokens.ada });
  await ada.request("tools/list", { padding: "x".repeat(100_000) });
});

test("a tenant's unread replies disconnect only that tenant's clients", async () => {
  await using server = await startSharedServer('server.unread = "64MiB"');
  const uri = "ui://big/view";
  const resources = [{ uri, name: "big", file: "view.html" }];
  const app = await packApp("big", { resources }, { "view.html": "x".repeat(12 * MIB) });
  const [pausing, stalling] = await Promise.all(
    ["pausing", "stalling"].map((name) => server.platform.addTenant(server.origin, name)),
  );
  for (const tenant of [pausing, stalling]) await tenant.deployApp("big", app);

  async function requestWithoutReading({ url, token }) {
    const headers = { "content-type": "application/json", authorization: `Bearer ${token}` };
    const outgoing = request(url, { method: "POST", headers, agent: false }).on("error", () => {});
    outgoing.end(
      JSON.stringify({ jsonrpc: "2.0", id: 1, method: "resources/read", params: { uri } }),
    );
    const [response] = await once(outgoing, "response");
    assert.equal(response.statusCode, 200);
    return response.on("error", () => {});
  }
  const pausedResponse = await requestWithoutReading(pausing);
  const stalledResponses = [];
  for (let count = 0; count < 12; count++) {
    stalledResponses.push(await requestWithoutReading(stalling));
  }

  await assert.rejects(finished(stalledResponses[0].resume()));
  await finished(pausedResponse.resume());
  for (const response of stalledResponses) response.destroy();
});

test("connections without a credential block neither probes nor callers", async (t) => {
  await using server = await startSharedServer("server.connections = 16");
  const ada = await server.connect({ token: server.tokens.ada });
  const stream = await subscribe(ada);
  const texts = ["", "GET /healthz HTTP/1.1\r\n", buildPostHead("invalid", 0)];
  const sockets = [];
  for (let count = 0; count < 200; count++) {
    sockets.push(await openSocket(t, server, texts[count % texts.length]));
  }

  for (const path of ["/healthz", "/readyz"]) {
    assert.equal((await sendHttpRequest(server.origin + path)).status, 200);
  }
  assert.deepEqual(await ada.listTools(), []);
  await waitUntil(() => sockets.filter(({ closed }) => !closed).length <= 16 + 64);
  assert.equal(stream.ended, false);
  stream.close();
});

test("a user's idle connections block neither probes nor another user", async (t) => {
  await using server = await startSharedServer("server.connections = 16");
  const ping = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
  for (let count = 0; count < 100; count++) {
    const socket = await openSocket(
      t,
      server,
      buildPostHead(server.tokens.bob, ping.length) + ping,
    );
    await waitUntil(() => socket.received.startsWith("HTTP/1.1 200"));
  }
  assert.equal((await sendHttpRequest(`${server.origin}/healthz`)).status, 200);
  const ada = await server.connect({ token: server.tokens.ada });
  assert.deepEqual(await ada.listTools(), []);
});
