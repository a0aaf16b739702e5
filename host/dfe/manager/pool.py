"""The ways to say which boards a manager has."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from dfe.board.options import PathName, whole
from dfe.errors import InputError

MAX_BOARDS = 256


@dataclass(frozen=True)
class BoardSpec:
    address: str
    target: str | None = None
    tags: frozenset[str] = frozenset()


Boards = int | PathName | Iterable[str | BoardSpec]


def board_specs(boards: Boards) -> list[BoardSpec]:
    if isinstance(boards, Integral):
        return [BoardSpec("emu")] * whole("the number of boards", boards, 1, MAX_BOARDS)
    if isinstance(boards, str | os.PathLike):
        from dfe.manager.lab import read_lab

        specs = read_lab(Path(boards))
    elif isinstance(boards, Iterable):
        specs = [board if isinstance(board, BoardSpec) else BoardSpec(board) for board in boards]
    else:
        raise InputError(f"boards are a whole number, a list of addresses or a lab.toml, not {boards!r}")
    whole("the number of boards", len(specs), 1, MAX_BOARDS)
    return specs
