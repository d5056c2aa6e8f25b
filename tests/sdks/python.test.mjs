// What Python apps rely on beyond the table that all SDKs share. Each call gets a new instance.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import {
  createTempDir,
  getAppPath,
  getResultText,
  runWasmpane,
  startServer,
  writeFiles,
} from "../support/index.mjs";

const server = await startServer({
  apps: [getAppPath("platform-python")],
  args: ["--fresh"],
  capabilities: { elicitation: {} },
});

/** The modules to import, an expression, and its value. */
const FIRST_USE_CASES = {
  "a module": [["colorsys"], "colorsys.rgb_to_hsv(1, 0, 0)", "(0.0, 1.0, 1)"],
  "a module's own late import": [["email"], "email.message_from_string('A: b')['A']", "b"],
  "a module of a package that was loaded": [
    ["pathlib"],
    "pathlib.Path('/a b').as_uri()",
    "file:///a%20b",
  ],
  "a codec": [
    [],
    "('ł'.encode('cp1250'), 'é.fr'.encode('idna'))",
    String.raw`(b'\xb3', b'xn--9ca.fr')`,
  ],
  "a package's data": [
    ["datetime", "zoneinfo"],
    "datetime.datetime.fromtimestamp(0, zoneinfo.ZoneInfo('Asia/Tokyo'))",
    "1970-01-01 09:00:00+09:00",
  ],
  "a file beside a module": [
    ["certifi"],
    "open(certifi.__path__[0] + '/cacert.pem').read().count('BEGIN') > 9",
    "True",
  ],
  "a list of modules": [
    ["pkgutil", "markdown.extensions"],
    "'toc' in str(list(pkgutil.iter_modules(markdown.extensions.__path__)))",
    "True",
  ],
  "a walk of a package": [
    ["pathlib", "tzdata"],
    "[path.name for path in pathlib.Path(tzdata.__file__).parent.rglob('Osl*')]",
    "['Oslo']",
  ],
  "a plug-in": [
    ["markdown"],
    String.raw`'<table>' in markdown.markdown('a|b\n-|-', extensions=['tables'])`,
    "True",
  ],
  "a package's metadata": [
    ["importlib.metadata"],
    "importlib.metadata.metadata('PyYAML')['Name']",
    "PyYAML",
  ],
  "a package with optional native code": [
    ["yaml"],
    "yaml.safe_load('a: [1, é]')",
    "{'a': [1, 'é']}",
  ],
  "one that depends on such": [
    ["jinja2"],
    "jinja2.Template('{{ x|e }}').render(x='<b>')",
    "&lt;b&gt;",
  ],
  "an event loop in a plain handler": [
    ["asyncio"],
    "asyncio.run(asyncio.sleep(0.001, 'woke'))",
    "woke",
  ],
};

for (const [description, [modules, expression, value]] of Object.entries(FIRST_USE_CASES)) {
  test(`a handler can be the first to use ${description}`, async () => {
    assert.equal(getResultText(await server.call("evaluate", { modules, expression })), value);
  });
}

test("a module of the project is shipped only if the top level imports it", async () => {
  assert.match(
    getResultText(await server.call("private")),
    /No module named 'unshipped'; import it at the top/,
  );
});

test("a top-level random generator differs in each instance, unless seeded", async () => {
  const drawNumbers = async () => (await server.call("draw")).structuredContent.result;
  const first = await drawNumbers();
  const second = await drawNumbers();
  assert.notEqual(first[0], second[0]);
  assert.equal(first[1], second[1]);
  assert.ok(first[2] >= 0, "process time starts with the instance");
});

test("async handlers have timers and tasks, and a deadlock is an error", async () => {
  assert.deepEqual((await server.call("race")).structuredContent.result, [0, 100, 200]);
  assert.match(getResultText(await server.call("stall")), /nothing will finish/);
});

test("a task that fails, elicits or is cancelled ends the call as a handler does", async () => {
  assert.equal(getResultText(await server.call("group", { way: "fail" })), "in a group");
  assert.equal(Object.keys((await server.call("group", { way: "ask" })).inputRequests).length, 1);
  assert.match(getResultText(await server.call("group", { way: "cancel" })), /CancelledError/);
});

test("an unavailable feature is named in the error", async () => {
  const evaluateExpression = async (module, expression) =>
    getResultText(await server.call("evaluate", { modules: [module], expression }));
  assert.match(
    await evaluateExpression("requests", `requests.get('${server.url}')`),
    /no sockets; use wasmpane\.fetch/,
  );
  assert.match(await evaluateExpression("ctypes", "0"), /lacks this part of the standard library/);
  assert.match(
    await evaluateExpression("certifi", "open(certifi.__file__, 'w')"),
    /is part of the app/,
  );
});

test("a lone surrogate becomes U+FFFD", async () => {
  assert.equal(getResultText(await server.call("half", { way: "text" })), "Hi \ufffd");
  assert.equal(getResultText(await server.call("half", { way: "error" })), "Hi \ufffd");
  assert.deepEqual((await server.call("half", { way: "data" })).structuredContent, {
    text: "Hi \ufffd",
  });
});

test("a build says where packages go, and which of them have native code", async () => {
  const cwd = writeFiles(join(createTempDir(), "native"), {
    "app.py": "import wasmpane\nimport rpds",
    "pyproject.toml": 'project.dependencies = ["rpds-py"]',
  });
  const { stderr } = await runWasmpane(["build"], { cwd, check: false });
  assert.match(
    stderr,
    /"app\.py", line 2[^]*`dependencies` in pyproject\.toml[^]*native code in rpds_py\./,
  );
  assert.equal(stderr.match(/No module named/g).length, 1);
});
