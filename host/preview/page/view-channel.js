// A view's frame on the sandbox origin, and the JSON-RPC connection to it over postMessage.

/** @import { JsonObject, JsonRpcMessage, TrafficObserver, ViewSource } from "./types.js" */
import { createElement } from "./dom.js";
import { RpcError } from "./mcp.js";

/** The sandbox flags that clients commonly allow. A view's `sandbox` can only remove flags. */
const DEFAULT_SANDBOX = "allow-scripts allow-same-origin allow-forms";

/** The permissions of MCP Apps, and their names in a frame's `allow` attribute. */
const PERMISSION_FEATURES = {
  camera: "camera",
  microphone: "microphone",
  geolocation: "geolocation",
  clipboardWrite: "clipboard-write",
};

/**
 * @typedef {object} MessageHandler
 * @property {(method: string, params: JsonObject, signal: AbortSignal) => Promise<JsonObject>}
 *   handleRequest
 * @property {(method: string, params: JsonObject) => void} handleNotification
 */

export class ViewChannel {
  #closed = new AbortController();
  #nextId = 1;
  /**
   * @type {Map<unknown, (response: JsonRpcMessage) => void>} Pending requests to the view, by ID.
   */
  #outgoingRequests = new Map();
  /** @type {Map<unknown, AbortController>} Pending requests from the view, by ID. */
  #incomingRequests = new Map();
  /**
   * @type {JsonObject | undefined} The view's HTML and policy, until they are sent to the proxy.
   */
  #resource;
  #proxyOrigin;
  #handler;
  #observer;

  /**
   * @param {ViewSource} source
   * @param {string} proxyOrigin
   * @param {MessageHandler} handler
   * @param {TrafficObserver} observer
   */
  constructor(
    { app, html, policy: { csp, permissions, sandbox } },
    proxyOrigin,
    handler,
    observer,
  ) {
    this.#proxyOrigin = proxyOrigin;
    this.#handler = handler;
    this.#observer = observer;
    const granted = Object.entries(PERMISSION_FEATURES).filter(
      ([permission]) => permissions && permission in permissions,
    );
    const allow = granted.map(([, feature]) => feature).join("; ");
    this.#resource = {
      html,
      csp,
      permissions,
      allow,
      sandbox: sandbox?.join(" ") ?? DEFAULT_SANDBOX,
    };
    const query = new URLSearchParams({ app, ...(csp && { csp: JSON.stringify(csp) }) });
    this.frame = createElement("iframe", {
      title: `The view of ${app}`,
      allow,
      src: `${proxyOrigin}/?${query}`,
    });
    this.frame.sandbox.value = DEFAULT_SANDBOX;
    window.addEventListener("message", (event) => this.#receiveMessage(event), {
      signal: this.#closed.signal,
    });
  }

  /** Whether the view is waiting for a response. */
  get isBusy() {
    return this.#incomingRequests.size > 0;
  }

  /**
   * @param {string} method
   * @param {JsonObject} params
   */
  sendNotification(method, params) {
    const message = { jsonrpc: "2.0", method, params };
    this.#observer.recordNotification("host → view", message);
    this.#postMessage(message);
  }

  /**
   * @param {string} method
   * @param {JsonObject} params
   * @returns {Promise<JsonRpcMessage>}
   */
  async sendRequest(method, params) {
    const message = { jsonrpc: "2.0", id: this.#nextId++, method, params };
    const recordResponse = this.#observer.recordRequest("host → view", message);
    this.#postMessage(message);
    const response = await new Promise((resolve) =>
      this.#outgoingRequests.set(message.id, resolve),
    );
    this.#outgoingRequests.delete(message.id);
    recordResponse(response);
    return response;
  }

  close() {
    this.#closed.abort();
    for (const request of this.#incomingRequests.values()) request.abort();
    for (const resolve of this.#outgoingRequests.values()) {
      resolve({ error: RpcError.toErrorObject("The view did not respond") });
    }
    this.frame.remove();
  }

  /** @param {JsonRpcMessage} message */
  #postMessage(message) {
    this.frame.contentWindow?.postMessage(message, this.#proxyOrigin);
  }

  /** @param {MessageEvent} event */
  #receiveMessage({ source, origin, data }) {
    if (
      source !== this.frame.contentWindow ||
      origin !== this.#proxyOrigin ||
      data?.jsonrpc !== "2.0"
    ) {
      return;
    }
    const { id, method, params } = /** @type {JsonRpcMessage} */ (data);
    if (typeof method !== "string") return this.#outgoingRequests.get(id)?.(data);
    if (id !== undefined) return void this.#respondToRequest(data, method, params ?? {});
    this.#observer.recordNotification("view → host", data);
    if (method === "notifications/cancelled") {
      this.#incomingRequests.get(params?.requestId)?.abort();
    } else if (method === "ui/notifications/sandbox-proxy-ready") {
      this.#sendResource();
    } else {
      this.#handler.handleNotification(method, params ?? {});
    }
  }

  /**
   * Sends the resource at most once. Otherwise a view could navigate its proxy to a URL with a more
   * permissive CSP, and be loaded again there.
   */
  #sendResource() {
    if (this.#resource) {
      this.sendNotification("ui/notifications/sandbox-resource-ready", this.#resource);
    }
    this.#resource = undefined;
  }

  /**
   * @param {JsonRpcMessage} request
   * @param {string} method
   * @param {JsonObject} params
   */
  async #respondToRequest(request, method, params) {
    const recordResponse = this.#observer.recordRequest("view → host", request);
    const cancellation = new AbortController();
    this.#incomingRequests.set(request.id, cancellation);
    const outcome = await this.#handler.handleRequest(method, params, cancellation.signal).then(
      (result) => ({ result }),
      (error) => ({ error: RpcError.toErrorObject(error) }),
    );
    this.#incomingRequests.delete(request.id);
    const response = { jsonrpc: "2.0", id: request.id, ...outcome };
    recordResponse(response);
    if (!cancellation.signal.aborted) this.#postMessage(response);
  }
}
