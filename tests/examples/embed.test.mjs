// The embed example: an axum service that mounts the host behind its own authentication.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import {
  MODERN_VERSION,
  REPOSITORY_ROOT,
  createTempDir,
  getAppPath,
  sendHttpRequest,
  startProcess,
  waitUntil,
} from "../support/index.mjs";

const EMBED_BINARY = join(REPOSITORY_ROOT, "target/release/embed");
const TOKENS = { alice: "first-secret", bob: "second-secret" };
const LONG_TIMEOUT = { timeout: 180_000 };
/** Shared by all services of this file, so that the app is compiled once. */
const DATA_DIR = createTempDir();

/** Starts the example with the board app, and returns its process, with its `origin`. */
async function startService() {
  const env = { EMBED_TOKENS: `alice=${TOKENS.alice},bob=${TOKENS.bob}` };
  const args = ["127.0.0.1:0", DATA_DIR, getAppPath("board")];
  const service = startProcess(EMBED_BINARY, args, { env });
  const [, origin] = await service.waitForLog(/listening on (http:\/\/[^/\s]+)\/mcp/);
  return Object.assign(service, { origin });
}

function buildAuthHeaders(token) {
  return token === undefined ? {} : { authorization: `Bearer ${token}` };
}

/** Connects the official client with `token`, if any, and closes it when the test `t` ends. */
async function connectClient(t, { origin }, token, mode = { pin: MODERN_VERSION }) {
  const client = new Client({ name: "test", version: "1.0.0" }, { versionNegotiation: { mode } });
  t.after(() => client.close());
  const requestInit = { headers: buildAuthHeaders(token) };
  const transport = new StreamableHTTPClientTransport(new URL("/mcp", origin), { requestInit });
  await client.connect(transport, LONG_TIMEOUT);
  return client;
}

async function listTaskTitles(client) {
  const { structuredContent } = await client.callTool({ name: "show_board" }, LONG_TIMEOUT);
  return structuredContent.tasks.map(({ title }) => title);
}

const service = await startService();

test("a request with no token or an unknown token gets 401", async (t) => {
  for (const token of [undefined, "unknown"]) {
    await assert.rejects(connectClient(t, service, token), { status: 401 });
    const headers = buildAuthHeaders(token);
    const response = await sendHttpRequest(`${service.origin}/tools`, { headers });
    assert.equal(response.status, 401);
    assert.equal(response.headers["www-authenticate"], "Bearer");
  }
});

test("each user sees only their own board", async (t) => {
  const alice = await connectClient(t, service, TOKENS.alice);
  const bob = await connectClient(t, service, TOKENS.bob, "legacy");
  const initialTitles = await listTaskTitles(alice);

  await alice.callTool({ name: "add_task", arguments: { title: "Alice's task" } }, LONG_TIMEOUT);
  await bob.callTool({ name: "add_task", arguments: { title: "Bob's task" } }, LONG_TIMEOUT);
  assert.deepEqual(await listTaskTitles(alice), [...initialTitles, "Alice's task"]);
  assert.deepEqual(await listTaskTitles(bob), [...initialTitles, "Bob's task"]);
});

test("/tools lists the same tools as /mcp", async (t) => {
  const headers = buildAuthHeaders(TOKENS.alice);
  const response = await sendHttpRequest(`${service.origin}/tools`, { headers });
  assert.equal(response.status, 200, response.text);
  assert.ok(response.json.includes("show_board"), response.text);

  const client = await connectClient(t, service, TOKENS.alice);
  const { tools } = await client.listTools(undefined, LONG_TIMEOUT);
  const toolNames = tools.map(({ name }) => name);
  assert.deepEqual(response.json, toolNames);
});

test("/ needs no token", async () => {
  const response = await sendHttpRequest(`${service.origin}/`);
  assert.equal(response.status, 200);
  assert.equal(response.text, "MCP is at /mcp\n");
});

test("SIGINT ends the service while a notification stream is open", async (t) => {
  await using secondService = await startService();
  const client = await connectClient(t, secondService, TOKENS.alice);
  const subscription = await client.listen({ toolsListChanged: true }, LONG_TIMEOUT);

  secondService.child.kill("SIGINT");
  const exitStatus = await waitUntil(() => secondService.ended, "the service to exit");
  assert.deepEqual(exitStatus, { code: 0, signal: null });
  assert.equal(await subscription.closed, "graceful");
});
