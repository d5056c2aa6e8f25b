// Fails if the top-level modules of a host crate import each other in a cycle, or if two types in
// the host have the same name.

import { existsSync, globSync, readFileSync } from "node:fs";
import { join, relative, sep } from "node:path";

const root = join(import.meta.dirname, "..");
const sourceDirectories = globSync(["host/*/src", "host/cli"], { cwd: root }).map((path) => join(root, path));

/** Returns a file's code, without comments and without its test module. */
function readCode(path) {
  const [code] = readFileSync(path, "utf8").split(/^#\[cfg\(test\)\]\nmod \w+ \{/m);
  return code.replaceAll(/^\s*\/\/.*$/gm, "");
}

function listSourceFiles(directory) {
  const isTest = (path) => /(^|\/)tests(\.rs|\/)/.test(path);
  return globSync("**/*.rs", { cwd: directory }).filter((path) => !isTest(path)).map((path) => join(directory, path));
}

/** Returns the first segment of each path that follows `prefix::` in `code`, also inside braces. */
function findFirstSegments(code, prefix) {
  const segments = [];
  for (const [, path] of code.matchAll(new RegExp(String.raw`(?<![\w:])${prefix}::(\w+|\{[^;]*\})`, "g"))) {
    let group = path.replace(/^\{(.*)\}$/s, "$1");
    while (/\{[^{}]*\}/.test(group)) group = group.replaceAll(/\{[^{}]*\}/g, "");
    segments.push(...group.split(",").map((item) => item.trim().split("::")[0]));
  }
  return segments.filter(Boolean);
}

/** Maps each top-level module to those that it imports. Items of the crate root belong to "crate". */
function buildImportGraph(directory) {
  const isModule = (name) => existsSync(join(directory, `${name}.rs`)) || existsSync(join(directory, name, "mod.rs"));
  const graph = new Map();
  for (const path of listSourceFiles(directory)) {
    const parts = relative(directory, path).replace(/(\/mod)?\.rs$/, "").split(sep);
    const code = readCode(path);
    const isRoot = ["lib", "main"].includes(parts[0]);
    const module = isRoot ? "crate" : parts[0];
    const names = isRoot
      ? [...code.matchAll(/\bmod (\w+);/g)].map(([, name]) => name)
      : [...findFirstSegments(code, "crate"), ...findFirstSegments(code, parts.map(() => "super").join("::"))];
    const imports = graph.getOrInsert(module, new Set());
    for (const name of names) imports.add(isModule(name) ? name : "crate");
    imports.delete(module);
  }
  return graph;
}

function findCycle(graph, path = ["crate"], finished = new Set()) {
  for (const next of graph.get(path.at(-1)) ?? []) {
    if (path.includes(next)) return [...path.slice(path.indexOf(next)), next];
    const cycle = finished.has(next) ? undefined : findCycle(graph, [...path, next], finished);
    if (cycle) return cycle;
  }
  finished.add(path.at(-1));
}

const errors = [];
const filesByTypeName = new Map();
for (const directory of sourceDirectories) {
  const cycle = findCycle(buildImportGraph(directory));
  if (cycle) errors.push(`${relative(root, directory)}: import cycle ${cycle.join(" -> ")}`);
  for (const path of listSourceFiles(directory)) {
    const declaration = /^(?:\s*(?:pub\S* )?(?:struct|enum|trait)|(?:pub\S* )?type) (\w+)/gm;
    for (const [, name] of readCode(path).matchAll(declaration)) {
      filesByTypeName.getOrInsert(name, new Set()).add(relative(root, path));
    }
  }
}
for (const [name, files] of filesByTypeName) {
  if (files.size > 1) errors.push(`the type name ${name} is declared in ${[...files].join(" and ")}; rename one`);
}
for (const error of errors) console.error(error);
process.exitCode = errors.length > 0 ? 1 : 0;
