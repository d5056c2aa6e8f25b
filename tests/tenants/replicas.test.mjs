// Two replicas that share only PostgreSQL, behind HAProxy, through deploys, restarts and crashes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  HttpClient,
  LEGACY_VERSION,
  getAppPath,
  getResultText,
  runCommand,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { startBalancer, startDatabaseProxy } from "./cluster.mjs";
import { AdminClient, callForText, createPlatform, packSayerApp, subscribe } from "./platform.mjs";

const postgres = await startPostgres();
const databaseProxy = await startDatabaseProxy(postgres);
const platform = createPlatform({ database: postgres.url });
const env = { WASMPANE_SECRET_KEY: "k".repeat(32) };

function startReplica(database, address, dir) {
  return startServer({
    args: ["--database", database, "--listen", address],
    config: '[server]\ndrain = "3s"',
    env,
    dir,
  });
}

// Each has an address of its own, so that no other test takes its port while it restarts.
const databases = [postgres.url, databaseProxy.url];
const replicas = await Promise.all(
  databases.map((database, index) => startReplica(database, `127.0.0.${index + 2}:0`)),
);
const origin = await startBalancer(replicas);
const admin = await platform.addTenant(origin, "acme");
const [firstAdmin, secondAdmin] = replicas.map((replica) => admin.withOrigin(replica.origin));
await admin.callAdminApi("PUT", "apps/tour/config", { allow: { view: ["*"] } });
await admin.deployApp("tour", getAppPath("tour-rust"));

const hasTool = async (client, name) =>
  (await client.listTools()).some((tool) => tool.name === name);
const waitOnBothReplicas = (predicate) =>
  Promise.all([firstAdmin, secondAdmin].map((client) => waitUntil(() => predicate(client))));
await waitOnBothReplicas((client) => hasTool(client, "put"));

async function restartReplica(index) {
  const { origin, dir } = replicas[index];
  replicas[index] = await startReplica(databases[index], new URL(origin).host, dir);
}

/**
 * Writes new keys through the balancer while `injectFault` runs, and until both replicas take
 * writes again.
 */
async function runUnderLoad(injectFault) {
  const prefix = crypto.randomUUID();
  const acknowledged = [];
  const failures = [];
  const writers = new Set();
  let isRunning = true;
  let count = 0;
  async function writeKey() {
    const key = `${prefix}/${count++}`;
    const response = await admin.post(
      admin.buildRequest("tools/call", {
        name: "put",
        arguments: { bucket: "app", key, value: key },
      }),
    );
    if (response.status !== 200 || response.json.result.isError) {
      throw new Error(`${response.status} ${response.text}`);
    }
    acknowledged.push(key);
    writers.add(response.headers["x-replica"]);
  }
  async function waitForWritesOnBoth() {
    writers.clear();
    await waitUntil(
      () => writers.size === 2,
      () => `writes on both replicas; the last failure was ${failures.at(-1)}`,
    );
  }
  const workers = Array.from({ length: 4 }, async () => {
    while (isRunning) {
      await Promise.all([writeKey().catch((error) => failures.push(error.message)), sleep(50)]);
    }
  });
  try {
    await waitForWritesOnBoth();
    await injectFault({ waitForWritesOnBoth, acknowledged, failures });
    await waitForWritesOnBoth();
  } finally {
    isRunning = false;
    await Promise.all(workers);
  }
  const stored = await platform.runStoreCommand("data", "export", "tour", "--tenant", "acme");
  assert.deepEqual(
    acknowledged.filter((key) => !stored.includes(`"${key}"`)),
    [],
    "acknowledged writes are missing",
  );
  return failures;
}

test("deploys, secrets and removals reach both replicas, and fail no request", async (t) => {
  const failures = await runUnderLoad(async () => {
    for (const text of ["one", "two"]) {
      const stream = await subscribe(secondAdmin);
      await firstAdmin.deployApp("sayer", await packSayerApp(text));
      const deployTime = performance.now();
      await stream.waitForMessage("notifications/tools/list_changed");
      const elapsedMs = Math.round(performance.now() - deployTime);
      t.diagnostic(`the other replica served the deploy after ${elapsedMs} ms`);
      assert.deepEqual(
        [await callForText(firstAdmin, "say"), await callForText(secondAdmin, "say")],
        [text, text],
      );
      stream.close();
    }
    await admin.callAdminApi("PUT", "apps/tour/secrets/greeting", "Psst");
    await waitOnBothReplicas(
      async (client) => (await callForText(client, "greet", { name: "x" })) === "Psst, x!",
    );
    await admin.callAdminApi("DELETE", "apps/sayer");
    await waitOnBothReplicas(async (client) => !(await hasTool(client, "say")));
  });
  assert.deepEqual(failures, []);
});

test("request state that one replica encrypted is valid on the other", async () => {
  const options = { token: admin.token, capabilities: { elicitation: { form: {} } } };
  const [first, second] = replicas.map(
    (replica) => new HttpClient(`${replica.origin}/t/acme/mcp`, options),
  );
  const { requestState, inputRequests } = await first.call("ask");
  const inputResponses = {
    [Object.keys(inputRequests)[0]]: { action: "accept", content: { name: "x" } },
  };
  assert.equal(
    getResultText(await second.call("ask", {}, { requestState, inputResponses })),
    "Welcome, x!",
  );
});

