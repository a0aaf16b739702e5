"""Which boards are next to each other."""

from collections.abc import Iterable, Iterator

from dfe.schedule.snapshot import BoardView


def runs(boards: Iterable[BoardView]) -> Iterator[list[BoardView]]:
    """The unbroken stretches of chain that these boards make, each from west to east."""
    by_id: dict[int | None, BoardView] = {board.id: board for board in boards}
    inner = {board.east for board in by_id.values()}
    for board in by_id.values():
        if board.id not in inner:
            run = [board]
            while following := by_id.get(run[-1].east):
                run.append(following)
            yield run


def run_lengths(boards: Iterable[BoardView]) -> dict[int, int]:
    """For each of these boards, the length of its run. Taking from short runs keeps long ones whole."""
    return {board.id: len(run) for run in runs(boards) for board in run}


def windows(boards: Iterable[BoardView], count: int) -> Iterator[list[BoardView]]:
    """Every `count` neighbours among these boards. Short runs come first, to leave long ones whole."""
    for run in sorted(runs(boards), key=len):
        for start in range(len(run) - count + 1):
            yield run[start : start + count]
