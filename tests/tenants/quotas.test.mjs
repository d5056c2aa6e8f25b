// One tenant's excess requests and invalid uploads are rejected, while another is served.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { afterEach, test } from "node:test";

import { getAppPath, sendHttpRequest, waitUntil } from "../support/index.mjs";
import { assertRejected, callForText, createPlatform, packSayerApp } from "./platform.mjs";

const platform = createPlatform();
const server = await platform.startServer({ config: '[limits]\ncomponent = "2MiB"\ntime = "10m"' });
const addTenant = (name, ...flags) => platform.addTenant(server.origin, name, ...flags);
const otherTenant = await addTenant("neighbour");
const sayerApp = await packSayerApp("served");
await otherTenant.deployApp("sayer", sayerApp);
afterEach(async () => assert.equal(await callForText(otherTenant, "say"), "served"));

/** Repeats `sendRequest` until it gets a 429, which must be for `reason`. */
async function waitUntilThrottled(sendRequest, reason) {
  const response = await waitUntil(async () => {
    const responses = await Promise.all([sendRequest(), sendRequest()]);
    return responses.find(({ status }) => status === 429);
  });
  assertRejected(response, 429, reason);
  assert.match(response.headers["retry-after"], /^[1-9]\d*$/);
}

/** Uploads `wasm` over a working app, calling the other tenant meanwhile. Nothing may change. */
async function assertUploadRejected(admin, wasm, status, reason) {
  const before = await admin.deployApp("sayer", sayerApp);
  let response;
  const upload = admin
    .sendAdminRequest("PUT", "apps/sayer", wasm)
    .then((uploadResponse) => (response = uploadResponse));
  await waitUntil(
    async () =>
      (await callForText(otherTenant.withOrigin(admin.origin), "say")) === "served" && response,
  );
  assertRejected(await upload, status, reason);
  assert.deepEqual(await admin.callAdminApi("GET", "apps/sayer"), before);
  assert.equal(await callForText(admin, "say"), "served");
}

test("an upload that is malformed or too large is rejected", async () => {
  const admin = await addTenant("careless");
  await assertUploadRejected(admin, "", 422, /WebAssembly|empty/);
  await assertUploadRejected(admin, "<html>", 422, /WebAssembly/);
  await assertUploadRejected(
    admin,
    readFileSync(sayerApp).subarray(0, 999),
    422,
    /end-of-file|damaged|cut/,
  );
  await assertUploadRejected(admin, Buffer.alloc(3 << 20), 413, /2\.0 MiB/);
  const headers = { ...admin.headers, "transfer-encoding": "chunked" };
  const chunkedRequest = { method: "PUT", headers, body: Buffer.alloc(3 << 20) };
  assertRejected(
    await sendHttpRequest(`${server.origin}/t/careless/apps/sayer`, chunkedRequest),
    413,
    /2\.0 MiB/,
  );
});

test("an upload that is slow to compile or spins in describe is rejected", async () => {
  const admin = await addTenant("slow");
  await using shortCompileServer = await platform.startServer({
    config: '[tenants]\ncompile_time = "1s"',
  });
  await assertUploadRejected(
    admin.withOrigin(shortCompileServer.origin),
    readFileSync(getAppPath("echo-python")),
    422,
    /compiling was stopped/,
  );
  await using shortCallServer = await platform.startServer({ config: '[limits]\ntime = "3s"' });
  await admin.callAdminApi("PUT", "apps/sayer/config", { settings: { describe: "spin" } });
  await assertUploadRejected(
    admin.withOrigin(shortCallServer.origin),
    readFileSync(getAppPath("rogue")),
    422,
    /describe.*time/s,
  );
});

test("the quotas of apps and bytes are enforced", async () => {
  const admin = await addTenant(
    "small",
    "--apps",
    "1",
    "--bytes",
    String(readFileSync(sayerApp).length + 100),
  );
  await admin.deployApp("first", sayerApp);
  assertRejected(
    await admin.sendAdminRequest("PUT", "apps/second", readFileSync(sayerApp)),
    403,
    /quota of 1 apps/,
  );
  assertRejected(
    await admin.sendAdminRequest(
      "PUT",
      "apps/first",
      readFileSync(await packSayerApp("x".repeat(500))),
    ),
    403,
    /past its quota/,
  );
  await platform.runStoreCommand("tenant", "set", "small", "--reset");
  await waitUntil(
    async () =>
      (await admin.sendAdminRequest("PUT", "apps/second", readFileSync(sayerApp))).status === 201,
  );
});

test("the data of all apps counts against the bytes", async () => {
  const admin = await addTenant(
    "hoarder",
    "--bytes",
    String(2 * readFileSync(getAppPath("probe")).length + 1000),
  );
  for (const name of ["one", "two"]) await admin.deployApp(name, getAppPath("probe"));
  const putValue = (name, length) =>
    admin.call(`${name}_put`, { bucket: "app", key: "k", value: "x".repeat(length) });
  assert.ok(!(await putValue("one", 600)).isError);
  assert.ok((await putValue("two", 600)).isError);
  assert.match((await admin.sendAdminRequest("GET", "apps/two/logs")).text, /quota of bytes/);
  assert.ok(!(await putValue("one", 10)).isError);
  assert.ok(!(await putValue("two", 600)).isError);
});

test("the request rate is limited", async () => {
  const admin = await addTenant("chatty", "--rate", "1");
  const listTools = () => admin.post(admin.buildRequest("tools/list"));
  await waitUntilThrottled(listTools, /1 requests a second/);
  await waitUntil(async () => (await listTools()).status === 200);
});

test("concurrent requests are limited, and a disconnect frees the permit", async () => {
  const admin = await addTenant("busy", "--calls", "1");
  await admin.deployApp("probe", getAppPath("probe"));
  const controller = new AbortController();
  const message = admin.buildRequest("tools/call", { name: "sleep", arguments: { ms: 600_000 } });
  const callSleep = () => admin.post(message, { signal: controller.signal });
  assertRejected(await Promise.any([callSleep(), callSleep()]), 429, /1 requests in progress/);
  controller.abort();
  await waitUntil(async () => (await admin.post(admin.buildRequest("tools/list"))).status === 200);
});

test("concurrent uploads are limited", async () => {
  const admin = await addTenant("eager", "--compiles", "1");
  const wasm = readFileSync(sayerApp);
  await waitUntilThrottled(
    () => admin.sendAdminRequest("PUT", "apps/sayer", wasm),
    /1 changes in progress/,
  );
});

test("CPU time is limited and billed", async () => {
  const admin = await addTenant("cpu-bound", "--cpu", "1");
  await admin.deployApp("workload", getAppPath("workload"));
  const computePrimes = () =>
    admin.post(admin.buildRequest("tools/call", { name: "primes", arguments: { below: 200_000 } }));
  await waitUntilThrottled(computePrimes, /CPU time/);
  const billed = await waitUntil(async () =>
    (await platform.runStoreCommand("tenant", "usage", "cpu-bound")).match(/.*"calls":[1-9].*/),
  );
  const { app: name, cpu_micros } = JSON.parse(billed[0]);
  assert.deepEqual([name, cpu_micros > 0], ["workload", true]);
});
