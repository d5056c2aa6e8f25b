// A guest sees the directories that it declares and is granted, and nothing else of the machine.

import assert from "node:assert/strict";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { createTempDir, getAppPath, getStartupError, startServer } from "../support/index.mjs";
import { buildAppConfig, expectFailure, expectSuccess, startAppServer } from "./apps.mjs";

const parentDir = createTempDir({ "private.txt": "private", "shared/note.txt": "a note" });
const sharedDir = join(parentDir, "shared");
symlinkSync("../private.txt", join(sharedDir, "relative"));
symlinkSync(join(parentDir, "private.txt"), join(sharedDir, "absolute"));
symlinkSync("..", join(sharedDir, "parent"));
symlinkSync("note.txt", join(sharedDir, "inner"));

function buildDirGrant({ host = sharedDir, guest = "/data", writable = false } = {}) {
  const fields = `host = ${JSON.stringify(host)}, guest = "${guest}", writable = ${writable}`;
  return `allow.dirs = [{ ${fields} }]`;
}

const server = await startServer({
  config:
    buildAppConfig("probe", buildDirGrant()) +
    buildAppConfig("rogue", buildDirGrant({ writable: true })),
});

test("a granted directory can be read, and links within it work", async () => {
  for (const path of ["/data/note.txt", "/data/inner"]) {
    assert.equal(await expectSuccess(server.call("read", { path })), "a note");
  }
});

test("neither .. nor a symlink escapes a directory", async () => {
  const escapePaths = [
    "../private.txt",
    "../shared/note.txt",
    "relative",
    "absolute",
    "parent/private.txt",
  ];
  for (const path of [
    ...escapePaths.map((escapePath) => `/data/${escapePath}`),
    join(parentDir, "private.txt"),
  ]) {
    await expectFailure(server.call("read", { path }));
    await expectFailure(server.call("write", { path, text: "changed" }));
  }
  assert.equal(readFileSync(join(parentDir, "private.txt"), "utf8"), "private");
  await server.waitForLog(/leads out of its directory/);
});

test("a directory can be written only if the grant says so", async () => {
  await using readOnly = await startAppServer("rogue", buildDirGrant());
  await expectFailure(readOnly.call("write", { path: "/data/new.txt", text: "new" }));
  await expectFailure(readOnly.call("write", { path: "/data/note.txt", text: "new" }));
  await expectFailure(readOnly.call("link", { target: "note.txt", name: "new.txt" }));
  assert.ok(!existsSync(join(sharedDir, "new.txt")));
  await readOnly.waitForLog(/not granted for writing.*writable = true/);

  await expectSuccess(server.call("write", { path: "/data/new.txt", text: "new" }));
  assert.equal(readFileSync(join(sharedDir, "new.txt"), "utf8"), "new");
});

test("a directory must be both declared and granted", async () => {
  await using other = await startAppServer("probe", buildDirGrant({ guest: "/other" }));
  for (const path of ["/data/note.txt", "/other/note.txt"]) {
    await expectFailure(other.call("read", { path }));
  }
  const hint = 'allow.dirs = [{ host = "DIRECTORY", guest = "/data", writable = false }]';
  await other.waitForLog(new RegExp(RegExp.escape(`${hint} under [apps.probe]`)));
});

test("a directory that holds the configuration or the data cannot be granted", async () => {
  assert.match(
    await getStartupError({ config: buildAppConfig("probe", buildDirGrant({ host: "." })) }),
    /holds this configuration/,
  );
  const args = ["--data-dir", join(sharedDir, "state")];
  assert.match(
    await getStartupError({ config: buildAppConfig("probe", buildDirGrant()), args }),
    /data directory/,
  );
});

test("a directory that apps are loaded from cannot be granted for writing", async () => {
  const config = buildAppConfig("rogue", buildDirGrant({ host: "apps", writable: true }));
  const files = { "apps/echo.wasm": readFileSync(getAppPath("echo-rust")), "apps/empty/.keep": "" };
  for (const served of ["apps/echo.wasm", "apps/empty"]) {
    assert.match(
      await getStartupError({ config, files, apps: [served] }),
      /apps\.rogue may write to .* replace the code/,
    );
  }
});

test("open files are bounded", async () => {
  const openedCount = Number(await expectSuccess(server.call("files", { path: "/data/note.txt" })));
  assert.ok(openedCount > 50 && openedCount <= 128, `${openedCount}`);
});

test("directory listings and stream buffers are bounded", async () => {
  assert.equal(await expectSuccess(server.call("listings")), "32");
  assert.match(
    await expectFailure(server.call("overwrite", { name: "large" })),
    /more than `check-write` allowed/,
  );
});

test("a guest has no environment variables, arguments or stdin", async () => {
  assert.equal(await expectSuccess(server.call("environment")), '[] [] ""');
});
