"""Gives the boards in stored jobs the numbers that they have after a restart."""

import itertools
import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_BATCH = 1000


@dataclass(frozen=True)
class BoardRenumbering:
    """What has become of the boards since the last daemon, by their old numbers."""

    moved: Mapping[int, int]
    """The new numbers of those that have another."""
    gone: Mapping[int, str]
    """The names of those that have left the pool. In a job they get negative numbers, which no board has."""

    def apply(self, sql: sqlite3.Connection) -> None:
        """Changes every stored job, inside the caller's transaction."""
        query, job = f"SELECT id, status FROM jobs WHERE id > ? ORDER BY id LIMIT {_BATCH}", 0
        while (self.moved or self.gone) and (rows := sql.execute(query, [job]).fetchall()):
            for job, text in rows:
                self._renumber(sql, job, json.loads(text))

    def _renumber(self, sql: sqlite3.Connection, job: int, status: dict[str, Any]) -> None:
        """The status stays plain JSON, since its model would add fields whose absence marks an old job."""
        chunks = sql.execute("SELECT number, board FROM chunks WHERE job = ?", [job]).fetchall()
        boards, history, reloads = (status.get(key, []) for key in ("boards", "history", "reloads"))
        names = {int(board): name for board, name in status.get("board_names", {}).items()}
        had = {*boards, *names, *(board for _, board in chunks), *(board for _, board, _ in reloads)}
        had.update(board for _, granted, _ in history for board in granted)
        if not any(board in self.moved or board in self.gone for board in had):
            return
        gone = sorted(had & self.gone.keys())
        new = {board: self.moved.get(board, board) for board in had}
        new.update(zip(gone, itertools.count(min(0, *had) - 1, -1), strict=False))
        names = {board: self.gone[board] for board in gone} | names
        status |= {
            "boards": sorted(new[board] for board in boards),
            "board_names": {new[board]: name for board, name in names.items()},
            "history": [[time, sorted(new[one] for one in granted), why] for time, granted, why in history],
            "reloads": [[time, new[board], end] for time, board, end in reloads],
        }
        sql.execute("UPDATE jobs SET status = ? WHERE id = ?", [json.dumps(status), job])
        rows = [(new[board], job, number) for number, board in chunks]
        sql.executemany("UPDATE chunks SET board = ? WHERE job = ? AND number = ?", rows)
