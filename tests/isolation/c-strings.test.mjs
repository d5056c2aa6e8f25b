// The C SDK never silently alters a string that contains a NUL, and never drops a declaration.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import {
  createTempDir,
  getResultText,
  runWasmpane,
  startServer,
  writeFiles,
} from "../support/index.mjs";

const SOURCE = String.raw`
  #include "wasmpane.h"

  static void store_key(wp_json arguments) {
    const char *key = wp_string(wp_field(arguments, "key"), "fallback");
    if (wp_storage_set(WP_APP, key, wp_bytes_of("value"))) wp_reply_text(key);
  }

  static void list_keys(wp_json) {
    for (wp_entry entry = {}; wp_storage_next(WP_APP, "", &entry);) wp_reply_text(entry.key);
  }

  static void echo_bytes(wp_json arguments) {
    wp_reply_bytes("image/png", wp_string_bytes(wp_field(arguments, "text")));
  }

  static void read_text(const char *) { wp_reply_text(wp_argument("id")); }
  static void read_bytes(const char *) { wp_reply_bytes(nullptr, wp_argument_bytes("id")); }
  static void get_prompt(void) { wp_reply_text(wp_argument("topic")); }

  const wp_app wp_main = {
      .tools = WP_LIST(wp_tool,
          {"store_key", .call = store_key},
          {"list_keys", .call = list_keys, .read_only = true,
           .extra = WP_JSON({"_meta": {"a": 1}, "annotations": {"idempotentHint": true}})},
          {"echo_bytes", .call = echo_bytes, .read_only = true,
           .extra = WP_JSON({"_meta": {"a": 1}})},
          {"plain", .call = list_keys, .read_only = true},
          {"contradictory", .call = list_keys, .read_only = true,
           .extra = WP_JSON({"annotations": {"readOnlyHint": false, "title": "T"}})}),
      .resources = WP_LIST(wp_resource,
          {"text", .uri = "text://{id}", .read = read_text},
          {"bytes", .uri = "bytes://{id}", .read = read_bytes}),
      .prompts = WP_LIST(wp_prompt, {"prompt", .get = get_prompt}),
  };`;

const project = writeFiles(join(createTempDir(), "strings"), { "app.c": SOURCE });
await runWasmpane(["build", project, "--no-check"]);
const server = await startServer({ apps: [join(project, "strings.wasm")] });

const NUL_ERROR = /contains a NUL character/;
const decodeBase64 = (text) => Buffer.from(text, "base64").toString();

test("wp_string fails the call for a NUL, and the handler then stores nothing", async () => {
  const result = await server.call("store_key", { key: "admin\0x" });
  assert.equal(result.isError, true);
  assert.match(getResultText(result), NUL_ERROR);

  await server.call("store_key", { key: "valid", "key\0": "other field" });
  assert.equal(getResultText(await server.call("list_keys")), "valid");
});

test("wp_argument fails the request for a NUL, and so does a URI with one", async () => {
  const params = { name: "prompt", arguments: { topic: "a\0b" } };
  await assert.rejects(server.request("prompts/get", params), NUL_ERROR);
  await assert.rejects(server.read("text://a%00b"), NUL_ERROR);
  await assert.rejects(server.read("bytes://a\0b"), NUL_ERROR);
  assert.equal((await server.read("text://a%20b")).text, "a b");
});

test("the length-aware accessors return the whole string", async () => {
  const { content } = await server.call("echo_bytes", { text: "é\0b\0" });
  assert.equal(decodeBase64(content[0].data), "é\0b\0");
  assert.equal(decodeBase64((await server.read("bytes://a%00b")).blob), "a\0b");
});

test("read_only is merged with extra", async () => {
  const tools = await server.listTools();
  assert.deepEqual(
    tools.map(({ annotations, _meta }) => [annotations, _meta]),
    [
      [undefined, undefined],
      [{ readOnlyHint: true, idempotentHint: true }, { a: 1 }],
      [{ readOnlyHint: true }, { a: 1 }],
      [{ readOnlyHint: true }, undefined],
      [{ readOnlyHint: true, title: "T" }, undefined],
    ],
  );
});
