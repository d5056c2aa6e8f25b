"""Finds the table in a CSV file, as spreadsheets and people write them."""

import csv
import io
import unicodedata
from collections import Counter
from dataclasses import dataclass

from charset_normalizer import from_bytes
from numerals import MISSING_VALUES
from wasmpane import ToolError

_TOTAL_LABELS = ("total", "totals", "subtotal", "grand total", "sum")


@dataclass
class Row:
    line: int
    cells: list[str]


@dataclass
class Table:
    header: list[str]
    rows: list[Row]
    skipped_lines: list[int]
    """The lines of titles, units, notes and totals, which are reported to the caller."""


def read_table(data: bytes) -> Table:
    """Decodes `data`, detects its delimiter, and returns the header and the rows below it."""
    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or data.startswith(b"PK\x03\x04"):
        raise ToolError("this is not a text file; save it as CSV in UTF-8")
    rows = max(
        (_split_rows(str(decoded), delimiter) for delimiter in "\t;,|"), key=_count_regular_rows
    )
    if len(rows) < 2:
        raise ToolError("there is no table in this file: it needs a header and at least one row")

    # A title or a note fills fewer cells than the table's rows do.
    typical_count = Counter(_count_filled_cells(row) for row in rows).most_common(1)[0][0]
    start = next(
        index
        for index, row in enumerate(rows)
        if _count_filled_cells(row) >= typical_count - (row.cells[0] == "")
    )
    header = rows[start].cells
    table = Table(header, [], [row.line for row in rows[:start]])
    end = max(
        index for index, row in enumerate(rows) if _count_filled_cells(row) >= min(2, typical_count)
    )
    for index, row in enumerate(rows[start + 1 :], start + 1):
        label = next(cell for cell in row.cells if cell).lower().rstrip(":")
        is_units = index == start + 1 < end and _is_unit_row(row, rows[index + 1])
        if index > end or is_units or row.cells == header or label in _TOTAL_LABELS:
            table.skipped_lines.append(row.line)
        elif any(row.cells[len(header) :]):
            raise ToolError(
                f"line {row.line} has more cells than the header; "
                "quote the cells that contain a delimiter"
            )
        else:
            table.rows.append(Row(row.line, row.cells + [""] * (len(header) - len(row.cells))))
    return table


def _split_rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = (Row(reader.line_num, [_normalize_cell(cell) for cell in cells]) for cells in reader)
    return [row for row in rows if any(row.cells)]


def _normalize_cell(cell: str) -> str:
    """Normalizes Unicode and whitespace, so that texts that look the same are equal."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _is_unit_row(row: Row, below: Row) -> bool:
    """Returns whether `row` has only words, and each is above a number in `below`."""
    pairs = [
        (cell, under)
        for cell, under in zip(row.cells, below.cells, strict=False)
        if cell.lower() not in MISSING_VALUES
    ]
    return bool(pairs) and all(_has_digit(under) and not _has_digit(cell) for cell, under in pairs)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdecimal, cell))


def _count_regular_rows(rows: list[Row]) -> int:
    """Counts the rows that have the most common cell count, ignoring rows of one cell."""
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)


def _count_filled_cells(row: Row) -> int:
    return sum(cell != "" for cell in row.cells)
