// No request to this machine goes through the system's proxy.

import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";

import { startCollector } from "../operations/collector.mjs";
import { expectSuccess, startAppServer } from "../sandbox/apps.mjs";
import { startMockSite } from "../sandbox/mock-site.mjs";
import { HttpClient, runWasmpane, startServer } from "../support/index.mjs";
import { createIsolatedDockerEnv, startRegistry } from "../support/registry.mjs";
import { startIssuer } from "../tenants/issuer.mjs";
import { callForText, createPlatform, packSayerApp } from "../tenants/platform.mjs";

const proxy = await startMockSite();
const env = { ...createIsolatedDockerEnv(), NO_PROXY: "", no_proxy: "" };
for (const name of ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]) env[name] = proxy.origin;

afterEach(() => assert.equal(proxy.connections, 0));
after(() => proxy[Symbol.dispose]());

test("push, pull and deploy of a file or a reference connect directly", async () => {
  const platform = createPlatform();
  await using registry = await startRegistry();
  await using server = await platform.startServer();
  const admin = await platform.addTenant(server.origin, "acme");
  const reference = `oci://${registry.host}/team/sayer:1`;
  await runWasmpane(["push", await packSayerApp("from a registry"), reference], { env });
  await runWasmpane(["pull", reference], { env });

  const flags = ["--url", server.origin, "--tenant", "acme", "--key", admin.token];
  await runWasmpane(["deploy", await packSayerApp("from a file"), ...flags], { env });
  assert.equal(await callForText(admin, "say"), "from a file");
  await runWasmpane(["deploy", reference, ...flags], { env });
  assert.equal(await callForText(admin, "say"), "from a registry");
});

test("an issuer's keys are fetched directly", async () => {
  const issuer = await startIssuer("mcp");
  await using server = await startServer({ env, config: `[auth]\nissuer = "${issuer.url}"` });
  const url = `${server.origin}/mcp`;
  const token = await issuer.signToken({ aud: url, tenant: "default" });
  assert.deepEqual(await new HttpClient(url, { token }).listTools(), []);
});

test("a guest's requests are sent directly", async () => {
  using site = await startMockSite();
  const origins = [site.origin, `http://localhost:${site.port}`];
  const grant = `allow.http = ${JSON.stringify(origins)}`;
  await using server = await startAppServer("rogue", grant, { env });
  for (const tool of ["send", "send_wasi"]) {
    for (const origin of origins) await expectSuccess(server.call(tool, { url: `${origin}/` }));
  }
  assert.equal(site.requests.length, 4);
});

test("traces are exported directly", async (t) => {
  const collector = await startCollector(t);
  await using server = await startServer({ env: { ...collector.env, ...env } });
  await server.listTools();
  await server.stop();
  assert.equal(collector.exports.length, 1);
});
