// What clients are told about a fixed view: its type, its policy, the server's defaults and
// placeholders.

import assert from "node:assert/strict";
import { test } from "node:test";

import { LEGACY_VERSION, META_PREFIX, startServer } from "../support/index.mjs";
import { VIEW_MIME_TYPE, createTool, createView, findByName, packWithView } from "./fixtures.mjs";

const FULL_POLICY = {
  csp: {
    connectDomains: ["https://api.example.com", "wss://live.example.com"],
    resourceDomains: ["https://*.cdn.example.com"],
    frameDomains: ["https://video.example.com"],
    baseUriDomains: ["https://base.example.com:8443"],
  },
  permissions: { camera: {}, microphone: {}, geolocation: {}, clipboardWrite: {} },
  domain: "maps.example.com",
  prefersBorder: false,
  sandbox: ["allow-scripts", "allow-forms"],
};
const FORGED_META = {
  [`${META_PREFIX}related-task`]: { taskId: "1" },
  "com.example/own": { kept: true },
};

const galleryApp = await packWithView("gallery", {
  tools: [
    createTool("show", {
      ui: {
        resourceUri: "ui://gallery/full",
        csp: FULL_POLICY.csp,
        permissions: FULL_POLICY.permissions,
      },
    }),
  ],
  resources: [
    createView("ui://gallery/full", { ui: FULL_POLICY }),
    createView("ui://gallery/bare"),
    createView("ui://gallery/empty", {
      ui: { csp: { connectDomains: [], resourceDomains: [] }, permissions: {} },
    }),
    createView("ui://gallery/partial", {
      ui: { csp: { connectDomains: FULL_POLICY.csp.connectDomains }, sandbox: ["allow-forms"] },
    }),
    createView("ui://gallery/keys", { _meta: FORGED_META }),
    createView("ui://gallery/openai", {
      _meta: {
        "openai/widgetCSP": { connect_domains: ["https://api.example.com"] },
        "openai/widgetPrefersBorder": true,
      },
    }),
  ],
});
const plainServer = await startServer({ apps: [galleryApp] });
const serverWithDefaults = await startServer({
  apps: [galleryApp],
  config: `
    [views]
    csp.connect = ["https://default-api.example.com"]
    csp.resource = ["https://default-cdn.example.com"]
    sandbox = ["allow-scripts", "allow-popups"]`,
});

/** Returns the `_meta` of a view, which must be the same in the list and in a read. */
async function readViewMeta(server, uri) {
  const { _meta } = await server.read(uri);
  assert.deepEqual(findByName(await server.listResources(), uri)._meta, _meta);
  return _meta;
}

test("a view has the MCP Apps type in the list and in a read", async () => {
  assert.deepEqual(findByName(await plainServer.listResources(), "ui://gallery/bare"), {
    uri: "ui://gallery/bare",
    name: "View",
    mimeType: VIEW_MIME_TYPE,
  });
  assert.deepEqual(await plainServer.read("ui://gallery/bare"), {
    uri: "ui://gallery/bare",
    mimeType: VIEW_MIME_TYPE,
    text: "<!doctype html><p>The view of gallery.</p>",
  });
});

test("the whole policy is in the list and in a read, for modern and legacy clients", async () => {
  assert.deepEqual(await readViewMeta(plainServer, "ui://gallery/full"), { ui: FULL_POLICY });
  assert.deepEqual(
    await readViewMeta(await plainServer.connect({ version: LEGACY_VERSION }), "ui://gallery/full"),
    { ui: FULL_POLICY },
  );
});

test("a policy is never on the tool, and the log says where it belongs", async () => {
  await plainServer.waitForLog(/tool "show".*csp.*move it to the view/);
  assert.deepEqual(findByName(await plainServer.listTools(), "show")._meta, {
    ui: { resourceUri: "ui://gallery/full" },
  });
});

test("empty lists and empty objects are omitted", async () => {
  assert.equal(await readViewMeta(plainServer, "ui://gallery/empty"), undefined);
});

test("each omitted CSP list takes its own default, and so does the whole sandbox", async () => {
  const csp = {
    connectDomains: ["https://default-api.example.com"],
    resourceDomains: ["https://default-cdn.example.com"],
  };
  assert.deepEqual(await readViewMeta(serverWithDefaults, "ui://gallery/bare"), {
    ui: { csp, sandbox: ["allow-scripts", "allow-popups"] },
  });
  assert.deepEqual(await readViewMeta(serverWithDefaults, "ui://gallery/partial"), {
    ui: {
      csp: { ...csp, connectDomains: FULL_POLICY.csp.connectDomains },
      sandbox: ["allow-forms"],
    },
  });
});

test("an empty list overrides the default", async () => {
  assert.equal((await readViewMeta(serverWithDefaults, "ui://gallery/empty")).ui.csp, undefined);
});

test("an app's own keys pass through, and reserved ones do not", async () => {
  assert.deepEqual(await readViewMeta(plainServer, "ui://gallery/keys"), {
    "com.example/own": { kept: true },
  });
});

test("a vendor's alias of the policy is normalized", async () => {
  assert.deepEqual(await readViewMeta(plainServer, "ui://gallery/openai"), {
    ui: { csp: { connectDomains: ["https://api.example.com"] }, prefersBorder: true },
  });
});

test("the origins that a view may reach are logged at load", async () => {
  const [line] = await plainServer.waitForLog(/its views may reach.*\n/);
  assert.match(line, /https:\/\/api\.example\.com.*gallery/);
});

test("an unknown URI is an error, never an empty result", async () => {
  await assert.rejects(plainServer.read("ui://gallery/nope"), {
    code: -32602,
    data: { uri: "ui://gallery/nope" },
  });
  const legacy = await plainServer.connect({ version: LEGACY_VERSION });
  await assert.rejects(legacy.read("ui://gallery/nope"), { code: -32002 });
});

test("placeholders come from settings, then [vars], then their own default", async () => {
  const ui = {
    csp: {
      connectDomains: [
        "${api}",
        "https://${region}.example.com",
        "${spare:https://spare.example.com:444}",
      ],
    },
    domain: "${region}.apps.example.com",
    sandbox: ["${token}"],
  };
  const path = await packWithView("themed", {
    settings: [{ name: "region", default: "eu" }],
    tools: [
      createTool("show", {
        ui: { resourceUri: "ui://${brand}/view", visibility: ["${audience:app}"] },
      }),
    ],
    resources: [
      createView("ui://${brand}/view", { ui }),
      createView("notes://${brand}", { mimeType: "text/plain" }),
    ],
  });
  await using server = await startServer({
    config: `
      [vars]
      api = "https://vars.example.com"
      brand = "acme"
      region = "us"
      token = "allow-scripts"

      [apps.themed]
      path = '${path}'
      settings.api = "https://setting.example.com"`,
  });
  assert.deepEqual((await server.listTools())[0]._meta.ui, {
    resourceUri: "ui://acme/view",
    visibility: ["app"],
  });
  assert.match((await server.read("notes://acme")).text, /The view of themed/);
  assert.deepEqual((await readViewMeta(server, "ui://acme/view")).ui, {
    csp: {
      connectDomains: [
        "https://setting.example.com",
        "https://eu.example.com",
        "https://spare.example.com:444",
      ],
    },
    domain: "eu.apps.example.com",
    sandbox: ["allow-scripts"],
  });
});
