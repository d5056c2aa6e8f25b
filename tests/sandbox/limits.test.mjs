// A guest that exceeds a limit is terminated, the error names the limit, and the next call works.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { buildAppConfig, expectFailure, expectSuccess, startAppServer } from "./apps.mjs";
import { startMockSite } from "./mock-site.mjs";

const probe = await startAppServer("probe", 'limits = { memory = "96MiB", time = "2m" }');
const rogue = await startAppServer("rogue", 'limits.time = "2m"');
after(() => Promise.all([probe.stop(), rogue.stop()]));

for (const [tool, reason] of [
  ["grow", /memory limit of 96.0 MiB \(limits\.memory\)/],
  ["flood", /reply limit of 16.0 MiB \(limits\.reply\)/],
  ["recurse", /stack limit/],
  ["trap", /crashed \(trap: unreachable\)/],
]) {
  test(`${tool} is terminated, and its instance is dropped`, async () => {
    await expectSuccess(probe.call("count"));
    assert.match(await expectFailure(probe.call(tool)), reason);
    assert.equal(await expectSuccess(probe.call("count")), "1");
  });
}

test("the time limit terminates a guest that spins, sleeps or waits for HTTP", async () => {
  using slowSite = await startMockSite();
  await using server = await startAppServer(
    "probe",
    `limits.time = "2s"\nallow.http = ["${slowSite.origin}"]\n${buildAppConfig("rogue")}`,
  );
  const startTime = Date.now();
  const calls = [
    ["spin"],
    ["sleep", { ms: 3_600_000 }],
    ["fetch", { url: `${slowSite.origin}/stall` }],
  ];
  const terminations = calls.map(async (call) => {
    const reason = await expectFailure(server.call(...call));
    assert.match(reason, /time limit of 2s \(limits\.time\)/);
    assert.ok(Date.now() - startTime >= 2000, `${call[0]} was terminated before its limit`);
    return "terminated";
  });
  // The upper bound is a call of another app that sleeps for twice the limit. Unlike a timer in
  // this process, it is delayed whenever the server is.
  const referenceCall = expectSuccess(server.call("hold", { mib: 0, ms: 4000 }));
  const upperBound = referenceCall.then(() => "still running after 4 s");
  for (const termination of terminations) {
    assert.equal(await Promise.race([termination, upperBound]), "terminated");
  }
  await referenceCall;
  assert.equal(await expectSuccess(server.call("count")), "1");
});

test("a failed call is logged with its app, tool and backtrace", async () => {
  await probe.call("recurse");
  const [line] = await probe.waitForLog(/.*stack limit.*\n/);
  for (const part of [
    /app\W+probe/,
    /tool\W+recurse/,
    /probe::recurse::descend < probe::recurse::descend/,
  ]) {
    assert.match(line, part);
  }
});

test("a guest that exits ends only its own call", async () => {
  assert.match(await expectFailure(rogue.call("exit")), /exited with status 1/);
  await expectSuccess(rogue.call("increment"));
});

test("handles are bounded", async () => {
  assert.match(await expectFailure(rogue.call("handles")), /limit of 1024 handles/);
});

test("a handle cannot hold unbounded host memory", async () => {
  assert.equal(await expectSuccess(rogue.call("park")), "0");
});

test("empty blocks count towards the size of a reply", async () => {
  assert.match(await expectFailure(rogue.call("blocks", { count: 300_000 })), /limits\.reply/);
});

test("a result that is nested too deeply is an error", async () => {
  await expectSuccess(rogue.call("nest", { depth: 20 }));
  await expectFailure(rogue.call("nest", { depth: 2000 }));
});

test("a `_meta` with millions of values is an error", async () => {
  assert.equal((await rogue.call("annotate", { count: 100_000 }))._meta.values.length, 100_000);
  assert.match(await expectFailure(rogue.call("annotate", { count: 2_000_000 })), /invalid reply/);
});
