// Uses every part of the SDK, for the table of behaviours that all SDKs must pass.

import { App, escapeHtml, image } from "wasmpane";
import * as z from "zod";

const HELPER = '<script src="wasmpane.js"></script>';

const app = new App({
  http: ["*"],
  settings: { greeting: { description: "How to greet.", default: "Hello" } },
});

const bucket = z.enum(["app", "user"]);
const entry = z.object({ bucket, key: z.string() });

app.tool(
  "greet",
  {
    description: "Greets someone.",
    input: z.object({ name: z.string(), times: z.int().default(1) }),
  },
  ({ name, times }, { setting }) =>
    Array(times)
      .fill(`${setting("greeting")}, ${name}!`)
      .join(" "),
);

app.tool(
  "add",
  {
    description: "Adds two numbers.",
    input: z.object({ a: z.number(), b: z.number() }),
    output: z.object({ sum: z.number() }),
    view: "ui://tour/fixed",
  },
  ({ a, b }) => ({ sum: a + b }),
);

app.tool("pixel", { description: "Returns an image.", scopes: ["tour:images"] }, () =>
  image(Uint8Array.of(0, 1, 254, 255), "image/png"),
);

app.tool(
  "fail",
  { description: "Fails.", input: z.object({ reason: z.string() }) },
  ({ reason }) => {
    throw new Error(reason);
  },
);

app.tool(
  "put",
  { description: "Stores a value.", input: entry.extend({ value: z.string() }) },
  ({ bucket, key, value }, { storage }) => {
    storage[bucket].set(key, value);
    return "ok";
  },
);

app.tool(
  "get",
  { description: "Reads a value.", input: entry },
  ({ bucket, key }, { storage }) => storage[bucket].get(key) ?? "(none)",
);

app.tool(
  "remove",
  { description: "Deletes a value.", input: entry },
  ({ bucket, key }, { storage }) => {
    storage[bucket].delete(key);
    return "ok";
  },
);

app.tool(
  "swap",
  {
    description: "Stores a value if the old one is as expected.",
    input: entry.extend({ expected: z.string().optional(), value: z.string() }),
  },
  ({ bucket, key, expected, value }, { storage }) =>
    String(storage[bucket].swap(key, expected, value)),
);

app.tool(
  "keys",
  { description: "Lists keys.", input: z.object({ bucket, prefix: z.string() }) },
  ({ bucket, prefix }, { storage }) => storage[bucket].keys(prefix).join(","),
);

app.tool(
  "post",
  { description: "Posts a body.", input: z.object({ url: z.string(), body: z.string() }) },
  async ({ url, body }) => {
    const response = await fetch(url, { method: "POST", headers: { "x-tour": "yes" }, body });
    return `${response.status} ${response.headers.get("x-reply")} ${await response.text()}`;
  },
);

app.tool(
  "count",
  { description: "Reports progress.", input: z.object({ to: z.int() }) },
  ({ to }, { progress, log }) => {
    for (let step = 1; step <= to; step++) progress(step, to, `step ${step}`);
    log("info", `counted to ${to}`);
    return "done";
  },
);

app.tool(
  "ask",
  { description: "Asks for a name.", visibility: ["app"] },
  async (_, { elicit, storage }) => {
    const answer = await elicit(
      storage.app.get("question") ?? "Who are you?",
      z.object({ name: z.string() }),
    );
    return answer ? `Welcome, ${answer.name}!` : "No answer";
  },
);

app.view("ui://tour/fixed", {
  html: `<!doctype html>${HELPER}<h1>Tour</h1>`,
  csp: { resourceDomains: ["https://cdn.example.com"] },
});

app.view("ui://tour/generated", {
  html: ({ setting }) =>
    `<!doctype html>${HELPER}<h1>${escapeHtml(setting("greeting") ?? "")}</h1>`,
});

app.resource("tour://about", { name: "about", mimeType: "text/plain" }, () => "A tour of the SDK");

app.resource(
  "tour://notes/{id}",
  { name: "note", mimeType: "application/octet-stream" },
  ({ id }, { storage }) => storage.app.getBytes(id),
);

app.resource(
  "tour://files/{id}/private",
  { name: "private_file", scopes: ["tour:private"] },
  ({ id }) => `private ${id}`,
);

app.resource("tour://files/{id}{?format}", { name: "public_file" }, ({ id }) => `public ${id}`);

app.prompt(
  "review",
  { description: "Asks for a review.", input: z.object({ topic: z.string() }) },
  ({ topic }) => `Review ${topic}.`,
);

app.prompt("audit", { scopes: ["tour:audits"] }, () => "Audit the files.");

export default app;
