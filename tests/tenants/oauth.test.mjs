// wasmpane as an OAuth resource server, against a real issuer and the official client.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { SignJWT, UnsecuredJWT } from "jose";

import {
  HttpClient,
  getAppPath,
  getResultText,
  getStartupError,
  packApp,
  sendHttpRequest,
  waitUntil,
} from "../support/index.mjs";
import { generateSigningKey, logIn, startIssuer } from "./issuer.mjs";
import {
  AdminClient,
  assertRejected,
  callForText,
  createPlatform,
  packSayerApp,
  subscribe,
} from "./platform.mjs";

const sharedIssuer = await startIssuer("mcp");
const tenantIssuer = await startIssuer("mcp");
const platform = createPlatform();
const server = await platform.startServer({
  apps: [getAppPath("echo-rust")],
  config: `[auth]\nissuer = "${sharedIssuer.url}"\nscopes = ["mcp"]`,
});
const tenants = {
  a: await platform.addTenant(server.origin, "a"),
  b: await platform.addTenant(server.origin, "b"),
  own: await platform.addTenant(server.origin, "own", "--issuer", tenantIssuer.url),
};
for (const [name, tenant] of Object.entries(tenants)) {
  await tenant.deployApp("sayer", await packSayerApp(name));
}

const getEndpointUrl = (tenant) => `${server.origin}/t/${tenant}/mcp`;
const validClaims = { aud: getEndpointUrl("a"), tenant: "a" };

function postToolsList(url, token) {
  const client = new HttpClient(url, { token });
  return client.post(client.buildRequest("tools/list"));
}

/** Creates the in-memory OAuth state of an MCP client. */
function createAuthProvider() {
  const saved = {};
  const redirectUrl = "http://127.0.0.1/callback";
  return {
    saved,
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code"],
      token_endpoint_auth_method: "none",
    },
    redirectToAuthorization: (url) => void (saved.login = url),
    ...Object.fromEntries(
      ["clientInformation", "tokens", "codeVerifier", "discoveryState"].flatMap((name) => [
        [name, () => saved[name]],
        [`save${name[0].toUpperCase()}${name.slice(1)}`, (value) => void (saved[name] = value)],
      ]),
    ),
  };
}

for (const [path, issuer, tool, expectedText] of [
  ["/mcp", sharedIssuer, { name: "echo", arguments: { text: "hello" } }, "hello"],
  ["/t/own/mcp", tenantIssuer, { name: "say" }, "own"],
  ["/t/own/apps/sayer/mcp", tenantIssuer, { name: "say" }, "own"],
]) {
  test(`the official client logs in at ${path}`, async (t) => {
    const provider = createAuthProvider();
    const createTransport = () =>
      new StreamableHTTPClientTransport(new URL(server.origin + path), { authProvider: provider });
    const client = new Client({ name: "tests", version: "1.0.0" });
    const unauthorizedTransport = createTransport();
    t.after(() => client.close());
    await assert.rejects(client.connect(unauthorizedTransport), UnauthorizedError);
    assert.equal(provider.saved.login.origin, issuer.url);
    await unauthorizedTransport.finishAuth(await logIn(provider.saved.login, "user"));
    await client.connect(createTransport());
    assert.equal(getResultText(await client.callTool(tool)), expectedText);
    assert.equal(
      (await postToolsList(getEndpointUrl("b"), provider.saved.tokens.access_token)).status,
      401,
    );
  });
}

test("a 401 leads to the endpoint's metadata, even on loopback", async () => {
  const { status, headers } = await postToolsList(`${server.origin}/mcp`);
  const url = `${server.origin}/.well-known/oauth-protected-resource/mcp`;
  assert.deepEqual(
    [status, headers["www-authenticate"]],
    [401, `Bearer resource_metadata="${url}", scope="mcp"`],
  );
  const { resource, authorization_servers } = (await sendHttpRequest(url)).json;
  assert.deepEqual([resource, authorization_servers], [`${server.origin}/mcp`, [sharedIssuer.url]]);
});

