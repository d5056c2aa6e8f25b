// Starts `wasmpane dev`, and drives its page as a user would.

import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";

import { BROWSER_TIMEOUT_MS } from "../support/browser.mjs";
import {
  HttpClient,
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  createTempDir,
  packApp,
  startProcess,
  waitUntil,
} from "../support/index.mjs";

const HELPER_TAG = '<script src="wasmpane.js"></script>';

/**
 * Starts `wasmpane dev` and waits for its address. Returns the process, with the printed `url`, its
 * `origin` and `token`, and `connect(path)`, which creates an MCP client that has the token.
 */
export async function startDevServer(args = [], { cwd = createTempDir() } = {}) {
  const process = startProcess(
    WASMPANE_BINARY,
    ["dev", ...args, "--port", "0", "--data-dir", createTempDir()],
    { cwd },
  );
  const [url] = await process.waitUntil(
    () => process.stdout.match(/http:\/\/\S+/),
    "the preview's address",
  );
  const { origin, searchParams } = new URL(url);
  const token = searchParams.get("token");
  const connect = (path = "/mcp") => new HttpClient(origin + path, { token });
  return Object.assign(process, { url, origin, token, connect });
}

/** Starts `wasmpane dev` as `make demo` does. */
export const startDemoServer = () =>
  startDevServer(["--config", join(REPOSITORY_ROOT, "examples/wasmpane.toml")]);

/** Returns the files of an app whose one tool, `show`, has `body` as its view. */
export function createViewAppFiles(body, { ui, tool, tools = [] } = {}) {
  const showTool = {
    name: "show",
    description: "Shows the view.",
    inputSchema: { type: "object" },
    annotations: { readOnlyHint: true },
    _meta: { ui: { resourceUri: "ui://test/view" } },
    ...tool,
  };
  const resources = [{ uri: "ui://test/view", name: "View", file: "view.html", _meta: { ui } }];
  return {
    "app.json": { tools: [showTool, ...tools], resources },
    "view.html": `<!doctype html><body style="margin: 0">${HELPER_TAG}${body}`,
  };
}

/** Packs the result of `createViewAppFiles` as the app `name`. */
export function packViewApp(name, body, options) {
  const { "app.json": manifest, ...files } = createViewAppFiles(body, options);
  return packApp(name, manifest, files);
}

/** Starts a server on a separate origin, which records the requested `paths`. */
export async function startOtherOrigin(t) {
  const paths = [];
  const server = createServer((request, response) => {
    paths.push(request.url);
    response
      .writeHead(200, { "Access-Control-Allow-Origin": "*", Connection: "close" })
      .end("reached");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return { origin: `http://127.0.0.1:${server.address().port}`, paths };
}

/** Opens the preview at `url`, on the entry `key` (`app/kind/name`) if one is given. */
export async function openPreview(browser, url, key = "") {
  const page = await browser.newPage();
  page.setDefaultTimeout(BROWSER_TIMEOUT_MS);
  await page.setViewport({ width: 1440, height: 900 });
  await page.goto(`${url}#${key}`);
  const preview = new PreviewPage(page);
  await preview.waitForText("#entries", /./);
  return preview;
}

class PreviewPage {
  constructor(page) {
    this.page = page;
  }

  [Symbol.asyncDispose]() {
    return this.page.close();
  }

  click(selector) {
    return this.page.locator(selector).click();
  }

  selectEntry(key) {
    return this.click(`.entry[value="${key}"]`);
  }

  /** Fills in the form and submits it. */
  async submitForm(values = {}) {
    for (const [name, value] of Object.entries(values)) {
      await this.page.locator(`#request [name="${name}"]`).fill(value);
    }
    await this.click("#run");
  }

  getText(selector) {
    return this.page.$$eval(selector, (elements) =>
      elements.map((item) => item.textContent).join("\n"),
    );
  }

  /** Waits until the text at `selector` matches or contains `expected`, and returns it. */
  async waitForText(selector, expected) {
    let text;
    const isMatch = async () => {
      text = await this.getText(selector);
      return typeof expected === "string" ? text.includes(expected) : expected.test(text);
    };
    await waitUntil(
      isMatch,
      () => `${expected} in ${selector}, which has: ${text}`,
      BROWSER_TIMEOUT_MS,
    );
    return text;
  }

  /** Returns the view's frame, once it has an element at `selector`. It may be inside a relay. */
  waitForView(selector) {
    const findFrame = async () => {
      const proxy = await (await this.page.$("#view iframe:not([hidden])"))?.contentFrame();
      for (let frame = proxy?.childFrames()[0]; frame; frame = frame.childFrames()[0]) {
        if (await frame.$(selector)) return frame;
      }
    };
    // A frame can be detached during the search.
    return waitUntil(
      () => findFrame().catch(() => null),
      `${selector} in the view`,
      BROWSER_TIMEOUT_MS,
    );
  }

  /**
   * Waits for the page's next `tools/call` of `name`, and returns the request merged with its
   * response.
   */
  async waitForCall(name) {
    const response = await this.page.waitForResponse(
      (item) => item.request().headers()["mcp-name"] === name,
    );
    return { ...JSON.parse(await response.request().fetchPostData()), ...(await response.json()) };
  }
}
