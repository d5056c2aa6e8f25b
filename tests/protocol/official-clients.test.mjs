// Official clients use progress, cancellation, elicitation and change notifications on both
// transports, beside apps with the same names.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import {
  LEGACY_VERSION,
  MODERN_VERSION,
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  getResultText,
  prepareServeArguments,
  runCommand,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { acceptWith, copyAppAs } from "./fixtures.mjs";

const LONG_TIMEOUT = { timeout: 180_000 };

/** With a concurrency of 1, a call works only if the cancelled call before it was terminated. */
function createSingleCallOptions() {
  const apps = [
    copyAppAs("conformance", "one"),
    copyAppAs("conformance", "two"),
    copyAppAs("talker", "talker"),
  ];
  const config = '[server]\nconcurrency = 1\n[limits]\ntime = "1h"';
  return { apps, config };
}

const buildStdioArguments = () => [...prepareServeArguments(createSingleCallOptions()), "--stdio"];

async function runScenario(version, transport) {
  const observed = { progress: [], elicitations: [] };
  let changedTools;
  const client = new Client(
    { name: "test", version: "1.0.0" },
    {
      versionNegotiation: { mode: version === MODERN_VERSION ? { pin: MODERN_VERSION } : "legacy" },
      capabilities: { elicitation: {} },
      listChanged: { tools: { onChanged: (_, tools) => (changedTools = tools) } },
    },
  );
  client.setRequestHandler("elicitation/create", ({ params }) => {
    observed.elicitations.push(params.message);
    return acceptWith(
      "name" in params.requestedSchema.properties ? { name: "Ada" } : { color: "green" },
    );
  });
  await client.connect(transport, LONG_TIMEOUT);
  const callTool = (name, options) => client.callTool({ name }, { ...LONG_TIMEOUT, ...options });
  try {
    const initialNames = (await client.listTools(undefined, LONG_TIMEOUT)).tools.map(
      ({ name }) => name,
    );

    const controller = new AbortController();
    const onprogress = ({ progress }) => {
      observed.progress.push(progress);
      controller.abort();
    };
    await assert.rejects(callTool("stall", { signal: controller.signal, onprogress }));

    observed.result = getResultText(await callTool("two_test_input_required_result_multi_round"));

    await callTool("one_test_trigger_tool_change");
    observed.added = (await waitUntil(() => changedTools))
      .map(({ name }) => name)
      .filter((name) => !initialNames.includes(name));
    return { version: client.getNegotiatedProtocolVersion(), ...observed };
  } finally {
    await client.close();
  }
}

const clients = {
  "TypeScript client on stdio"(version) {
    return runScenario(
      version,
      new StdioClientTransport({
        command: WASMPANE_BINARY,
        args: buildStdioArguments(),
        stderr: "ignore",
      }),
    );
  },
  async "TypeScript client over HTTP"(version) {
    await using server = await startServer(createSingleCallOptions());
    return await runScenario(version, new StreamableHTTPClientTransport(new URL(server.url)));
  },
  async "Python client on stdio"(version) {
    const script = join(REPOSITORY_ROOT, "tests/peers/interactive_client.py");
    return JSON.parse(
      (await runCommand("python", [script, version, WASMPANE_BINARY, ...buildStdioArguments()]))
        .stdout,
    );
  },
};

for (const [name, runClient] of Object.entries(clients)) {
  for (const version of [MODERN_VERSION, LEGACY_VERSION]) {
    test(`the ${name}, ${version}`, async () => {
      assert.deepEqual(await runClient(version), {
        version,
        progress: [0],
        elicitations: [
          "[two] Step 1: What is your name?",
          "[two] Step 2: What is your favorite color?",
        ],
        result: "Ada likes green.",
        added: ["extra"],
      });
    });
  }
}
