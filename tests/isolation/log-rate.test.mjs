// The log's rate is bounded for a tenant with many apps, and a slow reader delays no request.

import assert from "node:assert/strict";
import { test } from "node:test";

import { buildAppConfig, countOccurrences, expectSuccess } from "../sandbox/apps.mjs";
import { sendHttpRequest } from "../support/index.mjs";
import { createPlatform } from "../tenants/platform.mjs";
import { addRogueTenant } from "./held-calls.mjs";

const platform = createPlatform();
const WINDOW_MS = 5000;
/** A tenant's share of the 5,000 lines of a window. */
const MAX_TENANT_LINES = 4000;

test("a tenant gains no log lines by having many apps, and leaves some for another", async () => {
  const appNames = Array.from({ length: 30 }, (_, index) => `noisy${index}`);
  await using server = await platform.startServer({
    config: appNames.map((name) => buildAppConfig(name, "", "rogue")).join(""),
    token: await platform.createKey("default", "operator"),
  });
  const quietTenant = await addRogueTenant(platform, server, "quiet");

  const startTime = Date.now();
  for (const name of appNames) {
    await expectSuccess(server.call(`${name}_lines`, { count: 500, length: 3 }));
  }
  const windowCount = 1 + Math.floor((Date.now() - startTime) / WINDOW_MS);
  await expectSuccess(quietTenant.call("lines", { count: 1, length: 10 }));
  await server.waitForLog(/ x{10} .*quiet/);
  const lineCount = countOccurrences(server.log, " xxx ");
  assert.ok(lineCount >= 3000 && lineCount <= windowCount * MAX_TENANT_LINES, `${lineCount} lines`);
});

test("requests are served while nobody reads standard error", async () => {
  await using server = await platform.startServer();
  const noisyTenant = await addRogueTenant(platform, server, "printer");
  const otherTenant = await addRogueTenant(platform, server, "bystander");
  const { stderr } = server.process.child;
  stderr.pause();
  try {
    // 2 MB, which is many times the capacity of the pipe.
    await expectSuccess(noisyTenant.call("lines", { count: 500, length: 4000 }));
    await expectSuccess(otherTenant.call("lines", { count: 1, length: 10 }));
    assert.equal((await sendHttpRequest(`${server.origin}/healthz`)).status, 200);
    assert.doesNotMatch(server.log, /x{10} .*bystander/);
  } finally {
    stderr.resume();
  }
  await server.waitForLog(/ x{10} .*bystander/);
});
