// Who can reach stored data, and how much of the disk and the write lock a tenant or user gets.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";

import { encodeLeb128 } from "../sandbox/wasm.mjs";
import { getAppPath, getResultText, runWasmpane } from "../support/index.mjs";
import { assertRejected, callForText, createPlatform, packSayerApp } from "../tenants/platform.mjs";

const KIB = 1024;
const MIB = 1024 * KIB;

const platform = createPlatform();
const server = await platform.startServer({
  apps: [getAppPath("probe")],
  config: '[limits]\nstorage = "100KiB"\n',
});
const addTenant = (name, ...flags) => platform.addTenant(server.origin, name, ...flags);
const databasePath = join(platform.dataDir, "wasmpane.db");
const probeWasm = readFileSync(getAppPath("probe"));
const sayerWasm = readFileSync(await packSayerApp("hello"));

/** Returns `wasm` with a custom section of `sizeBytes` random bytes, and so with a new digest. */
function padComponent(wasm, sizeBytes) {
  const content = Buffer.concat([Buffer.from("\x03pad"), randomBytes(sizeBytes)]);
  return Buffer.concat([wasm, Buffer.from([0, ...encodeLeb128(content.length)]), content]);
}

function hasCompiledCode(wasm) {
  const digest = createHash("sha256").update(wasm).digest("hex");
  return existsSync(join(platform.dataDir, "cache", digest));
}

function runDeploy(admin, ...args) {
  const env = {
    WASMPANE_URL: admin.origin,
    WASMPANE_TENANT: admin.name,
    WASMPANE_KEY: admin.token,
  };
  return runWasmpane(["deploy", ...args], { env, check: false });
}

/** Runs `operation`, and returns the most bytes that one SQLite transaction wrote meanwhile. */
async function measureLargestTransaction(operation) {
  using database = new DatabaseSync(databasePath, { timeout: 60_000 });
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  // An open read transaction keeps the write-ahead log from being restarted.
  database.exec("BEGIN; SELECT count(*) FROM tenants");
  await operation();
  const log = readFileSync(`${databasePath}-wal`);
  const frameBytes = 24 + log.readUInt32BE(8);
  let largestBytes = 0;
  let transactionBytes = 0;
  for (let offset = 32; offset + frameBytes <= log.length; offset += frameBytes) {
    transactionBytes += frameBytes;
    largestBytes = Math.max(largestBytes, transactionBytes);
    const isCommitFrame = log.readUInt32BE(offset + 4) !== 0;
    if (isCommitFrame) transactionBytes = 0;
  }
  return largestBytes;
}

test("one user cannot fill an app's storage, but the app and the local user can", async () => {
  async function fillBucket(client, bucket) {
    const value = "x".repeat(2 * KIB);
    let entryCount = 0;
    while (!(await client.call("put", { bucket, key: `${entryCount}`, value })).isError) {
      entryCount += 1;
    }
    return entryCount * 2;
  }
  assert.equal(await fillBucket(server, "user"), 98);

  const admin = await addTenant("shared");
  await admin.deployApp("probe", getAppPath("probe"));
  const token = await platform.createKey("shared", "other");
  const otherUser = await server.connect({ path: "/t/shared/mcp", token });
  assert.equal(await fillBucket(admin, "user"), 76);
  assert.match((await admin.sendAdminRequest("GET", "apps/probe/logs")).text, /their share/);
  assert.equal(await fillBucket(otherUser, "user"), 12);
  assert.equal(await fillBucket(admin, "app"), 10);
});

test("a new app gets the data under its name only on request", async () => {
  const admin = await addTenant("adopter");
  const getValue = () => callForText(admin, "get", { bucket: "user", key: "k" });
  await admin.deployApp("notes", getAppPath("probe"));
  await admin.call("put", { bucket: "user", key: "k", value: "private" });
  await admin.callAdminApi("DELETE", "apps/notes");

  // Configuring the name first does not make the upload an upgrade.
  await admin.callAdminApi("PUT", "apps/notes/config", {});
  assertRejected(await admin.sendAdminRequest("PUT", "apps/notes", sayerWasm), 409, /--adopt-data/);
  const adoption = await runDeploy(admin, getAppPath("probe"), "--name", "notes", "--adopt-data");
  assert.equal(adoption.code, 0, adoption.stderr);
  assert.equal(await getValue(), "private");

  assert.match((await runDeploy(admin, "delete-data", "notes")).stderr, /add --yes/);
  assert.equal(await getValue(), "private");
  await admin.callAdminApi("DELETE", "apps/notes");
  assert.equal((await runDeploy(admin, "delete-data", "notes", "--yes")).code, 0);
  await admin.callAdminApi("PUT", "apps/notes", probeWasm);
  assert.match(await getValue(), /no such key/);
});

