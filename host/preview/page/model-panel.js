// Shows what a chat client would send to its model: the tool's definition, its result, and the
// context and messages that the view adds.

/** @import { ContentBlock } from "@modelcontextprotocol/client" */
/** @import { CatalogEntry, JsonObject } from "./types.js" */
import { renderContentBlock, renderResult } from "./content.js";
import { createCodeBlock, createElement, createGroup, getElement, setChildren } from "./dom.js";
import { isVisibleTo } from "./entries.js";

const MAX_MESSAGES = 20;

const definitionSection = getElement("#model-definition", HTMLElement);
const resultSection = getElement("#model-result", HTMLElement);
const contextSection = getElement("#model-context", HTMLElement);
const messagesSection = getElement("#model-messages", HTMLElement);

/**
 * @param {CatalogEntry | undefined} entry
 * @param {JsonObject} [result]
 */
export function showToModel(entry, result) {
  for (const section of [definitionSection, resultSection]) setChildren(section);
  if (!result) for (const section of [contextSection, messagesSection]) setChildren(section);
  if (entry?.kind === "tool") {
    if (!isVisibleTo(entry.listing, "model")) {
      return setChildren(
        resultSection,
        createElement(
          "p",
          { className: "placeholder" },
          "Nothing. Only the app’s views can call this tool.",
        ),
      );
    }
    const { name, description, inputSchema } = entry.listing;
    setChildren(
      definitionSection,
      createDisclosure("Tool definition", { name, description, inputSchema }, !result),
    );
  }
  if (!entry || !result) return;
  const { structuredContent } = result;
  const structured =
    structuredContent !== undefined &&
    createDisclosure("Structured content (some clients)", structuredContent);
  setChildren(resultSection, ...renderResult(entry.kind, result), structured);
}

/**
 * Each update replaces the previous one.
 * @param {JsonObject} params The parameters of `ui/update-model-context`.
 */
export function showViewContext({ content, structuredContent }) {
  setChildren(
    contextSection,
    createGroup(
      "Context from the view",
      ...renderBlocks(content),
      structuredContent !== undefined && createCodeBlock(structuredContent),
    ),
  );
}

/** @param {JsonObject} params The parameters of `ui/message`. */
export function showViewMessage({ content }) {
  messagesSection.append(createGroup("Message from the view", ...renderBlocks(content)) || "");
  if (messagesSection.childElementCount > MAX_MESSAGES) messagesSection.firstElementChild?.remove();
}

/** @param {unknown} content One block in the specification, and a list of them in its SDK. */
function renderBlocks(content) {
  return /** @type {ContentBlock[]} */ ([content ?? []].flat()).map(renderContentBlock);
}

/**
 * @param {string} title
 * @param {unknown} value
 */
function createDisclosure(title, value, open = false) {
  return createElement(
    "details",
    { open },
    createElement("summary", {}, title),
    createCodeBlock(value),
  );
}
