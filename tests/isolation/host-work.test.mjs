// The memory and CPU time that the host spends on an app's behalf are charged to that app.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { expectFailure, expectSuccess } from "../sandbox/apps.mjs";
import { getAppPath, getResultText, packApp, waitUntil } from "../support/index.mjs";
import { callForText, createPlatform, packSayerApp, subscribe } from "../tenants/platform.mjs";

const MICROSECONDS_PER_CLOCK_TICK = 10_000;

/** Starts a server with little memory, and the tenants `large` and `small`. */
async function startTwoTenants() {
  const platform = createPlatform();
  const server = await platform.startServer({ config: 'server.memory = "64MiB"' });
  const large = await platform.addTenant(server.origin, "large");
  const small = await platform.addTenant(server.origin, "small");
  return Object.assign(server, { large, small });
}

async function assertTenantIsServed(tenant) {
  await tenant.deployApp("sayer", await packSayerApp("hello"));
  assert.equal(await callForText(tenant, "say"), "hello");
}

/** Packs an app with the tools `tool0`, `tool1` and so on, each of which has `fields`. */
function packRepeatedTools(toolCount, fields) {
  const tools = Array.from({ length: toolCount }, (_, index) => ({
    name: `tool${index}`,
    description: "A tool.",
    inputSchema: { type: "object" },
    result: { content: [{ type: "text", text: "done" }] },
    ...fields,
  }));
  return packApp("repeated", { tools });
}

function readCpuMicroseconds({ process: { pid } }) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  const [userTicks, systemTicks] = fields.slice(11, 13).map(Number);
  return (userTicks + systemTicks) * MICROSECONDS_PER_CLOCK_TICK;
}

test("manifests count against server.memory, and lists are served without a cache", async () => {
  await using server = await startTwoTenants();
  const toolCount = 40;
  const app = await packRepeatedTools(toolCount, { description: "x".repeat(100_000) });
  const deployCopy = (index) =>
    server.large.sendAdminRequest("PUT", `apps/copy${index}`, readFileSync(app));

  // Each copy keeps more than 8 MB.
  let appCount = 0;
  let response;
  while ((response = await deployCopy(appCount)).status < 300) {
    assert.ok(++appCount < 8, "the manifests exceed server.memory");
  }
  assert.match(response.text, /the manifest: it needs .* share of server\.memory/);
  assert.ok(appCount >= 3);
  assert.equal((await server.large.listTools()).length, appCount * toolCount);
  await assertTenantIsServed(server.small);

  for (const name of ["copy0", "copy1"]) await server.large.callAdminApi("DELETE", `apps/${name}`);
  assert.ok((await deployCopy(appCount)).status < 300);
});

test("the memory of validation is reserved before the arguments are parsed", async () => {
  await using server = await startTwoTenants();
  const inputSchema = { type: "object", properties: { items: { uniqueItems: true } } };
  await server.large.deployApp("unique", await packRepeatedTools(1, { inputSchema }));
  const callWithItems = (length) =>
    server.large.call("tool0", { items: Array.from({ length }, (_, index) => [index]) });

  assert.match(await expectFailure(callWithItems(200_000)), /cannot be validated.*memory/);
  // Each of these takes half of the tenant's share, so each must release it.
  for (let count = 0; count < 3; count++) await expectSuccess(callWithItems(30_000));
  await expectSuccess(server.large.call("tool0", { items: ["x".repeat(3 << 20)] }));
});

test("compiled schemas count against server.memory", async () => {
  await using server = await startTwoTenants();
  const toolCount = 32;
  const properties = { name: { pattern: String.raw`^\p{L}{16}$` } };
  const inputSchema = { type: "object", properties, description: "x".repeat(50_000) };
  await server.large.deployApp("patterns", await packRepeatedTools(toolCount, { inputSchema }));

  const texts = [];
  for (let index = 0; index < toolCount; index++) {
    texts.push(getResultText(await server.large.call(`tool${index}`)));
  }
  assert.equal(texts[0], "done");
  assert.match(texts.at(-1), /cannot be validated.*memory/);
  await assertTenantIsServed(server.small);
});

test("the CPU time of a changed manifest is billed to its app", async () => {
  const platform = createPlatform();
  await using server = await platform.startServer();
  const tenant = await platform.addTenant(server.origin, "changing");
  await tenant.deployApp("rogue", getAppPath("rogue"));
  const stream = await subscribe(tenant);

  const startMicroseconds = readCpuMicroseconds(server);
  for (let count = 1; count <= 6; count++) {
    await expectSuccess(tenant.call("redeclare", { how: `${5000 + count} tools` }));
    await waitUntil(() => stream.messages.length > count);
  }
  const spentMicroseconds = readCpuMicroseconds(server) - startMicroseconds;
  stream.close();
  await server.stop();

  const lines = (await platform.runStoreCommand("tenant", "usage", "changing")).split("\n");
  const billedMicroseconds = lines.reduce((sum, line) => sum + JSON.parse(line).cpu_micros, 0);
  assert.ok(
    billedMicroseconds > 0.7 * spentMicroseconds,
    `${billedMicroseconds} of ${spentMicroseconds} microseconds were billed`,
  );
});
