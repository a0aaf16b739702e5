"""What ranks tell each other about their calls."""

from dataclasses import dataclass
from typing import Final, NamedTuple

from dfe.protocol.collective import ReduceNumber, ReduceOperator

ANY: Final = None


class Group(NamedTuple):
    """The ranks of one communicator. Calls match only within a group."""

    members: tuple[int, ...]
    """The place in the chain of each rank's board."""
    context: int = 0
    """Tells apart communicators with the same members. It is 0 for the one that opened the boards."""

    @property
    def is_in_chain_order(self) -> bool:
        """Whether its ranks count from west to east."""
        return list(self.members) == sorted(self.members)

    @property
    def suffix(self) -> str:
        """What an error adds to the name of a call."""
        return f" on communicator {self.context} of ranks {list(self.members)}" if self.context else ""


@dataclass(frozen=True)
class CollectiveCall:
    """One rank's call of a collective, as the other ranks are told of it."""

    name: str
    group: Group
    pattern: str = ""
    """The collective whose transfers the boards make for it, if they make any."""
    root: int = 0
    gives: tuple[int, ...] = ()
    """The bytes of each block that this rank sends."""
    takes: tuple[int, ...] | None = None
    """Those of each block that it has room for, unless it takes whatever comes."""
    reduction: tuple[ReduceOperator, ReduceNumber] | None = None
    """What the units do, if they combine the blocks."""
    terms: str = ""
    """In words, what else all ranks must agree on."""
    problem: str | None = None
    """What is wrong with this rank's arguments."""
    is_staged: bool = False
    """Whether a kernel on its board gives what it sends."""
    labels: tuple[int, ...] = ()
    """What else the others must know: the colour and key of a split, or the digests of pickles."""

    def __str__(self) -> str:
        return (f"{self.name}({self.terms})" if self.terms else self.name) + self.group.suffix


class PostedMessage(NamedTuple):
    """One end of a message. `peer` is a place in the chain. A receiver's `peer` and `tag` may be `ANY`."""

    peer: int | None
    tag: int | None
    size: int
    problem: str | None


@dataclass(frozen=True)
class MessageCall:
    """One rank's call that sends a message, receives one, or both."""

    group: Group
    send: PostedMessage | None
    recv: PostedMessage | None

    def __str__(self) -> str:
        ends = [
            f"{verb} {'any' if post.peer is ANY else post.peer}"
            + (f" with tag {post.tag}" if post.tag else "")
            for verb, post in [("Send to", self.send), ("Recv from", self.recv)]
            if post
        ]
        return " and ".join(ends) + self.group.suffix


@dataclass(frozen=True)
class CloseCall:
    """One rank's call to close, with its error if it has failed."""

    failure: str | None = None
    """Why the rank does not wait for the others."""

    def __str__(self) -> str:
        return "close"


Call = CollectiveCall | MessageCall | CloseCall


class RankState(NamedTuple):
    """What one rank says in a round."""

    started: list[CollectiveCall]
    """Its unfinished collectives, oldest first."""
    awaited: Call | None
    """The call that its program waits for."""
    has_woken: bool
    """Whether it has sent the others a wakeup."""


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
