"""Statistics and a chart for each column of a CSV file in the granted directory."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numerals
from numerals import DecimalMark
from table import read_table
from wasmpane import App, ToolError

DATA_DIRECTORY = Path("/data")

app = App("CSV statistics", dirs=[str(DATA_DIRECTORY)])
view = app.view("ui://csv-stats/view", "view.html")


@dataclass
class Bar:
    label: str
    count: int


@dataclass
class NumberStatistics:
    min: float
    max: float
    sum: float
    mean: float
    median: float
    stdev: Annotated[float | None, "Of a sample; null for a single value"]


@dataclass
class Column:
    name: str
    count: int
    missing: int
    distinct: int
    numbers: Annotated[NumberStatistics | None, "Null for a column of text"]
    bars: Annotated[list[Bar], "A histogram of numbers, or the most frequent texts"]


@dataclass
class Summary:
    file: str
    rows: int
    columns: list[Column]
    notes: Annotated[list[str], "What was left out"]


@app.tool(read_only=True)
def list_csv_files() -> list[str]:
    """Lists the files that can be summarized."""
    paths = (path for path in DATA_DIRECTORY.rglob("*") if path.suffix.lower() in (".csv", ".tsv"))
    return sorted(str(path.relative_to(DATA_DIRECTORY)) for path in paths)


@app.tool(view=view, read_only=True)
def summarize_csv(
    file: Annotated[str, "A name from list_csv_files", {"examples": ["rides.csv"]}],
    decimal_mark: Annotated[DecimalMark | None, "Needed only if the file is ambiguous"] = None,
) -> Summary:
    """Gives the statistics and the distribution of each column of a CSV file."""
    if not (DATA_DIRECTORY / file).is_file():
        raise ToolError(
            f"there is no file {file!r}; there are: {', '.join(list_csv_files()[:20]) or 'none'}"
        )
    table = read_table((DATA_DIRECTORY / file).read_bytes())
    summary = Summary(file, len(table.rows), [], [])
    if table.skipped_lines:
        summary.notes.append(
            "Lines left out as titles, units, notes or totals: "
            f"{_format_line_numbers(table.skipped_lines)}."
        )

    columns = []
    for index, name in enumerate(table.header):
        cells = {
            row.line: row.cells[index]
            for row in table.rows
            if row.cells[index].lower() not in numerals.MISSING_VALUES
        }
        if name or cells:
            cells, unit = numerals.strip_unit(cells)
            label = name or f"Column {index + 1}"
            columns.append((f"{label} ({unit})" if unit else label, cells))
    mark = decimal_mark or numerals.detect_decimal_mark(
        [cell for _, cells in columns for cell in cells.items()]
    )
    summary.columns = [_summarize_column(name, cells, mark, summary) for name, cells in columns]
    return summary


def _summarize_column(
    name: str, cells: dict[int, str], mark: DecimalMark, summary: Summary
) -> Column:
    parsed = {line: numerals.parse_number(cell, mark) for line, cell in cells.items()}
    values = [value for value in parsed.values() if value is not None]
    if len(values) <= len(cells) / 2:
        counts = Counter(cells.values())
        bars = [Bar(text, count) for text, count in counts.most_common(12)]
        return Column(name, len(cells), summary.rows - len(cells), len(counts), None, bars)

    if unparsed_lines := [line for line, value in parsed.items() if value is None]:
        summary.notes.append(
            f"{name}: not a number, and counted as missing, "
            f"on lines {_format_line_numbers(unparsed_lines)}."
        )
    numbers = NumberStatistics(
        min(values),
        max(values),
        math.fsum(values),
        statistics.fmean(values),
        statistics.median(values),
        statistics.stdev(values) if len(values) > 1 else None,
    )
    return Column(
        name,
        len(values),
        summary.rows - len(values),
        len(set(values)),
        numbers,
        _build_histogram(values),
    )


def _build_histogram(values: list[float]) -> list[Bar]:
    """Groups `values` into up to about 16 bins, each labelled with its lower edge.

    The bin width is 1, 2 or 5 times a power of ten.
    """
    min_width = (max(values) - min(values)) / 16 or 1
    if all(value.is_integer() for value in values):
        min_width = max(min_width, 1)
    unit = 10.0 ** math.floor(math.log10(min_width))
    width = next(unit * step for step in (1, 2, 5, 10) if unit * step >= min_width)
    # Rounded first, or 0.3 would fall below the edge at three times 0.1.
    bins = Counter(math.floor(round(value / width, 9)) for value in values)
    return [Bar(f"{index * width:.12g}", bins[index]) for index in range(min(bins), max(bins) + 1)]


def _format_line_numbers(lines: list[int]) -> str:
    listed = ", ".join(map(str, lines[:10]))
    return f"{listed} and {len(lines) - 10} more" if len(lines) > 10 else listed
