// What QuickJS has that TypeScript does not know: WIT interfaces as modules, and one recent
// built-in.

declare module "wasi:cli/stderr@0.2.12" {
  const stderr: { getStderr(): Disposable & { blockingWriteAndFlush(bytes: Uint8Array): void } };
  export default stderr;
}

declare module "wasi:clocks/monotonic-clock@0.2.12" {
  const clock: { subscribeDuration(nanoseconds: bigint): Disposable & { block(): void } };
  export default clock;
}

declare module "wasi:random/random@0.2.12" {
  const random: { getRandomBytes(length: bigint): Uint8Array };
  export default random;
}

declare module "wasmpane:app/http@0.1.0" {
  type StringPairs = [string, string][];
  const http: {
    fetch(
      method: string,
      url: string,
      headers: StringPairs,
      body: Uint8Array,
    ): { status: number; headers: StringPairs; body: Uint8Array };
  };
  export default http;
}

interface Uint8ArrayConstructor {
  fromBase64(text: string): Uint8Array;
}
