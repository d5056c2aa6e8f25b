// Paths of build outputs, and temporary directories.

import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

import { registerCleanup } from "./cleanup.mjs";

export const REPOSITORY_ROOT = resolve(import.meta.dirname, "../..");
export const WASMPANE_BINARY = join(REPOSITORY_ROOT, "target/release/wasmpane");

/** Returns the path of the app `name`, which `make apps` built. */
export function getAppPath(name) {
  return join(REPOSITORY_ROOT, "target/apps", `${name}.wasm`);
}

/**
 * Writes `{ "relative/path": content }` under `dir`. Content is text, bytes, or a value to write as
 * JSON.
 */
export function writeFiles(dir, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(dir, name);
    mkdirSync(dirname(path), { recursive: true });
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    writeFileSync(path, isRaw ? content : JSON.stringify(content, null, 2));
  }
  return dir;
}

/** Creates a directory outside the checkout that contains `files`, and returns its path. */
export function createTempDir(files = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "wasmpane-test-")));
  registerCleanup(() => rmSync(dir, { recursive: true, force: true, maxRetries: 10 }));
  return writeFiles(dir, files);
}
