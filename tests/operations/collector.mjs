// An OpenTelemetry collector on loopback. The official protobuf definitions decode its spans.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

import { runCommand } from "../support/index.mjs";

const DECODE_SCRIPT = `
import json, sys
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
fields = lambda it: {field.key: field.value.string_value for field in it.attributes}
print(json.dumps([
    {"name": span.name, "trace": span.trace_id.hex(), "parent": span.parent_span_id.hex(),
     "state": span.trace_state, "failed": span.status.code == 2,
     **fields(group.resource), **fields(span)}
    for group in ExportTraceServiceRequest.FromString(sys.stdin.buffer.read()).resource_spans
    for scope in group.scope_spans for span in scope.spans]))`;

/** Starts a collector that answers with `status`, until the test `t` ends. */
export async function startCollector(t, status = 200) {
  const exports = [];
  const server = createServer(async (request, response) => {
    exports.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    response.writeHead(status).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  // Protobuf messages merge when they are joined.
  const joinBodies = () => Buffer.concat(exports.map(({ body }) => body));
  return {
    exports,
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}`,
      NO_PROXY: "127.0.0.1",
    },
    decodeSpans: async () =>
      JSON.parse(
        (await runCommand("python3", ["-c", DECODE_SCRIPT], { input: joinBodies() })).stdout,
      ),
  };
}
