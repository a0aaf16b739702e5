"""What ranks tell each other about their calls, and what the boards must then do. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from dfe.errors import InputError
from dfe.protocol.collective import ReduceNumber, ReduceOperator
from dfe.ring import step_tables
from dfe.ring.step_tables import Program

ANY: Final = None


@dataclass(frozen=True)
class CollectiveCall:
    """One rank's call of a collective, as the other ranks are told of it."""

    name: str
    root: int = 0
    gives: tuple[int, ...] = ()
    """The bytes of each block that this rank sends."""
    takes: tuple[int, ...] | None = None
    """Those of each block that it has room for, unless it ignores what comes."""
    reduction: tuple[ReduceOperator, ReduceNumber] | None = None
    terms: str = ""
    """In words, what else all ranks must agree on."""
    problem: str | None = None
    """What is wrong with this rank's arguments."""
    is_staged: bool = False
    """Whether a kernel on its board gives what it sends."""

    def __str__(self) -> str:
        return f"{self.name}({self.terms})" if self.terms else self.name


class PostedMessage(NamedTuple):
    """One end of a message. A receiver's `peer` and `tag` may be `ANY`."""

    peer: int | None
    tag: int | None
    size: int
    problem: str | None


@dataclass(frozen=True)
class MessageCall:
    """One rank's call that sends a message, receives one, or both."""

    send: PostedMessage | None
    recv: PostedMessage | None

    def __str__(self) -> str:
        ends = [("Send to", self.send), ("Recv from", self.recv)]
        return " and ".join(
            f"{verb} {'any' if post.peer is ANY else post.peer}"
            + (f" with tag {post.tag}" if post.tag else "")
            for verb, post in ends
            if post
        )


@dataclass(frozen=True)
class CloseCall:
    """One rank's call to close, with its error if it has failed."""

    failure: str | None = None
    """Why the rank does not wait for the others."""

    def __str__(self) -> str:
        return "close"


Call = CollectiveCall | MessageCall | CloseCall


class MatchedMessage(NamedTuple):
    """A message whose sender and receiver are both waiting."""

    source: int
    dest: int
    tag: int
    size: int
    problem: str | None


def words_of(size: int) -> int:
    """The words that a block of so many bytes takes."""
    return -(-size // 4)


def matches(calls: Sequence[Call | None]) -> list[MatchedMessage]:
    """The messages whose two ends are both waiting."""
    waiting = {rank: call for rank, call in enumerate(calls) if isinstance(call, MessageCall)}
    found: dict[int, MatchedMessage] = {}
    for source, call in waiting.items():
        if not (send := call.send) or (dest := send.peer) is ANY or dest in found or dest not in waiting:
            continue
        if (recv := waiting[dest].recv) and recv.peer in (source, ANY) and recv.tag in (send.tag, ANY):
            problem = send.problem or recv.problem
            if not problem and send.size > recv.size:
                problem = (
                    f"rank {source} sends {send.size:,} bytes, and rank {dest} has room for {recv.size:,}"
                )
            found[dest] = MatchedMessage(source, dest, send.tag or 0, send.size, problem)
    return list(found.values())


def program_of(calls: Sequence[Call | None]) -> Program:
    """The program of the collective that these calls make.

    For when every rank is in a call and no message can go. Raises unless they make one collective.
    """
    alike = [call for call in calls if isinstance(call, CollectiveCall)]
    if problem := next((call.problem for call in alike if call.problem), None):
        raise InputError(problem)
    if len(alike) < len(calls) or len(set(map(str, alike))) > 1:
        listed = "; ".join(f"rank {rank} is in {call}" for rank, call in enumerate(calls))
        cure = "Make the same call on all" if alike else "Send waits for its Recv: to trade, use Sendrecv"
        raise InputError(f"the ranks would wait for each other for ever: {listed}. {cure}")
    program, arrivals = _planned(alike)
    for rank, (call, sizes) in enumerate(zip(alike, arrivals, strict=True)):
        if call.takes is not None and list(call.takes) != sizes:
            raise InputError(
                f"{call.name}: rank {rank} is sent {_listed(sizes)} bytes, "
                f"and expects {_listed(call.takes)}. Make the buffers and counts agree"
            )
    return program


def _planned(calls: Sequence[CollectiveCall]) -> tuple[Program, list[list[int]]]:
    """Also the bytes of the blocks that come to each rank."""
    size, name, root = len(calls), calls[0].name.removesuffix("v"), calls[0].root
    sizes = [list(call.gives) for call in calls]
    words = [[words_of(block) for block in blocks] for blocks in sizes]
    targets = [root] if name in ("Gather", "Reduce") else range(size)
    match name:
        case "Bcast":
            return step_tables.bcast(size, root, words[root][0]), [sizes[root]] * size
        case "Scatter":
            return step_tables.scatter(root, words[root]), [[block] for block in sizes[root]]
        case "Gather" | "Allgather":
            return step_tables.gather(targets, [own for (own,) in words]), [[own for (own,) in sizes]] * size
        case "Alltoall":
            return step_tables.alltoall(words), [list(column) for column in zip(*sizes, strict=True)]
        case "Scan":
            return step_tables.scan(size, words[0][0]), sizes
        case "Reduce_scatter" | "Reduce_scatter_block":
            shares = [sum(call.takes or ()) for call in calls]
            if sum(shares) != sum(sizes[0]) or any(own != shares for own in sizes if len(own) > 1):
                raise InputError(
                    f"{name}: the ranks expect {_listed([words_of(share) for share in shares])} elements, "
                    f"and rank 0 gives {_listed(words[0])}. Make the buffers and counts agree on all"
                )
            parts = [([rank], words_of(share)) for rank, share in enumerate(shares)]
            return step_tables.reduce(size, parts), [[share] for share in shares]
    return step_tables.reduce(size, [(targets, words[0][0])]), sizes


def _listed(sizes: Sequence[int]) -> str:
    return " + ".join(f"{size:,}" for size in sizes)
