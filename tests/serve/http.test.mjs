// Request validation in the HTTP transport: origin, host, authentication, headers and body.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  HttpClient,
  LEGACY_VERSION,
  META_PREFIX,
  MODERN_VERSION,
  sendHttpRequest,
  startServer,
} from "../support/index.mjs";
import { VIEW_MIME_TYPE, createTool, createView, packWithView } from "./fixtures.mjs";

const apps = [
  await packWithView("mirror", {
    tools: [createTool("echo")],
    resources: [createView("ui://mirror/café")],
  }),
];
const server = await startServer({ apps });
const buildEchoCall = () => server.buildRequest("tools/call", { name: "echo", arguments: {} });
const getStatusWithHeaders = async (headers, client = server) =>
  (await client.post(buildEchoCall(), { headers })).status;

async function assertError(pending, status, code) {
  const response = await pending;
  assert.deepEqual([response.status, response.json.error?.code], [status, code], response.text);
  return response.json;
}

test("server/discover announces the protocol version and MCP Apps", async () => {
  const result = await server.request("server/discover");
  assert.ok(result.supportedVersions.includes(MODERN_VERSION));
  assert.deepEqual(result.capabilities.extensions[`${META_PREFIX}ui`], {
    mimeTypes: [VIEW_MIME_TYPE],
  });
  assert.deepEqual(
    [result.resultType, result._meta[`${META_PREFIX}serverInfo`].name],
    ["complete", "wasmpane"],
  );
});

test("a legacy client uses the same endpoint, and gets no modern fields", async () => {
  const legacy = new HttpClient(server.url, { version: LEGACY_VERSION });
  const { protocolVersion, serverInfo } = await legacy.initialize();
  assert.deepEqual([protocolVersion, serverInfo.name], [LEGACY_VERSION, "wasmpane"]);
  assert.deepEqual(await legacy.request("ping"), {});
  assert.deepEqual(Object.keys(await legacy.request("tools/list")), ["tools"]);
});

test("an unknown legacy protocol version is offered the newest legacy one", async () => {
  const initializeParams = {
    protocolVersion: "2023-01-01",
    capabilities: {},
    clientInfo: { name: "old", version: "1" },
  };
  const result = await new HttpClient(server.url, { version: LEGACY_VERSION }).request(
    "initialize",
    initializeParams,
  );
  assert.equal(result.protocolVersion, LEGACY_VERSION);
});

test("an Origin must be the server's own", async () => {
  assert.equal(await getStatusWithHeaders({ origin: server.origin }), 200);
  for (const origin of [
    "https://evil.example",
    "null",
    "http://127.0.0.1:1",
    `${server.origin}.evil.example`,
  ]) {
    assert.equal(await getStatusWithHeaders({ origin }), 403, origin);
  }
});

test("a Host must be a loopback name, so that DNS rebinding fails", async () => {
  const { port } = new URL(server.origin);
  assert.equal(await getStatusWithHeaders({ host: `localhost:${port}` }), 200);
  for (const name of ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example"]) {
    assert.equal(await getStatusWithHeaders({ host: `${name}:${port}` }), 403, name);
    assert.equal(
      await getStatusWithHeaders({ host: `${name}:${port}`, origin: `http://${name}:${port}` }),
      403,
      name,
    );
  }
});

for (const [header, mismatchedValue] of [
  ["mcp-protocol-version", LEGACY_VERSION],
  ["mcp-method", "tools/list"],
  ["mcp-name", "other"],
]) {
  test(`${header} must be present, and match the body`, async () => {
    for (const value of [mismatchedValue, undefined]) {
      const message = buildEchoCall();
      const { id } = await assertError(
        server.post(message, { headers: { [header]: value } }),
        400,
        -32020,
      );
      assert.equal(id, message.id);
    }
  });
}

test("mcp-name may be base64", async () => {
  assert.equal((await server.read("ui://mirror/café")).uri, "ui://mirror/café");
  assert.equal(await getStatusWithHeaders({ "mcp-name": "=?base64?ZWNobw==?=" }), 200);
  assert.equal(await getStatusWithHeaders({ "mcp-name": "=?base64?ZWNobw?=" }), 400);
});

test("an unsupported protocol version gets the list of supported ones", async () => {
  const message = server.buildRequest("tools/list", {
    _meta: { [`${META_PREFIX}protocolVersion`]: "2099-01-01" },
  });
  const headers = { "mcp-protocol-version": "2099-01-01" };
  const { error } = await assertError(server.post(message, { headers }), 400, -32022);
  assert.ok(error.data.supported.includes(MODERN_VERSION));
  assert.equal(error.data.requested, "2099-01-01");
});

test("each kind of bad request has its own status and code", async () => {
  await assertError(server.post("{"), 400, -32700);
  await assertError(server.post(JSON.stringify([buildEchoCall()])), 400, -32600);
  await assertError(server.post({ jsonrpc: "2.0", id: 1, method: "tools/list" }), 400, -32602);
  await assertError(server.post(server.buildRequest("ping")), 404, -32601);
  await assertError(server.post(server.buildRequest("tools/call", { name: "nope" })), 200, -32602);
  assert.equal(await getStatusWithHeaders({ "content-type": "text/plain" }), 415);
  assert.equal((await server.post("", { method: "GET" })).status, 405);
  assert.equal((await server.post("", { headers: { "content-length": 5 << 20 } })).status, 413);
});

test("a notification is accepted with no body", async () => {
  const { status, text } = await server.notify("notifications/cancelled", { requestId: 99 });
  assert.deepEqual([status, text], [202, ""]);
});

test("WASMPANE_TOKEN guards every MCP endpoint, but not the health checks", async () => {
  await using authenticatedServer = await startServer({
    apps,
    env: { WASMPANE_TOKEN: "correct-horse-battery" },
    dir: server.dir,
  });
  for (const path of ["/mcp", "/apps/mirror/mcp"]) {
    const client = new HttpClient(authenticatedServer.origin + path);
    const rejection = await client.post(buildEchoCall());
    assert.equal(rejection.status, 401);
    assert.match(rejection.headers["www-authenticate"], /^Bearer/);
    assert.equal(
      await getStatusWithHeaders({ authorization: "Bearer correct-horse" }, client),
      401,
    );
    assert.equal(
      await getStatusWithHeaders({ authorization: "Bearer correct-horse-battery" }, client),
      200,
    );
  }
  for (const path of ["/healthz", "/readyz"]) {
    assert.equal((await sendHttpRequest(authenticatedServer.origin + path)).status, 200);
  }
  assert.doesNotMatch(authenticatedServer.log, /correct-horse/);
});

test("a server that others can reach needs authentication, or --allow-anonymous", async () => {
  const args = ["--public-url", "https://apps.example.com"];
  await using defaultServer = await startServer({ apps, args, dir: server.dir });
  assert.equal(await getStatusWithHeaders({}, defaultServer), 401);
  await using anonymousServer = await startServer({
    apps,
    args: [...args, "--allow-anonymous"],
    dir: server.dir,
  });
  assert.equal(
    await getStatusWithHeaders(
      { host: "apps.example.com", origin: "https://apps.example.com" },
      anonymousServer,
    ),
    200,
  );
  assert.equal(
    await getStatusWithHeaders(
      { host: "apps.example.com", origin: "https://evil.example" },
      anonymousServer,
    ),
    403,
  );
});
