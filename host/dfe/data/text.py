"""Reads columns of numbers, a block of lines at a time, into a temporary file of checked values."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from dfe.data.arrays import CheckedValues, as_structured, check_beats, holds_bytes, store_bytes
from dfe.data.bits import WORD_BITS, Array, byte_count
from dfe.data.cells import EXACT_FLOAT_LIMIT, number, plain, split, why_not_numbers
from dfe.data.coding import PortEncoder
from dfe.data.dialect import ExpectedColumns, TextDialect, line_error, sniff
from dfe.data.disk import ArraySpool, OpenFile
from dfe.data.value_range import ValueRangeError
from dfe.errors import InputError
from dfe.kernel.interface import StreamPorts

MAX_LINE_CHARS = 16 << 20
_BLOCK_CHARS = 1 << 18

_PADDED = re.compile(r"0(?<![\w.+-]0)\d")
_OCTAVE = re.compile(r"# (name|type|ndims): (.*)")
_OCTAVE_TABLES = ("matrix", "scalar", "float matrix", "float scalar")


@dataclass(frozen=True)
class _LineBlock:
    """Consecutive lines of a text file, and their numbers."""

    numbers: Array
    """A row for each line that is not empty: int64 or float64 if that is exact, else Python numbers."""
    lines: list[str]
    first_line: int
    padded: tuple[int, str] | None
    """The line and the text of its first number with a leading zero."""

    def line_number(self, row: int) -> int:
        return [i for i, line in enumerate(self.lines, self.first_line) if line][row]


def text_values(
    stream: StreamPorts, file: OpenFile, encoders: Sequence[PortEncoder], read_as: str
) -> CheckedValues:
    """`read_as` is `text`, `decimal` or `table`. Each of those settles more doubts than the one before."""
    with _reading(stream, file, encoders, read_as) as (blocks, columns):
        return _stored(stream, file.name, blocks, columns, encoders)


def text_numbers(stream: StreamPorts, file: OpenFile, encoders: Sequence[PortEncoder]) -> Array:
    """The numbers as they are written, whether or not they fit the stream, with a row for each line."""
    with _reading(stream, file, encoders, "text") as (blocks, _):
        return np.concatenate([block.numbers for block in blocks])


@contextmanager
def _reading(
    stream: StreamPorts, file: OpenFile, encoders: Sequence[PortEncoder], read_as: str
) -> Iterator[tuple[Iterator[_LineBlock], int]]:
    """The file's blocks, and how many of their columns are read."""
    coding = encoders[0].coding
    beat_columns = len(encoders) if len(encoders) > 1 else stream.width // coding.width
    if beat_columns == 1 and coding.width > WORD_BITS:
        beat_columns = byte_count(coding.width)
    text = io.TextIOWrapper(file.handle, encoding="utf-8-sig", errors="replace")
    try:
        dialect = _dialect(file.name, text, ExpectedColumns(stream, beat_columns, read_as == "table"))
        blocks = _blocks(file.name, text, dialect, encoders)
        checked = _unless_other_radix(file.name, blocks) if read_as == "text" else blocks
        yield checked, len(dialect.picks)
    finally:
        text.detach()


def _dialect(name: str, text: io.TextIOWrapper, wanted: ExpectedColumns) -> TextDialect:
    chunks = _chunks(name, text)
    _, head = next(chunks, (1, ""))
    if "\0" in head:
        raise InputError(
            f"{name} is UTF-16 or binary. Save it as UTF-8, or say read_as='raw' (--read-as raw)"
        )
    if head.startswith("%%MatrixMarket"):
        raise InputError(f"{name} is a Matrix Market file, whose first row is its size. Save a plain table")
    if re.search(r"(?m)^//.*\bdataradix=[bhos]", head):
        raise InputError(f"{name} is a ModelSim memory file, and not in decimal. Name it .mem")
    if dialect := sniff(name, head, wanted):
        return dialect
    if any(plain(rest).strip() for _, rest in chunks):
        raise InputError(f"{name} has no numbers in its first {_BLOCK_CHARS:,} characters. Remove that part")
    if not head.strip():
        raise InputError(f"{name} is empty. Check what wrote it")
    raise InputError(
        f"{name} has no numbers, only a title or comments. "
        "To send its bytes, say read_as='raw' (--read-as raw), or name the file .bin"
    )


