// What C apps rely on beyond the table that all SDKs share: memory, the C library and the rest of
// the header.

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
  #include <assert.h>
  #include <stdio.h>
  #include <stdlib.h>
  #include <string.h>
  #include "wasmpane.h"

  static void note(wp_json arguments) {
    static int calls;
    static char *first;
    const char *text = wp_string(wp_field(arguments, "text"), "");
    first = first ?: strndup(text, 5);
    printf("call %d\n", ++calls);
    char line[32] = {};
    FILE *file = fopen("/notes/note.txt", "r");
    fread(line, 1, sizeof line - 1, file);
    fclose(file);
    wp_reply_text(wp_format("%d %s %s %zu", calls, first, line, strlen(text)));
  }

  static void about(wp_json) {
    wp_fail("taken %s", "back");
    const char *reason = wp_quote(wp_recover());
    const char *mark = wp_quote(wp_string(wp_field(wp_request_meta(), "mark"), ""));
    wp_reply_json(wp_format(WP_JSON({"caller": %s, "can": %s, "mark": %s, "reason": %s}),
                            wp_quote(wp_caller()), wp_client_capabilities(), mark, reason));
  }

  static void on_stack(wp_json arguments) {
    volatile char buffer[(int)wp_number(wp_field(arguments, "size"), 1)];
    buffer[0] = 1;
    wp_reply_text("allocated");
  }

  static void count(wp_json) {
    wp_text text = {"from"};
    for (int number = 0; number < 100'000; number++) wp_append(&text, " %d", number);
    wp_reply_text(text.data);
  }

  static void cut(wp_json) {
    printf("no line break");
    wp_reply_text(wp_format("%.4s", "café"));
  }

  static void fail_assertion(wp_json) {
    puts("one");
    puts("two");
    assert(1 + 1 == 3);
  }

  static void build_messages(void) {
    wp_reply_text(wp_argument("topic"));
    wp_reply_as_assistant(true);
    wp_reply_text("Go on.");
  }

  static void zeros(const char *) {
    wp_reply_bytes(nullptr, (wp_bytes){wp_alloc(1'000'000), 1'000'000});
  }

  const wp_app wp_main = {
      .dirs = WP_STRINGS("/notes"),
      .tools = WP_LIST(wp_tool, {.name = "note", .call = note}, {.name = "about", .call = about},
                       {.name = "on_stack", .call = on_stack}, {.name = "count", .call = count},
                       {.name = "cut", .call = cut},
                       {.name = "fail_assertion", .call = fail_assertion}),
      .prompts = WP_LIST(wp_prompt, {.name = "build_messages", .get = build_messages}),
      .resources = WP_LIST(wp_resource, {.name = "zeros", .uri = "notes://zeros", .read = zeros}),
  };`;

const project = writeFiles(join(createTempDir(), "notes"), { "app.c": SOURCE });
await runWasmpane(["build", project, "--no-check"]);
const server = await startServer({
  files: { "notes/note.txt": "on file" },
  config: `
    [apps.notes]
    path = ${JSON.stringify(join(project, "notes.wasm"))}
    allow.dirs = [{ host = "notes", guest = "/notes" }]
    limits.memory = "16 MiB"`,
  capabilities: { elicitation: {} },
});

test("files, printf and malloc outlive a call, and the SDK's memory does not", async () => {
  // Together these are several times the app's memory, and they fall on both sides of the SDK's
  // reserve.
  const sizes = Array.from({ length: 20 }, () => [
    5, 0, 8000, 16_383, 16_384, 65_500, 1_000_000,
  ]).flat();
  for (const [index, size] of sizes.entries()) {
    const result = await server.call("note", { text: "first".padEnd(size, "x").slice(0, size) });
    assert.equal(getResultText(result), `${index + 1} first on file ${size}`);
  }
  await server.waitForLog(new RegExp(`call ${sizes.length}\\b`));
});

test("the memory of a read or a prompt is freed too", async () => {
  const getCallCount = async () => parseInt(getResultText(await server.call("note")));
  const before = await getCallCount();
  const topic = "x".repeat(1_000_000);
  for (let iteration = 0; iteration < 20; iteration++) {
    assert.equal(
      Buffer.from((await server.read("notes://zeros")).blob, "base64").length,
      1_000_000,
    );
    const { messages } = await server.request("prompts/get", {
      name: "build_messages",
      arguments: { topic },
    });
    assert.deepEqual(messages, [
      { role: "user", content: { type: "text", text: topic } },
      { role: "assistant", content: { type: "text", text: "Go on." } },
    ]);
  }
  assert.equal(await getCallCount(), before + 1, "the instance is the same");
});

test("a handler sees its request, and can recover from a failure", async () => {
  const { structuredContent } = await server.call("about", {}, { _meta: { mark: "é" } });
  assert.deepEqual(structuredContent, {
    caller: "local",
    can: { elicitation: {} },
    mark: "é",
    reason: "taken back",
  });
});

test("the stack holds 1 MiB, and an overflow traps before it corrupts memory", async () => {
  assert.equal(getResultText(await server.call("on_stack", { size: 1_000_000 })), "allocated");
  assert.match(
    getResultText(await server.call("on_stack", { size: 1_100_000 })),
    /the app crashed/,
  );
});

test("text is appended in linear memory", async () => {
  assert.equal(
    getResultText(await server.call("count")),
    ["from", ...Array(100_000).keys()].join(" "),
  );
});

test("text that is truncated within a character is named as the cause", async () => {
  assert.match(getResultText(await server.call("cut")), /not UTF-8, such as a string cut/);
  await server.waitForLog(/no line break/);
});

test("a failed assertion traps, and logs the earlier output and its location", async () => {
  assert.equal((await server.call("fail_assertion")).isError, true);
  await server.waitForLog(/one[^]*two[^]*1 \+ 1 == 3 \(app\.c[^]*backtrace.*fail_assertion/);
});

test("a declaration that lacks a part fails the build", async () => {
  const buildSource = (lists) =>
    `#include "wasmpane.h"\nstatic void f(wp_json) {}\nconst wp_app wp_main = {${lists}};`;
  for (const [source, expectedError] of [
    [buildSource('.tools = WP_LIST(wp_tool, {.call = f}, {.name = "g", .call = f})'), /tool.*name/],
    [buildSource('.tools = WP_LIST(wp_tool, {.name = "g"})'), /g in wp_main lacks \.call/],
    [
      buildSource('.views = WP_LIST(wp_view, {.uri = "ui://a/b"})'),
      /ui:\/\/a\/b in wp_main lacks \.html or \.read/,
    ],
    ['#include "wasmpane.h"', /add `const wp_app wp_main/],
  ]) {
    await assert.rejects(
      runWasmpane(["build", writeFiles(join(createTempDir(), "lacking"), { "app.c": source })]),
      expectedError,
    );
  }
});
