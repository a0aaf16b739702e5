"""mpi4py's collectives on Python objects, which travel through the boards as pickles."""

import functools
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from mpi4py import MPI

from dfe.cluster.mpi.buffers import packed, unpack
from dfe.cluster.mpi.calls import CollectiveCall, Group
from dfe.cluster.mpi.collectives import is_root
from dfe.cluster.mpi.pending import PendingCall
from dfe.data.bits import Array
from dfe.errors import BoardError, InputError

Operation = MPI.Op | Callable[[Any, Any], Any]


class ObjectCollectives(ABC):
    """The lower-case methods of a `Communicator`."""

    rank: int
    size: int
    _group: Group

    def bcast(self, obj: Any, root: int = 0) -> Any:
        """A copy of `obj` of rank `root`."""
        return self._trade("bcast", "Bcast", lambda: [obj] if self.rank == root else [], root)[0]

    def scatter(self, sendobj: Iterable[Any] | None, root: int = 0) -> Any:
        """This rank's item of `sendobj` of rank `root`."""
        return self._trade(
            "scatter", "Scatter", lambda: self._each(sendobj) if self.rank == root else [], root
        )[0]

    def gather(self, sendobj: Any, root: int = 0) -> list[Any] | None:
        """On rank `root`, every rank's `sendobj`. On the others, `None`."""
        return self._trade("gather", "Gather", lambda: [sendobj], root) or None

    def allgather(self, sendobj: Any) -> list[Any]:
        """Every rank's `sendobj`."""
        return self._trade("allgather", "Allgather", lambda: [sendobj])

    def alltoall(self, sendobj: Iterable[Any]) -> list[Any]:
        """This rank's item of every rank's `sendobj`."""
        return self._trade("alltoall", "Alltoall", lambda: self._each(sendobj))

    def reduce(self, sendobj: Any, op: Operation = MPI.SUM, root: int = 0) -> Any:
        """On rank `root`, every rank's `sendobj` combined in rank order. On the others, `None`."""
        terms = self._trade(f"reduce{_named(op)}", "Gather", lambda: [sendobj], root)
        return functools.reduce(op, terms) if terms else None

    def allreduce(self, sendobj: Any, op: Operation = MPI.SUM) -> Any:
        """Every rank's `sendobj`, combined in rank order."""
        return functools.reduce(op, self._trade(f"allreduce{_named(op)}", "Allgather", lambda: [sendobj]))

    @abstractmethod
    def _collective(self, name: str, make: Callable[[], PendingCall]) -> PendingCall: ...

    def _each(self, items: Iterable[Any] | None) -> list[Any]:
        listed = [None] * self.size if items is None else list(items)
        if len(listed) != self.size:
            raise InputError(f"give an item for each of the {self.size} ranks, not {len(listed)}")
        return listed

    def _trade(self, name: str, pattern: str, sent: Callable[[], list[Any]], root: int = 0) -> list[Any]:
        is_rooted = not pattern.startswith("All")

        def make() -> PendingCall:
            if is_rooted:
                is_root(self, root)
            blocks = [np.frombuffer(MPI.pickle.dumps(item), np.uint8) for item in sent()]
            call = CollectiveCall(
                name,
                self._group,
                pattern,
                int(root),
                gives=tuple(map(len, blocks)),
                terms=f"root={root}" if is_rooted else "",
                labels=tuple(map(_digest, blocks)),
            )
            return PendingCall(call, packed(blocks))

        pending = self._collective(name, make)
        blocks = [np.empty(size, np.uint8) for size in pending.arrivals]
        unpack(pending.received, blocks)
        # Loading a pickle can run code, so it must be one that a rank has vouched for over MPI.
        if not set(map(_digest, blocks)) <= {digest for call in pending.peers for digest in call.labels}:
            raise BoardError(f"{name}: the boards gave an object that no rank sent. Check their links")
        return [MPI.pickle.loads(block.data) for block in blocks]


def _digest(block: Array) -> int:
    return int.from_bytes(hashlib.sha256(block.data).digest())


def _named(op: Operation) -> str:
    """So that ranks with different predefined ops make different calls."""
    names = (name for name, known in vars(MPI).items() if isinstance(known, MPI.Op) and known == op)
    return f" with MPI.{next(names, 'Op')}" if isinstance(op, MPI.Op) else ""
