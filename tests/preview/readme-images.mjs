// Captures the README's screenshots of the preview. `make screenshot` runs this.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { launchBrowser } from "../support/browser.mjs";
import { REPOSITORY_ROOT } from "../support/index.mjs";
import { openPreview, startDemoServer } from "./preview.mjs";

/** Long enough for the board's transitions to end. */
const TRANSITION_DELAY_MS = 1500;

const imageDirectory = join(REPOSITORY_ROOT, "docs/images");
mkdirSync(imageDirectory, { recursive: true });

await using server = await startDemoServer();
await using browser = await launchBrowser();
await using preview = await openPreview(browser, server.url, "board/tool/show_board");
const { page } = preview;
await page.setViewport({ width: 1400, height: 880, deviceScaleFactor: 2 });

// A card is moved, so that the inspector shows a view's own call, and the model panel shows the
// view's context update.
const view = await preview.waitForView("#doing li");
await sleep(TRANSITION_DELAY_MS);
await view.focus("#doing li");
await page.keyboard.press("ArrowRight");
await preview.waitForText("#model-context", "done");

for (const theme of ["light", "dark"]) {
  await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: theme }]);
  await sleep(TRANSITION_DELAY_MS);
  await page.screenshot({ path: join(imageDirectory, `preview-${theme}.png`) });
}
