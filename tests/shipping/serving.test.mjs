// `oci://` references in `serve` and in the configuration.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  createTempDir,
  getResultText,
  getStartupError,
  runCommand,
  runWasmpane,
  startServer,
  writeFiles,
} from "../support/index.mjs";
import { startRegistry, stripOciScheme } from "../support/registry.mjs";
import { DOCKER_ENV, createSigningFixture, pushApp } from "./apps.mjs";

const { buildReference, key, otherKey, versionOne, versionTwo } = await createSigningFixture();
const getVersion = async (server) => getResultText(await server.call("version"));
const buildAppConfig = (reference, lines = "") => `[apps.mine]\npath = "${reference}"\n${lines}\n`;
const buildKeyConfig = ({ path }) => `[registry]\npublic_key = "${path}"\n`;

/** Starts a server, returns the version of its app, and stops it. */
async function getServedVersion(options) {
  await using server = await startServer({ env: DOCKER_ENV, ...options });
  return await getVersion(server);
}

test("a tag is followed at each start, and a digest is not", async () => {
  const dir = createTempDir();
  const pinned = await pushApp(versionOne, buildReference("moving:1"));
  assert.equal(await getServedVersion({ dir, apps: [buildReference("moving:1")] }), "one");
  await pushApp(versionTwo, buildReference("moving:1"));
  assert.equal(await getServedVersion({ dir, apps: [buildReference("moving:1")] }), "two");
  assert.equal(await getServedVersion({ dir, config: buildAppConfig(pinned) }), "one");
});

test("a running app keeps its digest until its reference changes", async () => {
  const pinned = await pushApp(versionOne, buildReference("running:1"));
  await using server = await startServer({
    env: DOCKER_ENV,
    config: buildAppConfig(buildReference("running:1")),
  });
  assert.ok(server.log.includes(`pinned to ${pinned}`), server.log);

  await pushApp(versionTwo, buildReference("running:1"));
  writeFiles(server.dir, {
    "wasmpane.toml": buildAppConfig(buildReference("running:1"), "prefix = true"),
  });
  await server.process.waitUntil(async () => (await server.listTools())[0].name === "mine_version");
  assert.equal(getResultText(await server.call("mine_version")), "one");

  writeFiles(server.dir, { "wasmpane.toml": buildAppConfig(buildReference("running:2")) });
  await server.waitForLog(/keeps its old version.*running:2/);
  assert.equal(await getVersion(server), "one");
  await pushApp(versionTwo, buildReference("running:2"));
  await server.process.waitUntil(async () => (await getVersion(server)) === "two");
});

test("while the registry is down, the cache serves only verified components", async () => {
  const temporaryRegistry = await startRegistry();
  const dir = createTempDir();
  const tagged = `oci://${temporaryRegistry.host}/app:1`;
  const pinned = await pushApp(versionOne, tagged);
  await key.sign(pinned);
  const [byTag, byDigest] = [tagged, pinned].map((reference) => ({
    dir,
    config: buildKeyConfig(key) + buildAppConfig(reference),
  }));
  for (const options of [byTag, byDigest]) await getServedVersion(options);
  await temporaryRegistry.stop();

  {
    await using server = await startServer({ env: DOCKER_ENV, ...byTag });
    assert.equal(await getVersion(server), "one");
    assert.match(server.log, /using the cached copy of .*app:1, because the registry is down/);
  }
  assert.equal(await getServedVersion(byDigest), "one");
  assert.match(
    await getStartupError({
      env: DOCKER_ENV,
      dir,
      config: buildKeyConfig(otherKey) + buildAppConfig(pinned),
    }),
    /cannot pull/,
  );
  assert.match(
    await getStartupError({
      env: DOCKER_ENV,
      dir,
      config: buildAppConfig(`oci://${temporaryRegistry.host}/app:2`),
    }),
    /cannot pull/,
  );

  const cache = join(dir, ".data/registry");
  const component = readdirSync(cache).find((name) => name.endsWith(".wasm"));
  copyFileSync(versionTwo, join(cache, component));
  assert.match(await getStartupError({ env: DOCKER_ENV, ...byDigest }), /cannot pull/);
});

test("a damaged cache costs only a download", async () => {
  const options = {
    dir: createTempDir(),
    apps: [await pushApp(versionOne, buildReference("damaged:1"))],
  };
  await getServedVersion(options);
  const cache = join(options.dir, ".data/registry");
  for (const name of readdirSync(cache)) {
    writeFileSync(join(cache, name), "damaged");
    assert.equal(await getServedVersion(options), "one", name);
  }
});

test("an app that was deleted from the registry is not served from the cache", async () => {
  const options = { env: DOCKER_ENV, dir: createTempDir(), apps: [buildReference("withdrawn:1")] };
  const pinned = await pushApp(versionOne, buildReference("withdrawn:1"));
  await getServedVersion(options);
  await runCommand(
    "oras",
    ["manifest", "delete", "--plain-http", "--force", stripOciScheme(pinned)],
    { env: DOCKER_ENV },
  );
  assert.match(await getStartupError(options), /the registry has no such/);
});

test("with a key, only what it signed loads, wherever the key is named", async () => {
  const reference = await pushApp(versionOne, buildReference("signed:1"));
  const variants = [
    { config: buildKeyConfig(key) + buildAppConfig(reference) },
    { config: buildKeyConfig(key), apps: [reference] },
    { config: buildKeyConfig(otherKey) + buildAppConfig(reference, `public_key = "${key.path}"`) },
    { config: buildKeyConfig(otherKey), apps: [reference], args: ["--public-key", key.path] },
  ];
  await otherKey.sign(reference);
  for (const variant of variants) {
    assert.match(
      await getStartupError({ env: DOCKER_ENV, ...variant }),
      /no signature that the public key accepts/,
    );
  }
  await key.sign(reference);
  for (const variant of variants) assert.equal(await getServedVersion(variant), "one");
});

test("a key that is added while serving unloads what it did not sign", async () => {
  const reference = await pushApp(versionOne, buildReference("unsigned:1"));
  await using server = await startServer({ env: DOCKER_ENV, config: buildAppConfig(reference) });
  writeFiles(server.dir, { "wasmpane.toml": buildKeyConfig(key) + buildAppConfig(reference) });
  await server.waitForLog(/app mine is not served.*is not signed/);
  assert.deepEqual(await server.listTools(), []);
});

test("an invalid reference or key fails the start, and its location is named", async () => {
  const config = `${buildKeyConfig({ path: "absent.pub" })}${buildAppConfig("oci://weather:1")}
    [apps.local]
    path = "${versionOne}"
    public_key = "${key.path}"`;
  const message = await getStartupError({ env: DOCKER_ENV, config });
  assert.match(message, /registry\.public_key: cannot use the public key .*absent\.pub/);
  assert.match(message, /apps\.mine\.path: .*it names no registry/);
  assert.match(message, /apps\.local\.public_key: a file has no signature/);
});

test("the commands that take a file take a reference", async () => {
  const reference = await pushApp(versionOne, buildReference("commands:1"));
  assert.match(
    (await runWasmpane(["call", reference, "version"], { env: DOCKER_ENV })).stdout,
    /one/,
  );
  assert.match(
    (await runWasmpane(["check", reference], { env: DOCKER_ENV })).stdout,
    /commands@sha256:\w+: ok/,
  );
  assert.equal(
    JSON.parse((await runWasmpane(["inspect", "--json", reference], { env: DOCKER_ENV })).stdout)
      .name,
    "commands",
  );
});
