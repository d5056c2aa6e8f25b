// An app whose name has data under another source neither gets that data nor silently starts empty.

import assert from "node:assert/strict";
import { dirname } from "node:path";
import { test } from "node:test";

import {
  PROBE_VERSIONS,
  createCachedDir,
  expectFailure,
  expectSuccess,
  replaceFile,
} from "../sandbox/apps.mjs";
import {
  WASMPANE_BINARY,
  getAppPath,
  runCommand,
  runWasmpane,
  startServer,
  waitUntil,
  writeFiles,
} from "../support/index.mjs";

const ENTRY = { bucket: "app", key: "k" };
const NEW_PATH = "new directory/notes.wasm";
const ADOPT_PATTERN = /To adopt that data, run `([^`]+)`/;
const START_EMPTY_PATTERN = /To start empty, run `([^`]+)`/;

/** Returns a directory with the app `notes` at two paths. The one in `old` has data. */
async function createStoredApp() {
  const dir = writeFiles(createCachedDir(), {
    "old/notes.wasm": PROBE_VERSIONS[0].bytes,
    [NEW_PATH]: PROBE_VERSIONS[0].bytes,
  });
  await runOnStore(dir, "call", "old", "put", JSON.stringify({ ...ENTRY, value: "kept" }));
  return dir;
}

function runOnStore(dir, ...args) {
  return runWasmpane([...args, "--data-dir", ".data"], { cwd: dir, check: false });
}

/** Runs the command that `pattern` finds in the log, as if an operator pasted it into a shell. */
async function runLoggedCommand(server, pattern) {
  const [, command] = await server.waitForLog(pattern);
  const env = { PATH: `${dirname(WASMPANE_BINARY)}:${process.env.PATH}` };
  await runCommand("sh", ["-c", command], { env });
}

const hasTool = async (server, expectedName) =>
  (await server.listTools()).some(({ name }) => name === expectedName);

test("a moved app is withheld beside the others until it adopts its data", async () => {
  const dir = await createStoredApp();
  await using server = await startServer({ dir, apps: [NEW_PATH, getAppPath("echo-rust")] });
  assert.deepEqual(
    (await server.listTools()).map(({ name }) => name),
    ["echo"],
  );

  await runLoggedCommand(server, ADOPT_PATTERN);
  await waitUntil(() => hasTool(server, "get"));
  assert.equal(await expectSuccess(server.call("get", ENTRY)), "kept");

  const atOldSource = await runOnStore(dir, "call", "old", "get", JSON.stringify(ENTRY));
  assert.match(atOldSource.stderr, ADOPT_PATTERN);
});

test("another app of the same name can start empty, and never gets the data", async () => {
  const dir = await createStoredApp();
  await using server = await startServer({ dir, apps: [NEW_PATH] });
  await runLoggedCommand(server, START_EMPTY_PATTERN);
  await waitUntil(() => hasTool(server, "get"));
  assert.match(await expectFailure(server.call("get", ENTRY)), /no such key/);

  await using restarted = await startServer({ dir, apps: [NEW_PATH] });
  assert.match(await expectFailure(restarted.call("get", ENTRY)), /no such key/);
  const atOldSource = await runOnStore(dir, "call", "old", "get", JSON.stringify(ENTRY));
  assert.equal(atOldSource.stdout.trim(), "kept");
});

test("naming a served app in the configuration does not serve it with empty storage", async () => {
  await using server = await startServer({
    dir: await createStoredApp(),
    apps: ["old"],
    config: "",
  });
  assert.equal(await expectSuccess(server.call("get", ENTRY)), "kept");
  replaceFile(server, "wasmpane.toml", 'apps.notes.path = "old/notes.wasm"');
  await waitUntil(async () => !(await hasTool(server, "get")));

  await runLoggedCommand(server, ADOPT_PATTERN);
  await waitUntil(() => hasTool(server, "get"));
  assert.equal(await expectSuccess(server.call("get", ENTRY)), "kept");
});

test("`call` fails with the commands, while `inspect` and `check` need no data", async () => {
  const dir = await createStoredApp();
  const call = await runOnStore(dir, "call", NEW_PATH, "get", JSON.stringify(ENTRY));
  assert.equal(call.code, 1);
  assert.match(call.stderr, ADOPT_PATTERN);
  assert.match(call.stderr, START_EMPTY_PATTERN);

  for (const command of ["inspect", "check"]) {
    const { code, stdout, stderr } = await runOnStore(dir, command, NEW_PATH);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /notes/);
    assert.doesNotMatch(stderr, ADOPT_PATTERN);
  }
});
