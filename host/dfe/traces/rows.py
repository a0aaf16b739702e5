"""The lines of a trace as cells, with errors that name the line."""

import csv
import gzip
import itertools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dfe.errors import InputError

MAX_LINES = 2_000_000
MAX_LINE_CHARS = 10_000
MAX_NUMBER = 1e30
"""So that no sum or product overflows."""
_SEPARATORS = ",;\t"
HEADER_LINES = 50


@dataclass(frozen=True)
class TraceRow:
    """One line of a trace, cut into cells."""

    path: Path
    line: int
    cells: Sequence[str]
    separator: str = ","

    def fault(self, what: str) -> InputError:
        return InputError(f"{self.path}:{self.line}: {what}")

    def text(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""

    def number(self, column: int, name: str, least: float = -math.inf) -> float:
        text = self.text(column)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.fault(f"{name} is {text[:40]!r}. Write a plain number, like 1234.5")
        if abs(value) > MAX_NUMBER:
            raise self.fault(f"{name} is {text[:40]}, and must be within ±{MAX_NUMBER:g}")
        # Spreadsheets that put semicolons between cells also put points between thousands.
        if self.separator == ";" and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
            raise self.fault(
                f"{name} is {text}, whose point could separate thousands. If it does, drop it. "
                "If not, add a final 0"
            )
        if value < least:
            raise self.fault(f"{name} is {text}, and must be at least {least:g}")
        return value

    def whole(self, column: int, name: str, least: float = -math.inf) -> int:
        value = self.number(column, name, least)
        if not value.is_integer():
            raise self.fault(f"{name} is {self.text(column)}, and must be a whole number")
        return int(value)


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line with its number, but for comments and lines with nothing in them."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
                if "\0" in line:
                    raise InputError(
                        f"{path} is not text in UTF-8. Save it as UTF-8, "
                        "or add .gz to its name if it is gzipped"
                    )
                if len(line) == MAX_LINE_CHARS or number > MAX_LINES:
                    raise InputError(
                        f"{path}:{number}: a file may have at most {MAX_LINES:,} lines of "
                        f"{MAX_LINE_CHARS:,} characters"
                    )
                if line.strip(' \r\n"' + _SEPARATORS) and not re.match(r"\s*#", line):
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def table(path: Path, key: str, cure: str = "") -> tuple[TraceRow, list[TraceRow]]:
    """The header, which is the first line with a column `key`, and the rows below it."""
    remaining = lines(path)
    for number, line in itertools.islice(remaining, HEADER_LINES):
        for separator in _SEPARATORS:
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells(line, separator)]
            if key in names:
                header = TraceRow(path, number, names)
                return header, [
                    _under(header, TraceRow(path, n, cells(text, separator), separator))
                    for n, text in remaining
                ]
    raise InputError(f"{path} has no header with a column {key}{cure}")


def cells(line: str, separator: str) -> list[str]:
    """A line of a CSV file, cut and unquoted."""
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _under(header: TraceRow, row: TraceRow) -> TraceRow:
    """A surplus cell would shift the others, as an unquoted decimal comma does."""
    if any(cell.strip() for cell in row.cells[len(header.cells) :]):
        raise row.fault(f"there are {len(row.cells)} cells under a header of {len(header.cells)}")
    return row
