// JavaScript in the sandbox behaves as it does in Node, on either engine.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, describe, test } from "node:test";

import { OBSERVATIONS } from "../apps/platform-js/app.ts";
import { REPOSITORY_ROOT, getAppPath, getResultText, startServer } from "../support/index.mjs";

const BODY = { text: "é😀".repeat(50_000) };
const upstream = createServer((_, response) => response.end(JSON.stringify(BODY))).listen(
  0,
  "127.0.0.1",
);
await once(upstream, "listening");
after(() => upstream.close());
const origin = `http://127.0.0.1:${upstream.address().port}`;

const startEngineServer = (file) =>
  startServer({
    apps: [file],
    args: ["--fresh", "--allow-http", origin],
    capabilities: { elicitation: {} },
  });
const servers = {
  quickjs: await startEngineServer(getAppPath("platform-js")),
  starlingmonkey: await startEngineServer(
    join(REPOSITORY_ROOT, "target/starlingmonkey/platform-js.wasm"),
  ),
};

const MISUSE_RESULTS = {
  halfInText: /^Hi \ufffd$/,
  halfInData: /^{"half":"Hi \ufffd","escape":"\\\\ud83d"}$/,
  halfInError: /^Hi \ufffd$/,
  bareError: /^RangeError$/,
  thrownObject: /^{"code":1}$/,
  value: /not object; convert it/,
  noValue: /not undefined/,
  key: /a key must be a string, not number/,
  level: /must be one of debug, info, warning, error/,
  progress: /must be a number, not string/,
  image: /must be a Uint8Array/,
  currency: /has no Intl/,
  zone: /has no Intl/,
  date: /^3\/2\/2026, 12:05:09 AM$/,
};

test("QuickJS logs a rejection that nothing handles, and no other", async () => {
  await servers.quickjs.call("combinators");
  await servers.quickjs.call("print");
  await servers.quickjs.waitForLog(/Unhandled rejection: Error: nobody listens/);
  assert.equal(servers.quickjs.log.match(/Unhandled rejection/g).length, 1);
});

for (const [engine, server] of Object.entries(servers)) {
  describe(engine, () => {
    for (const [name, observe] of Object.entries(OBSERVATIONS)) {
      test(`agrees with Node on ${name}`, async () => {
        assert.equal(getResultText(await server.call(name)), JSON.stringify(await observe()));
      });
    }

    test("API misuse gets a valid reply or an error, not a crash or a wrong value", async () => {
      for (const [name, reply] of Object.entries(MISUSE_RESULTS)) {
        assert.match(getResultText(await server.call("slip", { name })), reply);
      }
    });

    test("accented letters are sorted correctly or not at all", async () => {
      const reply = getResultText(await server.call("slip", { name: "accents" }));
      assert.match(reply, engine === "quickjs" ? /^eEéf$/ : /takes only ASCII/);
    });

    test("new instances do not repeat each other's random numbers", async () => {
      const [first, second] = [await server.call("random"), await server.call("random")].map(
        (result) => result.structuredContent,
      );
      assert.notEqual(first.number, second.number);
      assert.ok(first.number >= 0 && first.number < 1);
      assert.notEqual(first.uuid, second.uuid);
      assert.match(first.uuid, /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
    });

    test("the console writes to the host's log", async () => {
      assert.deepEqual((await server.call("print")).content, []);
      await server.waitForLog(/printed.*the app/);
    });

    test("a promise that nothing settles is an error, not a hang", async () => {
      assert.equal((await server.call("stall")).isError, true);
    });

    test("fetch reads a large body", async () => {
      assert.deepEqual((await server.call("get", { url: origin })).structuredContent, {
        body: BODY,
      });
    });

    test("a Valibot schema gives its default", async () => {
      assert.equal(getResultText(await server.call("shout")), "HEY");
    });

    test("earlier input responses are available to a later retry", async () => {
      const params = { name: "book", arguments: {} };
      let reply = await server.request("tools/call", params);
      for (const content of [{ city: "Oslo" }, { nights: 2 }]) {
        const inputResponses = {
          [Object.keys(reply.inputRequests)[0]]: { action: "accept", content },
        };
        reply = await server.request("tools/call", {
          ...params,
          inputResponses,
          requestState: reply.requestState,
        });
      }
      assert.equal(getResultText(reply), "2 nights in Oslo");
    });

    test("a prompt's argument is completed", async () => {
      const params = {
        ref: { type: "ref/prompt", name: "visit" },
        argument: { name: "city", value: "Os" },
      };
      assert.deepEqual((await server.request("completion/complete", params)).completion.values, [
        "Oslo",
        "Osaka",
      ]);
    });
  });
}
