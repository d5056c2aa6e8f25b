// In each language, from `new` through `build` to a call and a view, in a directory outside the
// checkout.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";

import {
  REPOSITORY_ROOT,
  WASMPANE_BINARY,
  createTempDir,
  getResultText,
  runCommand,
  runWasmpane,
  startServer,
  writeFiles,
} from "../support/index.mjs";

const env = {
  PATH: dirname(WASMPANE_BINARY) + delimiter + process.env.PATH,
  // Kept between runs, since the Rust SDK's dependencies take minutes to compile.
  CARGO_TARGET_DIR: join(REPOSITORY_ROOT, "target/templates"),
};

const TEMPLATES = {
  html: {
    call: ["show_chart", { title: "Moons", bars: [] }],
    expectedResult: { title: "Moons", bars: [] },
    testCommand: ["sh", "test.sh"],
    syntaxError: ["app.json", ",", /app\.json/],
  },
  c: {
    call: ["dice_odds", { dice: 1 }],
    expectedResult: {
      title: "Ways to roll each sum with 1d6",
      bars: [..."123456"].map((label) => ({ label, value: 1 })),
    },
    testCommand: ["sh", "test.sh"],
    syntaxError: [
      "app.c",
      "nonsense wrong;",
      /app\.c:\d+:\d+: error: unknown type name 'nonsense'/,
    ],
  },
  python: {
    call: ["count_words", { text: "Tea, tea and toast", top: 1 }],
    expectedResult: { title: "4 words", bars: [{ label: "tea", value: 2 }] },
    testCommand: ["pytest"],
    syntaxError: ["app.py", "nonsense", /File "app\.py", line \d+[^]*NameError/],
  },
  ts: {
    call: ["greet", { name: "Zoë" }],
    expectedResult: { message: "Hello, Zoë!", letters: 3 },
    testCommand: ["npm", "test"],
    syntaxError: ["src/app.ts", 'import "node:fs";', /node:fs is part of Node[^]*src\/app\.ts:\d+/],
  },
  rust: {
    call: ["greet", { name: "Ada" }],
    expectedResult: { message: "Hello, Ada!", count: 1 },
    testCommand: ["cargo", "test", "--release"],
    syntaxError: ["src/lib.rs", "nonsense", /src\/lib\.rs:\d+/],
  },
};

async function createProject(language) {
  const parent = join(createTempDir(), "my projects");
  await runWasmpane(["new", join(parent, "my-app"), "--lang", language]);
  return join(parent, "my-app");
}

for (const [language, { call, expectedResult, testCommand, syntaxError }] of Object.entries(
  TEMPLATES,
)) {
  test(language, async (t) => {
    const cwd = await createProject(language);
    const component = join(cwd, "my-app.wasm");
    // Shared with `build`, whose check has compiled the app already. Each language has its own,
    // because an app is not served while its name has data under another source.
    const dataArgs = ["--data-dir", createTempDir()];
    // A new release of a crate must not decide whether this passes.
    if (language === "rust") {
      copyFileSync(join(REPOSITORY_ROOT, "Cargo.lock"), join(cwd, "Cargo.lock"));
    }

    await t.test("a clone, which lacks the SDK, builds with no finding", async () => {
      rmSync(join(cwd, ".wasmpane"), { recursive: true });
      assert.match(
        (await runWasmpane(["build", ...dataArgs], { cwd, env })).stdout,
        /my-app\.wasm: ok/,
      );
    });

    await t.test("the tool works, and its view is one document", async () => {
      await using server = await startServer({ apps: [component], args: dataArgs });
      assert.deepEqual((await server.call(...call)).structuredContent, expectedResult);
      const [tool] = await server.listTools();
      const { mimeType, text } = await server.read(tool._meta.ui.resourceUri);
      assert.equal(mimeType, "text/html;profile=mcp-app");
      assert.match(text, /ui\/initialize/);
      assert.doesNotMatch(text, /<script[^>]* src=/);
    });

    await t.test("its view runs in a browser, with no error and nothing blocked", async () => {
      const [tool, input] = call;
      const args = [
        "call",
        component,
        tool,
        JSON.stringify(input),
        "--screenshot",
        "view.png",
        ...dataArgs,
      ];
      assert.doesNotMatch((await runWasmpane(args, { cwd })).stderr, /WARN/);
    });

    await t.test("its own test passes", () =>
      runCommand(testCommand[0], testCommand.slice(1), { cwd, env }),
    );

    await t.test("an error is reported with its location, and the last build stays", async () => {
      const [file, line, expectedError] = syntaxError;
      const before = readFileSync(component);
      writeFiles(cwd, { [file]: `${readFileSync(join(cwd, file))}\n${line}\n` });
      await assert.rejects(runWasmpane(["build"], { cwd, env }), expectedError);
      assert.ok(readFileSync(component).equals(before));
    });
  });
}

