"""Find the line of column names in a text catalogue, and with it the separator."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

from .cells import EMPTY_WORDS, NUMBER

MAX_LINES_IN_CELL = 100
WHITESPACE = " "
_SEPARATORS = (",", ";", "\t", "|", WHITESPACE)
_NUMBER = re.compile(NUMBER, re.IGNORECASE)
_SEXTRACTOR_COLUMN = re.compile(r"# {2,3}\d{1,2} \w|# \d{3} \w")
_ROWS_SAMPLED = 100


class Header(NamedTuple):
    """The names on line `line`, counted from 0, and how the rows below it are written."""

    line: int
    names: list[str]
    separator: str
    decimal_comma: bool


def find_header(lines: list[str]) -> Header:
    """The header is the nearest line that has a word above each number of a galaxy's row."""
    plain = [n for n, line in enumerate(lines) if re.match(r"(?!\s*#).*\w", line)]
    plain = plain[:_ROWS_SAMPLED]
    rows = {
        (sep, n): _split(lines[n : n + MAX_LINES_IN_CELL], sep)
        for sep in _SEPARATORS
        for n in plain
    }
    counts = {key: sum(map(_is_number, cells)) for key, cells in rows.items()}
    most = max(counts.values(), default=0)
    if most == 0:
        raise ValueError("it has no rows of numbers separated by , ; | tabs or spaces")

    if plain[0] and all(_SEXTRACTOR_COLUMN.match(line) for line in lines[: plain[0]]):
        from astropy.io import ascii

        names = ascii.read(lines[: plain[0] + 1], format="sextractor", guess=False).colnames
        return Header(plain[0] - 1, names, WHITESPACE, decimal_comma=False)

    for separator in _SEPARATORS:
        galaxy = max(plain, key=lambda n: counts[separator, n])
        if 2 * counts[separator, galaxy] <= most:  # the wrong separator, or only a title's
            continue
        sample = [cell for n in plain if n >= galaxy for cell in rows[separator, n]]
        marks = {mark for cell in sample if _is_number(cell) for mark in ".," if mark in cell}
        for line in reversed(range(galaxy)):
            names = _split([lines[line].lstrip(" ").lstrip("#")], separator)
            while names and not names[-1]:
                names.pop()
            if _are_names_for(names, rows[separator, galaxy]):
                names += [""] * (len(rows[separator, galaxy]) - len(names))
                return Header(lines.index(lines[line]), names, separator, marks == {","})
    raise ValueError("no line above the first row gives one name for each of its columns")


def _split(lines: Iterable[str], separator: str) -> list[str]:
    """The cells of the first row, which a quoted cell may carry over several lines."""
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.replace(",", ".")) is not None


def _are_names_for(names: list[str], row: list[str]) -> bool:
    if not names or len(names) > len(row) or any(row[len(names) :]):
        return False
    above_numbers = [name for name, cell in zip(names, row, strict=False) if _is_number(cell)]
    if not names[0] and _is_number(row[0]):  # pandas and R leave the index unnamed
        del above_numbers[0]
    words = {
        name
        for name in above_numbers
        if re.search(r"\w", name) and name.lower() not in EMPTY_WORDS and not _is_number(name)
    }
    return 2 * len(words) > len(above_numbers)  # a line of units repeats "mag"
