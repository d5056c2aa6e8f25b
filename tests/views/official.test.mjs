// The official example views, unchanged and side by side on one endpoint, in a host built on the
// official AppBridge.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { PNG } from "pngjs";

import { launchBrowser } from "../support/browser.mjs";
import { getResultText, startServer, waitUntil } from "../support/index.mjs";
import { packOfficialApp } from "../support/official.mjs";
import { openHost } from "./host/index.mjs";

const BASIC_APP_NAMES = ["basic-vanillajs", "basic-react"];
const officialApps = await Promise.all([...BASIC_APP_NAMES, "system-monitor"].map(packOfficialApp));
const server = await startServer({ apps: officialApps.map(({ path }) => path) });
const getResults = (name) =>
  officialApps.find((app) => app.name === name).tools.map((tool) => tool.result);
const getTimeText = (name) => getResultText(getResults(name)[0]);
const browser = await launchBrowser();
after(() => browser.close());

const waitForViewText = (view, text) =>
  waitUntil(() => view.evaluate((text) => document.body.innerText.includes(text), text), text);

for (const sameOrigin of [true, false]) {
  describe(`${sameOrigin ? "with" : "without"} allow-same-origin`, () => {
    test("two views with the same tool name and URI each reach their own app", async (t) => {
      const host = await openHost(t, browser, server, { sameOrigin });
      const views = [];
      for (const name of BASIC_APP_NAMES) views.push(await host.showView(`${name}_get-time`));

      for (const [index, name] of BASIC_APP_NAMES.entries()) {
        const view = views[index];
        await waitForViewText(view, getTimeText(name));
        await view.frame.$eval("button", (button) => button.click());
        const call = await waitUntil(() => host.forwarded[index]);
        assert.equal(call.params.name, `${name}_get-time`);
        assert.equal(call.params._meta["dev.wasmpane/app"], name);
      }
    });

    test("system-monitor polls its app-only tool", async (t) => {
      const host = await openHost(t, browser, server, { sameOrigin });
      const { usedPercent } = getResults("system-monitor")[1].structuredContent.memory;
      const view = await host.showView("get-system-info");
      await waitUntil(() =>
        view.frame.$eval(
          "#memory-percent",
          (element, used) => element.textContent === `${used}%`,
          usedPercent,
        ),
      );
      await waitUntil(() => host.forwarded.length >= 2);
      assert.ok(host.forwarded.every(({ params }) => params.name === "poll-system-stats"));
    });
  });
}

async function prepareScreenshot(t, client, tool, theme) {
  const host = await openHost(t, browser, client, { theme });
  const view = await host.showView(tool);
  await waitForViewText(view, getResultText(await client.call(tool)));
  await waitUntil(async () => {
    const [frame, content] = await view.evaluate(() => [
      innerHeight,
      document.documentElement.offsetHeight,
    ]);
    return frame > 100 && Math.abs(frame - content) <= 1;
  }, "the frame's height to match the view's");
  return async () => {
    await host.page.bringToFront();
    return PNG.sync.read(Buffer.from(await view.element.screenshot()));
  };
}

for (const theme of ["light", "dark"]) {
  for (const name of BASIC_APP_NAMES) {
    test(`wrapped, ${name} keeps its height and every pixel in the ${theme} theme`, async (t) => {
      const capturePlain = await prepareScreenshot(
        t,
        await server.connect({ path: `/apps/${name}/mcp` }),
        "get-time",
        theme,
      );
      const captureWrapped = await prepareScreenshot(t, server, `${name}_get-time`, theme);
      // Frames in other processes paint asynchronously, so an early screenshot may show a partly
      // rendered view.
      await waitUntil(async () => {
        const expected = await capturePlain();
        const actual = await captureWrapped();
        return actual.height === expected.height && actual.data.equals(expected.data);
      }, "the two screenshots to be the same");
    });
  }
}
