// Replaces the locale methods. Neither engine has `Intl`, and their own methods ignore the locale
// and options. These implement American English, and throw for anything else.

type LocaleList = string | string[] | undefined;
type LocaleOptions = Record<string, unknown>;

const COMBINING_MARKS = /[\u0300-\u036f]/g;
/** The number of collation levels that each `sensitivity` compares. */
const SENSITIVITIES: LocaleOptions = { base: 1, accent: 2, variant: 3 };

function rejectUnsupported(
  method: string,
  locales: LocaleList,
  otherOptions: LocaleOptions = {},
): void {
  const unsupported = Object.keys(otherOptions).filter(
    (option) => otherOptions[option] !== undefined,
  );
  if (!/^(en|en-US|default)?$/i.test(String(locales ?? "")))
    unsupported.push(`the locale ${String(locales)}`);
  if (unsupported.length > 0)
    throw new RangeError(
      `${method} does not support ${unsupported.join(" or ")}, as an app has no Intl; ` +
        `use an npm package`,
    );
}

/** Returns one key for each collation level: base letters, accents, and case (lower first). */
function getCollationKeys(text: string, numeric: unknown): string[] {
  const isAscii = !/[\u0080-\uffff]/.test(text);
  if (!isAscii && !text.normalize)
    throw new RangeError("on this engine, localeCompare takes only ASCII");
  const decomposed = isAscii ? text : text.normalize("NFD");
  const padded = numeric
    ? decomposed.replace(/\d+/g, (digits) => digits.padStart(32, "0"))
    : decomposed;
  const lower = padded.toLowerCase();
  return [
    lower.replace(COMBINING_MARKS, ""),
    lower,
    padded.replace(/./gs, (character) => (character === character.toLowerCase() ? "0" : "1")),
  ];
}

function localeCompare(
  this: string,
  other: string,
  locales?: LocaleList,
  options: LocaleOptions = {},
): number {
  const { numeric, sensitivity = "variant", ...otherOptions } = options;
  const levelCount = SENSITIVITIES[String(sensitivity)] as number | undefined;
  rejectUnsupported("localeCompare", locales, levelCount ? otherOptions : { sensitivity });
  const leftKeys = getCollationKeys(String(this), numeric);
  const rightKeys = getCollationKeys(String(other), numeric);
  const level = leftKeys.slice(0, levelCount).findIndex((key, index) => key !== rightKeys[index]);
  if (level < 0) return 0;
  return leftKeys[level] < rightKeys[level] ? -1 : 1;
}

/**
 * Returns the digits of `decimal` times 10 to the `exponentShift`, rounded half up. `toFixed` would
 * round the binary value, so 1.005 would round down.
 */
function scaleDecimal(decimal: string, exponentShift: number): string {
  const [, whole, fraction = "", exponent = 0] = /(\d+)(?:\.(\d+))?(?:e(.+))?/.exec(decimal)!;
  const shift = BigInt(exponentShift + Number(exponent) - fraction.length);
  const digits = BigInt(whole + fraction);
  return String(shift < 0 ? (digits / 10n ** (-shift - 1n) + 5n) / 10n : digits * 10n ** shift);
}

function toLocaleString(
  this: number | bigint,
  locales?: LocaleList,
  options: LocaleOptions = {},
): string {
  const { minimumFractionDigits, maximumFractionDigits, ...otherOptions } = options;
  rejectUnsupported("toLocaleString", locales, otherOptions);
  const decimal = String(this);
  if (!/\d/.test(decimal)) return decimal.replace("Infinity", "∞");
  const minDigits = Number(minimumFractionDigits ?? 0);
  const maxDigits = Number(maximumFractionDigits ?? Math.max(minDigits, 3));
  const digits = scaleDecimal(decimal, maxDigits).padStart(maxDigits + 1, "0");
  const whole = digits.slice(0, digits.length - maxDigits).replace(/\B(?=(\d{3})+$)/g, ",");
  const fraction = digits
    .slice(digits.length - maxDigits)
    .replace(/0+$/, "")
    .padEnd(minDigits, "0");
  return `${decimal.startsWith("-") ? "-" : ""}${whole}${fraction && "."}${fraction}`;
}

function formatDate(date: Date): string {
  return `${date.getMonth() + 1}/${date.getDate()}/${date.getFullYear()}`;
}

function formatTime(date: Date): string {
  const hours = date.getHours();
  return `${hours % 12 || 12}${date.toISOString().slice(-11, -5)} ${hours < 12 ? "AM" : "PM"}`;
}

const DATE_FORMATS = {
  toLocaleDateString: formatDate,
  toLocaleTimeString: formatTime,
  toLocaleString: (date: Date) => `${formatDate(date)}, ${formatTime(date)}`,
};

/** Unlike an assignment, this creates a property that is not enumerable. */
function defineMethod(prototype: object, name: string, value: unknown): void {
  Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
}

defineMethod(String.prototype, "localeCompare", localeCompare);
defineMethod(Number.prototype, "toLocaleString", toLocaleString);
defineMethod(BigInt.prototype, "toLocaleString", toLocaleString);
for (const [method, format] of Object.entries(DATE_FORMATS)) {
  defineMethod(
    Date.prototype,
    method,
    function (this: Date, locales?: LocaleList, options: LocaleOptions = {}): string {
      rejectUnsupported(
        method,
        locales,
        options.timeZone === "UTC" ? { ...options, timeZone: undefined } : options,
      );
      return Number.isNaN(this.getTime()) ? "Invalid Date" : format(this);
    },
  );
}
