// Validates values before they reach the host. Given a value of the wrong type, the engines'
// bindings end the instance with no message. Each `label` names the value in the error message.

/** An escaped backslash, or the escape that `JSON.stringify` writes only for a lone surrogate. */
const BACKSLASH_OR_SURROGATE = /\\(?:\\|ud[89a-f]..)/g;

function throwTypeError(label: string, expectedType: string, value: unknown): never {
  const actualType = value === null ? "null" : typeof value;
  throw new TypeError(`${label} must be ${expectedType}, not ${actualType}`);
}

/** Also replaces each lone surrogate, such as `slice` leaves of an emoji, with U+FFFD. */
export function requireString(value: unknown, label: string): string {
  return typeof value === "string"
    ? value.toWellFormed()
    : throwTypeError(label, "a string", value);
}

export function requireNumber(value: unknown, label: string): number {
  return typeof value === "number" ? value : throwTypeError(label, "a number", value);
}

export function requireBytes(value: unknown, label: string): Uint8Array {
  return value instanceof Uint8Array ? value : throwTypeError(label, "a Uint8Array", value);
}

export function requireOneOf<Name extends string>(
  value: unknown,
  label: string,
  names: Name[],
): Name {
  if (!names.includes(value as Name)) {
    throw new TypeError(`${label} must be one of ${names.join(", ")}`);
  }
  return value as Name;
}

/** Returns `undefined` for a null or undefined `value`, and otherwise applies `validate`. */
export function validateOptional<T>(
  validate: (value: unknown, label: string) => T,
  value: unknown,
  label: string,
): T | undefined {
  return value === undefined || value === null ? undefined : validate(value, label);
}

/** Like `JSON.stringify`, but replaces each lone surrogate with U+FFFD. */
export function encodeJson(value: object): string;
export function encodeJson(value: unknown): string | undefined;
export function encodeJson(value: unknown): string | undefined {
  const json = JSON.stringify(value) as string | undefined;
  if (!json?.includes("\\ud")) return json;
  return json.replace(BACKSLASH_OR_SURROGATE, (escape) => (escape[1] === "u" ? "\ufffd" : escape));
}
