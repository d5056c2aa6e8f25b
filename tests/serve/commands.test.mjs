// `wasmpane inspect` and `wasmpane call`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { createTempDir, getAppPath, runWasmpane, startServer } from "../support/index.mjs";
import { createTool, createView, packWithView } from "./fixtures.mjs";

const mapApp = await packWithView("map", {
  version: "1.2.0",
  tools: [
    createTool("show", {
      inputSchema: {
        type: "object",
        properties: { city: { type: "string" }, zoom: {} },
        required: ["city"],
      },
      ui: { resourceUri: "ui://map/view" },
    }),
  ],
  resources: [
    createView("ui://map/view", {
      ui: { csp: { resourceDomains: ["https://tiles.example.com"] } },
    }),
  ],
});
const runCall = (args, options) =>
  runWasmpane(["call", mapApp, ...args], { check: false, ...options });

test("inspect prints what an app provides and what it requires", async () => {
  const { stdout } = await runWasmpane(["inspect", mapApp]);
  for (const line of [
    /^map 1\.2\.0/,
    /show\(city, zoom\?\)/,
    /ui:\/\/map\/view/,
    /reach https:\/\/tiles\.example\.com/,
  ]) {
    assert.match(stdout, line);
  }
});

test("inspect --json has the lists that a client would get", async () => {
  const report = JSON.parse((await runWasmpane(["inspect", mapApp, "--json"])).stdout);
  await using server = await startServer({ apps: [mapApp] });
  assert.deepEqual(
    [report.tools, report.resources],
    [await server.listTools(), await server.listResources()],
  );
});

test("the configuration that inspect prints grants all that the app declares", async () => {
  const { needs, configuration } = JSON.parse(
    (await runWasmpane(["inspect", getAppPath("probe"), "--json"])).stdout,
  );
  assert.deepEqual([needs.http, needs.dirs], [["*"], [{ path: "/data", writable: false }]]);
  await using server = await startServer({
    config: configuration,
    files: { "data/note.txt": "Granted" },
  });
  assert.equal((await server.call("read", { path: "/data/note.txt" })).content[0].text, "Granted");
  assert.doesNotMatch(server.log, /not granted/);
});

test("call prints a result's text, or all of it as JSON", async () => {
  assert.equal((await runCall(["show", '{"city":"Oslo"}'])).stdout, '{"city":"Oslo"}\n');
  const { stdout } = await runCall(["show", "-", "--json"], { input: '{"city": "Tromsø"}\r\n' });
  assert.deepEqual(JSON.parse(stdout).structuredContent, { city: "Tromsø" });
});

test("call reads a resource", async () => {
  assert.equal(
    (await runCall(["ui://map/view"])).stdout,
    "<!doctype html><p>The view of map.</p>\n",
  );
});

test("call fails with the reason", async () => {
  for (const [args, reason] of [
    [["show"], /"city" is a required property/],
    [["shw"], /no tool "shw".*show/],
    [["show", "city=Oslo"], /must be a JSON object/],
  ]) {
    const { code, stdout, stderr } = await runCall(args);
    assert.equal(code, 1);
    assert.match(stdout + stderr, reason);
  }
});

test("a directory without an app gets a hint to build one", async () => {
  const unbuiltProject = createTempDir({ "app.py": "" });
  await assert.rejects(
    runWasmpane(["call", unbuiltProject, "show"]),
    /no app to call.*`wasmpane build`/,
  );
  await using server = await startServer({ apps: [unbuiltProject] });
  await server.waitForLog(/no \.wasm file.*`wasmpane build`/);
});

test("a wasmpane.toml that is not read gets a warning", async () => {
  const args = ["show", '{"city":"Oslo"}'];
  const cwd = createTempDir({ "wasmpane.toml": "" });
  assert.match((await runCall(args, { cwd })).stderr, /not read.*--config wasmpane\.toml/);
  assert.doesNotMatch(
    (await runCall([...args, "--config", "wasmpane.toml"], { cwd })).stderr,
    /not read/,
  );
  assert.doesNotMatch((await runCall(args)).stderr, /not read/);
});
