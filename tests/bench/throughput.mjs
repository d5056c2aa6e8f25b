// The rows that compare wasmpane with its peers. Each has a `load`, a `subject`, and `peers` with
// their target ratios.

import { createServer } from "node:http";
import { once } from "node:events";

import { LEGACY_VERSION, getAppPath } from "../support/index.mjs";
import {
  VIEW_SIZES,
  createCallLoad,
  createEchoLoad,
  createListLoad,
  createMirrorLoad,
  createReadLoad,
  packGeneratedApp,
} from "./loads.mjs";
import {
  ACT_SERVER,
  FASTMCP_SERVER,
  TYPESCRIPT_SERVER,
  defineRmcpServer,
  defineWasmpaneServer,
} from "./servers.mjs";
import { MULTI_TENANT_SERVER, addTenants } from "./tenants.mjs";

const SIZES = { "100 B": 100, "10 kB": 10_000, "1 MB": 1_000_000 };
const VIEW_NAMES = { "10k": "10 kB", "400k": "400 kB", "4m": "4 MB" };

const defineFreshServer = (name) => defineWasmpaneServer([getAppPath(name)], { args: ["--fresh"] });
const defineWarmServer = (name) => defineWasmpaneServer([getAppPath(name)]);

/** Yields `[name, createComparison]`, so that a row that is filtered out needs no setup. */
export function* generateRows() {
  const smallEcho = createEchoLoad(100);
  const createEchoRow = (name, load, overrides) => [
    name,
    () => ({
      load,
      subject: defineWarmServer("echo-rust"),
      peers: [[defineRmcpServer(), 2]],
      ...overrides,
    }),
  ];
  yield createEchoRow("echo 100 B", smallEcho, { includeBaseline: true });
  yield createEchoRow("echo, fresh instance", smallEcho, {
    subject: defineFreshServer("echo-rust"),
    peers: [[defineRmcpServer(), 1]],
  });
  yield createEchoRow("echo, beside another Wasm host", smallEcho, { peers: [[ACT_SERVER, 5]] });
  yield [
    "echo, a tenant with an API key",
    async () => {
      const load = { ...smallEcho, callers: await addTenants("keyed", 1) };
      return {
        load: smallEcho,
        subject: { ...MULTI_TENANT_SERVER, load },
        peers: [[defineRmcpServer(), 2]],
      };
    },
  ];
  yield createEchoRow("echo, legacy client", { ...smallEcho, version: LEGACY_VERSION });
  yield createEchoRow(
    "echo, 1 connection",
    { ...smallEcho, connections: 1 },
    { includeBaseline: true },
  );
  yield createEchoRow(
    "echo, 256 connections",
    { ...smallEcho, connections: 256 },
    { includeBaseline: true },
  );
  yield createEchoRow("echo, stdio", smallEcho, { stdio: true });
  yield createEchoRow(
    "echo, stdio, 1 at a time",
    { ...smallEcho, connections: 1 },
    { stdio: true },
  );
  yield createEchoRow(
    "echo, stdio, legacy client",
    { ...smallEcho, version: LEGACY_VERSION },
    { stdio: true },
  );
  yield createEchoRow("echo 10 kB", createEchoLoad(SIZES["10 kB"]), { includeBaseline: true });
  yield createEchoRow("echo 1 MB", createEchoLoad(SIZES["1 MB"]), { includeBaseline: true });
  for (const [size, bytes] of Object.entries(SIZES)) {
    yield [
      `structured ${size}`,
      () => ({
        load: createMirrorLoad(bytes),
        subject: defineWarmServer("workload"),
        peers: [[defineRmcpServer(), 2]],
      }),
    ];
  }

  let views;
  for (const [size, bytes] of Object.entries(VIEW_SIZES)) {
    for (const [kind, otherApps] of [
      ["fixed", []],
      ["wrapped", [getAppPath("echo-rust")]],
    ]) {
      yield [
        `${kind} view ${VIEW_NAMES[size]}`,
        async () => {
          const { path, directory } = (views ??= await packGeneratedApp("views", 1, VIEW_SIZES));
          const load = createReadLoad(`ui://views/${size}`, bytes);
          return {
            load,
            subject: defineWasmpaneServer([path, ...otherApps]),
            peers: [[defineRmcpServer(directory), 2]],
            includeBaseline: kind === "fixed",
          };
        },
      ];
    }
    const generated = {
      load: createReadLoad(`ui://workload/${size}`, bytes),
      subject: defineWarmServer("workload"),
      peers: [[defineRmcpServer(), 2]],
    };
    yield [`generated view ${VIEW_NAMES[size]}`, () => generated];
  }
  for (const count of [10, 1000, 10_000]) {
    yield [
      `list of ${count.toLocaleString("en")} tools`,
      async () => {
        const { path, directory } = await packGeneratedApp("tools", count);
        return {
          load: createListLoad(count),
          subject: defineWasmpaneServer([path]),
          peers: [[defineRmcpServer(directory), 2]],
          includeBaseline: true,
        };
      },
    ];
  }

  yield [
    "compute: primes below 100,000",
    () => ({
      load: createCallLoad("primes", { below: 100_000 }, "9592"),
      subject: defineWarmServer("workload"),
      peers: [[defineRmcpServer()]],
    }),
  ];
  const putLoad = createCallLoad("put", { key: "key", value: "a value" }, "stored");
  yield [
    "storage write",
    () => ({ load: putLoad, subject: defineWarmServer("workload"), peers: [] }),
  ];
  yield [
    "storage read",
    () => ({
      setupLoad: putLoad,
      load: createCallLoad("get", { key: "key" }, "a value"),
      subject: defineWarmServer("workload"),
      peers: [],
    }),
  ];
  yield [
    "outbound HTTP",
    async () => {
      const upstream = createServer((_, response) => response.end("an answer"))
        .listen(0, "127.0.0.1")
        .unref();
      await once(upstream, "listening");
      const url = `http://127.0.0.1:${upstream.address().port}`;
      return {
        load: createCallLoad("fetch", { url }, "an answer"),
        subject: defineWasmpaneServer([getAppPath("workload")], { args: ["--allow-http", url] }),
        peers: [],
      };
    },
  ];

  for (const [language, name, peer, [warmTarget, freshTarget]] of [
    ["Python", "echo-python", FASTMCP_SERVER, [20, 2]],
    ["JavaScript", "echo-js", TYPESCRIPT_SERVER, [8, 2]],
    ["C", "echo-c", defineRmcpServer(), [2, 1]],
  ]) {
    yield [
      `${language} echo`,
      () => ({ load: smallEcho, subject: defineWarmServer(name), peers: [[peer, warmTarget]] }),
    ];
    yield [
      `${language} echo, fresh instance`,
      () => ({ load: smallEcho, subject: defineFreshServer(name), peers: [[peer, freshTarget]] }),
    ];
  }
}
