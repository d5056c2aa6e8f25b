// The test host's page: the official AppBridge, which forwards every request of a view to the
// server.

import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

const capabilities = {
  serverTools: {},
  serverResources: {},
  openLinks: {},
  downloadFile: {},
  logging: {},
};

/** The requests of views that the host itself served. */
window.served = [];
window.bridges = [];

async function forwardToServer({ method, params }) {
  const response = await fetch("/rpc", {
    method: "POST",
    body: JSON.stringify({ method, params }),
  });
  const { result, error } = await response.json();
  if (error) throw Object.assign(new Error(error.message), error);
  return result;
}

function handleHostRequest({ method, params }) {
  window.served.push({ method, params });
  return {};
}

/** Shows a view, and resolves when it has been sent its tool's result. */
window.mount = ({ proxy, html, sandbox, tool, result, theme }) => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts allow-same-origin allow-forms";
  document.documentElement.style.colorScheme = theme;
  document.body.append(frame);

  const hostContext = { theme, toolInfo: { tool } };
  const bridge = new AppBridge(null, { name: "test host", version: "1" }, capabilities, {
    hostContext,
  });
  window.bridges.push(bridge);
  bridge.fallbackRequestHandler = async (request) =>
    (request.method.startsWith("ui/") ? handleHostRequest : forwardToServer)(request);
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  bridge.onsandboxready = () => bridge.sendSandboxResourceReady({ html, sandbox });
  return new Promise((resolve) => {
    bridge.oninitialized = async () => {
      await bridge.sendToolInput({ arguments: {} });
      await bridge.sendToolResult(result);
      resolve();
    };
    bridge
      .connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow))
      .then(() => (frame.src = proxy));
  });
};
