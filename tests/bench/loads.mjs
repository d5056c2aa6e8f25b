// The requests that are measured, each with a check of its result, and the apps that are generated
// for them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { REPOSITORY_ROOT, getResultText, packApp } from "../support/index.mjs";

export const VIEW_SIZES = { "10k": 10_000, "400k": 400_000, "4m": 4_000_000 };

export function createCallLoad(name, args, expected) {
  return {
    method: "tools/call",
    params: { name, arguments: args },
    check: (result) => assert.equal(getResultText(result), expected),
  };
}

/** Prose with the quotes, line breaks and accents that real text has. */
export function createEchoLoad(bytes) {
  const sentence =
    'The café\'s sign said "open", so we went in and asked for the usual table by the window.\n';
  const text = sentence.repeat(Math.ceil(bytes / sentence.length)).slice(0, bytes);
  return createCallLoad("echo", { text }, text);
}

/** Typed arguments of about `bytes`, which come back as a structured result. */
export function createMirrorLoad(bytes) {
  const createItem = (_, id) => ({ id, name: `item ${id}`, score: (id % 1000) + 0.25 });
  const items = Array.from({ length: Math.round(bytes / 46) }, createItem);
  return {
    ...createCallLoad("mirror", { items }),
    check: (result) => assert.deepEqual(result.structuredContent, { items }),
  };
}

export function createReadLoad(uri, bytes) {
  return {
    method: "resources/read",
    params: { uri },
    check: ({ contents }) => assert.ok(contents[0].text.length >= bytes),
  };
}

export function createListLoad(count) {
  return {
    method: "tools/list",
    params: {},
    check: ({ tools }) => assert.equal(tools.length, count),
  };
}

/**
 * An app with `count` tools and fixed views of `sizes`, taken from an official example. Returns
 * `{ path, directory }`.
 */
export async function packGeneratedApp(name, count, sizes = {}) {
  const exampleHtml = readFileSync(
    join(
      REPOSITORY_ROOT,
      "node_modules/@modelcontextprotocol/server-basic-react/dist/mcp-app.html",
    ),
    "utf8",
  );
  const tools = Array.from({ length: count }, (_, index) => ({
    name: `${name}_search_${index}`,
    description:
      `Finds the records of collection ${index} that match a query, ` +
      `with the best match first.`,
    inputSchema: {
      type: "object",
      properties: {
        query: { type: "string", description: `What to find in ${name}` },
        limit: { type: "integer", minimum: 1 },
      },
      required: ["query"],
    },
  }));
  const resources = Object.keys(sizes).map((size) => ({
    uri: `ui://${name}/${size}`,
    name: size,
    file: `${size}.html`,
  }));
  const generateHtml = (bytes) =>
    exampleHtml
      .repeat(Math.ceil(bytes / exampleHtml.length))
      .slice(0, bytes)
      .toWellFormed();
  const files = Object.fromEntries(
    Object.entries(sizes).map(([size, bytes]) => [`${size}.html`, generateHtml(bytes)]),
  );
  const path = await packApp(name, { tools, resources }, files);
  return { path, directory: dirname(path) };
}
