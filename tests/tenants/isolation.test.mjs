// Two tenants with the same apps, users and keys in storage. Neither reaches anything of the
// other's.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  HttpClient,
  LEGACY_VERSION,
  getAppPath,
  getResultText,
  packApp,
  sendHttpRequest,
  waitUntil,
} from "../support/index.mjs";
import { AdminClient, callForText, createPlatform, packSayerApp, subscribe } from "./platform.mjs";

const platform = createPlatform();
const server = await platform.startServer({
  env: { WASMPANE_TOKEN: "the-default-tenant-s-token" },
});
const tenantA = await platform.addTenant(server.origin, "a");
const tenantB = await platform.addTenant(server.origin, "b");
for (const tenant of [tenantA, tenantB]) {
  await tenant.callAdminApi("PUT", "apps/tour/config", {
    settings: { greeting: `Hi from ${tenant.name}` },
    allow: { view: ["*"] },
  });
  await tenant.deployApp("tour", getAppPath("tour-rust"));
  await tenant.deployApp("sayer", await packSayerApp(`only ${tenant.name}`));
}
const otherUserKey = await platform.createKey("a", "user");
const openapi = (await sendHttpRequest(`${server.origin}/openapi.json`)).json;

const capabilities = { elicitation: { form: {} } };
const connectToTenant = (tenant, token, options) =>
  server.connect({ path: `/t/${tenant}/mcp`, token, ...options });
const UNAUTHORIZED_TOKENS = {
  "nobody": undefined,
  "another tenant's administrator": tenantA.token,
  "the default tenant's token": "the-default-tenant-s-token",
  "an unknown key": `wpk_${"0".repeat(64)}`,
};
const methods = {
  "server/discover": {},
  "tools/list": {},
  "tools/call": { name: "greet", arguments: { name: "x" } },
  "resources/list": {},
  "resources/templates/list": {},
  "resources/read": { uri: "ui://tour/generated" },
  "prompts/list": {},
  "prompts/get": { name: "review", arguments: { topic: "x" } },
  "completion/complete": {
    ref: { type: "ref/prompt", name: "review" },
    argument: { name: "topic", value: "" },
  },
  "subscriptions/listen": { notifications: { toolsListChanged: true } },
};
const operations = Object.entries(openapi.paths).flatMap(([path, item]) =>
  ["get", "put", "post", "delete"]
    .filter((method) => item[method])
    .map((method) => [method.toUpperCase(), path]),
);

async function getStatus(path, token, method, params) {
  const response = await new HttpClient(server.origin + path, { token }).openStream(method, params);
  response.close();
  return response.status;
}

for (const [caller, token] of Object.entries(UNAUTHORIZED_TOKENS)) {
  test(`${caller} is denied every method at every endpoint`, async () => {
    for (const path of ["/t/b/mcp", "/t/b/apps/tour/mcp"]) {
      for (const [method, params] of Object.entries(methods)) {
        assert.equal(
          await getStatus(path, tenantB.token, method, params),
          200,
          `${path} ${method} for its owner`,
        );
        assert.equal(await getStatus(path, token, method, params), 401, `${path} ${method}`);
      }
      const legacy = await server.connect({ path, token: tenantB.token, version: LEGACY_VERSION });
      const headers = { authorization: token && `Bearer ${token}` };
      for (const method of ["POST", "GET", "DELETE"]) {
        const message = method === "POST" ? legacy.buildRequest("tools/list") : "";
        assert.equal(
          (await legacy.post(message, { method, headers })).status,
          401,
          `${path} ${method}`,
        );
      }
    }
  });

  test(`${caller} is denied every operation of the admin API`, async () => {
    const before = await tenantB.callAdminApi("GET", "audit");
    assert.ok(operations.length >= 12);
    for (const [method, path] of operations) {
      const relativePath = path
        .replace("/t/{tenant}/", "")
        .replace("{app}", "tour")
        .replace("{name}", "greeting");
      assert.equal(
        (await new AdminClient(server.origin, "b", token).sendAdminRequest(method, relativePath))
          .status,
        401,
        `${method} ${path}`,
      );
      assert.equal(
        (
          await new AdminClient(server.origin, "a", otherUserKey).sendAdminRequest(
            method,
            relativePath,
          )
        ).status,
        403,
        `${method} ${path}`,
      );
    }
    assert.deepEqual(await tenantB.callAdminApi("GET", "audit"), before);
  });
}

test("an unauthorized caller cannot tell which tenants and apps exist", async () => {
  for (const path of ["/t/missing/mcp", "/t/b/apps/missing/mcp", "/mcp", "/t/default/mcp"]) {
    assert.equal(await getStatus(path, tenantA.token, "tools/list"), 401, path);
  }
});

