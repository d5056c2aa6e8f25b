// Builds apps during a test, with `wasmpane pack`.

import { join } from "node:path";

import { createTempDir } from "./files.mjs";
import { runWasmpane } from "./process.mjs";

/**
 * Packs `manifest` (an `app.json`) and the `files` that it names. Returns the path of
 * `<name>.wasm`.
 */
export async function packApp(name, manifest, files = {}) {
  const dir = createTempDir({ "app.json": manifest, ...files });
  const output = join(dir, `${name}.wasm`);
  await runWasmpane(["pack", dir, "-o", output]);
  return output;
}
