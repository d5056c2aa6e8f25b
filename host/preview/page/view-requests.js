// Validates a view's requests to the server and the browser, with the rules that chat clients
// apply.

/** @import { ReadResourceResult } from "@modelcontextprotocol/client" */
/** @import { McpClient, RequestOptions } from "./mcp.js" */
/** @import { JsonObject, JsonSchema, UiTool, ViewSource } from "./types.js" */
import { isVisibleTo } from "./entries.js";
import { RpcError } from "./mcp.js";

const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;

const FORWARDED_METHODS = [
  "resources/read",
  "resources/list",
  "resources/templates/list",
  "prompts/list",
];

/**
 * The error for a request that every client would reject. `hint` tells the author how to fix it.
 */
export class ViewRequestError extends RpcError {
  /**
   * @param {number} code
   * @param {string} message
   * @param {string} hint
   */
  constructor(code, message, hint) {
    super(code, message);
    this.hint = hint;
  }
}

/**
 * Forwards a view's MCP request to the server.
 * @param {{ client: McpClient, getTools: () => UiTool[] }} server
 * @param {string} method
 * @param {JsonObject} params
 * @param {RequestOptions} options
 */
export async function forwardRequest({ client, getTools }, method, params, options) {
  if (FORWARDED_METHODS.includes(method)) return client.sendRequest(method, params, options);
  if (method === "tools/list") {
    return { tools: getTools().filter((tool) => isVisibleTo(tool, "app")) };
  }
  if (method !== "tools/call") {
    const hint = "Use only what `hostCapabilities` offers in the response to ui/initialize.";
    throw new ViewRequestError(
      METHOD_NOT_FOUND,
      `The view sent ${method}, which this host does not serve`,
      hint,
    );
  }
  const tool = getTools().find(({ name }) => name === params.name);
  if (!tool) {
    const hint = "Declare the tool, or correct its name in the view.";
    throw new ViewRequestError(
      INVALID_PARAMS,
      `The view called ${params.name}, which is not listed`,
      hint,
    );
  }
  if (!isVisibleTo(tool, "app")) {
    const hint = 'Add "app" to the tool’s visibility.';
    throw new ViewRequestError(
      INVALID_PARAMS,
      `The view called ${tool.name}, which is not visible to views`,
      hint,
    );
  }
  return client.sendRequest(method, params, {
    ...options,
    schema: /** @type {JsonSchema} */ (tool.inputSchema),
  });
}

/**
 * @param {McpClient} client
 * @param {string} app
 * @param {string} uri
 * @param {AbortSignal} [signal]
 * @returns {Promise<ViewSource>}
 */
export async function readView(client, app, uri, signal) {
  const [view] = /** @type {ReadResourceResult} */ (
    await client.sendRequest("resources/read", { uri }, { signal })
  ).contents;
  if (!view) throw new Error(`${uri} has no contents`);
  const decodeBase64 = (/** @type {string} */ blob) =>
    Uint8Array.from(atob(blob), (byte) => byte.charCodeAt(0));
  const html = "text" in view ? view.text : new TextDecoder().decode(decodeBase64(view.blob));
  return { app, uri, html, policy: view._meta?.ui ?? {} };
}

/**
 * Returns `url` if it is an HTTP(S) URL, and throws otherwise. A `javascript:` URL would run with
 * this page's origin.
 * @param {unknown} url
 */
export function validateWebLink(url) {
  const link = URL.parse(String(url));
  if (link && ["http:", "https:"].includes(link.protocol)) return link.href;
  throw new ViewRequestError(
    INVALID_PARAMS,
    `The app asked to open ${url}`,
    "Link only to http or https addresses.",
  );
}
