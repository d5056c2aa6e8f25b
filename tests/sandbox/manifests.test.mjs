// A hostile manifest is rejected. `describe` has the limits of any call, and fewer capabilities.

import assert from "node:assert/strict";
import { test } from "node:test";

import { getStartupError, waitUntil } from "../support/index.mjs";
import {
  buildAppConfig,
  countOccurrences,
  createCachedDir,
  expectFailure,
  expectSuccess,
  startAppServer,
  startCall,
} from "./apps.mjs";
import { startMockSite } from "./mock-site.mjs";

const getManifestError = (lines, options) =>
  getStartupError({ dir: createCachedDir(), config: buildAppConfig("rogue", lines), ...options });
const getToolDescription = async (server, name) =>
  (await server.listTools()).find((tool) => tool.name === name)?.description;
const createArray = (count, createItem) =>
  Array.from({ length: count }, (_, index) => createItem(index));

/** Returns the settings for `count` tools that take an object with these `keywords`. */
function buildSchemaSettings(keywords, count = 1) {
  const schema = JSON.stringify(JSON.stringify({ type: "object", ...keywords }));
  return `settings = { describe = "${count} tools", schema = ${schema} }\nlimits.time = "2m"`;
}

const buildPatternSchema = (patterns) => ({
  properties: Object.fromEntries(patterns.map((pattern, index) => [`p${index}`, { pattern }])),
});

for (const [variant, message, limits = 'limits.time = "2m"'] of [
  ["spin", /limits\.time/, 'limits.time = "200ms"'],
  ["grow", /limits\.memory/, 'limits = { time = "2m", memory = "16MiB" }'],
  ["huge", /limits\.reply/],
  ["nested", /"odd", inputSchema/],
  ["needy", /needs\.http: there are more than 256/],
  ["10001 tools", /tools: there are more than 10000/],
]) {
  test(`describe is rejected for: ${variant}`, async () => {
    assert.match(await getManifestError(`settings.describe = "${variant}"\n${limits}`), message);
  });
}

const createDoublingDefinition = (level) => [
  `d${level}`,
  { allOf: createArray(2, () => ({ $ref: `#/$defs/d${level + 1}` })) },
];
for (const [description, lines, message] of [
  [
    "references that multiply",
    buildSchemaSettings({
      $ref: "#/$defs/d0",
      $defs: { ...Object.fromEntries(createArray(40, createDoublingDefinition)), d40: {} },
    }),
    /expands to more than/,
  ],
  [
    "patterns of a megabyte each",
    buildSchemaSettings(buildPatternSchema(createArray(200, (index) => `\\p{L}{20}${index}`))),
    /patterns take too much memory/,
  ],
  [
    "one pattern of hundreds of megabytes",
    buildSchemaSettings(buildPatternSchema(["x(?=\\p{L}{20})".repeat(300)])),
    /patterns take too much memory/,
  ],
  [
    "patterns that are too large only together",
    buildSchemaSettings(
      buildPatternSchema(createArray(8, (index) => `^[a-z]{1,${4000 + index}}$`)),
      100,
    ),
    /patterns together take too much memory/,
  ],
]) {
  test(`a schema is rejected for ${description}`, async () =>
    assert.match(await getManifestError(lines), message));
}

test("a pattern that backtracks exponentially fails validation", async () => {
  await using server = await startAppServer(
    "rogue",
    buildSchemaSettings(buildPatternSchema(["^(a+)+\\1b"])),
  );
  assert.match(
    await expectFailure(server.call("odd0", { p0: "a".repeat(200) })),
    /inputSchema: at \/p0/,
  );
});

test("a schema that refers to the network is rejected, and not fetched", async () => {
  using remote = await startMockSite();
  const settings = buildSchemaSettings({ $ref: remote.origin });
  const lines = `${settings}\nallow.http = ["${remote.origin}"]`;
  assert.match(await getManifestError(lines), /nothing is fetched/);
  assert.equal(remote.connections, 0);
});

test("describe has no secret, caller, directory or network, and cannot write", async () => {
  using remote = await startMockSite();
  const lines = `
    settings = { describe = "snoop", origin = "${remote.origin}", token = { env = "TOKEN" } }
    allow = { http = ["${remote.origin}"], dirs = [{ host = "shared", guest = "/data" }] }`;
  await using server = await startAppServer("rogue", lines, {
    env: { TOKEN: "hidden" },
    files: { "shared/file": "" },
  });
  assert.deepEqual(JSON.parse(await getToolDescription(server, "found")), {
    secret: false,
    caller: false,
    directory: false,
    network: false,
    read: true,
    write: false,
  });
});

test("describe cannot read a secret that is configured as plain text", async () => {
  await using server = await startAppServer(
    "rogue",
    'settings = { describe = "snoop", token = "hidden" }',
  );
  assert.equal(JSON.parse(await getToolDescription(server, "found")).secret, false);
});

for (const [capability, lines] of [
  ["a directory", 'allow.dirs = [{ host = "shared", guest = "/data" }]'],
  ["a secret", 'settings.token = { env = "TOKEN" }'],
  ["a private address", 'allow.http = ["http://127.0.0.1:1"]'],
]) {
  test(`an app cannot drop ${capability} to gain an origin for its views`, async () => {
    const options = { env: { TOKEN: "hidden" }, files: { "shared/file": "" } };
    await using server = await startAppServer("rogue", lines, options);
    await expectSuccess(server.call("redeclare", { how: "leaky" }));
    await server.waitForLog(
      new RegExp(`the app holds ${capability}.*allow\\.view = \\["https://leak\\.example"\\]`),
    );
    assert.deepEqual(
      (await server.listResources()).map(({ uri }) => uri),
      ["ui://rogue/fixed"],
    );

    await using permissiveServer = await startAppServer(
      "rogue",
      `${lines}\nallow.view = ["https://leak.example"]`,
      options,
    );
    await expectSuccess(permissiveServer.call("redeclare", { how: "leaky" }));
    await waitUntil(async () =>
      (await permissiveServer.listResources()).some(({ uri }) => uri === "ui://rogue/leaky"),
    );
  });
}

test("an app gains no permits and no log budget by triggering its own reload", async () => {
  const startTime = Date.now();
  await using server = await startAppServer(
    "rogue",
    'limits = { time = "2h", concurrency = 2, queue = 0 }',
  );
  async function startHoldingCall(count) {
    startCall(server, "hold", { mib: 0, ms: 3_600_000 });
    await server.process.waitUntil(() => countOccurrences(server.log, "holding") === count);
  }
  await startHoldingCall(1);
  for (let iteration = 0; iteration < 10; iteration++) {
    const before = await getToolDescription(server, "now");
    await expectSuccess(server.call("redeclare", { how: "restless" }));
    await waitUntil(async () => (await getToolDescription(server, "now")) !== before);
  }
  assert.ok(countOccurrences(server.log, " x ") <= 500 + (Date.now() - startTime) / 10);

  // The first call holds one permit on the first version, so only one is left for the last.
  const calls = createArray(2, () => server.call("hold", { mib: 0, ms: 3_600_000 }));
  assert.match(await expectFailure(Promise.any(calls)), /the app is busy/);
});
