// What an OAuth token grants: its scopes, its tenant, and the identity that an app sees.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";

import { SignJWT, exportJWK, generateKeyPair } from "jose";

import {
  HttpClient,
  createTempDir,
  getStartupError,
  packApp,
  runWasmpane,
  sendHttpRequest,
  waitUntil,
  writeFiles,
} from "../support/index.mjs";
import { assertRejected, callForText, createPlatform } from "../tenants/platform.mjs";

const CLIENT_ID = "the-client-id";
const STATIC_TOKEN = "the-static-token";
const PUBLIC_URL = "https://apps.example/hosted";
const METADATA_PATH = "/.well-known/oauth-protected-resource";

const IDENTITY_APP_SOURCE = `
  #include "wasmpane.h"
  static void get_subject(wp_json) { wp_reply_text(wp_caller()); }
  const wp_app wp_main = {
      .tools = WP_LIST(wp_tool, {.name = "get_subject", .call = get_subject}),
  };`;

/** Starts an issuer whose key set has `otherKeys` before its one signing key. */
async function startIssuer(otherKeys = []) {
  const { privateKey, publicKey } = await generateKeyPair("ES256");
  const keys = [...otherKeys, { ...(await exportJWK(publicKey)), kid: "current" }];
  const httpServer = createServer((request, response) => {
    const document = request.url === "/keys" ? { keys } : { issuer: url, jwks_uri: `${url}/keys` };
    response.end(JSON.stringify(document));
  });
  await once(httpServer.listen(0, "127.0.0.1"), "listening");
  after(() => httpServer.close().closeAllConnections());
  const url = `http://127.0.0.1:${httpServer.address().port}`;
  const signToken = (claims, header) =>
    new SignJWT({ iss: url, sub: "ada", ...claims })
      .setProtectedHeader({ alg: "ES256", kid: "current", ...header })
      .setIssuedAt()
      .setExpirationTime("1h")
      .sign(privateKey);
  return { url, signToken };
}

function packScopedApp(...scopes) {
  const tools = scopes.map((scope) => ({
    name: scope.replace(":", "_"),
    inputSchema: { type: "object" },
    scopes: [scope],
  }));
  return packApp("scoped", { tools });
}

const issuer = await startIssuer();
const platform = createPlatform();
const server = await platform.startServer({
  apps: [await packScopedApp("email", "email:send", "profile:write", "notes:write")],
  config: `[auth]\nissuer = "${issuer.url}"\naudience = "${CLIENT_ID}"`,
  args: ["--public-url", PUBLIC_URL],
});

function postToolsList(path, token) {
  const client = new HttpClient(server.origin + path, { token });
  return client.post(client.buildRequest("tools/list"));
}

test("a scope of OpenID Connect grants only itself", async () => {
  const scope = "openid profile email notes";
  const client = await server.connect({ token: await issuer.signToken({ aud: CLIENT_ID, scope }) });
  const toolNames = (await client.listTools()).map((tool) => tool.name);
  assert.deepEqual(toolNames.toSorted(), ["email", "notes_write"]);
  for (const name of ["email_send", "profile_write"]) {
    assert.equal((await client.post(client.buildRequest("tools/call", { name }))).status, 403);
  }
});

test("neither an app nor its configuration can require a scope of the host", async () => {
  const admin = await platform.addTenant(server.origin, "reserved");
  // `pack` validates the manifest too, so the scope is replaced in the packed app.
  const packedApp = readFileSync(await packScopedApp("xxxxx", "yyyyyyy")).toString("latin1");
  for (const [placeholder, scope] of [
    ["xxxxx", "admin"],
    ["yyyyyyy", "metrics"],
  ]) {
    const reason = new RegExp(`the scope "${scope}" is reserved`);
    const component = Buffer.from(packedApp.replaceAll(placeholder, scope), "latin1");
    assertRejected(await admin.sendAdminRequest("PUT", "apps/scoped", component), 422, reason);
    const response = await admin.sendAdminRequest("PUT", "apps/scoped/config", { scopes: [scope] });
    assert.match(response.json.error.message, reason);
  }

  const config = '[auth]\nscopes = ["admin"]\n[apps.a]\npath = "a.wasm"\nscopes = ["metrics"]';
  const message = await getStartupError({ config });
  assert.match(message, /auth\.scopes: the scope "admin" is reserved/);
  assert.match(message, /apps\.a\.scopes: the scope "metrics" is reserved/);
});

