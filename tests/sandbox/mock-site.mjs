// A web server on loopback, which guests are granted or denied.

import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";

function writeResponse(url, body, response) {
  const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
  const sendRedirect = (location) =>
    response.writeHead(Number(searchParams.get("status") ?? 302), { location }).end();
  if (pathname === "/redirect") sendRedirect(searchParams.get("to"));
  else if (pathname === "/loop") sendRedirect("/loop");
  else if (pathname === "/large") response.end(Buffer.alloc(2 << 20, "x"));
  else if (pathname === "/stall") response.write("the start of a body");
  else response.end(body || "hello");
}

/**
 * Starts a site, which records its `requests`, `connections` and `stalled` responses. `tls` has a
 * key and a cert.
 */
export async function startMockSite(tls) {
  const observed = { requests: [], stalled: [], connections: 0 };
  const server = (tls ? createTlsServer(tls) : createServer()).on(
    "connection",
    () => observed.connections++,
  );
  server.on("request", async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request).catch(() => "");
    observed.requests.push({ method, url, headers, body });
    writeResponse(url, body, response);
    if (!response.writableEnded) observed.stalled.push(response);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const close = () => server.close().closeAllConnections();
  return Object.assign(observed, {
    port,
    origin: `${tls ? "https" : "http"}://127.0.0.1:${port}`,
    [Symbol.dispose]: close,
  });
}
