// The current binary on the databases, the export and the app that commit f0fe9e8 created.
// create-fixture.mjs describes the fixture.

import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  createTempDir,
  getResultText,
  runCommand,
  runWasmpane,
  sendHttpRequest,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { startPostgres } from "../support/postgres.mjs";

const APP_NAME = "tour";
const FIXTURE_DIRECTORY = join(import.meta.dirname, "f0fe9e8");
const APP_PATH = join(FIXTURE_DIRECTORY, `${APP_NAME}.wasm`);

function readFixture(name) {
  return readFileSync(join(FIXTURE_DIRECTORY, name), "utf8");
}

function parseJsonLines(text) {
  const lines = text.split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line));
}

/** Returns the `args` and `env` that select a copy of the SQLite data directory. */
function restoreSqlite() {
  const dataDirectory = createTempDir();
  cpSync(join(FIXTURE_DIRECTORY, "data"), dataDirectory, { recursive: true });
  return { args: ["--data-dir", dataDirectory], env: {} };
}

/** Returns the `args` and `env` that select a new PostgreSQL server with the dump's content. */
async function restorePostgres(context) {
  const postgres = await startPostgres();
  context.after(() => postgres[Symbol.asyncDispose]());
  const dumpPath = join(FIXTURE_DIRECTORY, "postgres.sql");
  const args = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", dumpPath, postgres.url];
  await runCommand("psql", args);
  return {
    args: ["--data-dir", createTempDir(), "--database", postgres.url],
    env: { WASMPANE_SECRET_KEY: readFixture("data/secret.key") },
  };
}

async function runOnStore(store, args) {
  const { stdout } = await runWasmpane([...args, ...store.args], { env: store.env });
  return stdout;
}

async function callTool(client, name, args) {
  const result = await client.call(name, args);
  assert.ok(!result.isError, getResultText(result));
  return getResultText(result);
}

function findToken(tenant, subject) {
  return tenant.keys.find((key) => key.subject === subject).token;
}

function connectAs(server, tenant, subject, options) {
  const path = tenant.name === "default" ? "/mcp" : `/t/${tenant.name}/mcp`;
  return server.connect({ path, token: findToken(tenant, subject), ...options });
}

async function requestAdminApi(server, tenant, method, path) {
  const headers = { authorization: `Bearer ${findToken(tenant, "owner")}` };
  const url = `${server.origin}/t/${tenant.name}/${path}`;
  const response = await sendHttpRequest(url, { method, headers });
  assert.equal(response.status, 200, response.text);
  return response.json;
}

/** Reads each entry through the app, as the subject that owns it. */
async function assertEntriesAreServed(server, tenant) {
  for (const { user, key, text, base64 } of tenant.entries) {
    // HTTP has no local user, and the app cannot return a user's binary value. The test of
    // `data export` covers both.
    if (user === "local" || (user && base64)) continue;
    const subject = user?.replace("key#", "") ?? tenant.keys[0].subject;
    const client = await connectAs(server, tenant, subject);
    if (base64) {
      assert.equal((await client.read(`tour://notes/${key}`)).blob, base64);
    } else {
      assert.equal(await callTool(client, "get", { bucket: user ? "user" : "app", key }), text);
    }
  }
}

