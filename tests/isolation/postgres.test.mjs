// PostgreSQL as operators run it: with TLS, a pooler, restricted roles and an unreliable network.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  createTempDir,
  getAppPath,
  runCommand,
  runWasmpane,
  startProcess,
  waitUntil,
  writeFiles,
} from "../support/index.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { callForText, createPlatform } from "../tenants/platform.mjs";
import { startPostgresProxy } from "./postgres-proxy.mjs";

const postgres = await startPostgres();
const operator = createPlatform({ database: postgres.url });
await operator.runStoreCommand("tenant", "list");

async function runSql(sql) {
  const args = ["--no-psqlrc", "--tuples-only", "--no-align", "--command", sql, postgres.url];
  return (await runCommand("psql", args)).stdout.trim();
}

function startServerOn(database, ...args) {
  return createPlatform({ database }).startServer({
    args,
    env: { WASMPANE_SECRET_KEY: "k".repeat(32) },
  });
}

async function deployForNewTenant(server, tenant, app = "probe") {
  const admin = await operator.addTenant(server.origin, tenant);
  await admin.deployApp(app, getAppPath(app));
  return admin;
}

function putValue(client, key, value) {
  return callForText(client, "put", { bucket: "user", key, value });
}

function listTenants(database, env) {
  return runWasmpane(["tenant", "list", "--database", database], { env, check: false });
}

/** Returns the path of a new authority's certificate, and TLS options for `localhost`. */
async function createAuthority() {
  const cwd = createTempDir();
  const request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
  for (const args of [
    "-subj /CN=authority -keyout ca.key -out ca.crt",
    "-subj /CN=localhost -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key " +
      "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
  ]) {
    await runCommand("openssl", `${request} ${args}`.split(" "), { cwd });
  }
  const key = readFileSync(join(cwd, "server.key"));
  const cert = readFileSync(join(cwd, "server.crt"));
  return { rootPath: join(cwd, "ca.crt"), tlsOptions: { key, cert } };
}

test("the server's certificate is verified whenever libpq verifies it", async () => {
  const trusted = await createAuthority();
  const other = await createAuthority();
  using proxy = await startPostgresProxy(postgres, trusted.tlsOptions);
  const otherHome = createTempDir({ ".postgresql/root.crt": readFileSync(other.rootPath) });
  const baseUrl = `postgres://postgres@localhost:${proxy.port}/postgres?hostaddr=127.0.0.1`;
  const emptyHome = createTempDir();
  for (const [parameters, env, isAccepted] of [
    ["sslmode=require", {}, true],
    [`sslmode=require&sslrootcert=${trusted.rootPath}`, {}, true],
    [`sslmode=require&sslrootcert=${other.rootPath}`, {}, false],
    ["sslmode=require", { PGSSLROOTCERT: other.rootPath }, false],
    ["sslmode=require", { HOME: otherHome }, false],
    [`sslmode=verify-ca&sslrootcert=${trusted.rootPath}`, {}, true],
    [`sslmode=verify-full&sslrootcert=${trusted.rootPath}&host=other.invalid`, {}, false],
    ["sslrootcert=system", { SSL_CERT_FILE: trusted.rootPath }, true],
    ["sslrootcert=system", { SSL_CERT_FILE: other.rootPath }, false],
  ]) {
    const url = `${baseUrl}&${parameters}`;
    const { code, stderr } = await listTenants(url, { HOME: emptyHome, ...env });
    assert.equal(code, isAccepted ? 0 : 1, `${parameters}: ${stderr}`);
    if (!isAccepted) assert.match(stderr, /TLS verification failed.*`sslrootcert`/);
  }
});

test("a parameter that cannot be honoured is rejected by name, without its value", async () => {
  for (const [parameters, name, env] of [
    ["channel_binding=require", "channel_binding"],
    ["application_name=test", "channel_binding", { PGCHANNELBINDING: "require" }],
    ["sslpassword=hunter2", "sslpassword"],
    ["sslcrl=hunter2", "sslcrl"],
    ["sslmode=hunter2", "sslmode"],
    ["target_session_attrs=read-write", "target_session_attrs"],
    ["sslrootcert=system&sslmode=require", "sslrootcert"],
  ]) {
    const { code, stderr } = await listTenants(`${postgres.url}&${parameters}`, env);
    assert.equal(code, 1, parameters);
    assert.match(stderr, new RegExp(`\`${name}`));
    assert.doesNotMatch(stderr, /hunter2/);
  }
  const supported = "channel_binding=prefer&connect_timeout=30&sslmode=require";
  const { code, stderr } = await listTenants(`${postgres.url}&${supported}`);
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
});

test("a connection that goes silent at COMMIT is closed, and later writes succeed", async () => {
  using proxy = await startPostgresProxy(postgres);
  await using server = await startServerOn(proxy.url, "--database-timeout", "4s");
  const admin = await deployForNewTenant(server, "silent");
  assert.equal(await putValue(admin, "k", "first"), "stored");

  // Only the connection that carried the value is affected, and not a background task's.
  proxy.shouldHold = (text, history) => text.includes("COMMIT") && history.includes("unanswered");
  assert.match(await putValue(admin, "k", "unanswered"), /database is unavailable/);
  await server.waitForLog(/storage failed: PostgreSQL did not respond within 5s/);
  await waitUntil(() => proxy.heldClients[0].closed);
  assert.equal(await putValue(admin, "k", "third"), "stored");
  assert.equal(await callForText(admin, "get", { bucket: "user", key: "k" }), "third");
});

