// `node --import wasmpane/register --test` lets tests import an app's TypeScript and views.

import { readFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { transformSync } from "esbuild";

/**
 * Returns the esbuild loader for `url`, or `undefined` if Node should load it.
 *
 * TypeScript goes through esbuild, as in a build, because Node's own type stripping rejects enums
 * and files under node_modules. A view is loaded as its source text: handlers never inspect it, and
 * Vite would slow tests down.
 * @param {URL} url
 * @returns {import('esbuild').Loader | undefined}
 */
function selectLoader({ pathname }) {
  if (pathname.endsWith(".html")) return "text";
  return /\.m?ts$/.test(pathname) ? "ts" : undefined;
}

registerHooks({
  load(url, context, nextLoad) {
    const fileUrl = new URL(url);
    const loader = selectLoader(fileUrl);
    if (!loader) return nextLoad(url, context);
    const { code } = transformSync(readFileSync(fileUrl), {
      loader,
      format: "esm",
      target: `node${process.versions.node}`,
      sourcefile: url,
      sourcemap: "inline",
    });
    return { format: "module", source: code, shortCircuit: true };
  },
});
process.setSourceMapsEnabled(true);
