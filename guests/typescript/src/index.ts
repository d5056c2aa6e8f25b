// The SDK for TypeScript and JavaScript. An app's main module exports an `App` as its default.

export { App } from "./app.ts";
export type {
  AppOptions,
  PromptOptions,
  ResourceOptions,
  ToolOptions,
  ViewOptions,
} from "./app.ts";
export { audio, embed, escapeHtml, image, link, result } from "./content.ts";
export type { Content, Message, ToolResult } from "./content.ts";
export type { Context } from "./context.ts";
export type { Schema } from "./schema.ts";
export type { Bucket } from "./storage.ts";
