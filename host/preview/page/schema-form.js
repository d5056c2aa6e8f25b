// Creates form fields from a JSON Schema. A value with no specific control is edited as JSON.

/** @import { JsonObject, JsonSchema } from "./types.js" */
import { createElement, getErrorMessage } from "./dom.js";

/**
 * @template [Value=unknown]
 * @typedef {object} FormField
 * @property {HTMLElement} node
 * @property {() => Value} readValue Returns undefined if the field is empty.
 */

/** @typedef {{ name: string, schema: JsonSchema, value: unknown, required: boolean }} FieldSpec */
/** @typedef {{ value: unknown, label: string }} FieldChoice */

/** @type {Record<string, string>} */
const INPUT_TYPES = { email: "email", uri: "url", date: "date" };

/**
 * Creates the fields of an object, initialized from `values`, or else from the schema's defaults
 * and examples.
 * @param {JsonSchema} schema
 * @param {JsonObject} values
 * @param {boolean} isRequired False within an optional object, whose fields must all be allowed to
 *   stay empty.
 * @returns {FormField<JsonObject>}
 */
export function createObjectField(schema, values = {}, isRequired = true) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, declared]) => {
    const property = removeNullType(declared);
    const required = isRequired && (schema.required?.includes(name) ?? false);
    const suggested = isRequired
      ? (property.default ?? (required ? property.examples?.[0] : undefined))
      : undefined;
    const value = Object.hasOwn(values, name) ? values[name] : suggested;
    return { name, ...createLabelledField({ name, schema: property, value, required }) };
  });
  return {
    node: createElement("div", { className: "fields" }, ...fields.map((field) => field.node)),
    readValue: () =>
      Object.fromEntries(
        fields
          .map(({ name, readValue }) => [name, readValue()])
          .filter(([, value]) => value !== undefined),
      ),
  };
}

/**
 * Creates a text area that is invalid unless it holds JSON.
 * @param {string} name
 * @param {unknown} value
 * @param {boolean} required
 * @returns {FormField}
 */
export function createJsonField(name, value, required) {
  const text = JSON.stringify(value, null, 2);
  const node = createElement("textarea", {
    name,
    required,
    value: text,
    className: "json",
    placeholder: "JSON",
    spellcheck: false,
  });
  const readValue = () => {
    try {
      node.setCustomValidity("");
      return node.value.trim() ? JSON.parse(node.value) : undefined;
    } catch (error) {
      return node.setCustomValidity(getErrorMessage(error));
    }
  };
  node.addEventListener("input", readValue);
  return { node, readValue };
}

/**
 * Schema generators write an optional string as "string or null". A form treats it as a string.
 * @param {JsonSchema} schema
 * @returns {JsonSchema}
 */
function removeNullType(schema) {
  const [only, ...others] = schema.anyOf?.filter((option) => option.type !== "null") ?? [];
  if (only && !others.length) return removeNullType({ ...only, ...schema, anyOf: only.anyOf });
  const types = [schema.type].flat().filter((type) => type !== "null");
  return { ...schema, type: types.length === 1 ? types[0] : undefined };
}

/**
 * @param {FieldSpec} spec
 * @returns {FormField}
 */
function createLabelledField(spec) {
  const { node, readValue } = createControl(spec);
  const { title = spec.name, description } = spec.schema;
  const caption = [
    title,
    !spec.required && createElement("span", { className: "optional" }, " optional"),
  ];
  const help = description && createElement("small", {}, description);
  const labelled =
    node instanceof HTMLDivElement
      ? createElement("fieldset", {}, createElement("legend", {}, ...caption), help, node)
      : createElement(
          "label",
          { className: "field" },
          createElement("span", {}, ...caption),
          node,
          help,
        );
  return { node: labelled, readValue };
}

/**
 * @param {FieldSpec} spec
 * @returns {FormField}
 */
function createControl(spec) {
  const { name, schema, value, required } = spec;
  const choices = listChoices(schema);
  const itemChoices = schema.type === "array" && listChoices(schema.items ?? {});
  if (choices) return createSelectField(spec, choices);
  if (itemChoices) return createCheckboxesField(spec, itemChoices);
  if (schema.type === "boolean") return createBooleanField(spec);
  if (schema.type === "number" || schema.type === "integer") return createNumberField(spec);
  if (schema.type === "string") return createTextField(spec);
  if (schema.type === "object" && schema.properties) {
    const { node, readValue } = createObjectField(schema, Object(value), required);
    return {
      node,
      readValue: () => (required || Object.keys(readValue()).length ? readValue() : undefined),
    };
  }
  return createJsonField(name, value, required);
}

