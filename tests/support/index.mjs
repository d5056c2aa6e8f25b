// The end-to-end harness. It runs the real binary, and releases a test file's processes and
// directories when the file ends.

export {
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  createTempDir,
  getAppPath,
  writeFiles,
} from "./files.mjs";
export { HttpClient, sendHttpRequest } from "./http.mjs";
export { LEGACY_VERSION, META_PREFIX, MODERN_VERSION, RpcError, getResultText } from "./mcp.mjs";
export { OFFICIAL_APP_NAMES, packOfficialApp } from "./official.mjs";
export { packApp } from "./pack.mjs";
export { runCommand, runWasmpane, startProcess } from "./process.mjs";
export {
  getLocalToken,
  getStartupError,
  prepareServeArguments,
  startServer,
  startStdioServer,
} from "./server.mjs";
export { waitUntil } from "./wait.mjs";
