// A platform with many tenants, each with an API key and the same uploaded app.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { createTempDir, getAppPath, runWasmpane, sendHttpRequest } from "../support/index.mjs";
import { compareServers } from "./compare.mjs";
import { measureLoad } from "./load-generator.mjs";
import { createEchoLoad } from "./loads.mjs";
import { DATA_DIR, defineWasmpaneServer, launchServer } from "./servers.mjs";
import { measureTimeToReady } from "./timing.mjs";

const STORED_TENANT_COUNT = 10_000;
const ACTIVE_TENANT_COUNT = 1000;

const runStoreCommand = async (...args) =>
  (await runWasmpane([...args, "--data-dir", DATA_DIR])).stdout.trim();

export const MULTI_TENANT_SERVER = defineWasmpaneServer([createTempDir()]);

/** Calls `callback` for each index below `count`, two at a time, and returns the results. */
async function mapInPairs(count, callback) {
  const results = [];
  for (let index = 0; index < count; index += 2) {
    results.push(
      ...(await Promise.all(
        [index, index + 1].filter((candidate) => candidate < count).map(callback),
      )),
    );
  }
  return results;
}

/** Adds `count` tenants, and returns them as the `callers` of a load. */
export async function addTenants(prefix, count) {
  await using server = await launchServer(MULTI_TENANT_SERVER);
  const body = readFileSync(getAppPath("echo-rust"));
  return await mapInPairs(count, async (index) => {
    const name = `${prefix}-${index}`;
    await runStoreCommand("tenant", "add", name);
    const token = await runStoreCommand(
      "key",
      "add",
      "--tenant",
      name,
      "--subject",
      "owner",
      "--scope",
      "admin",
    );
    const headers = { authorization: `Bearer ${token}` };
    const { status, text } = await sendHttpRequest(`http://${server.address}/t/${name}/apps/echo`, {
      method: "PUT",
      headers,
      body,
    });
    assert.ok(status < 300, text);
    return { path: `/t/${name}/mcp`, token };
  });
}

export async function* measureManyTenants() {
  const callers = await addTenants("active", ACTIVE_TENANT_COUNT);
  await mapInPairs(STORED_TENANT_COUNT - ACTIVE_TENANT_COUNT, (index) =>
    runStoreCommand("tenant", "add", `idle-${index}`),
  );
  {
    await using server = await measureTimeToReady([
      "serve",
      createTempDir(),
      "--data-dir",
      DATA_DIR,
    ]);
    yield { name: "10,000 tenants: start", value: server.time, unit: "ms", maximum: 1000 };
  }

  const [oneTenantLoad, otherTenantLoad] = callers.map((caller) => ({
    ...createEchoLoad(100),
    callers: [caller],
  }));
  const allTenantsLoad = { ...oneTenantLoad, callers };
  const [many, single] = await compareServers({
    load: allTenantsLoad,
    subject: { ...MULTI_TENANT_SERVER, warmUpSeconds: 3 },
    peers: [[{ ...MULTI_TENANT_SERVER, load: oneTenantLoad }]],
  });
  yield {
    name: "1,000 active tenants: share of one tenant's rate",
    value: (100 * many.rate) / single.rate,
    unit: "%",
    minimum: 50,
  };
  yield { name: "1,000 active tenants: resident", value: many.memory, unit: "MB" };

  await using server = await launchServer(MULTI_TENANT_SERVER);
  const [, { p99 }] = await Promise.all([
    measureLoad(MULTI_TENANT_SERVER, server, { ...oneTenantLoad, connections: 256 }, 3.5),
    measureLoad(MULTI_TENANT_SERVER, server, { ...otherTenantLoad, connections: 1 }, 3),
  ]);
  yield {
    name: "A tenant's p99 while another floods on 256 connections",
    value: p99,
    unit: "ms",
    maximum: 10,
  };
}
