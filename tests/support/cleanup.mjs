// Releases a test file's resources, in reverse order of registration.
//
// The runner calls `after` as soon as no test is pending, so a file does its top-level `await`s
// before its first test.

import { after } from "node:test";

const callbacks = [];

/** Registers a synchronous callback, which also runs if the file crashes. */
export function registerCleanup(callback) {
  callbacks.push(callback);
}

function runCleanup() {
  while (callbacks.length > 0) callbacks.pop()();
}

after(runCleanup);
process.on("exit", runCleanup);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
