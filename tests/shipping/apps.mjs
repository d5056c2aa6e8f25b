// Small apps that report their version, and the commands that ship them.

import { packApp, runWasmpane } from "../support/index.mjs";
import { createCosignKey, createIsolatedDockerEnv, startRegistry } from "../support/registry.mjs";

export const DOCKER_ENV = createIsolatedDockerEnv();

/** Packs an app whose tool `version` returns `text`. */
export const packVersion = (text) =>
  packApp("app", {
    tools: [
      {
        name: "version",
        description: "Says which version this is.",
        inputSchema: { type: "object" },
        result: { content: [{ type: "text", text }] },
      },
    ],
  });

/** Pushes a file, and returns the reference that pins it. */
export async function pushApp(file, reference, options = { env: DOCKER_ENV }) {
  return (await runWasmpane(["push", file, reference], options)).stdout.trim();
}

/**
 * Creates a registry, two key pairs and two versions of an app. `buildReference` returns a
 * reference into that registry.
 */
export async function createSigningFixture() {
  const [registry, key, otherKey, versionOne, versionTwo] = await Promise.all([
    startRegistry(),
    createCosignKey(),
    createCosignKey(),
    packVersion("one"),
    packVersion("two"),
  ]);
  return {
    registry,
    buildReference: (name) => `oci://${registry.host}/${name}`,
    key,
    otherKey,
    versionOne,
    versionTwo,
  };
}
