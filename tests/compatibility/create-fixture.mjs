// Creates the fixture of released.test.mjs with a released binary:
//
//   node tests/compatibility/create-fixture.mjs BINARY APPS_DIRECTORY OUTPUT_DIRECTORY
//
// APPS_DIRECTORY is that release's target/apps. Name OUTPUT_DIRECTORY after the release's commit,
// and never regenerate it with a later binary. The output is:
//
//   data/             an SQLite data directory, with its secret.key
//   postgres.sql      a dump of the same content, written to PostgreSQL under the same secret key
//   sqlite.json       for each backend: the content below, the generated API keys, and what the
//   postgres.json     release printed. The keys are valid only in these databases.
//   export.jsonl      the output of `data export` for the first tenant's app
//   tour.wasm         the app
//
// The script does not use tests/support/*.mjs, which always run the checkout's own binary.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  copyFileSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { DatabaseSync } from "node:sqlite";

const APP_NAME = "tour";
const PROTOCOL_VERSION = "2026-07-28";

/** An app that holds a secret needs a grant for the origins of its views. */
const VIEW_ORIGINS = ["https://cdn.example.com"];

/** Entries have the format of `data export`, and are in its order: by user, then by key. */
const TENANTS = [
  {
    name: "acme",
    flags: "--issuer https://login.example.com --apps 5 --bytes 64MiB --rate 500 --cpu 4000",
    keys: [
      { subject: "owner", scopes: ["admin"] },
      { subject: "ada", scopes: ["notes:read", "notes:write"] },
      { subject: "former", scopes: ["admin"], isRevoked: true },
    ],
    versions: ["echo-c", "tour-c"],
    config: {
      allow: { http: ["https://api.example.com"], view: VIEW_ORIGINS },
      settings: { greeting: "overridden by the secret", units: "metric" },
    },
    secrets: { greeting: "Acme's sécret", token: "a second secret" },
    entries: [
      { key: "empty", text: "" },
      { key: "logo", base64: "AAH+/w==" },
      { key: "title", text: "Groceries\n🥕 é" },
      { user: "key#ada", key: "avatar", base64: "/9j/AA==" },
      { user: "key#ada", key: "draft", text: "Ada's draft" },
      { user: "key#owner", key: "draft", text: "the owner's draft" },
    ],
  },
  {
    name: "globex",
    keys: [{ subject: "owner", scopes: ["admin"] }],
    versions: ["tour-c"],
    config: { allow: { view: VIEW_ORIGINS }, scopes: ["admin"] },
    secrets: { greeting: "Globex's secret" },
    entries: [
      { key: "title", text: "another tenant's title" },
      { user: "key#owner", key: "draft", text: "another tenant's draft" },
    ],
  },
];

/** A tenant without keys, apps or data. */
const EMPTY_TENANT_NAME = "initech";

/** The data is imported, because a served app's source would be a path on this machine. */
const DEFAULT_TENANT = {
  name: "default",
  keys: [{ subject: "operator", scopes: ["metrics"] }],
  source: "/srv/wasmpane/apps",
  entries: [
    { key: "title", text: "the default tenant's title" },
    { user: "key#operator", key: "draft", text: "the operator's draft" },
    { user: "local", key: "draft", text: "the local user's draft" },
  ],
};

if (process.argv.length !== 5) {
  console.error("usage: node create-fixture.mjs BINARY APPS_DIRECTORY OUTPUT_DIRECTORY");
  process.exit(2);
}
const [binary, appsDirectory, outputDirectory] = process.argv.slice(2).map((path) => resolve(path));

/** Resolves to the first group of `pattern`, once the output of `stream` matches it. */
function waitForOutput(stream, pattern) {
  const { promise, resolve, reject } = Promise.withResolvers();
  let output = "";
  stream.setEncoding("utf8").on("data", (text) => {
    output += text;
    const match = output.match(pattern);
    if (match) resolve(match[1]);
  });
  stream.on("end", () => reject(new Error(`the output ended without ${pattern}:\n${output}`)));
  return promise;
}

