// The preview as a host of MCP Apps: real views, their policy, and the switches around them.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launchBrowser } from "../support/browser.mjs";
import {
  createTempDir,
  getResultText,
  packOfficialApp,
  sendHttpRequest,
} from "../support/index.mjs";
import {
  createViewAppFiles,
  openPreview,
  packViewApp,
  startDevServer,
  startOtherOrigin,
} from "./preview.mjs";

const browser = await launchBrowser();
after(() => browser.close());

const officialApps = await Promise.all(
  ["basic-vanillajs", "basic-react", "system-monitor"].map(packOfficialApp),
);
const paths = officialApps.map((app) => app.path);
const mergedServer = await startDevServer(paths);
const cwd = createTempDir({ "opaque.toml": 'views.sandbox = ["allow-scripts", "allow-forms"]' });
const opaqueOriginServer = await startDevServer([...paths, "--config", "opaque.toml"], { cwd });

/** Serves one view as the only app, so with no relay around it. */
async function openView(t, body, options) {
  const server = await startDevServer([createTempDir(createViewAppFiles(body, options))]);
  const preview = await openPreview(browser, server.url);
  t.after(() => Promise.all([preview.page.close(), server.stop()]));
  return preview;
}

const READY_SCRIPT = `<script>wasmpane.onResult(() => document.body.id = "ready")</script>`;

// The first two have the same tool name and URI.
for (const [variant, server] of [
  ["with allow-same-origin", mergedServer],
  ["without it", opaqueOriginServer],
]) {
  for (const { name, tools } of officialApps.slice(0, 2)) {
    test(`the button of ${name} reaches its own app, ${variant}`, async () => {
      const time = getResultText(tools[0].result);
      await using preview = await openPreview(browser, server.url, `${name}/tool/get-time`);
      await preview.submitForm();
      const view = await preview.waitForView(`::-p-text("${time}")`);
      assert.equal(
        await view.parentFrame().evaluate(() => origin === "null"),
        server === opaqueOriginServer,
      );

      const call = preview.waitForCall(`${name}_get-time`);
      await view.$eval("button::-p-text(Get Server Time)", (button) => button.click());
      assert.equal(getResultText((await call).result), time);
    });
  }

  test(`system-monitor polls its app-only tool, ${variant}`, async () => {
    await using preview = await openPreview(
      browser,
      server.url,
      "system-monitor/tool/get-system-info",
    );
    await preview.submitForm();
    await preview.waitForText("#wire", /(view → hosttools\/call poll-system-stats[\d.]+ ms.*){2}/);
    assert.match(await preview.getText('.entry[value$="poll-system-stats"]'), /app only/);
    assert.doesNotMatch(await preview.getText("#wire"), /error/);
  });
}

test("with no path and no project, the built-in example opens and works", async () => {
  await using server = await startDevServer();
  await using preview = await openPreview(browser, server.url);
  const view = await preview.waitForView("button::-p-text(Mars)");
  await view.$eval("button::-p-text(Mars)", (button) => button.click());
  await preview.waitForText("#model-context", "The user picked Mars (687).");
  assert.equal(await preview.getText("#problems"), "");
});

for (const [variant, otherApps] of [
  ["alone", []],
  ["inside the relay", [officialApps[0].path]],
]) {
  test(`an undeclared origin is blocked and reported with a hint, ${variant}`, async (t) => {
    const declared = await startOtherOrigin(t);
    const undeclared = await startOtherOrigin(t);
    const files = createViewAppFiles(READY_SCRIPT, {
      ui: { csp: { connectDomains: [declared.origin] } },
    });
    await using server = await startDevServer([createTempDir(files), ...otherApps]);
    await using preview = await openPreview(browser, server.url);
    await preview.click('.entry[value$="/tool/show"]');
    await preview.page.reload();
    const view = await preview.waitForView("#ready");

    const fetchFromView = (origin) =>
      view.evaluate(
        (url) =>
          fetch(url).then(
            (reply) => reply.text(),
            () => "blocked",
          ),
        origin,
      );
    assert.equal(await fetchFromView(declared.origin), "reached");
    assert.equal(await fetchFromView(undeclared.origin), "blocked");
    await preview.waitForText(
      "#problems .hint",
      `Add ${undeclared.origin} to the view's _meta.ui.csp.connectDomains.`,
    );
    assert.deepEqual(undeclared.paths, []);
    assert.ok((await preview.getText("#caption")).includes(declared.origin));
  });
}

test("a view may call only the tools that are visible to it", async (t) => {
  const createTool = (name, visibility) => ({
    name,
    inputSchema: { type: "object" },
    _meta: { ui: { visibility } },
  });
  const preview = await openView(t, READY_SCRIPT, {
    tools: [createTool("for_view", ["app"]), createTool("for_model", ["model"])],
  });
  const view = await preview.waitForView("#ready");
  const callFromView = (name) =>
    view.evaluate((name) => window.wasmpane.callTool(name, { n: 1 }).catch(String), name);

  assert.deepEqual((await callFromView("for_view")).structuredContent, { n: 1 });
  assert.match(await callFromView("for_model"), /not visible to views/);
  assert.match(await callFromView("for_nobody"), /not listed/);
  assert.match(await preview.getText("#problems .hint"), /Add "app" to the tool’s visibility/);
  assert.doesNotMatch(await preview.getText("#wire"), /host → servertools\/call for_model/);

  await preview.click('.entry[value$="for_view"]');
  await preview.waitForText("#model", "Only the app’s views can call this tool");
});

