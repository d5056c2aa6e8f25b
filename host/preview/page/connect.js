// The dialog with the commands and configuration that connect a chat client to these apps.

/** @import { PageSetup } from "./types.js" */
import { createCodeBlock, createElement, getElement, setChildren } from "./dom.js";
import { AUTHORIZATION } from "./token.js";

const dialog = getElement("#connect", HTMLDialogElement);
getElement("#open-connect", HTMLElement).addEventListener("click", () => dialog.showModal());

/** @param {PageSetup} setup */
export function showConnectionSnippets({ stdioCommand: [command, ...args] }) {
  const url = new URL("/mcp", location.href).href;
  const headers = { Authorization: AUTHORIZATION };
  const headerLine = `Authorization: ${AUTHORIZATION}`;
  setChildren(
    getElement("#recipes", HTMLElement),
    createSnippet(
      "Claude Code",
      "run in a terminal",
      `claude mcp add --transport http wasmpane ${url} --header "${headerLine}"`,
    ),
    createSnippet(
      "Claude Desktop",
      "claude_desktop_config.json",
      JSON.stringify({ mcpServers: { wasmpane: { command, args } } }),
    ),
    createSnippet(
      "VS Code",
      "mcp.json of your user profile",
      JSON.stringify({ servers: { wasmpane: { type: "http", url, headers } } }),
    ),
    createSnippet(
      "Cursor",
      "~/.cursor/mcp.json",
      JSON.stringify({ mcpServers: { wasmpane: { url, headers } } }),
    ),
    createSnippet("Other clients", "Streamable HTTP", url),
    createSnippet("Other clients' header", "send it with each request", headerLine),
  );
}

/**
 * @param {string} client
 * @param {string} destination
 * @param {string} text
 */
function createSnippet(client, destination, text) {
  const copyButton = createElement(
    "button",
    { type: "button", ariaLabel: `Copy the line for ${client}` },
    "Copy",
  );
  copyButton.addEventListener("click", async () => {
    await navigator.clipboard.writeText(text);
    setChildren(copyButton, "Copied");
  });
  copyButton.addEventListener("blur", () => setChildren(copyButton, "Copy"));
  return createElement(
    "section",
    { className: "recipe" },
    createElement("h3", {}, client, createElement("small", {}, destination)),
    createCodeBlock(text),
    copyButton,
  );
}
