// The default credential of `serve` over HTTP: a token in the data directory, whose holder is the
// local user.

import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  createTempDir,
  getAppPath,
  getLocalToken,
  getResultText,
  getStartupError,
  packApp,
  runWasmpane,
  sendHttpRequest,
  startServer,
  startStdioServer,
} from "../support/index.mjs";
import { createPlatform, subscribe } from "../tenants/platform.mjs";

const STORED_ENTRY = { bucket: "user", key: "draft" };

const scopedApp = await packApp("scoped", {
  tools: [{ name: "erase", inputSchema: { type: "object" }, scopes: ["notes:write"] }],
});
const platform = createPlatform();
const options = { apps: [getAppPath("tour-c"), scopedApp], args: platform.storeArgs };
const server = await startServer({ ...options, trustLoopback: false });
const tokenPath = join(platform.dataDir, "token");
const token = readFileSync(tokenPath, "utf8").trim();

async function postToolsList(target, clientOptions) {
  const client = await target.connect(clientOptions);
  return client.post(client.buildRequest("tools/list"));
}

async function getListStatus(target, clientOptions) {
  return (await postToolsList(target, clientOptions)).status;
}

async function getMetricsStatus(target, credential) {
  const headers = { authorization: credential && `Bearer ${credential}` };
  return (await sendHttpRequest(`${target.origin}/metrics`, { headers })).status;
}

async function isScopedToolListed(client) {
  return (await client.listTools()).some((tool) => tool.name === "erase");
}

test("a loopback request without the token is rejected, with a hint", async () => {
  // A proxy that rewrites `Host` and adds no forwarding header sends exactly these requests.
  for (const path of ["/mcp", "/apps/scoped/mcp", "/t/default/mcp"]) {
    const response = await postToolsList(server, { path });
    assert.deepEqual([response.status, response.headers["www-authenticate"]], [401, "Bearer"]);
    assert.match(response.json.error.message, /`wasmpane token`/);
  }
  for (const invalidToken of [token.slice(0, -1), `${token}A`, "wpl_"]) {
    assert.equal(await getListStatus(server, { token: invalidToken }), 401);
  }
  assert.equal(await getListStatus(server, { path: `/mcp?token=${token}` }), 401);
  assert.equal(await getMetricsStatus(server), 401);
});

test("the token's holder has the data and the scopes of the local user", async () => {
  await using stdioClient = await startStdioServer(options);
  await stdioClient.call("put", { ...STORED_ENTRY, value: "written over stdio" });

  for (const headers of [{}, { "x-forwarded-for": "192.0.2.1" }]) {
    const client = await server.connect({ token, headers });
    assert.equal(getResultText(await client.call("get", STORED_ENTRY)), "written over stdio");
    assert.ok(await isScopedToolListed(client));
  }
  assert.equal(await getMetricsStatus(server, token), 200);
});

test("a notification stream of the token's holder stays open", async () => {
  const dir = createTempDir({ "apps/.keep": "" });
  const dataDir = join(dir, ".data");
  await using watchedServer = await startServer({ apps: ["apps"], dir, trustLoopback: false });
  const client = await watchedServer.connect({ token: await getLocalToken(dataDir) });
  const stream = await subscribe(client);
  writeFileSync(join(dir, "apps/scoped.wasm"), readFileSync(scopedApp));
  await stream.waitForMessage("notifications/tools/list_changed");
});

test("the token is private, is not logged, and is all that `wasmpane token` prints", async () => {
  assert.equal(statSync(tokenPath).mode & 0o777, 0o600);
  assert.ok(server.log.includes(`\`wasmpane token --data-dir ${platform.dataDir}\``), server.log);
  assert.ok(!server.log.includes(token));
  const output = await runWasmpane(["token", ...platform.storeArgs]);
  assert.deepEqual(output, { code: 0, stdout: `${token}\n`, stderr: "" });
});

test("concurrent commands create one token for each data directory", async () => {
  const dataDir = join(createTempDir(), "missing");
  const tokens = await Promise.all(Array.from({ length: 4 }, () => getLocalToken(dataDir)));
  assert.equal(new Set(tokens).size, 1);
  assert.notEqual(tokens[0], token);

  rmSync(join(dataDir, "token"));
  assert.notEqual(await getLocalToken(dataDir), tokens[0]);
});

test("a token file that is empty, or that other users can read, fails the start", async () => {
  const dataDir = createTempDir();
  const path = join(dataDir, "token");
  const args = ["--data-dir", dataDir];
  await getLocalToken(dataDir);
  chmodSync(path, 0o644);
  assert.match(await getStartupError({ args }), /token: its mode is 0644.*delete it/);
  chmodSync(path, 0o600);
  writeFileSync(path, "");
  assert.match(await getStartupError({ args }), /token: it does not contain a token/);
});

test("the token is valid only for the default tenant, also beside API keys", async () => {
  const keyedPlatform = createPlatform();
  const key = await keyedPlatform.createKey("default", "ada");
  await keyedPlatform.runStoreCommand("tenant", "add", "acme");
  await using publicServer = await keyedPlatform.startServer({
    args: ["--public-url", "https://apps.example"],
  });
  const localToken = await getLocalToken(keyedPlatform.dataDir);
  assert.equal(await getListStatus(publicServer), 401);
  assert.equal(await getListStatus(publicServer, { token: key }), 200);
  assert.equal(await getListStatus(publicServer, { token: localToken }), 200);
  assert.equal(await getListStatus(publicServer, { token: localToken, path: "/t/acme/mcp" }), 401);
  const headers = { authorization: `Bearer ${localToken}` };
  const adminUrl = `${publicServer.origin}/t/acme/apps`;
  assert.equal((await sendHttpRequest(adminUrl, { headers })).status, 401);
});

test("WASMPANE_TOKEN replaces the token", async () => {
  const env = { WASMPANE_TOKEN: "configured-token" };
  await using emptyServer = await startServer({ env });
  assert.ok(!existsSync(join(emptyServer.dir, ".data/token")));
  await using configuredServer = await startServer({ env, args: platform.storeArgs });
  assert.equal(await getListStatus(configuredServer, { token }), 401);
});

test("with --allow-anonymous, only the token's holder is the local user", async () => {
  await using openServer = await startServer({
    ...options,
    args: [...platform.storeArgs, "--allow-anonymous"],
    trustLoopback: false,
  });
  assert.ok(!(await isScopedToolListed(openServer)));
  assert.equal(await getMetricsStatus(openServer), 403);
  assert.ok(await isScopedToolListed(await openServer.connect({ token })));
  assert.equal(await getListStatus(openServer, { token: `${token}A` }), 401);
});

test("with --trust-loopback, a request with no forwarding header is local", async () => {
  await using trustingServer = await startServer({ ...options, trustLoopback: true });
  assert.ok(await isScopedToolListed(trustingServer));
  const headers = { "x-forwarded-for": "192.0.2.1" };
  assert.ok(!(await isScopedToolListed(await trustingServer.connect({ headers }))));
});
