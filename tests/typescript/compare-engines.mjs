// `make engines`: the measurements by which the default JavaScript engine is chosen. Times are CPU
// time, from Linux's /proc.

import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";

import {
  REPOSITORY_ROOT,
  createTempDir,
  getResultText,
  runCommand,
  runWasmpane,
  startServer,
  startStdioServer,
  writeFiles,
} from "../support/index.mjs";

const BATCH_SIZE = 50;

/**
 * A typical use of each of some popular npm packages. An engine supports a package if the result
 * equals Node's.
 */
const PACKAGE_CHECKS = {
  zod: (z) => z.email().safeParse("a@example.com").success,
  "lodash-es": ({ groupBy }) => groupBy([1.1, 1.2, 2], Math.floor),
  "date-fns": ({ format }) => format(new Date(2026, 2, 2), "EEEE do MMMM"),
  yaml: ({ parse }) => parse("a: [1, é]"),
  marked: ({ parse }) => parse("# A *title*"),
  papaparse: (papa) => papa.default.parse('a,"b,c"\n1,2').data,
  "decimal.js": ({ Decimal }) => Decimal.sqrt(2).toString(),
  "fast-xml-parser": ({ XMLParser }) => new XMLParser().parse("<a><b>1</b></a>"),
  luxon: ({ DateTime }) => DateTime.fromISO("2026-03-02T12:00Z", { zone: "Asia/Tokyo" }).hour,
  jose: ({ SignJWT }) =>
    new SignJWT({}).setProtectedHeader({ alg: "HS256" }).sign(new Uint8Array(32).fill(1)),
};
const dependencies = {
  ...Object.fromEntries(Object.keys(PACKAGE_CHECKS).map((name) => [name, "latest"])),
  "@bytecodealliance/componentize-js": "0.23.0",
  wasmpane: "file:.wasmpane/guests/typescript",
};
const project = writeFiles(join(createTempDir(), "trial"), {
  "package.json": { type: "module", main: "app.ts", dependencies },
});

/** Returns the CPU time of the process `pid` and of the children that it has waited for. */
function readCpuSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + ticks / 100, 0);
}

async function buildApp(source) {
  const output = join(createTempDir(), "app.wasm");
  writeFiles(project, { "app.ts": source });
  await runWasmpane(["build", project, "--no-check", "--output", output]);
  return output;
}

async function measureMicrosecondsPerCall(options, calls) {
  await using server = await startStdioServer(options);
  await server.call("echo", { text: "hello" });
  const before = readCpuSeconds(server.process.pid);
  for (let done = 0; done < calls; done += BATCH_SIZE) {
    server.messages.length = 0;
    const results = await Promise.all(
      Array.from({ length: BATCH_SIZE }, () => server.call("echo", { text: "hello" })),
    );
    assert.ok(results.every((result) => getResultText(result) === "hello"));
  }
  return Math.round(((readCpuSeconds(server.process.pid) - before) / calls) * 1e6);
}

/** Returns why the package `name` does not run, or `undefined` if it does. */
async function findIncompatibility(name, check) {
  const checkSource = `import * as it from "${name}";
    const run = async () => JSON.stringify(await (${check})(it));`;
  writeFiles(project, { "node.js": `${checkSource} process.stdout.write(await run());` });
  const expected = (await runCommand("node", ["node.js"], { cwd: project })).stdout;
  const source = `${checkSource} import { App } from "wasmpane";
    export default new App().tool("run", {}, run);`;
  const file = await buildApp(source).catch((error) => error);
  if (file instanceof Error) return file.message.match(/\w*Error: .*/g)?.at(-1) ?? file.message;
  await using server = await startServer({ apps: [file] });
  const actual = getResultText(await server.call("run"));
  return actual === expected ? undefined : actual;
}

for (const engine of ["quickjs", "starlingmonkey"]) {
  await runCommand("npm", ["pkg", "set", `wasmpane.engine=${engine}`], { cwd: project });
  const source = readFileSync(join(REPOSITORY_ROOT, "tests/apps/echo-js/app.ts"), "utf8");
  // The first build also runs npm.
  await buildApp(source);
  const before = readCpuSeconds("self");
  const options = { apps: [await buildApp(source)], dir: createTempDir() };
  const buildSeconds = readCpuSeconds("self") - before;
  await using first = await startServer(options);
  console.log(engine, {
    megabytes: statSync(options.apps[0]).size / 1e6,
    secondsToBuild: buildSeconds,
    secondsToFirstStart: readCpuSeconds(first.process.pid),
    microsecondsPerWarmCall: await measureMicrosecondsPerCall(options, 20_000),
    microsecondsPerFreshCall: await measureMicrosecondsPerCall(
      { ...options, args: ["--fresh"] },
      2000,
    ),
  });
  for (const [name, check] of Object.entries(PACKAGE_CHECKS)) {
    console.log(`  ${name}: ${(await findIncompatibility(name, check)) ?? "runs"}`);
  }
}
