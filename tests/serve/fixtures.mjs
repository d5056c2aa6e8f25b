// Builders for the parts of an app.json.

import { packApp } from "../support/index.mjs";

export const VIEW_MIME_TYPE = "text/html;profile=mcp-app";

/** A tool, with `ui` as its `_meta.ui`. */
export function createTool(name, { ui, _meta, ...fields } = {}) {
  return { name, description: `Does ${name}`, ...fields, _meta: { ..._meta, ui } };
}

/** A view of `view.html`, with `ui` as its `_meta.ui`. */
export function createView(uri, { ui, _meta, ...fields } = {}) {
  return { uri, name: "View", file: "view.html", ...fields, _meta: { ..._meta, ui } };
}

/** A fixed result of one text block. */
export function createTextResult(text) {
  return { content: [{ type: "text", text }] };
}

/** Packs an app whose `view.html` says which app it belongs to. */
export function packWithView(name, manifest) {
  return packApp(name, manifest, { "view.html": `<!doctype html><p>The view of ${name}.</p>` });
}

export function findByName(items, name) {
  return items.find((item) => item.name === name || item.uri === name);
}
