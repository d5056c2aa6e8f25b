// `make soak`: no reply may be wrong, and the server may use no more resources at the end than it
// did after warming up.

import assert from "node:assert/strict";
import { test } from "node:test";

import { readResourceUsage } from "../sandbox/usage.mjs";
import { createSoakFixture } from "./fixture.mjs";
import { SoakRunner } from "./runner.mjs";

const [minutes, rate] = process.argv.slice(2).map(Number);
assert.ok(
  minutes > 0 && rate > 0,
  "give the minutes and the actions a second, as in `make soak MINUTES=5 RATE=500`",
);

const PERIOD_COUNT = 6;
const SAMPLES_PER_PERIOD = 100;
/** The maximum growth from the second period to the last. */
const ALLOWED_GROWTH = { kilobytes: 15_000, descriptors: 10, threads: 10 };

/** Medians, since a call or a compilation causes a short spike. */
function computeMedians(samples) {
  const computeMedian = (key) =>
    samples.map((sample) => sample[key]).sort((a, b) => a - b)[samples.length >> 1];
  return Object.fromEntries(Object.keys(ALLOWED_GROWTH).map((key) => [key, computeMedian(key)]));
}

test(`${minutes} minutes of mixed load`, async () => {
  await using fixture = await createSoakFixture();
  const soak = new SoakRunner(fixture);
  const periods = [];
  const samples = [];
  function takeSample() {
    if (
      fixture.server.process.ended ||
      samples.push(readResourceUsage(fixture.server)) < SAMPLES_PER_PERIOD
    ) {
      return;
    }
    periods.push(computeMedians(samples.splice(0)));
    const passed = soak.passCounts.values().reduce((sum, count) => sum + count, 0);
    const totals = `${passed} passed, ${soak.failures.length} failed`;
    console.log(`period ${periods.length} of ${PERIOD_COUNT}: ${totals},`, periods.at(-1));
  }
  const sampler = setInterval(takeSample, (minutes * 60_000) / PERIOD_COUNT / SAMPLES_PER_PERIOD);
  await soak.run(rate, () => periods.length >= PERIOD_COUNT).finally(() => clearInterval(sampler));

  console.table(
    Object.fromEntries([...soak.passCounts].sort().map(([name, passed]) => [name, { passed }])),
  );
  await soak.verifyAndStop();
  const early = periods[1];
  const late = periods[PERIOD_COUNT - 1];
  for (const [key, allowedGrowth] of Object.entries(ALLOWED_GROWTH)) {
    assert.ok(
      late[key] <= early[key] + allowedGrowth,
      `${key} rose from ${early[key]} to ${late[key]}`,
    );
  }
});
