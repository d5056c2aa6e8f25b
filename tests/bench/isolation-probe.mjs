// The well-behaved client of the isolation benchmark. It has its own process, so that the hostile
// loads do not delay its event loop.
//
// It reads `{ origin, url, token }` from its argument, prints `ready` after a warm-up, and measures
// until its standard input ends. It then prints the latencies of each kind of request, and the
// errors. It sends requests on a schedule and does not wait for replies, so a stall of the server
// counts once for each request that it delays.

import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";

import { BaseClient, MODERN_VERSION } from "../support/mcp.mjs";

const WARM_UP_COUNT = 100;

const { origin, url, token } = JSON.parse(process.argv[2]);
const agent = new Agent({ keepAlive: true });
const client = new BaseClient();

async function sendRequest(target, options, body) {
  const [response] = await once(request(target, options).end(body), "response");
  const responseText = await text(response);
  if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${responseText}`);
  return responseText;
}

async function callTool(name, args) {
  const headers = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": MODERN_VERSION,
    "mcp-method": "tools/call",
    "mcp-name": name,
  };
  const body = JSON.stringify(client.buildRequest("tools/call", { name, arguments: args }));
  const responseText = await sendRequest(url, { method: "POST", headers, agent }, body);
  const { result } = JSON.parse(responseText);
  if (!result || result.isError) throw new Error(responseText);
}

const PROBES = [
  { kind: "call", intervalMs: 4, send: () => callTool("echo", { text: "x".repeat(100) }) },
  {
    kind: "write",
    intervalMs: 15,
    send: () => callTool("store_value", { key: "k", size_bytes: 1 }),
  },
  // Like an orchestrator's probe, each has a new connection.
  {
    kind: "health",
    intervalMs: 25,
    send: () => sendRequest(`${origin}/healthz`, { agent: false }),
  },
];

const latencies = Object.fromEntries(PROBES.map(({ kind }) => [kind, []]));
const errors = [];

async function recordLatency({ kind, send }) {
  const startTime = performance.now();
  try {
    await send();
  } catch (error) {
    errors.push(`${kind}: ${error.message}`);
  }
  latencies[kind].push(performance.now() - startTime);
}

for (let count = 0; count < WARM_UP_COUNT; count++) {
  await Promise.all(PROBES.map(({ send }) => send()));
}
console.log("ready");

const measurements = [];
const timers = PROBES.map((probe) =>
  setInterval(() => measurements.push(recordLatency(probe)), probe.intervalMs),
);
await text(process.stdin);
for (const timer of timers) clearInterval(timer);
await Promise.all(measurements);
console.log(JSON.stringify({ latencies, errors }));
agent.destroy();
