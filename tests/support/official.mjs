// The official example apps, packed as a user would port them: from their own servers' list
// results.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { REPOSITORY_ROOT } from "./files.mjs";
import { LEGACY_VERSION } from "./mcp.mjs";
import { packApp } from "./pack.mjs";
import { startProcess } from "./process.mjs";
import { StdioClient } from "./stdio.mjs";

export const OFFICIAL_APP_NAMES = [
  "basic-vanillajs",
  "basic-react",
  "system-monitor",
  "budget-allocator",
];

/**
 * Returns `{ name, path, html, tools, resources }`. Each tool keeps, as `result`, the upstream
 * server's result.
 */
export async function packOfficialApp(name) {
  const dist = join(
    REPOSITORY_ROOT,
    "node_modules/@modelcontextprotocol",
    `server-${name}`,
    "dist",
  );
  // Over HTTP these servers would listen on every interface.
  await using server = startProcess(process.execPath, [join(dist, "index.js"), "--stdio"]);
  const upstreamClient = new StdioClient(server, { version: LEGACY_VERSION });
  await upstreamClient.initialize();

  const tools = await upstreamClient.listTools();
  for (const tool of tools) tool.result = await upstreamClient.call(tool.name);
  const resources = (await upstreamClient.listResources()).map((resource) => ({
    ...resource,
    file: "view.html",
  }));
  const html = readFileSync(join(dist, "mcp-app.html"), "utf8");
  return {
    name,
    html,
    tools,
    resources,
    path: await packApp(name, { tools, resources }, { "view.html": html }),
  };
}
