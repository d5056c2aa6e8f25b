// The host's side of MCP Apps for one view: the handshake, the tool's input and result, context and
// teardown.

/**
 * @import {
 *   McpUiDisplayMode, McpUiHostCapabilities, McpUiHostContext,
 * } from "@modelcontextprotocol/ext-apps"
 */
/** @import { McpClient } from "./mcp.js" */
/** @import { JsonObject, TrafficObserver, UiTool, ViewSource } from "./types.js" */
import { ViewChannel } from "./view-channel.js";
import { ViewRequestError, forwardRequest, validateWebLink } from "./view-requests.js";

const PROTOCOL_VERSION = "2026-01-26";
/** The logger name under which the relay reports the requests that it rejects. */
const RELAY_LOGGER = "wasmpane";
const HANDSHAKE_TIMEOUT_MS = 3000;
const TEARDOWN_TIMEOUT_MS = 500;

/** @type {McpUiDisplayMode[]} */
const DISPLAY_MODES = ["inline", "fullscreen", "pip"];

/**
 * @typedef {object} ViewEnvironment
 * @property {string} proxyOrigin
 * @property {McpClient} client
 * @property {() => UiTool[]} getTools
 * @property {TrafficObserver} observer
 * @property {() => McpUiHostContext} getContext Returns the current theme, display mode and
 *   dimensions.
 * @property {(modes: McpUiDisplayMode[], requestedMode?: unknown) => void} setAvailableModes
 *   Reports the display modes that the view supports.
 * @property {(params: JsonObject) => void} [onModelContext]
 * @property {(params: JsonObject) => void} [onMessage]
 */

export class ViewHost {
  /** The `performance.now()` time of the last message from the view, or response to it. */
  lastActivityTime = performance.now();
  /**
   * @type {[string, JsonObject][] | undefined} The method and parameters of each notification that
   *   waits for the handshake. Undefined once the handshake is complete.
   */
  #queuedNotifications = [];
  /**
   * @type {McpUiHostContext | undefined} The context that the view last received. Undefined until
   *   it sends `ui/initialize`.
   */
  #sentContext;
  #modes = DISPLAY_MODES;
  /** @type {PromiseWithResolvers<void>} */
  #started = Promise.withResolvers();
  #channel;
  #source;
  #tool;
  #environment;

  /**
   * @param {ViewSource} source
   * @param {UiTool} tool
   * @param {JsonObject} input
   * @param {ViewEnvironment} environment
   */
  constructor(source, tool, input, environment) {
    this.#source = source;
    this.#tool = tool;
    this.#environment = environment;
    const handler = {
      handleRequest: this.#handleRequest.bind(this),
      handleNotification: this.#handleNotification.bind(this),
    };
    this.#channel = new ViewChannel(source, environment.proxyOrigin, handler, environment.observer);
    this.frame = this.#channel.frame;
    this.#sendOrQueue("ui/notifications/tool-input", { arguments: input });
  }

  /** Resolves when the handshake completes, or when the view fails to start one in time. */
  get started() {
    return this.#started.promise;
  }

  get isBusy() {
    return this.#channel.isBusy;
  }

  /** @param {JsonObject} result */
  sendToolResult(result) {
    this.#sendOrQueue("ui/notifications/tool-result", result);
  }

  /** @param {string} reason */
  sendToolCancelled(reason) {
    this.#sendOrQueue("ui/notifications/tool-cancelled", { reason });
  }

