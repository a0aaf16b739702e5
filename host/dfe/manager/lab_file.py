"""`lab.toml`: one `[[board]]` for each board, and one `[[hub]]` for each link that boards share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from dfe.errors import InputError, unknown_name
from dfe.image import find_target
from dfe.manager.board_spec import BoardSpec, resources_of
from dfe.schedule import HubView
from dfe.toml_tables import TomlTable, TomlTableFile, place

MAX_RELOAD_S = 3600


class _BoardTable(TomlTable):
    """One `[[board]]`."""

    address: str = Field(description='an address such as "emu"')
    name: str | None = Field(
        None,
        pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,31}$",
        description="a letter and up to 31 more letters, digits and _ . -",
    )
    target: str | None = Field(None, description="the name of a target")
    tags: str | list[str] = Field([], description='a list of words such as ["ecp5"]')
    east: str | int | None = Field(None, description="the name, address or number of another board here")
    switch: str | None = Field(None, min_length=1, description="a name in quotes")
    hub: str | None = Field(None, description="the name of a [[hub]]")
    clock_mhz: float | None = Field(None, ge=0.001, le=10_000, description="a number from 0.001 to 10000")
    reload: float | None = Field(
        None, ge=0, le=MAX_RELOAD_S, description=f"a number of seconds from 0 to {MAX_RELOAD_S}"
    )
    resources: dict[str, int | float] = Field({}, description="a table such as { luts = 24000 }")


class _HubTable(TomlTable):
    """One `[[hub]]`."""

    name: str = Field(description="text in quotes")
    bandwidth: float = Field(ge=1, le=1e15, description="a number of bytes a second, such as 40e6")


def read_lab(path: Path) -> list[BoardSpec]:
    """The boards of a `lab.toml`, checked in full."""
    file = TomlTableFile(path, {"board": _BoardTable, "hub": _HubTable})
    boards, hubs = file.tables("board", _BoardTable), {}
    for index, hub in enumerate(file.tables("hub", _HubTable, is_optional=True)):
        if hub.name in hubs:
            raise InputError(f"{place(path, 'hub', index, hub.name)}: an earlier hub has that name")
        hubs[hub.name] = HubView(hub.name, hub.bandwidth)
    specs: list[BoardSpec] = []
    for index, board in enumerate(boards):
        try:
            if board.name and any(board.name == spec.name for spec in specs):
                raise InputError(f"an earlier board has the name {board.name!r}. Give each its own")
            specs.append(replace(_spec(board, hubs, path.parent), east=_east(boards, specs)))
        except InputError as error:
            raise InputError(f"{place(path, 'board', index)}: {error}") from None
    for index, spec in enumerate(specs):
        if spec.east is not None and (spec.switch or specs[spec.east].switch):
            raise InputError(
                f"{place(path, 'board', index)}: any boards on a switch can be neighbours. Leave out east"
            )
        if spec.east is not None and not (spec.has_edges and specs[spec.east].has_edges):
            raise InputError(f"{place(path, 'board', index)}: a PCIe board has no neighbours. Leave out east")
    return specs


def _spec(board: _BoardTable, hubs: Mapping[str, HubView], folder: Path) -> BoardSpec:
    target = board.target
    if target is not None:
        target = find_target(folder / target if target.lower().endswith(".toml") else target).key
    if board.hub is not None and board.hub not in hubs:
        raise InputError(f"{unknown_name('hub', board.hub, hubs)}. A [[hub]] has a name and a bandwidth")
    spec = BoardSpec.at(board.address, target)
    if board.switch is not None and spec.switch is None:
        raise InputError("only an Ethernet board has a switch. Leave it out, or name its neighbour with east")
    resources = resources_of(board.resources, spec.resources)
    if resources.memory > spec.resources.memory:
        raise InputError(
            f"its target has {spec.resources.memory:,} bytes of memory. Give it no more than that"
        )
    return replace(
        spec,
        name=board.name or "",
        switch=f"{spec.switch} {board.switch.casefold()}" if board.switch else spec.switch,
        tags=frozenset([board.tags] if isinstance(board.tags, str) else board.tags),
        hub=None if board.hub is None else hubs[board.hub],
        clock_hz=board.clock_mhz * 1e6 if board.clock_mhz else spec.clock_hz,
        reload_s=spec.reload_s if board.reload is None else board.reload,
        resources=resources,
    )


def _east(boards: Sequence[_BoardTable], earlier: Sequence[BoardSpec]) -> int | None:
    """The neighbour of the board that follows the `earlier` ones."""
    index = len(earlier)
    if (given := boards[index].east) is None:
        return None
    named = [n for n, board in enumerate(boards) if given in (n, board.address, board.name) and n != index]
    if not named:
        raise InputError(
            f"east must be the name or address of another board here, or its number from 0, not {given!r}"
        )
    if len(named) > 1:
        raise InputError(
            f"east: {len(named)} boards have the address {given!r}. Give a number from 0, or a name"
        )
    if any(spec.east == named[0] for spec in earlier):
        raise InputError(f"east: {given!r} has a neighbour to its west already")
    following: int | None = named[0]
    while following is not None and following < index:
        following = earlier[following].east
    if following == index:
        raise InputError("east closes a loop, but the boards must form an open chain. Leave it out here")
    return named[0]
