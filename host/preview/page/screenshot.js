// The page behind `wasmpane call --screenshot`: it shows one view with a given result.

/** @import { McpUiTheme } from "@modelcontextprotocol/ext-apps" */
/** @import { JsonObject, LogEntry, TrafficObserver, UiTool } from "./types.js" */
import { buildHostStyles } from "./host-styles.js";
import { McpClient } from "./mcp.js";
import { fetchPageSetup } from "./token.js";
import { ViewHost } from "./view-host.js";
import { readView } from "./view-requests.js";

/** A view counts as rendered when it has sent no message for this long. */
const IDLE_PERIOD_MS = 500;
/** A view that polls or animates is never idle, so it is captured after this long. */
const IDLE_TIMEOUT_MS = 5000;

/** @type {ViewHost} */
let view;
/** @type {LogEntry[]} */
const problems = [];

/**
 * Shows the view, and returns the result of `measureView`.
 * @param {string} app
 * @param {object} request See `ScreenshotRequest` in screenshot.rs.
 * @param {string} request.tool
 * @param {JsonObject} request.input
 * @param {JsonObject} request.result
 * @param {McpUiTheme} request.theme
 * @param {number} request.width
 */
export async function renderView(app, { tool: name, input, result, theme, width }) {
  /** @type {TrafficObserver} */
  const observer = {
    recordNotification() {},
    recordRequest: () => () => {},
    recordLog: (entry) => entry.hint && problems.push(entry),
  };
  const { version, proxyOrigin } = await fetchPageSetup();
  const client = new McpClient(version, observer);
  /** @type {UiTool[]} */
  const tools = await client.listAllPages("tools/list", "tools");
  const tool = tools.find((listed) => listed.name === name);
  const uri = tool?._meta?.ui?.resourceUri;
  if (!tool || !uri) {
    throw new Error(`${name} has no view to take a screenshot of; call a tool that has one`);
  }

  document.documentElement.dataset.theme = theme;
  view = new ViewHost(await readView(client, app, uri), tool, input, {
    proxyOrigin,
    client,
    observer,
    getTools: () => tools,
    getContext: () => ({
      theme,
      styles: buildHostStyles(theme),
      displayMode: "inline",
      containerDimensions: { width },
    }),
    setAvailableModes() {},
  });
  document.body.append(view.frame);
  view.sendToolResult(result);
  await view.started;
  return measureView();
}

/**
 * Waits until the view stops sending requests and resizing. Returns its height in pixels, and the
 * problems since the previous call.
 */
export async function measureView() {
  await Promise.race([waitUntilIdle(), sleep(IDLE_TIMEOUT_MS)]);
  const reported = problems.splice(0).map(({ message, hint }) => `${message}. ${hint}`);
  return { height: view.frame.offsetHeight, problems: reported };
}

async function waitUntilIdle() {
  let periodStart;
  do {
    periodStart = performance.now();
    // On a loaded machine, a view that sends nothing may not have started yet.
    await view.waitUntilProcessed();
    await sleep(IDLE_PERIOD_MS);
  } while (view.isBusy || view.lastActivityTime > periodStart);
}

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
