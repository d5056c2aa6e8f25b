// Patches StarlingMonkey's web APIs. It runs before any module of the app.

import "../src/locale.ts";

// The engine's clock aborts the build if a module reads it while loading.
performance.now = () => 0;
Object.defineProperty(performance, "timeOrigin", { get: () => Date.now() - performance.now() });

export function finishLoading(): void {
  Reflect.deleteProperty(performance, "now");
}

// core-js is not used here: it draws a random number while loading, and this engine has no entropy
// during the build.
URL.canParse ??= (url, base) => {
  try {
    return Boolean(new URL(url, base));
  } catch {
    return false;
  }
};

// The engine's `abort` requires a reason, and its `any` returns a signal that is already aborted.
Object.assign(AbortSignal, {
  abort(reason?: unknown): AbortSignal {
    const controller = new AbortController();
    controller.abort(reason);
    return controller.signal;
  },
  any(sources: Iterable<AbortSignal>): AbortSignal {
    const controller = new AbortController();
    for (const source of sources) {
      if (source.aborted) return AbortSignal.abort(source.reason);
      source.addEventListener("abort", () => controller.abort(source.reason));
    }
    return controller.signal;
  },
});
