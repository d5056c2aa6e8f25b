// An independent browser host, which shows that views work outside the preview. It enforces nothing
// itself.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

import { buildSync } from "esbuild";

import { openPage } from "../../support/browser.mjs";
import { REPOSITORY_ROOT, waitUntil } from "../../support/index.mjs";

/** The policy that the specification gives a view that declares none. */
const CSP =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; " +
  "img-src 'self' data:; connect-src 'none'; frame-src 'none'; base-uri 'self'";

/**
 * The background differs from the default canvas color in both themes, so an opaque frame is
 * visible in a screenshot.
 */
const PAGE_HTML = `<!doctype html>
  <style>
    body { margin: 0; background: light-dark(#f4efe6, #262a33) }
    iframe { display: block; width: 100%; height: 100px; border: 0 }
  </style>
  <script type="module" src="/page.js"></script>`;
const PROXY_HTML = readFileSync(join(import.meta.dirname, "proxy.html"));
const entryPoints = [join(import.meta.dirname, "page.mjs")];
const BUNDLE = buildSync({ entryPoints, bundle: true, minify: true, format: "esm", write: false })
  .outputFiles[0].text;

/** Returns a view that uses the helper, and stores its tool's result in `window.result`. */
export function buildHelperView(body = "") {
  const helper = readFileSync(join(REPOSITORY_ROOT, "guests/view/wasmpane.js"), "utf8");
  const script = "wasmpane.onResult((result) => (window.result = result))";
  return `<!doctype html><script>${helper}; ${script}</script>${body}`;
}

async function startHttpServer(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * Opens the host on the server of `client`. `sameOrigin` gives views the origin of the host's proxy
 * page.
 */
export async function openHost(
  t,
  browser,
  client,
  { sameOrigin = true, theme = "light", csp = CSP } = {},
) {
  /** The requests from views that were forwarded to the server. */
  const forwarded = [];
  const origin = await startHttpServer(t, async (request, response) => {
    const sendResponse = (type, body) =>
      response.setHeader("content-type", `${type}; charset=utf-8`).end(body);
    if (request.url === "/page.js") return sendResponse("text/javascript", BUNDLE);
    if (request.url !== "/rpc") return sendResponse("text/html", PAGE_HTML);
    const { method, params } = await json(request);
    forwarded.push({ method, params });
    sendResponse(
      "application/json",
      JSON.stringify(await client.exchange(client.buildRequest(method, params))),
    );
  });
  const proxy = await startHttpServer(t, (_, response) => {
    response
      .writeHead(200, {
        "content-type": "text/html; charset=utf-8",
        "content-security-policy": csp,
      })
      .end(PROXY_HTML);
  });
  const page = await openPage(t, browser);
  await page.goto(origin);

  /**
   * Calls a tool and shows its view, or else `html`. Returns the view's innermost frame, as
   * `frame`, `evaluate` to run a script there, and the host's `element` for it.
   */
  async function showView(name, { html } = {}) {
    const tool = (await client.listTools()).find((listed) => listed.name === name);
    html ??= (await client.read(tool._meta.ui.resourceUri)).text;
    const sandbox = `allow-scripts allow-forms${sameOrigin ? " allow-same-origin" : ""}`;
    const result = await client.call(name);
    await page.evaluate((view) => window.mount(view), {
      proxy,
      html,
      sandbox,
      tool,
      result,
      theme,
    });
    const element = await page.$("iframe:last-of-type");
    const depth = html.includes("wasmpane-view") ? 2 : 1;
    const findFrame = async () => {
      let frame = await element.contentFrame();
      for (let level = 0; level < depth; level++) frame = frame?.childFrames()[0];
      return frame;
    };
    const frame = await waitUntil(findFrame, "the view's frame");
    return { element, frame, findFrame, evaluate: (...script) => frame.evaluate(...script) };
  }
  return {
    page,
    proxy,
    forwarded,
    showView,
    getServedRequests: () => page.evaluate(() => window.served),
  };
}
