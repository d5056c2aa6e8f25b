// The preview as an MCP client: forms, input requests, progress, prompts, resources and the
// inspector.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launchBrowser } from "../support/browser.mjs";
import {
  HttpClient,
  createTempDir,
  getAppPath,
  getResultText,
  packApp,
  startProcess,
} from "../support/index.mjs";
import { StdioClient } from "../support/stdio.mjs";
import { openPreview, startDevServer, startOtherOrigin } from "./preview.mjs";

const browser = await launchBrowser();
after(() => browser.close());

const properties = {
  city: { type: "string", "x-mcp-header": "City" },
  nights: { type: "integer", minimum: 1, default: 2 },
  note: { anyOf: [{ type: "string" }, { type: "null" }] },
  floor: { type: ["number", "null"] },
  bed: { enum: ["single", "double"] },
  breakfast: { type: "boolean" },
  pets: { type: "boolean" },
  extras: { type: "array", items: { enum: ["cot", "desk"] } },
  guest: { type: "object", properties: { surname: { type: "string" } }, required: ["surname"] },
  dates: { type: "array", items: { type: "string" } },
};
const inputSchema = { type: "object", properties, required: ["city", "breakfast"] };
const hotel = await packApp("hotel", { tools: [{ name: "book", inputSchema }] });
const server = await startDevServer([hotel, getAppPath("probe"), getAppPath("tour-rust")]);

const openEntry = (key) => openPreview(browser, server.url, key);
const waitForResult = async (preview, expected) =>
  JSON.parse(await preview.waitForText("#output pre", expected));

async function tabTo(page, selector) {
  for (
    let tabCount = 0;
    !(await page.evaluate((expected) => document.activeElement.matches(expected), selector));
    tabCount++
  ) {
    assert.ok(tabCount < 40, `Tab never reaches ${selector}`);
    await page.keyboard.press("Tab");
  }
}

test("a form gives each argument its type, and leaves out what is left empty", async () => {
  await using preview = await openEntry("hotel/tool/book");
  await preview.submitForm({ city: "Zürich" });
  assert.deepEqual(await waitForResult(preview, "Zürich"), {
    city: "Zürich",
    nights: 2,
    breakfast: false,
  });

  await preview.click("[name=breakfast]");
  await preview.click("[name=extras][value=desk]");
  await preview.submitForm({
    note: "late",
    floor: "0",
    bed: "double",
    pets: "false",
    surname: "Ng",
    dates: '["May 1"]',
  });
  assert.deepEqual(await waitForResult(preview, "late"), {
    city: "Zürich",
    nights: 2,
    note: "late",
    floor: 0,
    bed: "double",
    breakfast: true,
    pets: false,
    extras: ["desk"],
    guest: { surname: "Ng" },
    dates: ["May 1"],
  });
});

test("raw JSON starts from the form, and is neither sent nor lost if malformed", async () => {
  await using preview = await openEntry("hotel/tool/book");
  await preview.page.locator("[name=city]").fill("Oslo");
  await preview.click("#raw");
  const getRawArguments = () => preview.page.$eval("[name=arguments]", (area) => area.value);
  assert.deepEqual(JSON.parse(await getRawArguments()), {
    city: "Oslo",
    nights: 2,
    breakfast: false,
  });

  await preview.submitForm({ arguments: "{broken" });
  await preview.click("#raw");
  assert.equal(await getRawArguments(), "{broken");
  assert.doesNotMatch(await preview.getText("#wire"), /tools\/call/);

  await preview.submitForm({ arguments: '{"city": "Oslo", "breakfast": "maybe"}' });
  await preview.waitForText("#output .failed", "breakfast");
});

test("a tool is found, filled in, called and inspected by keyboard alone", async () => {
  await using preview = await openEntry("hotel/tool/book");
  const { keyboard } = preview.page;
  await keyboard.type("/greet");
  for (const key of ["ArrowDown", "Enter"]) await keyboard.press(key);
  await keyboard.type("Ada\n");
  await preview.waitForText("#output", "Hello, Ada!");
  await preview.waitForText("#model-result", "Hello, Ada!");

  await tabTo(preview.page, "#wire details:last-child summary");
  await keyboard.press("Enter");
  await preview.waitForText(
    "#wire details[open]",
    /tools\/call greet[\d.]+ ms.*Request.*"Ada".*Response.*Hello, Ada!/s,
  );
});

