import assert from "node:assert/strict";
import { test } from "node:test";
import { TestClient } from "wasmpane/testing";

import app from "./app.ts";

test("greets by name", async () => {
  const { structured } = await new TestClient(app).callTool("greet", { name: "Ada" });
  assert.deepEqual(structured, { message: "Hello, Ada!", letters: 3 });
});

test("rejects an empty name", async () => {
  const { isError } = await new TestClient(app).callTool("greet", { name: "" });
  assert.ok(isError);
});
