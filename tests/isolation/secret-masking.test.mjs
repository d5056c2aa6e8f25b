// Secrets are masked in every part of an error, without breaking it, and in linear time.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { buildAppConfig, createCachedDir, expectFailure } from "../sandbox/apps.mjs";
import { getStartupError, startServer } from "../support/index.mjs";

const MASK = "[secret]";
const encodeBase64 = (text) => Buffer.from(text).toString("base64");
const startServerWithSecret = (secret) =>
  startServer({
    dir: createCachedDir(),
    config: buildAppConfig("rogue", 'settings.token = { env = "TOKEN" }'),
    env: { TOKEN: secret },
  });

/** Returns the user and system time of the server's process, in clock ticks of 10 ms. */
function readCpuTicks(server) {
  const fields = readFileSync(`/proc/${server.process.pid}/stat`, "utf8").split(") ")[1].split(" ");
  return Number(fields[11]) + Number(fields[12]);
}

test("a numeric secret is masked in strings, and the JSON stays valid", async () => {
  await using server = await startServerWithSecret("5432");
  const structured = { port: 5432, url: "db:5432" };
  const result = await server.call("fail_with_blocks", { blocks: [], structured });
  const expected = { port: 5432, url: `db:${MASK}` };
  assert.equal(result.isError, true);
  assert.deepEqual(result.structuredContent, expected);
  assert.deepEqual(JSON.parse(result.content[0].text), expected);
  assert.partialDeepStrictEqual(result._meta, expected);
});

test("a secret is masked in every type of block", async () => {
  const secret = 'hunter"2\\';
  await using server = await startServerWithSecret(secret);
  const buildBlocks = (text) => [
    { type: "text", text, _meta: { [text]: [text] } },
    { type: "resource", resource: { uri: "file:///text", text } },
    { type: "resource", resource: { uri: "file:///blob", blob: encodeBase64(text) } },
    { type: "resource_link", name: text, uri: `https://example.com/${text}` },
    { type: "image", mimeType: "image/svg+xml", data: encodeBase64(text) },
  ];
  const result = await server.call("fail_with_blocks", {
    blocks: buildBlocks(secret),
    // Serialized JSON inside a string has two levels of escapes.
    structured: { [secret]: JSON.stringify([secret]) },
  });
  assert.deepEqual(result.structuredContent, { [MASK]: JSON.stringify([MASK]) });
  assert.deepEqual(result.content.slice(1), [
    {
      type: "resource",
      resource: { uri: `https://example.com/?key=${MASK}`, text: MASK, _meta: { secret: MASK } },
    },
    { type: "resource", resource: { uri: "file:///bytes", blob: encodeBase64(MASK) } },
    { type: "image", mimeType: "image/svg+xml", data: encodeBase64(`<svg>${MASK}</svg>`) },
    ...buildBlocks(MASK),
  ]);
  assert.doesNotMatch(JSON.stringify(result), /hunter/);
});

test("a secret that is a word of the protocol does not invalidate a block", async () => {
  await using server = await startServerWithSecret("text");
  const blocks = [{ type: "text", text: "some text" }];
  const result = await server.call("fail_with_blocks", { blocks, structured: {} });
  assert.deepEqual(result.content.at(-1), { type: "text", text: `some ${MASK}` });
});

test("the memory for masking is charged to server.memory", async () => {
  const appConfig = buildAppConfig("rogue", `settings.token = "${"x".repeat(1 << 20)}"`);
  const config = `[server]\nmemory = "64MiB"\n${appConfig}`;
  assert.match(
    await getStartupError({ dir: createCachedDir(), config }),
    /exceeds the app's share of server\.memory/,
  );
});

test("the time to mask a large error does not depend on the size of the secret", async () => {
  const text = "line-x1 ";
  const count = (2 << 20) / text.length;
  async function measureMasking(lineCount) {
    const lines = Array.from({ length: lineCount }, (_, index) => `line-${1000 + index}`);
    await using server = await startServerWithSecret(lines.join("\n"));
    await expectFailure(server.call("fail_with_text", { text, count: 1, as_result: true }));
    const ticksBefore = readCpuTicks(server);
    for (const asResult of [true, false]) {
      const call = server.call("fail_with_text", { text, count, as_result: asResult });
      assert.ok((await expectFailure(call)) === text.repeat(count) + MASK);
    }
    return readCpuTicks(server) - ticksBefore;
  }
  const shortSecretTicks = await measureMasking(1);
  const longSecretTicks = await measureMasking(6300);
  assert.ok(
    longSecretTicks < 3 * shortSecretTicks + 50,
    `${longSecretTicks} ticks with a long secret, and ${shortSecretTicks} with a short one`,
  );
});