test("names, settings and secrets are each tenant's own", async () => {
  assert.deepEqual(
    [await callForText(tenantA, "say"), await callForText(tenantB, "say")],
    ["only a", "only b"],
  );
  assert.doesNotMatch(JSON.stringify(await tenantB.listTools()), /only a/);
  await tenantA.callAdminApi("PUT", "apps/tour/secrets/greeting", "Psst");
  assert.equal(await callForText(tenantA, "greet", { name: "x" }), "Psst, x!");
  assert.equal(await callForText(tenantB, "greet", { name: "x" }), "Hi from b, x!");
  assert.match((await tenantB.read("ui://tour/generated")).text, /Hi from b/);
});

test("storage is each tenant's own, and a user's bucket each user's own", async () => {
  const user = await connectToTenant("a", otherUserKey);
  const sameSubject = await connectToTenant("a", await platform.createKey("a", "owner"));
  for (const bucket of ["app", "user"]) {
    await tenantA.call("put", { bucket, key: "k", value: "a's" });
  }
  const readBuckets = (caller) =>
    Promise.all(["app", "user"].map((bucket) => callForText(caller, "get", { bucket, key: "k" })));
  assert.deepEqual(await readBuckets(tenantB), ["(none)", "(none)"]);
  assert.deepEqual(await readBuckets(user), ["a's", "(none)"]);
  assert.deepEqual(await readBuckets(sameSubject), ["a's", "a's"]);
  await assert.rejects(tenantB.read("tour://notes/k"), /there is no resource/);
  await tenantB.callAdminApi("DELETE", "apps/tour/data");
  assert.deepEqual(await readBuckets(tenantA), ["a's", "a's"]);
});

test("no instance, log line or bill is shared", async () => {
  for (const tenant of [tenantA, tenantB]) await tenant.deployApp("probe", getAppPath("probe"));
  const connectToProbe = (tenant, token) =>
    server.connect({ path: `/t/${tenant}/apps/probe/mcp`, token });
  const [first, ...others] = [
    await connectToProbe("a", tenantA.token),
    await connectToProbe("a", otherUserKey),
    await connectToProbe("b", tenantB.token),
  ];
  await waitUntil(async () => Number(await callForText(first, "count")) > 1);
  for (const other of others) assert.equal(await callForText(other, "count"), "1");

  await first.call("print", { text: "a line of a's" });
  await waitUntil(async () =>
    /a line of a's/.test((await tenantA.sendAdminRequest("GET", "apps/probe/logs")).text),
  );
  assert.doesNotMatch(
    (await tenantB.sendAdminRequest("GET", "apps/probe/logs")).text,
    /a line of a's/,
  );
  const { usage } = await tenantB.callAdminApi("GET", "usage");
  assert.deepEqual([...new Set(usage.map((row) => row.tenant))], ["b"]);
  for (const tenant of [tenantA, tenantB]) await tenant.callAdminApi("DELETE", "apps/probe");
});

test("a change is announced only within its tenant", async () => {
  const streamA = await subscribe(tenantA);
  const streamB = await subscribe(tenantB, { toolsListChanged: true, resourcesListChanged: true });
  await tenantA.deployApp("sayer", await packSayerApp("only a, again"));
  await streamA.waitForMessage("notifications/tools/list_changed");
  // A stream keeps its order, so anything about the first change would come before this.
  await tenantB.deployApp(
    "page",
    await packApp(
      "page",
      { resources: [{ uri: "ui://page/view", name: "page", file: "a.html" }] },
      { "a.html": "<p>a</p>" },
    ),
  );
  await streamB.waitForMessage("notifications/resources/list_changed");
  assert.ok(
    !streamB.messages.some((message) => message.method === "notifications/tools/list_changed"),
  );
  for (const stream of [streamA, streamB]) stream.close();
});

test("request state is valid only for the tenant and user that it was issued to", async () => {
  const { requestState, inputRequests } = await (
    await connectToTenant("a", tenantA.token, { capabilities })
  ).call("ask");
  const inputResponses = {
    [Object.keys(inputRequests)[0]]: { action: "accept", content: { name: "x" } },
  };
  const respondAs = async (tenant, token) =>
    (await connectToTenant(tenant, token, { capabilities })).call(
      "ask",
      {},
      { requestState, inputResponses },
    );
  await assert.rejects(respondAs("b", tenantB.token), { code: -32602 });
  await assert.rejects(respondAs("a", otherUserKey), { code: -32602 });
  assert.equal(getResultText(await respondAs("a", tenantA.token)), "Welcome, x!");
});

test("a legacy session is of no use to another tenant or user", async () => {
  const owner = await connectToTenant("a", tenantA.token, { version: LEGACY_VERSION });
  const session = { "mcp-session-id": owner.headers["mcp-session-id"] };
  for (const other of [
    await connectToTenant("b", tenantB.token, { version: LEGACY_VERSION }),
    await connectToTenant("a", otherUserKey, { version: LEGACY_VERSION }),
  ]) {
    for (const method of ["GET", "DELETE"]) {
      assert.equal(
        (await other.post("", { method, headers: session, stream: true })).status,
        404,
        method,
      );
    }
  }
  assert.match(await callForText(owner, "say"), /only a/);
});
