// DOM helpers. Strings become text nodes, so text from an app is never parsed as HTML.

/** In characters. Longer text slows the page's layout, so it is truncated. */
const MAX_CODE_BLOCK_LENGTH = 100_000;

/** @typedef {Node | string | false | null | undefined} ChildContent */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties Properties whose value is undefined are
 *   not set.
 * @param {ChildContent[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, properties = {}, ...children) {
  const definedProperties = Object.entries(properties).filter(([, value]) => value !== undefined);
  const element = Object.assign(document.createElement(tag), Object.fromEntries(definedProperties));
  setChildren(element, ...children);
  return element;
}

/**
 * Replaces the children of `parent`, omitting falsy `children`.
 * @param {Element} parent
 * @param {ChildContent[]} children
 */
export function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * Returns the element of index.html that matches `selector`. Throws unless it is a `type`.
 * @template {Element} ElementType
 * @param {string} selector
 * @param {new () => ElementType} type
 * @returns {ElementType}
 */
export function getElement(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * Shows a string verbatim, and any other value as indented JSON.
 * @param {unknown} value
 */
export function createCodeBlock(value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
  const omittedCount = text.length - MAX_CODE_BLOCK_LENGTH;
  return createElement(
    "pre",
    {},
    omittedCount > 0
      ? `${text.slice(0, MAX_CODE_BLOCK_LENGTH)}\n… and ${omittedCount} more characters`
      : text,
  );
}

/**
 * @param {string} text
 * @param {"accent" | "danger" | "warning" | ""} tone
 */
export function createBadge(text, tone = "") {
  return createElement("span", { className: `badge ${tone}` }, text);
}

/**
 * Returns a titled group, or false if all `children` are falsy.
 * @param {string} title
 * @param {ChildContent[]} children
 */
export function createGroup(title, ...children) {
  return (
    children.some(Boolean) &&
    createElement("div", { className: "group" }, createElement("h3", {}, title), ...children)
  );
}

/** @param {unknown} error */
export function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}