test("a missing tool gets the command that installs it", async () => {
  const commands = {
    rust: /rustup/,
    python: /install python/,
    c: /install python/,
    ts: /nvm install 26/,
  };
  const emptyPathEnv = { PATH: createTempDir(), XDG_CACHE_HOME: createTempDir() };
  for (const [language, command] of Object.entries(commands)) {
    const { stderr } = await runWasmpane(["build", await createProject(language)], {
      env: emptyPathEnv,
      check: false,
    });
    assert.match(stderr, /is not on the PATH; install it with: /);
    assert.match(stderr, command);
  }
});

test("a Python without pip gets the command that installs it", async () => {
  const venv = createTempDir();
  await runCommand("python3", ["-m", "venv", "--without-pip", venv]);
  const env = { PATH: join(venv, "bin"), XDG_CACHE_HOME: createTempDir() };
  await assert.rejects(
    runWasmpane(["build", await createProject("python")], { env }),
    /needs pip.*install it with: .*install/,
  );
});

test("a project in plain JavaScript builds, and its errors have hints", async () => {
  const manifest = {
    type: "module",
    main: "app.js",
    dependencies: { wasmpane: "file:.wasmpane/guests/typescript" },
  };
  const cwd = writeFiles(join(createTempDir(), "plain"), {
    "package.json": manifest,
    "app.js":
      'import { App } from "wasmpane"; export default new App().tool("hello", {}, () => "Hello");',
  });
  await runWasmpane(["build", "--no-check"], { cwd });
  await using server = await startServer({ apps: [join(cwd, "plain.wasm")] });
  assert.equal(getResultText(await server.call("hello")), "Hello");

  const validSource = readFileSync(join(cwd, "app.js"), "utf8");
  for (const [source, expectedHint] of [
    [`import "left-pad"; ${validSource}`, /add this one with `npm install`/],
    [`await 1; ${validSource}`, /move the `await` into a handler/],
    [validSource.replace("{}", '{ input: { a: { "~standard": {} } } }'), /wrap its fields/],
  ]) {
    await assert.rejects(
      runWasmpane(["build"], { cwd: writeFiles(cwd, { "app.js": source }) }),
      expectedHint,
    );
  }

  writeFiles(cwd, {
    "app.js": validSource,
    "package.json": { ...manifest, wasmpane: { engine: "starlingmonkey" } },
  });
  await assert.rejects(
    runWasmpane(["build"], { cwd }),
    /install it with: npm install -DE @bytecodealliance\/componentize-js@/,
  );
});

test("a build fails on what clients would break, except with --no-check", async () => {
  const cwd = writeFiles(await createProject("html"), { "view.html": '<img src="logo.png">' });
  await assert.rejects(runWasmpane(["build"], { cwd }), /"logo\.png" can never load/);
  await runWasmpane(["build", "--no-check"], { cwd });
});

test("`new` rejects existing files and bad names, and `build` a non-project", async () => {
  const cwd = createTempDir({ "taken/notes.txt": "mine" });
  await assert.rejects(
    runWasmpane(["new", "taken", "--lang", "c"], { cwd }),
    /already holds files/,
  );
  await assert.rejects(
    runWasmpane(["new", "1st", "--lang", "c"], { cwd }),
    /must start with a letter/,
  );
  await assert.rejects(
    runWasmpane(["build", "taken"], { cwd }),
    /is not a project.*`wasmpane new`/,
  );
});
