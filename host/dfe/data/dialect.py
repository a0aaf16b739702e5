"""Works out from its first lines how a text file is laid out. Where that is in doubt, it refuses."""

import re
from dataclasses import dataclass, replace
from itertools import islice
from string import ascii_lowercase

from dfe.data.beat_layout import field_index, field_names, field_order
from dfe.data.cells import ONE_NUMBER, PLAIN_NUMBERS_CURE, number, plain, split, why_not_numbers
from dfe.data.headers import comment_text, fields_resembled, fields_within, is_placeholder, may_be_placeholder
from dfe.errors import InputError
from dfe.kernel.interface import StreamPorts

_SAMPLE_LINES = 200
_SEPARATORS = (";", "\t", ",")
_INDEX_NAMES = ("", "Unnamed: 0")
_LIKE_A_VALUE = re.compile(
    r"[\W_]*\d.*|[-?.]|#.*|n/?a|null|none|true|false|[-+]?(nan|inf|infinity|\u221e)", re.IGNORECASE
)
_LIKE_A_WORD = re.compile(
    r"""([$&']h?)?[0-9a-f][0-9a-f_]*|x"[0-9a-f]+"|xx+|zz+|(?-i:[Ol])\d+""", re.IGNORECASE
)
"""Hexadecimal without its 0x, a simulator's unknown value, or a number with a letter for its first digit."""
_UNITS = re.compile(r"(?<!\s)\s*+(\([^()]*\)|\[[^\[\]]*\])")
_OPEN_LIST = re.compile(r"[\[{(] *[-+.]?\d[-+.,;\deE\s]*$")
"""The first values of a list in a program, as in `x = [1`."""
_TABLE_CURE = "say read_as='table' (--read-as table)"

_Line = tuple[int, str]


@dataclass(frozen=True)
class TextDialect:
    """How a text file is laid out."""

    separator: str | None
    """None for runs of blanks."""
    first_line: int
    """The number of the first line of data, from 1."""
    columns: int
    picks: tuple[int, ...]
    """The columns that are read. For a stream with fields, one for each, in their order."""

    def plain(self, name: str, text: str, first_line: int) -> str:
        """Without comments. A # or // in a column that is not read starts none."""
        if len(self.picks) < self.columns and ("#" in text or "//" in text):
            lines = enumerate(text.split("\n"), first_line)
            text = "\n".join(self._masked(name, *line) for line in lines)
        return plain(text)

    def _masked(self, name: str, line_number: int, line: str) -> str:
        """The line with `_` for each cell that is not read and would hide one that is."""
        if "#" not in line and "//" not in line:
            return line
        cells, last = split(line, self.separator), max(self.picks)
        if not plain(line).strip():
            is_row = 0 not in self.picks and last < len(cells)
            is_row = is_row and all(number(cells[pick]) is not None for pick in self.picks)
            if is_row and len(cells) <= self.columns and re.match(r"(#|//)(?![-+]?\d*\.\d)[^\s#/]", cells[0]):
                raise line_error(
                    name,
                    line_number,
                    f"{line.strip()[:40]!r} may be a row or a comment. Put its first cell in double quotes "
                    "to read it, or a space after the comment mark to skip it",
                )
            return line
        for place, cell in enumerate(cells):
            if place < last and place not in self.picks and (self.separator or cell not in ("#", "//")):
                cells[place] = "_"
            elif (self.separator or " ") in cell:
                cells[place] = f'"{cell}"'
        return (self.separator or " ").join(cells)


@dataclass(frozen=True)
class ExpectedColumns:
    """What the reader expects, which settles some doubts, such as whether `1,500` is one number or two."""

    stream: StreamPorts
    beat_columns: int
    """The numbers that make one beat."""
    is_table: bool = False
    """Whether the user has said that every column is data."""

    def field(self, cell: str) -> int | None:
        """The field that a header's cell names. A stream with one also goes by its own name."""
        name = _UNITS.sub("", cell)
        if len(self.stream.fields) == 1 and name.lower() == self.stream.name.lower():
            return 0
        return field_index(self.stream, name)

    def picks(self, header: list[str]) -> tuple[int, ...] | None:
        """The column of each field, if the header names each of them once."""
        named, fields = list(map(self.field, header)), range(len(self.stream.fields))
        return tuple(map(named.index, fields)) if all(named.count(field) == 1 for field in fields) else None


