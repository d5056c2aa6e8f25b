// The types that the page's modules share. Protocol types come from the official MCP packages.

import type { Prompt, Resource, ResourceTemplateType, Tool } from "@modelcontextprotocol/client";
import type { McpUiResourceMeta, McpUiToolMeta } from "@modelcontextprotocol/ext-apps";

export type JsonObject = Record<string, unknown>;

/** A JSON-RPC request, notification or response. */
export interface JsonRpcMessage {
  jsonrpc?: string;
  id?: string | number;
  method?: string;
  params?: JsonObject;
  result?: JsonObject;
  error?: { code: number; message: string };
}

export type UiTool = Tool & { _meta?: { ui?: McpUiToolMeta } };

/** A view as read from the server. */
export interface ViewSource {
  app: string;
  uri: string;
  html: string;
  policy: McpUiResourceMeta & { sandbox?: string[] };
}

/** The response of /preview/setup; see `PageSetup` in server.rs. */
export interface PageSetup {
  version: string;
  proxyOrigin: string;
  stdioCommand: string[];
}

/** One app in the server's `apps` event; see `describe_app` in events.rs. */
export interface AppSummary {
  name: string;
  version: string;
  digest: string;
  /** Pairs each published name or URI with the one that the app declares. */
  names: Record<CatalogEntry["kind"], [published: string, declared: string][]>;
}

export type BuildStatus = { state: "ready" | "building" } | { state: "failed"; output: string };

/** See `ViewDraft` in events.rs. */
export interface ViewDraft {
  built: string;
  saved: string;
}

/** See `JournalEntry` in journal.rs. */
export interface LogEntry {
  level: string;
  source: string;
  app?: string;
  message: string;
  hint?: string;
}

/** A tool, prompt or resource that the user can select and run. */
export type CatalogEntry = { key: string; label: string; app: AppSummary; schema: JsonSchema } & (
  | { kind: "tool"; listing: UiTool }
  | { kind: "prompt"; listing: Prompt }
  | { kind: "resource"; listing: Resource | ResourceTemplateType }
);

/** The JSON Schema keywords that form fields and request headers are derived from. */
export interface JsonSchema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  examples?: unknown[];
  const?: unknown;
  enum?: unknown[];
  enumNames?: string[];
  oneOf?: JsonSchema[];
  anyOf?: JsonSchema[];
  properties?: Record<string, JsonSchema>;
  required?: string[];
  items?: JsonSchema;
  format?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  "x-mcp-header"?: string;
}

export type MessageDirection = "host → server" | "server → host" | "view → host" | "host → view";

/** Receives every message between the page, the server and the view, and every log entry. */
export interface TrafficObserver {
  recordNotification(direction: MessageDirection, message: JsonRpcMessage): void;
  /** Returns the function to call with the response. */
  recordRequest(
    direction: MessageDirection,
    message: JsonRpcMessage,
  ): (response: JsonRpcMessage) => void;
  recordLog(entry: LogEntry): void;
}