/** The subtests run in order on one `store`. Those that change it come last. */
async function testReleasedDatabase(context, store, { tenants, defaultTenant, commandOutputs }) {
  await context.test("tenants, keys, sizes, usage and audit logs print unchanged", async () => {
    for (const [command, expected] of Object.entries(commandOutputs)) {
      assert.equal(await runOnStore(store, command.split(" ")), expected, command);
    }
  });

  await context.test("`data export` prints every value", async () => {
    for (const { name, entries } of [...tenants, defaultTenant]) {
      const exported = await runOnStore(store, ["data", "export", APP_NAME, "--tenant", name]);
      assert.deepEqual(parseJsonLines(exported), entries);
    }
  });

  const appsDirectory = createTempDir({ [`${APP_NAME}.wasm`]: readFileSync(APP_PATH) });
  await using server = await startServer({ apps: [appsDirectory], ...store });
  const [firstTenant, secondTenant] = tenants;

  await context.test("each key authenticates for its tenant, unless it was revoked", async () => {
    for (const tenant of [...tenants, defaultTenant]) {
      for (const { subject, isRevoked } of tenant.keys) {
        const client = await connectAs(server, tenant, subject);
        const response = await client.post(client.buildRequest("tools/list"));
        assert.equal(response.status, isRevoked ? 401 : 200, `${tenant.name}/${subject}`);
      }
    }
    const headers = { authorization: `Bearer ${findToken(firstTenant, "owner")}` };
    const otherTenantUrl = `${server.origin}/t/${secondTenant.name}/apps`;
    assert.equal((await sendHttpRequest(otherTenantUrl, { headers })).status, 401);
  });

  await context.test("a tenant's issuer is advertised", async () => {
    const path = `/.well-known/oauth-protected-resource/t/${firstTenant.name}/mcp`;
    const { json } = await sendHttpRequest(server.origin + path);
    assert.deepEqual(json.authorization_servers, ["https://login.example.com"]);
  });

  await context.test("the admin API reports versions, configuration, quotas and logs", async () => {
    for (const tenant of tenants) {
      const expected = tenant.reported;
      const getReport = (path) => requestAdminApi(server, tenant, "GET", path);
      assert.partialDeepStrictEqual(await getReport(`apps/${APP_NAME}`), expected.app);
      const { logs } = await getReport(`apps/${APP_NAME}/logs`);
      assert.deepEqual(logs.slice(0, expected.logs.length), expected.logs);
      const { stored, quotas } = await getReport("usage");
      assert.deepEqual(stored, expected.stored);
      // The release had no default for `rate` and `cpu`, and a lower one for `calls`.
      assert.deepEqual(quotas, { rate: 200_000, cpu: 2000, ...expected.quotas, calls: 2048 });
      const { audit } = await getReport("audit");
      assert.deepEqual(audit, parseJsonLines(commandOutputs[`tenant audit ${tenant.name}`]));
    }
  });

  await context.test("deployed apps read their secrets and values", async () => {
    for (const tenant of tenants) {
      // An app loads only if all its secrets decrypt. `greet` returns one of them.
      const owner = await connectAs(server, tenant, "owner");
      const greeting = await callTool(owner, "greet", { name: "Ada" });
      assert.equal(greeting, `${tenant.secrets.greeting}, Ada!`);
      await assertEntriesAreServed(server, tenant);
    }
  });

  await context.test("a stored requirement of `admin` is enforced, and not requested", async () => {
    const keyArgs = ["key", "add", "--tenant", secondTenant.name, "--subject", "unscoped"];
    const token = (await runOnStore(store, keyArgs)).trim();
    const client = await server.connect({ path: `/t/${secondTenant.name}/mcp`, token });
    const { status, headers } = await client.post(
      client.buildRequest("tools/call", { name: "greet" }),
    );
    assert.deepEqual(
      [status, headers["www-authenticate"]],
      [403, 'Bearer error="insufficient_scope"'],
    );
  });

  await context.test("the default tenant's values follow its app to a new source", async () => {
    const sourceFlags = ["--from", defaultTenant.source, "--to", appsDirectory];
    await runOnStore(store, ["data", "move", APP_NAME, ...sourceFlags]);
    const client = await connectAs(server, defaultTenant, defaultTenant.keys[0].subject);
    await waitUntil(async () => (await client.listTools()).length > 0);
    await assertEntriesAreServed(server, defaultTenant);
  });

  await context.test("the stored key encrypts request state", async () => {
    const capabilities = { elicitation: { form: {} } };
    const owner = await connectAs(server, firstTenant, "owner", { capabilities });
    const { inputRequests, requestState } = await owner.call("ask");
    const [requestKey] = Object.keys(inputRequests);
    const inputResponses = { [requestKey]: { action: "accept", content: { name: "Ada" } } };
    const result = await owner.call("ask", {}, { requestState, inputResponses });
    assert.equal(getResultText(result), "Welcome, Ada!");
  });

  await context.test("a value can be replaced, and an app rolled back", async () => {
    const owner = await connectAs(server, firstTenant, "owner");
    const { key, text } = firstTenant.entries.find((entry) => !entry.user && entry.text);
    const swap = { bucket: "app", key, expected: text, value: "replaced" };
    assert.equal(await callTool(owner, "swap", swap), "true");
    assert.equal(await callTool(owner, "get", { bucket: "app", key }), "replaced");

    const app = await requestAdminApi(server, firstTenant, "POST", `apps/${APP_NAME}/rollback`);
    assert.equal(app.version, 1);
    assert.equal(await callTool(owner, "echo", { text: "version 1" }), "version 1");
  });
}

test("a released SQLite data directory", async (context) => {
  const content = JSON.parse(readFixture("sqlite.json"));
  await testReleasedDatabase(context, restoreSqlite(), content);
});

test("a released PostgreSQL database", async (context) => {
  const content = JSON.parse(readFixture("postgres.json"));
  await testReleasedDatabase(context, await restorePostgres(context), content);
});

test("a released export imports, and exports to the same bytes", async () => {
  const store = { args: ["--data-dir", createTempDir()] };
  const exportPath = join(FIXTURE_DIRECTORY, "export.jsonl");
  await runOnStore(store, ["data", "import", APP_NAME, exportPath, "--source", "imported"]);
  assert.equal(await runOnStore(store, ["data", "export", APP_NAME]), readFixture("export.jsonl"));
});

test("a released app serves its tools, views, resources and prompts", async () => {
  await using server = await startServer({ apps: [APP_PATH] });
  assert.equal(await callTool(server, "greet", { name: "Ada" }), "Hello, Ada!");
  assert.deepEqual((await server.call("add", { a: 1, b: 2 })).structuredContent, { sum: 3 });
  await callTool(server, "put", { bucket: "user", key: "draft", value: "stored" });
  assert.equal(await callTool(server, "get", { bucket: "user", key: "draft" }), "stored");
  assert.match((await server.read("ui://tour/fixed")).text, /<h1>Tour<\/h1>/);
  assert.equal((await server.read("tour://about")).text, "A tour of the SDK");
  const prompt = { name: "review", arguments: { topic: "this" } };
  const { messages } = await server.request("prompts/get", prompt);
  assert.equal(messages[0].content.text, "Review this.");
});
