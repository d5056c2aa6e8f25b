// `push` and `pull` against a real registry, with oras on the other side.

import assert from "node:assert/strict";
import { appendFileSync, chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { createTempDir, getAppPath, runCommand, runWasmpane } from "../support/index.mjs";
import {
  REGISTRY_LOGIN,
  createIsolatedDockerEnv,
  startRegistry,
  stripOciScheme,
} from "../support/registry.mjs";
import { DOCKER_ENV, packVersion, pushApp } from "./apps.mjs";

const registry = await startRegistry();
const file = await packVersion("one");
const buildReference = (name) => `oci://${registry.host}/team/${name}`;
const runOras = (args, cwd) =>
  runCommand("oras", [...args, "--plain-http"], { env: DOCKER_ENV, cwd });
const fetchManifest = async (reference) =>
  JSON.parse((await runOras(["manifest", "fetch", stripOciScheme(reference)])).stdout);

async function getPullError(args, options = { env: DOCKER_ENV }) {
  const cwd = createTempDir();
  const { code, stderr } = await runWasmpane(["pull", ...args], { ...options, cwd, check: false });
  assert.equal(code, 1, stderr);
  assert.deepEqual(readdirSync(cwd), []);
  return stderr;
}

test("oras finds the CNCF Wasm layout in a pushed app", async () => {
  const pinned = await pushApp(getAppPath("echo-js"), buildReference("layout:1"));
  const digest = (
    await runOras(["resolve", stripOciScheme(buildReference("layout:1"))])
  ).stdout.trim();
  assert.equal(pinned, buildReference(`layout@${digest}`));

  const { config, layers } = await fetchManifest(pinned);
  assert.equal(config.mediaType, "application/vnd.wasm.config.v0+json");
  assert.deepEqual(
    layers.map((layer) => layer.mediaType),
    ["application/wasm"],
  );
  const { architecture, os, layerDigests, component } = JSON.parse(
    (await runOras(["manifest", "fetch-config", stripOciScheme(pinned)])).stdout,
  );
  assert.deepEqual([architecture, os, layerDigests], ["wasm", "wasip2", [layers[0].digest]]);
  assert.ok(component.exports.includes("wasmpane:app/handler@0.1.0"));
  assert.ok(component.imports.includes("wasmpane:app/storage@0.1.0"));

  const cwd = createTempDir();
  await runOras(["pull", stripOciScheme(pinned)], cwd);
  assert.ok(readFileSync(join(cwd, "layout.wasm")).equals(readFileSync(getAppPath("echo-js"))));
});

test("wasmpane pulls what oras pushes, by tag and by digest", async () => {
  await runOras(
    ["push", stripOciScheme(buildReference("theirs:1")), "app.wasm:application/wasm"],
    dirname(file),
  );
  const cwd = createTempDir();
  const pinned = (
    await runWasmpane(["pull", buildReference("theirs:1")], { env: DOCKER_ENV, cwd })
  ).stdout.trim();
  await runWasmpane(["pull", pinned, "-o", "pinned.wasm"], { env: DOCKER_ENV, cwd });
  for (const name of ["theirs.wasm", "pinned.wasm"]) {
    assert.deepEqual(readFileSync(join(cwd, name)), readFileSync(file));
  }
});

test("pushing the same file again keeps its digest", async () => {
  assert.equal(
    await pushApp(file, buildReference("same:1")),
    await pushApp(file, buildReference("same:2")),
  );
});

test("only an app can be pushed, and only to a tag", async () => {
  const emptyComponent = Uint8Array.of(0, 97, 115, 109, 13, 0, 1, 0);
  const dir = createTempDir({ "text.wasm": "hello", "empty.wasm": emptyComponent });
  for (const name of readdirSync(dir)) {
    await assert.rejects(pushApp(join(dir, name), buildReference("bad:1")), /is not an app/);
  }
  await assert.rejects(
    pushApp(file, await pushApp(file, buildReference("tag:1"))),
    /push to a tag/,
  );
});

test("a pull says what is wrong with the reference", async () => {
  await runOras(
    ["push", stripOciScheme(buildReference("other:1")), "app.wasm:text/plain"],
    dirname(file),
  );
  assert.match(await getPullError([buildReference("other:1")]), /not a Wasm artifact/);
  assert.match(
    await getPullError([buildReference("absent:1")]),
    /team\/absent:1: the registry has no such/,
  );
});

test("a component over the limit is rejected", async () => {
  assert.match(
    await getPullError([await pushApp(file, buildReference("large:1")), "--max-size=100B"]),
    /the limit is 100 B/,
  );
});

test("a component that was changed in the registry is rejected", async () => {
  const pinned = await pushApp(await packVersion("original"), buildReference("changed:1"));
  const path = registry.getBlobPath((await fetchManifest(pinned)).layers[0].digest);
  writeFileSync(path, readFileSync(path, "latin1").replace("original", "tampered"), "latin1");
  assert.match(await getPullError([pinned]), /does not match its digest/);
  appendFileSync(path, Buffer.alloc(1 << 20));
  assert.match(await getPullError([pinned]), /larger than its manifest says/);
});

test("a manifest that was changed in the registry is rejected", async () => {
  const pinned = await pushApp(file, buildReference("swapped:1"));
  const other = await pushApp(await packVersion("two"), buildReference("swapped:2"));
  writeFileSync(registry.getBlobPath(pinned), readFileSync(registry.getBlobPath(other)));
  assert.match(await getPullError([pinned]), /digest/i);
});

test("credentials come from Docker's file or its helper", async () => {
  await using privateRegistry = await startRegistry({ login: true });
  const reference = `oci://${privateRegistry.host}/private:1`;
  const loginHint = new RegExp(`docker login ${privateRegistry.host}`);
  await assert.rejects(pushApp(file, reference), loginHint);

  const signedInEnv = createIsolatedDockerEnv();
  await runCommand(
    "oras",
    ["login", "--plain-http", "-u", REGISTRY_LOGIN.name, "--password-stdin", privateRegistry.host],
    { env: signedInEnv, input: REGISTRY_LOGIN.password },
  );
  await pushApp(file, reference, { env: signedInEnv });
  assert.match(await getPullError([reference]), loginHint);

  const helperOutput = JSON.stringify({
    Username: REGISTRY_LOGIN.name,
    Secret: REGISTRY_LOGIN.password,
  });
  const dir = createTempDir({
    "config.json": { credsStore: "test" },
    "docker-credential-test": `#!/bin/sh\ncat >/dev/null; echo '${helperOutput}'`,
  });
  chmodSync(join(dir, "docker-credential-test"), 0o755);
  await runWasmpane(["pull", reference], {
    cwd: dir,
    env: { DOCKER_CONFIG: dir, PATH: `${dir}:${process.env.PATH}` },
  });
  assert.deepEqual(readFileSync(join(dir, "private.wasm")), readFileSync(file));
});
