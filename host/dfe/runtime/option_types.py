"""What a row of the table of options says: the kind and shape of a value, and how it is given."""

import inspect
import textwrap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class ValueKind(NamedTuple):
    """One value of an option, as text files and messages have it."""

    type: Any
    expected: str
    """Ends the sentence "It must be ..."."""
    metavar: str


WHOLE = ValueKind(int, "a whole number", "N")
CYCLES = ValueKind(int, "a number of cycles", "N")
NUMBER = ValueKind(float, "a number", "N")
SECONDS = ValueKind(float, "a number of seconds", "SECONDS")
SWITCH = ValueKind(bool, "true or false", "")
TEXT = ValueKind(str, "text in quotes", "NAME")
FILE = ValueKind(str, "a file name", "FILE")
FOLDER = ValueKind(str, "a folder", "DIR")
ANY = ValueKind(Any, "a value", "V")


class ValueShape(Enum):
    """How many values an option takes. Each has the words that follow the `expected` of one."""

    ONE = "{}"
    PAIR = "{}, or a pair of them"
    LIST = "{}, or a list of them"
    BY_STREAM = "{}, or a table with one for each stream"
    BY_PORT = "{}, or a table of them by stream, field or scalar"
    BY_NAME = "a table such as {{ NAME = 3 }}"
    BY_ADDRESS = "a table such as {{ 0x10 = 3 }}, or a list of pairs"
    OR_TABLE = "{}, or a table of streams"


@dataclass(frozen=True)
class OptionSpec:
    """One option. Its flag, its key in a job file, its HTTP field and its help follow from this."""

    help: str
    kind: ValueKind
    shape: ValueShape = ValueShape.ONE
    flags: tuple[str, ...] = ()
    """By default `--` and its name."""
    check: Callable[[str, Any], object] | None = None
    """From its name and value to a plain value, for `RunRequest.options`. A daemon is sent that."""
    is_local: bool = False
    """Whether a daemon's client deals with it, and so does not send it."""

    @property
    def expected(self) -> str:
        return self.shape.value.format(self.kind.expected)


def specs_of(table: type) -> dict[str, OptionSpec]:
    """The rows of a `TypedDict` of options, by keyword."""
    return {name: annotation.__metadata__[0] for name, annotation in table.__annotations__.items()}


def documented(table: type, without: Collection[str] = ()) -> Callable[[F], F]:
    """Adds a table's options to the docstring of a function that takes them as keywords."""
    rows = "\n".join(f"{name}: {spec.help}" for name, spec in specs_of(table).items() if name not in without)

    def decorate(function: F) -> F:
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeyword Args:\n{textwrap.indent(rows, '    ')}"
        return function

    return decorate
