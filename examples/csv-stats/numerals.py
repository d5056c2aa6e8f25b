"""Parses numbers as they are written in cells.

Accepts 1,234.5 and 1.234,5, with a currency, a percent sign or brackets.
"""

import re
from typing import Literal

from wasmpane import ToolError

DecimalMark = Literal[".", ","]

MISSING_VALUES = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "nan", "null"}
_DECORATION = re.compile(r"[$€£¥₹%\s'\N{RIGHT SINGLE QUOTATION MARK}]|\b(?:USD|EUR|GBP|CHF)\b")
_WITH_UNIT = re.compile(r"(.*\d) ?((?:°|[^\W\d_]){1,5}(?:/[^\W\d_]{1,3})?)")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def _compile_numeral_pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d{{1,2}})?")


_NUMERAL_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    ".": _compile_numeral_pattern(".", ","),
    ",": _compile_numeral_pattern(",", "."),
}


def parse_number(cell: str, mark: DecimalMark) -> float | None:
    """Returns the cell's number, or None if it is not a number with the decimal mark `mark`."""
    text = _DECORATION.sub("", cell.translate(_FULL_WIDTH)).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    if not _NUMERAL_PATTERNS[mark].fullmatch(text):
        return None
    return float(text.replace("," if mark == "." else ".", "").replace(",", "."))


def strip_unit(cells: dict[int, str]) -> tuple[dict[int, str], str | None]:
    """Removes the unit from a column if every cell is a number with the same unit.

    Returns the cells by line number, and the removed unit or None.
    """
    numbers = {}
    units = set()
    for line, cell in cells.items():
        match = _WITH_UNIT.fullmatch(cell)
        if not match or all(parse_number(match[1], mark) is None for mark in _NUMERAL_PATTERNS):
            return cells, None
        numbers[line] = match[1]
        units.add(match[2])
    return (numbers, units.pop()) if len(units) == 1 else (cells, None)


def detect_decimal_mark(cells: list[tuple[int, str]]) -> DecimalMark:
    """Infers the decimal mark from `(line, text)` cells.

    Raises `ToolError` if the mark is ambiguous, so that the caller passes it explicitly.
    """
    candidates = [
        (line, cell, parse_number(cell, "."), parse_number(cell, ","))
        for line, cell in cells
        if "." in cell or "," in cell
    ]
    points = sum(point is not None and comma is None for _, _, point, comma in candidates)
    commas = sum(comma is not None and point is None for _, _, point, comma in candidates)
    if points == commas:
        for line, cell, point, comma in candidates:
            if point != comma:
                raise ToolError(
                    f'line {line}: {cell} can be read in two ways; pass decimal_mark "." or ","'
                )
    return "," if commas > points else "."
