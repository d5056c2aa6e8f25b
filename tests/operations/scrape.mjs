// Reads /metrics with Prometheus's own parser, which rejects text that is not OpenMetrics.

import assert from "node:assert/strict";

import { runCommand, sendHttpRequest } from "../support/index.mjs";

const PARSE_SCRIPT = `
import json, sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
families = parse(sys.stdin.read())
print(json.dumps([sample._asdict() for family in families for sample in family.samples]))`;

/** Returns the samples, each with its `name`, `labels` and `value`. */
export async function scrapeMetrics(server, token) {
  const response = await sendHttpRequest(`${server.origin}/metrics`, {
    headers: { authorization: token && `Bearer ${token}` },
  });
  assert.equal(response.status, 200, response.text);
  return JSON.parse(
    (await runCommand("python3", ["-c", PARSE_SCRIPT], { input: response.text })).stdout,
  );
}

export const getSampleValue = (samples, name) =>
  samples.find((sample) => sample.name === name).value;