def _stored(
    stream: StreamPorts,
    name: str,
    blocks: Iterator[_LineBlock],
    columns: int,
    encoders: Sequence[PortEncoder],
) -> CheckedValues:
    spool, rows, first = ArraySpool(name), 0, encoders[0]
    as_bytes = len(encoders) == 1 and holds_bytes((1, columns), first.coding)
    for block in blocks:
        parts, numbers = [], block.numbers
        for place, encoder in enumerate(encoders):
            try:
                own = numbers if len(encoders) == 1 else numbers[:, place]
                parts.append(store_bytes(own, first.coding)[None] if as_bytes else encoder.store(own))
            except ValueRangeError as error:
                line = block.line_number(error.index[0])
                raise InputError(f"{encoder.subject}: {name}, line {line}: {error}") from None
        spool.add(parts[0] if len(parts) == 1 else as_structured(stream, parts, (len(numbers),)))
        rows += len(numbers)
    if len(encoders) > 1:
        kinds = [(field.name, one.counts_as) for field, one in zip(stream.fields, encoders, strict=True)]
        return CheckedValues(spool.finish((rows,)), np.dtype(kinds))
    if as_bytes:
        return CheckedValues(spool.finish((rows,)), np.dtype(np.uint8))
    check_beats(stream, rows * columns * first.coding.width // stream.width)
    is_2d = rows > 1 and columns > 1
    return CheckedValues(
        spool.finish((rows, columns) if is_2d else (rows * columns,)), first.counts_as, is_2d
    )


def _unless_other_radix(name: str, blocks: Iterator[_LineBlock]) -> Iterator[_LineBlock]:
    """Binary and hexadecimal are padded with zeros, and have no signs or fractions. Below 10, all agree."""
    padded, is_large, is_decimal = None, False, False
    for block in blocks:
        padded, numbers = padded or block.padded, block.numbers
        with np.errstate(invalid="ignore"):
            is_large = is_large or bool((numbers >= 10).any())
            is_decimal = is_decimal or bool((numbers < 0).any() or (padded and (numbers % 1 > 0).any()))
        if padded and is_large and not is_decimal:
            raise line_error(
                name,
                padded[0],
                f"{padded[1][:40]!r} has a leading zero, so the numbers may be binary or hexadecimal. "
                "Say which with read_as (--read-as): 'binary', 'hex' or 'decimal'",
            )
        yield block


def _chunks(name: str, text: io.TextIOWrapper) -> Iterator[tuple[int, str]]:
    """Whole lines from the start of the file, each lot with the number of its first."""
    text.seek(0)
    first_line, variables = 1, 0
    while chunk := text.read(_BLOCK_CHARS):
        rest = text.readline(MAX_LINE_CHARS)
        if len(rest) == MAX_LINE_CHARS:
            problem = f"longer than {MAX_LINE_CHARS >> 20} MiB. Put one value on each line, or use .npy"
            raise line_error(name, first_line + chunk.count("\n"), problem)
        chunk += rest
        variables = _check_octave(name, chunk, first_line, variables)
        yield first_line, chunk
        first_line += chunk.count("\n")


def _check_octave(name: str, chunk: str, first_line: int, variables: int) -> int:
    """Octave's comments say what the lines below mean. Returns how many variables there have been."""
    for match in _OCTAVE.finditer(chunk):
        key, value = match[1], match[2].strip()
        variables += key == "name"
        is_table = value in _OCTAVE_TABLES or value.endswith("int8 scalar") or not _is_octave_type(value)
        if variables and (key == "ndims" or (key == "type" and (variables > 1 or not is_table))):
            raise line_error(
                name,
                first_line + chunk.count("\n", 0, match.start()),
                f"Octave's header {match[0].strip()[:40]!r} says that the file is not one plain table. "
                "Save one variable with csvwrite or save -ascii",
            )
    return variables


def _is_octave_type(name: str) -> bool:
    return bool(re.search("range|matrix|complex|struct|cell|string|diagonal", name))


def _blocks(
    name: str, text: io.TextIOWrapper, dialect: TextDialect, encoders: Sequence[PortEncoder]
) -> Iterator[_LineBlock]:
    trailing = " \t" + (dialect.separator or ",;")
    takes_floats = all(encoder.coding.takes_floats for encoder in encoders)
    for first_line, chunk in _chunks(name, text):
        skipped = max(dialect.first_line - first_line, 0)
        *_, body = parts = dialect.plain(name, chunk, first_line).split("\n", skipped)
        lines = [line.rstrip(trailing) for line in body.split("\n")]
        if len(parts) > skipped and any(lines):
            has_floats = any(mark in body for mark in ".eEnN")
            is_plain = (takes_floats or not has_floats) and not _PADDED.search(body)
            if is_plain and (numbers := _parse_quickly(lines, dialect)) is not None:
                yield _LineBlock(
                    numbers if has_floats else numbers.astype(np.int64), lines, first_line + skipped, None
                )
            else:
                yield _parse_exactly(name, lines, first_line + skipped, dialect)


def _parse_quickly(lines: list[str], dialect: TextDialect) -> Array | None:
    """Gives None for all but plain decimals that a float64 holds exactly."""
    # loadtxt would split a number at the no-break space between its thousands.
    if all(map(str.isascii, lines)):
        with suppress(ValueError):
            table = np.loadtxt(lines, delimiter=dialect.separator, comments=None, quotechar='"', ndmin=2)
            if table.shape == (len(lines) - lines.count(""), dialect.columns):
                numbers = table[:, dialect.picks]
                return None if (abs(numbers) >= EXACT_FLOAT_LIMIT).any() else numbers
    return None


def _parse_exactly(name: str, lines: list[str], first_line: int, dialect: TextDialect) -> _LineBlock:
    rows, padded = [], None
    # Cells that are not read may be empty, and empty ones at the end of a line are dropped.
    fewest = max(dialect.picks) + 1 if dialect.separator else dialect.columns
    for line_number, line in enumerate(lines, first_line):
        if not line:
            continue
        cells = split(line, dialect.separator)
        if dialect.separator and len(dialect.picks) < dialect.columns:
            cells += [""] * (fewest - len(cells))
        picked = [cells[pick] for pick in dialect.picks if pick < len(cells)]
        row = [number(cell) for cell in picked]
        if None in row:
            picks = set(dialect.picks)
            read = [cell if place in picks else "0" for place, cell in enumerate(cells)]
            raise line_error(name, line_number, why_not_numbers(read))
        if not fewest <= len(cells) <= dialect.columns:
            problem = f"{len(cells)} values, but line {dialect.first_line} has {dialect.columns}"
            raise line_error(name, line_number, f"{problem}. Give every line the same number")
        padded = padded or next(((line_number, cell) for cell in picked if _PADDED.match(cell)), None)
        rows.append(row)
    return _LineBlock(np.array(rows, object), lines, first_line, padded)
