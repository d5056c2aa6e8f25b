// Serves the misbehaving apps, and checks their results.

import assert from "node:assert/strict";
import { mkdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";

import {
  createTempDir,
  getAppPath,
  getResultText,
  startServer,
  writeFiles,
} from "../support/index.mjs";
import { replaceBytesInApp } from "./wasm.mjs";

/** Keeps the tests' requests away from a developer's own proxy. */
export const NO_PROXY_ENV = { NO_PROXY: "127.0.0.1,localhost", no_proxy: "127.0.0.1,localhost" };

/** Two versions of the probe, and the word that `print` returns in each. */
export const PROBE_VERSIONS = ["printed", "written"].map((word) => ({
  word,
  bytes: replaceBytesInApp("probe", "printed", word),
}));

const sharedCacheDir = createTempDir();

/**
 * Creates a server directory. Those of one test file share a compile cache, which saves most of its
 * run time.
 */
export function createCachedDir() {
  const dir = createTempDir();
  mkdirSync(join(dir, ".data"));
  symlinkSync(sharedCacheDir, join(dir, ".data/cache"));
  return dir;
}

/** Returns the wasmpane.toml table of the app `name`, with the additional `lines`. */
export function buildAppConfig(name, lines = "", component = name) {
  return `[apps.${name}]\npath = ${JSON.stringify(getAppPath(component))}\n${lines}\n`;
}

/** Serves one app. */
export function startAppServer(name, lines, { env, ...options } = {}) {
  return startServer({
    dir: createCachedDir(),
    config: buildAppConfig(name, lines),
    env: { ...NO_PROXY_ENV, ...env },
    ...options,
  });
}

/** Atomically replaces the file `name` in the server's directory. */
export function replaceFile(server, name, content) {
  writeFiles(server.dir, { ".next": content });
  renameSync(join(server.dir, ".next"), join(server.dir, name));
}

/**
 * Starts a call that is not expected to end, and returns a function that aborts it. A transport
 * error fails the test, unless the call was aborted or the server was stopped.
 */
export function startCall(server, name, args) {
  const controller = new AbortController();
  const message = server.buildRequest("tools/call", { name, arguments: args });
  server.post(message, { signal: controller.signal }).catch((error) => {
    if (!controller.signal.aborted && !server.process.child.killed) throw error;
  });
  return () => controller.abort();
}

/** Asserts that `call` succeeds, and returns its text. */
export async function expectSuccess(call) {
  const result = await call;
  assert.ok(!result.isError, getResultText(result));
  return getResultText(result);
}

/** Asserts that `call` has an error result, and returns its text. */
export async function expectFailure(call) {
  const result = await call;
  assert.equal(result.isError, true, getResultText(result));
  return getResultText(result);
}

/** Returns the number of occurrences of `pattern` in `text`. */
export function countOccurrences(text, pattern) {
  return text.split(pattern).length - 1;
}
