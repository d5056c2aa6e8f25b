// MCP over Streamable HTTP. It uses `node:http`, because `fetch` will not send a `Host` of our
// choosing.

import { request } from "node:http";
import { finished } from "node:stream/promises";

import { BaseClient, MODERN_VERSION } from "./mcp.mjs";
import { waitUntil } from "./wait.mjs";

/** A response whose body may still be arriving. */
class StreamingResponse {
  text = "";
  ended = false;

  constructor(incoming) {
    this.status = incoming.statusCode;
    this.headers = incoming.headers;
    this.close = () => incoming.destroy();
    incoming.setEncoding("utf8").on("data", (text) => (this.text += text));
    const markEnded = () => Object.assign(this, { ended: true });
    this.done = finished(incoming).then(markEnded, markEnded);
  }

  get json() {
    return JSON.parse(this.text);
  }

  /** The JSON-RPC messages so far, from an event stream or a plain body. */
  get messages() {
    if (!this.headers["content-type"]?.startsWith("text/event-stream")) {
      return this.ended ? [this.json].flat() : [];
    }
    return Array.from(this.text.matchAll(/^data: ?(.+)\n/gm), ([, data]) => JSON.parse(data));
  }

  /** Waits for a message that `matcher`, a method name or a predicate, selects. */
  waitForMessage(matcher) {
    const isMatch = typeof matcher === "string" ? (message) => message.method === matcher : matcher;
    return waitUntil(() => {
      const found = this.messages.find(isMatch);
      if (!found && this.ended) {
        throw new Error(`the response ended without ${matcher}: ${this.status} ${this.text}`);
      }
      return found;
    }, String(matcher));
  }
}

/**
 * Sends one request, omitting headers set to `undefined`. With `stream`, it returns as soon as the
 * response headers arrive.
 */
export async function sendHttpRequest(
  url,
  { method = "GET", headers = {}, body, signal, stream = false } = {},
) {
  const definedHeaders = Object.fromEntries(
    Object.entries(headers).filter(([, value]) => value !== undefined),
  );
  const response = await new Promise((resolve, reject) => {
    request(url, { method, headers: definedHeaders, signal, agent: false }, (incoming) =>
      resolve(new StreamingResponse(incoming)),
    )
      .on("error", reject)
      .end(body);
  });
  return stream ? response : response.done;
}

function encodeHeaderValue(text) {
  return /^[!-~]*$/.test(text) ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** Options: `version`, `capabilities`, `token`, and `headers` (in lower case) for every request. */
export class HttpClient extends BaseClient {
  constructor(url, { token, headers, ...options } = {}) {
    super(options);
    this.url = url;
    this.headers = { authorization: token && `Bearer ${token}`, ...headers };
  }

  /**
   * Posts a message, or raw text, with the headers that it needs. The options are those of
   * `sendHttpRequest`, and take precedence.
   */
  async post(message, { headers, ...options } = {}) {
    const name = message.params?.name ?? message.params?.uri;
    const routingHeaders = {
      "mcp-method": message.method,
      "mcp-name": name && encodeHeaderValue(String(name)),
    };
    const response = await sendHttpRequest(this.url, {
      method: "POST",
      body: typeof message === "string" ? message : JSON.stringify(message),
      headers: {
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": message.method === "initialize" ? undefined : this.version,
        ...(this.version === MODERN_VERSION && routingHeaders),
        ...this.headers,
        ...headers,
      },
      ...options,
    });
    this.headers["mcp-session-id"] ??= response.headers["mcp-session-id"];
    return response;
  }

  /** Sends a request, and returns its response while the body is still streaming. */
  openStream(method, params) {
    return this.post(this.buildRequest(method, params), { stream: true });
  }

  /** Opens a legacy session's stream of notifications. */
  openEventStream() {
    return this.post("", { method: "GET", stream: true });
  }

  notify(method, params) {
    return this.post({ jsonrpc: "2.0", method, params });
  }

  async exchange(message) {
    const response = await this.post(message);
    const reply =
      /json|event-stream/.test(response.headers["content-type"]) && response.messages.at(-1);
    if (reply?.jsonrpc) return reply;
    throw Object.assign(new Error(`HTTP ${response.status}: ${response.text}`), {
      status: response.status,
    });
  }
}
