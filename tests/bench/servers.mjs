// The servers under test. Each runs on one core, and the load comes from another.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";

import {
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  createTempDir,
  getLocalToken,
  startProcess,
} from "../support/index.mjs";

export const SERVER_CORE = ["taskset", "-c", "0"];
export const LOAD_CORE = ["taskset", "-c", "1"];
export const DATA_DIR = createTempDir();
const LOCAL_TOKEN = await getLocalToken(DATA_DIR);

const PEER_TOOLS_DIR = join(homedir(), ".cache/wasmpane-tools/bench/bin");
export const getReleaseBinary = (name) => join(REPOSITORY_ROOT, "target/release", name);

// A server has a `name`, a `command(transport, port)`, and optionally a `load` of its own,
// `warmUpSeconds` and a bearer `token`.

export function defineWasmpaneServer(paths, { args = [] } = {}) {
  const transportArgs = { http: ["--listen", "127.0.0.1:0"], stdio: ["--stdio"] };
  const command = (transport) => [
    WASMPANE_BINARY,
    "serve",
    ...paths,
    "--data-dir",
    DATA_DIR,
    ...args,
    ...transportArgs[transport],
  ];
  return { name: "wasmpane", command, token: LOCAL_TOKEN };
}

export const defineRmcpServer = (...directory) => ({
  name: "rmcp",
  command: (transport) => [getReleaseBinary("server"), transport, ...directory],
});
export const defineBareAxumServer = (replyFile) => ({
  name: "bare axum",
  echoesId: false,
  command: () => [getReleaseBinary("bare"), replyFile],
});
export const TYPESCRIPT_SERVER = {
  name: "TypeScript SDK",
  warmUpSeconds: 4,
  command: () => ["node", join(REPOSITORY_ROOT, "tests/peers/server.mjs")],
};
export const FASTMCP_SERVER = {
  name: "FastMCP",
  command: () => [join(PEER_TOOLS_DIR, "python"), join(import.meta.dirname, "fastmcp_server.py")],
};

export const ACT_SERVER = {
  name: "act",
  command: (_, port) => [
    join(PEER_TOOLS_DIR, "act"),
    "run",
    join(REPOSITORY_ROOT, "target/bench/act-echo.wasm"),
    "--mcp",
    "--http",
    "--no-audit",
    "--listen",
    `127.0.0.1:${port}`,
  ],
};

/** Starts `server` on HTTP. Returns the process, with its `address` and `token`. */
export async function launchServer(server) {
  const [program, ...args] = [...SERVER_CORE, ...server.command("http", await findUnusedPort())];
  const process = startProcess(program, args);
  const [, address] = await process.waitForLog(/listening on .*?(127\.0\.0\.1:\d+)/);
  return Object.assign(process, { address, token: server.token });
}

/** For a server that does not report the port that it bound. */
async function findUnusedPort() {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return server.address().port;
}

export function readProcessStatus(process) {
  return readFileSync(`/proc/${process.pid}/status`, "utf8");
}

/** Returns VmRSS in megabytes, from the text of /proc/PID/status. */
export function parseResidentMegabytes(status) {
  return Number(status.match(/VmRSS:\s+(\d+) kB/)[1]) / 1024;
}