test("a legacy client's session works on whichever replica gets the request", async () => {
  const legacy = new HttpClient(`${origin}/t/acme/mcp`, {
    token: admin.token,
    version: LEGACY_VERSION,
  });
  const respondingReplicas = new Set();
  await legacy.initialize();
  assert.ok(legacy.headers["mcp-session-id"]);
  await waitUntil(async () => {
    const { json, headers } = await legacy.post(
      legacy.buildRequest("tools/call", { name: "add", arguments: { a: 1, b: 2 } }),
    );
    assert.match(getResultText(json.result), /3/);
    return respondingReplicas.add(headers["x-replica"]).size === 2;
  });
});

test("a replica receives the changes that it missed during a partition", async () => {
  const owner = await platform.addTenant(replicas[0].origin, "partitioned");
  for (const name of ["generated", "rogue"]) await owner.deployApp(name, getAppPath(name));
  const connectToSecond = (path) =>
    new HttpClient(`${replicas[1].origin}/t/partitioned/${path}`, { token: owner.token });
  const secondClient = connectToSecond("mcp");
  const user = new AdminClient(
    replicas[1].origin,
    "partitioned",
    await platform.createKey("partitioned", "user"),
  );
  await owner.deployApp("sayer", await packSayerApp("before"));
  // A key change revalidates every key, which must finish before the partition. Changes arrive in
  // order.
  const subscription = { resourceSubscriptions: ["ui://rogue/fixed"] };
  const earlierStream = await subscribe(secondClient, subscription);
  await owner.call("notices", { count: 0 });
  await earlierStream.waitForMessage("notifications/resources/updated");
  const userStream = await subscribe(user);
  const resourceStream = await subscribe(secondClient, subscription);
  const manifestStream = await subscribe(connectToSecond("apps/generated/mcp"));

  databaseProxy.disconnect();
  await replicas[1].waitForLog(/no changes are received/);
  await owner.deployApp("sayer", await packSayerApp("meanwhile"));
  await owner.call("mark");
  await owner.call("notices", { count: 0 });
  await platform.runStoreCommand("key", "revoke", user.token, "--tenant", "partitioned");
  assert.equal(await callForText(secondClient, "say"), "before");

  databaseProxy.reconnect();
  await waitUntil(async () => (await callForText(secondClient, "say")) === "meanwhile");
  await manifestStream.waitForMessage("notifications/tools/list_changed");
  await resourceStream.waitForMessage("notifications/resources/updated");
  await waitUntil(() => userStream.ended);
  await assert.rejects(user.listTools(), /revoked/);
  for (const stream of [earlierStream, manifestStream, resourceStream]) stream.close();
});

test("a rolling restart fails no request", async () => {
  const failures = await runUnderLoad(async ({ waitForWritesOnBoth }) => {
    for (const index of [0, 1]) {
      assert.equal((await replicas[index].stop()).code, 0);
      await restartReplica(index);
      await waitForWritesOnBoth();
    }
  });
  assert.deepEqual(failures, []);
});

test("after a replica is killed, no acknowledged write is missing", async () => {
  await runUnderLoad(async ({ acknowledged }) => {
    await replicas[0].stop("SIGKILL");
    // More writes than were in flight, so the balancer has sent new ones to the other replica.
    const expectedCount = acknowledged.length + 10;
    await waitUntil(() => acknowledged.length >= expectedCount);
    await restartReplica(0);
  });
});

test("after PostgreSQL crashes, replicas resume with every acknowledged write", async () => {
  await runUnderLoad(async ({ failures }) => {
    await postgres.crash();
    await waitUntil(() => failures.length > 0);
    assert.match(await callForText(admin, "add", { a: 1, b: 2 }), /3/);
    await postgres.restart();
  });
  await admin.deployApp("sayer", await packSayerApp("afterwards"));
  await waitOnBothReplicas((client) => hasTool(client, "say"));
});

test("a dump that is restored elsewhere serves the same keys, apps, secrets and data", async () => {
  await admin.callAdminApi("PUT", "apps/tour/secrets/greeting", "Restored");
  await admin.call("put", { bucket: "user", key: "k", value: "kept" });
  const dump = `${platform.dataDir}.dump`;
  const copy = postgres.url.replace("/postgres?", "/copy?");
  await runCommand("pg_dump", ["--format", "custom", "--file", dump, postgres.url]);
  await runCommand("createdb", ["--maintenance-db", postgres.url, "copy"]);
  await runCommand("pg_restore", ["--dbname", copy, dump]);
  await using restored = await startReplica(copy, "127.0.0.1:0");
  assert.equal(
    await callForText(admin.withOrigin(restored.origin), "greet", { name: "x" }),
    "Restored, x!",
  );
  assert.equal(
    await callForText(admin.withOrigin(restored.origin), "get", { bucket: "user", key: "k" }),
    "kept",
  );
});
