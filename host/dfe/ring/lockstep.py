"""Stages on a stretch of boards, from their set-up to their results. The boards move in lock step."""

import contextlib
import graphlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, cast

from dfe.errors import BoardError, CrashError, Error, RunError
from dfe.protocol import packet
from dfe.protocol.packet import IDENTITY_UNIT, ROUTE
from dfe.protocol.registers import PLACE, IdentityRegisterMap
from dfe.ring.collective_unit import CollectivePort
from dfe.ring.process_group import ProcessGroup
from dfe.ring.reply_timer import ReplyTimer
from dfe.ring.stage import StagePlan, with_writers
from dfe.ring.stage_run import StageRun
from dfe.runtime import completion
from dfe.runtime.completion import StallReason
from dfe.runtime.connection import BoardConnection
from dfe.runtime.driver import BoardDriver
from dfe.runtime.result import Ending, Result
from dfe.runtime.second_grace import SECOND_GRACE_CYCLES
from dfe.transport import NeighbourLink, NetworkedBoard

_SWITCH_CYCLES = 32
"""More than a word takes to pass through a board."""
_NEVER_CYCLES = 1 << 62
_MAX_LINK_POLLS = 20
_STILL_CYCLES = 10_000
"""More than the collective unit and the packers hold a word back."""


class _StageProgress(NamedTuple):
    """How far one stage has got, as processes tell each other."""

    age_cycles: int
    last_packet_cycle: int
    has_polled: bool
    is_delivered: bool