test("the switches and the inspector's tabs are reached by Tab and set by arrow keys", async () => {
  await using preview = await openEntry("hotel/tool/book");
  const { page } = preview;
  const getCheckedValues = () =>
    page.$$eval("[type=radio]:checked", (radios) => radios.map((radio) => radio.value));
  assert.deepEqual(await getCheckedValues(), ["inline", "chat", "light", "wire"]);
  for (const group of ["mode", "width", "theme", "tab"]) {
    await tabTo(page, `[name=${group}]`);
    await page.keyboard.press("ArrowRight");
  }
  assert.deepEqual(await getCheckedValues(), ["fullscreen", "wide", "dark", "logs"]);
});

test("the page does not overflow at a phone's width", async () => {
  await using preview = await openEntry("hotel/tool/book");
  await preview.page.setViewport({ width: 380, height: 800 });
  assert.equal(await preview.page.evaluate(() => document.documentElement.scrollWidth), 380);
});

test("every call gets a fresh instance", async () => {
  const client = server.connect();
  assert.deepEqual(
    [
      getResultText(await client.call("probe_count")),
      getResultText(await client.call("probe_count")),
    ],
    ["1", "1"],
  );
});

test("an elicitation is shown as a form, which can be accepted or declined", async () => {
  await using preview = await openEntry("tour-rust/tool/ask");
  await preview.submitForm();
  await preview.waitForText("dialog[open]", "Who are you?");
  await preview.page.keyboard.type("Grace\n");
  await preview.waitForText("#output", "Welcome, Grace!");

  await preview.submitForm();
  await preview.click("dialog[open] [value=decline]");
  await preview.waitForText("#output", "No answer");
});

test("progress is shown while a call runs, and the app's log beside it", async () => {
  await using preview = await openEntry("tour-rust/tool/count");
  await preview.page.$eval("#progress", (progress) => {
    window.shown = [];
    const recordChanges = (changes) =>
      window.shown.push(
        ...changes.flatMap((change) => [...change.addedNodes].map((node) => node.textContent)),
      );
    new MutationObserver(recordChanges).observe(progress, { childList: true });
  });
  await preview.submitForm({ to: "3" });
  await preview.waitForText("#output", "done");
  assert.ok((await preview.page.evaluate("shown")).includes("3 of 3 · step 3"));
  await preview.waitForText("#logs", /tour-rust counted to 3/);
});

test("cancel closes the call's connection", async () => {
  await using preview = await openEntry("probe/tool/sleep");
  const closed = new Promise((resolve) => preview.page.once("requestfailed", resolve));
  await preview.submitForm({ ms: "600000" });
  await preview.click("#cancel");
  assert.equal((await closed).headers()["mcp-name"], "sleep");
  await preview.waitForText("#output", "Cancelled.");
});

test("a denial is listed as a problem, with the grant that would allow it", async (t) => {
  const { origin, paths } = await startOtherOrigin(t);
  await using preview = await openEntry("probe/tool/fetch");
  await preview.submitForm({ url: origin });
  assert.match(await preview.waitForText("#problems", origin), /denial.*allow\.http/s);
  assert.deepEqual(paths, []);
});

test("prompts, resources and templates can be tried", async () => {
  await using preview = await openEntry("tour-rust/prompt/review");
  await preview.submitForm({ topic: "the plan" });
  await preview.waitForText("#output", "userReview the plan.");

  await preview.selectEntry("tour-rust/resource/tour://about");
  await preview.waitForText("#output", "A tour of the SDK");

  await server.connect().call("tour-rust_put", {
    bucket: "app",
    key: "a b",
    value: "12345",
  });
  await preview.selectEntry("tour-rust/resource/tour://notes/{id}");
  await preview.submitForm({ id: "a b" });
  await preview.waitForText("#output", "tour://notes/a%20b5 bytes of application/octet-stream");
});

test("the client configuration snippets connect to these apps", async () => {
  await using preview = await openEntry();
  await preview.click("#open-connect");
  const [claudeCode, claudeDesktop, vsCode, cursor, url, headerLine] = (
    await preview.getText("#connect[open] pre")
  ).split("\n");
  const headers = { Authorization: `Bearer ${server.token}` };
  assert.equal(url, `${server.origin}/mcp`);
  assert.equal(headerLine, `Authorization: ${headers.Authorization}`);
  assert.equal(
    claudeCode,
    `claude mcp add --transport http wasmpane ${url} --header "${headerLine}"`,
  );
  assert.deepEqual(JSON.parse(vsCode), { servers: { wasmpane: { type: "http", url, headers } } });
  assert.deepEqual(JSON.parse(cursor), { mcpServers: { wasmpane: { url, headers } } });

  const { command, args } = JSON.parse(claudeDesktop).mcpServers.wasmpane;
  await using desktop = startProcess(command, args, { cwd: createTempDir() });
  assert.deepEqual(
    await new StdioClient(desktop, {}).listTools(),
    await new HttpClient(url, { token: server.token }).listTools(),
  );
});
