// Scopes protect the handlers of every SDK, and of apps that an earlier release built.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { SHARED_DATA_ARGS } from "../protocol/fixtures.mjs";
import { getAppPath, startServer } from "../support/index.mjs";
import { RELEASED_NOTES_APP, createScopedKey } from "./protocol-fixtures.mjs";

const SDK_LANGUAGES = ["rust", "python", "js", "c"];

const unscopedToken = await createScopedKey([], SHARED_DATA_ARGS);
const scopedToken = await createScopedKey(["tour", "notes"], SHARED_DATA_ARGS);
const server = await startServer({
  apps: [...SDK_LANGUAGES.map((language) => getAppPath(`tour-${language}`)), RELEASED_NOTES_APP],
  args: SHARED_DATA_ARGS,
  token: scopedToken,
});

async function connectClients(app) {
  const path = `/apps/${app}/mcp`;
  return {
    unscoped: await server.connect({ path, token: unscopedToken }),
    scoped: await server.connect({ path, token: scopedToken }),
  };
}

const readText = async (client, uri) => (await client.read(uri)).text;
const assertDenied = (request, ...scopes) =>
  assert.rejects(request, { code: 403, data: { scopes } });

async function listNames(client) {
  const { resourceTemplates } = await client.request("resources/templates/list");
  const items = [await client.listTools(), await client.listPrompts(), resourceTemplates];
  return new Set(items.flat().map(({ name }) => name));
}

for (const language of SDK_LANGUAGES) {
  describe(language, () => {
    test("a read runs the handler of the template that the host authorized", async () => {
      const { unscoped, scoped } = await connectClients(`tour-${language}`);
      assert.equal(await readText(unscoped, "tour://files/7?x=/private"), "public 7");
      assert.equal(await readText(scoped, "tour://files/7?x=/private"), "public 7");
      assert.equal(await readText(scoped, "tour://files/7/private"), "private 7");
      await assertDenied(unscoped.read("tour://files/7/private"), "tour:private");
    });

    test("scoped items are hidden from a caller without the scopes, and denied", async () => {
      const { unscoped, scoped } = await connectClients(`tour-${language}`);
      const hiddenNames = (await listNames(scoped)).difference(await listNames(unscoped));
      assert.deepEqual(hiddenNames, new Set(["pixel", "audit", "private_file"]));

      await assertDenied(unscoped.call("pixel"), "tour:images");
      await assertDenied(unscoped.request("prompts/get", { name: "audit" }), "tour:audits");
      const ref = { type: "ref/resource", uri: "tour://files/{id}/private" };
      const completion = { ref, argument: { name: "id", value: "" } };
      await assertDenied(unscoped.request("completion/complete", completion), "tour:private");

      assert.equal((await scoped.call("pixel")).content[0].type, "image");
      const { messages } = await scoped.request("prompts/get", { name: "audit" });
      assert.equal(messages[0].content.text, "Audit the files.");
      assert.deepEqual(
        (await scoped.request("completion/complete", completion)).completion.values,
        [],
      );
    });
  });
}

describe("an app that matches URIs by itself", () => {
  test("a read needs the scopes of every handler that the app could select", async () => {
    const { unscoped, scoped } = await connectClients("notes");
    for (const [uri, scope] of [
      ["notes://7/private", "notes:private"],
      ["notes://7?x=/private", "notes:private"],
      ["notes://diary\0x", "notes:diary"],
    ]) {
      await assertDenied(unscoped.read(uri), scope);
      assert.equal(await readText(scoped, uri), "private");
    }
  });

  test("any other read needs no scope", async () => {
    const { unscoped } = await connectClients("notes");
    for (const uri of ["notes://7", "notes://7?format=text", "notes://diary2"]) {
      assert.equal(await readText(unscoped, uri), "public");
    }
  });

  test("a subscriber is notified only of the URIs that it may read", async () => {
    const { unscoped, scoped } = await connectClients("notes");
    const uris = ["notes://7?x=/private", "notes://7"];
    const stream = await unscoped.openStream("subscriptions/listen", {
      notifications: { resourceSubscriptions: uris },
    });
    await stream.waitForMessage("notifications/subscriptions/acknowledged");
    for (const uri of uris) await scoped.call("notify_change", { uri });
    await stream.waitForMessage(({ params }) => params.uri === "notes://7");
    assert.deepEqual(
      stream.messages.flatMap(({ params }) => params.uri ?? []),
      ["notes://7"],
    );
    stream.close();
  });
});
