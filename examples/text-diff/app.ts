// Compares two texts with the `diff` package from npm. The model gets a patch, and the user a
// side-by-side view.

import { diffWordsWithSpace, formatPatch, structuredPatch, type StructuredPatchHunk } from "diff";
import { App, result } from "wasmpane";
import * as z from "zod";

import view from "./view.html";

const BEFORE = `function total(items) {
  let sum = 0;
  for (const item of items) {
    sum += item.price;
  }
  return sum;
}
`;
const AFTER = `function total(items, discount = 0) {
  let sum = 0;
  for (const item of items) {
    sum += item.price * item.quantity;
    sum += item.shipping ?? 0;
  }
  return Math.round(sum - discount);
}
`;

/**
 * The search is quadratic, so texts with little in common are rejected before they can time out.
 */
const MAX_EDITS = 1000;

const Line = z.object({
  number: z.int(),
  parts: z.array(z.object({ text: z.string(), marked: z.boolean() })),
});
const Row = z.object({ changed: z.boolean(), before: Line.optional(), after: Line.optional() });
type Row = z.infer<typeof Row>;

const app = new App({ version: "0.1.0", title: "Text diff" });

app.view("ui://text-diff/view", { name: "Differences", html: view });

app.tool(
  "compare_texts",
  {
    title: "Compare two texts",
    description: "Shows what changed between two versions of a text, by line and by word.",
    input: z.object({
      before: z.string().meta({ description: "The old version", examples: [BEFORE] }),
      after: z.string().meta({ description: "The new version", examples: [AFTER] }),
      title: z.string().default("Changes").describe("A heading, such as the file's name"),
    }),
    output: z.object({
      title: z.string(),
      added: z.int(),
      removed: z.int(),
      hunks: z.array(z.array(Row)),
    }),
    view: "ui://text-diff/view",
    annotations: { readOnlyHint: true },
  },
  ({ before, after, title }) => {
    const options = { context: 3, stripTrailingCr: true, maxEditLength: MAX_EDITS };
    const patch = structuredPatch(title, title, before, after, undefined, undefined, options);
    if (!patch)
      throw new Error(`the texts differ in more than ${MAX_EDITS} lines; compare smaller parts`);
    const countLines = (sign: string) =>
      patch.hunks.flatMap((hunk) => hunk.lines).filter((line) => line[0] === sign).length;
    return result({
      content: patch.hunks.length > 0 ? formatPatch(patch) : "The texts are the same.",
      structured: {
        title,
        added: countLines("+"),
        removed: countLines("-"),
        hunks: patch.hunks.map(toSideBySideRows),
      },
    });
  },
);

/** Puts each run of removed lines beside the run that replaces it. */
function toSideBySideRows({ lines, oldStart, newStart }: StructuredPatchHunk): Row[] {
  const rows: Row[] = [];
  const createLine = (number: number, text: string) => ({
    number,
    parts: [{ text, marked: false }],
  });
  let firstUnpaired = 0;
  for (const patchLine of lines) {
    const sign = patchLine[0];
    const text = patchLine.slice(1);
    if (sign === " ") {
      const before = createLine(oldStart++, text);
      const after = createLine(newStart++, text);
      rows.push({ changed: false, before, after });
      firstUnpaired = rows.length;
    } else if (sign === "-") {
      rows.push({ changed: true, before: createLine(oldStart++, text) });
    } else if (sign === "+") {
      rows[firstUnpaired] ??= { changed: true };
      rows[firstUnpaired].after = createLine(newStart++, text);
      firstUnpaired++;
    }
  }
  return rows.map(markWords);
}

function markWords(row: Row): Row {
  const { changed, before, after } = row;
  if (!changed || !before || !after) return row;
  const words = diffWordsWithSpace(before.parts[0].text, after.parts[0].text, {
    maxEditLength: 100,
  });
  if (!words) return row;
  const getPartsWithout = (side: "added" | "removed") =>
    words
      .filter((word) => !word[side])
      .map((word) => ({ text: word.value, marked: word.added || word.removed }));
  return {
    changed,
    before: { ...before, parts: getPartsWithout("added") },
    after: { ...after, parts: getPartsWithout("removed") },
  };
}

export default app;
