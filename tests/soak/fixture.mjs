// The server that is soaked, with its clients and the site that its apps reach.

import { readFileSync } from "node:fs";

import { NO_PROXY_ENV, PROBE_VERSIONS, buildAppConfig } from "../sandbox/apps.mjs";
import { startMockSite } from "../sandbox/mock-site.mjs";
import { LEGACY_VERSION, packApp, startServer } from "../support/index.mjs";

export const NOTE = "a note";

/**
 * Returns the text of wasmpane.toml. Reloads alternately grant and revoke `rogue`'s access to the
 * site.
 */
export function buildConfig(remote, isRogueGranted) {
  const grant = `allow.http = ["${remote.origin}"]`;
  return `[server]
    session_idle = "1m"
    [limits]
    time = "2m"
    idle = "5s"
    [apps.probe]
    path = "probe.wasm"
    ${grant}
    allow.dirs = [{ host = "shared", guest = "/data" }]
    limits.memory = "48MiB"
    ${buildAppConfig("rogue", isRogueGranted ? grant : "")}
    ${buildAppConfig("talker")}
    ${buildAppConfig("generated")}
    ${buildAppConfig("echo", "", "echo-rust")}
    ${buildAppConfig("brief", 'prefix = true\nlimits.time = "5s"', "probe")}`;
}

export async function createSoakFixture() {
  const remote = await startMockSite();
  const server = await startServer({
    apps: ["more"],
    config: buildConfig(remote, false),
    files: { "probe.wasm": PROBE_VERSIONS[0].bytes, "shared/note": NOTE, "more/.keep": "" },
    args: ["--allow-anonymous"],
    env: NO_PROXY_ENV,
  });
  const anonymous = await server.connect({ headers: { "x-forwarded-for": "192.0.2.1" } });
  const legacy = await server.connect({ version: LEGACY_VERSION });
  const probe = await server.connect({ path: "/apps/probe/mcp" });
  return {
    server,
    remote,
    probe,
    anonymous,
    legacy,
    spare: readFileSync(
      await packApp("spare", { tools: [{ name: "spare", inputSchema: { type: "object" } }] }),
    ),
    sums: new Set(),
    async [Symbol.asyncDispose]() {
      remote[Symbol.dispose]();
      await server.stop("SIGKILL");
    },
  };
}
