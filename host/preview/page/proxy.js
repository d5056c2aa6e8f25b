// Runs on the sandbox origin. Loads the view in a frame, which inherits this page's CSP, and
// forwards messages between the view and the host page.

/** The preview can be opened under either host name. No other page may load HTML on this origin. */
const allowedHostOrigins = ["127.0.0.1", "localhost"].map(
  (name) => `http://${name}:${document.documentElement.dataset.hostPort}`,
);
let hostOrigin = "";
const view = document.createElement("iframe");

const isForProxy = (/** @type {{ method?: unknown } | null} */ message) =>
  String(message?.method).startsWith("ui/notifications/sandbox-");

window.addEventListener("message", ({ source, origin, data }) => {
  if (source === parent && allowedHostOrigins.includes(origin)) {
    hostOrigin = origin;
    // The view's origin may be opaque, so it cannot be named as the target origin.
    if (isForProxy(data)) loadView(data.params);
    else view.contentWindow?.postMessage(data, "*");
  } else if (source === view.contentWindow && !isForProxy(data)) {
    if (data?.uncaught) notifyHost("error", { message: String(data.uncaught) });
    else parent.postMessage(data, hostOrigin);
  }
});
notifyHost("proxy-ready");

/** @param {string} eventName */
function notifyHost(eventName, params = {}) {
  parent.postMessage(
    { jsonrpc: "2.0", method: `ui/notifications/sandbox-${eventName}`, params },
    hostOrigin || "*",
  );
}

/** Runs in the view's frame before its HTML. */
function reportErrors() {
  document.currentScript?.remove();
  const report = (/** @type {unknown} */ error) =>
    parent.postMessage({ uncaught: String(error) }, "*");
  // Reports only thrown values, because browsers also fire this event for benign conditions, such
  // as a ResizeObserver loop.
  addEventListener("error", ({ error }) => error && report(error));
  addEventListener("unhandledrejection", ({ reason }) => report(reason));
}

/** @param {{ html: string, sandbox: string, allow: string }} resource */
function loadView({ html, sandbox, allow }) {
  const srcdoc = `<script>(${reportErrors})()</script>${html.replace(/^\uFEFF/, "")}`;
  Object.assign(view, { title: "View", sandbox, allow, srcdoc });
  view.addEventListener("load", () => notifyHost("loaded"), { once: true });
  document.body.append(view);
}
