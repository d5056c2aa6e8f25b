// Untrusted components are compiled in child processes, which tenants share and the server owns.

import assert from "node:assert/strict";
import { constants, copyFileSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { encodeLeb128 } from "../sandbox/wasm.mjs";
import { DOCKER_ENV, pushApp } from "../shipping/apps.mjs";
import {
  WASMPANE_BINARY,
  createTempDir,
  getStartupError,
  startProcess,
  waitUntil,
} from "../support/index.mjs";
import { startRegistry } from "../support/registry.mjs";
import { callForText, createPlatform, packSayerApp } from "../tenants/platform.mjs";

const platform = createPlatform();

const prefixLength = (bytes) => Buffer.concat([Buffer.from(encodeLeb128(bytes.length)), bytes]);
const encodeSection = (id, bytes) => Buffer.concat([Buffer.from([id]), prefixLength(bytes)]);
const encodeRepeated = (count, entry) =>
  Buffer.concat([Buffer.from(encodeLeb128(count)), Buffer.alloc(count * entry.length, entry)]);

/**
 * Returns an app with an unused module of two million loops, which takes minutes of CPU time to
 * compile. `text` makes its digest unique.
 */
async function buildSlowComponent(text) {
  const emptyLoop = Buffer.from([0x03, 0x40, 0x0b]);
  const loops = Buffer.alloc(2000 * emptyLoop.length, emptyLoop);
  const body = prefixLength(Buffer.concat([Buffer.from([0]), loops, Buffer.from([0x0b])]));
  const module = Buffer.concat([
    Buffer.from("\0asm\x01\0\0\0"),
    encodeSection(1, encodeRepeated(1, Buffer.from([0x60, 0, 0]))),
    encodeSection(3, encodeRepeated(1000, Buffer.from([0]))),
    encodeSection(10, encodeRepeated(1000, body)),
  ]);
  return Buffer.concat([readFileSync(await packSayerApp(text)), encodeSection(1, module)]);
}

/** Returns a file of /proc, or "" if its process or thread has ended. */
function readProcFile(path) {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return "";
    throw error;
  }
}

const listChildPids = (server) =>
  globSync(`/proc/${server.process.pid}/task/*/children`)
    .flatMap((path) => readProcFile(path).match(/\d+/g) ?? [])
    .map(Number);

const isRunning = (pid) => /^State:\s+[^ZX\s]/m.test(readProcFile(`/proc/${pid}/status`));
const countReadBytes = (pid) => Number(readProcFile(`/proc/${pid}/io`).match(/rchar: (\d+)/)?.[1]);

/** Uploads a slow component as a new tenant. Returns its compiler's pid, once it has the input. */
async function startSlowCompilation(server, tenantName) {
  const admin = await platform.addTenant(server.origin, tenantName);
  const component = await buildSlowComponent(tenantName);
  const earlierPids = listChildPids(server);
  // The request ends when the test stops the server.
  admin.sendAdminRequest("PUT", "apps/slow", component).catch(() => {});
  const hasInput = (pid) => !earlierPids.includes(pid) && countReadBytes(pid) >= component.length;
  return server.process.waitUntil(() => listChildPids(server).find(hasInput));
}

function killIfRunning(pid) {
  if (isRunning(pid)) process.kill(pid, "SIGKILL");
}

test("a tenant can deploy while two others occupy both compilers", async () => {
  await using server = await platform.startServer({ config: 'tenants.compile_time = "16s"' });
  const compilerPids = [];
  try {
    for (const name of ["first", "second"]) {
      compilerPids.push(await startSlowCompilation(server, name));
      // A suspended compiler keeps its slot, and never reaches its CPU time limit.
      process.kill(compilerPids.at(-1), "SIGSTOP");
    }
    const third = await platform.addTenant(server.origin, "third");
    await third.deployApp("sayer", await packSayerApp("deployed"));
    assert.equal(await callForText(third, "say"), "deployed");
    assert.ok(isRunning(compilerPids[0]), "the oldest compilation is never preempted");
    await waitUntil(() => !isRunning(compilerPids[1]));
  } finally {
    compilerPids.forEach(killIfRunning);
  }
});

test("the compiler exits when the server is killed", async () => {
  await using server = await platform.startServer();
  const pid = await startSlowCompilation(server, "orphan");
  try {
    await server.stop("SIGKILL");
    await waitUntil(() => !isRunning(pid), "the compiler to exit", 20_000);
  } finally {
    killIfRunning(pid);
  }
});

test("uploads are compiled after the server's binary is replaced", async () => {
  const binary = join(createTempDir(), "wasmpane");
  copyFileSync(WASMPANE_BINARY, binary, constants.COPYFILE_FICLONE);
  const args = ["serve", "--listen", "127.0.0.1:0", ...platform.storeArgs];
  await using server = startProcess(binary, args);
  const [, origin] = await server.waitForLog(/listening on (http:\/\/[^/\s]+)\/mcp/);
  rmSync(binary);
  writeFileSync(binary, "#!/bin/sh\nexit 2\n", { mode: 0o755 });

  const admin = await platform.addTenant(origin, "upgraded");
  await admin.deployApp("sayer", await packSayerApp("after the upgrade"));
  assert.equal(await callForText(admin, "say"), "after the upgrade");
});

test("an app from a registry is compiled under the compiler's limits", async () => {
  await using registry = await startRegistry();
  const file = join(createTempDir(), "slow.wasm");
  writeFileSync(file, await buildSlowComponent("pulled"));
  const reference = await pushApp(file, `oci://${registry.host}/slow:1`);
  const config = `tenants.compile_time = "1s"\napps.slow.path = "${reference}"`;
  assert.match(await getStartupError({ config, env: DOCKER_ENV }), /compiling was stopped/);
});
