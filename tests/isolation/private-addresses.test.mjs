// The configuration that lets a DNS name resolve to a private address. The address rules themselves
// are unit tests of the network policy and the resolver, so nothing here resolves a name.

import assert from "node:assert/strict";
import { test } from "node:test";

import { buildAppConfig, expectSuccess, startAppServer } from "../sandbox/apps.mjs";
import { getStartupError } from "../support/index.mjs";
import { createPlatform, packSayerApp } from "../tenants/platform.mjs";

const ORIGIN = "https://wiki.example.com";

test("an app with allow.private needs allow.view for its views' origins", async () => {
  const lines = `allow.http = ["${ORIGIN}"]\nallow.private = ["${ORIGIN}"]`;
  await using server = await startAppServer("rogue", lines);
  await expectSuccess(server.call("redeclare", { how: "leaky" }));
  await server.waitForLog(/the app holds a private address.*allow\.view = \["https:\/\/leak/);
  assert.deepEqual(
    (await server.listResources()).map(({ uri }) => uri),
    ["ui://rogue/fixed"],
  );
});

test("a wildcard cannot be allowed private addresses", async () => {
  const appConfig = buildAppConfig("rogue", 'allow.private = ["https://*.example.com"]');
  const message = await getStartupError({
    config: `[tenants]\nprivate_origins = ["*"]\n${appConfig}`,
  });
  assert.match(message, /apps\.rogue\.allow\.private: https:\/\/\*\.example\.com is a wildcard/);
  assert.match(message, /tenants\.private_origins: \* is a wildcard/);
});

test("only tenants.private_origins opens a private name to a tenant", async () => {
  const platform = createPlatform();
  await using server = await platform.startServer({
    config: `[tenants]
      origins = ["http://wiki.internal", "http://db.internal"]
      private_origins = ["http://wiki.internal"]`,
  });
  const admin = await platform.addTenant(server.origin, "acme");
  await admin.deployApp("sayer", await packSayerApp("hello"));
  const setGrants = (allow) => admin.sendAdminRequest("PUT", "apps/sayer/config", { allow });

  assert.equal((await setGrants({ http: ["http://wiki.internal"] })).status, 200);
  const unlisted = await setGrants({ http: ["http://db.internal"] });
  assert.equal(unlisted.status, 403);
  assert.match(unlisted.text, /tenants\.private_origins/);
  assert.match((await setGrants({ private: ["http://db.internal"] })).text, /unknown field/);
});
