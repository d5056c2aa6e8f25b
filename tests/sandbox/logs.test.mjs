// A guest's output reaches the log under its name, in bounded amounts, and without secrets.

import assert from "node:assert/strict";
import { test } from "node:test";

import { META_PREFIX, getAppPath, getStartupError, startStdioServer } from "../support/index.mjs";
import {
  buildAppConfig,
  countOccurrences,
  createCachedDir,
  expectFailure,
  expectSuccess,
  startAppServer,
} from "./apps.mjs";

/** The rate limits that docs/sandbox.md states. */
const LOG_LINE_LIMIT = { burst: 500, perSecond: 100 };
const NOTIFICATION_LIMIT = { burst: 200, perSecond: 50 };

/** Asserts that `count` is at most the burst plus what the rate allows since `startTime`. */
function assertWithinRateLimit(count, { burst, perSecond }, startTime) {
  const maximum = burst + Math.ceil((perSecond * (performance.now() - startTime)) / 1000);
  assert.ok(count <= maximum, `expected at most ${maximum}, got ${count}`);
}

test("JSON-RPC that a guest prints goes to the log, and not to stdout", async () => {
  await using server = await startStdioServer({
    dir: createCachedDir(),
    apps: [getAppPath("probe")],
  });
  await expectSuccess(
    server.call("print", { text: '{"jsonrpc":"2.0","id":1,"result":{"forged":true}}' }),
  );
  const [line] = await server.waitForLog(/.*forged.*\n/);
  assert.match(line, /app\W+probe/);
  assert.doesNotMatch(server.process.stdout, /forged/);
});

test("a client that never reads the log is still served", async () => {
  await using server = await startStdioServer({
    dir: createCachedDir(),
    apps: [getAppPath("probe")],
  });
  server.process.child.stderr.pause();
  const text = "a long line ".repeat(300);
  for (let count = 0; count < 200; count++) await expectSuccess(server.call("print", { text }));
  server.process.child.stderr.resume();
  await server.stop();
  // The lines are 1.4 MB, many times what a pipe holds, so they waited in the server's buffer.
  assert.equal(countOccurrences(server.log, /a long line .*\n/g), 400);
});

test("a guest cannot send escape sequences to the operator's terminal", async () => {
  await using server = await startAppServer("probe");
  await expectSuccess(server.call("print", { text: "\u001b[2J\rcleared" }));
  await server.waitForLog(/\\u\{1b\}\[2J\\rcleared/);
});

test("a secret is in no log at any level, and in no error or notification", async () => {
  const env = { TOKEN: "correct-horse-battery", RUST_LOG: "trace", WASMPANE_LOG: "trace" };
  await using server = await startStdioServer({
    dir: createCachedDir(),
    config: buildAppConfig("rogue", 'settings.token = { env = "TOKEN" }'),
    env,
  });
  await expectFailure(
    server.call("blurt", { name: "token" }, { _meta: { [`${META_PREFIX}logLevel`]: "debug" } }),
  );
  for (const pattern of [/stdout \[secret\]/, /log \[secret\]/, /crashed with \[secret\]/]) {
    await server.waitForLog(pattern);
  }
  assert.equal((await server.waitForMessage("notifications/message")).params.data, "log [secret]");
  assert.equal(await expectFailure(server.call("complain", { name: "token" })), "[secret]");
  await server.stop();
  assert.doesNotMatch(server.log + server.process.stdout, /horse/);
});

test("the JSON log has a record for each output line, denial and failed call", async () => {
  await using server = await startStdioServer({
    dir: createCachedDir(),
    apps: [getAppPath("probe")],
    args: ["--log-format", "json"],
  });
  await expectSuccess(server.call("print", { text: 'a "quote"' }));
  await expectFailure(server.call("read", { path: "/data/note" }));
  await expectFailure(server.call("trap"));
  await server.stop();
  const records = server.log
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const findRecord = (target) =>
    records.find((record) => record.target === target && record.app === "probe");
  assert.equal(findRecord("guest").message, 'a "quote"');
  assert.match(findRecord("denial").message, /allow\.dirs/);
  assert.equal(findRecord("fault").tool, "trap");
  assert.match(findRecord("fault").backtrace, /panic/);
});

test("a missing required setting or an unset variable fails the start", async () => {
  const stderr = await getStartupError({
    dir: createCachedDir(),
    config: buildAppConfig("rogue", 'settings.describe = "demanding"'),
  });
  assert.match(
    stderr,
    /it is required .* add `settings\.key = \{ env = "VARIABLE" \}` under \[apps\.rogue\]/,
  );
  const config = buildAppConfig("rogue", 'settings.token = { env = "NO_SUCH_VARIABLE" }');
  assert.match(await getStartupError({ config }), /NO_SUCH_VARIABLE is not set/);
});

test("arguments and results are not logged", async () => {
  await using server = await startAppServer("probe");
  await expectSuccess(server.call("put", { bucket: "app", key: "k", value: "confidential" }));
  await expectSuccess(server.call("get", { bucket: "app", key: "k" }));
  await expectFailure(server.call("read", { path: "/confidential" }));
  await server.stop();
  assert.doesNotMatch(server.log, /confidential/);
});

test("a flood of output is rate-limited, and hides no crash", async () => {
  await using server = await startAppServer("rogue", 'limits.time = "2m"');
  const startTime = performance.now();
  await expectSuccess(server.call("lines", { count: 1, length: 1 << 20 }));
  await expectSuccess(server.call("lines", { count: 50_000, length: 1 }));
  await server.call("exit");
  await server.waitForLog(/too many log lines[^]*exited with status 1/);
  const lineCount = countOccurrences(server.log, "INFO x");
  assert.ok(lineCount >= LOG_LINE_LIMIT.burst, `only ${lineCount} lines were logged`);
  assertWithinRateLimit(lineCount, LOG_LINE_LIMIT, startTime);
  assert.doesNotMatch(server.log, /x{4097}/);
});

test("notifications are rate-limited, and the last change still arrives", async () => {
  await using server = await startAppServer("rogue", 'limits.time = "2m"');
  const changes = await server.openStream("subscriptions/listen", {
    notifications: { resourceSubscriptions: ["ui://rogue/fixed"] },
  });
  await changes.waitForMessage("notifications/subscriptions/acknowledged");
  const _meta = { progressToken: 1, [`${META_PREFIX}logLevel`]: "debug" };
  const startTime = performance.now();
  const { messages } = await server.post(
    server.buildRequest("tools/call", { name: "notices", arguments: { count: 50_000 }, _meta }),
  );
  await expectSuccess(messages.at(-1).result);
  const notificationCount = messages.length - 1;
  assert.ok(notificationCount > 1);
  assertWithinRateLimit(notificationCount, NOTIFICATION_LIMIT, startTime);
  await changes.waitForMessage("notifications/resources/updated");
  changes.close();
});
