// A real OCI registry on loopback, and cosign with keys of its own.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";

import { createTempDir } from "./files.mjs";
import { runCommand, startProcess } from "./process.mjs";

export const REGISTRY_LOGIN = { name: "author", password: "registry-password" };
const HTPASSWD = "author:$2b$04$5HNCD/MQPQvus6J.uIg6meauH4OJbcy3gpsrs3/jPx6mY1m0n8yTe";

/**
 * Returns the process, with `host` and `getBlobPath(digest)`. With `login`, it requires
 * `REGISTRY_LOGIN`. With `token`, its `auth.token` configuration, it requires bearer tokens.
 */
export async function startRegistry({ login = false, token } = {}) {
  const config = {
    version: 0.1,
    http: { addr: "127.0.0.1:0" },
    storage: { filesystem: { rootdirectory: "data" }, delete: { enabled: true } },
    ...(login && { auth: { htpasswd: { realm: "test", path: "htpasswd" } } }),
    ...(token && { auth: { token } }),
  };
  const cwd = createTempDir({ "config.yml": config, htpasswd: HTPASSWD });
  const registry = startProcess("docker-registry", ["serve", "config.yml"], { cwd });
  const [, host] = await registry.waitForLog(/listening on (127\.0\.0\.1:\d+)/);
  const getBlobPath = (digest) => {
    const hex = digest.replace(/^.*sha256:/, "");
    return join(cwd, "data/docker/registry/v2/blobs/sha256", hex.slice(0, 2), hex, "data");
  };
  return Object.assign(registry, { host, getBlobPath });
}

/**
 * Returns an environment that isolates wasmpane, oras and cosign from the developer's Docker
 * credentials.
 */
export const createIsolatedDockerEnv = () => ({ DOCKER_CONFIG: createTempDir() });

/** Converts `reference` to the form that oras and cosign accept. */
export const stripOciScheme = (reference) => reference.replace("oci://", "");

/**
 * Generates a key pair. Returns the public key's path, and `sign` and `attest`, which use no
 * transparency log.
 */
export async function createCosignKey() {
  const cwd = createTempDir({ "report.json": {} });
  // Go bypasses its proxy for loopback only. So cosign cannot reach a public service, and the test
  // fails if it tries.
  let proxyConnectionCount = 0;
  const rejectingProxy = createServer((socket) => {
    proxyConnectionCount++;
    socket.destroy();
  });
  await once(rejectingProxy.listen(0, "127.0.0.1").unref(), "listening");
  const proxy = `http://127.0.0.1:${rejectingProxy.address().port}`;
  const env = {
    ...createIsolatedDockerEnv(),
    HOME: cwd,
    COSIGN_PASSWORD: "",
    HTTPS_PROXY: proxy,
    HTTP_PROXY: proxy,
    NO_PROXY: "",
    no_proxy: "",
  };
  async function runCosign(...args) {
    await runCommand("cosign", args, { cwd, env });
    assert.equal(proxyConnectionCount, 0, "cosign tried to reach a public service");
  }

  await runCosign("generate-key-pair");
  const offlineFlags = ["--key=cosign.key", "--use-signing-config=false", "--tlog-upload=false"];
  return {
    path: join(cwd, "cosign.pub"),
    sign: (reference, ...flags) =>
      runCosign("sign", ...offlineFlags, ...flags, stripOciScheme(reference)),
    attest: (reference) =>
      runCosign("attest", ...offlineFlags, "--predicate=report.json", stripOciScheme(reference)),
  };
}
