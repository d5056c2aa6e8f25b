// What clients do during a soak. Each action gets the fixture and a unique sequence number, and
// throws at a wrong reply.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";

import { expectFailure, expectSuccess } from "../sandbox/apps.mjs";
import { LEGACY_VERSION } from "../support/index.mjs";
import { NOTE } from "./fixture.mjs";

const HOUR_MS = 3_600_000;

async function assertEcho(client, text) {
  assert.ok((await expectSuccess(client.call("echo", { text }))) === text, "the echo differs");
}

const createTerminationAction = (tool, reason) => async (fixture) =>
  assert.match(await expectFailure(fixture.probe.call(tool)), reason);

/** Starts a call that computes forever, and waits until it has begun. */
async function startStalledCall(client) {
  const message = client.buildRequest("tools/call", {
    name: "stall",
    arguments: {},
    _meta: { progressToken: "p" },
  });
  const response = await client.post(message, { stream: true });
  await response.waitForMessage("notifications/progress");
  return { id: message.id, response };
}

/** Maps each name to `[weight, action]`. */
export const ACTIONS = {
  echo: [250, ({ server }, sequence) => assertEcho(server, `"é\n${sequence}`)],
  "anonymous echo": [120, ({ anonymous }, sequence) => assertEcho(anonymous, `${sequence}`)],
  "legacy echo": [80, ({ legacy }, sequence) => assertEcho(legacy, `${sequence}`)],
  "large echo": [
    10,
    ({ server }, sequence) => assertEcho(server, `${sequence}`.padEnd(200_000, "x")),
  ],
  "fresh instance": [
    50,
    async ({ anonymous }) => assert.equal(await expectSuccess(anonymous.call("count")), "1"),
  ],
  list: [
    20,
    async ({ server }) => assert.ok((await server.listTools()).some(({ name }) => name === "echo")),
  ],
  "fixed view": [
    30,
    async ({ server }) => assert.match((await server.read("ui://rogue/fixed")).text, /Rogue/),
  ],
  "generated view": [
    30,
    async ({ anonymous }) =>
      assert.match((await anonymous.read("ui://generated/text")).text, /Run 1\b/),
  ],
  "wrong arguments": [
    20,
    async ({ server }) =>
      assert.match(await expectFailure(server.call("echo", { text: 1 })), /inputSchema/),
  ],
  file: [
    30,
    async ({ probe }) =>
      assert.equal(await expectSuccess(probe.call("read", { path: "/data/note" })), NOTE),
  ],
  fetch: [
    40,
    async ({ probe, remote }) =>
      assert.equal(await expectSuccess(probe.call("fetch", { url: remote.origin })), "hello"),
  ],
  "put and get": [
    40,
    async ({ probe }, sequence) => {
      const entry = { bucket: "user", key: `${sequence}` };
      await expectSuccess(probe.call("put", { ...entry, value: `value ${sequence}` }));
      assert.equal(await expectSuccess(probe.call("get", entry)), `value ${sequence}`);
    },
  ],
  increment: [
    30,
    async ({ server, sums }) => {
      const sum = Number(await expectSuccess(server.call("increment")));
      assert.ok(!sums.has(sum), `two increments gave ${sum}`);
      sums.add(sum);
    },
  ],
  "notifications and logs": [
    5,
    ({ server }) =>
      expectSuccess(server.call("notices", { count: 10 }, { _meta: { progressToken: 1 } })),
  ],

  trap: [15, createTerminationAction("trap", /crashed/)],
  // Often enough to have filled every pooled stack within the first period, so that this does not
  // look like a leak.
  "stack limit": [20, createTerminationAction("recurse", /stack limit/)],
  "memory limit": [1, createTerminationAction("grow", /limits\.memory/)],
  "reply limit": [1, createTerminationAction("flood", /limits\.reply/)],
  "handle limit": [
    3,
    async ({ server }) => assert.match(await expectFailure(server.call("handles")), /handles/),
  ],
  "time limit": [
    3,
    async ({ server }) =>
      assert.match(
        await expectFailure(server.call("brief_sleep", { ms: HOUR_MS })),
        /limits\.time/,
      ),
  ],

  "disconnect during a computation": [
    4,
    async ({ server }) => (await startStalledCall(server)).response.close(),
  ],
  "cancel a computation": [
    4,
    async ({ legacy }) => {
      const { id, response } = await startStalledCall(legacy);
      await legacy.notify("notifications/cancelled", { requestId: id });
      await response.done;
      assert.ok(
        !response.messages.some((message) => message.result),
        "a cancelled call was answered",
      );
    },
  ],
  "disconnect during a fetch": [
    8,
    async ({ probe, remote }, sequence) => {
      const message = probe.buildRequest("tools/call", {
        name: "fetch",
        arguments: { url: `${remote.origin}/stall` },
      });
      await assert.rejects(probe.post(message, { signal: AbortSignal.timeout(sequence % 50) }), {
        name: "AbortError",
      });
    },
  ],
  "disconnect during a reply": [
    4,
    async ({ server }) =>
      (
        await server.openStream("tools/call", { name: "bulk", arguments: { bytes: 1 << 20 } })
      ).close(),
  ],
  "disconnect during a subscription": [
    10,
    async ({ server }) => {
      const stream = await server.openStream("subscriptions/listen", {
        notifications: { toolsListChanged: true },
      });
      await stream.waitForMessage("notifications/subscriptions/acknowledged");
      stream.close();
    },
  ],
  "reset within a request": [
    10,
    async ({ server }) => {
      const { host, hostname, port } = new URL(server.origin);
      const socket = connect(Number(port), hostname);
      const head = [
        "POST /mcp HTTP/1.1",
        `host: ${host}`,
        "content-type: application/json",
        "content-length: 99",
      ];
      socket.write(`${head.join("\r\n")}\r\n\r\n{`, () => socket.resetAndDestroy());
      await once(socket, "close");
    },
  ],
  "abandon a session": [
    10,
    async ({ server }) => {
      const stream = await (await server.connect({ version: LEGACY_VERSION })).openEventStream();
      assert.equal(stream.status, 200);
      stream.close();
    },
  ],
};
