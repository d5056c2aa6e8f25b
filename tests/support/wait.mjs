// Waiting for a condition, so that no test depends on how fast the machine is.

import { setTimeout as sleep } from "node:timers/promises";

/**
 * Polls `predicate` until it returns a truthy value, and returns that value. After `timeoutMs` it
 * throws an error that names `description`, which is a string or a function that returns one.
 */
export async function waitUntil(predicate, description = String(predicate), timeoutMs = 180_000) {
  const deadline = Date.now() + timeoutMs;
  for (let intervalMs = 5; ; intervalMs = Math.min(intervalMs * 2, 100)) {
    const value = await predicate();
    if (value) return value;
    if (Date.now() > deadline) {
      throw new Error(
        `timed out waiting for ${typeof description === "function" ? description() : description}`,
      );
    }
    await sleep(intervalMs);
  }
}