test("only a token that is valid in every claim is accepted", async () => {
  assert.equal(
    (await postToolsList(getEndpointUrl("a"), await sharedIssuer.signToken(validClaims))).status,
    200,
  );
  const now = Math.floor(Date.now() / 1000);
  const completeClaims = { ...validClaims, iss: sharedIssuer.url, sub: "user", exp: now + 3600 };
  const publicKeyAsSecret = Buffer.from(sharedIssuer.keys[0].jwk.n, "base64url");
  const tokens = {
    "expired": sharedIssuer.signToken({ ...validClaims, exp: now - 5 }),
    "without an expiry": sharedIssuer.signToken({ ...validClaims, exp: undefined }),
    "not yet valid": sharedIssuer.signToken({ ...validClaims, nbf: now + 3600 }),
    "unsigned": new UnsecuredJWT(completeClaims).encode(),
    "signed with the public key": new SignJWT(completeClaims)
      .setProtectedHeader({ alg: "HS256", kid: "first" })
      .sign(publicKeyAsSecret),
    "signed by another": sharedIssuer.signToken(validClaims, tenantIssuer.keys[0]),
    "of another issuer": sharedIssuer.signToken({ ...validClaims, iss: tenantIssuer.url }),
    "without a subject": sharedIssuer.signToken({ ...validClaims, sub: undefined }),
    "without an audience": sharedIssuer.signToken({ ...validClaims, aud: undefined }),
    "for another server": sharedIssuer.signToken({
      ...validClaims,
      aud: "https://other.example/t/a/mcp",
    }),
    "for the default tenant": sharedIssuer.signToken({
      ...validClaims,
      aud: `${server.origin}/mcp`,
    }),
    "for another tenant's endpoint": sharedIssuer.signToken({
      ...validClaims,
      aud: getEndpointUrl("b"),
    }),
    "for one app only": sharedIssuer.signToken({
      ...validClaims,
      aud: `${server.origin}/t/a/apps/sayer/mcp`,
    }),
    "of another tenant's user": sharedIssuer.signToken({ ...validClaims, tenant: "b" }),
    "of no tenant": sharedIssuer.signToken({ ...validClaims, tenant: undefined }),
  };
  for (const [description, token] of Object.entries(tokens)) {
    const { status, headers } = await postToolsList(getEndpointUrl("a"), await token);
    assert.equal(status, 401, description);
    assert.match(headers["www-authenticate"], /error="invalid_token"/, description);
  }
  assert.equal(
    (
      await postToolsList(
        getEndpointUrl("own"),
        await sharedIssuer.signToken({ aud: getEndpointUrl("own"), tenant: "own" }),
      )
    ).status,
    401,
  );
  assert.equal(
    (
      await postToolsList(
        `${server.origin}/mcp`,
        await sharedIssuer.signToken({ aud: `${server.origin}/mcp`, tenant: "a" }),
      )
    ).status,
    401,
  );
});

test("a cached token is still checked for its audience and its expiry", async () => {
  const forOneApp = `${server.origin}/t/a/apps/sayer/mcp`;
  const token = await sharedIssuer.signToken({ aud: forOneApp, tenant: "a", scope: "admin" });
  assert.equal((await postToolsList(forOneApp, token)).status, 200);
  assert.equal((await postToolsList(getEndpointUrl("a"), token)).status, 401);
  assert.equal(
    (await new AdminClient(server.origin, "a", token).sendAdminRequest("GET", "apps")).status,
    401,
  );

  const shortLivedToken = await waitUntil(async () => {
    const token = await sharedIssuer.signToken({
      ...validClaims,
      exp: Math.floor(Date.now() / 1000) + 2,
    });
    return (await postToolsList(getEndpointUrl("a"), token)).status === 200 && token;
  });
  await waitUntil(
    async () => (await postToolsList(getEndpointUrl("a"), shortLivedToken)).status === 401,
  );
});

test("a new signing key is accepted at once, and a withdrawn one no longer", async () => {
  const oldKey = tenantIssuer.keys[0];
  const nextKey = await generateSigningKey("second", "ES256");
  const getStatusWith = async (key) =>
    (
      await postToolsList(
        getEndpointUrl("own"),
        await tenantIssuer.signToken({ aud: getEndpointUrl("own"), jti: crypto.randomUUID() }, key),
      )
    ).status;
  assert.equal(await getStatusWith(oldKey), 200);
  tenantIssuer.rotateKeys([await generateSigningKey("third"), nextKey]);
  assert.deepEqual([await getStatusWith(nextKey), await getStatusWith(oldKey)], [200, 401]);
});

