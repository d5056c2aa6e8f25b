// Pages of other sites may call the server only if the operator lists their origin.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { launchBrowser } from "../support/browser.mjs";
import {
  LEGACY_VERSION,
  getStartupError,
  sendHttpRequest,
  startServer,
} from "../support/index.mjs";

const buildOriginsConfig = (...origins) => `server.origins = ${JSON.stringify(origins)}`;

test("in a browser, only a listed origin reads a challenge and opens a session", async (t) => {
  const site = createServer((_, response) => response.end("a page")).listen(0, "127.0.0.1");
  await once(site, "listening");
  t.after(() => site.close().closeAllConnections());
  const [listedOrigin, unlistedOrigin] = ["127.0.0.1", "localhost"].map(
    (host) => `http://${host}:${site.address().port}`,
  );
  await using server = await startServer({
    config: buildOriginsConfig(listedOrigin),
    env: { WASMPANE_TOKEN: "word" },
  });
  await using browser = await launchBrowser();
  const page = await browser.newPage();

  const params = {
    protocolVersion: LEGACY_VERSION,
    capabilities: {},
    clientInfo: { name: "page", version: "1" },
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params });
  const fetchHeader = async (url, body, token, name) => {
    const headers = {
      "content-type": "application/json",
      authorization: `Bearer ${token}`,
      "mcp-param-any": "1",
    };
    return (await fetch(url, { method: "POST", headers, body })).headers.get(name);
  };
  const fetchHeaderInPage = (token, name) =>
    page.evaluate(fetchHeader, server.url, body, token, name);

  await page.goto(listedOrigin, { timeout: 0 });
  assert.match(await fetchHeaderInPage("wrong", "www-authenticate"), /^Bearer/);
  assert.ok(await fetchHeaderInPage("word", "mcp-session-id"));
  await page.goto(unlistedOrigin, { timeout: 0 });
  await assert.rejects(fetchHeaderInPage("word", "mcp-session-id"), /Failed to fetch/);
});

test("an origin must match in scheme, host and port", async () => {
  await using server = await startServer({
    config: buildOriginsConfig("https://chat.example", "https://*.apps.example"),
  });
  const allowed = ["https://chat.example", "https://a.apps.example"];
  const rejected = [
    "http://chat.example",
    "https://chat.example:8443",
    "https://chat.example.org",
    "null",
  ];
  for (const origin of [...allowed, ...rejected]) {
    const preflight = await sendHttpRequest(server.url, { method: "OPTIONS", headers: { origin } });
    const call = await server.post(server.buildRequest("tools/list"), { headers: { origin } });
    assert.deepEqual(
      [preflight.status, call.status, call.headers["access-control-allow-origin"]],
      allowed.includes(origin) ? [204, 200, origin] : [403, 403, undefined],
      origin,
    );
  }
});

test("a listed origin does not bypass the Host check", async () => {
  await using server = await startServer({ config: buildOriginsConfig("https://chat.example") });
  const headers = { origin: "https://chat.example", host: "chat.example" };
  assert.equal((await server.post(server.buildRequest("tools/list"), { headers })).status, 403);
});

test("the wildcard origin is rejected", async () => {
  assert.match(
    await getStartupError({ config: buildOriginsConfig("*") }),
    /server\.origins.*name each origin/s,
  );
});
