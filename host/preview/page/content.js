// Renders MCP content blocks, resource contents and prompt messages.

/**
 * @import {
 *   CallToolResult, ContentBlock, GetPromptResult, ReadResourceResult,
 * } from "@modelcontextprotocol/client"
 */
/** @import { CatalogEntry, JsonObject } from "./types.js" */
import { createCodeBlock, createElement, createGroup } from "./dom.js";

/**
 * Renders the result of a request that has no view.
 * @param {CatalogEntry["kind"]} kind
 * @param {JsonObject} result
 */
export function renderResult(kind, result) {
  if (kind === "prompt") {
    const { messages } = /** @type {GetPromptResult} */ (result);
    return messages.map(({ role, content }) => createGroup(role, renderContentBlock(content)));
  }
  if (kind === "resource") {
    return /** @type {ReadResourceResult} */ (result).contents.map(renderResourceContents);
  }
  const { content, isError } = /** @type {CallToolResult} */ (result);
  return [
    createGroup(
      isError ? "Error" : "Result",
      ...(content.length ? content.map(renderContentBlock) : ["The result is empty."]),
    ),
  ];
}

/**
 * @param {ContentBlock} block
 * @returns {Node | false}
 */
export function renderContentBlock(block) {
  if (block.type === "text") return createCodeBlock(block.text);
  if (block.type === "image" || block.type === "audio") {
    return renderMedia(block.mimeType, block.data);
  }
  return block.type === "resource"
    ? renderResourceContents(block.resource)
    : createCodeBlock(block);
}

/** @param {ReadResourceResult["contents"][number]} contents */
function renderResourceContents(contents) {
  const body =
    "text" in contents
      ? createCodeBlock(contents.text)
      : renderMedia(contents.mimeType ?? "", contents.blob);
  return createGroup(
    contents.uri,
    contents._meta && createCodeBlock({ _meta: contents._meta }),
    body,
  );
}

/**
 * @param {string} type
 * @param {string} base64
 */
function renderMedia(type, base64) {
  const src = `data:${type};base64,${base64}`;
  if (type.startsWith("image/")) {
    return createElement("img", { src, alt: `An image of type ${type}` });
  }
  if (type.startsWith("audio/")) return createElement("audio", { src, controls: true });
  return createElement(
    "p",
    { className: "placeholder" },
    `${atob(base64).length} bytes of ${type || "binary data"}`,
  );
}
