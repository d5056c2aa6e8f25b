// A guest can neither fill the disk through a writable directory, nor leave a symbolic link in it.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, test } from "node:test";

import { expectFailure, expectSuccess, startAppServer } from "../sandbox/apps.mjs";
import { createTempDir, writeFiles } from "../support/index.mjs";

const BLOCK_BYTES = 4096;
const LIMIT_BLOCKS = 16;
const buildGrant = (host) =>
  `allow.dirs = [{ host = ${JSON.stringify(host)}, guest = "/data", writable = true }]`;
const startLimitedServer = (host) =>
  startAppServer("rogue", `${buildGrant(host)}\nlimits.files = ${LIMIT_BLOCKS * BLOCK_BYTES}`);
const addBlocks = async (client, operation, name, count = 100) =>
  Number(await expectSuccess(client.call("add_blocks", { operation, name, count })));

const directory = createTempDir();
const server = await startLimitedServer(directory);

afterEach(() => {
  for (const name of readdirSync(directory)) rmSync(join(directory, name), { recursive: true });
});

for (const operation of ["stream", "blocking-stream", "append", "write", "set-size"]) {
  test(`${operation} extends a file up to limits.files`, async () => {
    assert.equal(await addBlocks(server, operation, "file"), LIMIT_BLOCKS);
    const expected = Buffer.alloc(LIMIT_BLOCKS * BLOCK_BYTES, operation === "set-size" ? 0 : "x");
    assert.ok(readFileSync(join(directory, "file")).equals(expected));
    await server.waitForLog(/would exceed 64\.0 KiB.*limits\.files/);
  });
}

for (const operation of ["create-file", "create-directory", "hard-link"]) {
  test(`${operation} costs one block for each entry`, async () => {
    await addBlocks(server, operation, "entry");
    assert.equal(readdirSync(directory).length, LIMIT_BLOCKS);
  });
}

test("a deleted file counts while it is open", async () => {
  const call = server.call("hold_deleted_files", { size: 5 * BLOCK_BYTES, count: 20 });
  assert.equal(await expectSuccess(call), "3");
});

test("concurrent calls share the limit", async () => {
  const names = ["a", "b", "c", "d"];
  for (const name of names) await addBlocks(server, "append", name, 0);
  await Promise.all(names.map((name) => addBlocks(server, "append", name)));
  const sizes = names.map((name) => readFileSync(join(directory, name)).length || BLOCK_BYTES);
  assert.equal(
    sizes.reduce((sum, size) => sum + size),
    LIMIT_BLOCKS * BLOCK_BYTES,
  );
});

test("existing files count, and an app over its limit can overwrite and truncate", async () => {
  const fullDirectory = createTempDir({ large: Buffer.alloc(2 * LIMIT_BLOCKS * BLOCK_BYTES) });
  await using fullServer = await startLimitedServer(fullDirectory);
  await expectFailure(fullServer.call("write", { path: "/data/new", text: "text" }));
  assert.equal(await addBlocks(fullServer, "stream", "large"), 2 * LIMIT_BLOCKS);
  await expectSuccess(fullServer.call("write", { path: "/data/large", text: "small" }));
  await expectSuccess(fullServer.call("write", { path: "/data/new", text: "text" }));
});

test("the default limit is 1 GiB", async () => {
  await using defaultServer = await startAppServer("rogue", buildGrant(createTempDir()));
  // The files are sparse, so the test writes nothing.
  const call = defaultServer.call("hold_deleted_files", { size: 300 << 20, count: 5 });
  assert.equal(await expectSuccess(call), "3");
});

test("a guest cannot create a symbolic link", async () => {
  for (const target of ["../outside", "inside"]) {
    await expectFailure(server.call("link", { target, name: "link" }));
  }
  assert.deepEqual(readdirSync(directory), []);
  await server.waitForLog(/cannot create symbolic links/);
});

test("a guest can move a file, but not a symbolic link", async () => {
  writeFiles(directory, { "nested/file": "text" });
  // One level up, this target would be outside the directory.
  symlinkSync("../target", join(directory, "nested/link"));
  for (const keep of [true, false]) {
    await expectFailure(server.call("move_entry", { name: "nested/link", new_name: "link", keep }));
    const args = { name: "nested/file", new_name: `file-${keep}`, keep };
    await expectSuccess(server.call("move_entry", args));
  }
  assert.deepEqual(readdirSync(directory).sort(), ["file-false", "file-true", "nested"]);
});
