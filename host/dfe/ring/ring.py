"""The `Ring` that users hold."""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self, Unpack, cast, get_args

from dfe.board import Board, Result, Stream
from dfe.board.board import prepare_stream, stream_on
from dfe.errors import InputError
from dfe.fork_safety import OwningProcess
from dfe.image.image import Collective
from dfe.protocol.packet import MAX_CHAIN
from dfe.protocol.registers import MAX_COUNT
from dfe.ring.chain import BoardChain, ChainMember
from dfe.ring.collective_unit import CollectivePort
from dfe.ring.collectives import CollectiveMethods
from dfe.ring.cycle_model import predict
from dfe.ring.paired_ports import PairedPorts
from dfe.ring.pairings import EthernetSwitch
from dfe.ring.pipeline import Item, pipeline
from dfe.ring.result import RingResult
from dfe.ring.stage import Feedback, Stage, StagePlan, make_stage, plan_of
from dfe.runtime.connection import BoardConnection
from dfe.runtime.option_types import documented
from dfe.runtime.options import BoardNeedOptions, RunOptions
from dfe.runtime.preparation import KernelLike
from dfe.runtime.value_checks import whole
from dfe.transport import NeighbourLink, check_distinct, granted_boards, open_transport

LINK_BITS = (1, 2, 4, 8, 16, 32)
MAX_LATENCY_CYCLES = 4096


class BorrowedBoards(NamedTuple):
    """Boards that a manager, a lease or a larger ring has opened, and lends to a `Ring`."""

    chain: BoardChain
    give_back: Callable[[], None]
    parent: "Ring | None" = None


