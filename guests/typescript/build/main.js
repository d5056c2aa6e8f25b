// Builds the project in a directory into a component: `node main.js PROJECT OUTPUT`.
// `wasmpane build` runs this.

import { mkdir, readFile, realpath, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { bundleApp } from "./bundle.js";
import { ENGINES } from "./engines.js";

/**
 * Hints for the errors where esbuild's own advice does not apply to an app.
 * @type {[RegExp, string][]}
 */
const ERROR_HINTS = [
  [
    /Could not resolve "[^.]/,
    "An app holds all its packages, so none can be external; add this one with `npm install`.",
  ],
  [
    /Top-level await/,
    "The top level runs during the build, and cannot wait; move the `await` into a handler.",
  ],
];

/**
 * @param {string} projectDirectory
 * @param {string} output
 */
async function buildProject(projectDirectory, output) {
  const project = await realpath(projectDirectory);
  /** @type {{main?: string, wasmpane?: {engine?: string}}} */
  const manifest = JSON.parse(
    new TextDecoder().decode(await readFile(join(project, "package.json"))),
  );
  if (!manifest.main)
    throw new Error('package.json needs "main": the module whose default export is the App');
  const name = manifest.wasmpane?.engine ?? "quickjs";
  const engine = ENGINES.get(name);
  if (!engine)
    throw new Error(
      `package.json names the engine "${name}"; use ${[...ENGINES.keys()].join(" or ")}`,
    );

  // The bundle is kept, because stack traces refer to its lines.
  const workDirectory = join(project, ".wasmpane", name);
  const outfile = join(workDirectory, "bundle.js");
  await mkdir(workDirectory, { recursive: true });
  await bundleApp({ project, main: resolve(project, manifest.main), engine, outfile });
  await writeFile(output, await engine.componentize(outfile, workDirectory));
}

const [projectDirectory, output] = process.argv.slice(2);
await buildProject(projectDirectory, output).catch((/** @type {Error} */ error) => {
  // esbuild has printed its own errors, with their source lines.
  if (!("errors" in error)) console.error(error.message.replace(/^.*module evaluation: /, ""));
  for (const [pattern, hint] of ERROR_HINTS) if (pattern.test(error.message)) console.error(hint);
  process.exitCode = 1;
});
