// `make bench`: compares wasmpane with its peers. An argument selects the rows whose names match
// it.

import { join } from "node:path";

import { REPOSITORY_ROOT, writeFiles } from "../support/index.mjs";
import { compareServers } from "./compare.mjs";
import {
  COMPARISON_HEADER,
  MEASUREMENT_HEADER,
  computeRatio,
  formatComparisonRow,
  formatMeasurementRow,
  renderChart,
} from "./report.mjs";
import { SCENARIOS } from "./scenarios.mjs";
import { generateRows } from "./throughput.mjs";

const rowFilter = new RegExp(process.argv[2] ?? "", "i");
const lines = [];
const ratios = [];

function printLine(line) {
  console.log(line);
  lines.push(line);
}

printLine(COMPARISON_HEADER);
for (const [name, createComparison] of generateRows().filter(([name]) => rowFilter.test(name))) {
  const measurements = await compareServers(await createComparison());
  printLine(formatComparisonRow(name, measurements));
  const [subject, peer] = measurements;
  if (peer) {
    ratios.push([
      peer.name === "rmcp" ? name : `${name} (${peer.name})`,
      computeRatio(subject, peer),
    ]);
  }
}

printLine(`\n${MEASUREMENT_HEADER}`);
for (const [, scenario] of Object.entries(SCENARIOS).filter(([name]) => rowFilter.test(name))) {
  for await (const measurement of scenario()) printLine(formatMeasurementRow(measurement));
}
writeFiles(join(REPOSITORY_ROOT, "target/bench"), {
  "results.md": `${lines.join("\n")}\n`,
  "ratios.svg": renderChart(ratios),
});
