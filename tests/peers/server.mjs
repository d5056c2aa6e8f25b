// The official TypeScript SDK with an echo tool, in its fastest form: stateless, JSON replies, on
// bare `node:http`.

import { createServer } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { z } from "zod";

const tool = {
  description: "Returns the text that it is given.",
  inputSchema: z.object({ text: z.string() }),
};

function echoServer() {
  const server = new McpServer({ name: "echo", version: "1.0.0" });
  server.registerTool("echo", tool, ({ text }) => ({ content: [{ type: "text", text }] }));
  return server;
}

const http = createServer(toNodeHandler(createMcpHandler(echoServer, { responseMode: "json" })));
http.listen(0, "127.0.0.1", () =>
  console.error(`listening on http://127.0.0.1:${http.address().port}/mcp`),
);
