// `wasmpane check`: what the host would serve, but a real client would reject or break.

import assert from "node:assert/strict";
import { dirname } from "node:path";
import { test } from "node:test";

import {
  OFFICIAL_APP_NAMES,
  createTempDir,
  getAppPath,
  packApp,
  packOfficialApp,
  runWasmpane,
} from "../support/index.mjs";

const runCheck = (args, options) => runWasmpane(["check", ...args], { check: false, ...options });

function packViewApp(html, csp) {
  const resources = [{ uri: "ui://page/view", file: "view.html", _meta: { ui: { csp } } }];
  return packApp("page", { resources }, { "view.html": html });
}

const REMOTE_ASSETS_HTML = `<!doctype html><script src="wasmpane.js"></script>
<script src="https://cdn.example.com/chart.js"></script>
<style>@import url(//fonts.example.com/inter.css);</style>
<iframe src="https://video.example.com/1"></iframe>
<script>fetch("https://api.example.com/data")</script>`;

test("the official views and our examples pass with no warning", async () => {
  const officialApps = await Promise.all(OFFICIAL_APP_NAMES.map(packOfficialApp));
  const paths = [
    ...officialApps.map(({ path }) => path),
    ...["board", "clock", "moon"].map(getAppPath),
  ];
  const { code, stdout } = await runCheck(["--strict", ...paths]);
  assert.deepEqual(stdout.trimEnd().split("\n").sort(), paths.map((path) => `${path}: ok`).sort());
  assert.equal(code, 0);
});

test("an origin that the CSP lacks is reported with its line and its CSP list", async () => {
  const { code, stdout } = await runCheck([
    await packViewApp(REMOTE_ASSETS_HTML, { connectDomains: ["https://cdn.example.com"] }),
  ]);
  assert.equal(code, 1);
  assert.match(stdout, /page\.wasm: 3 errors, 1 warning\n/);
  assert.match(stdout, /error: .*line 2: .*add "https:\/\/cdn\.example\.com" to resourceDomains/);
  assert.match(stdout, /error: .*line 3: .*add "https:\/\/fonts\.example\.com" to resourceDomains/);
  assert.match(stdout, /error: .*line 4: .*add "https:\/\/video\.example\.com" to frameDomains/);
  assert.match(stdout, /warning: .*line 5: .*add "https:\/\/api\.example\.com" to connectDomains/);
});

test("origins may be allowed by the view, by a wildcard or by the server's defaults", async () => {
  const path = await packViewApp(REMOTE_ASSETS_HTML, {
    resourceDomains: ["https://*.example.com"],
    connectDomains: ["${api}"],
  });
  const config =
    '[vars]\napi = "https://api.example.com"\n[views]\ncsp.frame = ["https://video.example.com"]';
  const { stdout } = await runCheck([path, "--config", "wasmpane.toml"], {
    cwd: createTempDir({ "wasmpane.toml": config }),
  });
  assert.equal(stdout, `${path}: ok\n`);
});

test("a relative asset can never load, unless there is a base", async () => {
  const html =
    '<link rel="stylesheet" href="style.css"><img src="/logo.png">' +
    '<img src="data:image/png;base64,AA==">';
  const { stdout } = await runCheck([await packViewApp(html)]);
  assert.deepEqual(stdout.match(/"[^"]+" can never load/g), [
    '"style.css" can never load',
    '"/logo.png" can never load',
  ]);

  const cdn = ["https://cdn.example.com"];
  const appWithBase = await packViewApp(`<base href="${cdn[0]}/v1/">${html}`, {
    baseUriDomains: cdn,
    resourceDomains: cdn,
  });
  assert.equal((await runCheck([appWithBase])).code, 0);
});

test("a misspelled helper tag is reported with the exact spelling", async () => {
  const { stdout } = await runCheck([await packViewApp('<script src="./wasmpane.js"></script>')]);
  assert.match(stdout, /error: .*the exact tag <script src="wasmpane\.js"><\/script>/);
});

test("a generated view is read in the sandbox, and a failed read is reported", async () => {
  const { stdout } = await runCheck([getAppPath("generated")]);
  assert.match(stdout, /error: view "ui:\/\/generated\/bytes", line 1: "café\.png" can never load/);
  assert.match(stdout, /warning: view "ui:\/\/generated\/wide": it could not be checked/);
});

test("a view over 1 MiB is a warning, which fails only a strict check", async () => {
  const path = await packViewApp(`<p>${"x".repeat(1 << 20)}</p>`);
  const { code, stdout } = await runCheck([], { cwd: dirname(path) });
  assert.match(stdout, /warning: .*reject a view over 1\.0 MiB/);
  assert.deepEqual([code, (await runCheck([path, "--strict"])).code], [0, 1]);
});

test("names and schemas that some clients reject are warnings", async () => {
  const createTool = (name, schema) => ({
    name,
    description: "Works",
    inputSchema: { type: "object", ...schema },
  });
  const tools = [
    { name: "silent" },
    createTool("notes__save"),
    createTool("either", { anyOf: [{ required: ["a"] }, { required: ["b"] }] }),
    createTool("locate", {
      properties: { at: { $ref: "#/$defs/point" } },
      $defs: { point: { type: "object" } },
    }),
    createTool("tag", { properties: { tags: { type: "array" } } }),
  ];
  const { stdout } = await runCheck([await packApp("tools", { tools })]);
  assert.match(stdout, /0 errors, 5 warnings/);
  for (const line of [
    /silent.*description/,
    /notes__save.*`__`/,
    /either.*anyOf/,
    /locate.*\$ref/,
    /tag.*`items`/,
  ]) {
    assert.match(stdout, line);
  }
});

test("what the host would reject fails the check", async () => {
  const { code, stderr } = await runCheck([
    await packApp("notes", { tools: [{ name: "notes.save" }] }),
  ]);
  assert.equal(code, 1);
  assert.match(stderr, /notes\.wasm has 1 problem[^]*notes\.save.*rename it/);
});

test("a directory with no app is an error, not a pass", async () => {
  assert.equal((await runCheck([createTempDir()])).code, 1);
});
