// Calls that wait for I/O are cheap, and no tenant or user can take another's share of the permits.

import assert from "node:assert/strict";
import { test } from "node:test";

import { buildAppConfig, expectSuccess, startAppServer } from "../sandbox/apps.mjs";
import { startMockSite } from "../sandbox/mock-site.mjs";
import { createPlatform } from "../tenants/platform.mjs";
import { addRogueTenant, countHeldCalls, startHeldCalls } from "./held-calls.mjs";

const platform = createPlatform();

const connectUser = async (server, subject) =>
  server.connect({ token: await platform.createKey("default", subject) });

test("by default, 1,000 calls of one caller can wait for an upstream at once", async () => {
  using upstream = await startMockSite();
  await using server = await startAppServer(
    "rogue",
    `limits.time = "10m"\nallow.http = ["${upstream.origin}"]`,
  );
  const args = { url: `${upstream.origin}/stall` };
  const calls = Promise.all(
    Array.from({ length: 1000 }, () => expectSuccess(server.call("send", args))),
  );
  // The upstream answers no request before it has received all of them.
  await Promise.race([calls, server.process.waitUntil(() => upstream.stalled.length === 1000)]);
  for (const response of upstream.stalled) response.end();
  await calls;
});

test("two tenants that hold all the permits they can get leave some for a third", async () => {
  await using server = await platform.startServer({
    config: 'server = { concurrency = 64, tenant_concurrency = 32, queue = 0 }\nlimits.time = "2h"',
  });
  const errorsByTenant = [];
  for (const name of ["first", "second"]) {
    errorsByTenant.push(startHeldCalls(await addRogueTenant(platform, server, name), 40));
  }
  const third = await addRogueTenant(platform, server, "third");
  await server.process.waitUntil(
    () => countHeldCalls(server) + errorsByTenant.flat().length === 80,
  );
  await expectSuccess(third.call("hold", { mib: 0, ms: 0 }));
  for (const error of errorsByTenant.flat()) assert.match(error, /the (tenant|server) is busy/);
});

test("a user does not wait behind another user's slow calls", async () => {
  await using server = await platform.startServer({
    config: buildAppConfig("rogue", 'limits = { time = "2h", concurrency = 32, queue = 128 }'),
  });
  const errors = startHeldCalls(await connectUser(server, "slow"), 161);
  // A rejection shows that the user has taken every permit and queue entry that it can get.
  await server.process.waitUntil(() => errors.length > 0);
  assert.match(errors[0], /the app is busy: .*limits\.queue = 128/);
  await expectSuccess((await connectUser(server, "quick")).call("hold", { mib: 0, ms: 0 }));
});

test("each of 70 users of an app keeps a warm instance", async () => {
  await using server = await platform.startServer({
    config: buildAppConfig("probe", 'limits.idle = "2h"'),
  });
  const users = [];
  for (let index = 0; index < 70; index++) users.push(await connectUser(server, `user${index}`));
  for (const expectedCount of ["1", "2"]) {
    for (const user of users) assert.equal(await expectSuccess(user.call("count")), expectedCount);
  }
});
