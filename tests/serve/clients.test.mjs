// The official clients of three languages use third-party views, over both transports and in both
// protocol versions.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import {
  LEGACY_VERSION,
  MODERN_VERSION,
  OFFICIAL_APP_NAMES,
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  getResultText,
  packOfficialApp,
  prepareServeArguments,
  runCommand,
  startServer,
} from "../support/index.mjs";
import { VIEW_MIME_TYPE } from "./fixtures.mjs";

// Each client lists everything, calls every tool and reads every resource. `server` is [url] or
// [command, ...args].
const clients = {
  async TypeScript(version, [command, ...args]) {
    const mode = version === MODERN_VERSION ? { pin: MODERN_VERSION } : "legacy";
    const client = new Client({ name: "test", version: "1.0.0" }, { versionNegotiation: { mode } });
    await client.connect(
      args.length > 0
        ? new StdioClientTransport({ command, args, stderr: "ignore" })
        : new StreamableHTTPClientTransport(new URL(command)),
    );
    try {
      const { tools } = await client.listTools();
      const { resources } = await client.listResources();
      const results = await Promise.all(tools.map(({ name }) => client.callTool({ name })));
      const reads = await Promise.all(resources.map(({ uri }) => client.readResource({ uri })));
      const contents = reads.flatMap((read) => read.contents);
      return {
        version: client.getNegotiatedProtocolVersion(),
        tools,
        results,
        resources,
        contents,
      };
    } finally {
      await client.close();
    }
  },
  async Python(version, server) {
    return JSON.parse(
      (
        await runCommand("python", [
          join(REPOSITORY_ROOT, "tests/peers/client.py"),
          version,
          ...server,
        ])
      ).stdout,
    );
  },
  async Rust(version, server) {
    return JSON.parse(
      (await runCommand(join(REPOSITORY_ROOT, "target/release/client"), [version, ...server]))
        .stdout,
    );
  },
};

const officialApps = await Promise.all(OFFICIAL_APP_NAMES.map(packOfficialApp));
const singleApp = officialApps.find(({ name }) => name === "system-monitor");

async function prepareTransports(apps) {
  const options = { apps: apps.map(({ path }) => path) };
  const { url, dir } = await startServer(options);
  return {
    HTTP: [url],
    stdio: [WASMPANE_BINARY, ...prepareServeArguments({ ...options, dir }), "--stdio"],
  };
}
const singleAppTransports = await prepareTransports([singleApp]);
const mergedTransports = await prepareTransports(officialApps);

/**
 * Asserts that `observed` has the app's tools under `names`, with the upstream server's results,
 * and returns the app's view.
 */
function assertServes(observed, app, names) {
  const published = app.tools.map((original, toolIndex) => {
    const index = observed.tools.findIndex(({ name }) => name === names[toolIndex]);
    assert.notEqual(index, -1, `${names[toolIndex]} is not listed`);
    assert.equal(getResultText(observed.results[index]), getResultText(original.result));
    assert.deepEqual(observed.results[index].structuredContent, original.result.structuredContent);
    assert.deepEqual(observed.tools[index]._meta.ui.visibility, original._meta.ui.visibility);
    return observed.tools[index];
  });
  const view = observed.contents.find(({ uri }) => uri === published[0]._meta.ui.resourceUri);
  assert.equal(view.mimeType, VIEW_MIME_TYPE);
  return view;
}

for (const [language, runClient] of Object.entries(clients)) {
  for (const transport of ["HTTP", "stdio"]) {
    for (const version of [MODERN_VERSION, LEGACY_VERSION]) {
      test(
        `the ${language} client gets one app's exact HTML: ${transport}, ${version}`,
        async () => {
          const observed = await runClient(version, singleAppTransports[transport]);
          assert.equal(observed.version, version);
          const view = assertServes(observed, singleApp, ["get-system-info", "poll-system-stats"]);
          assert.ok(view.text === singleApp.html, "the HTML was changed");
        },
      );

      test(`the ${language} client uses four apps at once: ${transport}, ${version}`, async () => {
        const observed = await runClient(version, mergedTransports[transport]);
        const views = officialApps.map((app) => {
          const names = app.tools.map(({ name }) =>
            name === "get-time" ? `${app.name}_${name}` : name,
          );
          return assertServes(observed, app, names).text;
        });
        assert.equal(new Set(views).size, officialApps.length);
      });
    }
  }
}

for (const { name, path, html, resources } of officialApps) {
  test(`the view of ${name} arrives byte for byte`, async () => {
    await using server = await startServer({ apps: [path] });
    assert.ok((await server.read(resources[0].uri)).text === html, "the HTML was changed");
  });
}
