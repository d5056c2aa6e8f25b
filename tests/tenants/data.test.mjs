// `wasmpane data`, against what a server really stored.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { createTempDir, getAppPath, runWasmpane, waitUntil } from "../support/index.mjs";
import { callForText, createPlatform } from "./platform.mjs";

const { runStoreCommand, storeArgs, startServer } = createPlatform();
const wasm = readFileSync(getAppPath("probe"));
const getCommandError = async (...args) =>
  (await runWasmpane([...args, ...storeArgs], { check: false })).stderr;

test("`data move` transfers the data of an app whose directory changed", async () => {
  const oldDir = createTempDir({ "notes.wasm": wasm });
  const newDir = createTempDir({ "notes.wasm": wasm });
  await using first = await startServer({ apps: [oldDir] });
  await first.call("put", { bucket: "user", key: "k", value: "kept" });
  assert.match(
    await runStoreCommand("data", "list"),
    new RegExp(`^notes\t\\d+ B\t${oldDir}$`, "m"),
  );

  await using second = await startServer({ apps: [newDir] });
  const getValue = () => callForText(second, "get", { bucket: "user", key: "k" });
  assert.deepEqual(await second.listTools(), []);
  await second.waitForLog(/wasmpane data move notes/);
  await runStoreCommand("data", "move", "notes", "--from", oldDir, "--to", newDir);
  await waitUntil(async () => (await second.listTools()).length > 0);
  assert.equal(await getValue(), "kept");

  assert.match(await getCommandError("data", "delete", "notes"), /add --yes/);
  assert.equal(await getValue(), "kept");
  await runStoreCommand("data", "delete", "notes", "--yes");
  assert.match(await getValue(), /no such key/);
});

test("an export can be imported elsewhere, also with a BOM and CRLF", async () => {
  const lines = ['{"key":"a","text":"é"}', '{"user":"local","key":"b","base64":"AP8="}'];
  const dir = createTempDir({
    "saved.wasm": wasm,
    "export.jsonl": `\uFEFF${lines.join("\r\n")}\r\n\r\n`,
  });
  await runStoreCommand("data", "import", "saved", join(dir, "export.jsonl"), "--source", dir);
  assert.equal(await runStoreCommand("data", "export", "saved"), lines.join("\n"));
  await using server = await startServer({ apps: [dir] });
  assert.equal(await callForText(server, "get", { bucket: "app", key: "a" }), "é");
});

test("a bad import names its line and changes nothing", async () => {
  const input = '{"key":"a","text":"x"}\n{"key":"b"}\n';
  const { code, stderr } = await runWasmpane(
    ["data", "import", "bad", "--source", "x", ...storeArgs],
    { input, check: false },
  );
  assert.equal(code, 1);
  assert.match(stderr, /line 2 .*`text` or `base64`/);
  assert.match(await getCommandError("data", "export", "bad"), /has no data/);
  assert.match(
    await getCommandError("data", "import", "bad", "--tenant", "mistyped"),
    /no tenant mistyped/,
  );
});

test("a name that several sources share is rejected as ambiguous", async () => {
  for (const source of ["one", "two"]) {
    await runWasmpane(["data", "import", "twin", "--source", source, ...storeArgs], {
      input: '{"key":"a","text":"x"}',
    });
  }
  assert.match(
    await getCommandError("data", "delete", "twin", "--yes"),
    /several sources; name one of one, two/,
  );
  assert.match(
    await getCommandError("data", "move", "twin", "--from", "one", "--to", "two"),
    /has data already/,
  );
  await runStoreCommand("data", "move", "twin", "--from", "one", "--rename", "single");
  assert.equal(
    await runStoreCommand("data", "export", "single"),
    await runStoreCommand("data", "export", "twin"),
  );
});
