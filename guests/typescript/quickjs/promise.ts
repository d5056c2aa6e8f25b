// A `Promise` on our event loop. The build turns `async` functions into generators, which use it
// instead of the engine's.

import { queueMicrotask, unhandled } from "./loop.ts";

type Callback = (value: unknown) => unknown;
type Executor = (resolve: (value: unknown) => void, reject: (reason: unknown) => void) => void;

const EnginePromise = globalThis.Promise;

export class Promise {
  #outcome?: { fulfilled: boolean; value: unknown };
  #waiting: (() => void)[] = [];

  constructor(executor: Executor) {
    if (typeof executor !== "function") throw new TypeError("a Promise needs a function");
    this.#follow(executor);
  }

  static resolve(value: unknown): Promise {
    return value instanceof Promise && value.constructor === this
      ? value
      : new this((resolve) => resolve(value));
  }

  then(onFulfilled?: Callback, onRejected?: Callback): Promise {
    return new Promise((resolve, reject) => {
      const react = (): void => {
        const { fulfilled, value } = this.#outcome!;
        const callback = fulfilled ? onFulfilled : onRejected;
        try {
          if (typeof callback === "function") resolve(callback(value));
          else (fulfilled ? resolve : reject)(value);
        } catch (error) {
          reject(error);
        }
      };
      if (this.#outcome?.fulfilled === false) unhandled.delete(this);
      if (this.#outcome) queueMicrotask(react);
      else this.#waiting.push(react);
    });
  }

  /** Takes the first of the outcomes that `executor` reports. */
  #follow(executor: Executor): void {
    let reported = false;
    const report = (fulfilled: boolean, value: unknown): void => {
      if (reported) return;
      reported = true;
      if (fulfilled) this.#resolve(value);
      else this.#settle(false, value);
    };
    try {
      executor(
        (value) => report(true, value),
        (reason) => report(false, reason),
      );
    } catch (error) {
      report(false, error);
    }
  }

  #resolve(value: unknown): void {
    try {
      if (value === this) throw new TypeError("a promise cannot resolve to itself");
      const then = Object(value) === value ? (value as { then?: Executor }).then : undefined;
      if (typeof then === "function") queueMicrotask(() => this.#follow(then.bind(value)));
      else this.#settle(true, value);
    } catch (error) {
      this.#settle(false, error);
    }
  }

  #settle(fulfilled: boolean, value: unknown): void {
    this.#outcome = { fulfilled, value };
    if (!fulfilled && this.#waiting.length === 0) unhandled.set(this, value);
    for (const react of this.#waiting.splice(0)) queueMicrotask(react);
  }
}

// The standard defines `all`, `race`, `catch`, `finally` and the rest by `then` and the constructor
// alone, so the engine's implementations work.
Object.setPrototypeOf(Promise, EnginePromise);
Object.setPrototypeOf(Promise.prototype, EnginePromise.prototype);

/** `Array.fromAsync`. The engine's own waits on the engine's queue. */
export async function fromAsync(
  items: AsyncIterable<unknown> | Iterable<unknown> | ArrayLike<unknown>,
  map: (item: unknown, index: number) => unknown = (item) => item,
): globalThis.Promise<unknown[]> {
  const array: unknown[] = [];
  const iterable =
    Symbol.asyncIterator in Object(items)
      ? (items as AsyncIterable<unknown>)
      : Array.from(items as ArrayLike<unknown>);
  for await (const item of iterable) array.push(await map(item, array.length));
  return array;
}
