// A server with one well-behaved user of the app `stress`, and hostile users who are separated from
// that user by a boundary: they have other tenants, other apps of the tenant, or the same app.

import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";

import { NO_PROXY_ENV } from "../sandbox/apps.mjs";
import { HttpClient, MODERN_VERSION, getAppPath } from "../support/index.mjs";
import { createPlatform } from "../tenants/platform.mjs";

export const BOUNDARIES = ["tenant", "app", "user"];

/** A user of one app, with the `admin` client of the app's tenant and an MCP `client`. */
export class AppUser {
  constructor(admin, appName, token) {
    Object.assign(this, { admin, appName, token });
    this.client = this.createClient();
  }

  createClient(options) {
    const url = `${this.admin.origin}/t/${this.admin.name}/apps/${this.appName}/mcp`;
    return new HttpClient(url, { token: this.token, ...options });
  }

  /** Returns the same user as a user of the tenant's app `appName`. */
  withApp(appName) {
    return new AppUser(this.admin, appName, this.token);
  }

  /**
   * Calls the tool `name` on a new socket, which the server closes after its response. Unlike
   * `client`, it leaves it to the caller when to read.
   */
  callOnSocket(name, args, signal) {
    const { hostname, port, host, pathname } = new URL(this.client.url);
    const body = JSON.stringify(this.client.buildRequest("tools/call", { name, arguments: args }));
    const head = [
      `POST ${pathname} HTTP/1.1`,
      `host: ${host}`,
      `authorization: Bearer ${this.token}`,
      "accept: application/json, text/event-stream",
      "connection: close",
      "content-type: application/json",
      `content-length: ${body.length}`,
      `mcp-protocol-version: ${MODERN_VERSION}`,
      "mcp-method: tools/call",
      `mcp-name: ${name}`,
    ];
    const socket = connect({ host: hostname, port, signal });
    socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
    return socket;
  }
}

/** Starts a loopback server that responds to `/MS` after `MS` milliseconds. */
export async function startSlowUpstream() {
  const server = createServer((request, response) => {
    const timer = setTimeout(() => response.end("done"), Number(request.url.slice(1)));
    response.on("close", () => clearTimeout(timer));
  });
  // Closing an idle connection would race with a request that reuses it.
  server.keepAliveTimeout = 0;
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

/**
 * Starts a server with `settings`, and creates `hostileCount` hostile users beyond `boundary`.
 * Returns `{ platform, server, settings, upstream, wellBehavedUser, hostileUsers }`.
 */
export async function startHostilePlatform({ settings, boundary, hostileCount }) {
  await using resources = new AsyncDisposableStack();
  const upstream = resources.use(await startSlowUpstream());
  const platform = createPlatform({ env: NO_PROXY_ENV });
  const config = `${settings.config}tenants.origins = ["${upstream.origin}"]`;
  const server = resources.use(await platform.startServer({ config }));

  async function deployStressApp(admin, appName) {
    await admin.deployApp(appName, getAppPath("stress"));
    await admin.callAdminApi("PUT", `apps/${appName}/config`, {
      allow: { http: [upstream.origin] },
    });
  }

  async function createUser(admin, appName, subject) {
    return new AppUser(admin, appName, await platform.createKey(admin.name, subject));
  }

  const wellBehavedAdmin = await platform.addTenant(server.origin, "well-behaved");
  await deployStressApp(wellBehavedAdmin, "stress");
  const wellBehavedUser = await createUser(wellBehavedAdmin, "stress", "well-behaved");

  const hostileUsers = [];
  for (let index = 0; index < hostileCount; index++) {
    const name = `hostile-${index}`;
    const admin =
      boundary === "tenant" ? await platform.addTenant(server.origin, name) : wellBehavedAdmin;
    const appName = boundary === "user" ? "stress" : name;
    if (boundary !== "user") await deployStressApp(admin, appName);
    hostileUsers.push(await createUser(admin, appName, name));
  }

  const ownedResources = resources.move();
  return {
    platform,
    server,
    settings: settings.values,
    upstream,
    wellBehavedUser,
    hostileUsers,
    [Symbol.asyncDispose]: () => ownedResources.disposeAsync(),
  };
}
