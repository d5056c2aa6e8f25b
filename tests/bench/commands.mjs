// The latency of command-line operations.

import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { startDevServer } from "../preview/preview.mjs";
import { createTempDir, getAppPath, runWasmpane } from "../support/index.mjs";
import { createIsolatedDockerEnv, startRegistry } from "../support/registry.mjs";
import { computeMedian } from "./compare.mjs";
import { VIEW_SIZES, packGeneratedApp } from "./loads.mjs";
import { DATA_DIR, launchServer } from "./servers.mjs";
import { MULTI_TENANT_SERVER, addTenants } from "./tenants.mjs";
import { measureTime } from "./timing.mjs";

const RUN_COUNT = 5;
/** The file of each template that holds its tool, and a word of that tool's description. */
const TEMPLATE_SOURCES = {
  html: ["app.json", "Shows"],
  c: ["app.c", "Charts in"],
  rust: ["src/lib.rs", "Greets"],
  python: ["app.py", "Counts"],
  ts: ["src/app.ts", "Greets"],
};

async function measureMedianTime(action) {
  const times = [];
  for (let count = 0; count < RUN_COUNT; count++) {
    times.push(await measureTime(() => action(count)));
  }
  return computeMedian(times);
}

export async function* measureCommands() {
  const [{ token }] = await addTenants("commands", 1);
  await using server = await launchServer(MULTI_TENANT_SERVER);
  await using registry = await startRegistry();
  const largeApp = await packGeneratedApp("large", 1000, VIEW_SIZES);
  const cwd = createTempDir();
  const storeArgs = ["--data-dir", DATA_DIR];
  const smallApp = getAppPath("echo-rust");
  const reference = `oci://${registry.host}/bench/echo:1`;
  for (const [name, buildArgs] of Object.entries({
    new: (count) => ["new", `app-${count}`, "--lang", "rust"],
    "pack, 1,000 tools and 4.4 MB of views": () => ["pack", largeApp.directory, "-o", "large.wasm"],
    check: () => ["check", smallApp, ...storeArgs],
    "check, the large app": () => ["check", largeApp.path, ...storeArgs],
    inspect: () => ["inspect", smallApp, ...storeArgs],
    "inspect, the large app": () => ["inspect", largeApp.path, ...storeArgs],
    call: () => ["call", smallApp, "echo", '{"text": "hello"}', ...storeArgs],
    "call, Python app": () => [
      "call",
      getAppPath("echo-python"),
      "echo",
      '{"text": "hello"}',
      ...storeArgs,
    ],
    "call --screenshot": () => [
      "call",
      getAppPath("clock"),
      "get_time",
      "--screenshot",
      "view.png",
      ...storeArgs,
    ],
    push: () => ["push", smallApp, reference],
    pull: () => ["pull", reference, "-o", "pulled.wasm"],
    deploy: () => [
      "deploy",
      smallApp,
      "--url",
      `http://${server.address}`,
      "--tenant",
      "commands-0",
      "--key",
      token,
    ],
    "tenant add": (count) => ["tenant", "add", `timed-${count}`, ...storeArgs],
    "key add": () => ["key", "add", "--tenant", "commands-0", "--subject", "timed", ...storeArgs],
    "data list": () => ["data", "list", ...storeArgs],
  })) {
    const value = await measureMedianTime((count) =>
      runWasmpane(buildArgs(count), { cwd, env: createIsolatedDockerEnv() }),
    );
    yield { name: `wasmpane ${name}`, value, unit: "ms" };
  }
}

/**
 * From saving a source file under `wasmpane dev`, through the build, until the list shows the
 * change.
 */
export async function* measureRebuilds() {
  for (const [language, [name, word]] of Object.entries(TEMPLATE_SOURCES)) {
    const parent = createTempDir();
    await runWasmpane(["new", "saved", "--lang", language], { cwd: parent });
    const cwd = join(parent, "saved");
    const firstBuildMs = await measureTime(() => runWasmpane(["build"], { cwd }));
    yield {
      name: `wasmpane build, the first of a ${language} project`,
      value: firstBuildMs / 1000,
      unit: "s",
    };
    await using server = await startDevServer([], { cwd });
    const client = server.connect();
    const original = readFileSync(join(cwd, name), "utf8");
    const timesSinceBuild = [];
    const value = await measureMedianTime(async (count) => {
      writeFileSync(join(cwd, name), original.replace(word, `Edit ${count}`));
      await server.waitUntil(async () =>
        JSON.stringify(await client.listTools()).includes(`Edit ${count}`),
      );
      timesSinceBuild.push(Date.now() - statSync(join(cwd, "saved.wasm")).mtimeMs);
    });
    yield { name: `From a save to the change, ${language}`, value: value / 1000, unit: "s" };
    yield {
      name: "Of which after the build's end",
      value: computeMedian(timesSinceBuild) / 1000,
      unit: "s",
    };
  }
}
