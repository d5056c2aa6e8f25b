// Each protocol version gets results in a format that it supports.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import {
  HttpClient,
  LEGACY_VERSION,
  META_PREFIX,
  MODERN_VERSION,
  getAppPath,
  getResultText,
  startServer,
  startStdioServer,
} from "../support/index.mjs";
import { PROTOCOL_VERSIONS, SHARED_DATA_ARGS } from "./fixtures.mjs";

const options = { apps: [getAppPath("talker")], args: SHARED_DATA_ARGS };
const server = await startServer(options);
const capabilities = { experimental: { dance: {} } };
const transports = {
  HTTP: (version) => server.connect({ version, capabilities }),
  stdio: (version) => startStdioServer({ ...options, version, capabilities }),
};
const clients = [];
for (const [transport, connect] of Object.entries(transports)) {
  for (const version of PROTOCOL_VERSIONS) {
    clients.push([transport, version, await connect(version)]);
  }
}

for (const [transport, version, client] of clients) {
  const supports = {
    structuredContent: version >= "2025-06-18",
    icons: version >= LEGACY_VERSION,
    modern: version === MODERN_VERSION,
  };
  const findTool = async (expected) =>
    (await client.listTools()).find(({ name }) => name === expected);

  describe(`${version} over ${transport}`, () => {
    test("an object is structured content where that exists, and always text", async () => {
      const result = await client.call("object");
      assert.equal(getResultText(result), '{"total":3}');
      assert.deepEqual(
        result.structuredContent,
        supports.structuredContent ? { total: 3 } : undefined,
      );
      assert.equal("outputSchema" in (await findTool("object")), supports.structuredContent);
    });

    test("an array is structured content for a modern client, and text otherwise", async () => {
      const result = await client.call("array");
      assert.deepEqual(result.structuredContent, supports.modern ? [1, 2] : undefined);
      assert.equal(getResultText(result), supports.modern ? "Two numbers" : "Two numbers\n[1,2]");
      assert.equal("outputSchema" in (await findTool("array")), supports.modern);
    });

    test("links and icons are sent only where they are supported", async () => {
      const [block] = (await client.call("link")).content;
      assert.equal(block.type, supports.structuredContent ? "resource_link" : "text");
      assert.match(block.uri ?? block.text, /talker:\/\/secret/);
      const withIcons = [block, await findTool("object"), ...(await client.listResources())].map(
        (entry) => "icons" in entry,
      );
      assert.deepEqual(withIcons, [supports.icons, supports.icons, supports.icons]);
    });

    test("only a modern result has a type, cache hints and the server's name", async () => {
      const list = await client.request("tools/list");
      const present = [
        list.resultType,
        list.ttlMs,
        list.cacheScope,
        list._meta?.[`${META_PREFIX}serverInfo`],
      ];
      assert.deepEqual(present.map(Boolean), Array(4).fill(supports.modern));
    });

    test("an unknown resource has the code of its protocol version", async () => {
      await assert.rejects(client.read("talker://none"), {
        code: supports.modern ? -32602 : -32002,
      });
    });

    test("the handler sees the client's capabilities and _meta", async () => {
      const observed = JSON.parse(
        getResultText(await client.call("client", {}, { _meta: { "com.example/trip": 7 } })),
      );
      assert.deepEqual(
        [observed.capabilities, observed.meta["com.example/trip"]],
        [capabilities, 7],
      );
    });
  });
}

test("the handshake echoes a supported version, or offers the newest legacy one", async () => {
  const negotiatedVersions = {
    "2025-03-26": "2025-03-26",
    "2025-06-18": "2025-06-18",
    "2024-11-05": LEGACY_VERSION,
    [MODERN_VERSION]: LEGACY_VERSION,
  };
  for (const [protocolVersion, expected] of Object.entries(negotiatedVersions)) {
    const headers = {
      "mcp-protocol-version": protocolVersion === MODERN_VERSION ? undefined : protocolVersion,
    };
    const result = await new HttpClient(server.url, { version: LEGACY_VERSION, headers }).request(
      "initialize",
      { protocolVersion, capabilities: {} },
    );
    assert.equal(result.protocolVersion, expected);
    assert.match(result.instructions, /Talk to me\./);
  }
});

test("only 2025-03-26 may send a batch", async () => {
  for (const version of ["2025-03-26", "2025-06-18"]) {
    const client = await server.connect({ version });
    const batch = [
      client.buildRequest("ping"),
      { jsonrpc: "2.0", method: "notifications/x" },
      client.buildRequest("nothing"),
    ];
    const { json } = await client.post(batch);
    if (version === "2025-06-18") assert.equal(json.error.code, -32600);
    else {
      assert.deepEqual(
        json.map(({ id, error }) => [id, error?.code]),
        [
          [batch[0].id, undefined],
          [batch[2].id, -32601],
        ],
      );
    }
  }
});

test("a batch is processed only until its responses reach the size limit", async () => {
  const client = await server.connect({ version: "2025-03-26" });
  const batch = [1, 2, 3].map(() =>
    client.buildRequest("tools/call", { name: "bulk", arguments: { bytes: 3 << 20 } }),
  );
  const { json } = await client.post(batch);
  assert.deepEqual(
    json.map(({ id, error }) => [id, error?.code]),
    batch.map(({ id }, index) => [id, index < 2 ? undefined : -32600]),
  );
});