/**
 * @param {JsonSchema} schema
 * @returns {FieldChoice[] | undefined}
 */
function listChoices(schema) {
  if (schema.enum) {
    return schema.enum.map((value, index) => ({
      value,
      label: schema.enumNames?.[index] ?? String(value),
    }));
  }
  const options = schema.oneOf ?? schema.anyOf;
  if (!options?.every((option) => option.const !== undefined)) return undefined;
  return options.map((option) => ({
    value: option.const,
    label: option.title ?? String(option.const),
  }));
}

/**
 * @param {FieldSpec} spec
 * @param {FieldChoice[]} choices
 * @returns {FormField}
 */
function createSelectField({ name, value, required }, choices) {
  const offered = required ? choices : [{ value: undefined, label: "—" }, ...choices];
  const options = offered.map((choice) =>
    createElement("option", { selected: choice.value === value }, choice.label),
  );
  const node = createElement("select", { name }, ...options);
  return { node, readValue: () => offered[node.selectedIndex]?.value };
}

/**
 * @param {FieldSpec} spec
 * @param {FieldChoice[]} choices
 * @returns {FormField}
 */
function createCheckboxesField({ name, value, required }, choices) {
  const boxes = choices.map((choice) => {
    const checked = Array.isArray(value) && value.includes(choice.value);
    return {
      ...choice,
      box: createElement("input", { type: "checkbox", name, checked, value: choice.label }),
    };
  });
  const labels = boxes.map(({ box, label }) =>
    createElement("label", { className: "check" }, box, label),
  );
  const readValue = () => {
    const chosen = boxes.filter(({ box }) => box.checked).map((choice) => choice.value);
    return required || chosen.length ? chosen : undefined;
  };
  return { node: createElement("div", { className: "choices" }, ...labels), readValue };
}

/**
 * A checkbox cannot represent an absent value, so an optional boolean without a default is a select
 * with three options.
 * @param {FieldSpec} spec
 * @returns {FormField}
 */
function createBooleanField(spec) {
  if (!spec.required && spec.schema.default === undefined) {
    return createSelectField(
      spec,
      [true, false].map((value) => ({ value, label: String(value) })),
    );
  }
  const node = createElement("input", {
    type: "checkbox",
    name: spec.name,
    checked: spec.value === true,
  });
  return { node, readValue: () => node.checked };
}

/**
 * @param {FieldSpec} spec
 * @returns {FormField}
 */
function createNumberField({ name, schema, value, required }) {
  const step = schema.type === "integer" ? "1" : "any";

  const node = createElement("input", {
    type: "number",
    name,
    required,
    step,
    min: schema.minimum?.toString(),
    max: schema.maximum?.toString(),
    value: value?.toString(),
  });
  return { node, readValue: () => (node.value ? node.valueAsNumber : undefined) };
}

/**
 * Plain text gets an auto-sizing text area, because an input would drop pasted line breaks.
 * @param {FieldSpec} spec
 * @returns {FormField}
 */
function createTextField({ name, schema, value, required }) {
  const { minLength, maxLength, format = "" } = schema;
  const placeholder = schema.examples?.[0]?.toString() ?? format;
  const shared = { name, required, minLength, maxLength, placeholder, value: value?.toString() };
  const node = Object.hasOwn(INPUT_TYPES, format)
    ? createElement("input", { ...shared, type: INPUT_TYPES[format] })
    : createElement("textarea", { ...shared, rows: 1, onkeydown: submitOnEnter });
  return { node, readValue: () => node.value || undefined };
}

/** @param {KeyboardEvent} event */
function submitOnEnter(event) {
  if (
    event.key !== "Enter" ||
    event.shiftKey ||
    event.ctrlKey ||
    event.metaKey ||
    event.isComposing
  ) {
    return;
  }
  event.preventDefault();
  /** @type {HTMLTextAreaElement} */ (event.target).form?.requestSubmit();
}
