// The admin API, `wasmpane deploy`, and the operator's commands.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";

import {
  createTempDir,
  getAppPath,
  runWasmpane,
  sendHttpRequest,
  waitUntil,
} from "../support/index.mjs";
import {
  AdminClient,
  assertRejected,
  callForText,
  createPlatform,
  packSayerApp,
  subscribe,
} from "./platform.mjs";

const backend = createServer((_, response) => response.end("from the backend")).listen(
  0,
  "127.0.0.1",
);
await once(backend, "listening");
after(() => backend.close().closeAllConnections());
const { port } = backend.address();

const platform = createPlatform();
const server = await platform.startServer({
  config: `[tenants]
    origins = ["http://127.0.0.1:${port}", "http://localhost:${port}", "https://*.example.com"]`,
});
const addTenant = (name, ...flags) => platform.addTenant(server.origin, name, ...flags);
const versionOne = await packSayerApp("one");
const versionTwo = await packSayerApp("two");

function createDeployCommand({ name, token }) {
  const env = { WASMPANE_URL: server.origin, WASMPANE_TENANT: name, WASMPANE_KEY: token };
  return (args, options) => runWasmpane(["deploy", ...args], { env, ...options });
}

test("a server that cannot be reached is named, with a hint", async () => {
  const url = server.origin.replace("http:", "https:");
  const listing = createDeployCommand({ name: "any", token: "any" })(["list", "--url", url]);
  await assert.rejects(listing, /cannot reach https:.*correct --url/);
  await assert.rejects(
    createDeployCommand({ name: "any", token: "any" })(["list", "--url", server.url]),
    /give only the server/,
  );
});

test("clients are notified of a deploy, an upgrade, a rollback and a removal", async () => {
  const admin = await addTenant("life");
  const runDeploy = createDeployCommand(admin);
  for (const [args, version, expectedText] of [
    [[versionOne], 1, "one"],
    [[versionTwo], 2, "two"],
    [["rollback", "sayer"], 1, "one"],
    [["rollback", "sayer", "--to", "2"], 2, "two"],
  ]) {
    const stream = await subscribe(admin);
    assert.equal(JSON.parse((await runDeploy(args)).stdout).version, version);
    assert.equal(await callForText(admin, "say"), expectedText);
    await stream.waitForMessage("notifications/tools/list_changed");
    stream.close();
  }
  const shown = JSON.parse((await runDeploy(["show", "sayer"])).stdout);
  assert.deepEqual(JSON.parse((await runDeploy(["list"])).stdout), { apps: [shown] });
  const { schemas } = (await sendHttpRequest(`${server.origin}/openapi.json`)).json.components;
  assert.deepEqual(Object.keys(shown), schemas.App.required);
  assert.deepEqual(Object.keys(shown.config), Object.keys(schemas.Config.properties));

  await runDeploy(["remove", "sayer"]);
  assert.deepEqual(await admin.listTools(), []);
  assert.match(
    (await runDeploy(["show", "sayer"], { check: false })).stderr,
    /404.*life has no app sayer/,
  );
  const { audit } = await admin.callAdminApi("GET", "audit");
  const actions = audit.map(({ actor, action }) => `${actor} ${action.split(" ")[0]}`).reverse();
  const ownerActions = ["deploy", "deploy", "roll", "roll", "remove"].map(
    (action) => `key#owner ${action}`,
  );
  assert.deepEqual(actions, ["operator add", "operator add", ...ownerActions]);
  assert.equal(
    (await platform.runStoreCommand("tenant", "audit", "life")).split("\n").length,
    audit.length,
  );
});

test("removing an app keeps its data, until that is deleted", async () => {
  const admin = await addTenant("keeper");
  const getValue = () => callForText(admin, "get", { bucket: "app", key: "k" });
  await admin.deployApp("probe", getAppPath("probe"));
  await admin.call("put", { bucket: "app", key: "k", value: "kept" });
  await admin.callAdminApi("DELETE", "apps/probe");
  await createDeployCommand(admin)([getAppPath("probe"), "--adopt-data"]);
  assert.equal(await getValue(), "kept");
  assert.ok((await admin.callAdminApi("GET", "usage")).stored.probe > 0);
  await createDeployCommand(admin)(["delete-data", "probe", "--yes"]);
  assert.match(await getValue(), /no such key/);
});

