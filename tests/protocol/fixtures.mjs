// Shared fixtures of the protocol tests.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { createTempDir, getAppPath, runWasmpane } from "../support/index.mjs";

export const PROTOCOL_VERSIONS = ["2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];
export const INPUT_CAPABILITIES = { elicitation: {}, sampling: {}, roots: {} };

/** One directory for all servers of a test file, so that each app is compiled once. */
export const SHARED_DATA_ARGS = ["--data-dir", createTempDir()];

/** Copies the built app `name` to `<newName>.wasm`, and returns the path of the copy. */
export function copyAppAs(name, newName) {
  return join(
    createTempDir({ [`${newName}.wasm`]: readFileSync(getAppPath(name)) }),
    `${newName}.wasm`,
  );
}

/** Creates an API key for `subject`, in the store that `dataArgs` selects. */
export async function createApiKey(subject, dataArgs) {
  return (
    await runWasmpane(["key", "add", "--tenant", "default", "--subject", subject, ...dataArgs])
  ).stdout.trim();
}

export const acceptWith = (content) => ({ action: "accept", content });

/** Returns the params of each of `messages` that has this `method`. */
export function getParamsByMethod(messages, method) {
  return messages.filter((message) => message.method === method).map(({ params }) => params);
}
