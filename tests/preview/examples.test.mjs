// The examples in the preview, as `make demo` serves them. The weather needs the network, and has
// tests of its own.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launchBrowser } from "../support/browser.mjs";
import { REPOSITORY_ROOT } from "../support/index.mjs";
import { openPreview, startDemoServer } from "./preview.mjs";

const server = await startDemoServer();
const browser = await launchBrowser();
after(() => browser.close());
const preview = await openPreview(browser, server.url);

test("the printed URL lists every example", async () => {
  assert.equal(server.stdout, `Preview: ${server.url}\n`);
  // `embed` is a program that embeds the host, not an app.
  const exampleDirectories = readdirSync(join(REPOSITORY_ROOT, "examples"), {
    withFileTypes: true,
  }).filter((entry) => entry.isDirectory() && entry.name !== "embed");
  const apps = await preview.page.$$eval("#entries h2", (headings) =>
    headings.map((heading) => heading.firstChild.data),
  );
  assert.deepEqual(apps, exampleDirectories.map((directory) => directory.name).sort());
});

test("every SDK serves a view file verbatim, so the preview can hot-reload it", async () => {
  const readRepositoryFile = (path) => readFileSync(join(REPOSITORY_ROOT, path), "utf8");
  const helper = `<script>${readRepositoryFile("guests/view/wasmpane.js")}</script>`;
  for (const name of ["board", "csv-stats", "fractal", "text-diff"]) {
    const { text } = await server.connect(`/apps/${name}/mcp`).read(`ui://${name}/view`);
    assert.equal(
      text.replace(helper, '<script src="wasmpane.js"></script>'),
      readRepositoryFile(`examples/${name}/view.html`),
    );
  }
});

for (const [key, renderedSelector, buttonSelector, changedSelector] of [
  ["board/tool/show_board", "#doing li", "#doing li button", "::-p-text(1 of 5 done)"],
  ["clock/tool/get_time", "#zone::-p-text(UTC)"],
  ["csv-stats/tool/summarize_csv", "figure.histogram .bar"],
  ["fractal/tool/draw_mandelbrot", "footer::-p-text(at 1×)", "#in", "footer::-p-text(at 4×)"],
  ["moon/tool/moon_phase", "li:nth-child(28) svg"],
  ["text-diff/tool/compare_texts", "mark::-p-text(discount)"],
]) {
  test(`${key} renders as soon as it is selected`, async () => {
    await preview.selectEntry(key);
    const view = await preview.waitForView(renderedSelector);
    if (buttonSelector) {
      await view.$eval(buttonSelector, (element) => element.click());
      await preview.waitForView(changedSelector);
    }
    assert.equal(await preview.getText("#problems"), "");
  });
}
