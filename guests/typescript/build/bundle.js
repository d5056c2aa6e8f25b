// Bundles an app, its npm dependencies and its views into one module.

import { readFile } from "node:fs/promises";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

/** @param {string} path */
export const resolveSdkPath = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/**
 * @param {object} options
 * @param {string} options.project The project's directory.
 * @param {string} options.main The path of the app's main module.
 * @param {import('./engines.js').EngineConfig} options.engine
 * @param {string} options.outfile
 */
export async function bundleApp({ project, main, engine, outfile }) {
  await build({
    absWorkingDir: project,
    entryPoints: [engine.main],
    outfile,
    bundle: true,
    format: "esm",
    // The builds that packages offer for workers need neither Node nor a DOM.
    platform: "browser",
    conditions: ["worker", "module"],
    define: { "process.env.NODE_ENV": '"production"' },
    supported: engine.syntax,
    alias: { wasmpane: resolveSdkPath("src/index.ts") },
    external: ["wasi:*", "wasmpane:app/*"],
    logLevel: "warning",
    plugins: [createAppModulesPlugin(main), createViewsPlugin(project), rejectNodeModulesPlugin],
  });
}

/**
 * @param {string} main
 * @returns {import('esbuild').Plugin}
 */
const createAppModulesPlugin = (main) => ({
  name: "wasmpane",
  setup(build) {
    build.onResolve({ filter: /^wasmpane:main$/ }, () => ({ path: main }));
    build.onResolve({ filter: /^wasmpane:view-helper$/ }, () => ({
      path: resolveSdkPath("../view/wasmpane.js"),
      namespace: "text",
    }));
    build.onLoad({ filter: /./, namespace: "text" }, async ({ path }) => ({
      contents: await readFile(path),
      loader: "text",
    }));
  },
});

/**
 * @param {string} project
 * @returns {import('esbuild').Plugin}
 */
const createViewsPlugin = (project) => ({
  name: "views",
  setup(build) {
    build.onLoad({ filter: /\.html$/ }, async ({ path, suffix }) => ({
      contents: suffix === "?vite" ? await buildWithVite(project, path) : await readFile(path),
      loader: "text",
    }));
  },
});

/**
 * Builds a page with the project's own Vite and vite.config.
 * @param {string} project
 * @param {string} page
 */
async function buildWithVite(project, page) {
  const vite = await import(
    pathToFileURL(createRequire(join(project, "package.json")).resolve("vite")).href
  );
  const { config } =
    (await vite.loadConfigFromFile({ command: "build", mode: "production" }, undefined, project)) ??
    {};
  const overrides = {
    configFile: false,
    root: dirname(page),
    logLevel: "warn",
    build: { write: false, rollupOptions: { input: page } },
  };
  /** @type {{output: {fileName: string, source: string}[]}} */
  const { output } = await vite.build(vite.mergeConfig(config ?? {}, overrides));
  if (output.length > 1) {
    const files = output.map((file) => file.fileName).join(", ");
    throw new Error(
      `a view is one file, but Vite made ${files}; add vite-plugin-singlefile to vite.config`,
    );
  }
  return output[0].source;
}

/** @type {import('esbuild').Plugin} */
const rejectNodeModulesPlugin = {
  name: "sandbox",
  setup(build) {
    // A package may map the module away or provide a polyfill, so only what fails to resolve is an
    // error.
    build.onResolve(
      { filter: /^(node:)?[a-z_/]+$/ },
      async ({ path, importer, resolveDir, kind, pluginData }) => {
        if (!isBuiltin(path) || pluginData === "resolving" || kind !== "import-statement")
          return undefined;
        const { errors } = await build.resolve(path, {
          importer,
          resolveDir,
          kind,
          pluginData: "resolving",
        });
        if (errors.length === 0) return undefined;
        return {
          errors: [
            {
              text:
                `${path} is part of Node, which an app does not run on; ` +
                `use a package that works in a web worker`,
            },
          ],
        };
      },
    );
  },
};
