// A guest reaches the origins that it declares and is granted, and nothing else.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { createTempDir, runCommand } from "../support/index.mjs";
import { expectFailure, expectSuccess, startAppServer } from "./apps.mjs";
import { startMockSite } from "./mock-site.mjs";

const granted = await startMockSite();
const alsoGranted = await startMockSite();
const forbidden = await startMockSite();
const buildHttpGrant = (...origins) => `allow.http = ${JSON.stringify(origins)}`;
const exactGrantServer = await startAppServer(
  "rogue",
  `${buildHttpGrant(granted.origin, alsoGranted.origin)}\nlimits.reply = "1MiB"`,
);
const wildcardGrantServer = await startAppServer("rogue", buildHttpGrant("*"));
const buildRedirectUrl = (to, status = 302) =>
  `${granted.origin}/redirect?status=${status}&to=${encodeURIComponent(to)}`;

after(() => {
  for (const mockSite of [granted, alsoGranted, forbidden]) mockSite[Symbol.dispose]();
});

for (const tool of ["send", "send_wasi"]) {
  test(`${tool}: a granted origin responds, over a reused connection`, async () => {
    const url = `${granted.origin}/`;
    assert.equal(
      await expectSuccess(exactGrantServer.call(tool, { url, body: "a body" })),
      "200 a body",
    );
    const before = granted.connections;
    for (let call = 0; call < 10; call++) {
      assert.equal(await expectSuccess(exactGrantServer.call(tool, { url })), "200 hello");
    }
    assert.ok(granted.connections - before < 10);
  });

  test(`${tool}: an origin that is not granted is denied`, async () => {
    assert.match(
      await expectFailure(exactGrantServer.call(tool, { url: `${forbidden.origin}/` })),
      /not granted|HttpRequestDenied/,
    );
    assert.equal(forbidden.connections, 0);
  });

  test(`${tool}: a wildcard grants no loopback address, by IP or by name`, async () => {
    for (const host of ["127.0.0.1", "localhost"]) {
      const url = `http://${host}:${forbidden.port}/`;
      assert.match(
        await expectFailure(wildcardGrantServer.call(tool, { url })),
        /loopback or private|HttpRequestDenied/,
      );
    }
    assert.equal(forbidden.connections, 0);
  });

  test(`${tool}: a response is bounded`, async () => {
    assert.match(
      await expectFailure(exactGrantServer.call(tool, { url: `${granted.origin}/large` })),
      /limits\.reply|[Ss]ize/,
    );
  });
}

test("a fetch's host buffers count as the app's memory until the fetch ends", async () => {
  await using lowMemoryServer = await startAppServer(
    "rogue",
    `${buildHttpGrant(granted.origin)}\nlimits.memory = "3MiB"`,
  );
  assert.match(
    await expectFailure(lowMemoryServer.call("send", { url: `${granted.origin}/large` })),
    /exceed the app's memory limit/,
  );

  const body = "x".repeat(200_000);
  await using warmServer = await startAppServer(
    "rogue",
    `${buildHttpGrant(granted.origin)}\nlimits.memory = "8MiB"`,
  );
  for (let call = 0; call < 30; call++) {
    await expectSuccess(warmServer.call("send", { url: granted.origin, body }));
  }
});

test("a denial names the missing grant in the result and in the log", async () => {
  const line = `allow.http = ["${forbidden.origin}"] under [apps.rogue]`;
  assert.ok(
    (
      await expectFailure(
        exactGrantServer.call("send", { url: `${forbidden.origin}/?key=private` }),
      )
    ).includes(line),
  );
  await exactGrantServer.process.waitUntil(() => exactGrantServer.log.includes(line));
  assert.doesNotMatch(exactGrantServer.log, /key=private/);
});

test("an origin that is granted but not declared is denied", async () => {
  const httpGrant = buildHttpGrant(granted.origin, forbidden.origin);
  const lines = `${httpGrant}\nsettings.origin = "${granted.origin}"`;
  await using server = await startAppServer("rogue", lines);
  await expectSuccess(server.call("send", { url: granted.origin }));
  assert.match(await expectFailure(server.call("send", { url: forbidden.origin })), /not declared/);
  assert.equal(forbidden.connections, 0);
});