/** The released binary on one database, which `env` selects. */
class ReleasedHost {
  constructor(env) {
    this.env = { PATH: process.env.PATH, NO_COLOR: "1", ...env };
  }

  runCommand(args, input) {
    return execFileSync(binary, args, { env: this.env, input, encoding: "utf8", stdio: "pipe" });
  }

  /** Returns the server, which stops and saves its usage and logs when it is disposed. */
  async startServer() {
    const directory = this.env.WASMPANE_DATA_DIR;
    const child = spawn(binary, ["serve", "--listen", "127.0.0.1:0"], {
      env: this.env,
      cwd: directory,
    });
    const exited = once(child, "exit");
    return {
      origin: await waitForOutput(child.stderr, /listening on (http:\/\/[^/\s]+)\/mcp/),
      async [Symbol.asyncDispose]() {
        child.kill("SIGTERM");
        await exited;
      },
    };
  }
}

/** A client of the admin API and the MCP endpoint of one tenant. */
class TenantClient {
  constructor(origin, tenant, subject) {
    this.baseUrl = `${origin}/t/${tenant.name}`;
    this.token = tenant.keys.find((key) => key.subject === subject).token;
  }

  async sendRequest(method, path, body, headers) {
    const response = await fetch(`${this.baseUrl}/${path}`, {
      method,
      body,
      headers: { authorization: `Bearer ${this.token}`, ...headers },
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
    return JSON.parse(text);
  }

  async callTool(name, args) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": PROTOCOL_VERSION,
      "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
    };
    const params = { name, arguments: args, _meta };
    const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
    const response = await this.sendRequest("POST", "mcp", JSON.stringify(message), {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": PROTOCOL_VERSION,
      "mcp-method": "tools/call",
      "mcp-name": name,
    });
    assert.ok(response.result && !response.result.isError, JSON.stringify(response));
  }
}

/** Creates the keys of `tenant`, and adds each key's text to it as `token`. */
function addKeys(host, tenant) {
  for (const key of tenant.keys) {
    const scopeFlags = key.scopes.flatMap((scope) => ["--scope", scope]);
    const args = ["key", "add", "--tenant", tenant.name, "--subject", key.subject, ...scopeFlags];
    key.token = host.runCommand(args).trim();
    if (key.isRevoked) host.runCommand(["key", "revoke", "--tenant", tenant.name, key.token]);
  }
}

function importEntries(host, flags, entries) {
  const input = entries.map((entry) => JSON.stringify(entry)).join("\n");
  host.runCommand(["data", "import", APP_NAME, ...flags], input);
}

/** Deploys and uses the app of `tenant`, and returns what the admin API then reports. */
async function populateApp(host, origin, tenant) {
  const owner = new TenantClient(origin, tenant, "owner");
  const appPath = `apps/${APP_NAME}`;
  for (const name of tenant.versions) {
    await owner.sendRequest("PUT", appPath, readFileSync(join(appsDirectory, `${name}.wasm`)));
  }
  await owner.sendRequest("PUT", `${appPath}/config`, JSON.stringify(tenant.config));
  for (const [name, value] of Object.entries(tenant.secrets)) {
    await owner.sendRequest("PUT", `${appPath}/secrets/${name}`, value);
  }

  // The app's tool stores only text, so binary values are imported.
  const binaryEntries = tenant.entries.filter((entry) => "base64" in entry);
  if (binaryEntries.length > 0) importEntries(host, ["--tenant", tenant.name], binaryEntries);
  for (const { user, key, text } of tenant.entries.filter((entry) => "text" in entry)) {
    const client = user ? new TenantClient(origin, tenant, user.replace("key#", "")) : owner;
    await client.callTool("put", { bucket: user ? "user" : "app", key, value: text });
  }
  // `count` writes a log line, and `ask` makes the server generate its request state key.
  await owner.callTool("count", { to: 0 });
  await owner.callTool("ask", {});

  const { logs } = await owner.sendRequest("GET", `${appPath}/logs`);
  assert.notDeepEqual(logs, []);
  const { stored, quotas } = await owner.sendRequest("GET", "usage");
  const app = await owner.sendRequest("GET", appPath);
  // Warnings are computed at load, and are not stored.
  delete app.warnings;
  return { app, logs, stored, quotas };
}

