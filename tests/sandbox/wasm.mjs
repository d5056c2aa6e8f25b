// Components that no toolchain would produce, assembled byte by byte.

import { readFileSync } from "node:fs";

import { getAppPath } from "../support/index.mjs";

export const MEMORY_SECTION = 5;
export const TABLE_SECTION = 4;

const CORE_HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const CORE_MODULE_SECTION = 1;
const CORE_INSTANCE_SECTION = 2;

export function encodeLeb128(number) {
  return number < 0x80 ? [number] : [(number & 0x7f) | 0x80, ...encodeLeb128(number >>> 7)];
}

function encodeSection(id, bytes) {
  return [id, ...encodeLeb128(bytes.length), ...bytes];
}

function* iterateSectionIds(bytes) {
  for (let offset = CORE_HEADER.length; offset < bytes.length;) {
    yield bytes[offset++];
    let size = 0;
    for (let shift = 0, hasMore = true; hasMore; shift += 7) {
      size += (bytes[offset] & 0x7f) * 2 ** shift;
      hasMore = bytes[offset++] & 0x80;
    }
    offset += size;
  }
}

/** Encodes a core module, given the entries of each section by its id. */
export function encodeCoreModule(sections = {}) {
  const encodeEntries = ([id, entries]) =>
    encodeSection(Number(id), [...encodeLeb128(entries.length), ...entries.flat()]);
  return Buffer.from([...CORE_HEADER, ...Object.entries(sections).flatMap(encodeEntries)]);
}

/**
 * Returns the bytes of the app `name`, extended to create `count` instances of `module` at
 * instantiation.
 */
export function appendInstances(name, module, count = 1) {
  const component = readFileSync(getAppPath(name));
  const index = [...iterateSectionIds(component)].filter((id) => id === CORE_MODULE_SECTION).length;
  const instances = [
    ...encodeLeb128(count),
    ...Array(count)
      .fill([0, ...encodeLeb128(index), 0])
      .flat(),
  ];
  return Buffer.concat([
    component,
    Buffer.from([
      ...encodeSection(CORE_MODULE_SECTION, module),
      ...encodeSection(CORE_INSTANCE_SECTION, instances),
    ]),
  ]);
}

/**
 * Returns the bytes of the app `name`, with each `from` replaced by `to`, which must have the same
 * length.
 */
export function replaceBytesInApp(name, from, to) {
  return Buffer.from(readFileSync(getAppPath(name), "latin1").replaceAll(from, to), "latin1");
}
