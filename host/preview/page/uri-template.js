// URI templates (RFC 6570), for values that are strings.

/** @import { JsonObject } from "./types.js" */

const EXPRESSION = /\{([+#./;?&]?)([^}]+)\}/g;

/**
 * @type {Record<string, string>} The separator between values, for each operator that does not use
 *   a comma.
 */
const SEPARATORS = { ".": ".", "/": "/", ";": ";", "?": "&", "&": "&" };

/**
 * Returns the variables of `template`. Those that expand to `name=value` are optional.
 * @param {string} template
 */
export function listVariables(template) {
  return [...template.matchAll(EXPRESSION)].flatMap(([, operator = "", variableList = ""]) =>
    parseVariableNames(variableList).map((name) => ({
      name,
      required: !isNamedOperator(operator),
    })),
  );
}

/**
 * @param {string} template
 * @param {JsonObject} values
 */
export function expandTemplate(template, values) {
  return template.replace(
    EXPRESSION,
    (_, /** @type {string} */ operator, /** @type {string} */ variableList) => {
      const encode = operator === "+" || operator === "#" ? encodeURI : encodeURIComponent;
      const parts = parseVariableNames(variableList)
        .filter((name) => Object.hasOwn(values, name))
        .map(
          (name) => (isNamedOperator(operator) ? `${name}=` : "") + encode(String(values[name])),
        );
      return parts.length
        ? operator.replace("+", "") + parts.join(SEPARATORS[operator] ?? ",")
        : "";
    },
  );
}

/** @param {string} variableList */
function parseVariableNames(variableList) {
  return variableList.split(",").map((name) => name.replace(/[*:].*/, ""));
}

/** @param {string} operator */
function isNamedOperator(operator) {
  return /[;?&]/.test(operator);
}
