// A real registry with token authentication, behind a loopback gateway that issues the tokens and
// injects failures. Repositories under `private/` need `REGISTRY_LOGIN`; the others are open.

import { X509Certificate, createPrivateKey } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request as sendRequest } from "node:http";
import { join } from "node:path";
import { after } from "node:test";

import { SignJWT } from "jose";

import { createTempDir, runCommand } from "../support/index.mjs";
import { REGISTRY_LOGIN, startRegistry } from "../support/registry.mjs";

const SERVICE_NAME = "test-registry";
export const ENCODED_LOGIN = btoa(`${REGISTRY_LOGIN.name}:${REGISTRY_LOGIN.password}`);

async function createTokenSigner() {
  const cwd = createTempDir();
  const options = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=tokens";
  await runCommand("openssl", `${options} -keyout key.pem -out cert.pem`.split(" "), { cwd });
  const certificatePath = join(cwd, "cert.pem");
  const x5c = [new X509Certificate(readFileSync(certificatePath)).raw.toString("base64")];
  const privateKey = createPrivateKey(readFileSync(join(cwd, "key.pem")));
  const signToken = (access) =>
    new SignJWT({ access, iss: SERVICE_NAME, aud: SERVICE_NAME })
      .setProtectedHeader({ alg: "ES256", x5c })
      .setExpirationTime("1h")
      .sign(privateKey);
  return { certificatePath, signToken };
}

/** Returns the `access` claim for a token request. */
function listGrantedAccess(url, headers) {
  const isSignedIn = headers.authorization === `Basic ${ENCODED_LOGIN}`;
  if (url.searchParams.get("service") !== SERVICE_NAME) return [];
  return url.searchParams
    .getAll("scope")
    .map((scope) => scope.split(":"))
    .map(([type, name, actions]) => ({ type, name, actions: actions.split(",") }))
    .filter(({ name }) => isSignedIn || !name.startsWith("private/"));
}

/**
 * Returns `{ host, intercept }`. If `intercept(url, request)` is set and returns
 * `{ status, headers, body }`, that is the response.
 */
export async function startTokenRegistry() {
  const { certificatePath, signToken } = await createTokenSigner();
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  after(() => server.close().closeAllConnections());
  const gateway = { host: `127.0.0.1:${server.address().port}`, intercept: undefined };
  const registry = await startRegistry({
    token: {
      realm: `http://${gateway.host}/token`,
      service: SERVICE_NAME,
      issuer: SERVICE_NAME,
      rootcertbundle: certificatePath,
    },
  });

  server.on("request", async (request, response) => {
    const { method, headers } = request;
    const url = new URL(request.url, `http://${gateway.host}`);
    const injected = gateway.intercept?.(url, request);
    if (injected) {
      response.writeHead(injected.status, injected.headers).end(injected.body);
    } else if (url.pathname === "/token") {
      response.end(JSON.stringify({ token: await signToken(listGrantedAccess(url, headers)) }));
    } else {
      const options = { method, headers, agent: false };
      const upstream = sendRequest(`http://${registry.host}${request.url}`, options, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
      );
      request.pipe(upstream.on("error", () => response.destroy()));
    }
  });
  return gateway;
}
