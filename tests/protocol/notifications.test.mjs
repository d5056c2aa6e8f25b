// Progress, log and change notifications, and cancellation, which terminates the guest.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  LEGACY_VERSION,
  META_PREFIX,
  MODERN_VERSION,
  getAppPath,
  getResultText,
  startServer,
  startStdioServer,
} from "../support/index.mjs";
import { SHARED_DATA_ARGS, copyAppAs, getParamsByMethod } from "./fixtures.mjs";

const WATCHED_URI = "test://watched-resource";
const talkerOptions = { apps: [getAppPath("talker")], args: SHARED_DATA_ARGS };
const server = await startServer(talkerOptions);

const callReportTool = (client, _meta) =>
  client.post(
    client.buildRequest("tools/call", {
      name: "report",
      arguments: { steps: [1, 1, 0.5, 2] },
      _meta,
    }),
  );

test("a call without a progress token or a log level gets plain JSON", async () => {
  assert.equal((await callReportTool(server)).headers["content-type"], "application/json");
});

test("an id that every notification would repeat must be short", async () => {
  const longId = "x".repeat(300);
  assert.equal((await callReportTool(server, { progressToken: longId })).messages.length, 1);
  const { error } = await server.exchange({
    ...server.buildRequest("subscriptions/listen", { notifications: {} }),
    id: longId,
  });
  assert.match(error.message, /at most 256 bytes/);
});

test("a client subscribes to a bounded number and size of URIs", async () => {
  const createUris = (count, size) =>
    Array.from({ length: count }, (_, index) => `x:${index}`.padEnd(size, "x"));
  for (const resourceSubscriptions of [
    createUris(257, 1),
    createUris(1, 2049),
    createUris(17, 2048),
  ]) {
    await assert.rejects(
      server.request("subscriptions/listen", { notifications: { resourceSubscriptions } }),
      { code: -32602 },
    );
  }
});

for (const version of [MODERN_VERSION, LEGACY_VERSION]) {
  test(`progress only increases, and comes before the result: ${version}`, async () => {
    const { messages } = await callReportTool(await server.connect({ version }), {
      progressToken: "t",
    });
    const expected = [1, 2].map((progress) => ({ progressToken: "t", progress }));
    assert.deepEqual(
      messages.map(({ params }) => params),
      [...expected, undefined],
    );
  });

  test(`logs have the requested level or higher, and the app's name: ${version}`, async () => {
    const client = await server.connect({ version });
    if (version === LEGACY_VERSION) await client.request("logging/setLevel", { level: "notice" });
    const { messages } = await callReportTool(
      client,
      version === MODERN_VERSION ? { [`${META_PREFIX}logLevel`]: "notice" } : {},
    );
    const expected = ["warning", "error"].map((level) => ({
      level,
      logger: "talker",
      data: "a\nline",
    }));
    assert.deepEqual(getParamsByMethod(messages, "notifications/message"), expected);
  });
}

// With a concurrency of 1 and a time limit of an hour, the next call works only after the guest has
// been terminated.
const singleCallOptions = {
  ...talkerOptions,
  config: '[server]\nconcurrency = 1\n[limits]\ntime = "1h"',
};
const STALL_PARAMS = { name: "stall", _meta: { progressToken: 1 } };
const assertPermitReleased = async (client) =>
  assert.equal(getResultText(await client.call("bulk", { bytes: 1 })), "x");

test("a modern client cancels by disconnecting", async () => {
  await using client = await startServer(singleCallOptions);
  const stream = await client.openStream("tools/call", STALL_PARAMS);
  await stream.waitForMessage("notifications/progress");
  stream.close();
  await assertPermitReleased(client);
});

test("a modern client cancels by disconnecting before any reply has begun", async () => {
  await using client = await startServer(singleCallOptions);
  const controller = new AbortController();
  const response = client.post(client.buildRequest("tools/call", { name: "stall" }), {
    signal: controller.signal,
  });
  await client.waitForLog(/stalling/);
  controller.abort();
  await assert.rejects(response);
  await assertPermitReleased(client);
});

test("a legacy client cancels with a notification, and gets no result", async () => {
  await using client = await startServer({ ...singleCallOptions, version: LEGACY_VERSION });
  const call = client.buildRequest("tools/call", STALL_PARAMS);
  const stream = await client.post(call, { stream: true });
  await stream.waitForMessage("notifications/progress");
  await client.notify("notifications/cancelled", { requestId: call.id });
  assert.deepEqual(
    (await stream.done).messages.map(({ method }) => method),
    ["notifications/progress"],
  );
  await assertPermitReleased(client);
});

test("on stdio a cancelled call gets no result, and an unknown id is ignored", async () => {
  await using client = await startStdioServer(singleCallOptions);
  const call = client.buildRequest("tools/call", STALL_PARAMS);
  client.send(call);
  await client.waitForMessage("notifications/progress");
  for (const requestId of ["unknown", call.id]) {
    client.notify("notifications/cancelled", { requestId });
  }
  await assertPermitReleased(client);
  assert.ok(!client.messages.some(({ id }) => id === call.id));
});

const createTwoAppOptions = () => ({
  apps: [copyAppAs("conformance", "one"), copyAppAs("conformance", "two")],
  args: SHARED_DATA_ARGS,
});
const findWatchedUri = async (client, name) =>
  (await client.listResources())
    .map(({ uri }) => uri)
    .find((uri) => uri.includes(name) && uri.endsWith("watched-resource"));

test("a subscription receives only what it requested, under published URIs", async () => {
  await using client = await startServer(createTwoAppOptions());
  const uri = await findWatchedUri(client, "two");
  const notifications = { promptsListChanged: true, resourceSubscriptions: [uri] };
  const listenRequest = client.buildRequest("subscriptions/listen", { notifications });
  const stream = await client.post(listenRequest, { stream: true });
  await stream.waitForMessage("notifications/subscriptions/acknowledged");

  for (const name of ["one_test_trigger_tool_change", "one_touch", "two_touch"]) {
    await client.call(name);
  }
  await stream.waitForMessage("notifications/resources/updated");
  await client.call("one_test_trigger_prompt_change");
  await stream.waitForMessage("notifications/prompts/list_changed");

  const _meta = { [`${META_PREFIX}subscriptionId`]: listenRequest.id };
  assert.deepEqual(
    stream.messages.map(({ params }) => params),
    [{ notifications, _meta }, { uri, _meta }, { _meta }],
  );
  await client.stop();
  assert.equal(
    (await stream.done).messages.at(-1).result._meta[`${META_PREFIX}subscriptionId`],
    listenRequest.id,
  );
});

test("a legacy session gets list changes always, and updates while subscribed", async () => {
  await using client = await startServer({
    apps: [copyAppAs("conformance", "single")],
    args: SHARED_DATA_ARGS,
    version: LEGACY_VERSION,
  });
  const stream = await client.openEventStream();
  await client.request("resources/subscribe", { uri: WATCHED_URI });
  await client.call("touch");
  await stream.waitForMessage("notifications/resources/updated");
  await client.request("resources/unsubscribe", { uri: WATCHED_URI });
  await client.call("touch");
  await client.call("test_trigger_tool_change");
  await stream.waitForMessage("notifications/tools/list_changed");
  assert.deepEqual(getParamsByMethod(stream.messages, "notifications/resources/updated"), [
    { uri: WATCHED_URI },
  ]);
});
