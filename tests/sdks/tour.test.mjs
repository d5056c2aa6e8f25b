// One table of behaviours, against an app in each SDK. One server runs all four.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { after, describe, test } from "node:test";

import {
  META_PREFIX,
  REPOSITORY_ROOT,
  getAppPath,
  getResultText,
  startServer,
} from "../support/index.mjs";

const LANGUAGES = ["rust", "python", "js", "c"];
const HELPER = readFileSync(join(REPOSITORY_ROOT, "guests/view/wasmpane.js"), "utf8").trim();
const SPECIAL_CHARACTERS = 'é😀 "quoted" \\ \n\t <b> %s';

const upstream = createServer(async (request, response) => {
  const received = `${request.method} ${request.headers["x-tour"]} ${await readText(request)}`;
  response.writeHead(418, { "X-Reply": "tea" }).end(received);
});
await once(upstream.listen(0, "127.0.0.1"), "listening");
after(() => upstream.close());
const origin = `http://127.0.0.1:${upstream.address().port}`;

const buildConfig = (language) => `
  [apps.${language}]
  path = ${JSON.stringify(getAppPath(`tour-${language}`))}
  allow = { http = ["${origin}"], view = ["https://cdn.example.com"] }
  settings.greeting = "Hei <&>"
  [apps.plain-${language}]
  path = ${JSON.stringify(getAppPath(`tour-${language}`))}
  allow.view = ["https://cdn.example.com"]`;
const capabilities = { elicitation: {} };
const server = await startServer({ config: LANGUAGES.map(buildConfig).join("\n"), capabilities });

const findByName = (list, name) => list.find((entry) => entry.name === name);

/**
 * Each gets the app's `client`, an `unconfiguredClient` of the same app with no settings or
 * network, and `callForText`, which returns a tool's text.
 */
