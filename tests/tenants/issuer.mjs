// A real OAuth authorization server, and a user who consents to every request.

import { once } from "node:events";
import { createServer } from "node:http";
import { after } from "node:test";

import { SignJWT, exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

export async function generateSigningKey(kid, alg = "RS256") {
  const { privateKey } = await generateKeyPair(alg, { extractable: true });
  return { privateKey, kid, alg, jwk: { ...(await exportJWK(privateKey)), kid, alg, use: "sig" } };
}

function createProviderHandler(url, keys, scope) {
  return new Provider(url, {
    jwks: { keys: keys.map((key) => key.jwk) },
    cookies: { keys: ["a key for this test's cookies"] },
    ttl: { AccessToken: 3600, Grant: 3600, Interaction: 3600, Session: 3600 },
    scopes: ["openid", ...scope.split(" ")],
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ scope, audience, accessTokenFormat: "jwt" }),
      },
    },
  }).callback();
}

/**
 * Returns `{ url, keys, startOutage(), rotateKeys(keys), signToken(claims, key)
 * }`. It grants `scope` for any resource.
 */
export async function startIssuer(scope) {
  let handle;
  const server = createServer((request, response) => handle(request, response)).listen(
    0,
    "127.0.0.1",
  );
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  const issuer = {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Responds to every request with 503, until the next `rotateKeys`. */
    startOutage() {
      handle = (_, response) => response.writeHead(503).end();
    },
    rotateKeys(keys) {
      issuer.keys = keys;
      handle = createProviderHandler(issuer.url, keys, scope);
    },
    /** Returns a token with the issuer's default claims, overridden by `claims`. */
    signToken(claims, { privateKey, kid, alg } = issuer.keys[0]) {
      const defaultClaims = {
        iss: issuer.url,
        sub: "user",
        exp: Math.floor(Date.now() / 1000) + 3600,
      };
      return new SignJWT({ ...defaultClaims, ...claims })
        .setProtectedHeader({ alg, kid })
        .sign(privateKey);
    },
  };
  issuer.rotateKeys([await generateSigningKey("first")]);
  return issuer;
}

/**
 * Logs in and consents as a browser would, and returns the parameters that the client is called
 * back with.
 */
export async function logIn(authorizationUrl, login) {
  const cookies = new Map();
  let url = authorizationUrl;
  let body = undefined;
  while (url.origin === authorizationUrl.origin) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, {
      method: body ? "POST" : "GET",
      body,
      headers,
      redirect: "manual",
    });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    const page = await response.text();
    const location = response.headers.get("location");
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    if (!location && !prompt) {
      throw new Error(`the issuer responded with ${response.status}: ${page}`);
    }
    [url, body] = location
      ? [new URL(location, url)]
      : [url, new URLSearchParams({ prompt, login, password: "any" })];
  }
  return url.searchParams;
}
