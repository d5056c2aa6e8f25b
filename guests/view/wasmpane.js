// Connects a view to its MCP Apps host as the global `wasmpane`, and synchronizes the view's theme
// and size with it. This file is inlined into HTML, so it must hold no script tag and no HTML
// comment, not even in a string.
(() => {
  "use strict";

  /** @typedef {Record<string, any>} JsonObject */

  const root = document.documentElement;
  const fonts = document.createElement("style");
  /**
   * @type {Map<number, {resolve: (result: JsonObject) => void, reject: (error: Error) => void}>}
   */
  const pendingRequests = new Map();
  let lastId = 0;

  /** Creates a topic for values from the host. A late listener receives the latest value. */
  function createTopic() {
    /** @type {((value: JsonObject) => void)[]} */
    const listeners = [];
    /** @type {JsonObject | undefined} */
    let latest;
    return {
      /** @param {(value: JsonObject) => void} listener */
      listen(listener) {
        listeners.push(listener);
        if (latest) listener(latest);
      },
      /** @param {JsonObject} value */
      publish(value) {
        latest = value;
        // In microtasks, so that a listener that throws stops neither the others nor the handshake.
        for (const listener of listeners) queueMicrotask(() => listener(value));
      },
    };
  }
  const inputs = createTopic();
  const results = createTopic();
  const contexts = createTopic();
  /** @type {JsonObject} */
  let context = {};

  /** @param {JsonObject} message */
  const postToHost = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

  /** @type {(method: string, params: JsonObject) => Promise<JsonObject>} */
  const sendRequest = (method, params) =>
    new Promise((resolve, reject) => {
      postToHost({ id: ++lastId, method, params });
      pendingRequests.set(lastId, { resolve, reject });
    });

  /** @param {JsonObject} changes */
  function applyContext(changes) {
    context = { ...context, ...changes };
    if (changes.theme) root.style.colorScheme = root.dataset.theme = changes.theme;
    for (const [name, value] of Object.entries(changes.styles?.variables ?? {}))
      root.style.setProperty(name, value);
    if (changes.styles?.css?.fonts)
      document.head.appendChild(fonts).textContent = changes.styles.css.fonts;
    contexts.publish(context);
  }

  let reportedSize = "";
  function reportSize() {
    // A page is at least as tall as its frame, so without `max-content` the frame could never
    // shrink.
    const { height: originalHeight } = root.style;
    root.style.height = "max-content";
    const params = { width: innerWidth, height: Math.ceil(root.getBoundingClientRect().height) };
    root.style.height = originalHeight;
    const size = JSON.stringify(params);
    if (size !== reportedSize) postToHost({ method: "ui/notifications/size-changed", params });
    reportedSize = size;
  }

  function observeSize() {
    const observer = new ResizeObserver(reportSize);
    observer.observe(root);
    observer.observe(document.body);
    // Browsers do not run observers in a frame that is not visible, such as one with no height yet.
    reportSize();
  }

  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params = {}, result, error } = data;
    if (!method) {
      if (error) pendingRequests.get(id)?.reject(Object.assign(new Error(error.message), error));
      else pendingRequests.get(id)?.resolve(result);
      pendingRequests.delete(id);
    } else if (method === "ui/notifications/tool-input") inputs.publish(params.arguments ?? {});
    else if (method === "ui/notifications/tool-result") results.publish(params);
    else if (method === "ui/notifications/host-context-changed") applyContext(params);
    else if (method === "ping" || method === "ui/resource-teardown") postToHost({ id, result: {} });
    else if (id !== undefined)
      postToHost({ id, error: { code: -32601, message: `This view has no method ${method}` } });
  });

  const connected = sendRequest("ui/initialize", {
    appInfo: { name: document.title || "view", version: "0" },
    appCapabilities: {},
    protocolVersion: "2026-01-26",
  }).then(({ hostContext = {} }) => {
    applyContext(hostContext);
    postToHost({ method: "ui/notifications/initialized", params: {} });
    if (document.readyState === "loading") addEventListener("DOMContentLoaded", observeSize);
    else observeSize();
  });

  /** @type {(method: string, params?: JsonObject) => Promise<JsonObject>} */
  const request = (method, params = {}) => connected.then(() => sendRequest(method, params));

  Object.assign(window, {
    wasmpane: {
      onInput: inputs.listen,
      onResult: results.listen,
      onContext: contexts.listen,
      /** @type {(name: string, args?: JsonObject) => Promise<JsonObject>} */
      callTool: (name, args = {}) => request("tools/call", { name, arguments: args }),
      /** @param {string} uri */
      readResource: (uri) => request("resources/read", { uri }),
      request,
    },
  });
})();