class LockstepRun:
    """One run of stages on several boards, which all advance by the same cycles.

    Every decision is made from values that the process group has pooled, so all processes make the same.
    """

    def __init__(
        self, connections: Mapping[int, BoardConnection], link: NeighbourLink, group: ProcessGroup
    ) -> None:
        """`connections` are this process's boards by rank, west to east, and hold their images."""
        self._connections = connections
        self._link = link
        self._group = group
        self._runs: list[StageRun] = []
        self._order: list[StagePlan] = []
        """Every process's stages, each after those that feed it."""
        self._has_loop = False
        self._host_beats = (0, 0)
        """The beats that stages have taken from the host, and the age at which that was first seen."""
        self._still_beats: list[list[int]] | None = None
        self._still_since = 0
        self._first_results: tuple[int, list[tuple[str, Sequence[int]]]] | None = None
        """The live results, and the age at which they were read, when all stages first looked ended."""

    def run(self, units: Mapping[StagePlan, int]) -> dict[StagePlan, Result]:
        """Each stage runs in its unit of its rank's board. Edges are open only meanwhile.

        Returns the results of the stages on this process's boards.
        """
        try:
            self._open(units)
            with self._group.cabled(
                [connection.transport for connection in self._connections.values()], self._link
            ):
                self._await_links()
                self._post(lambda _: _order(IdentityRegisterMap.START, 0))
                for run in self._runs:
                    run.begin()
                endings = self._wait()
            for run, ended in zip(self._runs, endings, strict=True):
                run.finish(ended)
            for connection in self._connections.values():
                while connection.sessions:
                    connection.exchange()
            self._check()
            return {run.stage: cast(Result, run.result) for run in self._runs}
        except BaseException as error:
            # Other processes may not know of the error yet, and their boards must not wait for ours.
            if not isinstance(error, Error) or self._group.is_spread:
                self._unload()
            raise
        finally:
            # The cables are out, so each process can go on alone.
            self._group = ProcessGroup()
            self._close()

    def _open(self, units: Mapping[StagePlan, int]) -> None:
        connections, link, group = self._connections, self._link, self._group
        self._order, self._has_loop = _writers_first(units), _has_loop(units)
        ranks = range(min(stage.rank for stage in units), max(stage.rank for stage in units) + 1)
        self._name_neighbours(ranks)
        runs: dict[StagePlan, StageRun] = {}
        for stage, unit in units.items():
            if not (connection := connections.get(stage.rank)):
                continue
            target = connection.transport.target
            packet_cycles = (target.packet_words + 1) * link.word_cycles
            transit_cycles = packet_cycles + len(ranks) * (link.latency_cycles + _SWITCH_CYCLES)
            if target.hardware:
                transit_cycles = round(len(ranks) * target.hardware.port.hop_s * target.clock_hz)
            driver = self._driver(connection)
            runs[stage] = driver.open(
                partial(StageRun, stage, transit_cycles), stage.request, unit, stage.rank
            )
            self._runs.append(runs[stage])
        own = (run.place._replace(memory=None) for run in self._runs)
        places = {(place.position, place.unit): place for place in group.pool(own)}
        for reader, unit in units.items():
            for number, (writer, output) in reader.links.items():
                if reader in runs:
                    runs[reader].read_from(number, places[writer.rank, units[writer]], output)
                if writer in runs:
                    runs[writer].write_to(output, places[reader.rank, unit], number, reader)
            for port, words in reader.direct if isinstance(reader, CollectivePort) else ():
                runs[reader].send_direct(words, places[port.rank, units[port]])

    def _name_neighbours(self, ranks: range) -> None:
        packets = self._group.neighbour_packets([e.transport for e in self._connections.values()])
        named = dict(zip(self._connections, packets, strict=True))
        self._post(lambda r: named[r] + place_packet(r, west=r - 1 in ranks, east=r + 1 in ranks))

    def _close(self) -> None:
        for run in self._runs:
            if not run.is_over:
                run.fail(RunError("the run was abandoned"))
        self._post(lambda _: place_packet(0, west=False, east=False))
        for driver in filter(None, (connection.driver for connection in self._connections.values())):
            driver.transfers.position = 0
        self._read_places()

    def _await_links(self) -> None:
        connections = self._connections.items()
        for _ in range(_MAX_LINK_POLLS):
            self._read_places()
            self._check()
            own = ((r, e.name, PLACE.get(self._driver(e).place_word or 0, "linked")) for r, e in connections)
            ranks, names, linked = zip(*self._group.pool(own), strict=True)
            pairs = ((ranks.index(west), ranks.index(east)) for west, east in self._open_links(ranks))
            broken = [(names[w], names[e]) for w, e in pairs if not (linked[w] >> 1 and linked[e] & 1)]
            if not broken:
                return
        cure = "Check the wires between them, their common ground, and the order of the addresses"
        if any(isinstance(connection.transport, NetworkedBoard) for _, connection in connections):
            cure = "They must be on one switch, with no router between them, and have different MAC addresses"
        raise BoardError(f"board {broken[0][0]} does not hear board {broken[0][1]} to its east. {cure}")

    def _open_links(self, ranks: Sequence[int]) -> Iterable[tuple[int, int]]:
        return pairwise(ranks)

    def _wait(self) -> list[Ending]:
        """Reads all counters together: when the run looks done, after a silence, and now and then."""
        runs, pool = self._runs, self._group.pool
        limits = pool(
            (p.min_cycles, p.slack_cycles, (p.request.timeout_s or 0) * p.place.clock_hz, p.place.pace)
            for p in runs
        )
        minimums, slacks, timeouts, (pace, *_) = zip(*limits, strict=True)
        min_cycles, still_cycles = max(minimums), max(slacks) + _STILL_CYCLES
        silence_cycles = still_cycles // 2 + pace.silence_cycles
        timeout_cycles = min(filter(None, timeouts), default=_NEVER_CYCLES)
        age_cycles = polled_at = 0
        is_polling, timer = False, ReplyTimer()
        while True:
            left_cycles = min_cycles - age_cycles
            exchange_cycles = 0 if is_polling else max(left_cycles, -left_cycles // 8)
            self._exchange(exchange_cycles, max(round(timeout_cycles) - age_cycles, 0))
            timer.check({self._connections[p.stage.rank] for p in runs if is_polling and not p.has_polled})
            self._check()
            progress = pool(
                _StageProgress(p.age_cycles, p.last_packet_cycle, p.has_polled, p.is_delivered) for p in runs
            )
            age_cycles = max(run.age_cycles for run in progress)
            is_late = age_cycles >= timeout_cycles
            if is_polling and all(run.has_polled for run in progress):
                if (endings := self._endings(progress[0].age_cycles, still_cycles)) is not None:
                    return endings
                if is_late:
                    what = f"timed out after {round(timeout_cycles):,} cycles"
                    raise self._stopped(StallReason("hang", what, "Raise timeout."))
                self._check_loop_ends(age_cycles)
                is_polling, polled_at, timer = False, age_cycles, ReplyTimer()
            elif not is_polling:
                last_packet_cycle = max(run.last_packet_cycle for run in progress)
                is_polling = (
                    is_late
                    or all(run.is_delivered for run in progress)
                    or age_cycles - max(last_packet_cycle, polled_at) >= silence_cycles
                    or age_cycles - polled_at >= pace.poll_cycles
                )
                for run in runs if is_polling else ():
                    run.request_poll()

    def _check_loop_ends(self, age_cycles: int) -> None:
        """Beats that go round a loop are no silence, so the limit counts from the host's last input."""
        if not self._has_loop:
            return
        stages = self._group.pool(
            (run.host_beats, max(run.limit_cycles, 2 * run.min_cycles)) for run in self._runs
        )
        if (beats := sum(beats for beats, _ in stages)) != self._host_beats[0]:
            self._host_beats = beats, age_cycles
        if age_cycles - self._host_beats[1] > (limit_cycles := max(limit for _, limit in stages)):
            what = f"is in a loop of stages that has gone on for {limit_cycles:,} cycles with no input"
            raise self._stopped(StallReason("restless", what, "If it needs longer, set a timeout."))

    def _endings(self, age_cycles: int, still_cycles: int) -> list[Ending] | None:
        """How this process's stages ended, once all processes' have. Raises if they never will."""
        runs, pool = self._runs, self._group.pool
        given_bytes = dict(pool(given for run in runs for given in run.given_bytes))
        expected = pool(run.has_expected for run in runs if run.reaches_host)
        statuses = [run.merge_link_counts(given_bytes, bool(expected) and all(expected)) for run in runs]
        if gaps := pool(gap for run in runs if (gap := run.gap)):
            raise gaps[0]
        verdicts = [completion.judge(status) for status in statuses]
        # While any stage is at work, those that it feeds have not had all of their input.
        judged = list(zip(runs, statuses, verdicts, strict=True))
        is_quiet = all(pool(bool(v) or completion.awaits_late_beats(status) for _, status, v in judged))
        for run, status, _ in judged:
            if is_quiet:
                run.start_grace()
            if not completion.awaits_late_beats(status):
                run.resume()
        # A stage that is stopped for an input may have more to give, whatever it seems to lack.
        outcome = completion.together(pool("idle" if v and run.starved_inputs else v for run, _, v in judged))
        # Real boards are read at different times, and some ports have no timer. So unless every beat is
        # accounted for, it takes two polls, a silence apart, that find the same.
        beats = pool([channel.stats.beats for channel in run.channels] for run in runs)
        if not outcome or beats != self._still_beats:
            self._still_beats, self._still_since = beats if outcome else None, age_cycles
            self._first_results = None
        is_sure = outcome == "ended" and all(pool(run.is_accounted_for for run in runs))
        if not outcome or not (is_sure or age_cycles - self._still_since >= still_cycles):
            return None
        if self._release_an_input():
            self._still_beats = None
            return None
        if outcome == "stalled":
            raise self._stopped(None)
        if not self._have_results_rested(age_cycles):
            return None
        return cast(list[Ending], verdicts) if all(pool([run.request_reads() for run in runs])) else None

    def _have_results_rested(self, age_cycles: int) -> bool:
        """Whether the live results have stayed the same for a second grace. Raises if one changes."""
        live = self._group.pool(
            (str(r.stage), r.scalars.result_words) for r in self._runs if r.has_live_results
        )
        since_cycles, earlier = self._first_results = self._first_results or (age_cycles, live)
        for stage, _ in (results for results in live if results not in earlier):
            raise RunError(
                f"{stage} was still changing a result after the silence that idle names. This board cannot "
                "tell its results as of its last beat. Say when it ends with count, until or cycles"
            )
        return not live or age_cycles - since_cycles >= SECOND_GRACE_CYCLES

    def _release_an_input(self) -> bool:
        """Lets one stage go on that is stopped for an input, if there is one. Nothing else can move.

        An input goes first if all that feeds it has finished. Any other may yet get more, which is an error.
        """
        number, pool = self._order.index, self._group.pool
        starved = pool((number(p.stage), number(writer)) for p in self._runs for writer in p.starving_writers)
        busy = set(pool(number(run.stage) for run in self._runs if run.has_work_left))
        for index, stage in enumerate(self._order):
            if any(number(writer) in busy for writer, _ in stage.links.values()):
                busy.add(index)
        if starved:
            _, reader, writer = min((writer in busy, reader, writer) for reader, writer in starved)
            for run in self._runs:
                if run.stage is self._order[reader]:
                    run.release(self._order[writer])
        return bool(starved)

    def _stopped(self, stall: StallReason | None) -> RunError:
        """Blames the first kernel that could go on: it leaves input or owes output, and is not held back.

        Without a `stall` for all stages, the error has that kernel's own.
        """
        suspects = []
        for run in self._runs:
            status, verdict = run.status, run.status and completion.judge(run.status)
            assert status
            if own := stall or (verdict if isinstance(verdict, StallReason) else None):
                is_finished = verdict is not None and not isinstance(verdict, StallReason)
                is_unfinished = not is_finished and (not status.is_taken or status.is_short or not stall)
                precedence = (
                    not status.is_delivered,
                    not is_unfinished,
                    run.stage.is_passive,
                )
                suspects.append((precedence, run.stalled(own)))
        return min(self._group.pool(suspects), key=lambda suspect: suspect[0])[1]

    def _check(self) -> None:
        for connection in self._connections.values():
            self._driver(connection)
        for run in self._runs:
            if run.error:
                raise run.error

    def _driver(self, connection: BoardConnection) -> BoardDriver:
        if connection.driver:
            return connection.driver
        kind = CrashError if isinstance(connection.failure, CrashError) else BoardError
        raise kind(f"board {connection.name} stopped: {connection.failure}")

    def _post(self, packets: Callable[[int], bytes]) -> None:
        for rank, connection in self._connections.items():
            if connection.driver:
                connection.driver.post(packets(rank))

    def _read_places(self) -> None:
        """A board answers only after all that it was sent before, so this also waits for that."""
        self._exchange_until(lambda driver: driver.is_settled)
        for driver in filter(None, (connection.driver for connection in self._connections.values())):
            driver.place_word = None
            driver.post(packet.read(ROUTE.pack(unit=IDENTITY_UNIT), IdentityRegisterMap.PLACE, 1))
        self._exchange_until(lambda driver: driver.place_word is not None)

    def _exchange_until(self, is_done: Callable[[BoardDriver], bool]) -> None:
        connections, timer = self._connections.values(), ReplyTimer()
        while any(self._group.pool(bool(e.driver and not is_done(e.driver)) for e in connections)):
            self._exchange(0)
            timer.check(e for e in connections if e.driver and not is_done(e.driver))

    def _exchange(self, exchange_cycles: int, max_cycles: int = _NEVER_CYCLES) -> None:
        """The boards work side by side, for as long as each other."""
        connections = self._connections.values()
        with contextlib.ExitStack() as on_error:
            on_error.callback(self._unload)
            plans = self._group.pool(
                (
                    connection.plan(max_cycles),
                    connection.driver.longest_cycles if connection.driver else _NEVER_CYCLES,
                )
                for connection in connections
            )
            planned, longest = zip(*plans, strict=True)
            wanted_cycles = min(max(exchange_cycles, *planned), *longest, max_cycles)
            for connection in connections:
                connection.send(wanted_cycles)
            for connection in connections:
                connection.receive()
            on_error.pop_all()

    def _unload(self) -> None:
        """Ctrl-C can leave any step half done."""
        for connection in self._connections.values():
            connection.unload(RunError("the run was interrupted"))


def _writers_first(stages: Iterable[StagePlan]) -> list[StagePlan]:
    writers = {stage: [writer for writer, _ in stage.links.values()] for stage in stages}
    try:
        return list(graphlib.TopologicalSorter(writers).static_order())
    except graphlib.CycleError:  # as the ports of collective units do
        return list(writers)


def _has_loop(stages: Iterable[StagePlan]) -> bool:
    """Whether a kernel's output can come back to it."""
    return any(
        stage in with_writers(link.stage for link in stage.links.values())
        for stage in stages
        if not stage.is_passive
    )


def _order(register: IdentityRegisterMap, value: int) -> bytes:
    return packet.write(ROUTE.pack(unit=IDENTITY_UNIT), register, [value])


def place_packet(board: int, *, west: bool, east: bool) -> bytes:
    """Gives a board its number in the chain, and opens or closes each edge."""
    return _order(IdentityRegisterMap.PLACE, PLACE.pack(board=board, west=west, east=east))