test("a call that outlives its tenant writes nothing", async () => {
  using proxy = await startPostgresProxy(postgres);
  await using server = await startServerOn(proxy.url, "--database-timeout", "2m");
  const admin = await deployForNewTenant(server, "replaced");

  // The write is held before it locks anything. Background tasks do not lock a namespace.
  proxy.shouldHold = (text) => /(UPDATE|INSERT INTO) (name)?spaces/.test(text);
  const lateWrite = putValue(admin, "k", "late");
  await waitUntil(() => proxy.heldClients.length > 0);
  await operator.runStoreCommand("tenant", "remove", "replaced", "--yes");
  await operator.runStoreCommand("tenant", "add", "replaced");
  proxy.releaseHeld();

  assert.match(await lateWrite, /tenant was removed/);
  assert.equal(await operator.runStoreCommand("data", "list", "--tenant", "replaced"), "");
});

test("a server works behind PgBouncer in transaction mode", async () => {
  // Consecutive transactions alternate between the server connections.
  writeFiles(postgres.dir, {
    "users.txt": '"postgres" ""\n',
    "pgbouncer.ini": `[databases]
pooled = host=${postgres.dir} dbname=pooled
[pgbouncer]
unix_socket_dir = ${postgres.dir}
listen_port = 6432
auth_type = trust
auth_file = ${postgres.dir}/users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
${process.getuid() === 0 ? "user = nobody" : ""}
`,
  });
  await runSql("CREATE DATABASE pooled");
  await using pgbouncer = startProcess("pgbouncer", [join(postgres.dir, "pgbouncer.ini")], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  await pgbouncer.waitForLog(/process up/);

  const database = `postgres://postgres@localhost:6432/pooled?host=${postgres.dir}`;
  const platform = createPlatform({ database });
  await using server = await platform.startServer();
  const admin = await platform.addTenant(server.origin, "pooled");
  await admin.deployApp("probe", getAppPath("probe"));
  async function writeAndRead(_, index) {
    const key = `key ${index}`;
    assert.equal(await putValue(admin, key, `value ${index}`), "stored");
    assert.equal(await callForText(admin, "get", { bucket: "user", key }), `value ${index}`);
  }
  await Promise.all(Array.from({ length: 20 }, writeAndRead));
  const exported = await platform.runStoreCommand("data", "export", "probe", "--tenant", "pooled");
  assert.equal(exported.split("\n").length, 20);
  assert.doesNotMatch(server.log, /prepared statement|storage failed/);
});

test("--database-connections bounds the connections of a process", async () => {
  using proxy = await startPostgresProxy(postgres);
  const limitArgs = ["--database-connections", "2", "--database-timeout", "2m"];
  await using server = await startServerOn(proxy.url, ...limitArgs);
  const admin = await deployForNewTenant(server, "frugal");
  await putValue(admin, "k", "v");

  // A held write occupies one connection, so that the reads need the other.
  proxy.shouldHold = (text, history) => text.includes("COMMIT") && history.includes("pending");
  const heldWrite = putValue(admin, "other", "pending");
  await waitUntil(() => proxy.heldClients.length > 0);
  const getValue = () => callForText(admin, "get", { bucket: "user", key: "k" });
  assert.deepEqual(await Promise.all(Array.from({ length: 20 }, getValue)), Array(20).fill("v"));
  proxy.releaseHeld();
  assert.equal(await heldWrite, "stored");
  assert.equal(proxy.maxConnectionCount, 2);
});

test("a role with only data privileges and a stricter isolation level works", async () => {
  await runSql(`CREATE ROLE restricted LOGIN;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO restricted;
    ALTER ROLE restricted SET default_transaction_isolation = 'repeatable read'`);
  const platform = createPlatform({ database: postgres.url.replace("postgres@", "restricted@") });

  // All commands begin their transactions while another session holds the lock that they need.
  await using blocker = startProcess("psql", ["--no-psqlrc", postgres.url]);
  blocker.child.stdin.write("BEGIN; UPDATE feed SET last = last;\n");
  await blocker.waitUntil(() => blocker.stdout.includes("UPDATE 1"));
  const addTenant = (name) =>
    platform.runStoreCommand("tenant", "add", name, "--database-timeout", "2m");
  const additions = Promise.all(["one", "two", "three"].map(addTenant));
  const countWaiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
  await Promise.race([additions, waitUntil(async () => (await runSql(countWaiting)) === "3")]);
  blocker.child.stdin.end("COMMIT;\n");
  await additions;
});

test("a scan transfers only the values of its page", async () => {
  using proxy = await startPostgresProxy(postgres);
  await using server = await startServerOn(proxy.url);
  const admin = await deployForNewTenant(server, "scanner", "tour-rust");
  const valueBytes = 1 << 20;
  const entries = Array.from({ length: 12 }, (_, index) =>
    JSON.stringify({ key: `k${index}`, text: "x".repeat(valueBytes) }),
  );
  await runWasmpane(["data", "import", "tour-rust", "--tenant", "scanner", ...operator.storeArgs], {
    input: entries.join("\n"),
  });

  proxy.responseBytes = 0;
  const result = await admin.call("keys", { bucket: "app", prefix: "k" });
  assert.ok(!result.isError, JSON.stringify(result));
  assert.ok(proxy.responseBytes > 4 * valueBytes);
  assert.ok(proxy.responseBytes < 13 * valueBytes, `${proxy.responseBytes} bytes`);
});
