// Shared fixtures of the tests of scopes and input responses.

import { join } from "node:path";

import { REPOSITORY_ROOT, runWasmpane } from "../support/index.mjs";

/** An app that the release f0fe9e8 built. Its source is in the directory beside it. */
export const RELEASED_NOTES_APP = join(REPOSITORY_ROOT, "tests/compatibility/f0fe9e8/notes.wasm");

/** Creates an API key with `scopes`, in the store that `dataArgs` selects. */
export async function createScopedKey(scopes, dataArgs) {
  const scopeArgs = scopes.flatMap((scope) => ["--scope", scope]);
  const args = ["key", "add", "--tenant", "default", "--subject", "ada", ...scopeArgs, ...dataArgs];
  return (await runWasmpane(args)).stdout.trim();
}