const BEHAVIOURS = {
  async "tools are listed with schemas, descriptions, views and visibility"({ client }) {
    const tools = await client.listTools();
    const names = "add ask count fail get greet keys pixel post put remove swap";
    assert.equal(
      tools
        .map(({ name }) => name)
        .sort()
        .join(" "),
      names,
    );
    const { description, inputSchema } = findByName(tools, "greet");
    assert.equal(description, "Greets someone.");
    assert.deepEqual(inputSchema.required, ["name"]);
    assert.deepEqual(
      [inputSchema.properties.times.type, inputSchema.properties.times.default],
      ["integer", 1],
    );
    const { bucket } = findByName(tools, "put").inputSchema.properties;
    assert.deepEqual(bucket.enum ?? bucket.oneOf.map((choice) => choice.const), ["app", "user"]);
    assert.equal(findByName(tools, "add").outputSchema.properties.sum.type, "number");
    assert.equal(findByName(tools, "add")._meta.ui.resourceUri, "ui://tour/fixed");
    assert.deepEqual(findByName(tools, "ask")._meta.ui.visibility, ["app"]);
  },

  async "any text arrives and returns whole, and arguments have defaults"({ callForText }) {
    assert.equal(
      await callForText("greet", { name: SPECIAL_CHARACTERS }),
      `Hei <&>, ${SPECIAL_CHARACTERS}!`,
    );
    assert.equal(await callForText("greet", { name: "", times: 2 }), "Hei <&>, ! Hei <&>, !");
    const long = "é".repeat(200_000);
    assert.equal(await callForText("greet", { name: long }), `Hei <&>, ${long}!`);
  },

  async "a setting has its default"({ unconfiguredClient }) {
    assert.equal(
      getResultText(await unconfiguredClient.call("greet", { name: "Ada" })),
      "Hello, Ada!",
    );
  },

  async "wrong arguments are rejected by name"({ client }) {
    const result = await client.call("greet", { name: "Ada", times: "twice" });
    assert.equal(result.isError, true);
    assert.match(getResultText(result), /times/);
  },

  async "structured results keep every digit, and come as text too"({ client }) {
    const result = await client.call("add", { a: 0.1, b: 0.2 });
    assert.deepEqual(result.structuredContent, { sum: 0.30000000000000004 });
    assert.deepEqual(JSON.parse(getResultText(result)), result.structuredContent);
  },

  async "bytes come as an image"({ client }) {
    assert.deepEqual((await client.call("pixel")).content, [
      { type: "image", mimeType: "image/png", data: "AAH+/w==" },
    ]);
  },

  async "a failure is a result with its reason alone, and the app still works"({
    client,
    callForText,
  }) {
    const result = await client.call("fail", { reason: "out of tea" });
    assert.equal(result.isError, true);
    assert.match(getResultText(result), /^(\w*Error: )?out of tea$/);
    assert.equal(await callForText("count", { to: 0 }), "done");
  },

  async "each bucket stores, lists and deletes on its own"({ callForText }) {
    for (const bucket of ["app", "user"]) {
      assert.equal(await callForText("get", { bucket, key: "k/é" }), "(none)");
      for (const key of ["k/é", "k/a", "l"]) {
        await callForText("put", { bucket, key, value: SPECIAL_CHARACTERS });
      }
      assert.equal(await callForText("get", { bucket, key: "k/é" }), SPECIAL_CHARACTERS);
      assert.equal(await callForText("keys", { bucket, prefix: "k/" }), "k/a,k/é");
      await callForText("put", { bucket, key: "k/a", value: "" });
      assert.equal(await callForText("get", { bucket, key: "k/a" }), "");
      await callForText("remove", { bucket, key: "k/a" });
      assert.equal(await callForText("keys", { bucket, prefix: "k/" }), "k/é");
    }
  },

  async "a swap writes only over the expected value"({ callForText }) {
    const swapValue = (expected, value) =>
      callForText("swap", { bucket: "app", key: "counter", expected, value });
    const outcomes = [
      await swapValue(undefined, "1"),
      await swapValue(undefined, "2"),
      await swapValue("0", "3"),
      await swapValue("1", "4"),
    ];
    assert.deepEqual(outcomes, ["true", "false", "false", "true"]);
    assert.equal(await callForText("get", { bucket: "app", key: "counter" }), "4");
  },

  async "HTTP carries methods, headers, bodies and any status"({ callForText }) {
    assert.equal(
      await callForText("post", { url: origin, body: SPECIAL_CHARACTERS }),
      `418 tea POST yes ${SPECIAL_CHARACTERS}`,
    );
  },

  async "HTTP without a grant fails, and names the grant"({ unconfiguredClient }) {
    const result = await unconfiguredClient.call("post", { url: origin, body: "" });
    assert.equal(result.isError, true);
    assert.match(getResultText(result), /allow\.http/);
  },

  async "progress and logs reach the client before the result"({ client }) {
    const _meta = { progressToken: 7, [`${META_PREFIX}logLevel`]: "info" };
    const { messages } = await client.post(
      client.buildRequest("tools/call", { name: "count", arguments: { to: 2 }, _meta }),
    );
    const [first, second, log, { result }] = messages;
    const steps = [1, 2].map((step) => ({
      progressToken: 7,
      progress: step,
      total: 2,
      message: `step ${step}`,
    }));
    assert.deepEqual([first.params, second.params], steps);
    assert.deepEqual(
      [log.params.level, log.params.data, getResultText(result)],
      ["info", "counted to 2", "done"],
    );
  },

  async "a form is elicited, and is accepted or declined"({ client }) {
    const { inputRequests, requestState } = await client.call("ask");
    const [[key, { method, params }]] = Object.entries(inputRequests);
    assert.equal(method, "elicitation/create");
    assert.match(params.message, /Who are you\?$/);
    assert.equal(params.requestedSchema.properties.name.type, "string");
    const sendResponse = async (response) =>
      getResultText(
        await client.call("ask", {}, { requestState, inputResponses: { [key]: response } }),
      );
    assert.equal(
      await sendResponse({ action: "accept", content: { name: SPECIAL_CHARACTERS } }),
      `Welcome, ${SPECIAL_CHARACTERS}!`,
    );
    assert.equal(await sendResponse({ action: "decline" }), "No answer");
  },

  async "a response without its state, or with invalid content, is requested again"({ client }) {
    const { inputRequests, requestState } = await client.call("ask");
    const [key] = Object.keys(inputRequests);
    const acceptWith = (content) => ({ [key]: { action: "accept", content } });
    for (const params of [
      { inputResponses: acceptWith({ name: "Ada" }) },
      { requestState, inputResponses: acceptWith({ name: 7 }) },
      { requestState, inputResponses: acceptWith({}) },
    ]) {
      assert.deepEqual((await client.call("ask", {}, params)).inputRequests, inputRequests);
    }
  },

  async "a fixed view has its policy and the helper"({ client }) {
    const { mimeType, text, _meta } = await client.read("ui://tour/fixed");
    assert.equal(mimeType, "text/html;profile=mcp-app");
    assert.deepEqual(_meta.ui.csp.resourceDomains, ["https://cdn.example.com"]);
    assert.ok(text.includes("<h1>Tour</h1>") && text.includes(HELPER), text);
  },

  async "a generated view has escaped text and the helper"({ client }) {
    const { text } = await client.read("ui://tour/generated");
    assert.match(text, /<h1>Hei &(lt|#60);&(amp|#38);&(gt|#62);<\/h1>/);
    assert.ok(text.includes(HELPER), text);
  },

  async "resources are text or bytes, by URI or by template, or missing"({ client, callForText }) {
    const { mimeType, text } = await client.read("tour://about");
    assert.deepEqual([mimeType, text], ["text/plain", "A tour of the SDK"]);
    await callForText("put", { bucket: "app", key: "a note", value: "é" });
    const note = await client.read("tour://notes/a%20note");
    assert.deepEqual([note.mimeType, note.blob], ["application/octet-stream", "w6k="]);
    await assert.rejects(client.read("tour://notes/absent"), { code: -32602 });
  },

  async "a prompt takes its arguments"({ client }) {
    const [prompt] = await client.listPrompts();
    assert.deepEqual(
      [prompt.name, prompt.arguments[0].name, prompt.arguments[0].required],
      ["review", "topic", true],
    );
    const { messages } = await client.request("prompts/get", {
      name: "review",
      arguments: { topic: SPECIAL_CHARACTERS },
    });
    assert.deepEqual(messages, [
      { role: "user", content: { type: "text", text: `Review ${SPECIAL_CHARACTERS}.` } },
    ]);
  },
};

for (const language of LANGUAGES) {
  describe(language, () => {
    for (const [name, behaviour] of Object.entries(BEHAVIOURS)) {
      test(name, async () => {
        const client = await server.connect({ path: `/apps/${language}/mcp`, capabilities });
        const unconfiguredClient = await server.connect({ path: `/apps/plain-${language}/mcp` });
        await behaviour({
          client,
          unconfiguredClient,
          callForText: async (tool, input) => getResultText(await client.call(tool, input)),
        });
      });
    }
  });
}

test("all four run on one endpoint, each with its own view and storage", async () => {
  const tools = await server.listTools();
  const entry = { bucket: "app", key: "owner" };
  await Promise.all(
    LANGUAGES.map((language) => server.call(`${language}_put`, { ...entry, value: language })),
  );
  const views = new Set();
  for (const language of LANGUAGES) {
    assert.equal(getResultText(await server.call(`${language}_get`, entry)), language);
    const { resourceUri } = findByName(tools, `${language}_add`)._meta.ui;
    assert.match((await server.read(resourceUri)).text, /Tour/);
    views.add(resourceUri);
  }
  assert.equal(views.size, LANGUAGES.length);
});

for (const language of LANGUAGES) {
  test(`in ${language}, a response applies only to the elicitation that the user saw`, async () => {
    const callAskTool = (params) => server.call(`${language}_ask`, {}, params);
    const acceptRequest = ({ inputRequests, requestState }) => {
      const [key] = Object.keys(inputRequests);
      return callAskTool({
        requestState,
        inputResponses: { [key]: { action: "accept", content: { name: "Ada" } } },
      });
    };
    const first = await callAskTool();
    await server.call(`${language}_put`, {
      bucket: "app",
      key: "question",
      value: SPECIAL_CHARACTERS,
    });
    const second = await acceptRequest(first);
    assert.ok(Object.values(second.inputRequests)[0].params.message.endsWith(SPECIAL_CHARACTERS));
    assert.equal(getResultText(await acceptRequest(second)), "Welcome, Ada!");
  });
}

test("an interpreter's shared libraries are linked by the build, not by each instance", () => {
  for (const name of ["tour-python", "tour-js"]) {
    assert.ok(!readFileSync(getAppPath(name)).includes("\x08dylink.0"), name);
  }
});

test("a Python exception leaves its traceback in the log", async () => {
  await server.call("python_fail", { reason: "for the operator" });
  await server.waitForLog(/Traceback[^]*app\.py[^]*ValueError: for the operator/);
});
