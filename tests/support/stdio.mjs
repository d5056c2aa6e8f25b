// MCP over a child's standard input and output.

import { BaseClient } from "./mcp.mjs";

export class StdioClient extends BaseClient {
  /** Everything that the server has sent. A line that is not JSON fails the test file. */
  messages = [];

  constructor(process, options) {
    super(options);
    this.process = process;
    // Not `readline`, which also ends a line at U+2028.
    let partialLine = "";
    process.child.stdout.on("data", (text) => {
      const lines = text.split("\n");
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop();
      this.messages.push(...lines.map((line) => JSON.parse(line)));
    });
  }

  /** Writes a message, or raw text, as one line. */
  send(message) {
    this.process.child.stdin.write(
      `${typeof message === "string" ? message : JSON.stringify(message)}\n`,
    );
  }

  notify(method, params) {
    this.send({ jsonrpc: "2.0", method, params });
  }

  /** Waits for a message that `matcher`, a method name or a predicate, selects. */
  waitForMessage(matcher) {
    const isMatch = typeof matcher === "string" ? (message) => message.method === matcher : matcher;
    return this.process.waitUntil(() => this.messages.find(isMatch), String(matcher));
  }

  exchange(message) {
    this.send(message);
    return this.waitForMessage((response) => response.id === message.id && !response.method);
  }
}