test("an upload that outlives its tenant does not reach a new tenant of that name", async () => {
  const admin = await addTenant("reborn");
  const upload = request(`${server.origin}/t/reborn/apps/late`, {
    method: "PUT",
    headers: { authorization: `Bearer ${admin.token}`, expect: "100-continue" },
  });
  await once(upload, "continue");
  await platform.runStoreCommand("tenant", "remove", "reborn", "--yes");
  const newAdmin = await addTenant("reborn");

  const [response] = await once(upload.end(sayerWasm), "response");
  assert.equal(response.resume().statusCode, 404);
  assert.deepEqual(await newAdmin.callAdminApi("GET", "apps"), { apps: [] });
});

test("earlier versions and their compiled code are removed to stay within the quota", async () => {
  const versions = Array.from({ length: 4 }, () => padComponent(sayerWasm, 100 * KIB));
  const admin = await addTenant("versions", "--bytes", String(Math.ceil(versions[0].length * 2.5)));
  const listVersions = async (app) =>
    (await admin.callAdminApi("GET", `apps/${app}`)).versions.map(({ number }) => number);
  for (const wasm of versions.slice(0, 3)) await admin.callAdminApi("PUT", "apps/first", wasm);
  assert.deepEqual(await listVersions("first"), [2, 3]);

  // Another app displaces the version that is not served, whose number is not reused.
  await admin.callAdminApi("POST", "apps/first/rollback");
  await admin.callAdminApi("PUT", "apps/second", versions[3]);
  assert.deepEqual(await listVersions("first"), [2]);
  assert.deepEqual(versions.map(hasCompiledCode), [false, true, false, true]);
  assert.equal((await admin.callAdminApi("PUT", "apps/first", versions[3])).version, 4);
});

test("a rejected upload leaves no compiled code, and removes none of another tenant", async () => {
  const wasm = readFileSync(await packSayerApp("hello", { settings: [{ name: "token" }] }));
  const admin = await addTenant("rejected");
  assertRejected(await admin.sendAdminRequest("PUT", "apps/app", wasm), 422, /token/);
  assert.ok(!hasCompiledCode(wasm));

  const otherAdmin = await addTenant("accepted");
  await otherAdmin.callAdminApi("PUT", "apps/app/secrets/token", "value");
  await otherAdmin.callAdminApi("PUT", "apps/app", wasm);
  assertRejected(await admin.sendAdminRequest("PUT", "apps/app", wasm), 422, /token/);
  assert.ok(hasCompiledCode(wasm));
});

test("secrets and settings count against the quota", async () => {
  const admin = await addTenant("secretive", "--bytes", "100KiB");
  const value = "x".repeat(50 * KIB);
  await admin.callAdminApi("PUT", "apps/app/secrets/first", value);
  for (const [path, body] of [
    ["apps/app/secrets/second", value],
    ["apps/other/config", { settings: { value } }],
  ]) {
    assertRejected(await admin.sendAdminRequest("PUT", path, body), 403, /past its quota/);
  }
});

test("a large upload, import and deletion are written in small transactions", async () => {
  const admin = await addTenant("bulky");
  const lines = Array.from({ length: 12_000 }, (_, index) =>
    JSON.stringify({ key: `key ${index}`, text: "x".repeat(500) }),
  );
  const runDataCommand = (args, input) =>
    runWasmpane(["data", ...args, "--tenant", "bulky", ...platform.storeArgs], { input });
  const largestBytes = await measureLargestTransaction(async () => {
    await admin.callAdminApi("PUT", "apps/large", padComponent(sayerWasm, 6 * MIB));
    await runDataCommand(["import", "large"], lines.join("\n"));
    const { stdout } = await runDataCommand(["export", "large"]);
    assert.deepEqual(stdout.trim().split("\n").sort(), lines.toSorted());
    await runDataCommand(["move", "large", "--rename", "moved"]);
    await admin.callAdminApi("DELETE", "apps/moved/data");
  });
  assert.ok(largestBytes > MIB && largestBytes < 2 * MIB, `${largestBytes} bytes`);
  assert.equal(await callForText(admin, "say"), "hello");
});

test("the database alone does not determine the key of request state", async () => {
  const { startServer } = createPlatform();
  const capabilities = { elicitation: { form: {} } };
  const startWithKey = (letter) =>
    startServer({
      apps: [getAppPath("tour-rust")],
      capabilities,
      env: { WASMPANE_SECRET_KEY: letter.repeat(32) },
    });
  await using issuer = await startWithKey("a");
  const { inputRequests, requestState } = await issuer.call("ask");
  const [requestKey] = Object.keys(inputRequests);
  const inputResponses = { [requestKey]: { action: "accept", content: { name: "Ada" } } };
  const respond = (client) => client.call("ask", {}, { requestState, inputResponses });

  await using replica = await startWithKey("a");
  assert.equal(getResultText(await respond(replica)), "Welcome, Ada!");
  await using otherServer = await startWithKey("b");
  await assert.rejects(respond(otherServer), /requestState/);
});
