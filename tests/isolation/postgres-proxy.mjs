// A loopback TCP proxy in front of a test's PostgreSQL server. It can terminate TLS, hold a
// connection's traffic, and count what passes through it.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { TLSSocket } from "node:tls";

const HISTORY_LENGTH = 4096;

/**
 * Starts a proxy to `postgres`. `tlsOptions` has the `key` and `cert` of its TLS server.
 *
 * When `proxy.shouldHold(text, history)` returns true for data from a client, given the latest data
 * before it, that connection goes silent. It forwards nothing, not even its end, until
 * `proxy.releaseHeld()`.
 */
export async function startPostgresProxy(postgres, tlsOptions) {
  const openSockets = new Set();
  const heldConnections = [];

  function trackSocket(socket) {
    openSockets.add(socket);
    return socket.on("error", () => {}).on("close", () => openSockets.delete(socket));
  }

  function forwardConnection(client) {
    const database = trackSocket(connect(join(postgres.dir, ".s.PGSQL.5432")));
    let heldData = null;
    let history = "";
    proxy.connectionCount += 1;
    proxy.maxConnectionCount = Math.max(proxy.maxConnectionCount, proxy.connectionCount);
    client.on("data", (data) => {
      const text = data.toString("latin1");
      if (!heldData && proxy.shouldHold(text, history)) {
        heldData = [];
        proxy.heldClients.push(client);
        heldConnections.push(() => {
          database.write(Buffer.concat(heldData));
          heldData = null;
        });
      }
      history = (history + text).slice(-HISTORY_LENGTH);
      if (heldData) heldData.push(data);
      else database.write(data);
    });
    client.on("close", () => {
      proxy.connectionCount -= 1;
      if (!heldData) database.destroy();
    });
    database.on("data", (data) => {
      proxy.responseBytes += data.length;
      if (!heldData) client.write(data);
    });
    database.on("close", () => heldData || client.end());
  }

  const server = createServer({ noDelay: true }, (client) => {
    trackSocket(client);
    if (!tlsOptions) return forwardConnection(client);
    // The first message is the client's SSLRequest.
    client.once("data", () => {
      client.write("S");
      forwardConnection(trackSocket(new TLSSocket(client, { isServer: true, ...tlsOptions })));
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const { port } = server.address();
  const proxy = {
    port,
    url: `postgres://postgres@127.0.0.1:${port}/postgres?sslmode=disable`,
    connectionCount: 0,
    maxConnectionCount: 0,
    responseBytes: 0,
    heldClients: [],
    shouldHold: () => false,
    releaseHeld() {
      proxy.shouldHold = () => false;
      for (const release of heldConnections.splice(0)) release();
    },
    [Symbol.dispose]() {
      for (const socket of openSockets) socket.destroy();
      server.close();
    },
  };
  return proxy;
}
