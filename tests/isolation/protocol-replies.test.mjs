// The replies to a cancelled request and to an unsupported protocol version.

import assert from "node:assert/strict";
import { test } from "node:test";

import { PROTOCOL_VERSIONS, SHARED_DATA_ARGS } from "../protocol/fixtures.mjs";
import { LEGACY_VERSION, META_PREFIX, getAppPath, startServer } from "../support/index.mjs";

const serverOptions = { apps: [getAppPath("talker")], args: SHARED_DATA_ARGS };

/** Starts a call that sends no notification, and returns once the app is running it. */
async function startSilentCall(client, wrapRequest = (request) => request) {
  const request = client.buildRequest("tools/call", { name: "stall" });
  const pendingResponse = client.post(wrapRequest(request));
  await client.waitForLog(/stalling/);
  return { requestId: request.id, pendingResponse };
}

for (const [description, version, wrapRequest] of [
  ["request", LEGACY_VERSION, undefined],
  ["batch", "2025-03-26", (request) => [request]],
]) {
  test(`a cancelled legacy ${description} gets an empty event stream`, async () => {
    await using client = await startServer({ ...serverOptions, version });
    const { requestId, pendingResponse } = await startSilentCall(client, wrapRequest);
    assert.equal((await client.notify("notifications/cancelled", { requestId })).status, 202);
    const { status, headers, messages } = await pendingResponse;
    assert.deepEqual([status, headers["content-type"], messages], [200, "text/event-stream", []]);
  });
}

test("a request whose session ends gets an error", async () => {
  await using client = await startServer({ ...serverOptions, version: LEGACY_VERSION });
  const { requestId, pendingResponse } = await startSilentCall(client);
  await client.post("", { method: "DELETE" });
  const { status, json } = await pendingResponse;
  assert.deepEqual([status, json.id], [404, requestId]);
  assert.match(json.error.message, /session ended/);
});

test("discovery and the version error list every supported version", async () => {
  await using client = await startServer(serverOptions);
  const expectedVersions = PROTOCOL_VERSIONS.toReversed();
  assert.deepEqual((await client.request("server/discover")).supportedVersions, expectedVersions);

  const requested = "2099-01-01";
  const request = client.buildRequest("tools/list", {
    _meta: { [`${META_PREFIX}protocolVersion`]: requested },
  });
  const { json } = await client.post(request, { headers: { "mcp-protocol-version": requested } });
  assert.deepEqual(json.error.data, { supported: expectedVersions, requested });
});
