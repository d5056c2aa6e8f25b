// The values that handlers return, and their conversion to WIT records.

import {
  encodeJson,
  requireBytes,
  requireOneOf,
  requireString,
  validateOptional,
} from "./boundary.ts";
import type * as wit from "./wit.ts";

/** A block that is not plain text. `image`, `audio`, `embed` and `link` make one. */
export class ContentBlock {
  readonly content: wit.Content;

  constructor(content: wit.Content) {
    this.content = content;
  }
}

export type Content = string | ContentBlock;

/** A prompt's message. Bare content comes from the user. */
export type Message = Content | { role: "user" | "assistant"; content: Content };

const createMediaBlock = (
  tag: "image" | "audio",
  data: Uint8Array,
  mimeType: string,
): ContentBlock =>
  new ContentBlock({
    tag,
    val: {
      mimeType: requireString(mimeType, "a MIME type"),
      data: requireBytes(data, `the data of ${tag}()`),
    },
  });

export const image = (data: Uint8Array, mimeType: string): ContentBlock =>
  createMediaBlock("image", data, mimeType);

export const audio = (data: Uint8Array, mimeType: string): ContentBlock =>
  createMediaBlock("audio", data, mimeType);

/** Creates a block that embeds a resource's contents. */
export const embed = (uri: string, body: string | Uint8Array, mimeType?: string): ContentBlock =>
  new ContentBlock({ tag: "embedded", val: createContents(uri, body, mimeType) });

/** Creates a link to a resource that the client may read. */
export const link = (resource: {
  uri: string;
  name: string;
  description?: string;
  mimeType?: string;
}): ContentBlock =>
  new ContentBlock({ tag: "other", val: encodeJson({ type: "resource_link", ...resource }) });

/** Escapes `text` for use between tags or inside a quoted attribute. */
export const escapeHtml = (text: string): string =>
  text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

interface ResultParts<Structured> {
  /** For the model. */
  content?: Content | Content[];
  /** For the view, and for programs. */
  structured?: Structured;
  isError?: boolean;
  meta?: Record<string, unknown>;
}

/** A tool's result with its parts named. `result` makes one. */
export class ToolResult<Structured = unknown> {
  readonly parts: ResultParts<Structured>;

  constructor(parts: ResultParts<Structured>) {
    this.parts = parts;
  }
}

export const result = <Structured = never>(
  parts: ResultParts<Structured>,
): ToolResult<Structured> => new ToolResult(parts);

const isContent = (value: unknown): value is Content =>
  typeof value === "string" || value instanceof ContentBlock;

function toWitContent(content: Content): wit.Content {
  if (!isContent(content))
    throw new TypeError(
      `content must be a string or a block such as image(), not ${typeof content}`,
    );
  return typeof content === "string"
    ? { tag: "text", val: content.toWellFormed() }
    : content.content;
}

/**
 * Converts a handler's return value. Content, alone or in an array, becomes content blocks. Any
 * other value becomes structured content.
 */
export function toToolResult(value: unknown): wit.ToolResult {
  if (isContent(value)) return { content: [toWitContent(value)], isError: false };
  if (value instanceof ToolResult) {
    const { content = [], structured, isError = false, meta } = (value as ToolResult).parts;
    return {
      content: [content].flat().map(toWitContent),
      structured: encodeJson(structured),
      isError: Boolean(isError),
      meta: encodeJson(meta),
    };
  }
  if (Array.isArray(value) && value.length > 0 && value.every(isContent))
    return { content: value.map(toWitContent), isError: false };
  return { content: [], structured: encodeJson(value), isError: false };
}

export function createContents(
  uri: string,
  body: string | Uint8Array,
  mimeType?: string,
): wit.Contents {
  const common = {
    uri: requireString(uri, "a URI"),
    mimeType: validateOptional(requireString, mimeType, "a MIME type"),
  };
  if (typeof body === "string")
    return { ...common, body: { tag: "text", val: body.toWellFormed() } };
  if (body instanceof Uint8Array) return { ...common, body: { tag: "bytes", val: body } };
  throw new TypeError(`the body of ${uri} must be a string or a Uint8Array`);
}

export function toMessages(value: Message | Message[]): wit.Message[] {
  return [value].flat().map((item) => {
    const { role, content } = isContent(item) ? { role: "user", content: item } : item;
    return {
      role: requireOneOf(role, "a message's role", ["user", "assistant"]),
      content: toWitContent(content),
    };
  });
}