test("a stream ends when its token expires", async () => {
  const stream = await waitUntil(async () => {
    const token = await sharedIssuer.signToken({
      ...validClaims,
      exp: Math.floor(Date.now() / 1000) + 2,
    });
    return subscribe(new AdminClient(server.origin, "a", token)).catch(() => null);
  });
  await waitUntil(() => stream.ended);
});

test("while an issuer is down its known keys work, and other tokens get a 503", async () => {
  const issuer = await startIssuer("mcp");
  await platform.runStoreCommand("tenant", "add", "outage", "--issuer", issuer.url);
  const knownKey = issuer.keys[0];
  const nextKey = await generateSigningKey("next", "EdDSA");
  const listWithKey = async (key) =>
    postToolsList(
      getEndpointUrl("outage"),
      await issuer.signToken({ aud: getEndpointUrl("outage"), jti: crypto.randomUUID() }, key),
    );
  assert.equal((await listWithKey(knownKey)).status, 200);
  issuer.startOutage();
  assertRejected(await listWithKey(nextKey), 503, /issuer cannot be reached/);
  assert.equal((await listWithKey(knownKey)).status, 200);
  issuer.rotateKeys([knownKey, nextKey]);
  assert.equal((await listWithKey(nextKey)).status, 200);
});

test("behind a proxy, the audience is the public URL or configured, not the Host", async () => {
  const config = `[auth]
    issuer = "${sharedIssuer.url}"
    audience = "api://apps"
    tenant_claim = "orgs"`;
  assert.match(
    await getStartupError({ config, args: ["--listen", "0.0.0.0:0"] }),
    /auth\.issuer needs --public-url/,
  );
  await using proxied = await platform.startServer({
    config,
    args: ["--public-url", "https://apps.example"],
  });
  async function getStatusWith(claims) {
    const client = await proxied.connect({
      path: "/t/a/mcp",
      token: await sharedIssuer.signToken(claims),
      headers: { host: "other.example" },
    });
    return (await client.post(client.buildRequest("tools/list"))).status;
  }
  for (const [aud, orgs, status] of [
    ["https://apps.example/t/a/mcp", "a", 200],
    [["elsewhere", "api://apps"], ["b", "a"], 200],
    ["api://apps", ["b"], 401],
    ["http://other.example/t/a/mcp", "a", 401],
    [`${proxied.origin}/t/a/mcp`, "a", 401],
  ]) {
    assert.equal(await getStatusWith({ aud, orgs }), status, `${aud} ${orgs}`);
  }
});

test("an item that needs a scope is hidden, and denied with a scope challenge", async () => {
  const scopes = ["notes:write"];
  const tools = [{ name: "write", inputSchema: { type: "object" }, scopes }];
  const resources = [{ uri: "ui://notes/view", name: "notes", file: "view.html", scopes }];
  await tenants.a.deployApp(
    "notes",
    await packApp("notes", { tools, resources }, { "view.html": "<p>notes</p>" }),
  );
  const createClientWithScope = async (scope) =>
    new AdminClient(server.origin, "a", await sharedIssuer.signToken({ ...validClaims, scope }));
  const reader = await createClientWithScope("notes:read");
  const writer = await createClientWithScope("notes admin");

  assert.deepEqual(
    [(await reader.listTools()).length, (await reader.listResources()).length],
    [1, 0],
  );
  assert.deepEqual(
    [(await writer.listTools()).length, (await writer.listResources()).length],
    [2, 1],
  );
  for (const [method, params] of [
    ["tools/call", { name: "write" }],
    ["resources/read", { uri: "ui://notes/view" }],
  ]) {
    const { status, headers } = await reader.post(reader.buildRequest(method, params));
    assert.equal(status, 403);
    for (const part of [
      /error="insufficient_scope"/,
      /scope="[^"]*notes:write/,
      /resource_metadata="/,
    ]) {
      assert.match(headers["www-authenticate"], part);
    }
    await writer.request(method, params);
  }
  assert.deepEqual(
    [
      (await reader.sendAdminRequest("GET", "apps")).status,
      (await writer.sendAdminRequest("GET", "apps")).status,
    ],
    [403, 200],
  );
  assert.equal(await callForText(reader, "say"), "a");
});
