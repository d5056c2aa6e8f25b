import assert from "node:assert/strict";
import { test } from "node:test";
import { TestClient } from "wasmpane/testing";

import app from "./app.ts";

const compareTexts = (before: string, after: string) =>
  new TestClient(app).callTool("compare_texts", { before, after });

test("pairs a changed line with its replacement, and marks the words", async () => {
  const { text, structured } = await compareTexts("a red door\n", "a blue door\nopen\n");
  assert.match(text, /^-a red door\n\+a blue door\n\+open$/m);
  const door = (colour: string) => ({
    number: 1,
    parts: ["a ", colour, " door"].map((text) => ({ text, marked: text === colour })),
  });
  const open = { number: 2, parts: [{ text: "open", marked: false }] };
  const rows = [
    { changed: true, before: door("red"), after: door("blue") },
    { changed: true, after: open },
  ];
  assert.deepEqual(structured, { title: "Changes", added: 2, removed: 1, hunks: [rows] });
});

test("line endings are no difference", async () => {
  assert.equal(
    (await compareTexts("one\r\ntwo\r\n", "one\ntwo\n")).text,
    "The texts are the same.",
  );
});

test("rejects texts with too little in common", async () => {
  const { isError, text } = await compareTexts("old\n".repeat(600), "new\n".repeat(600));
  assert.ok(isError);
  assert.match(text, /more than 1000 lines/);
});
