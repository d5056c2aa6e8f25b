// The official conformance suite, against an ordinary app. Every check of every scored scenario
// must pass.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { parse } from "yaml";

import {
  LEGACY_VERSION,
  MODERN_VERSION,
  REPOSITORY_ROOT,
  createTempDir,
  getAppPath,
  runCommand,
  startServer,
} from "../support/index.mjs";

const suiteDirectory = join(REPOSITORY_ROOT, "node_modules/@modelcontextprotocol/conformance");
const server = await startServer({ apps: [getAppPath("conformance")] });

/** Runs the scenarios of the protocol version `version`, and returns the checks of each. */
async function runSuite(version) {
  const output = createTempDir();
  const args = [
    "--import",
    import.meta.resolve("./conformance-preload.mjs"),
    join(suiteDirectory, "dist/index.js"),
    "server",
    "--url",
    server.url,
    "--requirements",
    version,
    "-o",
    output,
  ];
  await runCommand(process.execPath, args, { check: false });
  const readChecks = (directory) =>
    JSON.parse(readFileSync(join(output, directory, "checks.json"), "utf8"));
  return new Map(
    readdirSync(output).map((directory) => [
      directory.match(/^server-(.+)-\d{4}-.+Z$/)[1],
      readChecks(directory),
    ]),
  );
}

const filterFailures = (checks) =>
  checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");

const PROTOCOL_VERSION_SCENARIOS = [
  [
    MODERN_VERSION,
    37,
    ["json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"],
  ],
  [LEGACY_VERSION, 30, ["json-schema-2020-12", "server-session-lifecycle"]],
];

for (const [version, count, unscored] of PROTOCOL_VERSION_SCENARIOS) {
  test(`all ${count} scored scenarios of ${version}, and ${unscored.length} more`, async (t) => {
    const scored = parse(
      readFileSync(join(suiteDirectory, `requirements/${version}.yaml`), "utf8"),
    ).server;
    assert.equal(scored.length, count);
    const results = await runSuite(version);

    for (const scenario of [...scored, ...unscored]) {
      await t.test(scenario, () => {
        const checks = results.get(scenario);
        assert.deepEqual(filterFailures(checks), []);
        assert.ok(checks.some(({ status }) => status === "SUCCESS"));
      });
    }
  });
}