def line_error(name: str, line_number: int, problem: str) -> InputError:
    """The error for a problem on one line of a file."""
    return InputError(f"{name}, line {line_number}: {problem}")


def sniff(name: str, text: str, wanted: ExpectedColumns) -> TextDialect | None:
    """The layout of a file that begins with `text`, or None if it has no data there."""
    numbered = enumerate(plain(text).split("\n"), 1)
    lines = list(islice(((i, line) for i, line in numbered if line.strip(" \t,;")), _SAMPLE_LINES))
    start = next((place for place, (_, line) in enumerate(lines) if _is_data(line)), len(lines))
    if not wanted.is_table and (named := _by_header(name, text, lines[: start + 1], wanted)):
        return named
    if start == len(lines):
        _refuse_damaged_rows(name, lines, [], wanted)
        if len(lines) > 1:
            raise InputError(
                f"{name} does not begin with rows of numbers. Say read_as='hex' (--read-as hex) if they "
                "are hexadecimal, or read_as='raw' to send its bytes"
            )
        return None
    above, data = lines[:start], lines[start:]
    first_line, row = data[0][0], _cells(data[0][1])
    separator = _separator(data[0][1])
    header = split(above[-1][1], separator) if above else []
    has_index = len(header) == len(row) > 1 and header[0] in _INDEX_NAMES and _is_header(header)
    _refuse_damaged_rows(name, above[:-1] if has_index else above, data, wanted, headed=has_index)
    # np.savetxt writes its header as a comment.
    top = text.split("\n", first_line)[: first_line - 1]
    comments = [comment_text(line) for line in top if line.lstrip().startswith(("#", "//", "%"))]
    _refuse_placeholders(name, above, comments, len(row), wanted)
    titles = [line for _, line in above] or [top[-1].lstrip("#/ ") if top else ""]
    # A header may end in a remark, or have a # in a name such as `Sample #`.
    others = [*comments, *map(plain, comments), *(top[i - 1] for i, line in above if top[i - 1] != line)]
    names = _names(titles, others, separator, len(row), wanted)
    if above and not names and not wanted.is_table:
        _refuse_missing_columns(name, above[-1], data[0], wanted)
    if separator == ";":
        _refuse_thousands_points(name, data)
    elif not (has_index or wanted.is_table) and (len(row) == 1 or len(row) != wanted.beat_columns):
        is_pair = separator == "," and len(row) == 2 and not names
        _refuse_split_numbers(name, data, separator, is_doubtful=is_pair or len(header) == 1)
    return TextDialect(
        separator, first_line, len(row), _picks(name, names, range(has_index, len(row)), wanted)
    )


def _by_header(name: str, text: str, lines: list[_Line], wanted: ExpectedColumns) -> TextDialect | None:
    """For a header that names the fields among other columns, which need not hold numbers."""
    for place, (line_number, line) in enumerate(lines):
        separator = _separator(line)
        header = split(_UNITS.sub("", line), separator)
        picks = wanted.picks(header)
        if not picks or len(picks) == len(header):
            continue
        dialect = TextDialect(separator, line_number + 1, len(header), picks)
        body = dialect.plain(name, text, 1).split("\n")[line_number:]
        rows = ((i, row) for i, row in enumerate(body, line_number + 1) if row.strip(" \t,;"))
        # The first may be a line of units.
        for first_line, below in islice(rows, 2):
            row = split(below, separator)
            # Empty cells count. With blanks between cells, a missing one would move the others.
            is_whole = (below.count(separator) + 1 if separator else len(row)) >= len(header)
            has_others = len(row) < len(header) or not _is_data(below)
            if not (is_whole and has_others and len(row) <= len(header)):
                break
            if len(row) <= max(picks) and _is_data(below):
                break
            picked = [row[pick] if pick < len(row) else "" for pick in picks]
            is_sample = any(_LIKE_A_VALUE.fullmatch(cell) or may_be_placeholder(cell) for cell in picked)
            if is_sample or not any(picked):
                _refuse_damaged_rows(name, lines[:place], [], wanted, headed=True)
                return replace(dialect, first_line=first_line)
    return None


