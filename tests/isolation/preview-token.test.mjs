// The preview requires the local token, and keeps it from views.

import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { openPreview, packViewApp, startDevServer } from "../preview/preview.mjs";
import { launchBrowser } from "../support/browser.mjs";
import {
  HttpClient,
  createTempDir,
  getLocalToken,
  runWasmpane,
  sendHttpRequest,
} from "../support/index.mjs";

/** Runs before the view's helper has received any message, and records each one. */
const RECORDING_VIEW = `<p id="view">View</p><script>
  window.messages = [];
  addEventListener("message", ({ data }) => messages.push(data));
</script>`;

const recorderApp = await packViewApp("recorder", RECORDING_VIEW);
const server = await startDevServer([recorderApp]);

async function getStatus(path, headers) {
  const response = await sendHttpRequest(server.origin + path, { headers, stream: true });
  response.close();
  return response.status;
}

test("the printed URL has the token of the data directory, and the log does not", async () => {
  const { spawnargs } = server.child;
  const token = await getLocalToken(spawnargs[spawnargs.indexOf("--data-dir") + 1]);
  assert.equal(server.stdout, `Preview: ${server.origin}/?token=${token}\n`);
  assert.ok(!server.stderr.includes(token));
});

test("the pages, the setup and the event stream require the token", async () => {
  const authorization = `Bearer ${server.token}`;
  for (const path of ["/", "/preview/screenshot.html", "/preview/setup", "/preview/events"]) {
    assert.equal(await getStatus(path), 401, path);
    assert.equal(await getStatus(`${path}?token=`), 401, path);
    assert.equal(await getStatus(`${path}?token=${server.token}A`), 401, path);
    assert.equal(await getStatus(`${path}?token=${server.token}`), 200, path);
    assert.equal(await getStatus(path, { authorization }), 200, path);
  }
  assert.equal(await getStatus("/preview/index.html"), 404);
});

test("MCP and the metrics require the token", async () => {
  const client = new HttpClient(`${server.origin}/mcp`);
  assert.equal((await client.post(client.buildRequest("tools/list"))).status, 401);
  assert.equal(await getStatus("/metrics"), 401);
  assert.equal((await server.connect().listTools()).length, 1);
});

test("the page works after a reload, and a view cannot read the token", async (t) => {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const preview = await openPreview(browser, server.url, "recorder/tool/show");
  await preview.page.reload();
  const view = await preview.waitForView("#view");
  await view.waitForFunction(`messages.some(({ method }) => /tool-result/.test(method))`);

  const observed = await view.evaluate(`({
    messages,
    frames: [window, parent].map(({ document, location, name, localStorage, sessionStorage }) => [
      location.href,
      document.referrer,
      document.baseURI,
      document.cookie,
      name,
      { ...localStorage, ...sessionStorage },
    ]),
  })`);
  assert.ok(!JSON.stringify(observed).includes(server.token));
  await assert.rejects(view.evaluate("top.location.href"), /SecurityError|cross-origin/);
});

test("a screenshot's browser has no DevTools port, and its token is not an argument", async () => {
  // This browser prints its arguments and exits, and the command's error includes that output.
  const directory = createTempDir({ browser: '#!/bin/sh\necho "$@" >&2\n' });
  const browserPath = join(directory, "browser");
  chmodSync(browserPath, 0o755);
  const { code, stderr } = await runWasmpane(
    ["call", recorderApp, "show", "--screenshot", join(directory, "view.png")],
    { env: { CHROME_BIN: browserPath }, check: false },
  );
  assert.equal(code, 1);
  assert.match(stderr, /it exited before.*\n--remote-debugging-pipe/);
  assert.doesNotMatch(stderr, /--remote-debugging-port|wpl_/);
});
