// The list of apps and their entries. It is one tab stop, and the arrow keys move within it.

/** @import { CatalogEntry } from "./types.js" */
import { createBadge, createElement, getElement, setChildren } from "./dom.js";
import { getViewUri, isVisibleTo } from "./entries.js";

/** @type {Record<string, number>} */
const FOCUS_OFFSETS = { ArrowDown: 1, ArrowUp: -1 };

const filter = getElement("#filter", HTMLInputElement);
const list = getElement("#entries", HTMLElement);

export class NavigationPanel {
  /** @type {CatalogEntry[]} */
  #entries = [];
  /** @type {CatalogEntry | undefined} */
  #selected;
  #onChoose;

  /** @param {(entry: CatalogEntry) => void} onChoose */
  constructor(onChoose) {
    this.#onChoose = onChoose;
    filter.addEventListener("input", () => this.#renderList());
    getElement("nav", HTMLElement).addEventListener("keydown", (event) => {
      const focusTargets = [filter, ...list.querySelectorAll("button")];
      const index = focusTargets.findIndex((target) => target === event.target);
      const offset = FOCUS_OFFSETS[event.key];
      if (offset) focusTargets[index + offset]?.focus();
      else if (event.key === "Enter" && event.target === filter) focusTargets[1]?.click();
      else return;
      event.preventDefault();
    });
  }

  /**
   * @param {CatalogEntry[]} entries
   * @param {CatalogEntry | undefined} selected
   */
  showEntries(entries, selected) {
    this.#entries = entries;
    this.#selected = selected;
    this.#renderList();
  }

  focusFilter() {
    filter.focus();
    filter.select();
  }

  #renderList() {
    const query = filter.value.trim().toLowerCase();
    const matches = this.#entries.filter(({ app, label }) =>
      `${app.name} ${label}`.toLowerCase().includes(query),
    );
    const tabStop = matches.find((entry) => entry === this.#selected) ?? matches[0];
    const sections = [...Map.groupBy(matches, (entry) => entry.app)].map(([app, entries]) =>
      createElement(
        "section",
        {},
        createElement("h2", {}, app.name, createElement("small", {}, app.version)),
        ...entries.map((entry) => this.#createEntryButton(entry, entry === tabStop)),
      ),
    );
    const placeholder = createElement(
      "p",
      { className: "placeholder" },
      query ? "Nothing matches." : "No app is loaded.",
    );
    setChildren(list, ...(sections.length ? sections : [placeholder]));
  }

  /**
   * @param {CatalogEntry} entry
   * @param {boolean} isTabStop
   */
  #createEntryButton(entry, isTabStop) {
    const icon = getViewUri(entry) ? "view" : entry.kind;
    return createElement(
      "button",
      {
        className: "entry",
        value: entry.key,
        title: entry.label,
        tabIndex: isTabStop ? 0 : -1,
        ariaCurrent: String(entry === this.#selected),
        onclick: () => this.#onChoose(entry),
      },
      createElement("span", { className: `icon ${icon}`, role: "img", ariaLabel: icon }),
      createElement("span", { className: "name" }, entry.label),
      entry.kind === "tool" && !isVisibleTo(entry.listing, "model") && createBadge("app only"),
    );
  }
}
