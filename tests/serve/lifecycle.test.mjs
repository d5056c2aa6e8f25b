// Starting and stopping, on both transports.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import {
  WASMPANE_BINARY,
  createTempDir,
  getAppPath,
  getResultText,
  getStartupError,
  prepareServeArguments,
  runCommand,
  runWasmpane,
  sendHttpRequest,
  startServer,
  startStdioServer,
} from "../support/index.mjs";

const options = { apps: [getAppPath("probe")], dir: createTempDir() };

test("a list that is requested during startup waits until it is complete", async () => {
  await using server = await startServer({
    apps: [getAppPath("probe"), getAppPath("echo-rust")],
    ready: false,
  });
  assert.equal((await sendHttpRequest(`${server.origin}/healthz`)).status, 200);
  const names = (await server.listTools()).map(({ name }) => name);
  assert.ok(names.includes("echo") && names.includes("spin"), names.join());
  assert.equal((await sendHttpRequest(`${server.origin}/readyz`)).status, 200);
});

test("a terminal is shown the progress of compiling, and a pipe is not", async () => {
  const buildArguments = () => ["inspect", getAppPath("echo-rust"), "--data-dir", createTempDir()];
  const ptyArgs = [
    "-c",
    "import pty, sys; pty.spawn(sys.argv[1:])",
    WASMPANE_BINARY,
    ...buildArguments(),
  ];
  assert.match(
    (await runCommand("python", ptyArgs, { env: { TERM: "xterm" } })).stdout,
    /compiling apps: \d of 1/,
  );
  assert.equal((await runWasmpane(buildArguments())).stderr, "");
});

for (const [transport, startTransport] of Object.entries({
  HTTP: startServer,
  stdio: startStdioServer,
})) {
  test(`SIGTERM lets a call in flight finish before a clean exit: ${transport}`, async () => {
    // The call stays in flight for as long as this server withholds its response.
    await using upstream = createServer().listen(0, "127.0.0.1");
    await once(upstream, "listening");
    const url = `http://127.0.0.1:${upstream.address().port}`;
    await using server = await startTransport({ ...options, args: ["--allow-http", url] });
    const result = server.call("fetch", { url });
    const [, response] = await once(upstream, "request");

    const ended = server.stop("SIGTERM");
    await server.waitForLog(/stopping/);
    response.end("late");
    assert.equal(getResultText(await result), "late");
    assert.deepEqual(await ended, { code: 0, signal: null });
  });
}

test("SIGTERM does not wait for a stream that would never end", async () => {
  await using server = await startServer(options);
  const stream = await server.openStream("subscriptions/listen", {
    notifications: { toolsListChanged: true },
  });
  await stream.waitForMessage("notifications/subscriptions/acknowledged");
  assert.deepEqual(await server.stop("SIGTERM"), { code: 0, signal: null });
  await stream.waitForMessage((message) => message.result?.resultType === "complete");
});

test("stdio responds to all requests before EOF, and writes nothing else", async () => {
  const initializeParams = {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "pipe", version: "1" },
  };
  const input = [
    { id: 1, method: "initialize", params: initializeParams },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/call", params: { name: "sleep", arguments: { ms: 50 } } },
  ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n`);
  const { stdout } = await runWasmpane([...prepareServeArguments(options), "--stdio"], {
    input: input.join(""),
  });
  const [first, second, ...rest] = stdout.trimEnd().split("\n").map(JSON.parse);
  assert.deepEqual(
    [first.result.protocolVersion, getResultText(second.result), rest],
    ["2025-06-18", "awake", []],
  );
});

test("an address that is in use is named", async () => {
  await using server = await startServer(options);
  const { host } = new URL(server.origin);
  assert.match(
    await getStartupError({ ...options, args: ["--listen", host] }),
    new RegExp(`${host}.*in use`),
  );
});
