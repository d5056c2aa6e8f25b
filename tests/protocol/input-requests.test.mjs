// Input requests: encrypted request state for modern clients, and server-initiated requests for
// legacy ones.

import assert from "node:assert/strict";
import { test } from "node:test";

import { LEGACY_VERSION, getAppPath, getResultText, startServer } from "../support/index.mjs";
import {
  INPUT_CAPABILITIES,
  SHARED_DATA_ARGS,
  acceptWith,
  copyAppAs,
  createApiKey,
} from "./fixtures.mjs";

const token = await createApiKey("first", SHARED_DATA_ARGS);
const otherToken = await createApiKey("second", SHARED_DATA_ARGS);
const options = {
  apps: [getAppPath("talker"), copyAppAs("talker", "twin")],
  args: SHARED_DATA_ARGS,
  capabilities: INPUT_CAPABILITIES,
  token,
};
const server = await startServer(options);
const connectClient = (overrides) =>
  server.connect({
    path: "/apps/talker/mcp",
    token,
    capabilities: INPUT_CAPABILITIES,
    ...overrides,
  });
const client = await connectClient();

const ROOTS_REQUEST = { method: "roots/list", params: {}, rounds: 1 };
const FORM_PARAMS = { message: "Name?", requestedSchema: { type: "object", properties: {} } };
const createElicitation = (params) => ({ method: "elicitation/create", params, rounds: 1 });
const buildRetryParams = ({ requestState }) => ({
  requestState,
  inputResponses: { q0: { roots: [] } },
});

test("a resource can request input, and the client cannot read its state", async () => {
  const uri = "talker://secret";
  const { resultType, inputRequests, requestState, ttlMs } = await client.request(
    "resources/read",
    { uri },
  );
  assert.deepEqual([resultType, ttlMs], ["input_required", undefined]);
  assert.equal(inputRequests.password.params.message, "[talker] Say the word");
  assert.ok(!Buffer.from(requestState, "base64url").includes("swordfish"));

  const inputResponses = { password: acceptWith({ word: "swordfish" }) };
  assert.equal(
    (await client.request("resources/read", { uri, requestState, inputResponses })).contents[0]
      .text,
    "true",
  );
});

test("state is valid only for the same caller, app, request and arguments", async () => {
  const retryParams = buildRetryParams(await client.call("relay", ROOTS_REQUEST));
  const { requestState: state } = retryParams;
  const tamperedState = `${state.slice(0, 20)}${state[20] === "A" ? "B" : "A"}${state.slice(21)}`;
  const misuses = {
    caller: async () =>
      (await connectClient({ token: otherToken })).call("relay", ROOTS_REQUEST, retryParams),
    app: async () =>
      (await connectClient({ path: "/apps/twin/mcp" })).call("relay", ROOTS_REQUEST, retryParams),
    tool: () => client.call("client", ROOTS_REQUEST, retryParams),
    method: () => client.request("resources/read", { uri: "talker://secret", ...retryParams }),
    arguments: () => client.call("relay", { ...ROOTS_REQUEST, rounds: 2 }, retryParams),
    tampered: () =>
      client.call("relay", ROOTS_REQUEST, { ...retryParams, requestState: tamperedState }),
    truncated: () =>
      client.call("relay", ROOTS_REQUEST, { ...retryParams, requestState: state.slice(0, 8) }),
  };
  for (const [description, misuse] of Object.entries(misuses)) {
    await assert.rejects(misuse, { code: -32602, message: /requestState/ }, description);
  }
  const reordered = Object.fromEntries(Object.entries(ROOTS_REQUEST).reverse());
  assert.deepEqual((await client.call("relay", reordered, retryParams)).structuredContent, {
    roots: [],
  });
});

test("another process on the same store accepts the request state", async () => {
  const retryParams = buildRetryParams(await server.call("talker_relay", ROOTS_REQUEST));
  await using replica = await startServer(options);
  assert.deepEqual(
    (await replica.call("talker_relay", ROOTS_REQUEST, retryParams)).structuredContent,
    { roots: [] },
  );
});

