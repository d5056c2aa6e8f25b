// Seeded malformed and unusual messages on both transports. Each gets its specified response, and
// the next request works.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  LEGACY_VERSION,
  META_PREFIX,
  MODERN_VERSION,
  getAppPath,
  getResultText,
  startServer,
  startStdioServer,
} from "../support/index.mjs";
import { SHARED_DATA_ARGS } from "./fixtures.mjs";

const SEED = Number(process.env.SEED ?? 20260728);
const ITERATION_COUNT = 12;
const options = {
  apps: [getAppPath("echo-rust"), getAppPath("conformance")],
  args: SHARED_DATA_ARGS,
  config: 'limits.request = "256KiB"',
};

/** Returns a function that picks from a list, in a sequence that depends only on `seed`. */
function createRandomPicker(seed) {
  return (choices) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((seed / 2 ** 32) * choices.length)];
  };
}

const SCALARS = [true, false, 0, -1, 2.5, 1e300];
const STRINGS = [
  "",
  " ",
  "\0",
  "a\nb",
  "\u2028",
  "é😀",
  "__proto__",
  "../..",
  "${x}",
  '"}\\',
  "x".repeat(5000),
];
const ARRAYS = [[], [null], ["2.0", 1, "ping"], [[[]]]];
const OBJECTS = [{}, { "": null }, { length: 1 }];
const NOT_STRINGS = [...SCALARS, ...ARRAYS, ...OBJECTS];
const NOT_OBJECTS = [...SCALARS, ...STRINGS, ...ARRAYS];

const withParams = (message, params) => ({ ...message, params: { ...message.params, ...params } });
const withMeta = (message, key, value) =>
  withParams(message, { _meta: { ...message.params._meta, [META_PREFIX + key]: value } });
const withRawArguments = (message, raw) =>
  JSON.stringify(message).replace('{"text":"hi"}', () => raw);

// The expected responses to mutations of a valid `echo` call. `id` is whether the response has the
// request's id, and `status` is the HTTP status.
const PARSE_ERROR = { code: -32700, status: 400, id: false };
const INVALID_REQUEST_WITHOUT_ID = { code: -32600, status: 400, id: false };
const INVALID_REQUEST = { code: -32600, status: 400, id: true };
const INVALID_PARAMS = { code: -32602, status: 200, id: true };
const TOOL_ERROR = { isError: true, status: 200, id: true };