test("once two tenants have the same issuer, a token must name its tenant", async () => {
  const sharedIssuer = await startIssuer();
  const paths = ["/t/first/mcp", "/t/second/mcp"];
  const aud = paths.map((path) => PUBLIC_URL + path);
  const unclaimedToken = await sharedIssuer.signToken({ aud });
  await platform.runStoreCommand("tenant", "add", "first", "--issuer", sharedIssuer.url);
  assert.equal((await postToolsList(paths[0], unclaimedToken)).status, 200);

  await platform.runStoreCommand("tenant", "add", "second", "--issuer", sharedIssuer.url);
  assertRejected(await postToolsList(paths[1], unclaimedToken), 401, /no tenant claim/);
  // The first tenant has cached the token, until the server receives the change.
  await waitUntil(async () => (await postToolsList(paths[0], unclaimedToken)).status === 401);

  const claimedToken = await sharedIssuer.signToken({ aud, tenant: "second" });
  assert.equal((await postToolsList(paths[0], claimedToken)).status, 401);
  assert.equal((await postToolsList(paths[1], claimedToken)).status, 200);
});

test("an ID token is rejected when auth.audience is the client ID", async () => {
  for (const claims of [{}, { nonce: "n" }, { at_hash: "h", scope: "notes" }]) {
    const idToken = await issuer.signToken({ aud: CLIENT_ID, ...claims });
    assertRejected(await postToolsList("/mcp", idToken), 401, /an ID token/);
  }
  for (const [claims, header] of [[{ scp: "notes" }], [{}, { typ: "at+jwt" }]]) {
    const accessToken = await issuer.signToken({ aud: CLIENT_ID, ...claims }, header);
    assert.equal((await postToolsList("/mcp", accessToken)).status, 200);
  }
});

test("a malformed key in an issuer's key set does not hide the others", async () => {
  const tenantIssuer = await startIssuer([
    { kid: "malformed", kty: "RSA", n: "AQAB", e: "AQAB", x5c: "not an array" },
    { kid: "unknown", kty: "AKP" },
    null,
  ]);
  await platform.runStoreCommand("tenant", "add", "tolerant", "--issuer", tenantIssuer.url);
  const token = await tenantIssuer.signToken({ aud: `${PUBLIC_URL}/t/tolerant/mcp` });
  assert.equal((await postToolsList("/t/tolerant/mcp", token)).status, 200);
});

test("with a path in the public URL, the metadata is at the URL of RFC 9728", async () => {
  for (const path of ["/mcp", "/apps/scoped/mcp", "/t/acme/mcp"]) {
    const standardResponse = await sendHttpRequest(
      `${server.origin}${METADATA_PATH}/hosted${path}`,
    );
    assert.equal(standardResponse.status, 200);
    assert.equal(standardResponse.json.resource, PUBLIC_URL + path);

    const challenge = (await postToolsList(path)).headers["www-authenticate"];
    const [, metadataUrl] = challenge.match(/resource_metadata="(.+?)"/);
    const proxiedResponse = await sendHttpRequest(metadataUrl.replace(PUBLIC_URL, server.origin));
    assert.deepEqual(proxiedResponse.json, standardResponse.json);
  }
  assert.equal((await sendHttpRequest(`${server.origin}${METADATA_PATH}/other/mcp`)).status, 404);
});

test("an app sees a different subject for each different caller", async () => {
  const project = writeFiles(join(createTempDir(), "identity"), { "app.c": IDENTITY_APP_SOURCE });
  await runWasmpane(["build", project, "--no-check"]);
  const credentials = { token: STATIC_TOKEN };
  for (const name of ["ada", "token", "local"]) {
    const keySubject = name === "ada" ? name : `key#${name}`;
    credentials[keySubject] = await platform.createKey("default", name);
    const claims = { aud: CLIENT_ID, sub: name, scope: "notes" };
    credentials[`${issuer.url}#${name}`] = await issuer.signToken(claims);
  }
  await using identityServer = await platform.startServer({
    apps: [join(project, "identity.wasm")],
    config: `[auth]\nissuer = "${issuer.url}"\naudience = "${CLIENT_ID}"`,
    env: { WASMPANE_TOKEN: STATIC_TOKEN },
  });
  for (const [expected, token] of Object.entries(credentials)) {
    const client = await identityServer.connect({ token });
    assert.equal(await callForText(client, "get_subject"), expected);
  }
});
