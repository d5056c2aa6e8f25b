// The binaries that make/install.mk installed, run outside the checkout.

import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import {
  HttpClient,
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  createTempDir,
  runCommand,
  sendHttpRequest,
  startProcess,
} from "../support/index.mjs";
import { StdioClient } from "../support/stdio.mjs";

for (const source of ["package", "git"]) {
  describe(`installed from ${source}`, () => {
    const installedBinary = join(createTempDir(), "wasmpane");
    copyFileSync(
      join(REPOSITORY_ROOT, "target/installed", source, "bin/wasmpane"),
      installedBinary,
    );

    test("`new` writes the same templates, SDKs and WIT as in the checkout", async () => {
      const expectedDir = createTempDir();
      const actualDir = createTempDir();
      for (const language of ["rust", "python", "ts", "c", "html"]) {
        await runCommand(WASMPANE_BINARY, ["new", language, "--lang", language], {
          cwd: expectedDir,
        });
        await runCommand(installedBinary, ["new", language, "--lang", language], {
          cwd: actualDir,
        });
      }
      await runCommand("diff", ["-r", expectedDir, actualDir]);
    });

    test("`serve` serves the output of `pack`", async () => {
      const cwd = createTempDir();
      await runCommand(installedBinary, ["new", "chart", "--lang", "html"], { cwd });
      await runCommand(installedBinary, ["pack", "chart"], { cwd });
      await using server = startProcess(installedBinary, ["serve", "--stdio", "chart.wasm"], {
        cwd,
      });
      const client = new StdioClient(server);
      const chart = { title: "Moons", bars: [{ label: "Mars", value: 2 }] };
      assert.deepEqual((await client.call("show_chart", chart)).structuredContent, chart);
      assert.match((await client.read("ui://chart/view")).text, /ui\/initialize/);
    });

    test("`dev` in an empty directory serves the preview and its example", async () => {
      await using devServer = startProcess(installedBinary, ["dev", "--port", "0"], {
        cwd: createTempDir(),
      });
      const [url] = await devServer.waitUntil(
        () => devServer.stdout.match(/http:\/\/\S+/),
        "the preview's address",
      );
      const [, script] = (await sendHttpRequest(url)).text.match(/<script[^>]* src="([^"]+)"/);
      assert.match(
        (await sendHttpRequest(new URL(script, url))).headers["content-type"],
        /javascript/,
      );
      const client = new HttpClient(new URL("mcp", url), {
        token: new URL(url).searchParams.get("token"),
      });
      const [tool] = await client.listTools();
      assert.match((await client.read(tool._meta.ui.resourceUri)).text, /ui\/initialize/);
    });
  });
}

test("bash completes commands and languages", async () => {
  const completionScript = `eval "$("$0" completions bash)"
    COMP_WORDS=(wasmpane "$@"); COMP_CWORD=$#
    _wasmpane wasmpane "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"; echo "\${COMPREPLY[@]}"`;
  const getCompletions = async (...words) =>
    (await runCommand("bash", ["-c", completionScript, WASMPANE_BINARY, ...words])).stdout.trim();
  assert.equal(await getCompletions("pu"), "push pull");
  assert.equal(await getCompletions("new", "--lang", "py"), "python");
});
