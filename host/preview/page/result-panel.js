// The center panel: a view or a plain result, and the controls for theme, width and display mode.

/** @import { McpUiDisplayMode, McpUiHostContext } from "@modelcontextprotocol/ext-apps" */
/** @import { ChildContent } from "./dom.js" */
/** @import { JsonObject, UiTool, ViewSource } from "./types.js" */
/** @import { ViewEnvironment } from "./view-host.js" */
import { createBadge, createElement, getElement, setChildren } from "./dom.js";
import { buildHostStyles } from "./host-styles.js";
import { ViewHost } from "./view-host.js";

const switches = getElement("#switches", HTMLFormElement);
const canvas = getElement("#canvas", HTMLElement);
const viewContainer = getElement("#view", HTMLElement);
const output = getElement("#output", HTMLElement);
const caption = getElement("#caption", HTMLElement);

const getRadioGroup = (/** @type {string} */ name) =>
  /** @type {RadioNodeList} */ (switches.elements.namedItem(name));
const theme = getRadioGroup("theme");
const width = getRadioGroup("width");
const mode = getRadioGroup("mode");

export class ResultPanel {
  /** @type {ViewHost | undefined} */
  #view;

  constructor() {
    const systemPrefersDark = matchMedia("(prefers-color-scheme: dark)");
    const applySystemTheme = () => {
      theme.value = systemPrefersDark.matches ? "dark" : "light";
      this.#applySwitches();
    };
    applySystemTheme();
    systemPrefersDark.addEventListener("change", applySystemTheme);
    switches.addEventListener("change", () => this.#applySwitches());
    new ResizeObserver(() => this.#view?.syncContext()).observe(viewContainer);
  }

  /** @param {string} text */
  showPlaceholder(text) {
    this.#replaceContent(createElement("p", { className: "placeholder" }, text));
  }

  /**
   * @param {ChildContent[]} nodes
   * @param {boolean} isError
   */
  showResult(nodes, isError) {
    this.#replaceContent(
      createElement("div", { className: isError ? "card failed" : "card" }, ...nodes),
    );
  }

  /**
   * @param {ViewSource} source
   * @param {UiTool} tool
   * @param {JsonObject} input
   * @param {Omit<ViewEnvironment, "getContext" | "setAvailableModes">} environment
   */
  showView(source, tool, input, environment) {
    const height = this.#view?.frame.style.getPropertyValue("--height") ?? "";
    this.#replaceContent();
    const view = new ViewHost(source, tool, input, {
      ...environment,
      getContext: getHostContext,
      setAvailableModes: (modes, requestedMode) => this.#setAvailableModes(modes, requestedMode),
    });
    // A reloaded view starts at the previous view's height, which avoids a layout shift.
    view.frame.style.setProperty("--height", height);
    viewContainer.classList.toggle("bordered", source.policy.prefersBorder !== false);
    viewContainer.append(view.frame);
    setChildren(
      caption,
      createElement("code", {}, source.uri),
      ...createPolicyBadges(source.policy),
    );
    this.#view = view;
    return view;
  }

  /** @param {ChildContent} [content] */
  #replaceContent(content) {
    void this.#view?.close();
    this.#view = undefined;
    setChildren(caption);
    setChildren(output, content);
  }

  /**
   * @param {McpUiDisplayMode[]} modes
   * @param {unknown} requestedMode
   */
  #setAvailableModes(modes, requestedMode) {
    for (const radio of mode) radio.disabled = !modes.some((offered) => offered === radio.value);
    const findMode = (/** @type {unknown} */ name) => modes.find((offered) => offered === name);
    mode.value = findMode(requestedMode) ?? findMode(mode.value) ?? modes[0] ?? "inline";
    this.#applySwitches();
  }

  #applySwitches() {
    document.documentElement.dataset.theme = theme.value;
    Object.assign(canvas.dataset, { width: width.value, mode: mode.value });
    this.#view?.syncContext();
  }
}

/** @returns {McpUiHostContext} */
function getHostContext() {
  const displayMode = /** @type {McpUiDisplayMode} */ (mode.value);
  const themeName = theme.value === "dark" ? "dark" : "light";
  const containerDimensions = {
    width: viewContainer.clientWidth,
    ...(displayMode !== "inline" && { height: viewContainer.clientHeight }),
  };
  return { theme: themeName, styles: buildHostStyles(themeName), displayMode, containerDimensions };
}

/** @param {ViewSource["policy"]} policy */
function createPolicyBadges({ csp = {}, permissions = {} }) {
  const origins = [...new Set(Object.values(csp).flat())];
  return [...(origins.length ? origins : ["no network"]), ...Object.keys(permissions)].map((text) =>
    createBadge(text),
  );
}
