// OpenTelemetry traces, as a collector receives them.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  LEGACY_VERSION,
  getAppPath,
  getResultText,
  startServer,
  startStdioServer,
} from "../support/index.mjs";
import { startCollector } from "./collector.mjs";

const apps = [getAppPath("tour-rust")];
const TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT_SPAN_ID = "00f067aa0ba902b7";
const traceparent = `00-${TRACE_ID}-${PARENT_SPAN_ID}-01`;

test("calls, reads and prompts continue a trace, and are flushed at shutdown", async (t) => {
  const { env, exports, decodeSpans } = await startCollector(t);
  await using server = await startServer({
    apps,
    env: { ...env, OTEL_EXPORTER_OTLP_HEADERS: "x-team=blue" },
  });
  const _meta = { traceparent, tracestate: "vendor=1" };
  await server.call("greet", { name: "private words" }, { _meta });
  await server.request("resources/read", { uri: "ui://tour/generated", _meta });
  await server.request("prompts/get", {
    name: "review",
    arguments: { topic: "private words" },
    _meta,
  });
  await server.call("fail", { reason: "private words" }, { _meta });
  await server.stop();

  const allSpans = await decodeSpans();
  assert.deepEqual(
    allSpans.map((span) => [
      span.name,
      span["mcp.resource.uri"] ?? span["gen_ai.tool.name"],
      span.failed,
    ]),
    [
      ["tools/call greet", "greet", false],
      ["resources/read", "ui://tour/generated", false],
      ["prompts/get review", undefined, false],
      ["tools/call fail", "fail", true],
    ],
  );
  const commonFields = {
    trace: TRACE_ID,
    parent: PARENT_SPAN_ID,
    state: "vendor=1",
    "service.name": "wasmpane",
  };
  for (const span of allSpans) {
    assert.partialDeepStrictEqual(span, { ...commonFields, "wasmpane.app": "tour-rust" });
  }
  assert.partialDeepStrictEqual(exports[0], { url: "/v1/traces", headers: { "x-team": "blue" } });
  assert.ok(exports.every(({ body }) => !body.includes("private words")));
});

test("a header sets the parent; invalid ones are ignored, unsampled ones dropped", async (t) => {
  const { env, decodeSpans } = await startCollector(t);
  await using server = await startServer({ apps, env: { ...env, OTEL_SERVICE_NAME: "apps" } });
  await (await server.connect({ version: LEGACY_VERSION, headers: { traceparent } })).listTools();
  await server.request("prompts/list", { _meta: { traceparent: 7 } });
  await server.request("resources/list", {
    _meta: { traceparent: `00-${TRACE_ID}-${PARENT_SPAN_ID}-00` },
  });
  await server.stop();

  assert.deepEqual(
    (await decodeSpans()).map((span) => [span.name, span.parent, span["service.name"]]),
    [
      ["initialize", PARENT_SPAN_ID, "apps"],
      ["tools/list", PARENT_SPAN_ID, "apps"],
      ["prompts/list", "", "apps"],
    ],
  );
});

test("the operator's sampler overrides the caller", async (t) => {
  const { env, decodeSpans } = await startCollector(t);
  await using server = await startServer({
    env: { ...env, OTEL_TRACES_SAMPLER: "traceidratio", OTEL_TRACES_SAMPLER_ARG: "0" },
  });
  await server.request("tools/list", { _meta: { traceparent } });
  await server.stop();
  assert.deepEqual(await decodeSpans(), []);
});

test("a server on stdio sends traces too, unless they are disabled", async (t) => {
  for (const [extraEnv, expectedCount] of [
    [{}, 1],
    [{ OTEL_SDK_DISABLED: "true" }, 0],
  ]) {
    const { env, decodeSpans } = await startCollector(t);
    await using server = await startStdioServer({ env: { ...env, ...extraEnv } });
    await server.listTools();
    await server.stop();
    assert.equal((await decodeSpans()).length, expectedCount);
  }
});

test("a collector's rejection is logged, and calls continue", async (t) => {
  const { env } = await startCollector(t, 401);
  await using server = await startServer({ apps, env: { ...env, OTEL_BSP_SCHEDULE_DELAY: "10" } });
  await server.listTools();
  await server.waitForLog(/traces are being lost/);
  assert.equal(getResultText(await server.call("greet", { name: "you" })), "Hello, you!");
});
