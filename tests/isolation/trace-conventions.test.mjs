// Spans follow OpenTelemetry's conventions for MCP, and tracing never stops a command.

import assert from "node:assert/strict";
import { test } from "node:test";

import { startCollector } from "../operations/collector.mjs";
import { getAppPath, runWasmpane, startServer, waitUntil } from "../support/index.mjs";
import { packSayerApp, subscribe } from "../tenants/platform.mjs";

test("an unsupported OTLP protocol disables tracing with a warning", async (t) => {
  const { env, exports } = await startCollector(t);
  const { stdout, stderr } = await runWasmpane(["call", await packSayerApp("hello"), "say"], {
    env: { ...env, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" },
  });
  assert.match(stdout, /hello/);
  assert.match(stderr, /tracing is disabled.*only as http\/protobuf/);
  assert.deepEqual(exports, []);
});

test("a span has the request's ID, and an error type only if the server failed", async (t) => {
  const { env, decodeSpans } = await startCollector(t);
  await using server = await startServer({ apps: [getAppPath("probe")], env });
  const sendRequest = (id, method, params) =>
    server.exchange({ ...server.buildRequest(method, params), id });
  await sendRequest(7, "tools/call", { name: "count" });
  await sendRequest("failed", "tools/call", { name: "trap" });
  await sendRequest("unknown", "tools/call", { name: "absent" });
  await server.stop();

  const spans = await decodeSpans();
  const keys = ["jsonrpc.request.id", "error.type", "rpc.status_code", "failed"];
  assert.deepEqual(
    spans.map((span) => keys.map((key) => span[key])),
    [
      ["7", undefined, undefined, false],
      ["failed", "tool_error", undefined, true],
      ["unknown", undefined, "-32602", false],
    ],
  );
  assert.partialDeepStrictEqual(spans[0], {
    "gen_ai.operation.name": "execute_tool",
    "network.transport": "tcp",
    "network.protocol.name": "http",
  });
});

test("any other JSON-RPC error has its code as the error type", async (t) => {
  const { env, decodeSpans } = await startCollector(t);
  await using server = await startServer({ apps: [getAppPath("tour-rust")], env });
  await assert.rejects(server.call("ask"), { code: -32021 });
  await server.stop();
  assert.partialDeepStrictEqual(await decodeSpans(), [
    { "error.type": "-32021", "rpc.status_code": "-32021", failed: true },
  ]);
});

test("a subscription that the client closes is not an error", async (t) => {
  const { env, exports, decodeSpans } = await startCollector(t);
  await using server = await startServer({ env: { ...env, OTEL_BSP_SCHEDULE_DELAY: "10" } });
  (await subscribe(server)).close();
  await waitUntil(() => exports.length > 0);
  const [span] = await decodeSpans();
  assert.deepEqual(
    [span.name, span["error.type"], span.failed],
    ["subscriptions/listen", undefined, false],
  );
});
