// Random numbers from the host. The engine's seed is part of the built file, so each instance would
// repeat the others.

import host from "wasi:random/random@0.2.12";
import { loading } from "./loop.ts";

const engineRandom = Math.random;
const pool = new Uint32Array(256);
let remainingCount = 0;

function getRandomValues<View extends ArrayBufferView>(view: View): View {
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength).set(
    host.getRandomBytes(BigInt(view.byteLength)),
  );
  return view;
}

function randomUUID(): string {
  const bytes = getRandomValues(new Uint8Array(16));
  bytes[6] = 0x40 | (bytes[6] & 0x0f);
  bytes[8] = 0x80 | (bytes[8] & 0x3f);
  const digits = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export const crypto = { getRandomValues, randomUUID };

export function random(): number {
  if (loading) return engineRandom();
  if (remainingCount === 0) remainingCount = getRandomValues(pool).length;
  return ((pool[--remainingCount] >>> 11) * 2 ** 32 + pool[--remainingCount]) / 2 ** 53;
}
