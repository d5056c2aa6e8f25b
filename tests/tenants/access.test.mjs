// When a credential is needed, and what a server keeps in memory for a tenant.

import assert from "node:assert/strict";
import { test } from "node:test";

import { getAppPath, getStartupError, sendHttpRequest, waitUntil } from "../support/index.mjs";
import { callForText, createPlatform, packSayerApp, subscribe } from "./platform.mjs";

const PUBLIC_URL_ARGS = ["--public-url", "https://apps.example"];

async function getListStatus(server, options) {
  const client = await server.connect(options);
  return (await client.post(client.buildRequest("tools/list"))).status;
}

test("the default tenant requires a key from its first key on, even if revoked", async () => {
  const platform = createPlatform();
  await using server = await platform.startServer();
  assert.equal(await getListStatus(server), 200);
  const token = await platform.createKey("default", "user");
  assert.equal(await getListStatus(server, { token }), 200);
  await waitUntil(async () => (await getListStatus(server)) === 401);
  await using restarted = await platform.startServer();
  assert.equal(await getListStatus(restarted), 401);

  await platform.runStoreCommand("key", "revoke", token);
  await waitUntil(async () => (await getListStatus(server, { token })) === 401);
  assert.equal(await getListStatus(server), 401);
});

test("a tenant's key or issuer does not open /mcp on a public server", async () => {
  const withKey = createPlatform();
  const withIssuer = createPlatform();
  await withKey.runStoreCommand("tenant", "add", "a");
  await withKey.createKey("a", "user");
  await withIssuer.runStoreCommand("tenant", "add", "a", "--issuer", "http://127.0.0.1:1");
  for (const platform of [withKey, withIssuer]) {
    await using server = await platform.startServer({ args: PUBLIC_URL_ARGS });
    assert.equal(await getListStatus(server), 401);
  }
});

test("--allow-anonymous opens only the default tenant's MCP, and keys still apply", async () => {
  const platform = createPlatform();
  const token = await platform.createKey("default", "prometheus", "metrics", "admin");
  await using server = await platform.startServer({
    args: [...PUBLIC_URL_ARGS, "--allow-anonymous"],
  });
  await platform.addTenant(server.origin, "a");
  assert.equal(await getListStatus(server), 200);
  assert.equal(await getListStatus(server, { token: `wpk_${"0".repeat(64)}` }), 401);
  assert.equal(await getListStatus(server, { path: "/t/a/mcp" }), 401);
  const getStatus = async (path, headers) =>
    (await sendHttpRequest(server.origin + path, { headers })).status;
  const headers = { authorization: `Bearer ${token}` };
  assert.deepEqual([await getStatus("/metrics"), await getStatus("/metrics", headers)], [403, 200]);
  assert.deepEqual(
    [await getStatus("/t/default/apps"), await getStatus("/t/default/apps", headers)],
    [401, 404],
  );
});

test("an error in [auth] or [tenants] fails the start, and is named", async () => {
  const config =
    '[auth]\nissuer = "http://login.example"\n[tenants]\norigins = ["example.com"]\nquotas.rat = 1';
  const message = await getStartupError({ config });
  for (const reason of [
    /auth\.issuer: .*https URL/,
    /tenants\.origins: .*not an origin/,
    /tenants\.quotas: .*`rat`/,
  ]) {
    assert.match(message, reason);
  }
});

test("a tenant's apps are loaded on demand, evicted when idle, and billed once", async () => {
  const platform = createPlatform();
  await using first = await platform.startServer();
  const admin = await platform.addTenant(first.origin, "lazy");
  const listener = await platform.addTenant(first.origin, "listener");
  await admin.deployApp("echo", getAppPath("echo-rust"));
  await admin.call("echo", { text: "saved at the stop" });
  await first.stop();

  await using server = await platform.startServer({
    config: '[tenants]\nidle = "100ms"',
    env: { WASMPANE_LOG: "debug" },
  });
  const reconnected = admin.withOrigin(server.origin);
  const stream = await subscribe(listener.withOrigin(server.origin));
  const countEvictions = () => server.log.match(/dropped from memory.*tenant=lazy/g)?.length ?? 0;
  assert.equal(await getListStatus(server, { path: "/t/lazy/mcp" }), 401);
  await waitUntil(countEvictions);
  assert.doesNotMatch(server.log, /loaded the upload/);
  for (const text of ["once", "again"]) {
    const before = countEvictions();
    assert.equal(await callForText(reconnected, "echo", { text }), text);
    await reconnected.callAdminApi("GET", "usage");
    await waitUntil(() => countEvictions() > before);
  }
  const { usage } = await reconnected.callAdminApi("GET", "usage");
  assert.equal(
    usage.reduce((sum, { calls }) => sum + calls, 0),
    3,
  );

  assert.doesNotMatch(server.log, /dropped from memory.*tenant=listener/);
  await listener.withOrigin(server.origin).deployApp("sayer", await packSayerApp("new"));
  await stream.waitForMessage("notifications/tools/list_changed");
});
