// The event loop. QuickJS runs none during a call, so the SDK runs this one until the handler's
// promise settles.

import clock from "wasi:clocks/monotonic-clock@0.2.12";
import { isPromiseLike, type MaybePromise } from "../src/maybe-promise.ts";

type Task = (...args: unknown[]) => void;

const timers = new Map<number, { due: number; run(): void }>();
let microtasks: (() => void)[] = [];
let lastTimer = 0;

/** Rejected promises that have no handler yet, with their reasons. */
export const unhandled = new Map<object, unknown>();

/**
 * True while the app's modules run at build time. The component is a snapshot of the resulting
 * memory.
 */
export let loading = true;

export function finishLoading(): void {
  runMicrotasks();
  reportUnhandled();
  loading = false;
}

export function queueMicrotask(task: () => void): void {
  microtasks.push(task);
}

export function setTimeout(task: Task, delay?: number, ...args: unknown[]): number {
  scheduleTimer(++lastTimer, delay, () => task(...args));
  return lastTimer;
}

export function setInterval(task: Task, delay?: number, ...args: unknown[]): number {
  const id = ++lastTimer;
  const tick = (): void => {
    scheduleTimer(id, delay, tick);
    task(...args);
  };
  scheduleTimer(id, delay, tick);
  return id;
}

export function clearTimeout(id: number): void {
  timers.delete(id);
}

/**
 * Returns the result of `work`, or throws its rejection. Timers end with the call, since nothing
 * runs between calls.
 */
export function runToCompletion<T>(work: () => MaybePromise<T>): T {
  try {
    const value = work();
    return isPromiseLike(value) ? waitForPromise(value) : value;
  } finally {
    runMicrotasks();
    if (timers.size > 0) timers.clear();
    if (unhandled.size > 0) reportUnhandled();
  }
}

function reportUnhandled(): void {
  for (const reason of unhandled.values()) console.error("Unhandled rejection:", reason);
  unhandled.clear();
}

function waitForPromise<T>(promise: PromiseLike<T>): T {
  let outcome: { value: T } | { reason: unknown } | undefined;
  promise.then(
    (value) => (outcome = { value }),
    (reason: unknown) => (outcome = { reason }),
  );
  for (runMicrotasks(); !outcome; runMicrotasks()) runNextTimer();
  if ("reason" in outcome) throw outcome.reason;
  return outcome.value;
}

function scheduleTimer(id: number, delay: number | undefined, run: () => void): void {
  timers.set(id, { due: performance.now() + Math.max(Number(delay) || 0, 0), run });
}

function runMicrotasks(): void {
  while (microtasks.length > 0) {
    const batch = microtasks;
    microtasks = [];
    batch.forEach(runTask);
  }
}

function runNextTimer(): void {
  if (timers.size === 0) {
    const message =
      "the handler awaits a promise that nothing will settle; " +
      "if it is of an async function that was made at run time, use the starlingmonkey engine";
    throw Object.assign(new Error(message), { payload: { tag: "failed", val: message } });
  }
  const [id, timer] = [...timers].reduce((first, other) =>
    other[1].due < first[1].due ? other : first,
  );
  const remaining = timer.due - performance.now();
  if (remaining > 0) {
    using pollable = clock.subscribeDuration(
      BigInt(Math.ceil(Math.min(remaining * 1e6, Number.MAX_SAFE_INTEGER))),
    );
    pollable.block();
  }
  timers.delete(id);
  runTask(timer.run);
}

/** As in a browser, a task that throws is logged and stops no other. */
function runTask(task: () => void): void {
  try {
    task();
  } catch (error) {
    console.error(error);
  }
}