test("a secret reaches the app, and is in no response, log or file", async () => {
  const admin = await addTenant("discreet");
  const runDeploy = createDeployCommand(admin);
  const secret = "correct-horse-battery";
  await runDeploy(["secret", "tour", "greeting"], { input: `${secret}\n` });
  const rejection = await runDeploy([getAppPath("tour-rust"), "--name", "tour"], { check: false });
  assert.match(
    rejection.stderr,
    /holds a secret, which a view could send there.*wasmpane deploy config/s,
  );
  await admin.callAdminApi("PUT", "apps/tour/config", { allow: { view: ["*"] } });
  await runDeploy([getAppPath("tour-rust"), "--name", "tour"]);
  assert.equal(await callForText(admin, "greet", { name: "x" }), `${secret}, x!`);
  assert.deepEqual((await admin.callAdminApi("GET", "apps/tour")).secrets, ["greeting"]);

  const responses = await Promise.all(
    ["apps", "apps/tour/logs", "audit"].map((path) => admin.sendAdminRequest("GET", path)),
  );
  const files = readdirSync(platform.dataDir).filter((name) => name.startsWith("wasmpane.db"));
  for (const content of [
    server.log,
    ...responses.map(({ text }) => text),
    ...files.map((name) => readFileSync(join(platform.dataDir, name))),
  ]) {
    assert.ok(!content.includes(secret) && !content.includes(admin.token));
  }
  await runDeploy(["secret", "tour", "greeting", "--unset"]);
  assert.equal(await callForText(admin, "greet", { name: "x" }), "Hello, x!");
});

test("a tenant grants only within the operator's allowlist", async () => {
  const admin = await addTenant("granter");
  const url = `http://127.0.0.1:${port}`;
  const byName = `http://localhost:${port}`;
  await admin.deployApp("probe", getAppPath("probe"));
  assert.match(await callForText(admin, "fetch", { url }), /not granted/);
  const file = join(createTempDir({ "probe.toml": `allow.http = ["${url}"]` }), "probe.toml");
  await createDeployCommand(admin)(["config", "probe", file]);
  assert.equal(await callForText(admin, "fetch", { url }), "from the backend");

  const putConfig = (config) => admin.sendAdminRequest("PUT", "apps/probe/config", config);
  assertRejected(
    await putConfig({ allow: { http: ["*"] } }),
    403,
    /\* is beyond what this server lets tenants grant/,
  );
  assertRejected(
    await putConfig({ allow: { dirs: [{ host: createTempDir(), guest: "/data" }] } }),
    403,
    /directories/,
  );
  assertRejected(await putConfig({ settings: { key: { env: "HOME" } } }), 400, /expected a string/);
  assertRejected(await putConfig({ limits: { time: "1h" } }), 400, /unknown field `limits`/);
  assert.equal(await callForText(admin, "fetch", { url }), "from the backend");

  await admin.callAdminApi("PUT", "apps/probe/config", { allow: { http: [url, byName] } });
  assert.equal(await callForText(admin, "fetch", { url: byName }), "from the backend");
  await using defaultServer = await platform.startServer();
  const defaultLimitsAdmin = admin.withOrigin(defaultServer.origin);
  for (const origin of [url, byName]) {
    assert.match(
      await callForText(defaultLimitsAdmin, "fetch", { url: origin }),
      /private address, which only the operator/,
    );
    assertRejected(
      await defaultLimitsAdmin.sendAdminRequest("PUT", "apps/probe/config", {
        allow: { http: [origin] },
      }),
      403,
      /private/,
    );
  }
});

test("a revoked key and a removed tenant stop working, open streams included", async () => {
  const admin = await addTenant("brief");
  const user = new AdminClient(server.origin, "brief", await platform.createKey("brief", "user"));
  const stream = await subscribe(user);
  const [id] = (await platform.runStoreCommand("key", "list", "--tenant", "brief")).match(
    /^\w+(?=\t.*\tuser)/m,
  );
  await platform.runStoreCommand("key", "revoke", id, "--tenant", "brief");
  await waitUntil(() => stream.ended);
  await assert.rejects(user.listTools(), /401|credential/);
  assert.deepEqual(await admin.listTools(), []);

  await platform.runStoreCommand("tenant", "remove", "brief", "--yes");
  await waitUntil(async () => (await admin.sendAdminRequest("GET", "apps")).status === 401);
  assert.doesNotMatch(await platform.runStoreCommand("tenant", "list"), /brief/);
});

test("a new tenant does not read the audit log of an earlier one of its name", async () => {
  await addTenant("reused");
  await platform.createKey("reused", "former-user");
  await platform.runStoreCommand("tenant", "remove", "reused", "--yes");
  const admin = await addTenant("reused");
  const { audit } = await admin.callAdminApi("GET", "audit");
  assert.deepEqual(
    audit.map(({ action }) => action.split(" ", 2).join(" ")),
    ["add key", "add tenant"],
  );
  assert.match(await platform.runStoreCommand("tenant", "audit", "reused"), /former-user/);
});

