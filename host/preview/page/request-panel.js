// The form of the selected tool, prompt or resource, with its progress while it runs.

/** @import { FormField } from "./schema-form.js" */
/** @import { CatalogEntry, JsonObject } from "./types.js" */
import { createBadge, createElement, getElement, setChildren } from "./dom.js";
import { isReadOnly, isVisibleTo } from "./entries.js";
import { createJsonField, createObjectField } from "./schema-form.js";

const SUBMIT_LABELS = { tool: "Call", prompt: "Get", resource: "Read" };

const form = getElement("#request", HTMLFormElement);
const rawJsonCheckbox = getElement("#raw", HTMLInputElement);
const repeatCheckbox = getElement("#repeat", HTMLInputElement);
const cancelButton = getElement("#cancel", HTMLButtonElement);
const submitButton = getElement("#run", HTMLButtonElement);
const progress = getElement("#progress", HTMLElement);

export class RequestPanel {
  /**
   * @type {Map<string, { values: JsonObject, repeat: boolean }>} The user's input, by entry key.
   */
  #savedInputs = new Map();
  /** @type {{ entry: CatalogEntry, field: FormField } | undefined} */
  #shown;

  /**
   * @param {object} handlers
   * @param {(entry: CatalogEntry, values: JsonObject) => void} handlers.onRun
   * @param {() => void} handlers.onCancel
   */
  constructor({ onRun, onCancel }) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#shown) onRun(this.#shown.entry, this.#readValues());
    });
    cancelButton.addEventListener("click", onCancel);
    rawJsonCheckbox.addEventListener("change", () => {
      // Text that is not JSON cannot be converted to form fields, and would be lost.
      if (!rawJsonCheckbox.checked && !form.reportValidity()) rawJsonCheckbox.checked = true;
      else this.showEntry(this.#shown?.entry);
    });
  }

  /** @param {CatalogEntry | undefined} entry */
  showEntry(entry) {
    if (this.#shown) {
      this.#savedInputs.set(this.#shown.entry.key, {
        values: this.#readValues(),
        repeat: repeatCheckbox.checked,
      });
    }
    form.hidden = !entry;
    this.#shown = undefined;
    if (!entry) return;

    const savedInput = this.#savedInputs.get(entry.key);
    const fields = createObjectField(entry.schema, savedInput?.values);
    const field = rawJsonCheckbox.checked
      ? createJsonField("arguments", savedInput?.values ?? fields.readValue(), false)
      : fields;
    if (rawJsonCheckbox.checked) field.node.ariaLabel = "Arguments as JSON";
    this.#shown = { entry, field };
    repeatCheckbox.checked = savedInput?.repeat ?? isReadOnly(entry);
    setChildren(getElement("#request-title", HTMLElement), entry.label);
    setChildren(getElement("#request-about", HTMLElement), ...renderDescription(entry));
    setChildren(getElement("#request-fields", HTMLElement), field.node);
    setChildren(submitButton, SUBMIT_LABELS[entry.kind]);
  }

  /** Whether a reload should run the entry again, or only show its last result in the new view. */
  get repeatsOnSave() {
    return repeatCheckbox.checked;
  }

  /** Runs the entry if it is read-only and its form is already valid. */
  runIfReadOnly() {
    if (this.#shown && isReadOnly(this.#shown.entry) && form.checkValidity()) form.requestSubmit();
  }

  submitForm() {
    form.requestSubmit();
  }

  focusFirstField() {
    const first = form.querySelector("#request-fields [name]");
    (first instanceof HTMLElement ? first : submitButton).focus();
  }

  /**
   * @param {JsonObject} report The parameters of a progress notification; empty before the first.
   */
  showProgress({ progress: done, total, message }) {
    const bar = createElement("progress", total ? { max: Number(total), value: Number(done) } : {});
    bar.ariaLabel = "Progress";
    const count =
      done === undefined
        ? "Running"
        : [done, total].filter((part) => part !== undefined).join(" of ");
    setChildren(
      progress,
      bar,
      createElement("small", {}, message ? `${count} · ${message}` : count),
    );
    cancelButton.hidden = false;
  }

  endProgress() {
    if (document.activeElement === cancelButton) submitButton.focus();
    setChildren(progress);
    cancelButton.hidden = true;
  }

  #readValues() {
    return /** @type {JsonObject} */ (this.#shown?.field.readValue() ?? {});
  }
}

/** @param {CatalogEntry} entry */
function renderDescription(entry) {
  const { description, name } = entry.listing;
  const badges = entry.kind === "tool" && [
    isReadOnly(entry) && createBadge("read-only"),
    !isVisibleTo(entry.listing, "model") && createBadge("hidden from the model"),
    name !== entry.label && createBadge(`published as ${name}`),
  ];
  return [
    description && createElement("p", {}, description),
    badges && createElement("div", { className: "badges" }, ...badges),
  ];
}
