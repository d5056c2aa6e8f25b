// A client that pages through a list gets every entry once, although the list changes meanwhile.

import assert from "node:assert/strict";
import { test } from "node:test";

import { packApp, startServer } from "../support/index.mjs";

/** Serves an app for each key of `toolsByApp`, in pages of two tools. */
async function startPagedServer(toolsByApp) {
  const apps = [];
  for (const [app, names] of Object.entries(toolsByApp)) {
    apps.push(await packApp(app, { tools: names.map((name) => ({ name })) }));
  }
  return startServer({ apps, config: "server.page_size = 2" });
}

const original = await startPagedServer({ a: ["a1"], b: ["b1", "b2", "b3"], c: ["c1"] });
const { tools, nextCursor: cursor } = await original.request("tools/list");
assert.deepEqual(
  tools.map(({ name }) => name),
  ["a1", "b1"],
);

for (const [change, toolsByApp, expectedNames] of [
  ["an earlier app is removed", { b: ["b1", "b2", "b3"], c: ["c1"] }, ["b2", "b3"]],
  ["an earlier app grows", { a: ["a0", "a1"], b: ["b1", "b2", "b3"] }, ["b2", "b3"]],
  ["an earlier tool of the app is removed", { a: ["a1"], b: ["b2", "b3"] }, ["b2", "b3"]],
  ["the app is removed", { a: ["a1"], c: ["c1"] }, ["c1"]],
]) {
  test(`the next page is complete after ${change}`, async () => {
    await using server = await startPagedServer(toolsByApp);
    const page = await server.request("tools/list", { cursor });
    assert.deepEqual(
      page.tools.map(({ name }) => name),
      expectedNames,
    );
  });
}

test("a cursor is rejected if the app's tools were reordered around it", async () => {
  await using server = await startPagedServer({ a: ["a1"], b: ["b3", "b2", "b1"] });
  await assert.rejects(server.request("tools/list", { cursor }), {
    code: -32602,
    message: /list again/,
  });
});
