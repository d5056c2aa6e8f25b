// A response applies only to the input request that the client received, and is validated.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";

import { INPUT_CAPABILITIES, SHARED_DATA_ARGS, acceptWith } from "../protocol/fixtures.mjs";
import {
  LEGACY_VERSION,
  getAppPath,
  getResultText,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { RELEASED_NOTES_APP } from "./protocol-fixtures.mjs";

const capabilities = INPUT_CAPABILITIES;
const server = await startServer({
  apps: [getAppPath("tour-rust"), getAppPath("talker"), RELEASED_NOTES_APP],
  args: SHARED_DATA_ARGS,
});
const connectToApp = (app, options) =>
  server.connect({ path: `/apps/${app}/mcp`, capabilities, ...options });

/** Returns the message of the only input request of `result`, without the app's label. */
function getMessage(result) {
  assert.equal(result.resultType, "input_required", JSON.stringify(result));
  return Object.values(result.inputRequests)[0].params.message.replace(/^\[.+?\] /, "");
}

/** Returns the params that retry a request with `response` to the input request of `result`. */
function buildRetryParams({ inputRequests, requestState }, response) {
  return { requestState, inputResponses: { [Object.keys(inputRequests)[0]]: response } };
}

// tests/sdks/tour.test.mjs checks the same for every SDK.
test("an app on the Rust SDK gets no response to a changed request", async () => {
  const client = await connectToApp("tour-rust");
  const response = acceptWith({ name: "Ada" });
  const first = await client.call("ask");
  await client.call("put", { bucket: "app", key: "question", value: "Who pays?" });
  const second = await client.call("ask", {}, buildRetryParams(first, response));
  assert.equal(getMessage(second), "Who pays?");
  const result = await client.call("ask", {}, buildRetryParams(second, response));
  assert.equal(getResultText(result), "Welcome, Ada!");
});

describe("an app that reads its responses by key", () => {
  const confirmation = acceptWith({ sure: true });

  /** Sets the count to 3. Returns functions that change it, and that call `delete_notes`. */
  async function prepareDeletion(args = {}) {
    const client = await connectToApp("notes");
    const setCount = (count) => client.call("set_count", { count: String(count) });
    await setCount(3);
    const deleteNotes = (params) => client.call("delete_notes", args, params);
    const respond = (result, response) => deleteNotes(buildRetryParams(result, response));
    return { setCount, deleteNotes, respond };
  }

  test("a confirmation for 3 notes does not delete 300", async () => {
    const { setCount, deleteNotes, respond } = await prepareDeletion();
    const first = await deleteNotes();
    assert.equal(getMessage(first), "Delete 3 notes?");
    await setCount(300);
    const second = await respond(first, confirmation);
    assert.equal(getMessage(second), "Delete 300 notes?");
    assert.deepEqual((await respond(second, confirmation)).structuredContent, {
      count: 300,
      response: confirmation,
    });
  });

  test("nor does it when the count changes during a later input request", async () => {
    const { setCount, deleteNotes, respond } = await prepareDeletion({ twice: true });
    const second = await respond(await deleteNotes(), confirmation);
    assert.equal(getMessage(second), "Are you certain?");
    assert.equal((await respond(second, confirmation)).structuredContent.count, 3);

    await setCount(300);
    const third = await respond(second, confirmation);
    assert.equal(getMessage(third), "Delete 300 notes?");
    assert.equal((await respond(third, confirmation)).structuredContent.count, 300);
  });

  test("the app never receives an unbound or invalid response", async () => {
    const { deleteNotes, respond } = await prepareDeletion();
    const unbound = await deleteNotes({ inputResponses: { confirm: confirmation } });
    assert.equal(getMessage(unbound), "Delete 3 notes?");
    for (const response of [
      acceptWith({ sure: "false" }),
      acceptWith("yes"),
      acceptWith({ sure: true, padding: "x".repeat(256 << 10) }),
      { action: "accept" },
      { action: "approve", content: { sure: true } },
    ]) {
      assert.equal(getMessage(await respond(unbound, response)), "Delete 3 notes?");
    }
    const declined = await respond(unbound, { action: "decline", content: { sure: "false" } });
    assert.deepEqual(declined.structuredContent.response, { action: "decline" });
  });

  test("a legacy client's responses are bound and validated too", async () => {
    const { setCount } = await prepareDeletion();
    const client = await connectToApp("notes", { version: LEGACY_VERSION });
    const stream = await client.openStream("tools/call", { name: "delete_notes" });
    const waitForMessageAt = (index) => waitUntil(() => stream.messages[index]);
    async function respondAt(index, expectedMessage, result) {
      const { id, params } = await waitForMessageAt(index);
      assert.equal(params?.message, `[notes] ${expectedMessage}`);
      await client.post({ jsonrpc: "2.0", id, result });
    }
    await respondAt(0, "Delete 3 notes?", acceptWith({ sure: "false" }));
    await waitForMessageAt(1);
    await setCount(300);
    await respondAt(1, "Delete 3 notes?", confirmation);
    await respondAt(2, "Delete 300 notes?", confirmation);
    assert.equal((await waitForMessageAt(3)).result.structuredContent.count, 300);
  });
});

test("request state is not valid for another version of the app", async () => {
  const original = readFileSync(RELEASED_NOTES_APP);
  // An empty custom section named `v` changes only the component's digest.
  const modified = Buffer.concat([original, Buffer.of(0, 2, 1, 0x76)]);
  const startVersion = (bytes) =>
    startServer({
      apps: ["versioned.wasm"],
      files: { "versioned.wasm": bytes },
      dir: server.dir,
      args: SHARED_DATA_ARGS,
      capabilities,
    });
  await using oldServer = await startVersion(original);
  await oldServer.call("set_count", { count: "3" });
  const first = await oldServer.call("delete_notes");
  const params = buildRetryParams(first, acceptWith({ sure: true }));
  assert.equal((await oldServer.call("delete_notes", {}, params)).structuredContent.count, 3);
  await oldServer.stop();

  await using newServer = await startVersion(modified);
  await assert.rejects(newServer.call("delete_notes", {}, params), {
    code: -32602,
    message: /another version of the app/,
  });
});

test("a form with an invalid schema never reaches the client", async () => {
  const client = await connectToApp("talker");
  const requestedSchema = { type: "object", properties: { sure: { type: "yes or no" } } };
  const params = { message: "Sure?", requestedSchema };
  const result = await client.call("relay", { method: "elicitation/create", params, rounds: 1 });
  assert.match(getResultText(result), /invalid reply.*requestedSchema/);
});

test("the responses that the host keeps for a call are limited", async () => {
  const client = await connectToApp("talker");
  const args = { method: "roots/list", params: {}, rounds: 2 };
  const response = { roots: [{ uri: `file:///${"x".repeat(512 << 10)}` }] };
  const params = buildRetryParams(await client.call("relay", args), response);
  assert.match(getResultText(await client.call("relay", args, params)), /request less input/);
});
