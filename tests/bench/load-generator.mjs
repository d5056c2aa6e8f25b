// Runs one load against one server. The load generator compares every reply with the first, which
// is validated here.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { HttpClient } from "../support/http.mjs";
import {
  LEGACY_VERSION,
  META_PREFIX,
  MODERN_VERSION,
  createTempDir,
  runCommand,
} from "../support/index.mjs";
import {
  LOAD_CORE,
  SERVER_CORE,
  getReleaseBinary,
  parseResidentMegabytes,
  readProcessStatus,
} from "./servers.mjs";

/** The load generator gives each request another id of this length. */
const FIRST_REQUEST_ID = 100_000_000;
export const REPLY_FILE = join(createTempDir(), "reply.json");

// Requests are those of the official TypeScript client in a host that shows views.
const clientInfo = { name: "bench", version: "1.0.0" };
const capabilities = {
  extensions: { [`${META_PREFIX}ui`]: { mimeTypes: ["text/html;profile=mcp-app"] } },
};
const FETCH_HEADERS = {
  connection: "keep-alive",
  "accept-encoding": "gzip, deflate",
  "accept-language": "*",
  "sec-fetch-mode": "cors",
  "user-agent": "node",
};

const encodeJsonLine = (message) => `${JSON.stringify(message)}\n`;

/** Encodes the request of `load` as HTTP, for each of its `callers`: a path and a token. */
async function buildHttpPlan({ address, token: serverToken }, load, message) {
  const { version = MODERN_VERSION, callers = [{ path: "/mcp", token: serverToken }] } = load;
  const body = JSON.stringify(message);
  const requests = [];
  for (const { path, token } of callers) {
    const client = new HttpClient(`http://${address}${path}`, { version, token, capabilities });
    if (version !== MODERN_VERSION) await client.initialize();
    const headers = {
      host: address,
      ...FETCH_HEADERS,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "content-length": Buffer.byteLength(body),
      "mcp-protocol-version": version,
      ...(version === MODERN_VERSION && {
        "mcp-method": load.method,
        "mcp-name": load.params.name ?? load.params.uri,
      }),
      ...client.headers,
    };
    const headerLines = Object.entries(headers).flatMap(([name, value]) =>
      value ? [`${name}: ${value}\r\n`] : [],
    );
    requests.push(`POST ${path} HTTP/1.1\r\n${headerLines.join("")}\r\n${body}`);
  }
  return { address, requests };
}

function buildStdioPlan(server, load, message) {
  const params = { protocolVersion: LEGACY_VERSION, capabilities, clientInfo };
  const handshake = [
    { jsonrpc: "2.0", id: 0, method: "initialize", params },
    { jsonrpc: "2.0", method: "notifications/initialized" },
  ];
  const command = [...SERVER_CORE, ...server.command("stdio")];
  return {
    command,
    requests: [encodeJsonLine(message)],
    handshake: load.version === LEGACY_VERSION ? handshake.map(encodeJsonLine) : [],
  };
}

/**
 * Returns `{ rate, p50, p99, memory }`. `load` has the `method` and `params`, a `check` of the
 * result, and optionally `version`, `connections` and `callers`. Without a running `process`, the
 * server is started on stdio.
 */
export async function measureLoad(server, process, load, seconds) {
  const params =
    load.version === LEGACY_VERSION
      ? load.params
      : { ...load.params, _meta: { [`${META_PREFIX}clientInfo`]: clientInfo } };
  const message = {
    ...new HttpClient("", { ...load, capabilities }).buildRequest(load.method, params),
    id: FIRST_REQUEST_ID,
  };
  const target = process
    ? await buildHttpPlan(process, load, message)
    : buildStdioPlan(server, load, message);
  const plan = {
    ...target,
    connections: load.connections ?? 16,
    seconds,
    replyFile: REPLY_FILE,
    echoesId: server.echoesId ?? true,
  };
  const [program, ...args] = [...LOAD_CORE, getReleaseBinary("load")];
  const { status, ...measurement } = JSON.parse(
    (await runCommand(program, args, { input: JSON.stringify(plan) })).stdout,
  );
  const text = readFileSync(REPLY_FILE, "utf8");
  const reply = JSON.parse(text.match(/^data: (.+)$/m)?.[1] ?? text);
  if (!reply.result || reply.result.isError) {
    throw new Error(`${server.name} failed: ${text.slice(0, 400)}`);
  }
  load.check(reply.result);
  return { ...measurement, memory: parseResidentMegabytes(status ?? readProcessStatus(process)) };
}
