"""What the daemon remembers of each board. It follows the board when the pool is edited."""

import contextlib
import itertools
import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

from dfe.manager.board_spec import MAX_BOARDS, BoardSpec
from dfe.service.server.database import StateDatabase
from dfe.service.server.renumbering import BoardRenumbering
from dfe.service.wire.errors import DiskFullError
from dfe.transport import names_emulator


@dataclass(frozen=True)
class BoardRecord:
    """What the database keeps of one board."""

    position: int
    address: str
    traits: str | None
    """JSON: its tags, and then its other figures. Unknown for a drain from the first schema."""
    is_drained: bool = False
    user: str | None = None
    """Of a real board: whose data it holds."""
    image: str | None = None
    """The hash of the image that this data is in."""
    name: str | None = None

    @classmethod
    def of(cls, position: int, spec: BoardSpec) -> "BoardRecord":
        # Without its memory, which follows from its target.
        figures = [spec.target, spec.clock_hz, spec.reload_s, spec.resources[:4], spec.hub, spec.switch]
        return cls(position, spec.address, json.dumps([sorted(spec.tags), *figures]), name=spec.name or None)

    @property
    def place(self) -> str:
        """Its address without options."""
        return self.address.partition("?")[0].rstrip("/")

    @property
    def tags(self) -> set[str]:
        return set(json.loads(self.traits)[0]) if self.traits else set()


def matched(old: Sequence[BoardRecord], new: Sequence[BoardRecord]) -> dict[BoardRecord, BoardRecord]:
    """For each new board that was there before, its old entry.

    A real board is known by its address. Emulated ones share theirs, and are known by their names. Without
    those the likest are paired first, and equal ones in their order.
    """
    old_places, new_places = (Counter(entry.place for entry in entries) for entries in (old, new))
    tests: list[Callable[[BoardRecord, BoardRecord], bool]] = [
        lambda was, now: was.name is not None and was.name == now.name,
        lambda was, now: was.traits == now.traits,
        lambda was, now: was.traits is not None and was.tags == now.tags,
        lambda was, now: old_places[was.place] == new_places[now.place] == 1,
        lambda was, now: bool(was.tags & now.tags),
        lambda was, now: was.position == now.position and not (was.tags and now.tags),
    ]
    pairs: dict[BoardRecord, BoardRecord] = {}
    left = list(old)
    for is_same in tests:
        for now in (entry for entry in new if entry not in pairs):
            if was := next((one for one in left if _may_be(one, now) and is_same(one, now)), None):
                pairs[now] = was
                left.remove(was)
    return pairs


def _may_be(was: BoardRecord, now: BoardRecord) -> bool:
    is_named_apart = was.name and now.name and was.name != now.name and names_emulator(now.address)
    return was.place == now.place and not is_named_apart


class BoardRecords:
    """The stored record of each board of the pool."""

    def __init__(self, database: StateDatabase, specs: Sequence[BoardSpec]) -> None:
        self._database, self._lock = database, threading.Lock()
        self.boards: list[BoardRecord] = []
        """By number: each board that the pool has, or has had since the daemon started."""
        columns = "position, address, traits, is_drained, user, image, name, number"
        rows = database.rows(f"SELECT {columns} FROM boards ORDER BY 1")
        old_numbers = {BoardRecord(*row): number for *row, number in rows}
        self._absent = list(old_numbers)
        self._renumbering: BoardRenumbering | None = self._renumbering_for(specs, old_numbers)
        self.relist(specs)
        # If a full disk has prevented it, it cannot follow later: jobs will have the new numbers too.
        self._renumbering = None

    def numbers_for(self, specs: Sequence[BoardSpec]) -> list[int]:
        """The numbers that `relist` would give. A board that has had one keeps it."""
        with self._lock:
            return [number for number, _, _ in self._matches(specs)]

    def relist(self, specs: Sequence[BoardSpec]) -> None:
        """A board that is taken out of the pool for repair comes back as it left."""
        with self._lock:
            matches = self._matches(specs)
            listed = {
                number: replace(now, is_drained=was.is_drained, user=was.user, image=was.image)
                for number, was, now in matches
            }
            absent = [one for one in self._absent if all(one is not was for _, was, _ in matches)]
            absent = absent[:MAX_BOARDS] if any(was.is_drained or was.user for was in absent) else []
            beyond = itertools.count(len(specs))
            self.boards = [
                listed.get(number) or replace(self.boards[number], position=next(beyond))
                for number in range(max(len(self.boards), max(listed) + 1))
            ]
            self._absent = [replace(was, position=next(beyond)) for was in absent]
            self._is_due = True
        self.save_if_due()

    def drain(self, number: int, is_drained: bool) -> None:
        """Putting a board back also says that it holds nobody's data. A full disk only delays the saving."""
        with self._lock:
            entry = self.boards[number]
            if entry.is_drained and not is_drained:
                entry = replace(entry, user=None, image=None)
            self.boards[number], self._is_due = replace(entry, is_drained=is_drained), True
        self.save_if_due()

    def note_data(self, number: int, user: str, image: str) -> None:
        """Raises `DiskFullError` unless it is saved."""
        with self._lock:
            if (entry := replace(self.boards[number], user=user, image=image)) != self.boards[number]:
                self.boards[number], self._is_due = entry, True
            self._save()

    def save_if_due(self) -> None:
        with self._lock, contextlib.suppress(DiskFullError):
            self._save()

    def _matches(self, specs: Sequence[BoardSpec]) -> list[tuple[int, BoardRecord, BoardRecord]]:
        """For each board its number, its old entry if it has one, and its new one."""
        new = [BoardRecord.of(*pair) for pair in enumerate(specs)]
        pairs = matched(sorted([*self.boards, *self._absent], key=lambda was: was.position), new)
        numbers, unused = {was: n for n, was in enumerate(self.boards)}, itertools.count(len(self.boards))
        return [
            (numbers[pairs[now]] if pairs.get(now) in numbers else next(unused), pairs.get(now, now), now)
            for now in new
        ]

    def _renumbering_for(
        self, specs: Sequence[BoardSpec], old_numbers: Mapping[BoardRecord, int | None]
    ) -> BoardRenumbering:
        new = {was: number for number, was, _ in self._matches(specs)}
        old = {was: number for was, number in old_numbers.items() if number is not None}
        return BoardRenumbering(
            moved={number: new[was] for was, number in old.items() if new.get(was, number) != number},
            gone={number: was.name or f"former-{number}" for was, number in old.items() if was not in new},
        )

    def _save(self) -> None:
        if not self._is_due:
            return
        numbered = [*enumerate(self.boards), *((None, one) for one in self._absent)]
        rows = [(*astuple(one), number) for number, one in numbered]
        with self._database.writing() as sql:
            sql.execute("DELETE FROM boards")
            sql.executemany("INSERT INTO boards VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            if self._renumbering:
                self._renumbering.apply(sql)
        self._is_due = False
