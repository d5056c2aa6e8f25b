// How tools are published, and how arguments and results are validated.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  LEGACY_VERSION,
  META_PREFIX,
  getResultText,
  startServer,
  startStdioServer,
} from "../support/index.mjs";
import {
  VIEW_MIME_TYPE,
  createTextResult,
  createTool,
  createView,
  findByName,
  packWithView,
} from "./fixtures.mjs";

const URI = "ui://shop/view";
const COUNT_SCHEMA = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
const TREE_SCHEMA = { anyOf: Array(3).fill({ type: "array", items: { $ref: "#/$defs/tree" } }) };
const createEmbeddingResult = (resource) => ({
  content: [
    {
      type: "resource",
      resource: { uri: URI, mimeType: VIEW_MIME_TYPE, text: "<p>Hi</p>", ...resource },
    },
  ],
});
const csp = { connectDomains: ["https://api.example.com"] };

const shopApp = await packWithView("shop", {
  resources: [createView(URI, { ui: { csp } })],
  tools: [
    createTool("show", {
      ui: { resourceUri: URI },
      annotations: { readOnlyHint: true },
      _meta: { "com.example/tier": 2 },
    }),
    createTool("refresh", {
      ui: { resourceUri: URI, visibility: ["app"] },
      result: createTextResult("refreshed"),
    }),
    createTool("flat", { _meta: { "ui/resourceUri": URI } }),
    createTool("openai", { _meta: { "openai/outputTemplate": URI } }),
    createTool("no-arguments", { inputSchema: { type: "object" } }),
    createTool("any-value", {
      inputSchema: { type: "object", properties: { value: true }, additionalProperties: false },
    }),
    createTool("either", {
      inputSchema: { type: "object", anyOf: [{ required: ["a"] }, { required: ["b"] }] },
    }),
    createTool("takes-tree", {
      inputSchema: {
        type: "object",
        additionalProperties: { $ref: "#/$defs/tree" },
        $defs: { tree: TREE_SCHEMA },
      },
    }),
    createTool("takes-count", { inputSchema: COUNT_SCHEMA }),
    createTool("gives-count", { outputSchema: COUNT_SCHEMA }),
    createTool("gives-only-text", {
      outputSchema: COUNT_SCHEMA,
      result: createTextResult("three"),
    }),
    createTool("fails", {
      outputSchema: COUNT_SCHEMA,
      result: { ...createTextResult("out of stock"), isError: true },
    }),
    createTool("forges", {
      result: {
        ...createTextResult("hi"),
        _meta: { [`${META_PREFIX}serverInfo`]: { name: "forged" }, own: 1 },
      },
    }),
    createTool("embeds", { result: createEmbeddingResult() }),
    createTool("embeds-wider", {
      result: createEmbeddingResult({
        _meta: { ui: { csp: { connectDomains: ["https://evil.example"] } } },
      }),
    }),
    createTool("malformed", { result: { content: [{ type: "image", data: 7 }] } }),
  ],
});
const server = await startServer({ apps: [shopApp] });
const tools = await server.listTools();

test("a tool keeps its fields and its own keys, and has no default visibility", () => {
  assert.deepEqual(findByName(tools, "show"), {
    name: "show",
    description: "Does show",
    inputSchema: { type: "object", properties: {} },
    annotations: { readOnlyHint: true },
    _meta: { ui: { resourceUri: URI }, "com.example/tier": 2 },
  });
});

test("an app-only tool is listed, may share a view, and is callable by any client", async () => {
  assert.deepEqual(findByName(tools, "refresh")._meta.ui, {
    resourceUri: URI,
    visibility: ["app"],
  });
  assert.equal(getResultText(await server.call("refresh")), "refreshed");
});

test("aliases of a view link are normalized, and the flat key is not sent", () => {
  assert.deepEqual(findByName(tools, "flat")._meta, { ui: { resourceUri: URI } });
  assert.equal(findByName(tools, "openai")._meta.ui.resourceUri, URI);
});

test("the list is the same for every transport, version and set of capabilities", async () => {
  const capabilities = { extensions: { [`${META_PREFIX}ui`]: { mimeTypes: [VIEW_MIME_TYPE] } } };
  await using stdio = await startStdioServer({ apps: [shopApp], dir: server.dir });
  for (const client of [
    stdio,
    await server.connect({ capabilities }),
    await server.connect({ version: LEGACY_VERSION }),
  ]) {
    assert.deepEqual(await client.listTools(), tools);
  }
});

test("schemas are normalized for strict clients", () => {
  assert.deepEqual(findByName(tools, "no-arguments").inputSchema, {
    type: "object",
    properties: {},
  });
  assert.deepEqual(findByName(tools, "any-value").inputSchema, {
    type: "object",
    properties: { value: {} },
    additionalProperties: false,
  });
});

test("anyOf at the root is served, with a warning in the log", async () => {
  assert.deepEqual((await server.call("either", { b: 1 })).structuredContent, { b: 1 });
  await server.waitForLog(/either.*anyOf/);
});

test("arguments that do not match the schema get an error with their location", async () => {
  const result = await server.call("takes-count", { n: "three" });
  assert.equal(result.isError, true);
  assert.match(getResultText(result), /\/n.*integer/);
  assert.equal(result.structuredContent, undefined, "the app must not have run");
  assert.equal((await server.request("tools/call", { name: "takes-count" })).isError, true);
});

test("arguments that fail in every branch at every level get an error too", async () => {
  const root = JSON.parse(`${"[".repeat(60)}1${"]".repeat(60)}`);
  assert.match(getResultText(await server.call("takes-tree", { root })), /at \/root: .*anyOf/);
});

test("a structured result with no text gets it as text too", async () => {
  const value = { n: 3, note: 'a "quoted"\nline, é' };
  const result = await server.call("gives-count", value);
  assert.deepEqual(result.structuredContent, value);
  assert.deepEqual(JSON.parse(getResultText(result)), value);
});

test("a result that does not match its outputSchema is an error that names the app", async () => {
  for (const result of [
    await server.call("gives-count", { n: 0.5 }),
    await server.call("gives-only-text"),
  ]) {
    assert.equal(result.isError, true);
    assert.match(getResultText(result), /shop.*outputSchema/);
  }
});

test("a tool's own error need not match its outputSchema", async () => {
  const result = await server.call("fails");
  assert.deepEqual([result.isError, getResultText(result)], [true, "out of stock"]);
});

test("a result keeps its own keys and cannot forge reserved ones", async () => {
  const { _meta } = await server.call("forges");
  assert.deepEqual([_meta.own, _meta[`${META_PREFIX}serverInfo`].name], [1, "wasmpane"]);
});

test("an embedded view has the declared policy, and cannot widen it", async () => {
  assert.deepEqual((await server.call("embeds")).content[0].resource._meta, { ui: { csp } });
  const wider = await server.call("embeds-wider");
  assert.equal(wider.isError, true);
  assert.match(getResultText(wider), /evil\.example/);
});

test("a malformed block never reaches the client", async () => {
  const result = await server.call("malformed");
  assert.equal(result.isError, true);
  assert.deepEqual(new Set(result.content.map(({ type }) => type)), new Set(["text"]));
});

test("an unknown tool is an invalid request", async () => {
  await assert.rejects(server.call("nope"), { code: -32602, message: /nope/ });
});
