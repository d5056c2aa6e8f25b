// Runs the actions and the reloads against one server, and records the results.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { expectSuccess } from "../sandbox/apps.mjs";
import { ACTIONS } from "./actions.mjs";
import { RELOADS } from "./reloads.mjs";

/** A machine that cannot keep the rate gets a lower one, and not a growing backlog. */
const MAX_IN_FLIGHT = 16;
const ACTIONS_PER_RELOAD = 200;
/**
 * A prime larger than the length of `WEIGHTED_ACTIONS`, so that stepping by it visits every entry
 * in a shuffled order.
 */
const STRIDE = 7919;
/**
 * A panic or an error of the host's own. A guest's lines start with a time, and its errors say
 * "again".
 */
const HOST_ERROR_PATTERN = /^thread .* panicked.*|^\S+ ERROR (?!again).*/gm;

const WEIGHTED_ACTIONS = Object.entries(ACTIONS).flatMap(([name, [weight, action]]) =>
  Array(weight).fill([name, action]),
);

export class SoakRunner {
  /** The number of successes of each action and reload. */
  passCounts = new Map();
  /** One message for each failure. */
  failures = [];
  #inFlight = new Set();

  constructor(fixture) {
    this.fixture = fixture;
  }

  /** Whether every action and reload has been tried. */
  get hasAttemptedAll() {
    return this.passCounts.size === Object.keys({ ...ACTIONS, ...RELOADS }).length;
  }

  /** Starts `rate` actions a second until `isFinished`, and waits for the last. */
  async run(rate, isFinished) {
    const isStopped = () => isFinished() || this.fixture.server.process.ended;
    await Promise.all([this.#runActions(rate, isStopped), this.#runReloads(rate, isStopped)]);
  }

  /** Checks that nothing went wrong, and that the server still stops cleanly. */
  async verifyAndStop() {
    const { server, sums } = this.fixture;
    assert.deepEqual(server.log.match(HOST_ERROR_PATTERN), null);
    assert.deepEqual(this.failures.slice(0, 10), []);
    assert.equal(Number(await expectSuccess(server.call("increment"))), sums.size + 1);
    assert.deepEqual(await server.stop(), { code: 0, signal: null });
  }

  async #runActions(rate, isFinished) {
    for (let sequence = 0, dueTime = Date.now(); !isFinished(); sequence++) {
      const attempt = this.#attemptAction(
        WEIGHTED_ACTIONS[(sequence * STRIDE) % WEIGHTED_ACTIONS.length],
        sequence,
      );
      this.#inFlight.add(attempt);
      attempt.then(() => this.#inFlight.delete(attempt));
      if (this.#inFlight.size >= MAX_IN_FLIGHT) await Promise.race(this.#inFlight);
      dueTime = Math.max(dueTime, Date.now() - 100) + 1000 / rate;
      await sleep(Math.max(0, dueTime - Date.now()));
    }
    await Promise.all(this.#inFlight);
  }

  async #runReloads(rate, isFinished) {
    for (let iteration = 1; !isFinished(); iteration++) {
      for (const reload of Object.entries(RELOADS)) {
        await Promise.all([
          this.#attemptAction(reload, iteration),
          sleep((1000 * ACTIONS_PER_RELOAD) / rate),
        ]);
      }
    }
  }

  async #attemptAction([name, action], sequence) {
    let hasPassed = true;
    try {
      await action(this.fixture, sequence);
    } catch (error) {
      hasPassed = false;
      this.failures.push(`${name} (${sequence}): ${error.message.slice(0, 500)}`);
    }
    this.passCounts.set(name, (this.passCounts.get(name) ?? 0) + (hasPassed ? 1 : 0));
  }
}
