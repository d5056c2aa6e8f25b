// The SDK's own logic, run in Node as an author's unit tests run it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { App, embed, link, result } from "wasmpane";
import { TestClient } from "wasmpane/testing";
import * as z from "zod";

import { TextDecoder as QuickJsDecoder } from "../../guests/typescript/quickjs/encoding.ts";
import tour from "../apps/tour-js/app.ts";

const callHandler = (handler, options, clientOptions) =>
  new TestClient(new App().tool("it", { ...options }, handler), clientOptions).callTool("it");
const getInputSchema = (input) =>
  JSON.parse(
    new App().tool("it", { input }, () => {}).declarations.tools.get("it").declared.inputSchema,
  );

test("a test client has settings, storage, progress, logs and prompts", async () => {
  const client = new TestClient(tour, { settings: { greeting: "Hei" } });
  assert.equal((await client.callTool("greet", { name: "Ada" })).text, "Hei, Ada!");
  await client.callTool("put", { bucket: "app", key: "7", value: "\ufeffé" });
  assert.equal(client.storage.app.get("7"), "\ufeffé");
  assert.equal(client.storage.user.get("7"), undefined);
  assert.deepEqual(
    [client.storage.app.swap("7", "other", "x"), client.storage.app.swap("8", undefined, "x")],
    [false, true],
  );
  assert.deepEqual(await client.readResource("tour://notes/8", { id: "8" }), Uint8Array.of(120));
  await assert.rejects(client.readResource("tour://notes/9", { id: "9" }), /not found/);
  await client.callTool("count", { to: 1 });
  assert.deepEqual(client.progress, [{ done: 1, total: 1, message: "step 1" }]);
  assert.deepEqual(client.logs, [{ level: "info", message: "counted to 1" }]);
  assert.deepEqual(await client.getPrompt("review", { topic: "it" }), [
    { role: "user", content: { tag: "text", val: "Review it." } },
  ]);
});

test("an anonymous caller has no bucket of its own", async () => {
  const { isError, text } = await new TestClient(tour, { caller: null }).callTool("get", {
    bucket: "user",
    key: "a",
  });
  assert.ok(isError);
  assert.match(text, /signed in/);
});

test("keys come from every page", () => {
  const { app } = new TestClient(tour).storage;
  const keys = Array.from({ length: 250 }, (_, index) => `k${1000 + index}`);
  for (const key of ["j", ...keys, "l"]) app.set(key, "");
  assert.deepEqual(app.keys("k"), keys);
});

test("content stays content, and other values are structured", async () => {
  const blocks = ["a", embed("x://y", "b"), link({ uri: "x://y", name: "y" })];
  assert.deepEqual(
    (await callHandler(() => blocks)).content.map((block) => block.tag),
    ["text", "embedded", "other"],
  );
  for (const value of [{ content: "a" }, [1, 2], [], 0, false]) {
    assert.deepEqual((await callHandler(() => value)).structured, value);
  }
  const { text, structured, isError } = await callHandler(async () =>
    result({ content: "a", structured: { b: 1 }, isError: true }),
  );
  assert.deepEqual([text, structured, isError], ["a", { b: 1 }, true]);
});

test("a refinement that JSON Schema cannot express names its field", async () => {
  const input = z.object({
    size: z
      .int()
      .prefault(3)
      .refine(async (size) => size % 2 === 0, "must be even"),
  });
  const { isError, text } = await callHandler(() => "ran", { input });
  assert.deepEqual([isError, text], [true, "size: must be even"]);
});

test("a schema is tried once when it is declared, and may throw then", async () => {
  const observed = [];
  const parseStrictly = (value) => {
    observed.push(value);
    return { sum: value.points[0].x.valueOf() };
  };
  const shape = z.object({ points: z.array(z.object({ x: z.number() })) });
  const input = {
    "~standard": { ...shape["~standard"], validate: (value) => ({ value: parseStrictly(value) }) },
  };
  const client = new TestClient(new App().tool("it", { input }, (parsed) => parsed));
  assert.deepEqual(observed, [{ points: [{ x: null }] }]);
  assert.deepEqual((await client.callTool("it", { points: [{ x: 1 }] })).structured, { sum: 1 });
});

test("an elicitation is sent even if the handler catches everything", async () => {
  const handler = (_, { elicit }) =>
    elicit("Who?", z.object({ name: z.string() })).catch(() => "swallowed");
  assert.deepEqual(
    (await callHandler(handler, {}, { answer: () => ({ name: "Ada" }) })).structured,
    { name: "Ada" },
  );
  assert.equal(
    (await new TestClient(tour, { answer: () => undefined }).callTool("ask")).text,
    "No answer",
  );
});

test("only recursive types are behind a $ref", () => {
  const point = z.object({ x: z.number() }).meta({ id: "Point" });
  assert.doesNotMatch(
    JSON.stringify(getInputSchema(z.object({ from: point, to: point }))),
    /\$ref|\$defs|\$schema/,
  );
  const tree = z.object({ children: z.lazy(() => z.array(tree)) }).meta({ id: "Tree" });
  const { properties, $defs } = getInputSchema(z.object({ tree }));
  assert.deepEqual(properties.tree.properties.children.items, { $ref: "#/$defs/Tree" });
  assert.ok($defs.Tree);
});

test("a read goes to the template that it matches", async () => {
  const client = new TestClient(
    new App().resource("x://a/{id}", {}, () => "a").resource("x://b/{id}{?page}", {}, () => "b"),
  );
  assert.equal(await client.readResource("x://b/1", { id: "1" }), "b");
  assert.equal(await client.readResource("x://a/1", { id: "1" }), "a");
});

test("the error for an invalid declaration names it", () => {
  assert.throws(
    () => new App().tool("a", {}, () => {}).tool("a", {}, () => {}),
    /cannot declare a: it is declared twice/,
  );
  assert.throws(() => getInputSchema(z.object({ when: z.date() })), /cannot declare it: Date/);
});

test("the decoder for QuickJS agrees with Node's on malformed and split input", () => {
  const BYTES = [
    0x25, 0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbb, 0xbf, 0xc0, 0xc3, 0xe0, 0xed, 0xef, 0xf0, 0xf4,
    0xf5,
  ];
  let seed = 1;
  const randomBelow = (bound) => (seed = (seed * 48271) % 0x7fffffff) % bound;
  for (let iteration = 0; iteration < 5000; iteration++) {
    const bytes = Uint8Array.from(
      { length: randomBelow(9) },
      () => BYTES[randomBelow(BYTES.length)],
    );
    const decoder = new QuickJsDecoder();
    const splitIndex = randomBelow(bytes.length + 1);
    const text =
      decoder.decode(bytes.subarray(0, splitIndex), { stream: true }) +
      decoder.decode(bytes.subarray(splitIndex));
    assert.equal(text, new TextDecoder().decode(bytes), `${bytes} split at ${splitIndex}`);
  }
});
