// Shows an app's elicitation request in a modal dialog.

/** @import { ElicitationHandler } from "./mcp.js" */
/** @import { JsonSchema } from "./types.js" */
import { createCodeBlock, createElement } from "./dom.js";
import { createObjectField } from "./schema-form.js";
import { validateWebLink } from "./view-requests.js";

/** @type {ElicitationHandler} */
export function showElicitationDialog({ mode, message, url, requestedSchema }, signal) {
  const fields =
    mode === "url"
      ? undefined
      : createObjectField(/** @type {JsonSchema} */ (requestedSchema ?? {}));
  const link = fields ? undefined : validateWebLink(url);
  const dialog = createElement("dialog", { className: "elicitation", ariaLabel: "The app asks" });
  const createDismissButton = (/** @type {string} */ label) =>
    createElement(
      "button",
      {
        type: "button",
        value: label.toLowerCase(),
        onclick: () => dialog.close(label.toLowerCase()),
      },
      label,
    );
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (link) window.open(link, "_blank", "noopener");
    dialog.close("accept");
  };
  const acceptButton = createElement(
    "button",
    { className: "primary", value: "accept" },
    link ? "Open link" : "Accept",
  );
  dialog.append(
    createElement(
      "form",
      { onsubmit },
      createElement("h2", {}, "The app asks"),
      createElement("p", {}, String(message)),
      fields?.node ?? createCodeBlock(link),
      createElement(
        "div",
        { className: "actions" },
        acceptButton,
        createDismissButton("Decline"),
        createDismissButton("Cancel"),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  signal?.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      const action = dialog.returnValue || "cancel";
      resolve({ action, content: action === "accept" ? fields?.readValue() : undefined });
      dialog.remove();
    });
  });
}
