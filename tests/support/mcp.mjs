// A minimal, transport-independent MCP client. It does not alter messages, so tests see the wire
// format.

export const MODERN_VERSION = "2026-07-28";
export const LEGACY_VERSION = "2025-11-25";
/** The prefix of the protocol's own `_meta` keys. */
export const META_PREFIX = "io.modelcontextprotocol/";

const clientInfo = { name: "wasmpane-tests", version: "1.0.0" };

/** A JSON-RPC error, with its `code` and `data`. */
export class RpcError extends Error {
  constructor({ code, message, data }) {
    super(message);
    Object.assign(this, { code, data });
  }
}

/** Returns the text blocks of a tool result, joined by newlines. */
export function getResultText(result) {
  return result.content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

/**
 * A subclass supplies `exchange(message)`, which returns the response to a request, and
 * `notify(method, params)`.
 */
export class BaseClient {
  #lastId = 0;

  constructor({ version = MODERN_VERSION, capabilities = {} } = {}) {
    Object.assign(this, { version, capabilities });
  }

  /**
   * Builds a request with a new id, and with the `_meta` that the client's protocol version
   * requires.
   */
  buildRequest(method, params = {}) {
    const requiredMeta = {
      [`${META_PREFIX}protocolVersion`]: MODERN_VERSION,
      [`${META_PREFIX}clientCapabilities`]: this.capabilities,
    };
    const meta =
      this.version === MODERN_VERSION ? { _meta: { ...requiredMeta, ...params._meta } } : {};
    return { jsonrpc: "2.0", id: ++this.#lastId, method, params: { ...params, ...meta } };
  }

  /** Returns the result, or throws an `RpcError`. */
  async request(method, params) {
    const response = await this.exchange(this.buildRequest(method, params));
    if (response.error) throw new RpcError(response.error);
    return response.result;
  }

  /** Performs the legacy handshake, and returns the `initialize` result. */
  async initialize() {
    const { version: protocolVersion, capabilities } = this;
    const result = await this.request("initialize", { protocolVersion, capabilities, clientInfo });
    await this.notify("notifications/initialized");
    return result;
  }

  call(name, args = {}, params = {}) {
    return this.request("tools/call", { name, arguments: args, ...params });
  }

  /** Returns the first item of the contents of the resource `uri`. */
  async read(uri) {
    return (await this.request("resources/read", { uri })).contents[0];
  }

  listTools() {
    return this.#listAllPages("tools");
  }

  listResources() {
    return this.#listAllPages("resources");
  }

  listPrompts() {
    return this.#listAllPages("prompts");
  }

  async #listAllPages(kind, cursor) {
    const page = await this.request(`${kind}/list`, { cursor });
    return page.nextCursor === undefined
      ? page[kind]
      : [...page[kind], ...(await this.#listAllPages(kind, page.nextCursor))];
  }
}