def _names(
    above: list[str], others: list[str], separator: str | None, columns: int, wanted: ExpectedColumns
) -> list[str]:
    """The name of each column, or none: the lowest line that names fields, or else the last line."""
    lines = [_UNITS.sub("", line) for line in reversed(others + above) if not line.startswith("%")]
    headers = [row for line in lines for row in (split(line, separator), _cells(line)) if len(row) == columns]
    if named := [row for row in headers if any(wanted.field(cell) is not None for cell in row)]:
        return next(filter(wanted.picks, named), named[0])
    if columns == len(wanted.stream.fields) > 1:
        for header in headers:
            if set(fields_resembled(wanted.stream, header)) == set(range(columns)):
                return header
    last = above[-1] if separator else _UNITS.sub("", above[-1])
    header = split(last, _separator(last) or separator)
    return header if len(header) == columns and any(header) else []


def _picks(name: str, names: list[str], columns: range, wanted: ExpectedColumns) -> tuple[int, ...]:
    stream, own = wanted.stream, names[columns.start :]
    if not (wanted.is_table and len(stream.fields) == 1) and (picks := wanted.picks(names)):
        return picks
    if len(stream.fields) > 1:
        within = fields_within(stream, own)
        if len(own) == len(stream.fields) and set(within) == set(range(len(own))):
            return tuple(columns[within.index(field)] for field in range(len(own)))
        if any(wanted.field(cell) is not None for cell in own):
            field_order(stream, [_UNITS.sub("", cell) for cell in own])
        if len(columns) != len(stream.fields):
            raise InputError(
                f"stream {stream.name!r} needs a column for each of its fields ({field_names(stream)}), "
                f"but {name} has {len(columns)}. Name them in a header"
            )
        resembled = [] if wanted.is_table else fields_resembled(stream, own)
        if any(field is not None and resembled[field] != field for field in resembled):
            raise InputError(
                f"{name} has the header {', '.join(own):.80}, which looks like the fields of stream "
                f"{stream.name!r} ({field_names(stream)}) in another order. Give the columns the fields' "
                f"names, or to take them by position, {_TABLE_CURE}"
            )
    elif len(own) not in (0, 1, wanted.beat_columns) and not (wanted.is_table or "".join(own).isdecimal()):
        raise InputError(
            f"{name} has a header with {len(own)} columns ({', '.join(own):.80}), and stream {stream.name!r} "
            f"has one field. Call its column {stream.name!r} in the header, or remove the other columns. "
            f"If each line is a frame, {_TABLE_CURE}"
        )
    return tuple(columns)


def _separator(line: str) -> str | None:
    separator = next((mark for mark in _SEPARATORS if mark in line.rstrip()), None)
    # Tabs that only line up columns are blanks like any other.
    if separator == "\t" and "," not in line and "" in split(line, separator)[1:]:
        return None
    return separator


def _cells(line: str) -> list[str]:
    return split(line, _separator(line))


def _is_data(line: str) -> bool:
    return all(number(cell) is not None for cell in _cells(line))


def _is_header(cells: list[str]) -> bool:
    """Whether the cells are names. Those that pandas makes up are 0, 1, 2 after an unnamed index."""
    made_up = cells == ["", *map(str, range(len(cells) - 1))]
    return made_up or not any(_LIKE_A_VALUE.fullmatch(cell) for cell in cells)


def _refuse_damaged_rows(
    name: str, lines: list[_Line], data: list[_Line], wanted: ExpectedColumns, headed: bool = False
) -> None:
    """Lines above the `data` are skipped, so none may be a row of data with a mistake in it."""
    damaged, row = None, _cells(data[0][1]) if data else None
    is_decimal = any("-" in line or "." in line for _, line in data)
    for line_number, line in reversed(lines):
        cells = _cells(line)
        values = sum(bool(_LIKE_A_VALUE.fullmatch(cell)) for cell in cells)
        as_wide = row is None or len(cells) == len(row)
        if _LIKE_A_VALUE.fullmatch(cells[0]) or (not headed and values == sum(map(bool, cells))):
            is_damaged = True
        elif headed:
            is_damaged = False
        elif _could_be_samples(cells, wanted, is_decimal=is_decimal):
            is_damaged = True
        elif row and len(row) == 1:
            words = line.strip(' \t,;"').split()
            is_damaged = len(words) == 2 and number(words[1]) is not None
        else:
            is_damaged = values > 0 and (as_wide or 2 * values > len(cells))
        if is_damaged:
            damaged = line_number, cells
        headed |= as_wide and not (values or is_damaged)
    if damaged:
        raise line_error(name, damaged[0], why_not_numbers(damaged[1]))


