// Pulling from a registry with token authentication: outages, denials, signatures and the cache.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, test } from "node:test";

import { startMockSite } from "../sandbox/mock-site.mjs";
import { DOCKER_ENV, packVersion, pushApp } from "../shipping/apps.mjs";
import {
  createTempDir,
  getResultText,
  getStartupError,
  runCommand,
  runWasmpane,
  startServer,
} from "../support/index.mjs";
import { createCosignKey, stripOciScheme } from "../support/registry.mjs";
import { ENCODED_LOGIN, startTokenRegistry } from "./token-registry.mjs";

const gateway = await startTokenRegistry();
const key = await createCosignKey();
const versionOne = await packVersion("one");
const buildReference = (name) => `oci://${gateway.host}/${name}`;
const createDockerEnv = (config) => ({ DOCKER_CONFIG: createTempDir({ "config.json": config }) });
const signedInEnv = createDockerEnv({ auths: { [gateway.host]: { auth: ENCODED_LOGIN } } });
const missingHelperEnv = createDockerEnv({ credsStore: "wasmpane-test-absent" });
const runOras = (args, cwd) =>
  runCommand("oras", [...args, "--plain-http"], { env: DOCKER_ENV, cwd });
const pullApp = (reference, flags = [], options = {}) =>
  runWasmpane(["pull", reference, ...flags], { env: DOCKER_ENV, ...options });

/** Makes the gateway answer each request whose path matches `pattern` with `response`. */
function injectResponse(pattern, response) {
  gateway.intercept = ({ pathname }) => pattern.test(pathname) && response;
}

async function getServedVersion(options) {
  await using server = await startServer(options);
  return getResultText(await server.call("version"));
}

afterEach(() => (gateway.intercept = undefined));

const privateReference = buildReference("private/app:1");
await pushApp(versionOne, privateReference, { env: signedInEnv });
const cachedOptions = { dir: createTempDir(), apps: [privateReference], env: signedInEnv };
await getServedVersion(cachedOptions);

const signedReference = await pushApp(versionOne, buildReference("signed:1"));
await key.sign(signedReference);
const pullSignedApp = (reference = signedReference) =>
  pullApp(reference, ["--public-key", key.path]);

test("a token without access is a denial", async () => {
  await assert.rejects(pullApp(privateReference), /access is denied/);
  await assert.rejects(pushApp(versionOne, privateReference), /access is denied/);
});

for (const status of [503, 429, 404, 200]) {
  test(`a token service that answers ${status} without a token is an outage`, async () => {
    injectResponse(/^\/token/, { status, body: "<html>" });
    await using server = await startServer(cachedOptions);
    assert.equal(getResultText(await server.call("version")), "one");
    assert.match(server.log, /using the cached copy.*the token service of/);
  });
}

for (const status of [401, 403]) {
  test(`a token service that answers ${status} denies the cached app`, async () => {
    injectResponse(/^\/token/, { status });
    assert.match(await getStartupError(cachedOptions), /access is denied/);
  });
}

test("a missing credential helper is an outage, and public apps do not need it", async () => {
  const env = missingHelperEnv;
  assert.equal(await getServedVersion({ ...cachedOptions, env }), "one");
  await assert.rejects(pullApp(privateReference, [], { env }), /cannot get Docker's credentials/);
  await pullApp(signedReference, [], { env });
});

test("a 404 that is not JSON withdraws the cached app", async () => {
  injectResponse(/\/manifests\//, { status: 404, body: "<html>" });
  assert.match(await getStartupError(cachedOptions), /the registry has no such/);
});

test("a redirect to another origin is followed without the token", async () => {
  using blobStore = await startMockSite();
  injectResponse(/\/blobs\//, { status: 307, headers: { location: blobStore.origin } });
  await assert.rejects(pullApp(privateReference, [], { env: signedInEnv }), /match its digest/);
  assert.deepEqual(
    blobStore.requests.map(({ headers }) => headers.authorization),
    [undefined],
  );
});

test("a signature is found whatever the other locations answer", async () => {
  for (const status of [200, 400, 403, 404, 406, 503]) {
    injectResponse(/\/referrers\/|\.sig$/, { status, body: "<html>" });
    await pullSignedApp();
  }
  const reference = await pushApp(versionOne, buildReference("legacy:1"));
  injectResponse(/\/referrers\//, { status: 400 });
  await assert.rejects(pullSignedApp(reference), /is not signed/);
  gateway.intercept = undefined;
  await key.sign(reference, "--new-bundle-format=false");
  injectResponse(/\/referrers\/|\/sha256-\w+$/, { status: 400 });
  await pullSignedApp(reference);
});

test("a signature on a later page of referrers is found", async () => {
  const indexTag = signedReference.replace("@sha256:", ":sha256-");
  const index = JSON.parse((await runOras(["manifest", "fetch", stripOciScheme(indexTag)])).stdout);
  gateway.intercept = ({ pathname, searchParams }) => {
    if (pathname.includes("/manifests/sha256-")) return { status: 404 };
    if (!pathname.includes("/referrers/")) return undefined;
    const page = Number(searchParams.get("page"));
    if (page === 2) return { status: 200, body: JSON.stringify(index) };
    const headers = { link: `<${pathname}?page=${page + 1}>; rel="next"` };
    return { status: 200, headers, body: JSON.stringify({ ...index, manifests: [] }) };
  };
  await pullSignedApp();
});

test("the one Wasm layer of an artifact is taken", async () => {
  const component = readFileSync(versionOne);
  const cwd = createTempDir({ "a.wasm": component, "b.wasm": "other", "readme.md": "text" });
  const pushLayers = (name, ...layers) =>
    runOras(["push", stripOciScheme(buildReference(name)), ...layers], cwd);
  await pushLayers("layers:1", "readme.md:text/markdown", "a.wasm:application/wasm");
  await pullApp(buildReference("layers:1"), [], { cwd });
  assert.deepEqual(readFileSync(join(cwd, "layers.wasm")), component);

  await pushLayers("layers:2", "a.wasm:application/wasm", "b.wasm:application/wasm");
  await assert.rejects(pullApp(buildReference("layers:2")), /exactly one layer.*it has 2/);
});

test("the cache drops a superseded version once no server uses it", async () => {
  const reference = buildReference("moving:1");
  const options = { dir: createTempDir(), apps: [reference], env: DOCKER_ENV };
  const cacheDirectory = join(options.dir, ".data/registry");
  const countComponents = () =>
    readdirSync(cacheDirectory).filter((name) => name.endsWith(".wasm")).length;
  async function serveNewVersion(version) {
    await pushApp(await packVersion(version), reference);
    assert.equal(await getServedVersion(options), version);
  }

  await pushApp(versionOne, reference);
  await using runningServer = await startServer(options);
  await serveNewVersion("two");
  await serveNewVersion("three");
  assert.equal(countComponents(), 2);
  await runningServer.stop();
  await serveNewVersion("four");
  assert.equal(countComponents(), 1);
});
