"""mpi4py's collectives on buffers. Each function turns one rank's arguments into its `Share`.

Their docstrings are those of the `Communicator`'s methods.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from mpi4py import MPI

from dfe.cluster.mpi.buffers import blocks_of
from dfe.data.bits import Array
from dfe.errors import InputError
from dfe.runtime.value_checks import whole


class Caller(Protocol):
    """A rank of a communicator."""

    rank: int
    size: int


class Share(NamedTuple):
    """One rank's share of a collective."""

    pattern: str
    """The collective's name, without what only says how its buffers are cut."""
    sendbuf: object
    sent: list[Array]
    room: list[Array] | None
    """The blocks that it receives into, if any."""
    root: int | None = None
    op: object = None


def barrier(self: Caller) -> Share:
    """Waits until every rank has called it."""
    return Share("Allreduce", None, [np.zeros(1, np.uint32)], None, op=MPI.BOR)


def bcast(self: Caller, buf: Any, root: int = 0) -> Share:
    """Copies `buf` of rank `root` into `buf` of every other rank."""
    if is_root(self, root):
        return Share("Bcast", buf, blocks_of(buf), None, root)
    return Share("Bcast", buf, [], _room(buf), root)


def scatter(self: Caller, sendbuf: Any, recvbuf: Any, root: int = 0) -> Share:
    """Splits `sendbuf` of rank `root` evenly, and gives each rank its part in `recvbuf`."""
    return _scatter(self, sendbuf, recvbuf, root, is_vector=False)


def scatterv(self: Caller, sendbuf: Any, recvbuf: Any, root: int = 0) -> Share:
    """As `Scatter`, with counts and displacements in `sendbuf`."""
    return _scatter(self, sendbuf, recvbuf, root, is_vector=True)


def gather(self: Caller, sendbuf: Any, recvbuf: Any, root: int = 0) -> Share:
    """Collects every rank's `sendbuf`, in order, in `recvbuf` of rank `root`."""
    return _gather(self, sendbuf, recvbuf, root, is_vector=False)


def gatherv(self: Caller, sendbuf: Any, recvbuf: Any, root: int = 0) -> Share:
    """As `Gather`, with counts and displacements in `recvbuf`."""
    return _gather(self, sendbuf, recvbuf, root, is_vector=True)


def allgather(self: Caller, sendbuf: Any, recvbuf: Any) -> Share:
    """Collects every rank's `sendbuf`, in order, in `recvbuf` of every rank."""
    return gather(self, sendbuf, recvbuf, self.rank)._replace(pattern="Allgather", root=None)


def allgatherv(self: Caller, sendbuf: Any, recvbuf: Any) -> Share:
    """As `Allgather`, with counts and displacements in `recvbuf`."""
    return gatherv(self, sendbuf, recvbuf, self.rank)._replace(pattern="Allgather", root=None)


def alltoall(self: Caller, sendbuf: Any, recvbuf: Any) -> Share:
    """Sends part j of rank i's `sendbuf` to part i of rank j's `recvbuf`."""
    return _alltoall(self, sendbuf, recvbuf, is_vector=False)


def alltoallv(self: Caller, sendbuf: Any, recvbuf: Any) -> Share:
    """As `Alltoall`, with counts and displacements in both buffers."""
    return _alltoall(self, sendbuf, recvbuf, is_vector=True)


def reduce(self: Caller, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM, root: int = 0) -> Share:
    """Combines every rank's `sendbuf` by `op`, into `recvbuf` of rank `root`."""
    if is_root(self, root):
        return Share("Reduce", sendbuf, *_terms(sendbuf, recvbuf), root, op)
    return Share("Reduce", sendbuf, blocks_of(sendbuf), None, root, op)


def allreduce(self: Caller, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> Share:
    """Combines every rank's `sendbuf` by `op`, into `recvbuf` of every rank."""
    return Share("Allreduce", sendbuf, *_terms(sendbuf, recvbuf), op=op)


def scan(self: Caller, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> Share:
    """Combines `sendbuf` of this rank and all lower ones by `op`, into `recvbuf`."""
    return Share("Scan", sendbuf, *_terms(sendbuf, recvbuf), op=op)


def exscan(self: Caller, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> Share:
    """Combines `sendbuf` of all lower ranks by `op`, into `recvbuf`. That of rank 0 stays as it is."""
    return Share("Exscan", sendbuf, *_terms(sendbuf, recvbuf), op=op)


def reduce_scatter_block(self: Caller, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> Share:
    """Combines every rank's `sendbuf` by `op`, and gives each an equal part in `recvbuf`."""
    if _is_in_place(sendbuf):
        terms = blocks_of(recvbuf, self.size, is_written=True)
        return Share("Reduce_scatter", sendbuf, terms, terms[:1], op=op)
    return Share("Reduce_scatter", sendbuf, blocks_of(sendbuf, self.size), _room(recvbuf), op=op)


def reduce_scatter(
    self: Caller, sendbuf: Any, recvbuf: Any, recvcounts: Sequence[int] | None = None, op: MPI.Op = MPI.SUM
) -> Share:
    """As `Reduce_scatter_block`, with parts of the sizes in `recvcounts`.

    Without `recvcounts`, each rank gets as much as its `recvbuf` holds.
    """
    (terms,), (room,) = _terms(sendbuf, recvbuf)
    if recvcounts is None and _is_in_place(sendbuf):
        raise InputError("with MPI.IN_PLACE, give recvcounts")
    if recvcounts is None:
        return Share("Reduce_scatter", sendbuf, [terms], [room], op=op)
    parts = blocks_of([terms, list(recvcounts)], self.size, is_vector=True)
    return Share("Reduce_scatter", sendbuf, parts, [room[: len(parts[self.rank])]], op=op)


def is_root(caller: Caller, root: object) -> bool:
    """Whether the caller is the root. Raises `InputError` if no rank is."""
    return whole("root", root, 0, caller.size - 1) == caller.rank


def _scatter(caller: Caller, sendbuf: Any, recvbuf: Any, root: int, *, is_vector: bool) -> Share:
    if not is_root(caller, root):
        return Share("Scatter", sendbuf, [], _room(recvbuf), root)
    parts = blocks_of(sendbuf, caller.size, is_vector=is_vector)
    return Share("Scatter", sendbuf, parts, None if _is_in_place(recvbuf) else _room(recvbuf), root)


def _gather(caller: Caller, sendbuf: Any, recvbuf: Any, root: int, *, is_vector: bool) -> Share:
    if not is_root(caller, root):
        return Share("Gather", sendbuf, blocks_of(sendbuf), None, root)
    parts = blocks_of(recvbuf, caller.size, is_vector=is_vector, is_written=True)
    sent = [parts[caller.rank]] if _is_in_place(sendbuf) else blocks_of(sendbuf)
    return Share("Gather", sendbuf, sent, parts, root)


def _alltoall(caller: Caller, sendbuf: Any, recvbuf: Any, *, is_vector: bool) -> Share:
    parts = blocks_of(recvbuf, caller.size, is_vector=is_vector, is_written=True)
    sent = parts if _is_in_place(sendbuf) else blocks_of(sendbuf, caller.size, is_vector=is_vector)
    return Share("Alltoall", sendbuf, sent, parts)


def _is_in_place(spec: object) -> bool:
    return spec is MPI.IN_PLACE or spec is None


def _room(spec: object) -> list[Array]:
    return blocks_of(spec, is_written=True)


def _terms(sendbuf: object, recvbuf: object) -> tuple[list[Array], list[Array]]:
    room = _room(recvbuf)
    return room if _is_in_place(sendbuf) else blocks_of(sendbuf), room
