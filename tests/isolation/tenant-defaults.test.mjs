// A tenant's placeholders and quotas under default settings.

import assert from "node:assert/strict";
import { test } from "node:test";

import { getAppPath, packApp } from "../support/index.mjs";
import { assertRejected, createPlatform } from "../tenants/platform.mjs";

const placeholderApp = await packApp(
  "placeholders",
  {
    resources: [{ uri: "notes://${internal:unset}/${cdn:unset}", name: "note", file: "note.txt" }],
  },
  { "note.txt": "A note" },
);
const platform = createPlatform();
const server = await platform.startServer({
  apps: [placeholderApp],
  config: `
    [vars]
    internal = "operator-value"
    [tenants.vars]
    cdn = "published-value"`,
});
const admin = await platform.addTenant(server.origin, "acme");

test("an uploaded app reads [tenants.vars], and not the operator's [vars]", async () => {
  await admin.deployApp("placeholders", placeholderApp);
  const listUris = async (client) => (await client.listResources()).map(({ uri }) => uri);
  assert.deepEqual(await listUris(admin), ["notes://unset/published-value"]);
  assert.deepEqual(await listUris(server), ["notes://operator-value/unset"]);
});

test("a tenant has a default quota for its request rate and its CPU time", async () => {
  const { quotas } = await admin.callAdminApi("GET", "usage");
  assert.partialDeepStrictEqual(quotas, { rate: 200_000, cpu: 2000 });
});

test("one caller cannot take all of a tenant's quota of requests in progress", async (t) => {
  const callQuota = 16;
  const owner = await platform.addTenant(server.origin, "shared", "--calls", String(callQuota));
  await owner.deployApp("probe", getAppPath("probe"));
  const otherCaller = await server.connect({
    path: "/t/shared/mcp",
    token: await platform.createKey("shared", "other"),
  });

  const controller = new AbortController();
  t.after(() => controller.abort());
  const message = owner.buildRequest("tools/call", { name: "sleep", arguments: { ms: 600_000 } });
  const responses = Array.from({ length: callQuota + 1 }, () =>
    owner.post(message, { signal: controller.signal }),
  );
  assertRejected(await Promise.any(responses), 429, /reserved for other callers/);
  assert.notDeepEqual(await otherCaller.listTools(), []);
});
