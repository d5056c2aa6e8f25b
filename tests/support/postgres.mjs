// A real PostgreSQL server that stops when the test file ends.

import { join } from "node:path";

import { createTempDir } from "./files.mjs";
import { startProcess } from "./process.mjs";

/** Returns `{ url, dir, crash, restart }`. */
export async function startPostgres() {
  const dir = createTempDir();
  let postgresProcess;
  async function restart() {
    postgresProcess = startProcess(join(import.meta.dirname, "postgres"), [dir]);
    return (
      await postgresProcess.waitUntil(() => postgresProcess.stdout.match(/^postgres:.*(?=\n)/))
    )[0];
  }
  function crash() {
    postgresProcess.child.stdin.end();
    return postgresProcess.exited;
  }
  return { url: await restart(), dir, crash, restart, [Symbol.asyncDispose]: crash };
}
