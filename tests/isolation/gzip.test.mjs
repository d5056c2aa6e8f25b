// `fetch` decodes gzip, within the app's limits.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";

import { expectFailure, expectSuccess, startAppServer } from "../sandbox/apps.mjs";

const LIMIT_BYTES = 1 << 20;
const RANDOM_TEXT = randomBytes(100_000).toString("hex");
const BODIES = {
  "/text": gzipSync(RANDOM_TEXT),
  "/members": Buffer.concat([gzipSync("one "), gzipSync("two")]),
  "/over-limit": gzipSync(Buffer.alloc(LIMIT_BYTES + 1)),
  "/large": gzipSync(Buffer.alloc(8 << 20)),
  "/truncated": gzipSync(RANDOM_TEXT).subarray(0, -100),
  "/plain": Buffer.from("this is not compressed"),
};

const site = createServer(({ url }, response) => {
  const headers = { "content-encoding": "gzip", "content-length": BODIES[url].length };
  response.writeHead(200, headers).end(BODIES[url]);
});
await once(site.listen(0, "127.0.0.1"), "listening");
after(() => site.close().closeAllConnections());
const origin = `http://127.0.0.1:${site.address().port}`;
const grant = `allow.http = ["${origin}"]`;
const server = await startAppServer("rogue", `${grant}\nlimits.reply = ${LIMIT_BYTES}`);
const fetchPath = (path, method) => server.call("send", { url: origin + path, method });

test("a body is decoded, and the headers of its encoding are removed", async () => {
  assert.ok((await expectSuccess(fetchPath("/text"))) === `200 ${RANDOM_TEXT}`);
  assert.equal(await expectSuccess(fetchPath("/members")), "200 one two");
  const names = await expectSuccess(server.call("fetch_header_names", { url: `${origin}/text` }));
  assert.doesNotMatch(names, /content-(encoding|length)/);
});

test("a response without a body is not decoded", async () => {
  assert.equal(await expectSuccess(fetchPath("/text", "HEAD")), "200 ");
});

test("invalid gzip fails the request", async () => {
  for (const path of ["/truncated", "/plain"]) {
    assert.match(await expectFailure(fetchPath(path)), /not valid gzip/);
  }
});

test("limits.reply bounds the decoded body", async () => {
  for (const path of ["/over-limit", "/large"]) {
    assert.match(await expectFailure(fetchPath(path)), /the response is larger.*limits\.reply/);
  }
});

test("the decoded body counts toward limits.memory", async () => {
  await using lowMemoryServer = await startAppServer("rogue", `${grant}\nlimits.memory = "4MiB"`);
  assert.match(
    await expectFailure(lowMemoryServer.call("send", { url: `${origin}/large` })),
    /its response exceed the app's memory limit/,
  );
});
