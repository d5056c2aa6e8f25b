// A Python build runs the app's top-level code, which must not see the author's secrets.

import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { createTempDir, runWasmpane, writeFiles } from "../support/index.mjs";

// The app reports what it can read by failing, which saves the time that a snapshot takes.
const SOURCE = `
import json, os, wasmpane

files = {}
for mount in ["/0", "/1", "/2", "/3"]:
    for directory, _, names in os.walk(mount):
        for name in names:
            with open(f"{directory}/{name}", errors="replace") as file:
                files[f"{directory}/{name}"] = file.read()
marker = "CANARY" + "-VALUE"
report = {
    "leaks": [name for name, text in (files | dict(os.environ)).items() if marker in text],
    "project": sorted(name[3:] for name in files if name.startswith("/0/")),
}
raise FileNotFoundError("report: " + json.dumps(report))
`;
const SECRET = "CANARY-VALUE";

test("top-level code can read the project's sources, but no secret", async () => {
  const parent = createTempDir({ "outside.txt": SECRET });
  const sources = {
    "app.py": SOURCE,
    "credentials.py": "",
    "data/table.csv": "1,2",
    "dist/view.html": "<p>",
    "secret/__init__.py": "",
  };
  const secretPaths = [
    ".env",
    ".env.local",
    ".git/config",
    "config/.env",
    "config/production.env",
    "config/secrets.toml",
    "credentials.json",
    "tls.key",
    "wasmpane.toml",
  ];
  const project = writeFiles(join(parent, "leaky"), {
    ...sources,
    ...Object.fromEntries(secretPaths.map((path) => [path, SECRET])),
    id_ed25519: `-----BEGIN OPENSSH PRIVATE KEY-----\n${SECRET}`,
  });
  symlinkSync(".env", join(project, "settings.txt"));
  symlinkSync("../outside.txt", join(project, "outside.txt"));
  symlinkSync("data/table.csv", join(project, "table.csv"));
  symlinkSync("..", join(project, "data/cycle"));

  const { stderr } = await runWasmpane(["build", project], {
    check: false,
    env: { API_KEY: SECRET },
  });
  const [, report] = stderr.match(/report: (\{.*\})/) ?? assert.fail(stderr);
  assert.deepEqual(JSON.parse(report), {
    leaks: [],
    project: [...Object.keys(sources), "table.csv"],
  });
  assert.match(stderr, /A build cannot read hidden files/);
});
