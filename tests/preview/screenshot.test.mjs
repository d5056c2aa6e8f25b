// `wasmpane call --screenshot`, with the installed Chromium.

import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";

import { PNG } from "pngjs";

import { createTempDir, runCommand, runWasmpane } from "../support/index.mjs";
import { packViewApp, startOtherOrigin } from "./preview.mjs";

// A wrapper, first on the PATH, restricts the real browser to loopback and disables its sandbox,
// which containers do not support.
const chromium = (await runCommand("which", ["chromium"])).stdout.trim();
const resolverRules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
const flags = `--no-sandbox --no-proxy-server --host-resolver-rules="${resolverRules}"`;
const wrapperDirectory = createTempDir({ chromium: `#!/bin/sh\nexec ${chromium} ${flags} "$@"\n` });
chmodSync(join(wrapperDirectory, "chromium"), 0o755);

async function captureScreenshot(pendingAppPath, args, env) {
  const file = join(createTempDir(), "view.png");
  const options = {
    check: false,
    env: { PATH: wrapperDirectory + delimiter + process.env.PATH, CHROME_BIN: undefined, ...env },
  };
  const outcome = await runWasmpane(
    ["call", await pendingAppPath, ...args, "--screenshot", file],
    options,
  );
  return { ...outcome, image: existsSync(file) && PNG.sync.read(readFileSync(file)) };
}

function getPixelColor({ data, width }, x, y) {
  const offset = (y * width + x) * 4;
  return `#${data.subarray(offset, offset + 3).toString("hex")}`;
}

test("the screenshot shows the whole view, after the view's own calls", async () => {
  const body = `<script>wasmpane.onResult(async ({ structuredContent }) => {
    // Longer than the idle period after which a view counts as finished.
    for (const start = Date.now(); Date.now() - start < 1000; );
    const { color } = (await wasmpane.callTool("show", structuredContent)).structuredContent;
    document.body.innerHTML = '<div style="height: 1500px; background: ' + color + '"></div>';
  })</script>`;
  const { code, stdout, stderr, image } = await captureScreenshot(packViewApp("shot", body), [
    "show",
    '{"color": "#008040"}',
  ]);
  assert.equal(code, 0, stderr);
  assert.match(stdout, /#008040/);
  assert.deepEqual([image.width, image.height], [768, 1500]);
  assert.deepEqual(
    [getPixelColor(image, 0, 0), getPixelColor(image, 767, 1499)],
    ["#008040", "#008040"],
  );
});

test("theme and width are options, and CSP violations and errors are reported", async (t) => {
  const { origin, paths } = await startOtherOrigin(t);
  const body =
    `<div style="height: 80px"></div><img hidden src="${origin}/logo.png">` +
    `<script>missing()</script>`;
  const { stderr, image } = await captureScreenshot(packViewApp("shot", body), [
    "show",
    "--theme",
    "dark",
    "--width",
    "380",
  ]);
  assert.deepEqual([image.width, image.height, getPixelColor(image, 5, 5)], [380, 80, "#1a1b21"]);
  assert.ok(stderr.includes(`Add ${origin} to the view's _meta.ui.csp.resourceDomains.`), stderr);
  assert.match(stderr, /The view threw ReferenceError: missing is not defined/);
  assert.deepEqual(paths, []);
});

test("a tool with no view, or a missing browser, is an error that says so", async () => {
  const viewless = await captureScreenshot(packViewApp("shot", "", { tool: { _meta: {} } }), [
    "show",
  ]);
  assert.deepEqual([viewless.code, viewless.image], [1, false]);
  assert.match(viewless.stderr, /show has no view/);

  const browserless = await captureScreenshot(packViewApp("shot", ""), ["show"], {
    CHROME_BIN: join(createTempDir(), "chrome"),
  });
  assert.deepEqual([browserless.code, browserless.stdout], [1, ""]);
  assert.match(browserless.stderr, /CHROME_BIN is .*chrome, which is not a program/);
});
