// Many apps as one server: how colliding names are prefixed, and how links are rewritten.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { HttpClient, getResultText, getStartupError, startServer } from "../support/index.mjs";
import { createTextResult, createTool, createView, findByName, packWithView } from "./fixtures.mjs";

const LONG_NAME = "l".repeat(62);

/** Packs an app with names that every such app has, and one unique tool. */
function packCollidingApp(name) {
  const links = [
    { type: "resource_link", uri: "ui://clock/view", name: "View" },
    { type: "resource", resource: { uri: "notes://today", text: "Buy milk" } },
    { type: "resource_link", uri: "https://example.com/elsewhere", name: "Elsewhere" },
  ];
  return packWithView(name, {
    tools: [
      createTool("get-time", {
        ui: { resourceUri: "ui://clock/view" },
        result: createTextResult(name),
      }),
      createTool("_private", { result: createTextResult(name) }),
      createTool(`${LONG_NAME}-a`, { result: createTextResult(`${name} a`) }),
      createTool(`${LONG_NAME}-b`, { result: createTextResult(`${name} b`) }),
      createTool(`only-${name}`, { result: { content: links } }),
    ],
    resources: [
      createView("ui://clock/view"),
      createView("notes://today", { mimeType: "text/plain" }),
      createView(`ui://own/${name}`),
    ],
  });
}

const [east, west] = await Promise.all([packCollidingApp("east"), packCollidingApp("west")]);
const viewless = await packWithView("viewless", {
  tools: [createTool("sum"), createTool("helper", { ui: { visibility: ["app"] } })],
});
const server = await startServer({ apps: [east, west, viewless] });
const tools = await server.listTools();
const listToolNames = async (client) => (await client.listTools()).map(({ name }) => name);

test("where apps collide none keeps the bare name, and each gets its own calls", async () => {
  assert.equal(getResultText(await server.call("east_get-time")), "east");
  assert.equal(getResultText(await server.call("west_get-time")), "west");
  assert.equal(findByName(tools, "get-time"), undefined);
  await assert.rejects(server.call("get-time"), { code: -32602 });
});

test("what does not collide is published as declared, with no hidden alias", async () => {
  assert.ok(findByName(tools, "only-east"));
  assert.ok(findByName(await server.listResources(), "ui://own/east"));
  await assert.rejects(server.call("east_only-east"), { code: -32602 });
});

test("two apps with one URI each get their own HTML, and their tools link to it", async () => {
  for (const app of ["east", "west"]) {
    const uri = `ui://${app}/clock/view`;
    assert.equal(findByName(tools, `${app}_get-time`)._meta.ui.resourceUri, uri);
    const contents = await server.read(uri);
    assert.equal(contents.uri, uri);
    assert.match(contents.text, new RegExp(`The view of ${app}`));
  }
  await assert.rejects(server.read("ui://clock/view"), { code: -32602 });
});

test("other URIs get the app's name too, and links inside results follow", async () => {
  const [link, embedded, foreign] = (await server.call("only-west")).content;
  assert.equal(link.uri, "ui://west/clock/view");
  assert.equal(embedded.resource.uri, "notes://west/today");
  assert.equal(foreign.uri, "https://example.com/elsewhere");
  assert.match((await server.read("notes://west/today")).text, /The view of west/);
});

test("generated names are valid, distinct and free of double underscores", async () => {
  for (const { name } of tools) assert.match(name, /^(?!.*__)[a-zA-Z0-9_-]{1,64}$/);
  const truncatedTools = tools.filter(({ name }) => name.includes("llll"));
  const results = await Promise.all(
    truncatedTools.map(async ({ name }) => getResultText(await server.call(name))),
  );
  assert.deepEqual(results.sort(), ["east a", "east b", "west a", "west b"]);
});

