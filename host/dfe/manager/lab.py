"""`lab.toml`: one `[[board]]` for each board."""

from pathlib import Path

from pydantic import Field

from dfe.errors import InputError
from dfe.image import find_target
from dfe.manager.pool import BoardSpec
from dfe.manager.tables import Table, place, read_tables
from dfe.transport import open_transport


class _Board(Table):
    address: str = Field(description='an address such as "emu"')
    target: str | None = Field(None, description="the name of a target")
    tags: str | list[str] = Field([], description='a list of words such as ["ecp5"]')
    east: str | None = Field(None, description="the address of another board in this file")


def read_lab(path: Path) -> list[BoardSpec]:
    boards = read_tables(path, "board", _Board)
    addresses = [board.address for board in boards]
    specs = []
    for index, board in enumerate(boards):
        where = place(path, "board", index)
        key = "target"
        try:
            if board.target is not None:
                find_target(board.target)
            key = "address"
            open_transport(board.address, board.target).close()
        except InputError as error:
            raise InputError(f"{where}, {key}: {error}") from None
        if board.east is not None and board.east not in addresses[:index] + addresses[index + 1 :]:
            raise InputError(f"{where}: east must be the address of another board here, not {board.east!r}")
        tags = [board.tags] if isinstance(board.tags, str) else board.tags
        specs.append(BoardSpec(board.address, board.target, frozenset(tags)))
    return specs
