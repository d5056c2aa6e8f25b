// The infrastructure of replicas: a real HAProxy, and a PostgreSQL proxy that can simulate a
// network partition.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { after } from "node:test";

import {
  REPOSITORY_ROOT,
  createTempDir,
  sendHttpRequest,
  startProcess,
} from "../support/index.mjs";

const POSTGRES_SOCKET_NAME = ".s.PGSQL.5432";

/**
 * Runs the configuration that the operator's guide shows, in front of `replicas`, and returns its
 * origin.
 */
export async function startBalancer(replicas) {
  const [, documentedConfig] = readFileSync(join(REPOSITORY_ROOT, "docs/hosting.md"), "utf8").match(
    /```haproxy\n(.*?)```/s,
  );
  const addresses = replicas.map(({ origin }) => new URL(origin).host);
  const config = documentedConfig
    .replace(/bind .*/, "bind fd@3\n  http-response set-header x-replica %s")
    .replaceAll(/(?<=^ +server \w+ )\S+/gm, () => addresses.shift());
  // It inherits a listening socket, so no other test can take its port in between.
  const socket = createServer().listen(0, "127.0.0.1");
  await once(socket, "listening");
  const file = join(
    createTempDir({ "haproxy.cfg": `global\n  maxconn 100\n${config}` }),
    "haproxy.cfg",
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const balancer = startProcess("haproxy", ["-db", "-f", file], {
    env,
    stdio: ["pipe", "pipe", "pipe", socket._handle.fd],
  });
  const origin = `http://127.0.0.1:${socket.address().port}`;
  socket.close();
  await balancer.waitUntil(
    async () => (await sendHttpRequest(`${origin}/readyz`).catch(() => null))?.status === 200,
    "HAProxy",
  );
  return origin;
}

/** Starts a proxy to `postgres`, and returns `{ url, disconnect, reconnect }`. */
export async function startDatabaseProxy(postgres) {
  const dir = createTempDir();
  const openSockets = new Set();
  let isDisconnected = false;
  const server = createServer((clientSocket) => {
    if (isDisconnected) return clientSocket.destroy();
    const databaseSocket = connect(join(postgres.dir, POSTGRES_SOCKET_NAME));
    for (const [from, to] of [
      [clientSocket, databaseSocket],
      [databaseSocket, clientSocket],
    ]) {
      openSockets.add(from);
      from
        .on("error", () => {})
        .on("close", () => openSockets.delete(from) && to.destroy())
        .pipe(to);
    }
  }).listen(join(dir, POSTGRES_SOCKET_NAME));
  await once(server, "listening");
  function disconnect() {
    isDisconnected = true;
    for (const socket of openSockets) socket.destroy();
  }
  after(() => {
    disconnect();
    server.close();
  });
  return {
    url: postgres.url.replace(postgres.dir, dir),
    disconnect,
    reconnect: () => (isDisconnected = false),
  };
}
