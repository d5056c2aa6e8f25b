// Storage as guests use it: separate, bounded, atomic and durable.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  getAppPath,
  runWasmpane,
  startServer,
  startStdioServer,
  writeFiles,
} from "../support/index.mjs";
import {
  PROBE_VERSIONS,
  buildAppConfig,
  createCachedDir,
  expectFailure,
  expectSuccess,
  startAppServer,
} from "./apps.mjs";

test("an app cannot see another's keys, and its two buckets are separate", async () => {
  await using server = await startServer({
    dir: createCachedDir(),
    config: buildAppConfig("one", "", "probe") + buildAppConfig("two", "", "probe"),
  });
  await expectSuccess(server.call("one_put", { bucket: "app", key: "k", value: "mine" }));
  assert.equal(await expectSuccess(server.call("one_get", { bucket: "app", key: "k" })), "mine");
  assert.match(
    await expectFailure(server.call("two_get", { bucket: "app", key: "k" })),
    /no such key/,
  );
  assert.match(
    await expectFailure(server.call("one_get", { bucket: "user", key: "k" })),
    /no such key/,
  );
});

test("an upgrade keeps an app's data, and the same name elsewhere gets none", async () => {
  const dir = writeFiles(createCachedDir(), {
    "here/notes.wasm": PROBE_VERSIONS[0].bytes,
    "there/notes.wasm": PROBE_VERSIONS[0].bytes,
  });
  const entry = { bucket: "app", key: "k" };
  await using first = await startServer({ dir, apps: ["here/notes.wasm"] });
  await expectSuccess(first.call("put", { ...entry, value: "mine" }));

  await using sameNameServer = await startServer({ dir, apps: ["there/notes.wasm"] });
  assert.deepEqual(await sameNameServer.listTools(), []);
  await sameNameServer.waitForLog(/wasmpane data move notes --from \S+here --to \S+there/);

  await using upgraded = await startServer({
    dir,
    apps: ["here"],
    files: { "here/notes.wasm": PROBE_VERSIONS[1].bytes },
  });
  assert.equal(await expectSuccess(upgraded.call("get", entry)), "mine");
});

test("the operator can list, export, delete, import and move an app's data", async () => {
  await using server = await startServer({
    dir: createCachedDir(),
    config: buildAppConfig("one", "", "probe") + buildAppConfig("two", "", "probe"),
  });
  const runDataCommand = async (line, input) =>
    (
      await runWasmpane(["data", ...line.split(" "), "--data-dir", ".data"], {
        cwd: server.dir,
        input,
      })
    ).stdout;
  const entry = { bucket: "user", key: "k" };
  await expectSuccess(server.call("one_put", { ...entry, value: "mine" }));
  assert.match(await runDataCommand("list"), /^one\t.*wasmpane\.toml\n$/);

  const exported = await runDataCommand("export one");
  await runDataCommand("delete one --yes");
  await expectFailure(server.call("one_get", entry));
  await runDataCommand("import one --source wasmpane.toml", exported);
  await runDataCommand("move one --rename two");
  await expectFailure(server.call("one_get", entry));
  assert.equal(await expectSuccess(server.call("two_get", entry)), "mine");
});

test("the quota covers both buckets, and freed capacity can be reused", async () => {
  await using server = await startAppServer("probe", 'limits.storage = "10KiB"');
  const putValue = (bucket, length) =>
    server.call("put", { bucket, key: "k", value: "x".repeat(length) });
  await expectSuccess(putValue("app", 6000));
  assert.match(await expectFailure(putValue("user", 6000)), /quota/);
  await server.waitForLog(/raise limits\.storage under \[apps\.probe\]/);
  await expectSuccess(putValue("app", 1));
  await expectSuccess(putValue("user", 6000));
});

test("1,000 concurrent increments, from two processes, lose nothing", async () => {
  const options = {
    dir: createCachedDir(),
    config: buildAppConfig("rogue", 'limits = { time = "10m", concurrency = 8 }'),
  };
  await using first = await startStdioServer(options);
  await using second = await startStdioServer(options);
  const sums = await Promise.all(
    Array.from({ length: 1000 }, (_, i) => expectSuccess([first, second][i % 2].call("increment"))),
  );
  assert.deepEqual(
    sums.map(Number).sort((a, b) => a - b),
    Array.from({ length: 1000 }, (_, i) => i + 1),
  );
});

test("every acknowledged write survives kill -9", async () => {
  const options = { dir: createCachedDir(), apps: [getAppPath("probe")] };
  await using server = await startServer(options);
  const acknowledged = [];
  async function writeUntilKilled(writer) {
    for (let iteration = 0; ; iteration++) {
      const key = `${writer}-${iteration}`;
      let result;
      try {
        result = await server.call("put", { bucket: "app", key, value: key });
      } catch (error) {
        if (server.process.child.killed) return;
        throw error;
      }
      await expectSuccess(result);
      if (acknowledged.push(key) === 200) server.stop("SIGKILL");
    }
  }
  await Promise.all(Array.from({ length: 16 }, (_, writer) => writeUntilKilled(writer)));
  assert.ok(acknowledged.length >= 200);

  await using restarted = await startServer(options);
  for (const key of acknowledged) {
    assert.equal(await expectSuccess(restarted.call("get", { bucket: "app", key })), key);
  }
});
