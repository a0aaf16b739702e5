"""Drains and stored jobs stay with their boards when the pool is edited."""

import contextlib
import json

import pytest

from dfe.manager.board_spec import BoardSpec
from dfe.service.server import database
from dfe.service.server.board_records import BoardRecords

A, B, C = (f"serial://usb/{name}" for name in "ABC")


def specs_of(boards):
    """Each is an address, and then tags."""
    return [BoardSpec(address, tags=frozenset(tags)) for address, *tags in map(str.split, boards)]


def drained(folder, boards, drain=None):
    with contextlib.closing(database.StateDatabase(folder)) as state:
        roster = BoardRecords(state, specs_of(boards))
        if drain is not None:
            roster.drain(drain, True)
        return [number for number, entry in enumerate(roster.boards) if entry.is_drained]


@pytest.mark.parametrize(
    ("before", "number", "after", "expected"),
    [
        ([A, B], 1, [C, A, B], [2]),
        ([A, B, C], 1, [B, C], [0]),
        ([A, B], 0, [B, A], [1]),
        ([A, B], 0, [C, B], []),
        ([A, B], 1, [f"{B}?baud=9600 slow", A], [0]),
        (["emu"] * 3, 1, ["emu"] * 4, [1]),
        (["emu"] * 2, 1, [A, "emu big", "emu", "emu"], [3]),
        (["emu a", "emu b"], 1, ["emu c", "emu a", "emu b"], [2]),
        (["emu a", "emu b"], 0, ["emu b"], []),
        (["emu a", "emu b"], 0, ["emu c", "emu b"], []),
        (["emu a", "emu b"], 0, ["emu b", "emu a broken"], [1]),
        (["emu", "emu b"], 0, ["emu a", "emu b"], [0]),
    ],
)
def test_a_drain_follows_its_board_there_and_back(tmp_path, before, number, after, expected):
    drained(tmp_path, before, drain=number)
    assert drained(tmp_path, after) == drained(tmp_path, after) == expected
    assert drained(tmp_path, before) == [number]


@pytest.mark.parametrize(
    ("pool", "expected"), [(["emu a", "emu b", "emu c", A, B], [1, 3]), (["emu", "emu", B, C, A], [1, 4])]
)
def test_the_drains_of_the_first_schema_are_kept(tmp_path, monkeypatch, pool, expected):
    with monkeypatch.context() as first:
        first.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with contextlib.closing(database.StateDatabase(tmp_path)) as old, old.writing() as sql:
            sql.executemany("INSERT INTO drained VALUES (?, ?)", [(1, "emu"), (3, A)])
    assert drained(tmp_path, pool) == expected
    assert drained(tmp_path, ["emu:acorn", *pool]) == [number + 1 for number in expected]


def store_job(state, boards):
    """One that had each board in turn, for a load and a chunk."""
    status = {"boards": boards, "history": [[0, [n], "why"] for n in boards]}
    status["reloads"] = [[0, n, 1] for n in boards]
    with state.writing() as sql:
        sql.execute(
            "INSERT INTO jobs (user, kernel, stem, status) VALUES ('', '', '', ?)", [json.dumps(status)]
        )
        sql.executemany(
            "INSERT INTO chunks (job, number, board, began, seconds) VALUES (1, ?, ?, 0, 0)",
            enumerate(boards),
        )


def after_restart(folder, boards):
    """The stored job's boards in turn, and their names."""
    with contextlib.closing(database.StateDatabase(folder)) as state:
        BoardRecords(state, specs_of(boards))
        status = json.loads(state.rows("SELECT status FROM jobs")[0][0])
        had = [board for (board,) in state.rows("SELECT board FROM chunks ORDER BY number")]
    assert [board for _, (board,), _ in status["history"]] == [one[1] for one in status["reloads"]] == had
    assert status["boards"] == sorted(had)
    return had, status.get("board_names", {})


def test_stored_jobs_follow_their_boards_through_reconfigures_and_restarts(tmp_path):
    with contextlib.closing(database.StateDatabase(tmp_path)) as state:
        BoardRecords(state, specs_of([A, B])).relist(specs_of([C, B, A]))
        store_job(state, [0, 1, 2])
    assert after_restart(tmp_path, [C, B, A]) == after_restart(tmp_path, [C, B, A]) == ([2, 1, 0], {})
    assert after_restart(tmp_path, [A, C]) == ([0, -1, 1], {"-1": "former-1"})
    assert after_restart(tmp_path, ["emu", C]) == ([-2, -1, 1], {"-1": "former-1", "-2": "former-0"})


def test_jobs_of_the_third_schema_follow_their_boards(tmp_path, monkeypatch):
    with monkeypatch.context() as third:
        third.setattr(database, "MIGRATIONS", database.MIGRATIONS[:3])
        with contextlib.closing(database.StateDatabase(tmp_path)) as old:
            with old.writing() as sql:
                rows = [(0, A, "ada"), (1, B, "bob")]
                sql.executemany(
                    "INSERT INTO boards (position, address, name, is_drained) VALUES (?, ?, ?, 0)", rows
                )
            store_job(old, [0, 1])
    assert after_restart(tmp_path, [B]) == ([-1, 0], {"-1": "ada"})