const INVALID_MUTATIONS = [
  [
    PARSE_ERROR,
    (call, pickRandom) => JSON.stringify(call).slice(0, pickRandom([1, 2, 17, 40, -2, -1])),
  ],
  [
    PARSE_ERROR,
    (call, pickRandom) => JSON.stringify(call) + pickRandom(["}", ",", "{}", "\0", "//"]),
  ],
  [
    PARSE_ERROR,
    (call, pickRandom) =>
      withRawArguments(
        call,
        pickRandom(["{text:1}", '{"text":NaN}', '{"text":"\t"}', '{"a":01}', '{"a":"\\x"}']),
      ),
  ],
  [
    INVALID_REQUEST_WITHOUT_ID,
    (_, pickRandom) =>
      JSON.stringify(pickRandom([null, ...SCALARS, ...STRINGS, ...ARRAYS, ...OBJECTS])),
  ],
  [INVALID_REQUEST_WITHOUT_ID, (call) => JSON.stringify([call, call])],
  [
    INVALID_REQUEST_WITHOUT_ID,
    (call, pickRandom) => ({ ...call, id: pickRandom([null, true, 2.5, ...ARRAYS, ...OBJECTS]) }),
  ],
  [INVALID_REQUEST_WITHOUT_ID, (call) => JSON.stringify(call).replace("{", '{"method":"ping",')],
  [
    { ...INVALID_REQUEST_WITHOUT_ID, status: 413 },
    (call) => withParams(call, { arguments: { text: "x".repeat(270_000) } }),
  ],
  [
    INVALID_REQUEST,
    (call, pickRandom) => ({
      ...call,
      jsonrpc: pickRandom([undefined, null, "1.0", 2, ...STRINGS]),
    }),
  ],
  [
    INVALID_REQUEST,
    (call, pickRandom) => ({ ...call, method: pickRandom([undefined, null, ...NOT_STRINGS]) }),
  ],
  [INVALID_REQUEST, (call, pickRandom) => ({ ...call, params: pickRandom(NOT_OBJECTS) })],
  [INVALID_REQUEST, (call) => JSON.stringify(call).replace('"name":', '"name":"other","name":')],
  [
    { ...INVALID_PARAMS, status: 400 },
    (call, pickRandom) => withParams(call, { _meta: pickRandom(NOT_OBJECTS) }),
  ],
  [
    INVALID_PARAMS,
    (call, pickRandom) =>
      withParams(call, { name: pickRandom([undefined, null, "Echo", ...STRINGS, ...NOT_STRINGS]) }),
  ],
  [INVALID_PARAMS, (call, pickRandom) => withParams(call, { arguments: pickRandom(NOT_OBJECTS) })],
  [
    INVALID_PARAMS,
    (call, pickRandom) =>
      withParams(
        { ...call, method: "resources/read" },
        { name: undefined, uri: pickRandom(NOT_STRINGS) },
      ),
  ],
  [
    INVALID_PARAMS,
    (call, pickRandom) =>
      withParams({ ...call, method: "tools/list" }, { cursor: pickRandom(NOT_STRINGS) }),
  ],
  [
    INVALID_PARAMS,
    (call, pickRandom) =>
      withParams(
        { ...call, method: "completion/complete" },
        { ref: pickRandom(NOT_STRINGS), argument: pickRandom(NOT_STRINGS) },
      ),
  ],
  [
    INVALID_PARAMS,
    (call, pickRandom) =>
      withParams(
        { ...call, method: "prompts/get" },
        {
          name: "test_prompt_with_arguments",
          arguments: { arg1: pickRandom(NOT_STRINGS), arg2: "" },
        },
      ),
  ],
  [
    TOOL_ERROR,
    (call, pickRandom) =>
      withParams(call, { arguments: { text: pickRandom([undefined, null, ...NOT_STRINGS]) } }),
  ],
  [
    TOOL_ERROR,
    (call) => withRawArguments(call, `{"text":${"[".repeat(100_000)}${"]".repeat(100_000)}}`),
  ],
  [
    TOOL_ERROR,
    (call, pickRandom) =>
      withRawArguments(
        call,
        pickRandom(['{"text":"\\ud800"}', '{"text":1e999}', '{"text":1,"text":"hi"}']),
      ),
  ],
];

const createUnknownMethodCase = (status) => [
  { code: -32601, status, id: true },
  (call, pickRandom) => ({ ...call, method: pickRandom(["tools/Call", "tools", "rpc.x"]) }),
];
const INVALID_META = { ...INVALID_PARAMS, status: 400 };
const VERSION_SPECIFIC_MUTATIONS = {
  [LEGACY_VERSION]: [createUnknownMethodCase(200)],
  [MODERN_VERSION]: [
    createUnknownMethodCase(404),
    [
      INVALID_META,
      (call, pickRandom) => withMeta(call, "protocolVersion", pickRandom([null, ...NOT_STRINGS])),
    ],
    [
      INVALID_META,
      (call, pickRandom) =>
        withMeta(call, "clientCapabilities", pickRandom([undefined, null, ...NOT_OBJECTS])),
    ],
    [
      INVALID_META,
      (call, pickRandom) => withMeta(call, "logLevel", pickRandom(["loud", ...NOT_STRINGS])),
    ],
    [
      INVALID_PARAMS,
      (call, pickRandom) =>
        withParams(call, { requestState: pickRandom([...STRINGS, ...NOT_STRINGS]) }),
    ],
    [
      INVALID_PARAMS,
      (call, pickRandom) => withParams(call, { inputResponses: pickRandom(NOT_OBJECTS) }),
    ],
    [
      INVALID_PARAMS,
      (call, pickRandom) =>
        withParams(
          { ...call, method: "subscriptions/listen" },
          { notifications: pickRandom(NOT_OBJECTS) },
        ),
    ],
  ],
};

