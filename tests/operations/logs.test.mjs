// The log, as a collector reads it.

import assert from "node:assert/strict";
import { test } from "node:test";

import { MODERN_VERSION, getAppPath, startServer } from "../support/index.mjs";

test("at debug level each request is a JSON line, without the client's data", async () => {
  const env = { WASMPANE_LOG: "debug", WASMPANE_LOG_FORMAT: "json" };
  await using server = await startServer({ apps: [getAppPath("echo-rust")], env });
  await server.call("echo", { text: "private words" });
  await assert.rejects(server.request("private/method"));
  await server.stop();

  const requests = server.log
    .trimEnd()
    .split("\n")
    .map(JSON.parse)
    .filter((line) => "outcome" in line);
  const commonFields = { level: "DEBUG", tenant: "default", revision: MODERN_VERSION };
  assert.partialDeepStrictEqual(requests, [
    { ...commonFields, app: "echo-rust", outcome: "ok" },
    { ...commonFields, outcome: "error" },
  ]);
  assert.match(requests[0].message, /^tools\/call took/);
  assert.doesNotMatch(server.log, /private.(words|method)/);
});
