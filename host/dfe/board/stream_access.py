"""The scalars and registers of an open stream. Each is used in a cycle that depends only on the calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from dfe.board.stream_session import StreamSession
from dfe.errors import InputError, RunError, unknown_name
from dfe.protocol.register_bus import BusOp
from dfe.protocol.registers import GRACE_CYCLES
from dfe.runtime import register_options
from dfe.runtime.bus_accesses import BusAccess, bus_of, checked_access, named_writes, result_reads
from dfe.runtime.endpoints.register_bus import BusChannel
from dfe.runtime.output_limit import OutputLimit
from dfe.runtime.scalar_values import result_numbers


class LiveKernel:
    """Brings a stream's kernel to a stop that is the same on every board, and uses its bus from there."""

    def __init__(
        self, session: StreamSession, wait: Callable[[Callable[[], bool]], None], has_turn: Callable[[], bool]
    ) -> None:
        """`has_turn` says that no submitted run has yet to use the stream's buffers."""
        self.session, self._board_wait, self._has_turn = session, wait, has_turn
        self.is_settled = False
        """Whether it has been given its silence since the stream was last written or read."""
        self._rested_at = self._progress
        """How far its inputs had got when it was last given a run's whole grace."""

    def await_turn(self) -> None:
        """Before the kernel is given more to do. Raises `RunError` if a run failed to write its buffer."""
        if self.session.buffers:
            failures = {one: one.failures for one in self.session.request.used_buffers}
            self._board_wait(self._has_turn)
            for contents, since in failures.items():
                contents.report_failure(since)

    def halt(self) -> None:
        """Waits until the kernel has stopped: for lack of input or of a reader, or after a long silence."""
        self.session.begin_halt()
        self.wait()

    def settle(self, *, is_patient: bool = True, may_be_busy: bool = False) -> None:
        """Lets the kernel work off what it has been written.

        Args:
            is_patient: After new input, give it a run's whole grace. `idle` spares that, if all is taken.
            may_be_busy: Raise no `RunError` if it is still at work after that.
        """
        session = self.session
        if session.request.end.cycles or not (
            session.in_channels or session.is_paced or not session.channels
        ):
            why = "cycles is given" if session.request.end.cycles else "it gives output before that is read"
            raise InputError(
                f"the scalars and registers of {session.request.kernel.name} cannot be used on this stream, "
                f"as {why}. Give them as options, or use finish"
            )
        session.check_is_in_step()
        if self.is_settled:
            return
        self.halt()
        if session.in_channels:
            session.watch_registers(True)
            self.go_on(session.settling_cycles)
        is_brief = bool(session.request.end.idle_cycles or session.request.library)
        if is_patient and self._progress != self._rested_at and (self._is_input_left or not is_brief):
            self.go_on(GRACE_CYCLES)
            if not may_be_busy:
                self._check_rests()
            self._rested_at = self._progress
        self.is_settled = is_patient

    def _check_rests(self) -> None:
        """A real board shows no state. There only `idle`, or the core's own idle signal, can tell."""
        session, status = self.session, self.session.status
        if not (status and status.is_paused) or session.is_seen_to_rest:
            return
        is_done = (session.scalars.is_idle or session.request.library) and not self._is_input_left
        if status.is_observed or not (session.request.end.idle_cycles or is_done):
            raise session.stopped(
                f"may still be at work on its input after {GRACE_CYCLES:,} cycles with no beat",
                "Open the stream with idle=N, where N is the cycles that it needs after a beat.",
            )

    def settle_buffers(self, *, is_last: bool = False) -> None:
        """Lets the kernel make its accesses to memory for all that it has been written.

        If it `is_last`, so that no later result depends on its cycles, the kernel gets a run's whole grace.
        """
        session = self.session
        if session.request.end.cycles or not session.is_in_step:
            self.halt()
            return
        self.settle()
        is_done = session.request.end.idle_cycles or session.is_seen_to_rest
        if is_last and not (is_done or session.is_paced):
            session.give_zeros()
            self.go_on(GRACE_CYCLES)

    def go_on(self, silence_cycles: int) -> None:
        """Gives a halted kernel cycles without input, until it has been silent for so long."""
        self.session.begin_silence(silence_cycles)
        self.wait()

    def access(self, accesses: Sequence[BusAccess]) -> BusChannel:
        """Makes these one after another. Returns the channel, which has what was read."""
        session = self.session
        assert session.bus
        awaited = next((one for one in accesses if one.op in (BusOp.WAIT_SET, BusOp.WAIT_CLEAR)), None)
        self.await_turn()
        self.settle(may_be_busy=bool(awaited))
        if session.give_zeros():
            self.go_on(session.settling_cycles)
        session.bus.queue(accesses)
        session.is_settling = True
        self.wait(awaited)
        return session.bus

    def wait(self, awaited: BusAccess | None = None) -> None:
        """Until a new poll finds the kernel halted. A failure ends the stream, as its cycle is unknown."""
        session, output_limit = self.session, OutputLimit()
        since_cycles = session.waiting_since = session.age_cycles

        def check() -> bool:
            if session.is_over:
                raise session.error or InputError("this stream is closed")
            if session.is_halted:
                return True
            try:
                self._check_can_halt(awaited, since_cycles)
                output_limit.check(session)
            except RunError as error:
                session.fail(error)
                raise
            return False

        session.mark_activity()
        session.is_watched = True
        try:
            self._board_wait(check)
        finally:
            session.is_watched = session.is_settling = False

    def _check_can_halt(self, awaited: BusAccess | None, since_cycles: int) -> None:
        session = self.session
        if session.is_held_back:
            raise session.stopped("is held back by its unread output", "Read its outputs first.")
        if not awaited:
            session.check_timeout(since_cycles)
            return
        timeout_s = session.request.timeout_s
        cycles = round(timeout_s * session.place.clock_hz) if timeout_s else session.limit_cycles
        if session.age_cycles - since_cycles >= cycles:
            state = "set a bit" if awaited.op == BusOp.WAIT_SET else "cleared the bits"
            raise session.stopped(
                f"has not {state} of {awaited.value:#x} at address {awaited.address:#x} in {cycles:,} cycles",
                "Check that it was started. A timeout makes the wait longer.",
            )

    @property
    def _is_input_left(self) -> bool:
        return any(channel.stats.beats < channel.beats for channel in self.session.in_channels)

    @property
    def _progress(self) -> list[int]:
        """The beats of each input that have been sent, and that the kernel has taken."""
        return [beats for one in self.session.in_channels for beats in (one.beats, one.stats.beats)]