// These are unusual but valid.
const VALID_MUTATIONS = [
  (call, pickRandom) => ({ ...call, id: pickRandom([0, -7, Number.MAX_SAFE_INTEGER, ...STRINGS]) }),
  (call, pickRandom) => ({
    ...withParams(call, { unknown: pickRandom(NOT_OBJECTS) }),
    unknown: pickRandom(NOT_STRINGS),
  }),
  (call, pickRandom) =>
    withParams(call, { _meta: { ...call.params._meta, progressToken: pickRandom(NOT_STRINGS) } }),
  (call) => ` \t${JSON.stringify(call, null, 1).replaceAll("\n", "\r")} \r`,
  (call) =>
    JSON.stringify(call)
      .replace('"method":"tools/call"', '"\\u006dethod":"tools\\/call"')
      .replace("echo", "\\u0065cho"),
];

// `send` sends a message or raw text that was derived from `call`, and returns the response.
const transports = {
  HTTP: {
    start: startServer,
    async send(client, message, call) {
      const routing = typeof message.method === "string" ? message : call;
      const { name = "echo" } = routing.params ?? {};
      const encodedName = `=?base64?${Buffer.from(String(name)).toString("base64")}?=`;
      const headers =
        client.version === MODERN_VERSION
          ? { "mcp-method": routing.method, "mcp-name": encodedName }
          : {};
      const { status, json } = await client.post(
        typeof message === "string" ? message : JSON.stringify(message),
        { headers },
      );
      return { status, ...json };
    },
  },
  stdio: {
    start: startStdioServer,
    send(client, message) {
      client.messages.length = 0;
      client.send(message);
      return client.waitForMessage(() => true);
    },
  },
};

for (const [transport, { start, send }] of Object.entries(transports)) {
  for (const version of [MODERN_VERSION, LEGACY_VERSION]) {
    test(`${transport}, ${version}, SEED=${SEED}`, async () => {
      await using client = await start({ ...options, version });
      const pickRandom = createRandomPicker(SEED);
      const buildValidCall = () =>
        client.buildRequest("tools/call", { name: "echo", arguments: { text: "hi" } });
      const formatExcerpt = (message) => JSON.stringify(message).slice(0, 400);

      for (let iteration = 0; iteration < ITERATION_COUNT; iteration++) {
        for (const [expected, mutate] of [
          ...INVALID_MUTATIONS,
          ...VERSION_SPECIFIC_MUTATIONS[version],
        ]) {
          const call = buildValidCall();
          const invalidMessage = mutate(call, pickRandom);
          const {
            id,
            error,
            result,
            status = expected.status,
          } = await send(client, invalidMessage, call);
          assert.deepEqual(
            [error?.code, result?.isError, status, id],
            [expected.code, expected.isError, expected.status, expected.id ? call.id : undefined],
            `${formatExcerpt(invalidMessage)} got ${status} ${formatExcerpt(error ?? result)}`,
          );

          const next = buildValidCall();
          const validMessage = pickRandom(VALID_MUTATIONS)(next, pickRandom);
          const response = await send(client, validMessage, next);
          assert.deepEqual(
            [response.id, response.result && getResultText(response.result)],
            [validMessage.id ?? next.id, "hi"],
            formatExcerpt(validMessage),
          );
        }
      }
    });
  }
}

test("invalid UTF-8 is a parse error; empty lines and stray responses are ignored", async () => {
  await using client = await startStdioServer(options);
  for (const ignoredMessage of [
    "",
    " \r",
    { jsonrpc: "2.0", id: 1, result: {} },
    { jsonrpc: "2.0", method: "notifications/odd" },
  ]) {
    client.send(ignoredMessage);
  }
  client.process.child.stdin.write(
    Buffer.from('{"jsonrpc":"2.0","id":1,"method":"\xff"}\n', "latin1"),
  );
  assert.equal(getResultText(await client.call("echo", { text: "hi" })), "hi");
  assert.deepEqual(
    client.messages.map(({ error }) => error?.code),
    [-32700, undefined],
  );
});
