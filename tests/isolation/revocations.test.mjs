// Revocations and removals apply at once, whatever else is slow or invalid.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  NO_PROXY_ENV,
  PROBE_VERSIONS,
  buildAppConfig,
  createCachedDir,
  expectFailure,
  expectSuccess,
  replaceFile,
} from "../sandbox/apps.mjs";
import { startMockSite } from "../sandbox/mock-site.mjs";
import { startServer, waitUntil } from "../support/index.mjs";

const REVOKED_CONFIG = buildAppConfig("probe", "prefix = true");

/** Serves `probe` with a grant, `listed` from the configuration, and `found` from a directory. */
async function startGrantedServer(remote) {
  const config =
    buildAppConfig("listed", "prefix = true", "probe") +
    buildAppConfig("probe", `prefix = true\nallow.http = ["${remote.origin}"]`);
  const server = await startServer({
    dir: createCachedDir(),
    apps: ["apps"],
    files: { "apps/found.wasm": PROBE_VERSIONS[0].bytes },
    config,
    env: NO_PROXY_ENV,
  });
  await expectSuccess(server.call("probe_fetch", { url: remote.origin }));
  return Object.assign(server, { config });
}

/** Revokes the grant and removes two apps. `otherConfig` is the rest of the new configuration. */
async function revokeAndVerify(server, remote, otherConfig = "") {
  rmSync(join(server.dir, "apps/found.wasm"));
  replaceFile(server, "wasmpane.toml", otherConfig + REVOKED_CONFIG);
  await waitUntil(async () => (await server.call("probe_fetch", { url: remote.origin })).isError);
  await waitUntil(async () =>
    (await server.listTools()).every(({ name }) => name.startsWith("probe_")),
  );
  await assertRevoked(server, remote);
}

async function assertRevoked(server, remote) {
  const failure = await expectFailure(server.call("probe_fetch", { url: remote.origin }));
  assert.match(failure, /not granted/);
  await assert.rejects(server.call("listed_print", { text: "" }), /no tool/);
}

test("a revocation applies while another app loads", async () => {
  using remote = await startMockSite();
  await using server = await startGrantedServer(remote);
  const stalledConfig = buildAppConfig("rogue", 'settings.describe = "stall"\nlimits.time = "2h"');
  replaceFile(server, "wasmpane.toml", stalledConfig + server.config);
  await server.waitForLog(/stalling/);
  await revokeAndVerify(server, remote, stalledConfig);
});

test("a load that began before a revocation does not undo it", async () => {
  using remote = await startMockSite();
  await using server = await startGrantedServer(remote);
  const stalledConfig = buildAppConfig("rogue", 'settings.describe = "stall"\nlimits.time = "3s"');
  replaceFile(server, "wasmpane.toml", stalledConfig + server.config);
  await server.waitForLog(/stalling/);
  // The next load never ends, so it cannot correct what the first one publishes.
  await revokeAndVerify(server, remote, stalledConfig.replace("3s", "2h"));
  await server.waitForLog(/app rogue is not served/);
  await assertRevoked(server, remote);
});

test("a revocation applies beside a file whose name is invalid", async () => {
  using remote = await startMockSite();
  await using server = await startGrantedServer(remote);
  replaceFile(server, `apps/${"x".repeat(49)}.wasm`, "");
  await server.waitForLog(/cannot name an app/);
  await revokeAndVerify(server, remote);
});

for (const [kind, invalidConfig] of [
  ["an unknown key", "[server]\nmistyped = 1\n"],
  ["a syntax error", "[server]\nqueue = = 1\n"],
]) {
  test(`a revocation applies beside ${kind}, and a new grant does not`, async () => {
    using remote = await startMockSite();
    await using server = await startGrantedServer(remote);
    await revokeAndVerify(server, remote, invalidConfig);
    await server.waitForLog(/only its removals and revocations apply/);

    const grantedConfig = buildAppConfig("probe", `allow.http = ["${remote.origin}"]`);
    replaceFile(server, "wasmpane.toml", `${grantedConfig}\n\n\n[vars]\n= 1\n`);
    await server.waitForLog(/line 8, is not valid TOML/);
    await assertRevoked(server, remote);

    replaceFile(server, "wasmpane.toml", grantedConfig);
    await waitUntil(async () => (await server.listTools()).some(({ name }) => name === "fetch"));
    await expectSuccess(server.call("fetch", { url: remote.origin }));
  });
}
