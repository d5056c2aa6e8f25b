// The operations of a platform's operator and of its tenants' administrators.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import {
  HttpClient,
  createTempDir,
  getResultText,
  packApp,
  runWasmpane,
  sendHttpRequest,
  startServer,
} from "../support/index.mjs";

/**
 * Creates a store, and functions that operate on it. Its servers share a data directory, so each
 * component is compiled once.
 */
export function createPlatform({ database, env } = {}) {
  const dataDir = join(createTempDir(), "data");
  const storeArgs = ["--data-dir", dataDir, ...(database ? ["--database", database] : [])];
  const runStoreCommand = async (...args) =>
    (await runWasmpane([...args, ...storeArgs])).stdout.trim();
  const createKey = (tenant, subject, ...scopes) =>
    runStoreCommand(
      "key",
      "add",
      "--tenant",
      tenant,
      "--subject",
      subject,
      ...scopes.flatMap((scope) => ["--scope", scope]),
    );
  return {
    dataDir,
    storeArgs,
    runStoreCommand,
    createKey,
    startServer: ({ args = [], config = "", ...options } = {}) =>
      startServer({ env, config, ...options, args: [...storeArgs, ...args] }),
    /** Adds a tenant, and returns its administrator at the server `origin`. */
    async addTenant(origin, name, ...flags) {
      await runStoreCommand("tenant", "add", name, ...flags);
      return new AdminClient(origin, name, await createKey(name, "owner", "admin"));
    },
  };
}

/** An MCP client of a tenant, that also calls the admin API. */
export class AdminClient extends HttpClient {
  constructor(origin, name, token) {
    super(`${origin}/t/${name}/mcp`, { token });
    Object.assign(this, { origin, name, token });
  }

  /** Returns a client with the same credentials for the server at `origin`. */
  withOrigin(origin) {
    return new AdminClient(origin, this.name, this.token);
  }

  /** Returns the response, whatever its status. */
  sendAdminRequest(method, path, body) {
    const isRaw = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    const headers = { authorization: this.headers.authorization };
    return sendHttpRequest(`${this.origin}/t/${this.name}/${path}`, {
      method,
      headers,
      body: isRaw ? body : JSON.stringify(body),
    });
  }

  /** Returns the JSON body of a request that must succeed. */
  async callAdminApi(method, path, body) {
    const response = await this.sendAdminRequest(method, path, body);
    assert.ok(response.status < 300, `${method} ${path}: ${response.status} ${response.text}`);
    return response.text && response.json;
  }

  deployApp(name, file) {
    return this.callAdminApi("PUT", `apps/${name}`, readFileSync(file));
  }
}

/** Calls `tool`, and returns the text of its result. */
export async function callForText(client, tool, args) {
  return getResultText(await client.call(tool, args));
}

/** Packs an app whose tool `say` returns `text`. */
export function packSayerApp(text, overrides = {}) {
  const result = { content: [{ type: "text", text }] };
  return packApp("sayer", {
    tools: [{ name: "say", description: text, inputSchema: { type: "object" }, result }],
    ...overrides,
  });
}

/** Opens a stream of notifications, and waits until it is acknowledged. */
export async function subscribe(client, notifications = { toolsListChanged: true }) {
  const stream = await client.openStream("subscriptions/listen", { notifications });
  await stream.waitForMessage("notifications/subscriptions/acknowledged");
  return stream;
}

export function assertRejected(response, status, reason) {
  assert.equal(response.status, status, response.text);
  assert.match(response.json.error.message, reason);
}