/** Runs each command that only reads, and returns the output by command line. */
function recordCommandOutputs(host) {
  const commands = ["tenant list", "tenant usage"];
  for (const name of [...TENANTS.map((tenant) => tenant.name), EMPTY_TENANT_NAME]) {
    commands.push(`tenant show ${name}`, `tenant audit ${name}`);
  }
  for (const { name } of [...TENANTS, DEFAULT_TENANT]) {
    commands.push(`key list --tenant ${name}`, `data list --tenant ${name}`);
  }
  return Object.fromEntries(commands.map((line) => [line, host.runCommand(line.split(" "))]));
}

/** Fills the database of `host`, and writes the description of its content to `fileName`. */
async function populateDatabase(host, fileName) {
  const tenants = structuredClone(TENANTS);
  const defaultTenant = structuredClone(DEFAULT_TENANT);
  for (const tenant of tenants) {
    host.runCommand(["tenant", "add", tenant.name, ...(tenant.flags?.split(" ") ?? [])]);
    addKeys(host, tenant);
  }
  host.runCommand(["tenant", "add", EMPTY_TENANT_NAME]);
  addKeys(host, defaultTenant);
  importEntries(host, ["--source", defaultTenant.source], defaultTenant.entries);
  {
    await using server = await host.startServer();
    for (const tenant of tenants) tenant.reported = await populateApp(host, server.origin, tenant);
  }
  const content = { tenants, defaultTenant, commandOutputs: recordCommandOutputs(host) };
  writeFileSync(join(outputDirectory, fileName), `${JSON.stringify(content, null, 2)}\n`);
}

async function createSqliteFixture() {
  using directory = mkdtempDisposableSync(join(tmpdir(), "wasmpane-fixture-"));
  const host = new ReleasedHost({ WASMPANE_DATA_DIR: directory.path });
  await populateDatabase(host, "sqlite.json");
  const exported = host.runCommand(["data", "export", APP_NAME, "--tenant", TENANTS[0].name]);
  writeFileSync(join(outputDirectory, "export.jsonl"), exported);

  const database = new DatabaseSync(join(directory.path, "wasmpane.db"));
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  database.close();
  for (const name of ["wasmpane.db", "secret.key"]) {
    copyFileSync(join(directory.path, name), join(outputDirectory, "data", name));
  }
}

async function createPostgresFixture() {
  using dataDirectory = mkdtempDisposableSync(join(tmpdir(), "wasmpane-fixture-"));
  using postgresDirectory = mkdtempDisposableSync(join(tmpdir(), "wasmpane-fixture-"));
  const script = join(import.meta.dirname, "../support/postgres");
  const postgres = spawn(script, [postgresDirectory.path], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(postgres, "exit");
  try {
    const url = await waitForOutput(postgres.stdout, /^(postgres:.*)\n/);
    const host = new ReleasedHost({
      WASMPANE_DATA_DIR: dataDirectory.path,
      WASMPANE_DATABASE: url,
      WASMPANE_SECRET_KEY: readFileSync(join(outputDirectory, "data/secret.key"), "utf8"),
    });
    await populateDatabase(host, "postgres.json");
    const dump = execFileSync("pg_dump", ["--no-owner", "--no-privileges", url], {
      encoding: "utf8",
      maxBuffer: 16 << 20,
    });
    // Older versions of psql and PostgreSQL reject these lines.
    const versionSpecificLines = /^(\\(un)?restrict |SET transaction_timeout ).*\n/gm;
    writeFileSync(join(outputDirectory, "postgres.sql"), dump.replace(versionSpecificLines, ""));
  } finally {
    postgres.stdin.end();
    await exited;
  }
}

mkdirSync(join(outputDirectory, "data"), { recursive: true });
copyFileSync(join(appsDirectory, "tour-c.wasm"), join(outputDirectory, `${APP_NAME}.wasm`));
await createSqliteFixture();
await createPostgresFixture();
