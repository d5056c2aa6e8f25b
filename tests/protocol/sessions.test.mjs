// Legacy sessions over HTTP: bound to their caller, and bounded in number and idle time.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  LEGACY_VERSION,
  createTempDir,
  getAppPath,
  getResultText,
  startServer,
} from "../support/index.mjs";
import { SHARED_DATA_ARGS, createApiKey } from "./fixtures.mjs";

const options = { apps: [getAppPath("echo-rust")], args: SHARED_DATA_ARGS };
const sendPing = async (client, headers) =>
  (await client.post(client.buildRequest("ping"), { headers })).status;
const getSessionHeader = (client) => ({ "mcp-session-id": client.headers["mcp-session-id"] });

test("a session belongs to its caller and its endpoint", async () => {
  const dataArgs = ["--data-dir", createTempDir()];
  const token = await createApiKey("first", dataArgs);
  const otherToken = await createApiKey("second", dataArgs);
  await using server = await startServer({ ...options, args: dataArgs, token });
  const owner = await server.connect({ version: LEGACY_VERSION, token });
  const otherUser = await server.connect({ version: LEGACY_VERSION, token: otherToken });
  const otherEndpoint = await server.connect({
    version: LEGACY_VERSION,
    token,
    path: "/apps/echo-rust/mcp",
  });

  assert.equal(await sendPing(otherUser, getSessionHeader(owner)), 404);
  assert.equal(await sendPing(otherEndpoint, getSessionHeader(owner)), 404);
  for (const method of ["GET", "DELETE"]) {
    assert.equal(
      (await otherUser.post("", { method, headers: getSessionHeader(owner) })).status,
      404,
    );
  }
  assert.equal(await sendPing(owner, { "mcp-session-id": "made-up" }), 404);
  assert.equal(await sendPing(owner), 200);
});

test("DELETE ends a session and its stream", async () => {
  await using server = await startServer({ ...options, version: LEGACY_VERSION });
  const stream = await server.openEventStream();
  assert.equal((await server.post("", { method: "DELETE" })).status, 200);
  await stream.done;
  assert.equal(await sendPing(server), 404);
});

test("past server.sessions, the least recently used session is evicted", async () => {
  await using server = await startServer({ ...options, config: "server.sessions = 2" });
  const first = await server.connect({ version: LEGACY_VERSION });
  const second = await server.connect({ version: LEGACY_VERSION });
  await sendPing(first);
  const third = await server.connect({ version: LEGACY_VERSION });
  assert.deepEqual(
    [await sendPing(first), await sendPing(second), await sendPing(third)],
    [200, 404, 200],
  );
});

test("an idle session expires, unless its stream is open or has just closed", async () => {
  await using server = await startServer({ ...options, config: 'server.session_idle = "3s"' });
  const listening = await server.connect({ version: LEGACY_VERSION });
  const stream = await listening.openEventStream();
  const reconnecting = await server.connect({ version: LEGACY_VERSION });
  const droppedStream = await reconnecting.openEventStream();
  const idle = await server.connect({ version: LEGACY_VERSION });
  await sleep(3100);
  droppedStream.close();
  assert.deepEqual(
    [await sendPing(idle), await sendPing(listening), await sendPing(reconnecting)],
    [404, 200, 200],
  );
  stream.close();
});

test("a restarted server resumes a session, with its version and capabilities", async () => {
  const talkerOptions = { apps: [getAppPath("talker")], args: SHARED_DATA_ARGS };
  await using first = await startServer({
    ...talkerOptions,
    version: "2025-06-18",
    capabilities: { roots: {} },
  });
  await first.stop();
  await using second = await startServer(talkerOptions);
  first.url = second.url;
  assert.deepEqual((await first.call("client")).structuredContent.capabilities, { roots: {} });
  assert.ok((await first.listTools()).every((tool) => !("icons" in tool)));
});

test("a client that sends no session id is still served", async () => {
  await using server = await startServer({ ...options, version: LEGACY_VERSION });
  const call = server.buildRequest("tools/call", { name: "echo", arguments: { text: "hi" } });
  assert.equal(
    getResultText(
      (await server.post(call, { headers: { "mcp-session-id": undefined } })).json.result,
    ),
    "hi",
  );
});