  /** Resolves when the view has processed every message that was sent to it. */
  async waitUntilProcessed() {
    if (!this.#queuedNotifications) await this.#channel.sendRequest("ping", {});
  }

  /** Notifies the view of the host context fields that have changed. */
  syncContext() {
    const sentContext = this.#sentContext;
    if (!sentContext) return;
    const context = this.#environment.getContext();
    const changes = Object.entries(context).filter(
      ([key, value]) => JSON.stringify(value) !== JSON.stringify(sentContext[key]),
    );
    this.#sentContext = context;
    if (changes.length) {
      this.#sendOrQueue("ui/notifications/host-context-changed", Object.fromEntries(changes));
    }
  }

  /** Hides the view immediately, and removes it once it has saved its state or timed out. */
  async close() {
    this.frame.hidden = true;
    if (!this.#queuedNotifications) {
      const timeout = new Promise((resolve) => setTimeout(resolve, TEARDOWN_TIMEOUT_MS));
      await Promise.race([this.#channel.sendRequest("ui/resource-teardown", {}), timeout]);
    }
    this.#channel.close();
  }

  /**
   * @param {string} method
   * @param {JsonObject} params
   */
  #sendOrQueue(method, params) {
    if (this.#queuedNotifications) this.#queuedNotifications.push([method, params]);
    else this.#channel.sendNotification(method, params);
  }

  /**
   * @param {string} method
   * @param {JsonObject} params
   */
  #handleNotification(method, params) {
    this.lastActivityTime = performance.now();
    switch (method) {
      case "ui/notifications/sandbox-loaded":
        return void setTimeout(() => this.#checkHandshake(), HANDSHAKE_TIMEOUT_MS);
      case "ui/notifications/sandbox-error":
        return this.#reportProblem(
          `The view threw ${params.message}`,
          "Fix the view’s script; the browser’s console has the stack trace.",
        );
      case "ui/notifications/initialized":
        for (const notification of this.#queuedNotifications ?? []) {
          this.#channel.sendNotification(...notification);
        }
        this.#queuedNotifications = undefined;
        return this.#started.resolve();
      case "ui/notifications/size-changed":
        if (Number(params.height) > 0) {
          this.frame.style.setProperty("--height", `${Number(params.height)}px`);
        }
        return;
      case "notifications/message": {
        const message = typeof params.data === "string" ? params.data : JSON.stringify(params.data);
        if (params.logger === RELAY_LOGGER) {
          return this.#reportProblem(
            message,
            "Use only the tools and resources of the view’s own app.",
          );
        }
        return this.#environment.observer.recordLog({
          level: String(params.level),
          source: "view",
          app: this.#source.app,
          message,
        });
      }
    }
  }

  #checkHandshake() {
    if (this.#sentContext || !this.frame.isConnected) return;
    const hint =
      'Add <script src="wasmpane.js"></script> to it, ' +
      "or look for an error in the browser’s console.";
    this.#reportProblem(
      "The view has not sent ui/initialize, so it gets no result and no size",
      hint,
    );
    this.#started.resolve();
  }

  /**
   * @param {string} method
   * @param {JsonObject} params
   * @param {AbortSignal} signal
   */
  async #handleRequest(method, params, signal) {
    try {
      return (await this.#dispatchRequest(method, params, signal)) ?? {};
    } catch (error) {
      if (error instanceof ViewRequestError) this.#reportProblem(error.message, error.hint);
      throw error;
    } finally {
      this.lastActivityTime = performance.now();
    }
  }

  /**
   * @param {string} method
   * @param {JsonObject} params
   * @param {AbortSignal} signal
   * @returns {JsonObject | Promise<JsonObject> | void}
   */
  #dispatchRequest(method, params, signal) {
    switch (method) {
      case "ping":
        return;
      case "ui/initialize":
        return this.#handleInitialize(params);
      case "ui/open-link":
        return void window.open(validateWebLink(params.url), "_blank", "noopener");
      case "ui/message":
        return this.#environment.onMessage?.(params);
      case "ui/update-model-context":
        return this.#environment.onModelContext?.(params);
      case "ui/request-display-mode":
        this.#environment.setAvailableModes(this.#modes, params.mode);
        return { mode: this.#environment.getContext().displayMode };
    }
    const { progressToken } = Object(params._meta);
    const onProgress = (/** @type {JsonObject} */ report) =>
      this.#sendOrQueue("notifications/progress", { ...report, progressToken });
    return forwardRequest(this.#environment, method, params, {
      signal,
      onProgress: progressToken === undefined ? undefined : onProgress,
    });
  }

  /** @param {JsonObject} params */
  #handleInitialize({ appCapabilities }) {
    const { csp, permissions, availableDisplayModes, preferredDisplayMode } = this.#source.policy;
    const declared = availableDisplayModes ?? Object(appCapabilities).availableDisplayModes;
    if (Array.isArray(declared)) {
      this.#modes = DISPLAY_MODES.filter((mode) => declared.includes(mode));
    }
    this.#environment.setAvailableModes(this.#modes, preferredDisplayMode);
    this.#sentContext = this.#environment.getContext();
    /** @type {McpUiHostCapabilities} */
    const hostCapabilities = {
      serverTools: {},
      serverResources: {},
      openLinks: {},
      logging: {},
      message: { text: {}, image: {} },
      updateModelContext: { text: {}, image: {}, structuredContent: {} },
      sandbox: { csp, permissions },
    };
    /** @type {McpUiHostContext} */
    const hostContext = {
      toolInfo: { tool: this.#tool },
      availableDisplayModes: DISPLAY_MODES,
      platform: "web",
      locale: navigator.language,
      timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      ...this.#sentContext,
    };
    return {
      protocolVersion: PROTOCOL_VERSION,
      hostInfo: this.#environment.client.info,
      hostCapabilities,
      hostContext,
    };
  }

  /**
   * @param {string} message
   * @param {string} hint
   */
  #reportProblem(message, hint) {
    this.#environment.observer.recordLog({
      level: "warn",
      source: "view rules",
      app: this.#source.app,
      message,
      hint,
    });
  }
}
