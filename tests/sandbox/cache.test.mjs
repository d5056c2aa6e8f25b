// The compile cache avoids recompilation, and a corrupt cache costs only that.

import assert from "node:assert/strict";
import { globSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  LEGACY_VERSION,
  WASMPANE_BINARY,
  createTempDir,
  getAppPath,
  runCommand,
  sendHttpRequest,
  startServer,
  waitUntil,
  writeFiles,
} from "../support/index.mjs";
import { buildAppConfig, countOccurrences, expectSuccess } from "./apps.mjs";
import { hasMappedCode } from "./usage.mjs";
import { encodeCoreModule, replaceBytesInApp } from "./wasm.mjs";

const CLOCK_VIEW_URI = "ui://clock/face";
const findCacheEntries = (dir, pattern) => globSync(join(dir, ".data/cache", pattern));
const countCompilations = (server) => countOccurrences(server.log, "compiled in");

/** Starts the clock, uses its tool and its view, and stops it. */
async function useClock(dir) {
  await using server = await startServer({ dir, apps: [getAppPath("clock")] });
  await expectSuccess(server.call("get_time"));
  const { text } = await server.read(CLOCK_VIEW_URI);
  await server.stop();
  return { html: text, log: server.log };
}

test("a second start compiles nothing, and loads no code until a call needs it", async () => {
  const dir = createTempDir();
  const first = await useClock(dir);
  assert.equal(countCompilations(first), 1);
  assert.equal(statSync(join(dir, ".data")).mode & 0o077, 0);

  await using second = await startServer({ dir, apps: [getAppPath("clock")] });
  assert.equal((await second.read(CLOCK_VIEW_URI)).text, first.html);
  assert.ok(!hasMappedCode(second));
  await expectSuccess(second.call("get_time"));
  assert.ok(hasMappedCode(second));
  assert.equal(countCompilations(second), 0);
});

test("on a first start the first list is complete", async () => {
  await using server = await startServer({
    apps: [getAppPath("clock"), getAppPath("probe")],
    ready: false,
  });
  const names = (await server.listTools()).map(({ name }) => name);
  assert.ok(names.includes("get_time") && names.includes("spin"));
});

test("the handshake does not wait for apps to load", async () => {
  const config = buildAppConfig("rogue", 'settings.describe = "stall"\nlimits.time = "2h"');
  await using server = await startServer({ config, ready: false });
  await server.waitForLog(/stalling/);
  assert.ok((await server.request("server/discover")).capabilities.tools);
  await server.connect({ version: LEGACY_VERSION });
  assert.equal((await sendHttpRequest(`${server.origin}/readyz`)).status, 503);
});

test("an idle app releases its HTML, which is then read from the cache again", async () => {
  await using server = await startServer({
    apps: [getAppPath("clock")],
    config: '[limits]\nidle = "100ms"',
  });
  const { text } = await server.read(CLOCK_VIEW_URI);
  writeFileSync(findCacheEntries(server.dir, "*/html-*")[0], "");
  await waitUntil(async () => {
    await sleep(300);
    assert.equal((await server.read(CLOCK_VIEW_URI)).text, text);
    return server.log.includes("is damaged");
  });
});

test("apps with one digest are compiled once", async () => {
  await using server = await startServer({
    config: ["a", "b", "c"].map((name) => buildAppConfig(name, "", "echo-rust")).join(""),
  });
  await server.stop();
  assert.equal(countCompilations(server), 1);
});

test("a file that changes and keeps its size and mtime is detected", async () => {
  const dir = createTempDir();
  for (const name of ["spin", "whir"]) {
    writeFiles(dir, { "app.wasm": replaceBytesInApp("probe", "spin", name) });
    utimesSync(join(dir, "app.wasm"), 1, 1);
    // By the second start the file is old enough for its digest to be cached.
    for (const iteration of [1, 2]) {
      await using server = await startServer({ dir, apps: ["app.wasm"] });
      assert.ok(
        (await server.listTools()).some((tool) => tool.name === name),
        `${name} in iteration ${iteration}`,
      );
    }
  }
});

test("a damaged entry is rebuilt, and never used", async () => {
  const dir = createTempDir();
  const { html } = await useClock(dir);
  const flipByte = (bytes) =>
    bytes.fill(~bytes[bytes.length >> 3], bytes.length >> 3, (bytes.length >> 3) + 1);
  for (const [pattern, corrupt, expectedCompilations] of [
    ["*/code-*", flipByte, 1],
    ["*/code-*", (bytes) => bytes.subarray(0, 100), 1],
    ["*/manifest-*", flipByte, 0],
    ["*/html-*", flipByte, 0],
    ["*.file", () => "", 0],
  ]) {
    const [path] = findCacheEntries(dir, pattern);
    writeFileSync(path, corrupt(readFileSync(path)));
    const nextRun = await useClock(dir);
    assert.match(nextRun.log, /is damaged, and will be rebuilt/, pattern);
    assert.deepEqual(
      [nextRun.html, countCompilations(nextRun)],
      [html, expectedCompilations],
      pattern,
    );
  }
  assert.doesNotMatch((await useClock(dir)).log, /damaged|compiled in/);
});

test("a cache that is deleted under a running server is rebuilt", async () => {
  await using server = await startServer({ apps: [getAppPath("clock")] });
  rmSync(join(server.dir, ".data/cache"), { recursive: true });
  assert.match((await server.read(CLOCK_VIEW_URI)).text, /<html|<!doctype/i);
  await expectSuccess(server.call("get_time"));
});

test("a cache that cannot be written is one warning", async () => {
  const { log } = await useClock(createTempDir({ ".data/cache": "a file instead of a directory" }));
  assert.equal(countOccurrences(log, "cannot write the cache"), 1);
  assert.equal(countCompilations({ log }), 1);
});

test("the compiler subprocess reports why it rejects a file", async () => {
  const { code, stderr } = await runCommand(WASMPANE_BINARY, ["compile", "--seconds=60"], {
    input: encodeCoreModule(),
    check: false,
  });
  assert.equal(code, 1);
  assert.match(stderr, /core WebAssembly module/);
});
