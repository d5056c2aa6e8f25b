// `performance`, counted from the instance's start. The engine's own counts from a moment of the
// build.

import { loading } from "./loop.ts";

const engine = globalThis.performance;

/** Returns 0 during the build, so that a top-level reading is never later than a handler's. */
const now = (): number => (loading ? 0 : engine.timeOrigin + engine.now());

export const performance = {
  now,
  get timeOrigin(): number {
    return Date.now() - now();
  },
};
