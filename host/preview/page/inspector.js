// The bottom panel: every message with its timing, the logs, and the problems with their hints.

/** @import { JsonRpcMessage, LogEntry, MessageDirection, TrafficObserver } from "./types.js" */
import {
  createBadge,
  createCodeBlock,
  createElement,
  createGroup,
  getElement,
  setChildren,
} from "./dom.js";

/** A view that polls would otherwise grow the page without bound. */
const MAX_ROWS = 500;

const TIME_FORMAT = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

/** The rows of one tab. It stays scrolled to the newest row unless the user has scrolled up. */
class InspectorTab {
  #rows;
  #count;

  /** @param {string} name */
  constructor(name) {
    this.#rows = getElement(`#${name} > div`, HTMLElement);
    this.#count = getElement(`#${name}-count`, HTMLElement);
  }

  /** @param {HTMLElement} row */
  addRow(row) {
    this.#rows.append(row);
    if (this.#rows.childElementCount > MAX_ROWS) this.#rows.firstElementChild?.remove();
    setChildren(this.#count, String(this.#rows.childElementCount));
  }

  clearRows() {
    setChildren(this.#rows);
    setChildren(this.#count);
  }
}

const wire = new InspectorTab("wire");
const logs = new InspectorTab("logs");
const problems = new InspectorTab("problems");

getElement("#clear", HTMLElement).addEventListener("click", () =>
  [wire, logs, problems].forEach((tab) => tab.clearRows()),
);

/** @type {TrafficObserver} */
export const inspector = {
  recordNotification(direction, message) {
    wire.addRow(
      createMessageRow(direction, message, createElement("span"), () => [createCodeBlock(message)]),
    );
  },

  recordRequest(direction, message) {
    const startTime = performance.now();
    const timing = createElement("span", { className: "timing" }, "…");
    /** @type {JsonRpcMessage | undefined} */
    let receivedResponse;
    const row = createMessageRow(direction, message, timing, () => [
      createGroup("Request", createCodeBlock(message)),
      createGroup("Response", receivedResponse && createCodeBlock(receivedResponse)),
    ]);
    wire.addRow(row);
    return (response) => {
      receivedResponse = response;
      const failed = Boolean(response.error ?? response.result?.isError);
      setChildren(
        timing,
        failed && createBadge("error", "danger"),
        `${(performance.now() - startTime).toFixed(1)} ms`,
      );
      row.dispatchEvent(new Event("toggle"));
    };
  },

  recordLog(entry) {
    const isProblem =
      !["guest", "view"].includes(entry.source) && ["warn", "error"].includes(entry.level);
    (isProblem ? problems : logs).addRow(createLogRow(entry, isProblem));
  },
};

/**
 * @param {MessageDirection} direction
 * @param {JsonRpcMessage} message
 * @param {HTMLElement} timing
 * @param {() => (Node | false)[]} renderDetails Called only when the row is opened, as messages can
 *   be megabytes long.
 */
function createMessageRow(direction, { method, params }, timing, renderDetails) {
  const subject = params?.name ?? params?.uri ?? "";
  const body = createElement("div", { className: "exchange" });
  const summary = createElement(
    "summary",
    { className: "row" },
    createTimestamp(),
    createBadge(direction, direction.includes("server") ? "accent" : ""),
    createElement(
      "span",
      { className: "method" },
      String(method),
      " ",
      createElement("span", { className: "subject" }, String(subject)),
    ),
    timing,
  );
  const row = createElement("details", {}, summary, body);
  row.addEventListener("toggle", () => setChildren(body, ...(row.open ? renderDetails() : [])));
  return row;
}

/**
 * @param {LogEntry} entry
 * @param {boolean} isProblem
 */
function createLogRow({ level, source, app, message, hint }, isProblem) {
  const tone = level === "error" ? "danger" : level.startsWith("warn") ? "warning" : "";
  const text = createElement(
    "div",
    { className: "message" },
    app && createElement("span", { className: "subject" }, `${app} `),
    message,
    hint && createElement("p", { className: "hint" }, hint),
  );
  return createElement(
    "div",
    { className: "row" },
    createTimestamp(),
    createBadge(isProblem ? source : `${source} ${level}`, tone),
    text,
  );
}

function createTimestamp() {
  return createElement("time", {}, TIME_FORMAT.format());
}
