// `console`, which writes to the host's log.

import stderr from "wasi:cli/stderr@0.2.12";

/** The maximum size in bytes of one WASI write. */
const CHUNK = 4096;

function format(value: unknown): string {
  if (value instanceof Error) return `${String(value)}\n${value.stack ?? ""}`.trimEnd();
  try {
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function write(...values: unknown[]): void {
  const bytes = new TextEncoder().encode(`${values.map(format).join(" ")}\n`);
  using stream = stderr.getStderr();
  for (let at = 0; at < bytes.length; at += CHUNK)
    stream.blockingWriteAndFlush(bytes.slice(at, at + CHUNK));
}

const counts = new Map<string, number>();
const starts = new Map<string, number>();

function timeLog(label = "default"): void {
  write(`${label}: ${(performance.now() - (starts.get(label) ?? NaN)).toFixed(3)}ms`);
}

export const console = {
  count: (label = "default"): void =>
    write(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  countReset: (label = "default"): void => void counts.delete(label),
  time: (label = "default"): void => void starts.set(label, performance.now()),
  timeEnd: (label = "default"): void => void (timeLog(label), starts.delete(label)),
  timeLog,
  group: write,
  groupCollapsed: write,
  groupEnd: (): void => {},
  debug: write,
  dir: write,
  error: write,
  info: write,
  log: write,
  table: write,
  trace: write,
  warn: write,
  assert: (holds: unknown, ...values: unknown[]): void =>
    holds ? undefined : write("Assertion failed:", ...values),
};