test("a view has the permissions and the sandbox that it declares, and no more", async (t) => {
  const ui = { permissions: { clipboardWrite: {} }, sandbox: ["allow-scripts"] };
  const view = await (await openView(t, READY_SCRIPT, { ui })).waitForView("#ready");
  const isFeatureAllowed = (feature) =>
    view.evaluate((name) => document.featurePolicy.allowsFeature(name), feature);
  assert.equal(await isFeatureAllowed("clipboard-write"), true);
  assert.equal(await isFeatureAllowed("camera"), false);
  assert.equal(await view.evaluate(() => origin), "null");
});

test("the switches reach the view, and the view can ask for a display mode", async (t) => {
  const body =
    `<div style="height: 123px"></div>${READY_SCRIPT}` +
    `<script>wasmpane.onContext((now) => window.context = now)</script>`;
  const preview = await openView(t, body, {
    ui: { availableDisplayModes: ["inline", "fullscreen"] },
  });
  const view = await preview.waitForView("#ready");
  const waitForCondition = (condition) => view.waitForFunction(condition, { polling: 50 });
  await waitForCondition("innerHeight === 123 && innerWidth === 768");

  await preview.click("[name=theme][value=dark]");
  await waitForCondition(
    "context.theme === 'dark' && matchMedia('(prefers-color-scheme: dark)').matches",
  );
  await preview.click("[name=width][value=phone]");
  await waitForCondition("context.containerDimensions.width === 380 && innerWidth === 380");
  await preview.click("[name=mode][value=fullscreen]");
  await waitForCondition(
    "context.displayMode === 'fullscreen' && innerHeight === context.containerDimensions.height",
  );

  const requestDisplayMode = (mode) =>
    view.evaluate((mode) => window.wasmpane.request("ui/request-display-mode", { mode }), mode);
  assert.deepEqual(await requestDisplayMode("pip"), { mode: "fullscreen" });
  assert.deepEqual(await requestDisplayMode("inline"), { mode: "inline" });
  await waitForCondition("innerHeight === 123");
});

test("app and view content is shown as text, and a link cannot run code", async (t) => {
  const markup = '<img id="injected" src="x">';
  const properties = { [markup]: { type: "string", description: markup, enum: [markup] } };
  const result = { content: [{ type: "text", text: markup }] };
  const preview = await openView(t, READY_SCRIPT, {
    tool: { description: markup, inputSchema: { type: "object", properties }, result },
  });
  const view = await preview.waitForView("#ready");
  const sendViewRequest = (...message) =>
    view.evaluate((sent) => window.wasmpane.request(...sent).catch(String), message);

  await sendViewRequest("ui/message", { role: "user", content: result.content });
  await sendViewRequest(markup);
  await view.evaluate(
    (data) =>
      parent.postMessage(
        { jsonrpc: "2.0", method: "notifications/message", params: { level: "info", data } },
        "*",
      ),
    markup,
  );
  assert.match(
    await sendViewRequest("ui/open-link", { url: "javascript:document.title='owned'" }),
    /asked to open/,
  );

  for (const selector of [
    "#request-about",
    "#request-fields",
    "#model-result",
    "#model-messages",
    "#wire",
    "#logs",
    "#problems",
  ]) {
    await preview.waitForText(selector, markup);
  }
  assert.equal(await preview.page.$("#injected"), null);
});

test("a view's uncaught errors are problems", async (t) => {
  const preview = await openView(
    t,
    `<script>Promise.reject(new Error("later")); missing()</script>`,
  );
  await preview.waitForText(
    "#problems",
    /threw ReferenceError: missing is not defined.*threw Error: later/s,
  );
});

test("a request that the relay denies is listed as a problem", async () => {
  const body = `<script>wasmpane.callTool("get-time").catch(() => {})</script>`;
  await using server = await startDevServer([
    await packViewApp("nosy", body),
    officialApps[0].path,
  ]);
  await using preview = await openPreview(browser, server.url, "nosy/tool/show");
  await preview.waitForText("#problems", 'A view of the app "nosy" may not use "get-time"');
});

test("a view that never sends ui/initialize gets a hint", async () => {
  await using server = await startDevServer([
    createTempDir({ ...createViewAppFiles(""), "view.html": "<!doctype html><p>Hello" }),
  ]);
  await using preview = await openPreview(browser, server.url);
  await preview.waitForText("#problems", /has not sent ui\/initialize.*wasmpane\.js/);
});

test("the sandbox origin sends a CSP header, and cannot reach /mcp or the log", async () => {
  const setupUrl = `${mergedServer.origin}/preview/setup?token=${mergedServer.token}`;
  const { proxyOrigin } = await (await fetch(setupUrl)).json();
  assert.notEqual(proxyOrigin, new URL(mergedServer.url).origin);
  assert.match(
    (await fetch(`${proxyOrigin}/?app=a`)).headers.get("content-security-policy"),
    /connect-src 'none'/,
  );

  const csp = JSON.stringify({ connectDomains: ["https://a.test; script-src *"] });
  assert.equal(
    (await fetch(`${proxyOrigin}/?${new URLSearchParams({ app: "a", csp })}`)).status,
    400,
  );
  assert.equal((await fetch(`${proxyOrigin}/mcp`, { method: "POST" })).status, 404);
  const headers = { Origin: proxyOrigin, "Content-Type": "application/json" };
  assert.equal(
    (await sendHttpRequest(`${mergedServer.origin}/mcp`, { method: "POST", headers, body: "{}" }))
      .status,
    403,
  );
  assert.equal((await sendHttpRequest(setupUrl, { headers })).status, 403);
});

test("the preview listens on loopback, and rejects any other Host", async () => {
  assert.equal(new URL(mergedServer.url).hostname, "127.0.0.1");
  assert.equal(
    (
      await sendHttpRequest(`${mergedServer.origin}/preview/events?token=${mergedServer.token}`, {
        headers: { Host: "rebound.test" },
      })
    ).status,
    403,
  );
});
