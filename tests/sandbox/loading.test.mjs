// A file that is not a valid app gets an error that names the file.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { getAppPath, getStartupError, startServer } from "../support/index.mjs";
import { createCachedDir, expectSuccess } from "./apps.mjs";
import {
  MEMORY_SECTION,
  TABLE_SECTION,
  appendInstances,
  encodeCoreModule,
  encodeLeb128,
  replaceBytesInApp,
} from "./wasm.mjs";

const echoBytes = readFileSync(getAppPath("echo-rust"));
const encodeMemoryType = (pages) => [0, ...encodeLeb128(pages)];
const encodeTableType = (count) => [0x70, 0, ...encodeLeb128(count)];
const addModuleToEcho = (sections, count) =>
  appendInstances("echo-rust", encodeCoreModule(sections), count);
// A type, a function of it, that function as the start, and its body: an infinite loop.
const INFINITE_START_MODULE = Buffer.from(
  "0061736d01000000 010401600000 03020100 080100 0a0901070003400c000b0b".replaceAll(" ", ""),
  "hex",
);

for (const [description, bytes, expectedMessage, limits = ""] of [
  ["an empty file", Buffer.alloc(0), /file is empty/],
  ["a web page", "<!doctype html>", /not a WebAssembly file/],
  ["a core module", encodeCoreModule(), /core WebAssembly module, not a component/],
  ["a truncated file", echoBytes.subarray(0, echoBytes.length >> 1), /cut off/],
  [
    "another world",
    replaceBytesInApp("echo-rust", "wasmpane:app/", "somebody:app/"),
    /another world.*somebody:app\/handler/,
  ],
  [
    "a missing import",
    replaceBytesInApp("echo-rust", "wasi:cli/stderr", "wasi:gpu/stderr"),
    /imports `wasi:gpu\/stderr@/,
  ],
  ["a large file", echoBytes, /limits\.component/, 'component = "1KiB"'],
  [
    "a module with many memories",
    addModuleToEcho({ [MEMORY_SECTION]: Array(100).fill(encodeMemoryType(1)) }),
    /exceeds the limits of an instance.*memories/,
  ],
  [
    "a component with many memories",
    addModuleToEcho({ [MEMORY_SECTION]: [encodeMemoryType(1)] }, 100),
    /exceeds the limits of an instance.*memories/,
  ],
  [
    "too much memory in all",
    addModuleToEcho({ [MEMORY_SECTION]: [encodeMemoryType(2500)] }, 2),
    /limits\.memory/,
  ],
  [
    "a component with many tables",
    addModuleToEcho({ [TABLE_SECTION]: [encodeTableType(1)] }, 100),
    /exceeds the limits of an instance.*tables/,
  ],
  [
    "a huge table",
    addModuleToEcho({ [TABLE_SECTION]: [encodeTableType(9_000_000)] }),
    /exceeds the limits of an instance.*table/,
  ],
  [
    "an infinite start function",
    appendInstances("echo-rust", INFINITE_START_MODULE),
    /limits\.time/,
    'time = "200ms"',
  ],
]) {
  test(`${description} is rejected`, async () => {
    const stderr = await getStartupError({
      config: `[limits]\n${limits}`,
      apps: ["odd.wasm"],
      files: { "odd.wasm": bytes },
    });
    assert.match(stderr, /odd\.wasm/);
    assert.match(stderr, expectedMessage);
  });
}

test("an app may have a few memories", async () => {
  await using server = await startServer({
    dir: createCachedDir(),
    apps: ["odd.wasm"],
    files: { "odd.wasm": addModuleToEcho({ [MEMORY_SECTION]: [encodeMemoryType(1)] }, 3) },
  });
  assert.equal(await expectSuccess(server.call("echo", { text: "fine" })), "fine");
});
