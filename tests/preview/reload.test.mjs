// Saving a project's files while its preview is open.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launchBrowser } from "../support/browser.mjs";
import { createTempDir, runWasmpane, waitUntil, writeFiles } from "../support/index.mjs";
import { createViewAppFiles, openPreview, startDevServer } from "./preview.mjs";

const browser = await launchBrowser();
after(() => browser.close());

const inputSchema = {
  type: "object",
  properties: { word: { type: "string" } },
  required: ["word"],
};

/**
 * Returns the files of an app whose view marks its body with its own version and the word of the
 * result.
 */
function createAppVersion(number, tool) {
  const script = `wasmpane.onResult((result) => {
    document.body.id = "v${number}-" + result.structuredContent.word;
  })`;
  return createViewAppFiles(`<script>${script}</script>`, { tool: { inputSchema, ...tool } });
}

const countToolCalls = async (preview) =>
  (await preview.getText("#wire")).match(/tools\/call/g).length;
const waitForCallCount = (preview, count) =>
  waitUntil(async () => (await countToolCalls(preview)) >= count, `${count} calls`);

test("saving a view repeats the last call and shows the new view", async (t) => {
  const cwd = createTempDir(createAppVersion(1));
  await using server = await startDevServer([], { cwd });
  await using preview = await openPreview(browser, server.url);
  await preview.submitForm({ word: "kept" });
  await preview.waitForView("#v1-kept");

  const saveTime = performance.now();
  writeFiles(cwd, { "view.html": createAppVersion(2)["view.html"] });
  await preview.waitForView("#v2-kept");
  t.diagnostic(`from the save to the new view: ${Math.round(performance.now() - saveTime)} ms`);
  await waitForCallCount(preview, 2);
  assert.equal(await preview.page.$eval("[name=word]", (field) => field.value), "kept");
  await preview.waitForText("#wire", "ui/resource-teardown");
});

test("a wasmpane.toml that is created after startup asks for a restart", async () => {
  const cwd = createTempDir(createAppVersion(1));
  await using server = await startDevServer([], { cwd });
  writeFiles(cwd, { "wasmpane.toml": "" });
  await server.waitForLog(/wasmpane\.toml is new; start `wasmpane dev` again/);
});

test("a tool that is not read-only is repeated only if the user opts in", async () => {
  const cwd = createTempDir(createAppVersion(1, { annotations: {} }));
  await using server = await startDevServer([], { cwd });
  await using preview = await openPreview(browser, server.url);
  await preview.submitForm({ word: "once" });
  await preview.waitForView("#v1-once");

  writeFiles(cwd, createAppVersion(2, { annotations: {}, description: "Rebuilt." }));
  await preview.waitForText("#request-about", "Rebuilt.");
  await preview.waitForView("#v2-once");
  assert.equal(await countToolCalls(preview), 1);

  await preview.click("#repeat");
  writeFiles(cwd, { "view.html": createAppVersion(3)["view.html"] });
  await preview.waitForView("#v3-once");
  await waitForCallCount(preview, 2);
});

test("a failed build is shown over the last valid version until it is fixed", async () => {
  const cwd = createTempDir(createAppVersion(1));
  await using server = await startDevServer([], { cwd });
  await using preview = await openPreview(browser, server.url);

  writeFiles(cwd, { "app.json": "{ broken" });
  await preview.waitForText("#build-failure", /app\.json.*line 1/s);
  await preview.submitForm({ word: "still" });
  await preview.waitForView("#v1-still");

  writeFiles(cwd, createAppVersion(2));
  await preview.waitForView("#v2-still");
  await preview.waitForText("#build-failure", /^$/);
});

test("a saved or reverted view is shown without waiting for a build", async () => {
  const cwd = createTempDir(createAppVersion(1));
  await using server = await startDevServer([], { cwd });
  await using preview = await openPreview(browser, server.url);
  await preview.submitForm({ word: "draft" });
  await preview.waitForView("#v1-draft");

  // No build can deliver these views.
  writeFiles(cwd, { "app.json": "{ broken" });
  for (const number of [2, 3, 1]) {
    writeFiles(cwd, { "view.html": createAppVersion(number)["view.html"] });
    await preview.waitForView(`#v${number}-draft`);
  }
  assert.equal(await countToolCalls(preview), 1);
});

for (const [problem, files, expectedMessage] of [
  ["does not build", { "app.json": "{ broken" }, /app\.json/],
  ["is rejected", createAppVersion(1, { name: "not.allowed" }), /not\.allowed/],
]) {
  test(`a project that ${problem} at startup opens, and loads once it is fixed`, async () => {
    const cwd = createTempDir(files);
    await using server = await startDevServer([], { cwd });
    await using preview = await openPreview(browser, server.url);
    await preview.waitForText("#build-failure", expectedMessage);

    writeFiles(cwd, createAppVersion(1));
    await preview.submitForm({ word: "fixed" });
    await preview.waitForView("#v1-fixed");
  });
}

test("an open page does not delay shutdown, and reports it", async () => {
  await using server = await startDevServer();
  await using preview = await openPreview(browser, server.url);
  assert.equal((await server.stop("SIGINT")).code, 0);
  await preview.waitForText("#status", "Server stopped");
});

test("the error for a port in use names the port and --port", async () => {
  await using server = await startDevServer();
  const { port } = new URL(server.url);
  const { code, stderr } = await runWasmpane(["dev", "--port", port], { check: false });
  assert.equal(code, 1);
  assert.match(stderr, new RegExp(`${port}.*--port`));
});

test("a compiled project is built again when its source is saved", async () => {
  const cwd = join(createTempDir(), "dice");
  await runWasmpane(["new", cwd, "--lang", "c"]);
  await using server = await startDevServer([], { cwd });
  const client = server.connect();
  const countBars = async () =>
    (await client.call("dice_odds", { dice: 1 })).structuredContent.bars.length;
  assert.equal(await countBars(), 6);
  writeFiles(cwd, {
    "app.c": readFileSync(join(cwd, "app.c"), "utf8").replace("sum <= 6 * dice", "sum <= 4 * dice"),
  });
  await waitUntil(async () => (await countBars()) === 4);
});
