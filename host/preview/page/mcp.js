// A client of this origin's /mcp endpoint, for protocol version 2026-07-28.

/** @import { JsonObject, JsonRpcMessage, JsonSchema, TrafficObserver } from "./types.js" */
import { getErrorMessage } from "./dom.js";
import { AUTHORIZATION } from "./token.js";

const PROTOCOL_VERSION = "2026-07-28";
const MCP_KEY_PREFIX = "io.modelcontextprotocol/";
const INTERNAL_ERROR = -32603;

/**
 * @typedef {object} RequestOptions
 * @property {AbortSignal} [signal] Aborting closes the connection, which cancels the request.
 * @property {(progress: JsonObject) => void} [onProgress]
 * @property {JsonSchema} [schema] The tool's input schema, whose `x-mcp-header` keywords name the
 *   arguments that are also sent as headers.
 */

/**
 * @typedef {(params: JsonObject, signal?: AbortSignal) => Promise<JsonObject>} ElicitationHandler
 */

/** An error response, from the server or to a view. */
export class RpcError extends Error {
  /**
   * @param {number} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }

  /**
   * Converts any thrown value to the `error` member of a response.
   * @param {unknown} error
   */
  static toErrorObject(error) {
    return {
      code: error instanceof RpcError ? error.code : INTERNAL_ERROR,
      message: getErrorMessage(error),
    };
  }
}

export class McpClient {
  #nextId = 1;
  #observer;
  #elicitationHandler;
  #requestMeta;

  /**
   * @param {string} version
   * @param {TrafficObserver} observer
   * @param {ElicitationHandler} [elicitationHandler] Requests input from the user. Without it, the
   *   client does not declare the elicitation capability.
   */
  constructor(version, observer, elicitationHandler) {
    this.info = { name: "wasmpane-preview", version };
    this.#observer = observer;
    this.#elicitationHandler = elicitationHandler;
    this.#requestMeta = {
      [`${MCP_KEY_PREFIX}protocolVersion`]: PROTOCOL_VERSION,
      [`${MCP_KEY_PREFIX}clientInfo`]: this.info,
      [`${MCP_KEY_PREFIX}clientCapabilities`]: {
        elicitation: elicitationHandler && { form: {}, url: {} },
        extensions: { [`${MCP_KEY_PREFIX}ui`]: { mimeTypes: ["text/html;profile=mcp-app"] } },
      },
    };
  }

  /**
   * Sends a request, and retries it with the user's input responses while the result is
   * `input_required`.
   * @param {string} method
   * @param {JsonObject} params
   * @param {RequestOptions} options
   * @returns {Promise<JsonObject>}
   */
  async sendRequest(method, params = {}, options = {}) {
    let result = await this.#sendOnce(method, params, options);
    while (result.resultType === "input_required") {
      const inputResponses = [];
      for (const [key, inputRequest] of Object.entries(result.inputRequests ?? {})) {
        inputResponses.push([
          key,
          await this.#elicitationHandler?.(inputRequest.params, options.signal),
        ]);
      }
      const retryParams = {
        ...params,
        inputResponses: Object.fromEntries(inputResponses),
        requestState: result.requestState,
      };
      result = await this.#sendOnce(method, retryParams, options);
    }
    return result;
  }

  /**
   * Returns the items of every page of a list method.
   * @template Item
   * @param {string} method
   * @param {string} key The field of the result that holds the items.
   * @returns {Promise<Item[]>}
   */
  async listAllPages(method, key) {
    const items = [];
    let cursor;
    do {
      const page = await this.sendRequest(method, { cursor });
      items.push(.../** @type {Item[]} */ (page[key]));
      cursor = page.nextCursor;
    } while (cursor !== undefined);
    return items;
  }

  /**
   * @param {string} method
   * @param {JsonObject} params
   * @param {RequestOptions} options
   */
  async #sendOnce(method, params, options) {
    const id = this.#nextId++;
    const _meta = {
      .../** @type {JsonObject} */ (params._meta),
      ...this.#requestMeta,
      progressToken: options.onProgress && id,
    };
    const request = { jsonrpc: "2.0", id, method, params: { ...params, _meta } };
    const recordResponse = this.#observer.recordRequest("host → server", request);
    const response = await this.#postRequest(request, options).catch(
      (error) =>
        /** @type {JsonRpcMessage} */ ({
          error: RpcError.toErrorObject(options.signal?.aborted ? "Cancelled" : error),
        }),
    );
    recordResponse(response);
    if (response.error) throw new RpcError(response.error.code, response.error.message);
    return response.result ?? {};
  }

  /**
   * @param {{ method: string, params: JsonObject }} request
   * @param {RequestOptions} options
   * @returns {Promise<JsonRpcMessage>}
   */
  async #postRequest(request, { signal, onProgress, schema }) {
    const { name, uri, arguments: toolArguments } = request.params;
    const headers = [
      ["Accept", "application/json, text/event-stream"],
      ["Authorization", AUTHORIZATION],
      ["Content-Type", "application/json"],
      ["MCP-Protocol-Version", PROTOCOL_VERSION],
      ["Mcp-Method", request.method],
      ...encodeHeader("Mcp-Name", name ?? uri),
      ...encodeParameterHeaders(schema, toolArguments),
    ];
    const body = JSON.stringify(request);
    const reply = await fetch("/mcp", {
      method: "POST",
      headers: Object.fromEntries(headers),
      body,
      signal,
    });
    const type = reply.headers.get("Content-Type") ?? "";
    if (type.startsWith("application/json")) return reply.json();
    if (!type.startsWith("text/event-stream") || !reply.body) {
      throw new Error(`HTTP ${reply.status}: ${await reply.text()}`);
    }
    for await (const message of readEventStream(reply.body)) {
      if (!message.method) return message;
      this.#observer.recordNotification("server → host", message);
      if (message.method === "notifications/progress") onProgress?.(message.params ?? {});
    }
    throw new Error("The server closed the connection without a response");
  }
}

/**
 * Returns a list of one header for `value`, or an empty list if `value` is absent. A value with
 * characters outside a safe subset of ASCII is base64-encoded.
 * @param {string} name
 * @param {unknown} value
 */
function encodeHeader(name, value) {
  if (value === undefined || value === null) return [];
  const text = String(value);
  if (/^[\w:/.-]+$/.test(text)) return [[name, text]];
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte));
  return [[name, `=?base64?${btoa(bytes.join(""))}?=`]];
}

/**
 * @param {JsonSchema | undefined} schema
 * @param {unknown} value
 * @returns {string[][]}
 */
function encodeParameterHeaders(schema, value) {
  if (schema?.["x-mcp-header"]) return encodeHeader(`Mcp-Param-${schema["x-mcp-header"]}`, value);
  return Object.entries(schema?.properties ?? {}).flatMap(([name, property]) =>
    encodeParameterHeaders(property, Object(value)[name]),
  );
}

/**
 * Yields the messages of a server-sent event stream. The server writes each on one `data:` line.
 * @param {ReadableStream<Uint8Array<ArrayBuffer>>} body
 * @returns {AsyncGenerator<JsonRpcMessage>}
 */
async function* readEventStream(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}
