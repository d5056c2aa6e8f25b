// Durations of single operations, in milliseconds.

import { once } from "node:events";

import { WASMPANE_BINARY, getLocalToken, startProcess } from "../support/index.mjs";

export async function measureTime(action) {
  const startTime = performance.now();
  await action();
  return performance.now() - startTime;
}

/**
 * Starts `wasmpane` on all cores, under `wrapper`. Returns the process, with its `address`, its
 * `token` and its startup `time`. `args` must include `--data-dir`.
 */
export async function measureTimeToReady(args, wrapper = []) {
  const [program, ...programArgs] = [
    ...wrapper,
    WASMPANE_BINARY,
    ...args,
    "--listen",
    "127.0.0.1:0",
  ];
  let server;
  const time = await measureTime(async () => {
    server = startProcess(program, programArgs);
    while (!/ready, with/.test(server.stderr)) {
      if (server.ended) throw new Error(server.stderr);
      await Promise.race([once(server.child.stderr, "data"), server.exited]);
    }
  });
  return Object.assign(server, {
    time,
    token: await getLocalToken(args[args.indexOf("--data-dir") + 1]),
    address: server.stderr.match(/listening on http:\/\/([^/\s]+)/)[1],
  });
}
