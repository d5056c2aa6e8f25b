// Free-form JSON from an app or a client cannot bypass validation or exhaust the host.

import assert from "node:assert/strict";
import { test } from "node:test";

import { META_PREFIX, getResultText, startServer } from "../support/index.mjs";
import { createTool, createView, findByName, packWithView } from "./fixtures.mjs";

const URI = "ui://free/view";
const createToolWithResult = (name, result) =>
  createTool(name, { result: { content: [], ...result } });
const createEmbeddedBlock = (resource) => ({
  type: "resource",
  resource: { text: "<p>Hi</p>", ...resource },
});
const createLinkBlock = (fields) => ({
  type: "resource_link",
  name: "Link",
  uri: "https://example.com/a",
  ...fields,
});

const INVALID_RESULTS = [
  [{ _meta: { "openai/outputTemplate": "ui://other/view" } }, /ui:\/\/other\/view/],
  [
    { content: [{ type: "text", text: "", _meta: { "ui/resourceUri": "ui://other/view" } }] },
    /ui:\/\/other\/view/,
  ],
  [{ content: [createLinkBlock({ uri: "notes://other" })] }, /not the app's own/],
  [
    { content: [createLinkBlock({ icons: [["https://example.com/i.png", null, null, null]] })] },
    /`icons` must be/,
  ],
  [
    { content: [createLinkBlock({ annotations: { lastModified: "yesterday" } })] },
    /lastModified.*must be a time/,
  ],
  [{ content: [createEmbeddedBlock({ uri: "UI://free/unlisted" })] }, /does not declare/],
  [
    { content: [createEmbeddedBlock({ uri: "page://a", mimeType: "text/html+skybridge" })] },
    /as a view/,
  ],
  [
    {
      content: [createEmbeddedBlock({ uri: URI, _meta: { ui: { permissions: { camera: {} } } } })],
    },
    /asks for camera/,
  ],
  [{ content: Array(500).fill(createEmbeddedBlock({ uri: URI })) }, /limits\.reply/],
];
const extensionApp = await packWithView("free", {
  resources: [createView(URI, { ui: { availableDisplayModes: ["inline", "pip"], later: true } })],
  tools: [
    ...INVALID_RESULTS.map(([result], index) => createToolWithResult(`invalid-${index}`, result)),
    createToolWithResult("links", {
      _meta: {
        "ui/resourceUri": URI,
        "openai/widgetCSP": { connect_domains: ["https://a.example"] },
      },
    }),
    createTool("private", {
      ui: { entrypoints: [{ type: "thread" }] },
      _meta: { "openai/visibility": "private" },
    }),
    createTool("nulls", { annotations: { readOnlyHint: null, title: "Nulls" }, icons: null }),
    createTool("routed", {
      inputSchema: { type: "object", properties: { at: { type: "string", "x-mcp-header": "At" } } },
    }),
  ],
});
const otherApp = await packWithView("other", {
  resources: [
    createView("ui://other/view"),
    createView("notes://other", { mimeType: "text/plain" }),
  ],
});
const server = await startServer({
  apps: [extensionApp, otherApp],
  config: '[limits]\nreply = "128KiB"',
});

test("a result that uses extension JSON to bypass validation is an error", async () => {
  for (const [index, [, reason]] of INVALID_RESULTS.entries()) {
    const result = await server.call(`invalid-${index}`);
    assert.equal(result.isError, true, String(reason));
    assert.match(getResultText(result), reason);
  }
});

test("a result's link becomes the standard one, and its policy is dropped", async () => {
  const { _meta } = await server.call("links");
  delete _meta[`${META_PREFIX}serverInfo`];
  assert.deepEqual(_meta, { ui: { resourceUri: URI } });
});

test("of the newer fields, those that the host can check are published", async () => {
  const tools = await server.listTools();
  assert.deepEqual(findByName(tools, "private")._meta, {
    ui: { visibility: ["app"], entrypoints: [{ type: "thread" }] },
  });
  assert.deepEqual(findByName(await server.listResources(), URI)._meta, {
    ui: { availableDisplayModes: ["inline", "pip"] },
  });
});

test("nulls, which clients do not read as absent, are left out", async () => {
  const { annotations, icons } = findByName(await server.listTools(), "nulls");
  assert.deepEqual([annotations, icons], [{ title: "Nulls" }, undefined]);
});

/** Calls `routed` with `text` as its raw arguments, and returns the error's code. */
async function getErrorCode(text, headers) {
  const message = server.buildRequest("tools/call", { name: "routed", arguments: "HERE" });
  const body = JSON.stringify(message).replace('"HERE"', () => text);
  const response = await server.post(body, {
    headers: { "mcp-method": "tools/call", "mcp-name": "routed", ...headers },
  });
  return response.json.error?.code;
}

test("an x-mcp-header argument must match its header, and be unambiguous", async () => {
  assert.equal(await getErrorCode('{"at":"eu"}', { "mcp-param-at": "eu" }), undefined);
  assert.equal(await getErrorCode('{"at":"eu"}', { "mcp-param-at": "us" }), -32020);
  assert.equal(await getErrorCode('{"at":"eu"}'), -32020);
  assert.equal(await getErrorCode('{"at":"us","at":"eu"}', { "mcp-param-at": "eu" }), -32602);
  assert.equal(await getErrorCode('{"at":"eu","$serde_json::private::RawValue":"{}"}'), -32602);
});
