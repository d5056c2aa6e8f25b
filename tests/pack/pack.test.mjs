// `wasmpane pack`: the fields of app.json, and the errors for an invalid one.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  REPOSITORY_ROOT,
  createTempDir,
  getResultText,
  packApp,
  runWasmpane,
  startServer,
} from "../support/index.mjs";

const PAGE_MANIFEST = { resources: [{ uri: "ui://page/view", file: "view.html" }] };

async function getPackError(files) {
  const dir = createTempDir(files);
  const { code, stderr } = await runWasmpane(["pack", dir, "-o", join(dir, "out.wasm")], {
    check: false,
  });
  assert.equal(code, 1, stderr);
  assert.ok(stderr.includes(join(dir, "app.json")), stderr);
  assert.ok(!existsSync(join(dir, "out.wasm")));
  return stderr;
}

async function readServedHtml(manifest, html) {
  await using server = await startServer({
    apps: [await packApp("page", manifest, { "view.html": html })],
  });
  return (await server.read("ui://page/view")).text;
}

test("a tool returns its fixed result, or else its arguments, whatever their size", async () => {
  const result = {
    content: [
      { type: "text", text: "A dot" },
      { type: "image", data: "AAH+/w==", mimeType: "image/png" },
    ],
    structuredContent: { width: 1 },
  };
  const tools = [
    { name: "dot", result },
    { name: "do" },
    { name: "dog", result: { content: [], isError: true } },
  ];
  await using server = await startServer({ apps: [await packApp("tools", { tools })] });
  for (const length of [0, 1_000_000, 10, 2_000_000]) {
    const text = "é".repeat(length / 2);
    assert.ok(
      (await server.call("do", { text })).structuredContent.text === text,
      `${length} bytes`,
    );
    const { content, structuredContent } = await server.call("dot", { text });
    assert.deepEqual({ content, structuredContent }, result);
  }
  assert.equal((await server.call("dog")).isError, true);
});

test("a resource that is not a view is served as text or as bytes", async () => {
  const resources = [
    { uri: "docs://guide", name: "Guide", mimeType: "text/markdown", file: "docs/guide.md" },
    { uri: "docs://logo", name: "Logo", mimeType: "image/png", file: "logo.png" },
  ];
  const files = { "docs/guide.md": "# Café\r\n", "logo.png": Buffer.from([0x89, 0, 0xff]) };
  await using server = await startServer({ apps: [await packApp("docs", { resources }, files)] });
  assert.deepEqual(await server.read("docs://guide"), {
    uri: "docs://guide",
    mimeType: "text/markdown",
    text: "# Café\r\n",
  });
  assert.deepEqual(await server.read("docs://logo"), {
    uri: "docs://logo",
    mimeType: "image/png",
    blob: "iQD/",
  });
});

test("a server's own list results can be pasted in whole", async () => {
  const original = await packApp(
    "original",
    {
      tools: [
        {
          name: "show",
          annotations: { readOnlyHint: true },
          _meta: { ui: { resourceUri: "ui://page/view" } },
        },
      ],
      ...PAGE_MANIFEST,
    },
    { "view.html": "<p>Hi</p>" },
  );
  await using first = await startServer({ apps: [original] });
  const pasted = {
    ...(await first.request("tools/list")),
    ...(await first.request("resources/list")),
  };
  pasted.resources[0].file = "view.html";
  pasted.tools[0].execution = { taskSupport: "forbidden" };
  await using second = await startServer({
    apps: [await packApp("copy", pasted, { "view.html": "<p>Hi</p>" })],
  });
  assert.deepEqual(await second.listTools(), await first.listTools());
  assert.deepEqual(await second.listResources(), await first.listResources());
  assert.equal(getResultText(await second.call("show", { a: 1 })), '{"a":1}');
});

test("the helper's script tag is replaced by the helper's source", async () => {
  const helper = readFileSync(join(REPOSITORY_ROOT, "guests/view/wasmpane.js"), "utf8");
  assert.equal(
    await readServedHtml(PAGE_MANIFEST, '<p><script src="wasmpane.js"></script></p>'),
    `<p><script>${helper}</script></p>`,
  );
});

test("files with a BOM, CRLF or UTF-16 are read", async () => {
  const html = "<!doctype html>\r\n<p>Café ☕</p>\r\n";
  for (const encoding of ["utf8", "utf16le"]) {
    const encodeWithBom = (text) => Buffer.from(`\ufeff${text}`, encoding);
    assert.equal(
      await readServedHtml(encodeWithBom(JSON.stringify(PAGE_MANIFEST)), encodeWithBom(html)),
      html,
      encoding,
    );
  }
});

