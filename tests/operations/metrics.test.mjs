// Prometheus metrics: what they count, and who may read them.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  createTempDir,
  getAppPath,
  runWasmpane,
  sendHttpRequest,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { getSampleValue, scrapeMetrics } from "./scrape.mjs";

const apps = [getAppPath("probe"), getAppPath("tour-rust")];

/** Returns `{ "method app outcome": count }`. */
function countRequests(samples) {
  const counts = samples.filter(({ name }) => name === "wasmpane_request_duration_seconds_count");
  return Object.fromEntries(
    counts.map(({ labels, value }) => [`${labels.method} ${labels.app} ${labels.outcome}`, value]),
  );
}

test("requests are counted by method, app and outcome, not by client input", async () => {
  await using server = await startServer({ apps });
  await server.call("sleep", { ms: 50 });
  await server.call("sleep", { ms: 0 });
  await server.call("trap");
  await server.read("tour://about");
  for (const invalidName of ["a", "b", 'c"\n']) {
    await assert.rejects(server.call(invalidName));
    await server.post(server.buildRequest(`x${invalidName.length}${invalidName[0]}`));
  }

  const samples = await scrapeMetrics(server);
  assert.deepEqual(countRequests(samples), {
    "tools/call probe ok": 2,
    "tools/call probe tool_error": 1,
    "resources/read tour-rust ok": 1,
    "tools/call  error": 3,
    "_OTHER  error": 3,
  });
  const sums = samples.filter(({ name }) => name === "wasmpane_request_duration_seconds_sum");
  assert.ok(
    sums.find(({ labels }) => labels.app === "probe" && labels.outcome === "ok").value >= 0.05,
  );
  assert.equal(samples.find(({ labels }) => labels.status === "404").value, 3);
  assert.equal(getSampleValue(samples, "wasmpane_apps"), 2);
});

test("terminated calls and overloaded calls are counted separately", async () => {
  await using server = await startServer({
    apps: [getAppPath("talker")],
    config: '[limits]\nconcurrency = 1\nqueue = 0\ntime = "1h"\nreply = "1MiB"',
  });
  await server.call("bulk", { bytes: 2 << 20 });
  await server.openStream("tools/call", { name: "stall", _meta: { progressToken: 1 } });
  for (const bytes of [1, 2]) await server.call("bulk", { bytes });
  const faults = (await scrapeMetrics(server)).filter(
    ({ name }) => name === "wasmpane_faults_total",
  );
  assert.deepEqual(Object.fromEntries(faults.map(({ labels, value }) => [labels.kind, value])), {
    stopped: 1,
    busy: 2,
  });
});

test("a request whose client disconnected is counted as cancelled", async () => {
  await using server = await startServer();
  (
    await server.openStream("subscriptions/listen", { notifications: { toolsListChanged: true } })
  ).close();
  await waitUntil(
    async () => countRequests(await scrapeMetrics(server))["subscriptions/listen  cancelled"] === 1,
  );
});

test("metrics are denied to an anonymous caller, even where MCP is open", async () => {
  await using server = await startServer({
    args: ["--public-url", "https://mcp.example", "--allow-anonymous"],
  });
  assert.deepEqual(await server.listTools(), []);
  assert.equal((await sendHttpRequest(`${server.origin}/metrics`)).status, 403);
});

test("metrics are denied to a proxied request, and to a web page", async () => {
  await using server = await startServer();
  for (const headers of [{ "x-forwarded-for": "192.0.2.1" }, { origin: "https://page.example" }]) {
    assert.equal((await sendHttpRequest(`${server.origin}/metrics`, { headers })).status, 403);
  }
});

test("metrics need a scoped key of the default tenant, and name no tenant's app", async () => {
  const dataArgs = ["--data-dir", createTempDir()];
  await runWasmpane(["tenant", "add", "acme", ...dataArgs]);
  const createKey = async (tenant, ...scopes) => {
    const flags = [
      "--tenant",
      tenant,
      "--subject",
      "someone",
      ...scopes.flatMap((scope) => ["--scope", scope]),
    ];
    return (await runWasmpane(["key", "add", ...flags, ...dataArgs])).stdout.trim();
  };
  const metricsKey = await createKey("default", "metrics");
  const unscopedKey = await createKey("default");
  const tenantKey = await createKey("acme", "admin", "metrics");
  await using server = await startServer({ args: dataArgs, env: { WASMPANE_TOKEN: "word" } });
  const env = {
    WASMPANE_URL: server.origin,
    WASMPANE_TENANT: "acme",
    WASMPANE_KEY: tenantKey,
    NO_PROXY: "127.0.0.1",
  };
  await runWasmpane(["deploy", getAppPath("echo-rust")], { env });
  await (
    await server.connect({ path: "/t/acme/mcp", token: tenantKey })
  ).call("echo", { text: "hi" });

  const getMetricsStatus = async (token) =>
    (
      await sendHttpRequest(`${server.origin}/metrics`, {
        headers: { authorization: token && `Bearer ${token}` },
      })
    ).status;
  assert.deepEqual(
    await Promise.all([undefined, tenantKey, unscopedKey, "word"].map(getMetricsStatus)),
    [401, 401, 403, 403],
  );
  assert.deepEqual(countRequests(await scrapeMetrics(server, metricsKey)), { "tools/call  ok": 1 });
});
