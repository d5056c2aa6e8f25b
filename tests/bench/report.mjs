// Formats the measurements as Markdown tables, and the ratios as an SVG chart.

export const formatNumber = (value) =>
  value?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? "";
/** Rounded down, so that a miss never reads as the target. */
export const computeRatio = (subject, peer) => Math.floor((100 * subject.rate) / peer.rate) / 100;
const formatRow = (...cells) => `| ${cells.join(" | ")} |`;
const formatHeader = (...names) =>
  `${formatRow(...names)}\n${formatRow(...names.map(() => "---"))}`;
const formatDetails = ({ rate, p50, p99, memory }) => [
  formatNumber(rate),
  `${formatNumber(p50)} / ${formatNumber(p99)}`,
  formatNumber(memory),
];

export const COMPARISON_HEADER = formatHeader(
  "Load",
  "wasmpane /s",
  "p50 / p99 ms",
  "MB",
  "Peer",
  "/s",
  "p50 / p99 ms",
  "MB",
  "Ratio",
  "Target",
  "Bare axum /s",
);
export const MEASUREMENT_HEADER = formatHeader("Measure", "Result", "Target");

export function formatComparisonRow(name, [subject, ...others]) {
  const baseline = others.find((other) => other.name === "bare axum");
  const peer = others.find((other) => other !== baseline);
  const ratio = peer && computeRatio(subject, peer);
  const target = peer?.target ? `${peer.target}x${ratio < peer.target ? ", **missed**" : ""}` : "";
  const peerCells = peer
    ? [peer.name, ...formatDetails(peer), `**${formatNumber(ratio)}x**`]
    : Array(5).fill("");
  return formatRow(
    name,
    ...formatDetails(subject),
    ...peerCells,
    target,
    formatNumber(baseline?.rate),
  );
}

/**
 * A measurement has a `name`, a `value` and a `unit`, and optionally a bound: `maximum` or
 * `minimum`.
 */
export function formatMeasurementRow({ name, value, unit, maximum, minimum }) {
  const bound =
    maximum === undefined
      ? minimum && `at least ${minimum}`
      : `at most ${maximum.toLocaleString("en")}`;
  const verdict = value > maximum || value < minimum ? ", **missed**" : "";
  return formatRow(
    name,
    `${formatNumber(value)} ${unit}`,
    bound ? `${bound} ${unit}${verdict}` : "",
  );
}

/**
 * Renders `[name, ratio]` pairs as bars on a log2 scale, in colors that suit light and dark
 * backgrounds.
 */
export function renderChart(ratios) {
  const labelWidth = 330;
  const pixelsPerDoubling = 60;
  const rowHeight = 20;
  const doublingCount = 7;
  const getX = (ratio) =>
    (
      labelWidth +
      pixelsPerDoubling * (1 + Math.log2(Math.min(Math.max(ratio, 0.5), 2 ** (doublingCount - 1))))
    ).toFixed(1);
  const height = 30 + rowHeight * ratios.length;
  const grid = Array.from({ length: doublingCount }, (_, power) => 2 ** power).map(
    (ratio) =>
      `<path d="M${getX(ratio)} 20V${height}" stroke="#8884"/>` +
      `<text x="${getX(ratio)}" y="13" text-anchor="middle">${ratio}x</text>`,
  );
  const bars = ratios.map(([name, ratio], index) => {
    const y = 38 + rowHeight * index;
    const color = ratio < 1 ? "#d9822b" : "#5b6ee1";
    const path = `M${getX(1)} ${y - 4}H${getX(ratio)}`;
    const bar = `<path d="${path}" stroke="${color}" stroke-width="13"/>`;
    const valueX = getX(Math.max(ratio, 1));
    const value = `<text x="${valueX}" dx="6" y="${y}">${formatNumber(ratio)}x</text>`;
    return `<text x="${labelWidth - 4}" y="${y}" text-anchor="end">${name}</text>${bar}${value}`;
  });
  const svgAttributes =
    `viewBox="0 0 ${labelWidth + pixelsPerDoubling * (doublingCount + 1)} ${height}" ` +
    `font-family="sans-serif" font-size="12" fill="#7d8590"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${svgAttributes}>`,
    ...grid,
    ...bars,
    "</svg>\n",
  ].join("\n");
}
