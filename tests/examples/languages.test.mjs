// The examples in Python, TypeScript and C, as `make demo` serves them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { PNG } from "pngjs";

import {
  REPOSITORY_ROOT,
  createTempDir,
  getAppPath,
  getResultText,
  runWasmpane,
  startServer,
  writeFiles,
} from "../support/index.mjs";

const ridesCsv = readFileSync(join(REPOSITORY_ROOT, "examples/csv-stats/data/rides.csv"), "utf8");
const directory = createTempDir({ "rides.csv": ridesCsv });
const dataArgs = ["--data-dir", createTempDir()];
const config = `
  [apps.csv-stats]
  path = ${JSON.stringify(getAppPath("csv-stats"))}
  allow.dirs = [{ host = ${JSON.stringify(directory)}, guest = "/data" }]`;
const apps = [getAppPath("text-diff"), getAppPath("fractal")];
const server = await startServer({ config, apps, args: dataArgs });

test("they pass a strict check", () =>
  runWasmpane(["check", "--strict", getAppPath("csv-stats"), ...apps, ...dataArgs]));

describe("csv-stats", () => {
  async function summarizeCsv(content, overrides) {
    writeFiles(directory, { "input.csv": content });
    return server.call("summarize_csv", { file: "input.csv", ...overrides });
  }

  test("the statistics of the sample are correct", async () => {
    assert.ok((await server.call("list_csv_files")).structuredContent.result.includes("rides.csv"));
    const { rows, columns } = (await server.call("summarize_csv", { file: "rides.csv" }))
      .structuredContent;
    const distances = ridesCsv
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => Number(line.split(",")[2]));
    const { numbers, bars } = columns.find(({ name }) => name === "distance_km");
    assert.deepEqual(
      [rows, numbers.min, numbers.max],
      [160, Math.min(...distances), Math.max(...distances)],
    );
    assert.ok(Math.abs(numbers.mean - distances.reduce((sum, value) => sum + value) / rows) < 1e-9);
    assert.equal(
      bars.reduce((sum, { count }) => sum + count, 0),
      rows,
    );
  });

  const CSV_VARIANTS = {
    plain: "café,price\nA,1200.5\nB,2.5\nC,3\n",
    "semicolons and decimal commas, from Windows": Buffer.from(
      "café;price\r\nA;1.200,5\r\nB;2,5\r\nC;3\r\n",
      "latin1",
    ),
    "tabs in UTF-16": Buffer.from(
      "\ufeffcafé\tprice\r\nA\t1200.5\r\nB\t2.5\r\nC\t3\r\n",
      "utf16le",
    ),
    "a title, currency and a total":
      '\ufeffPrices,\n\ncafé,price\nA,"$1,200.50"\nB,$2.50\nC,$3\nTotal,"$1,206"\n',
    "a row of units": "café,price\n,EUR\nA,1200.5\nB,2.5\nC,3\n",
    "a unit in each cell": "café;price\nA;1200,5 kr\nB;2,5 kr\nC;3kr\n",
    "full-width figures and separate accents": "cafe\u0301,price\nA,１２００．５\nB,2.5\nC,3\n",
  };
  for (const [variant, content] of Object.entries(CSV_VARIANTS)) {
    test(`reads ${variant}`, async () => {
      const [names, { numbers }] = (await summarizeCsv(content)).structuredContent.columns;
      assert.deepEqual(
        [names.name, names.count, numbers.sum, numbers.median],
        ["café", 3, 1206, 3],
      );
    });
  }

  test("equivalent strings count as one, and different units are never summed", async () => {
    const content = "route,length,climb\nOld town,5 km,20 m\nOld\u00a0town,800 m,30 m\n";
    const [route, length, climb] = (await summarizeCsv(content)).structuredContent.columns;
    assert.deepEqual(
      [route.distinct, length.numbers, climb.name, climb.numbers.sum],
      [1, null, "climb (m)", 50],
    );
  });

  test("an ambiguous number is an error", async () => {
    const content = "item;price\nA;1.234\nB;5\n";
    assert.match(
      getResultText(await summarizeCsv(content)),
      /line 2: 1\.234 can be read in two ways; pass decimal_mark/,
    );
    assert.equal(
      (await summarizeCsv(content, { decimal_mark: "," })).structuredContent.columns[1].numbers.sum,
      1239,
    );
  });

  test("a file outside the granted directory is not found", async () => {
    const outside = join(createTempDir({ "other.csv": ridesCsv }), "other.csv");
    const result = await server.call("summarize_csv", { file: outside });
    assert.equal(result.isError, true);
    assert.match(getResultText(result), /there is no file .*rides\.csv/);
  });
});

test("text-diff runs its npm package in the sandbox", async () => {
  const result = await server.call("compare_texts", {
    before: "same\nold café\n",
    after: "same\nnew café\nmore\n",
  });
  const { added, removed, hunks } = result.structuredContent;
  assert.deepEqual([added, removed], [2, 1]);
  assert.deepEqual(hunks[0][1].after.parts, [
    { text: "new", marked: true },
    { text: " café", marked: false },
  ]);
  assert.match(getResultText(result), /^@@ -1,2 \+1,3 @@\n same\n-old café\n\+new café\n\+more$/m);
});

test("fractal draws the Mandelbrot set as a valid PNG", async () => {
  const [image] = (await server.call("draw_mandelbrot")).content;
  const { width, height, data: pixels } = PNG.sync.read(Buffer.from(image.data, "base64"));
  assert.deepEqual([image.mimeType, width, height], ["image/png", 800, 480]);
  const getPixelRow = (y) => pixels.subarray(4 * width * y, 4 * width * (y + 1));
  function getRedValue(x, y) {
    const rowIndex = Math.round(height / 2 - (y * width) / 4.2);
    const columnIndex = Math.round(((x + 0.65) / 4.2 + 0.5) * width);
    return getPixelRow(rowIndex)[4 * columnIndex];
  }
  assert.deepEqual(
    [getRedValue(0, 0), getRedValue(-1, 0)],
    [9, 9],
    "its two largest parts are dark",
  );
  assert.ok(getRedValue(-1.9, 0) > 200, "its antenna is bright");
  assert.deepEqual(
    getPixelRow(100),
    getPixelRow(height - 101),
    "it is symmetric about the real axis",
  );
});
