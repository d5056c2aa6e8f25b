// The soak's mix, for just long enough to try each part of it.

import { test } from "node:test";

import { createSoakFixture } from "./fixture.mjs";
import { SoakRunner } from "./runner.mjs";

test("load with reloads, traps, cancellations and disconnects gets no wrong reply", async () => {
  await using fixture = await createSoakFixture();
  const soak = new SoakRunner(fixture);
  await soak.run(200, () => soak.hasAttemptedAll);
  await soak.verifyAndStop();
});
