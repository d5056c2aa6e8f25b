// `TextEncoder` and `TextDecoder` for UTF-8. The engine's URI functions do the work, since its
// loops over bytes are slow.

/** The maximum number of arguments to pass in one call. */
const CHUNK = 8192;

/** A character's bytes, or the longest start of one, which is what one U+FFFD replaces. */
const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]?|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}|[\x80-\xff]/g;
const UNFINISHED = /(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/;

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(String(text).toWellFormed()))));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = this.encode(text.slice(0, target.length + 1));
    let written = Math.min(bytes.length, target.length);
    while ((bytes[written] & 0xc0) === 0x80) written--;
    target.set(bytes.subarray(0, written));
    return { read: decodeStrictly(toBinaryString(bytes.subarray(0, written)))!.length, written };
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #held = "";
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label))
      throw new RangeError(
        `QuickJS decodes only UTF-8, not ${label}; use the starlingmonkey engine`,
      );
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(input: ArrayBuffer | ArrayBufferView = new Uint8Array(), { stream = false } = {}): string {
    const bytes = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const all = this.#held + toBinaryString(bytes);
    this.#held = (stream && UNFINISHED.exec(all.slice(-3))?.[0]) || "";
    const ready = all.slice(0, all.length - this.#held.length);
    const text = decodeStrictly(ready) ?? this.#decodeLossy(ready);
    const hasMark = !this.#started && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#started = stream && (this.#started || text !== "");
    return hasMark ? text.slice(1) : text;
  }

  #decodeLossy(bytes: string): string {
    if (this.fatal) throw new TypeError("the data is not valid UTF-8");
    return bytes.replace(SEQUENCE, (sequence) => decodeStrictly(sequence) ?? "\ufffd");
  }
}

/** One character for each byte. */
function toBinaryString(bytes: Uint8Array): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += CHUNK)
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHUNK));
  return text;
}

function decodeStrictly(bytes: string): string | undefined {
  try {
    return decodeURIComponent(escape(bytes));
  } catch {
    return undefined;
  }
}
