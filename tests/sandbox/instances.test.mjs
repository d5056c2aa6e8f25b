// Who may reuse an instance, and for how long.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import {
  WASMPANE_BINARY,
  getAppPath,
  prepareServeArguments,
  runWasmpane,
  startProcess,
  startServer,
  waitUntil,
} from "../support/index.mjs";
import { StdioClient } from "../support/stdio.mjs";
import {
  buildAppConfig,
  createCachedDir,
  expectFailure,
  expectSuccess,
  startAppServer,
} from "./apps.mjs";
import { hasMappedCode } from "./usage.mjs";

async function getCallCounts(...clients) {
  const observed = [];
  for (const client of clients) observed.push(Number(await expectSuccess(client.call("count"))));
  return observed;
}

test("the local caller reuses its instance, and an anonymous one never does", async () => {
  await using local = await startAppServer("probe", "", { args: ["--allow-anonymous"] });
  const anonymous = await local.connect({ headers: { "x-forwarded-for": "192.0.2.1" } });
  assert.deepEqual(await getCallCounts(local, local, anonymous, anonymous, local), [1, 2, 1, 1, 3]);
  assert.match(
    await expectFailure(anonymous.call("get", { bucket: "user", key: "k" })),
    /anonymous/,
  );
});

test("with --fresh no caller reuses an instance", async () => {
  await using server = await startAppServer("probe", "", { args: ["--fresh"] });
  assert.deepEqual(await getCallCounts(server, server), [1, 1]);
});

test("two subjects share the app's bucket, but no instance and no user bucket", async () => {
  const dir = createCachedDir();
  const addKey = (subject) =>
    runWasmpane([
      "key",
      "add",
      "--tenant",
      "default",
      "--subject",
      subject,
      "--data-dir",
      join(dir, ".data"),
    ]);
  const keys = [await addKey("first"), await addKey("second")];
  await using server = await startAppServer("probe", "", { dir });
  const [first, second] = await Promise.all(
    keys.map(({ stdout }) => server.connect({ token: stdout.trim() })),
  );
  assert.deepEqual(await getCallCounts(first, first, second, first, second), [1, 2, 1, 3, 2]);

  for (const bucket of ["app", "user"]) {
    await expectSuccess(first.call("put", { bucket, key: "k", value: bucket }));
  }
  assert.equal(await expectSuccess(second.call("get", { bucket: "app", key: "k" })), "app");
  assert.match(
    await expectFailure(second.call("get", { bucket: "user", key: "k" })),
    /no such key/,
  );
});

test("two apps of one file share no instance", async () => {
  await using server = await startServer({
    dir: createCachedDir(),
    config: buildAppConfig("one", "", "probe") + buildAppConfig("two", "", "probe"),
  });
  const [one, two] = await Promise.all(
    ["one", "two"].map((name) => server.connect({ path: `/apps/${name}/mcp` })),
  );
  assert.deepEqual(await getCallCounts(one, one, two), [1, 2, 1]);
});

test("an idle app releases its instances and code, and reloads on the next call", async () => {
  await using server = await startAppServer("probe", 'limits.idle = "1s"');
  await waitUntil(async () => (await getCallCounts(server)) && hasMappedCode(server));
  await waitUntil(() => !hasMappedCode(server));
  assert.deepEqual(await getCallCounts(server), [1]);
});

test("apps run where there is too little address space for the pool", async () => {
  const shellArgs = ["-c", 'ulimit -v 8000000 && exec "$@"', "sh", WASMPANE_BINARY];
  await using process = startProcess("sh", [
    ...shellArgs,
    ...prepareServeArguments({ apps: [getAppPath("probe")] }),
    "--stdio",
  ]);
  const client = new StdioClient(process);
  await Promise.all(
    Array.from({ length: 32 }, () => expectSuccess(client.call("sleep", { ms: 100 }))),
  );
  assert.match(await expectFailure(client.call("grow")), /limits\.memory/);
  assert.match(process.stderr, /too little address space/);
});
