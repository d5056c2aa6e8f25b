// `server.memory` bounds the private memory of instances, and no owner can take another's share.

import assert from "node:assert/strict";
import { test } from "node:test";

import { buildAppConfig, expectFailure, expectSuccess } from "../sandbox/apps.mjs";
import { readResourceUsage } from "../sandbox/usage.mjs";
import { getAppPath } from "../support/index.mjs";
import { createPlatform } from "../tenants/platform.mjs";
import { addRogueTenant, countHeldCalls, startHeldCalls } from "./held-calls.mjs";

const platform = createPlatform();
const CONFIG = 'server.memory = "256MiB"\nlimits.time = "2h"\n';
const OVERLOAD_PATTERN = /the server is busy: .*fair share.*server\.memory = 256\.0 MiB/;

const touchMemory = (client, mib) => client.call("hold", { mib, ms: 1, touch: true });

test("memory that an instance has not touched is not charged", async () => {
  await using server = await platform.startServer({ config: CONFIG });
  const errors = startHeldCalls(await addRogueTenant(platform, server, "sparse"), 30, { mib: 240 });
  await server.process.waitUntil(() => errors.length > 0 || countHeldCalls(server) === 30);
  assert.deepEqual(errors, []);
});

test("an instance that touches more than its share is stopped, and frees its memory", async () => {
  await using server = await platform.startServer({ config: CONFIG });
  const tenant = await addRogueTenant(platform, server, "dense");
  const failure = tenant.call("hold", { mib: 200, ms: 3_600_000, touch: true });
  assert.match(await expectFailure(failure), OVERLOAD_PATTERN);
  await expectSuccess(touchMemory(tenant, 150));
});

test("a warm instance is evicted for a call that needs its memory", async () => {
  const token = await platform.createKey("default", "operator");
  await using server = await platform.startServer({
    config: CONFIG + buildAppConfig("one", "", "rogue") + buildAppConfig("two", "", "rogue"),
    token,
  });
  const initialKilobytes = readResourceUsage(server).kilobytes;
  for (const name of ["one_hold", "two_hold", "one_hold"]) {
    await expectSuccess(server.call(name, { mib: 150, ms: 1, touch: true }));
    assert.ok(readResourceUsage(server).kilobytes - initialKilobytes < 256 * 1024);
  }
});

/** Each function returns a client that exhausts the memory, and a client of its neighbour. */
const CLIENT_FACTORIES = {
  tenant: async (server) => [
    await addRogueTenant(platform, server, "hostile"),
    await addRogueTenant(platform, server, "neighbour"),
  ],
  async app(server) {
    const admin = await addRogueTenant(platform, server, "apps");
    await admin.deployApp("other", getAppPath("rogue"));
    const connect = (app) =>
      server.connect({ path: `/t/apps/apps/${app}/mcp`, token: admin.token });
    return [await connect("rogue"), await connect("other")];
  },
  async user(server) {
    const admin = await addRogueTenant(platform, server, "users");
    const token = await platform.createKey("users", "neighbour");
    return [admin, await server.connect({ path: "/t/users/mcp", token })];
  },
};

for (const [level, createClients] of Object.entries(CLIENT_FACTORIES)) {
  test(`one ${level} that exhausts the memory neither stops nor starves another`, async () => {
    await using server = await platform.startServer({ config: CONFIG });
    const [hostile, neighbour] = await createClients(server);
    const neighbourErrors = startHeldCalls(neighbour, 1, { mib: 4, touch: true });
    await server.process.waitUntil(() => countHeldCalls(server) === 1);

    // At most 21 of these are within `server.memory`.
    const errors = startHeldCalls(hostile, 30, { mib: 12, touch: true });
    await server.process.waitUntil(() => errors.length >= 9);
    await expectSuccess(touchMemory(neighbour, 48));
    assert.deepEqual(neighbourErrors, []);
    for (const error of errors) assert.match(error, OVERLOAD_PATTERN);
  });
}