class Ring(CollectiveMethods):
    """A chain of boards, each linked to its two neighbours. Their ranks count from 0, west to east.

    Args:
        boards: One address for `size` boards, or an address for each. By default those that a lease or a
            batch job has given this program, or else `"emu"`.
        size: How many boards there are.
        target: The kind of board, if the addresses do not tell.
        collective: What the collective unit can combine: `"float"` and integers, `"int"` alone, or `None`
            to leave the unit out.
        link_bits: What an emulated link carries each way in a cycle.
        link_latency: The cycles that a word takes to cross one.
    """

    def __init__(
        self,
        boards: str | Sequence[str] | BorrowedBoards | None = None,
        size: int | None = None,
        *,
        target: str | None = None,
        collective: Collective | None = "float",
        link_bits: int = NeighbourLink.bits,
        link_latency: int = NeighbourLink.latency_cycles,
    ) -> None:
        self._owner, self._is_closed = OwningProcess("ring"), False
        if isinstance(boards, BorrowedBoards):
            self._chain, self._on_close, self._parent = boards
        else:
            self._chain = _open_chain(boards, size, target, collective, link_bits, link_latency)
            self._on_close, self._parent = self._chain.close, None
        switch = EthernetSwitch.of(member.connection.transport.target for member in self._chain.members)
        super().__init__(len(self._chain.members), self._chain.collective, self._chain.link, switch)

    @documented(RunOptions)
    def stage(
        self, rank: int, kernel: KernelLike, /, *inputs: object, **options: Unpack[RunOptions]
    ) -> Stage:
        """Places a kernel, with the keywords of `run`. Each input is data, or an output of another stage."""
        self._check_open()
        return make_stage(self, self._rank("rank", rank), kernel, inputs, options).handle

    def feedback(self) -> Feedback:
        """An input whose writer is named later, with its `connect`. So stages can form a loop."""
        self._check_open()
        return Feedback(self)

    def run(self, *stages: Stage) -> RingResult:
        """Runs stages, and all that feed them, at once. Outputs that no stage reads go to the host."""
        if not stages:
            raise InputError("run() takes one or more stages, from stage()")
        ran = self._execute([plan_of(stage, self) for stage in stages])
        results = {plan.handle: result for plan, result in ran.items()}
        last = next((stage for stage in reversed(stages) if results[stage].outputs), stages[-1])
        return RingResult(results[last].data, max(result.cycles for result in results.values()), results)

    def pipeline(
        self, kernels: Sequence[Item], /, *inputs: object, **options: Unpack[RunOptions]
    ) -> RingResult:
        """Sends data through one kernel on each board. An item is a kernel, or `(kernel, options)`."""
        return self.run(pipeline(self, self.size, kernels, inputs, options).handle)

    def board(self, rank: int) -> Board:
        """One of its boards as a `Board`, for runs, streams and `Buffer`s. It is closed with the ring."""
        self._check_open()
        return self._chain.members[self._rank("rank", rank)].borrow()

    def predict(self, collective: str, length: int, root: int = 0) -> int:
        """A model's cycles for a collective on buffers of `length` 32-bit integers. No board is used."""
        words = whole("length", length, 0, MAX_COUNT)
        return predict(str(collective), self.size, words, self._rank("root", root), self._chain.link)

    def split(self, sizes: Sequence[int]) -> list[Self]:
        """Rings of neighbours that share no link, from west to east. Threads may use them side by side."""
        self._check_open()
        if not isinstance(sizes, list | tuple):
            raise InputError(f"split takes a list of sizes, such as [2, 2], not {sizes!r}")
        ends = [0, *itertools.accumulate(whole("a size", size, 1, self.size) for size in sizes)]
        if ends[-1] != self.size:
            raise InputError(f"the sizes add up to {ends[-1]}, and the ring has {self.size} boards")
        chains = itertools.starmap(self._chain.cut, itertools.pairwise(ends))
        return [type(self)(BorrowedBoards(chain, lambda: None, self)) for chain in chains]

    def close(self) -> None:
        """Stops the boards, or gives them back to the ring or manager that they came from."""
        if not self._is_closed and self._owner.is_here:
            self._is_closed = True
            with contextlib.ExitStack() as closing:
                closing.callback(self._on_close)
                for member in () if self._parent else self._chain.members:
                    if member.board:
                        closing.callback(member.board.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Ring of boards {', '.join(member.connection.name for member in self._chain.members)}>"

    def _check_open(self) -> None:
        self._owner.check()
        if self._is_closed:
            raise InputError("this ring is closed")
        if self._parent:
            self._parent._check_open()

    def _spare_bytes(self) -> Sequence[int]:
        return self._chain.spare_bytes()

    def _execute(
        self, stages: Sequence[StagePlan], paired: PairedPorts | None = None
    ) -> dict[StagePlan, Result]:
        self._owner.check()
        results = self._chain.execute(stages, self._check_open, paired)
        for stage, result in results.items():
            if not isinstance(stage, CollectivePort):
                result._warned()
        return results


def leased_stream(
    lease: Callable[..., Ring], kernel: KernelLike, timeout_s: float | None, options: Mapping[str, Any]
) -> Stream:
    """A stream on one leased board, which is given back when the stream is closed."""
    needs = {name: options[name] for name in BoardNeedOptions.__annotations__ if name in options}
    request = prepare_stream(kernel, cast(RunOptions, {k: v for k, v in options.items() if k not in needs}))
    with contextlib.ExitStack() as on_error:
        ring = on_error.enter_context(lease(1, timeout=timeout_s, **needs))
        (member,) = ring._chain.members
        stream = stream_on(member.connection, request, ring.close)
        member.loads += 1
        on_error.pop_all()
    return stream


def _open_chain(
    boards: object,
    size: int | None,
    target: str | None,
    collective: Collective | None,
    link_bits: int,
    link_latency: int,
) -> BoardChain:
    if collective not in (*get_args(Collective), None):
        raise InputError(f"collective must be 'float', 'int' or None, not {collective!r}")
    if link_bits not in LINK_BITS:
        raise InputError(f"link_bits must be one of {', '.join(map(str, LINK_BITS))}, not {link_bits!r}")
    link = NeighbourLink(int(link_bits), whole("link_latency", link_latency, 1, MAX_LATENCY_CYCLES))
    transports = [open_transport(address, target) for address in _addresses(boards, size)]
    for transport in transports:
        transport.target.check_edges()
    if any(transport.target.hardware for transport in transports) and link != NeighbourLink():
        raise InputError(
            "link_bits and link_latency are for target emu. Other boards have links of their own"
        )
    members = [
        ChainMember(BoardConnection(str(rank), transport)) for rank, transport in enumerate(transports)
    ]
    return BoardChain(members, link, collective)


def _addresses(boards: object, size: int | None) -> Sequence[str]:
    if boards is None:
        boards = granted_boards() or "emu"
    if isinstance(boards, str) and size is not None:
        return [boards] * whole("size", size, 1, MAX_CHAIN)
    if not isinstance(boards, list | tuple):
        raise InputError("say which boards a ring has: Ring('emu', size=4), or a list of addresses")
    if size not in (None, len(boards)):
        raise InputError(f"there are {len(boards)} addresses, and size is {size}. Leave out size")
    whole("the number of boards", len(boards), 1, MAX_CHAIN)
    check_distinct(boards)
    return boards