def _refuse_placeholders(
    name: str, lines: list[_Line], comments: list[str], columns: int, wanted: ExpectedColumns
) -> None:
    """Refuses samples with no value above the data. An `x` is a name only as the one, unpadded header."""
    rows = [_cells(line) for _, line in lines]
    is_headed = any(len(_cells(comment)) == columns for comment in comments if comment)
    stars = [place for place, (_, line) in enumerate(lines) if not line.strip("* ")]
    is_banner = len(stars) == 2 and stars[1] - stars[0] > 1
    for place, ((line_number, line), cells) in enumerate(zip(lines, rows, strict=True)):
        if (is_banner and place in stars) or not any(cells):
            continue
        filled = [cell for cell in cells if cell]
        is_repeated = len(cells) == columns and cells in rows[place + 1 : place + 2]
        if _OPEN_LIST.search(line):
            is_sample = True
        elif not all(map(may_be_placeholder, filled)):
            is_sample = is_repeated and wanted.picks(cells) is None and any(map(str.isalpha, line))
        elif wanted.picks(cells):
            is_sample = is_repeated or cells in rows[:place]
        else:
            is_alone = not is_headed and all(len(row) == columns for row in rows[place:])
            is_padded = line[0] in " \t" and len(filled) == len(cells)
            is_names = len(set(filled)) == len(filled) and not any(map(is_placeholder, filled))
            is_sample = is_repeated or is_padded or not (is_alone and is_names)
        if is_sample:
            raise line_error(name, line_number, why_not_numbers(cells))
        is_headed |= len(cells) == columns and any(map(str.isalpha, line))


def _could_be_samples(cells: list[str], wanted: ExpectedColumns, *, is_decimal: bool) -> bool:
    """`is_decimal` says that the data has signs or points, above which a word such as `adc` is a name."""
    letters = "".join(cells).lower()
    is_lettered = len(cells) > 1 and letters == ascii_lowercase[: len(cells)]
    is_named = wanted.picks(cells) is not None or (is_decimal and re.fullmatch("[a-e][a-f]*", letters))
    if is_lettered or is_named:
        return False
    return all(_LIKE_A_WORD.fullmatch(cell) or _LIKE_A_VALUE.fullmatch(cell) for cell in cells if cell)


def _refuse_missing_columns(name: str, header: _Line, row: _Line, wanted: ExpectedColumns) -> None:
    """Below a header with more names than it has numbers, which of them a row lacks cannot be told."""
    separator, names, cells = _separator(header[1]), _cells(_UNITS.sub("", header[1])), _cells(row[1])
    is_header = separator == _separator(row[1]) or any(wanted.field(cell) is not None for cell in names)
    if separator and is_header and len(names) > len(cells):
        problem = f"{len(cells)} values, but line {header[0]} names {len(names)} columns"
        raise line_error(name, row[0], f"{problem}. Fill them in, or start that line with # if it is a title")


def _refuse_thousands_points(name: str, data: list[_Line]) -> None:
    """Where columns have semicolons between them, numbers often have those."""
    dotted = [(i, cell) for i, line in data for cell in split(line, ";") if "." in cell]
    if dotted and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+", cell) for _, cell in dotted):
        problem = f"the point in {dotted[0][1]!r} may be a thousands separator"
        raise line_error(name, dotted[0][0], f"{problem}. Remove it, or put commas between columns")


def _refuse_split_numbers(name: str, data: list[_Line], separator: str | None, *, is_doubtful: bool) -> None:
    """Refuses columns that may be the parts of one number, such as `1,5` or `12 000`."""
    rows = [split(line, separator) for _, line in data]
    several = [(i, line.strip()) for (i, line), row in zip(data, rows, strict=True) if len(row) > 1]
    if not several or not all(ONE_NUMBER.fullmatch(line.rstrip(",")) for _, line in several):
        return
    padded = len({len(cell) for row in rows for cell in row}) == 1
    odd_zeros = not padded and any(re.search(r"^-0,|[, ]0\d", line) for _, line in several)
    if is_doubtful or odd_zeros or len(set(map(len, rows))) > 1:
        line_number, line = several[0]
        raise line_error(
            name,
            line_number,
            f"{line[:40]!r} may be one number with a decimal comma or thousands separator. "
            f"{PLAIN_NUMBERS_CURE}. If these are columns, {_TABLE_CURE}",
        )
