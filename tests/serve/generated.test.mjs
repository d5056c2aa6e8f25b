// Views and declarations that an app generates at run time.

import assert from "node:assert/strict";
import { test } from "node:test";

import { getAppPath, startServer, waitUntil } from "../support/index.mjs";
import { VIEW_MIME_TYPE, findByName } from "./fixtures.mjs";

const server = await startServer({ apps: [getAppPath("generated")] });
const API = "https://api.example.com";

test("a generated view runs at each read, and has the policy of its list entry", async () => {
  const uri = "ui://generated/text";
  const _meta = { ui: { csp: { connectDomains: [API] }, prefersBorder: true } };
  assert.deepEqual(await server.read(uri), {
    uri,
    mimeType: VIEW_MIME_TYPE,
    text: "<p>Run 1</p>",
    _meta,
  });
  assert.equal((await server.read(uri)).text, "<p>Run 2</p>");
  assert.deepEqual(findByName(await server.listResources(), uri)._meta, _meta);
});

test("a view may be generated as bytes", async () => {
  const { mimeType, blob } = await server.read("ui://generated/bytes");
  assert.deepEqual(
    [mimeType, Buffer.from(blob, "base64").toString()],
    [VIEW_MIME_TYPE, "<img src='café.png'>"],
  );
});

test("a reply may narrow the declared policy", async () => {
  assert.deepEqual((await server.read("ui://generated/narrow"))._meta.ui, {
    csp: { connectDomains: [API] },
  });
});

test("a reply cannot widen the declared policy, in any spelling", async () => {
  for (const uri of ["ui://generated/wide", "ui://generated/smuggled"]) {
    await assert.rejects(server.read(uri), { code: -32603, message: /evil\.example/ });
  }
});

test("describe sees neither the caller nor the memory of the triggering call", async () => {
  const readWitness = async () =>
    JSON.parse(findByName(await server.listTools(), "witness").description);
  await server.call("mark");
  await waitUntil(async () => (await readWitness()).marked);
  assert.deepEqual(await readWitness(), { marked: true, runs: 0, caller: null });
});
