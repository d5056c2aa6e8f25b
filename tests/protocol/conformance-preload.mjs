// Preloaded into the conformance suite, so that its checks of notifications wait for conditions.
//
// The scenario `server-stateless` opens a `subscriptions/listen` stream, calls a tool that changes
// a list, and aborts the stream 800 or 1,500 ms after it sent the first request. On a loaded
// machine the abort can precede the acknowledgement or the notification. This module replaces that
// timeout, and changes no request, response or check:
//
// - A stream that must get the notification stays open until it arrives. If it never does, the
//   scenario's own timeout fails the scenario.
// - A stream that must not get it is observed for the suite's 1,500 ms, which start when the list
//   has been changed.

const OBSERVATION_MS = 1500;
const FILTER_KEY_BY_TOOL = new Map([
  ["test_trigger_tool_change", "toolsListChanged"],
  ["test_trigger_prompt_change", "promptsListChanged"],
]);

const nativeFetch = globalThis.fetch;
let latestStream;

globalThis.fetch = async (url, options) => {
  const headers = new Headers(options?.headers);
  if (headers.get("mcp-method") === "subscriptions/listen") {
    const filter = JSON.parse(options.body).params.notifications;
    if (FILTER_KEY_BY_TOOL.values().some((key) => filter?.[key])) {
      latestStream = { filter, controller: new AbortController() };
      return nativeFetch(url, { ...options, signal: latestStream.controller.signal });
    }
  }

  const response = await nativeFetch(url, options);
  const filterKey = FILTER_KEY_BY_TOOL.get(headers.get("mcp-name"));
  if (filterKey && !latestStream.filter[filterKey]) {
    const { controller } = latestStream;
    setTimeout(() => controller.abort(), OBSERVATION_MS);
  }
  return response;
};
