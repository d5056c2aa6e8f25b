// `AbortController` and `AbortSignal`, which HTTP clients expect beside `fetch`.

import { setTimeout } from "./loop.ts";

type Listener = (event: { type: "abort"; target: AbortSignal }) => void;

const listeners = new WeakMap<AbortSignal, Set<Listener>>();

export class AbortSignal {
  aborted = false;
  reason: unknown;
  onabort: Listener | null = null;

  static abort(reason?: unknown): AbortSignal {
    return abort(new AbortSignal(), reason);
  }

  static timeout(delay: number): AbortSignal {
    const signal = new AbortSignal();
    setTimeout(
      () => abort(signal, new DOMException("The operation timed out.", "TimeoutError")),
      delay,
    );
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason));
    }
    return signal;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  addEventListener(type: string, listener: Listener): void {
    if (type === "abort")
      listeners.set(this, (listeners.get(this) ?? new Set<Listener>()).add(listener));
  }

  removeEventListener(type: string, listener: Listener): void {
    if (type === "abort") listeners.get(this)?.delete(listener);
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    abort(this.signal, reason);
  }
}

function abort(
  signal: AbortSignal,
  reason: unknown = new DOMException("The operation was aborted.", "AbortError"),
): AbortSignal {
  if (signal.aborted) return signal;
  signal.aborted = true;
  signal.reason = reason;
  for (const listener of [signal.onabort, ...(listeners.get(signal) ?? [])])
    listener?.call(signal, { type: "abort", target: signal });
  return signal;
}
