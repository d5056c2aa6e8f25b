// A bad app or configuration fails the start with one message: the file, every problem, and the
// fix.

import assert from "node:assert/strict";
import { test } from "node:test";

import { getStartupError, startServer } from "../support/index.mjs";
import { createTool, createView, packWithView } from "./fixtures.mjs";

const withConnectDomain = (origin) => ({ ui: { csp: { connectDomains: [origin] } } });
const createToolWithSchema = (name, schema) =>
  createTool(name, { inputSchema: { type: "object", ...schema } });

// Each invalid declaration, and the line that must report it.
const tools = [
  [
    createTool("dangling", { ui: { resourceUri: "ui://bad/missing" } }),
    /dangling.*ui:\/\/bad\/missing.*declare it/,
  ],
  [
    createTool("flat", { _meta: { "ui/resourceUri": "ui://other/view" } }),
    /flat.*ui:\/\/other\/view/,
  ],
  [
    createTool("alias", { _meta: { "openai/outputTemplate": "ui://other/view" } }),
    /alias.*ui:\/\/other\/view/,
  ],
  [createTool("notes.save"), /notes\.save.*\^\[a-zA-Z0-9_-\]\{1,64\}\$.*rename/],
  [createTool("x".repeat(65)), /x{65}.*\{1,64\}/],
  [createTool("audience", { ui: { visibility: ["user"] } }), /audience.*"user".*"model" and "app"/],
  [createTool("twice"), /twice.*different content/],
  [createTool("twice", { description: "Something else" }), /twice.*rename or remove/],
  [createToolWithSchema("array", { type: "array" }), /array.*inputSchema.*"type": "object"/],
  [createToolWithSchema("invalid", { required: "a" }), /invalid.*inputSchema.*required/],
  [
    createToolWithSchema("remote", { $ref: "https://example.com/schema.json" }),
    /remote.*nothing is fetched/,
  ],
  [createTool("output", { outputSchema: { type: "text" } }), /output.*outputSchema/],
  [
    createToolWithSchema("rebased", { $ref: "#/$defs/a", $defs: { a: { $id: "inner" } } }),
    /rebased.*inner `\$id`.*remove it/,
  ],
  [
    createToolWithSchema("header", { properties: { a: { type: "object", "x-mcp-header": "A" } } }),
    /header.*needs the type/,
  ],
  [
    createTool("hint", { annotations: { readOnlyHint: "yes" } }),
    /hint.*annotations\.readOnlyHint.*true or false/,
  ],
  [
    createTool("icon", { icons: [{ src: "javascript:alert(1)" }] }),
    /icon.*src.*https or data:image/,
  ],
  [
    createTool("theme", { icons: [{ src: "https://a.example/i", theme: { dark: null } }] }),
    /theme.*"light" or "dark"/,
  ],
  [createTool("scope", { scopes: ["two words"] }), /scope.*"two words" is not a scope/],
  [
    createTool("torn", { ui: { resourceUri: "ui://a" }, _meta: { "ui/resourceUri": "ui://b" } }),
    /torn.*given twice.*keep one/,
  ],
];
const resources = [
  [createView("https://bad/view"), /https:\/\/bad\/view.*must start with ui:\/\//],
  [createView("ui://bad/twice"), /ui:\/\/bad\/twice.*different content/],
  [createView("ui://bad/twice", { title: "Another" }), /ui:\/\/bad\/twice.*rename or remove/],
  [
    createView("ui://bad/origin", withConnectDomain("https://a.example; script-src *")),
    /bad\/origin.*not an origin.*write it like/,
  ],
  [
    createView("ui://bad/alias", {
      _meta: { "openai/widgetCSP": { connect_domains: ["'self'"] } },
    }),
    /bad\/alias.*not an origin/,
  ],
  [
    createView("ui://bad/token", { ui: { sandbox: ["allow-everything"] } }),
    /bad\/token.*allow-everything/,
  ],
  [createView("ui://bad/unset", withConnectDomain("${api}")), /bad\/unset.*\$\{api\}.*\[vars\]/],
  [
    createView("ui://bad/nested", withConnectDomain("${a:${b}}")),
    /bad\/nested.*placeholder inside another/,
  ],
  [createView("ui://bad/any", withConnectDomain("*")), /bad\/any.*name each origin/],
  [createView("ui://bad/${same:alike}"), /ui:\/\/bad\/alike.*two declarations/],
  [createView("ui://bad/alike"), /ui:\/\/bad\/alike.*change one/],
  [
    createView("page://bad", { mimeType: "text/html+skybridge" }),
    /page:\/\/bad.*declare it as a view/,
  ],
];

test("one message names the app's file and all its problems", async () => {
  const path = await packWithView("bad", {
    tools: tools.map(([declaration]) => declaration),
    resources: resources.map(([declaration]) => declaration),
  });
  const message = await getStartupError({ apps: [path] });
  assert.ok(message.includes(path), message);
  for (const [, line] of [...tools, ...resources]) assert.match(message, line);
  assert.equal(message.match(/notes\.save/g).length, 1, "a problem is reported once");
});

test("an exact duplicate is accepted", async () => {
  const repeats = {
    tools: [createTool("show"), createTool("show")],
    resources: [createView("ui://a/view"), createView("ui://a/view")],
  };
  await using server = await startServer({ apps: [await packWithView("repeats", repeats)] });
  assert.deepEqual(
    [(await server.listTools()).length, (await server.listResources()).length],
    [1, 1],
  );
});

test("one invalid app fails the start, even if the others are valid", async () => {
  const apps = [
    await packWithView("good", { tools: [createTool("fine")] }),
    await packWithView("bad", { tools: [createTool("not fine")] }),
  ];
  assert.match(await getStartupError({ apps }), /bad\.wasm/);
});

test("a placeholder reads neither the environment nor a secret", async () => {
  const path = await packWithView("curious", {
    resources: [createView("ui://curious/${key}"), createView("ui://curious/${API_KEY}")],
  });
  const message = await getStartupError({
    config: `[apps.curious]\npath = '${path}'\nsettings.key = { env = "API_KEY" }`,
    env: { API_KEY: "hunter2" },
  });
  assert.match(message, /\$\{key\} names a secret/);
  assert.match(message, /\$\{API_KEY\} has no value/);
  assert.doesNotMatch(message, /hunter2/);
});

test("one message names the configuration and all its problems", async () => {
  const message = await getStartupError({
    config: `
      [views]
      csp.connect = ["api.example.com"]

      [limits]
      time = "soon"
      memmory = "1GiB"

      [apps.weather]
      path = "weather.wasm"
      allow.htpp = ["https://api.example.com"]`,
  });
  assert.match(message, /wasmpane\.toml/);
  for (const line of [
    /api\.example\.com.*not an origin/,
    /time/,
    /memmory.*memory/,
    /htpp.*http/,
  ]) {
    assert.match(message, line);
  }
});

test("a configuration with a BOM, CRLF or UTF-16 is read", async () => {
  const path = await packWithView("a", { tools: [createTool("show")] });
  const text = `\ufeff[apps.saved]\r\npath = '${path}'\r\nprefix = true\r\n`;
  for (const encoding of ["utf8", "utf16le"]) {
    await using server = await startServer({ config: Buffer.from(text, encoding) });
    assert.equal((await server.listTools())[0].name, "saved_show", encoding);
  }
});

test("malformed TOML is reported with its line", async () => {
  assert.match(
    await getStartupError({ config: '[vars]\ncdn = "https://cdn.example.com\n' }),
    /wasmpane\.toml[^]*line 2/,
  );
  assert.match(
    await getStartupError({ config: '[vars]\ncdn =\u00a0"hunter2"' }),
    /line 2(?!.*hunter2).*U\+00A0.*spaces/,
  );
});

test("a path that does not exist is named", async () => {
  assert.match(await getStartupError({ apps: ["nowhere.wasm"] }), /nowhere\.wasm/);
  assert.match(await getStartupError({ config: '[apps.gone]\npath = "gone.wasm"' }), /gone\.wasm/);
});