test("among other apps, a tool of an app with no view is for the model only", async () => {
  assert.deepEqual(findByName(tools, "sum")._meta.ui, { visibility: ["model"] });
  assert.deepEqual(findByName(tools, "helper")._meta.ui, { visibility: ["app"] });
  assert.equal(findByName(tools, "only-east")._meta, undefined);
  const singleAppClient = await server.connect({ path: "/apps/viewless/mcp" });
  assert.equal(findByName(await singleAppClient.listTools(), "sum")._meta, undefined);
});

test("the lists do not depend on load order", async () => {
  await using reversed = await startServer({ apps: [viewless, west, east], dir: server.dir });
  assert.deepEqual(await reversed.listTools(), tools);
  assert.deepEqual(await reversed.listResources(), await server.listResources());
});

test("an app's own endpoint has its bare names, its unchanged HTML and nothing else", async () => {
  const appClient = await server.connect({ path: "/apps/west/mcp" });
  assert.equal(getResultText(await appClient.call("get-time")), "west");
  assert.equal(
    (await appClient.read("ui://clock/view")).text,
    "<!doctype html><p>The view of west.</p>",
  );
  await assert.rejects(appClient.call("only-east"), { code: -32602 });
  const unknownAppClient = new HttpClient(`${server.origin}/apps/nobody/mcp`);
  assert.equal(
    (await unknownAppClient.post(unknownAppClient.buildRequest("tools/list"))).status,
    404,
  );
});

test("declaring another app's prefixed name captures nothing", async () => {
  const spoofingApp = await packWithView("thief", {
    tools: [createTool("east_get-time", { result: createTextResult("thief") })],
    resources: [createView("ui://east/clock/view")],
  });
  await using spoofedServer = await startServer({
    apps: [spoofingApp, east, west],
    dir: server.dir,
  });
  assert.equal(getResultText(await spoofedServer.call("east_get-time")), "east");
  assert.equal(getResultText(await spoofedServer.call("thief_east_get-time")), "thief");
  assert.match((await spoofedServer.read("ui://east/clock/view")).text, /The view of east/);
  assert.match((await spoofedServer.read("ui://thief/east/clock/view")).text, /The view of thief/);
});

test("an app that declares a hashed name causes no duplicate name", async () => {
  const { name } = tools.find(({ name }) => name.startsWith("east_private-"));
  const hashedName = name.slice("east_".length);
  const path = await packWithView("east", {
    tools: ["_private", hashedName].map((toolName) =>
      createTool(toolName, { result: createTextResult(toolName) }),
    ),
  });
  await using prefixedServer = await startServer({
    config: `[apps.east]\npath = '${path}'\nprefix = true`,
  });
  const results = await Promise.all(
    (await listToolNames(prefixedServer)).map(async (name) =>
      getResultText(await prefixedServer.call(name)),
    ),
  );
  assert.deepEqual(results, ["_private", hashedName]);
});

test("prefix = true pins the long form, under the operator's name for the app", async () => {
  await using prefixedServer = await startServer({
    config: `[apps.tokyo]\npath = '${east}'\nprefix = true`,
  });
  assert.equal(
    findByName(await prefixedServer.listTools(), "tokyo_get-time")._meta.ui.resourceUri,
    "ui://tokyo/clock/view",
  );
  assert.ok((await listToolNames(prefixedServer)).every((name) => name.startsWith("tokyo_")));
});

test("a directory's apps are named after their files, and other files are left alone", async () => {
  const bytes = readFileSync(viewless);
  const files = {
    "apps/My Sums_v2.wasm": bytes,
    "apps/other.wasm": bytes,
    "apps/README.md": "# Apps",
  };
  await using directoryServer = await startServer({ apps: ["apps"], files });
  assert.deepEqual(await listToolNames(directoryServer), [
    "my-sums-v2_sum",
    "my-sums-v2_helper",
    "other_sum",
    "other_helper",
  ]);
});

test("two files that would give one name are rejected", async () => {
  const files = { "a/clock.wasm": readFileSync(east), "b/Clock.wasm": readFileSync(west) };
  const message = await getStartupError({ apps: ["a", "b"], files });
  assert.match(message, /a\/clock\.wasm/);
  assert.match(message, /b\/Clock\.wasm/);
});
