// The JavaScript engines that can run an app, and how each makes a component of a bundle.

import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { resolveSdkPath } from "./bundle.js";

const WIT_PATH = resolveSdkPath("../../wit/app.wit");
const STARLINGMONKEY_PACKAGE = "@bytecodealliance/componentize-js@0.23.0";

/**
 * @typedef {object} EngineConfig
 * @property {string} main The module that holds the component's exports.
 * @property {Record<string, boolean>} syntax What esbuild must rewrite (false) or keep (true).
 * @property {(bundle: string, workDirectory: string) => Promise<Uint8Array>} componentize
 *   Builds the component from the bundle's path, with temporary files in `workDirectory`.
 */

/** @type {Map<string, EngineConfig>} */
export const ENGINES = new Map([
  [
    "quickjs",
    {
      main: resolveSdkPath("quickjs/main.ts"),
      // See quickjs/promise.ts.
      syntax: { "async-await": false, "async-generator": false, "for-await": false },
      async componentize(bundle, workDirectory) {
        const { componentize } = await import("componentize-qjs");
        const witPath = join(workDirectory, "quickjs.wit");
        const appWit = await readFile(WIT_PATH, "utf8");
        const platformWit = await readFile(resolveSdkPath("quickjs/platform.wit"), "utf8");
        await writeFile(witPath, appWit + platformWit);
        const { component } = await componentize({
          witPath,
          world: "quickjs",
          jsSource: await readFile(bundle, "utf8"),
          jsPath: bundle,
          moduleRoot: workDirectory,
          sync: true,
        });
        return component;
      },
    },
  ],
  [
    "starlingmonkey",
    {
      main: resolveSdkPath("starlingmonkey/main.ts"),
      syntax: /** @type {EngineConfig['syntax']} */ ({ using: false }),
      async componentize(sourcePath) {
        const { componentize } = await import("@bytecodealliance/componentize-js").catch(
          (cause) => {
            throw new Error(
              `this engine is not installed; ` +
                `install it with: npm install -DE ${STARLINGMONKEY_PACKAGE}`,
              {
                cause,
              },
            );
          },
        );
        // Given a path, it would read through a WASI shim that has no access to files.
        const options = {
          sourcePath,
          witWorld: await readFile(WIT_PATH, "utf8"),
          worldName: "full-app",
        };
        return (await componentize({ ...options, disableFeatures: ["fetch-event"] })).component;
      },
    },
  ],
]);
