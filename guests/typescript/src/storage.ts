// Durable keys and values, kept by the host.

import { requireString } from "./boundary.ts";
import type { BucketName, Imports, ThrownError } from "./wit.ts";

/** Text is stored as UTF-8. */
type StorageValue = string | Uint8Array;

const SCAN_PAGE_SIZE = 100;

const ERROR_MESSAGES: Record<string, string> = {
  anonymous: "the user bucket needs a caller who is signed in",
  "over-quota": "the app's storage is full; the operator can raise limits.storage",
};

const validateKey = (key: string): string => requireString(key, "a key");

function encodeValue(value: StorageValue): Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (typeof value === "string") return new TextEncoder().encode(value);
  throw new TypeError(
    `storage holds a string or a Uint8Array, not ${typeof value}; convert it to one`,
  );
}

const decodeValue = (bytes: Uint8Array): string =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

/** The app's shared bucket, or the caller's own. Every method throws if the operation fails. */
export class Bucket {
  readonly #storage: Imports["storage"];
  readonly #name: BucketName;

  constructor(storage: Imports["storage"], name: BucketName) {
    this.#storage = storage;
    this.#name = name;
  }

  get(key: string): string | undefined {
    const bytes = this.getBytes(key);
    return bytes && decodeValue(bytes);
  }

  getBytes(key: string): Uint8Array | undefined {
    return callStorage(() => this.#storage.get(this.#name, validateKey(key))) ?? undefined;
  }

  set(key: string, value: StorageValue): void {
    callStorage(() => this.#storage.set(this.#name, validateKey(key), encodeValue(value)));
  }

  delete(key: string): void {
    callStorage(() => this.#storage.set(this.#name, validateKey(key), undefined));
  }

  /**
   * Stores `value` only if the current value equals `expected`, and returns whether it did.
   * `undefined` means an absent key.
   */
  swap(key: string, expected: StorageValue | undefined, value: StorageValue | undefined): boolean {
    const expectedBytes = expected === undefined ? undefined : encodeValue(expected);
    const valueBytes = value === undefined ? undefined : encodeValue(value);
    return callStorage(() =>
      this.#storage.swap(this.#name, validateKey(key), expectedBytes, valueBytes),
    );
  }

  /** The keys that start with `prefix`, in order. */
  keys(prefix = ""): string[] {
    return Array.from(this.#scan(prefix), ([key]) => key);
  }

  /** The entries whose keys start with `prefix`, in key order, with their values as text. */
  *entries(prefix = ""): Generator<[string, string]> {
    for (const [key, bytes] of this.#scan(prefix)) yield [key, decodeValue(bytes)];
  }

  *#scan(prefix: string): Generator<[string, Uint8Array]> {
    let after: string | undefined;
    do {
      // The host may truncate a page, so only an empty page ends the scan.
      const page = callStorage(() =>
        this.#storage.scan(this.#name, validateKey(prefix), after, SCAN_PAGE_SIZE),
      );
      yield* page;
      after = page.at(-1)?.[0];
    } while (after !== undefined);
  }
}

/** Runs `operation`, and converts a storage `error` of the WIT to an `Error` with a message. */
function callStorage<T>(operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    const { payload } = error as Partial<ThrownError<{ tag: string; val?: string }>>;
    throw payload
      ? new Error(ERROR_MESSAGES[payload.tag] ?? `storage is unavailable: ${payload.val}`, {
          cause: error,
        })
      : error;
  }
}
