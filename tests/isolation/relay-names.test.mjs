// A view's relay page names only the items that its caller has the scopes for.

import assert from "node:assert/strict";
import { test } from "node:test";

import { SHARED_DATA_ARGS } from "../protocol/fixtures.mjs";
import { getAppPath, packApp, startServer } from "../support/index.mjs";
import { createScopedKey } from "./protocol-fixtures.mjs";

const embeddedView = { type: "resource", resource: { uri: "ui://cards/view", text: "<p>Card" } };
const cardsApp = await packApp(
  "cards",
  {
    tools: [
      { name: "show_card", result: { content: [embeddedView] } },
      { name: "shred_cards", scopes: ["cards:shred"] },
    ],
    resources: [
      { uri: "ui://cards/view", name: "view", file: "view.html" },
      { uri: "cards://salaries", name: "salaries", file: "data.txt", scopes: ["cards:read"] },
    ],
  },
  { "view.html": "<!doctype html><p>Card", "data.txt": "1" },
);
const tokens = {
  unscoped: await createScopedKey([], SHARED_DATA_ARGS),
  partial: await createScopedKey(["tour:images", "cards:read"], SHARED_DATA_ARGS),
  scoped: await createScopedKey(["tour", "cards"], SHARED_DATA_ARGS),
};
const server = await startServer({
  apps: [getAppPath("tour-rust"), cardsApp],
  args: SHARED_DATA_ARGS,
  token: tokens.scoped,
});

/** Asserts which of `names` the page of `readPage` has, for each kind of caller in `expected`. */
async function assertVisibleNames(readPage, names, expected) {
  // The scoped caller is first and last, so that a page cached for another caller would show.
  for (const caller of ["scoped", "unscoped", "partial", "scoped"]) {
    const page = await readPage(await server.connect({ token: tokens[caller] }));
    const [, relayNames] = page.match(/data-names='([^']*)'/);
    const visibleNames = names.filter((name) => relayNames.includes(name));
    assert.deepEqual(visibleNames, { scoped: names, unscoped: [], ...expected }[caller], caller);
  }
}

for (const uri of ["ui://tour/fixed", "ui://tour/generated"]) {
  test(`${uri} omits scoped tools, prompts and templates`, async () => {
    const readPage = async (client) => (await client.read(uri)).text;
    await assertVisibleNames(readPage, ["pixel", "audit", "/private"], { partial: ["pixel"] });
  });
}

test("a view in a tool result omits scoped tools and resources", async () => {
  const readPage = async (client) => (await client.call("show_card")).content[0].resource.text;
  await assertVisibleNames(readPage, ["shred_cards", "salaries"], { partial: ["salaries"] });
});