test("a response to an input request that was not yet sent is ignored", async () => {
  const twoRequests = { ...ROOTS_REQUEST, rounds: 2 };
  const { requestState } = await client.call("relay", twoRequests);
  const next = await client.call("relay", twoRequests, {
    requestState,
    inputResponses: { q0: { roots: [] }, q1: { roots: [] } },
  });
  assert.deepEqual(Object.keys(next.inputRequests), ["q1"]);
});

test("a client gets only the input requests that its capabilities allow", async () => {
  const urlElicitation = createElicitation({
    mode: "url",
    message: "Sign in",
    url: "https://example.com",
  });
  const data = { requiredCapabilities: { elicitation: { url: {} } } };
  await assert.rejects(client.call("relay", urlElicitation), { code: -32021, data });

  for (const clientOptions of [
    { version: LEGACY_VERSION, capabilities: {} },
    { version: "2025-03-26" },
  ]) {
    const result = await (
      await connectClient(clientOptions)
    ).call("relay", createElicitation(FORM_PARAMS));
    assert.deepEqual([result.isError, /elicitation/.test(getResultText(result))], [true, true]);
  }
});

test("an unsupported or unsafe input request never reaches the client", async () => {
  const scriptElicitation = createElicitation({
    mode: "url",
    message: "Click",
    url: "javascript:alert(1)",
  });
  for (const inputRequest of [
    { ...ROOTS_REQUEST, method: "tools/call" },
    scriptElicitation,
    createElicitation({ message: "No schema" }),
  ]) {
    assert.match(
      getResultText(await client.call("relay", inputRequest)),
      /the app talker gave an invalid reply/,
    );
  }
});

/**
 * Starts a legacy call that sends `inputRequest`. Returns the client, the request's `id` and
 * `params`, and `waitForResult`.
 */
async function startLegacyCall(inputRequest) {
  const legacy = await connectClient({ version: LEGACY_VERSION });
  const stream = await legacy.openStream("tools/call", { name: "relay", arguments: inputRequest });
  const { id, params } = await stream.waitForMessage(inputRequest.method);
  const waitForResult = async () =>
    (await stream.waitForMessage((message) => message.result)).result;
  return { legacy, id, params, waitForResult };
}

test("a legacy client gets a real request, which only its own session can answer", async () => {
  const { legacy, id, params, waitForResult } = await startLegacyCall(
    createElicitation(FORM_PARAMS),
  );
  assert.equal(params.message, "[talker] Name?");
  await (
    await connectClient({ version: LEGACY_VERSION })
  ).post({ jsonrpc: "2.0", id, result: acceptWith({ name: "other" }) });
  assert.equal(
    (await legacy.post({ jsonrpc: "2.0", id, result: acceptWith({ name: "owner" }) })).status,
    202,
  );
  assert.deepEqual((await waitForResult()).structuredContent, acceptWith({ name: "owner" }));
});

test("a legacy client's error ends the call with its message", async () => {
  const { legacy, id, waitForResult } = await startLegacyCall(ROOTS_REQUEST);
  await legacy.post({ jsonrpc: "2.0", id, error: { code: -1, message: "Not today" } });
  assert.match(getResultText(await waitForResult()), /Not today/);
});

test("when a legacy client cancels its call, the input request is cancelled", async () => {
  const legacy = await connectClient({ version: LEGACY_VERSION });
  const call = legacy.buildRequest("tools/call", { name: "relay", arguments: ROOTS_REQUEST });
  const stream = await legacy.post(call, { stream: true });
  const { id } = await stream.waitForMessage(ROOTS_REQUEST.method);
  await legacy.notify("notifications/cancelled", { requestId: call.id });
  assert.deepEqual((await stream.waitForMessage("notifications/cancelled")).params, {
    requestId: id,
  });
});