test("every hop of a redirect is checked", async () => {
  assert.equal(
    await expectSuccess(
      exactGrantServer.call("send", {
        url: buildRedirectUrl(buildRedirectUrl(alsoGranted.origin)),
      }),
    ),
    "200 hello",
  );
  assert.match(
    await expectFailure(
      exactGrantServer.call("send", { url: buildRedirectUrl(buildRedirectUrl(forbidden.origin)) }),
    ),
    /not granted/,
  );
  assert.equal(
    await expectSuccess(
      exactGrantServer.call("send_wasi", { url: buildRedirectUrl(forbidden.origin) }),
    ),
    "302 ",
  );
  assert.match(
    await expectFailure(exactGrantServer.call("send", { url: `${granted.origin}/loop` })),
    /redirects/,
  );
  assert.equal(forbidden.connections, 0);
});

test("a cross-origin redirect drops credentials, and keeps a body only on 307", async () => {
  const headers = { authorization: "Bearer x", cookie: "a=b" };
  for (const [status, method, body] of [
    [303, "GET", ""],
    [307, "POST", "data"],
  ]) {
    await expectSuccess(
      exactGrantServer.call("send", {
        url: buildRedirectUrl(alsoGranted.origin, status),
        method: "POST",
        headers,
        body: "data",
      }),
    );
    assert.equal(granted.requests.at(-1).headers.authorization, "Bearer x");
    const last = alsoGranted.requests.at(-1);
    assert.deepEqual(
      [last.method, last.body, last.headers.authorization, last.headers.cookie],
      [method, body, undefined, undefined],
    );
  }
});

test("a guest cannot set the Host header, inject a header or open a tunnel", async () => {
  const url = granted.origin;
  await expectSuccess(
    exactGrantServer.call("send", {
      url,
      headers: { Host: "other.example", "content-length": "9" },
    }),
  );
  assert.equal(granted.requests.at(-1).headers.host, `127.0.0.1:${granted.port}`);
  assert.match(
    await expectFailure(exactGrantServer.call("send", { url, headers: { a: "b\r\nc: d" } })),
    /not valid/,
  );
  assert.match(
    await expectFailure(exactGrantServer.call("send", { url, method: "CONNECT" })),
    /never allowed/,
  );
});

test("sockets are denied whatever is granted", async () => {
  const before = granted.connections;
  assert.equal(await expectSuccess(exactGrantServer.call("connect", { port: granted.port })), "[]");
  await exactGrantServer.waitForLog(/sockets cannot be granted/);
  assert.equal(granted.connections, before);
});

test("the system's proxy is used, and gives no access to loopback", async () => {
  using proxy = await startMockSite();
  const env = { HTTP_PROXY: proxy.origin, http_proxy: proxy.origin, NO_PROXY: "", no_proxy: "" };
  // Only the proxy sees this name: with `allow.private`, the host does not resolve it.
  const origin = "http://service.test";
  const lines = `${buildHttpGrant("*")}\nallow.private = ["${origin}"]`;
  await using server = await startAppServer("rogue", lines, { env });
  await expectSuccess(server.call("send", { url: `${origin}/through` }));
  assert.match(
    await expectFailure(server.call("send", { url: `http://localhost:${forbidden.port}` })),
    /loopback or private/,
  );
  assert.deepEqual(
    proxy.requests.map(({ url }) => url),
    [`${origin}/through`],
  );
});

test("TLS certificates are checked against the system's trust store", async () => {
  const cwd = createTempDir();
  async function startTlsSite(name) {
    const options = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    const certificateOptions =
      "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    const output = `-subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
    await runCommand("openssl", `${options} ${certificateOptions} ${output}`.split(" "), { cwd });
    return startMockSite({
      key: readFileSync(join(cwd, `${name}.key`)),
      cert: readFileSync(join(cwd, `${name}.pem`)),
    });
  }
  using trusted = await startTlsSite("trusted");
  using unknown = await startTlsSite("unknown");
  const env = { SSL_CERT_FILE: join(cwd, "trusted.pem") };
  await using server = await startAppServer(
    "rogue",
    buildHttpGrant(trusted.origin, unknown.origin),
    { env },
  );
  assert.equal(await expectSuccess(server.call("send", { url: trusted.origin })), "200 hello");
  assert.match(await expectFailure(server.call("send", { url: unknown.origin })), /certificate/);
});