test("a deploy fails if the URL responds with 200 but is not a wasmpane server", async () => {
  const runDeploy = createDeployCommand({ name: "any", token: "any" });
  const { code, stderr } = await runDeploy(
    ["remove", "notes", "--url", `http://127.0.0.1:${port}`],
    { check: false },
  );
  assert.equal(code, 1);
  assert.match(stderr, /200 OK: is --url that of a wasmpane server/);
});

test("a burst of changes is throttled, not rejected", async () => {
  const admin = await addTenant("restless");
  const startTime = performance.now();
  for (let count = 0; count < 1010; count++) {
    assert.equal((await admin.sendAdminRequest("DELETE", "apps/none")).status, 404);
  }
  assert.ok(performance.now() - startTime > 4500, "ten changes past the burst take five seconds");
});

test("a malformed request is rejected with its reason", async () => {
  const admin = await addTenant("sloppy");
  await admin.deployApp("sayer", versionOne);
  const before = await admin.callAdminApi("GET", "audit");
  for (const [method, path, body, status, reason] of [
    ["PUT", "apps/Bad_Name", "", 400, /not a valid name/],
    ["PUT", "apps/sayer/config", "{", 400, /not an app's configuration/],
    ["PUT", "apps/sayer/config", { scopes: ["two words"] }, 400, /not a scope/],
    ["PUT", "apps/sayer/config", { allow: { http: ["example.com"] } }, 400, /not an origin/],
    ["PUT", "apps/sayer/config", { allow: { public_only: [] } }, 400, /unknown field/],
    ["PUT", "apps/sayer/config", " ".repeat(70_000), 413, /64\.0 KiB/],
    ["PUT", "apps/sayer/secrets/key", "", 400, /needs a value/],
    ["PUT", "apps/sayer/secrets/a%00b", "x", 400, /printable name/],
    ["PUT", "apps/sayer/secrets/key", Buffer.from([0xff]), 400, /UTF-8/],
    ["DELETE", "apps/sayer/secrets/key", undefined, 404, /has no secret/],
    ["POST", "apps/sayer/rollback", undefined, 404, /no such version/],
    ["POST", "apps/sayer/rollback?to=last", undefined, 400, /to: invalid digit/],
    ["DELETE", "apps/missing", undefined, 404, /has no app/],
    ["GET", "apps/missing/logs", undefined, 404, /has no app/],
    ["GET", "usage?period=%00", undefined, 400, /like 2027-01/],
  ]) {
    assertRejected(await admin.sendAdminRequest(method, path, body), status, reason);
  }
  assert.deepEqual(await admin.callAdminApi("GET", "audit"), before);
});

test("an app whose secret cannot be decrypted is disabled alone, with a warning", async () => {
  const admin = await addTenant("rekeyed");
  await admin.deployApp("sayer", versionOne);
  await admin.deployApp("locked", versionTwo);
  await admin.callAdminApi("PUT", "apps/locked/secrets/key", "value");
  await using rekeyed = await platform.startServer({
    env: { WASMPANE_SECRET_KEY: "k".repeat(32) },
  });
  const rekeyedAdmin = admin.withOrigin(rekeyed.origin);
  assert.deepEqual(
    (await rekeyedAdmin.listTools()).map((tool) => tool.description),
    ["one"],
  );
  assert.match(
    (await rekeyedAdmin.callAdminApi("GET", "apps/locked")).warnings[0],
    /another WASMPANE_SECRET_KEY; set it again/,
  );
  await rekeyedAdmin.callAdminApi("PUT", "apps/locked/secrets/key", "value");
  assert.equal(await callForText(rekeyedAdmin, "locked_say"), "two");
});

test("the operator's commands name what is wrong", async () => {
  await addTenant("taken");
  for (const [args, reason] of [
    [["tenant", "add", "taken"], /exists/],
    [["tenant", "add", "Bad_Name"], /not a valid name/],
    [["tenant", "add", "x", "--issuer", "http://login.example.com"], /https URL/],
    [["tenant", "remove", "taken"], /add --yes/],
    [["key", "add", "--tenant", "missing", "--subject", "x"], /wasmpane tenant add missing/],
    [["key", "add", "--tenant", "taken", "--subject", "x", "--scope", "a b"], /not a scope/],
    [["key", "revoke", "--tenant", "taken", "123"], /has no key/],
  ]) {
    const { code, stdout, stderr } = await runWasmpane([...args, ...platform.storeArgs], {
      check: false,
    });
    assert.deepEqual([code > 0, stdout], [true, ""]);
    assert.match(stderr, reason);
  }
});
