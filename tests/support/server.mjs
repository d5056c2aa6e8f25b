// Runs `wasmpane serve` in its own directory. Every function here takes the same options:
//
//   apps     paths to serve
//   config   the text of wasmpane.toml
//   args     additional arguments
//   files    additional files, next to wasmpane.toml
//   env      additional environment variables
//   dir      a directory to reuse, with its data and compile cache
//
// Over HTTP the server runs with `--trust-loopback`, so that a client with no credential is the
// local user. `trustLoopback: false` omits the flag, which gives the server's default behavior.
//
// Other options go to the client: `version`, `capabilities`, `token`, `headers`.

import { join } from "node:path";

import { WASMPANE_BINARY, createTempDir, writeFiles } from "./files.mjs";
import { HttpClient, sendHttpRequest } from "./http.mjs";
import { MODERN_VERSION } from "./mcp.mjs";
import { runWasmpane, startProcess } from "./process.mjs";
import { StdioClient } from "./stdio.mjs";

const LISTENING_PATTERN = /listening on (http:\/\/[^/\s]+)\/mcp/;

/** Writes the server's directory, and returns the arguments for `wasmpane`, without a transport. */
export function prepareServeArguments({
  apps = [],
  config,
  files,
  args = [],
  dir = createTempDir(),
}) {
  writeFiles(dir, { ...files, ...(config !== undefined && { "wasmpane.toml": config }) });
  return [
    "serve",
    ...apps,
    ...(config === undefined ? [] : ["--config", join(dir, "wasmpane.toml")]),
    ...(args.includes("--data-dir") ? [] : ["--data-dir", join(dir, ".data")]),
    ...args,
  ];
}

function spawnServer({ dir = createTempDir(), env, ...options }, transportArgs) {
  const serverProcess = startProcess(
    WASMPANE_BINARY,
    [...prepareServeArguments({ dir, ...options }), ...transportArgs],
    { cwd: dir, env },
  );
  return Object.assign(serverProcess, { dir });
}

function spawnHttpServer({ trustLoopback = true, ...options }) {
  return spawnServer(options, [
    ...(options.args?.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"]),
    ...(trustLoopback ? ["--trust-loopback"] : []),
  ]);
}

async function isReady(serverProcess) {
  const origin = serverProcess.stderr.match(LISTENING_PATTERN)?.[1];
  return origin && (await sendHttpRequest(`${origin}/readyz`).catch(() => null))?.status === 200;
}

/** Adds the server's log and process controls to `client`, so that a test needs only one object. */
async function attachServerControls(client, serverProcess) {
  if (client.version !== MODERN_VERSION) await client.initialize();
  Object.defineProperty(client, "log", { get: () => serverProcess.stderr });
  return Object.assign(client, {
    process: serverProcess,
    dir: serverProcess.dir,
    waitForLog: (pattern) => serverProcess.waitForLog(pattern),
    stop: (signal) => serverProcess.stop(signal),
    [Symbol.asyncDispose]: () => serverProcess[Symbol.asyncDispose](),
  });
}

/**
 * Serves over HTTP and waits until ready. Returns a client of `/mcp`; its `connect({ path, ... })`
 * creates more clients.
 */
export async function startServer({ ready = true, ...options } = {}) {
  const serverProcess = spawnHttpServer(options);
  const [, origin] = await serverProcess.waitForLog(LISTENING_PATTERN);
  if (ready) await serverProcess.waitUntil(() => isReady(serverProcess), "/readyz");
  async function connect({ path = "/mcp", ...clientOptions } = {}) {
    const client = new HttpClient(origin + path, clientOptions);
    if (client.version !== MODERN_VERSION) await client.initialize();
    return client;
  }
  return Object.assign(
    await attachServerControls(new HttpClient(`${origin}/mcp`, options), serverProcess),
    { origin, connect },
  );
}

/** Returns the local token of `dataDir`, and creates it if necessary. */
export async function getLocalToken(dataDir) {
  return (await runWasmpane(["token", "--data-dir", dataDir])).stdout.trim();
}

/** Serves over stdio, and returns the client. */
export function startStdioServer(options = {}) {
  const serverProcess = spawnServer(options, ["--stdio"]);
  return attachServerControls(new StdioClient(serverProcess, options), serverProcess);
}

/**
 * Starts a server that must fail at startup, and returns its stderr. Throws if it becomes ready.
 */
export async function getStartupError(options) {
  await using serverProcess = spawnHttpServer(options);
  await serverProcess.waitUntil(
    async () => serverProcess.ended || (await isReady(serverProcess)),
    "the start to fail",
  );
  if (!serverProcess.ended?.code) {
    throw new Error(`the server did not fail at startup:\n${serverProcess.stderr}`);
  }
  return serverProcess.stderr;
}