test("the output is named after the directory, and is the same each time", async () => {
  const dir = createTempDir({ "map/app.json": PAGE_MANIFEST, "map/view.html": "<p>Hi</p>" });
  await runWasmpane(["pack", "map"], { cwd: dir, env: { PATH: "" } });
  await runWasmpane(["pack", "-o", "../out/again.wasm"], { cwd: join(dir, "map") });
  assert.deepEqual(readFileSync(join(dir, "map.wasm")), readFileSync(join(dir, "out/again.wasm")));
});

test("one message lists every problem, with its location and its fix", async () => {
  const message = await getPackError({
    "latin1.html": Buffer.from("<p>Café</p>", "latin1"),
    "view.html": "<p>Hi</p>",
    "empty.html": "",
    "app.json": {
      tool: [],
      tools: [
        { description: "Nameless" },
        { name: "a", input_schema: {}, _meta: { ui: { visibility: "app" } } },
        "b",
      ],
      resources: [
        { uri: "ui://a/missing", file: "missing.html" },
        { uri: "ui://a/no-file" },
        { uri: "ui://a/latin1", file: "latin1.html" },
        { uri: "ui://a/type", file: "view.html", mimeType: "text/html" },
        { uri: "ui://a/csp", file: "view.html", _meta: { ui: { csp: { connectDomain: [] } } } },
        { uri: "ui://a/empty", file: "empty.html" },
      ],
    },
  });
  for (const line of [
    /tool: unknown field.*tools/,
    /tools\[0\]\.name: missing/,
    /tools\[1\]\.input_schema: .*"inputSchema"/,
    /tools\[1\]\._meta\.ui\.visibility: .*expected a sequence/,
    /tools\[2\]: .*expected a map/,
    /resources\[0\]\.file: cannot read .*missing\.html.*correct the path/,
    /resources\[1\]\.file: missing; add the path/,
    /resources\[2\]\.file: latin1\.html.*save it as UTF-8/,
    /resources\[3\]\.mimeType: .*text\/html;profile=mcp-app/,
    /resources\[4\]\._meta\.ui\.csp\.connectDomain: .*connectDomains/,
    /resources\[5\]\.file: empty\.html: it is empty/,
  ]) {
    assert.match(message, line);
  }
});

test("input that would be silently dropped is rejected", async () => {
  const createResource = (uri, file) => ({ uri, file, mimeType: "text/plain" });
  const message = await getPackError({
    "a.txt": "A",
    "b.txt": "B",
    "app.json": {
      tools: [{ name: "twice" }, { name: "twice", result: { content: [] } }],
      resources: [
        createResource("notes://twice", "a.txt"),
        createResource("notes://twice", "b.txt"),
        createResource("notes://{id}", "a.txt"),
      ],
    },
  });
  assert.match(message, /tools\[1\]\.result: "twice" is declared twice/);
  assert.match(message, /resources\[1\]\.file: "notes:\/\/twice" is declared twice/);
  assert.match(message, /resources\[2\]\.uri: .*no URI templates/);
  assert.match(
    await getPackError({ "app.json": '{"tools": [],\n"tools": []}' }),
    /"tools" is given twice at line 2/,
  );
  const utf16WithoutBom = Buffer.from("<p>Hi</p>", "utf16le");
  assert.match(
    await getPackError({ "app.json": PAGE_MANIFEST, "view.html": utf16WithoutBom }),
    /view\.html.*save it as UTF-8/,
  );
});

test("an app.json that is missing or is not JSON is named", async () => {
  assert.match(await getPackError({}), /No such file/);
  assert.match(
    await getPackError({ "app.json": '{\n  "tools": [],\n}' }),
    /trailing comma at line 3/,
  );
  assert.match(await getPackError({ "app.json": "{\n  // Mine\n}" }), /line 2.*remove the comment/);
  assert.match(await getPackError({ "app.json": "```json\n{}\n```" }), /remove the Markdown fence/);
  assert.match(await getPackError({ "app.json": "{“tools”: []}" }), /U\+201C.*quotes again/);
  assert.match(await getPackError({ "app.json": "" }), /it is empty/);
  assert.match(await getPackError({ "app.json": "[]" }), /must be a JSON object/);
});