class StreamRegisters:
    """The register bus of an open stream. `registers[address]` reads or writes, after all earlier input."""

    __iter__ = None

    def __init__(self, kernel: LiveKernel) -> None:
        self._kernel = kernel

    def __getitem__(self, address: int) -> int:
        return self._read(self._checked(BusOp.READ, address))

    def __setitem__(self, address: int, value: int) -> None:
        self._kernel.access([self._checked(BusOp.WRITE, address, value)])

    def wait(self, address: int, mask: int | None = None, *, clear: bool = False) -> int:
        """Reads a register again and again, until a bit of the mask is set. Returns its value then.

        Args:
            address: The register's.
            mask: The bits to look at. By default all.
            clear: Wait until none of them is set.
        """
        access = self._checked(
            BusOp.WAIT_CLEAR if clear else BusOp.WAIT_SET, address, -1 if mask is None else mask
        )
        if not access.value:
            raise InputError("mask is 0, so there is no bit to wait for")
        return self._read(access)

    def _read(self, access: BusAccess) -> int:
        return self._kernel.access([access]).values[access.address]

    def _checked(self, op: BusOp, address: object, value: object = 0) -> BusAccess:
        number = register_options.register_value("registers", value)
        kernel = self._kernel.session.request.kernel
        return checked_access(kernel, "registers", op, register_options.address("registers", address), number)


class StreamScalars(Mapping[str, Any]):
    """The scalars and results of an open stream, by name. Each is read or set after all earlier input."""

    def __init__(self, kernel: LiveKernel) -> None:
        self._kernel, self._session = kernel, kernel.session
        interface = kernel.session.request.kernel.interface
        self._inputs = {scalar.port.name: scalar for scalar in interface.scalars}
        self._results = {port.name: port for port in interface.results}
        self._named = interface.named_registers

    def __iter__(self) -> Iterator[str]:
        return iter([*self._inputs, *self._results])

    def __len__(self) -> int:
        return len(self._inputs) + len(self._results)

    def __contains__(self, name: object) -> bool:
        return name in self._inputs or name in self._results

    def __getitem__(self, name: str) -> Any:
        request = self._session.request
        if scalar := self._inputs.get(name):
            code = request.scalar_codes.get(name, scalar.default)
            return request.formats[name].number(code, scalar.port.width) if name in request.formats else code
        if name not in self._results:
            raise UnknownScalarError(
                f"{request.kernel.name}: {unknown_name('scalar', str(name), list(self))}"
            )
        return result_numbers(request.kernel.interface, request.formats, {name: self._result(name)})[name]

    def __setitem__(self, name: str, value: object) -> None:
        if name in self._results:
            raise InputError(f"{name} is a result, so it can only be read")
        session = self._session
        request = session.request.with_scalars({name: value})
        if register := self._named.get(self._inputs[name].port):
            self._kernel.access(list(named_writes(register, request.scalars[name])))
            session.adopt(request)
        else:
            self._kernel.settle()
            session.adopt(request)
            session.write_scalars()
            self._kernel.wait()
            self._kernel.is_settled = False

    def _result(self, name: str) -> int:
        session, kernel = self._session, self._kernel
        if register := self._named.get(self._results[name]):
            bus = kernel.access(result_reads(bus_of(session.request.kernel, name), [register]))
            if unfinished := bus.unfinished_call:
                raise session.stopped(*unfinished)
            return bus.named_value(register)
        kernel.settle()
        if not session.channels:
            kernel.go_on(session.settling_cycles)
        session.write_scalars(is_live=True)
        kernel.wait()
        value = session.scalars.results[name]
        session.write_scalars()
        return value


class UnknownScalarError(InputError, KeyError):
    """A name that is no scalar of a stream's kernel. `get` takes it as any missing key."""

    __str__ = InputError.__str__
