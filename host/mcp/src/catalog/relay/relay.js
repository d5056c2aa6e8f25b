// Forwards messages between an MCP host and one app's view. It maps the app's own (declared) names
// to the published ones and back, and denies a confined view access to the server's other apps.
// This file is inlined into HTML, so it must contain no script tag and no HTML comment.
(() => {
  "use strict";

  /** @typedef {Record<string, any>} JsonObject */
  /** @typedef {[string, string][]} StringPairs */
  /** @typedef {(name: string) => string | undefined} NameLookup Undefined if not this app's. */
  /** @typedef {{toOwn: NameLookup, toPublished: NameLookup}} NameMap */
  /**
   * @typedef {Record<"own" | "published" | "pattern" | "ownPrefix" | "publishedPrefix", string>}
   *   RelayTemplate
   */
  /**
   * @typedef {{app: string, templates: RelayTemplate[]} &
   *   Record<"tools" | "prompts" | "resources", StringPairs>} RelayNames
   */

  const APP_META_KEY = "dev.wasmpane/app";
  const METHOD_NOT_FOUND = -32601;
  const INVALID_PARAMS = -32602;
  /** All apps share the storage quota of this page's origin, so no app may use all of it. */
  const MAX_STORAGE_CHARACTERS = 1 << 20;

  const viewTemplate = /** @type {HTMLTemplateElement} */ (
    document.getElementById("wasmpane-view")
  );
  const frameTemplate = /** @type {HTMLIFrameElement} */ (viewTemplate.content.firstChild);
  const isConfined = frameTemplate.hasAttribute("sandbox");
  /** @type {RelayNames} */
  const names = JSON.parse(viewTemplate.dataset.names ?? "");

  // Name mapping.

  /** @type {(pairs: StringPairs, templates?: RelayTemplate[]) => NameMap} */
  function createNameMap(pairs, templates = []) {
    /** @type {NameLookup} */
    function toOwn(name) {
      const pair = pairs.find(([, published]) => published === name);
      if (pair) return pair[0];
      for (const { pattern, ownPrefix, publishedPrefix } of templates) {
        const uri = ownPrefix + name.slice(publishedPrefix.length);
        if (name.startsWith(publishedPrefix) && uri.match(pattern)) return uri;
      }
      return undefined;
    }
    /** @type {NameLookup} */
    function toPublished(name) {
      const pair = pairs.find(([own]) => own === name);
      if (pair) return pair[1];
      const template = templates.find(({ pattern }) => name.match(pattern));
      if (template) return template.publishedPrefix + name.slice(template.ownPrefix.length);
      // A view may also use its app's published names.
      return toOwn(name) && name;
    }
    return { toOwn, toPublished };
  }
  const tools = createNameMap(names.tools);
  const prompts = createNameMap(names.prompts);
  const resources = createNameMap(names.resources, names.templates);
  const templates = createNameMap(names.templates.map(({ own, published }) => [own, published]));

  /**
   * Copies a message payload, applying `transform` to each content block or resource in it.
   * @type {(value: any, transform: (block: JsonObject) => JsonObject) => any}
   */
  function mapBlocks(value, transform) {
    if (Array.isArray(value)) return value.map((item) => mapBlocks(item, transform));
    if (!value || typeof value !== "object") return value;
    const copy = { ...transform(value) };
    for (const key of ["content", "contents", "messages", "resource"]) {
      if (key in copy) copy[key] = mapBlocks(copy[key], transform);
    }
    return copy;
  }

  // Messages from the view to the host.

  /** @type {(subject: string, code?: number) => void} */
  function denyIfConfined(subject, code = INVALID_PARAMS) {
    if (!isConfined) return;
    const error = new Error(`A view of the app "${names.app}" may not use ${subject}`);
    throw Object.assign(error, { code });
  }

  /**
   * Copies `object` with the name at `key` in its published form. If the name is not this app's,
   * throws for a confined view and returns undefined for a trusted one.
   * @type {(object: JsonObject, key: string, nameMap: NameMap) => JsonObject | undefined}
   */
  function publishField(object, key, nameMap) {
    const name = typeof object[key] === "string" && nameMap.toPublished(object[key]);
    if (name) return { ...object, [key]: name };
    denyIfConfined(`${JSON.stringify(object[key])}, which the app does not declare`);
    return undefined;
  }

  /** @type {(params: JsonObject) => JsonObject | undefined} */
  function publishCompletionParams({ ref = {}, ...params }) {
    const publishedRef =
      ref.type === "ref/prompt"
        ? publishField(ref, "name", prompts)
        : publishField(ref, "uri", templates);
    return publishedRef && { ...params, ref: publishedRef };
  }

  /** By server method: returns the params to send, or undefined if they target another app. */
  const PARAMS_PUBLISHERS = new Map(
    /** @type {[string, (params: JsonObject) => JsonObject | undefined][]} */ ([
      ["tools/call", (params) => publishField(params, "name", tools)],
      ["prompts/get", (params) => publishField(params, "name", prompts)],
      ["resources/read", (params) => publishField(params, "uri", resources)],
      ["resources/subscribe", (params) => publishField(params, "uri", resources)],
      ["resources/unsubscribe", (params) => publishField(params, "uri", resources)],
      ["completion/complete", publishCompletionParams],
    ]),
  );
  const LIST_METHODS = /^(tools|prompts|resources|resources\/templates)\/list$/;
  const HOST_REQUESTS = /^(ui\/.+|ping|sampling\/createMessage)$/;
  const HOST_NOTIFICATIONS = /^notifications\/(message|progress|cancelled|tools\/list_changed)$/;

  /**
   * Checks and maps the content blocks in `payload`. A host may read a resource link from the
   * server, and may render an embedded view without a relay.
   * @param {unknown} payload
   */
  function publishLinks(payload) {
    return mapBlocks(payload, (block) => {
      const { uri, mimeType } = block.resource ?? {};
      if (/^\s*ui:/i.test(uri) || /mcp-app/i.test(mimeType)) denyIfConfined("an embedded view");
      if (block.type !== "resource_link") return block;
      const isWebLink = /^https?:\/\//.test(block.uri) && !resources.toPublished(String(block.uri));
      return isWebLink ? block : (publishField(block, "uri", resources) ?? block);
    });
  }

  /** @type {(method: string, params: JsonObject) => JsonObject} */
  function publishParams(method, params) {
    const publisher = PARAMS_PUBLISHERS.get(method);
    if (publisher || LIST_METHODS.test(method)) {
      const appParams = publisher ? publisher(params) : isConfined && params;
      if (!appParams) return params;
      // A client may keep this page after a reload has assigned one of its names to another app,
      // so the request names the expected app and the server verifies it.
      return { ...appParams, _meta: { ...params._meta, [APP_META_KEY]: names.app } };
    }
    if (!HOST_REQUESTS.test(method) && !HOST_NOTIFICATIONS.test(method)) {
      denyIfConfined(`the method ${method}`, METHOD_NOT_FOUND);
    }
    if ((params.includeContext ?? "none") !== "none") denyIfConfined("the context of other apps");
    if (
      method === "ui/open-link" &&
      /^(javascript|data|blob|ui):$/.test(new URL(params.url).protocol)
    ) {
      denyIfConfined("a link that runs code in the host");
    }
    return publishLinks(params);
  }

  /** @type {(message: JsonObject) => JsonObject} */
  function publishBody({ method, params, result, error }) {
    if (method) {
      return { method: String(method), params: publishParams(String(method), params ?? {}) };
    }
    return error ? { error } : { result: publishLinks(result) };
  }

  /** @param {JsonObject} viewMessage */
  function forwardToHost(viewMessage) {
    // Normalized through JSON, so that the value checked here is the value that a host serializes.
    const normalized = JSON.parse(JSON.stringify(viewMessage));
    const { id, method } = normalized;
    const envelope = id === undefined ? { jsonrpc: "2.0" } : { jsonrpc: "2.0", id };
    try {
      parent.postMessage({ ...envelope, ...publishBody(normalized) }, "*");
    } catch (cause) {
      const { code = INVALID_PARAMS, message } = /** @type {Error & {code?: number}} */ (cause);
      const log = { level: "warning", logger: "wasmpane", data: message };
      parent.postMessage({ jsonrpc: "2.0", method: "notifications/message", params: log }, "*");
      const requester = method ? frame.contentWindow : parent;
      if (id !== undefined) requester?.postMessage({ ...envelope, error: { code, message } }, "*");
    }
  }

  // Messages from the host to the view.

  /**
   * Copies `object` with the published name at `key` replaced by the app's own name, if it has one.
   * @type {(object: JsonObject, key: string, nameMap: NameMap) => JsonObject}
   */
  function restoreField(object, key, nameMap) {
    if (typeof object[key] !== "string") return object;
    return { ...object, [key]: nameMap.toOwn(object[key]) ?? object[key] };
  }

  /** @param {JsonObject} tool */
  function restoreTool(tool) {
    const ui = tool._meta?.ui && restoreField(tool._meta.ui, "resourceUri", resources);
    return { ...restoreField(tool, "name", tools), ...(ui && { _meta: { ...tool._meta, ui } }) };
  }

  /** @param {JsonObject} payload */
  function restoreLinks(payload) {
    return mapBlocks(payload, (block) => restoreField(block, "uri", resources));
  }

  /** @param {JsonObject} context */
  function applyHostContext(context) {
    // Browsers paint an opaque background behind a frame whose color scheme is not its parent's.
    if (context.theme) document.documentElement.style.colorScheme = context.theme;
    if (context.toolInfo?.tool) context.toolInfo.tool = restoreTool(context.toolInfo.tool);
  }

  /**
   * Maps a result by its shape, not by its request: the view chooses request IDs and can reuse one.
   * @param {JsonObject} result
   */
  function restoreResult(result) {
    /**
     * @param {string} listKey
     * @param {string} key
     * @param {NameMap} nameMap
     * @param {(item: JsonObject) => JsonObject} restoreItem
     */
    function restoreList(
      listKey,
      key,
      nameMap,
      restoreItem = (item) => restoreField(item, key, nameMap),
    ) {
      if (!Array.isArray(result[listKey])) return;
      const visible = result[listKey].filter((item) => !isConfined || nameMap.toOwn(item[key]));
      result[listKey] = visible.map(restoreItem);
    }
    restoreList("tools", "name", tools, restoreTool);
    restoreList("prompts", "name", prompts);
    restoreList("resources", "uri", resources);
    restoreList("resourceTemplates", "uriTemplate", templates);
    if (result.hostContext) applyHostContext(result.hostContext);
    return restoreLinks(result);
  }

  /** @param {JsonObject} message */
  function forwardToView(message) {
    const { method, params, result } = message;
    const isResourceUpdate = method === "notifications/resources/updated";
    if (isResourceUpdate && isConfined && !resources.toOwn(params.uri)) return;
    if (method === "ui/notifications/host-context-changed") applyHostContext(params);
    if (params) message.params = restoreLinks(params);
    if (result) message.result = restoreResult(result);
    frame.contentWindow?.postMessage(message, "*");
  }

  // The view's localStorage is one entry in this page's localStorage, or a variable if this page
  // has no storage either.

  const storageKey = `wasmpane/${names.app}`;
  let storedJson = "[]";

  /** @returns {StringPairs} */
  function loadStorage() {
    try {
      storedJson = localStorage.getItem(storageKey) ?? storedJson;
    } catch {
      // This page has an opaque origin.
    }
    return JSON.parse(storedJson);
  }

  /** @param {JsonObject} change A null `value` removes `key`, and a null `key` removes all keys. */
  function updateStorage({ key, value }) {
    const entries = loadStorage().filter(([otherKey]) => key !== null && otherKey !== key);
    if (value !== null) entries.push([String(key), String(value)]);
    const json = JSON.stringify(entries);
    if (json.length > MAX_STORAGE_CHARACTERS) return;
    storedJson = json;
    try {
      localStorage.setItem(storageKey, json);
    } catch {
      // This page has an opaque origin, or its quota is exhausted.
    }
  }

  /**
   * Installs compatibility shims in the view's frame. It is serialized and runs there before the
   * view's HTML, so it cannot refer to anything outside itself. The shims are not a security
   * boundary: a view that removes them gains no access.
   * @type {(storageEntries: StringPairs | null, maxCharacters: number) => void}
   */
  function installShims(storageEntries, maxCharacters) {
    document.currentScript?.remove();
    const relay = parent;
    const postToRelay = (/** @type {unknown} */ message) => relay.postMessage(message, "*");
    postToRelay({ wasmpane: "started" });

    // Frameworks such as Vue inspect the objects passed to them, which throws for a cross-origin
    // window.
    const parentProxy = Object.freeze({ postMessage: postToRelay });
    const getSource = /** @type {() => any} */ (
      Object.getOwnPropertyDescriptor(MessageEvent.prototype, "source")?.get
    );
    Object.defineProperty(window, "parent", { value: parentProxy });
    Object.defineProperty(MessageEvent.prototype, "source", {
      get() {
        return getSource.call(this) === relay ? parentProxy : getSource.call(this);
      },
    });

    // Any frame can post to any other frame, and not every view checks `event.source`.
    /** @type {(sender: any) => boolean} */
    function isViewWindow(sender) {
      if (!sender) return false;
      if (sender === window) return true;
      return sender.parent === sender ? sender !== top : isViewWindow(sender.parent);
    }
    addEventListener(
      "message",
      (event) => {
        if (event.isTrusted && event.source !== parentProxy && !isViewWindow(event.source)) {
          event.stopImmediatePropagation();
        }
      },
      true,
    );

    // In a srcdoc frame, `#fragment` resolves against the outer page's URL, so following such a
    // link would navigate away from the view.
    addEventListener("click", (event) => {
      const link = event
        .composedPath()
        .find((node) => node instanceof Element && node.matches("a[href^='#']"));
      if (!(link instanceof Element) || event.defaultPrevented) return;
      event.preventDefault();
      location.hash = link.getAttribute("href") ?? "";
    });

    /**
     * @param {Map<string, string>} items
     * @param {(key: string | null, value: string | null) => void} saveChange
     */
    function createStorage(items, saveChange) {
      /** @type {JsonObject} */
      const methods = {
        get length() {
          return items.size;
        },
        key: (/** @type {number} */ index) => [...items.keys()][index] ?? null,
        getItem: (/** @type {unknown} */ key) => items.get(String(key)) ?? null,
        setItem(/** @type {unknown} */ key, /** @type {unknown} */ value) {
          const updatedItems = new Map(items).set(String(key), String(value));
          if (JSON.stringify([...updatedItems]).length > maxCharacters) {
            const message = `A view may store ${maxCharacters} characters`;
            throw new DOMException(message, "QuotaExceededError");
          }
          items.set(String(key), String(value));
          saveChange(String(key), String(value));
        },
        removeItem(/** @type {unknown} */ key) {
          items.delete(String(key));
          saveChange(String(key), null);
        },
        clear() {
          items.clear();
          saveChange(null, null);
        },
      };
      return new Proxy(methods, {
        get: (_, key) => Reflect.get(methods, key) ?? items.get(String(key)),
        set: (_, key, value) => !methods.setItem(key, value),
        deleteProperty: (_, key) => !methods.removeItem(key),
        has: (_, key) => key in methods || items.has(String(key)),
        ownKeys: () => [...items.keys()],
        getOwnPropertyDescriptor: (_, key) =>
          items.has(String(key))
            ? { value: items.get(String(key)), enumerable: true, configurable: true }
            : undefined,
      });
    }
    if (!storageEntries) return;
    const persistentStorage = createStorage(new Map(storageEntries), (key, value) =>
      postToRelay({ wasmpane: "store", key, value }),
    );
    Object.defineProperties(window, {
      localStorage: { value: persistentStorage },
      sessionStorage: { value: createStorage(new Map(), () => {}) },
    });
  }

  // The view's frame.

  let hasStarted = false;
  function createFrame() {
    const script = document.createElement("script");
    const entries = JSON.stringify(isConfined ? loadStorage() : null).replaceAll("<", "\\u003c");
    script.textContent = `(${installShims})(${entries}, ${MAX_STORAGE_CHARACTERS})`;
    const newFrame = document.importNode(frameTemplate);
    newFrame.srcdoc = script.outerHTML + frameTemplate.srcdoc;
    hasStarted = false;
    return newFrame;
  }
  let frame = document.body.appendChild(createFrame());

  function handleViewStart() {
    if (!hasStarted) {
      hasStarted = true;
      return;
    }
    // The view has reloaded itself, and its srcdoc still has the storage entries of its first load.
    const oldFrame = frame;
    frame = createFrame();
    oldFrame.replaceWith(frame);
  }

  addEventListener("message", ({ source, data }) => {
    const isRpc =
      data?.jsonrpc === "2.0" && !String(data.method).startsWith("ui/notifications/sandbox-");
    if (source === parent && isRpc) forwardToView(data);
    // After a navigation the frame has the same window and sandbox, so the same rules apply.
    if (source !== frame.contentWindow) return;
    if (isRpc) forwardToHost(data);
    else if (data?.wasmpane === "store") updateStorage(data);
    else if (data?.wasmpane === "started") handleViewStart();
  });
})();
