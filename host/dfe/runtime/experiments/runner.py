"""Carries out experiments on a kernel, each on a model of its own. The same one gives the same cycles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dfe.errors import CrashError
from dfe.image import Image, find_target
from dfe.runtime.connection import BoardConnection
from dfe.runtime.endpoints.stream import InputChannel, OutputChannel
from dfe.runtime.experiments.recording import Ending, RecordedBeats, RecordingSession
from dfe.runtime.experiments.stimulus import KernelStimulus
from dfe.runtime.request import RunRequest
from dfe.transport import Buffer
from dfe.transport.emulated import QUANTUM_CYCLES, EmulatedTransport

LONG_SILENCE_CYCLES = 1 << 22
EARLY_CYCLES = 1 << 14
"""The longest exchange, and the least age at which a kernel's state is hashed. That is below twice this."""


@dataclass(frozen=True)
class EarlierRun:
    """A run that comes first on the same model, and is ended by a reset."""

    request: RunRequest
    longest_cycles: int
    kind: type[RecordingSession] = RecordingSession


@dataclass(frozen=True)
class KernelExperiment:
    """One run to make on a model of its own, and the conditions for it."""

    name: str
    """Reads on from a symptom: "under light back-pressure"."""
    request: RunRequest
    start_seed: int = 0
    """With 0, registers that have no initial value start at 0."""
    prelude: EarlierRun | None = None
    arguments: tuple[str, ...] = ()
    """For the kernel's `$test$plusargs`."""


@dataclass(frozen=True, eq=False)
class ExperimentResult:
    """What came of an experiment."""

    ending: Ending
    crash: str = ""
    in_channels: Sequence[InputChannel] = ()
    out_channels: Sequence[OutputChannel] = ()
    outputs: Sequence[RecordedBeats] = ()
    results: dict[str, int] = field(default_factory=dict)
    cycles: int = 0
    opened_cycles: int = 0
    """The model's age when the run was opened."""
    age_cycles: int = 0
    state_after_reset: bytes | None = None
    early_state: bytes | None = None
    """These two are hashes of all of the kernel's variables. A run that ends soon has no early one."""
    pulses: dict[str, int] = field(default_factory=dict)


class NeverBeganError(Exception):
    """The kernel stopped the simulation before the run under test began."""


class _FixedExchangeTransport(EmulatedTransport):
    """An emulated transport whose exchanges are as long with a waveform as without."""

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int) -> int:
        return super().send(buffers, max(exchange_cycles, QUANTUM_CYCLES))


def suited(stimulus: KernelStimulus) -> KernelStimulus:
    """Random data, made small if only large values keep the kernel silent for long."""
    if stimulus.is_random and _has_long_silence(stimulus.request):
        small = stimulus.with_small_values()
        return stimulus if _has_long_silence(small.request) else small
    return stimulus


def _has_long_silence(request: RunRequest) -> bool:
    """The run is followed until it has gone on for four times that long."""
    longest_cycles = 0

    def is_enough(run: RecordingSession) -> bool:
        nonlocal longest_cycles
        longest_cycles = max(longest_cycles, run.quiet_cycles)
        return longest_cycles > LONG_SILENCE_CYCLES or run.age_cycles > 4 * LONG_SILENCE_CYCLES

    play_quietly(KernelExperiment("on random data", request), is_enough)
    return longest_cycles > LONG_SILENCE_CYCLES


def floods(run: RecordingSession, reference: ExperimentResult) -> bool:
    """Whether a run has given far more than the reference."""
    pairs = zip(run.out_channels, reference.out_channels, strict=True)
    return any(channel.stats.beats > 2 * calm.stats.beats + QUANTUM_CYCLES for channel, calm in pairs)


def play_quietly(
    experiment: KernelExperiment,
    stop: Callable[[RecordingSession], bool],
    wave: Path | None = None,
    wave_from: int = 0,
) -> ExperimentResult:
    """Without the kernel's `$display`."""
    return play(experiment, stop, wave, wave_from, is_quiet=True)


def play(
    experiment: KernelExperiment,
    stop: Callable[[RecordingSession], bool],
    wave: Path | None = None,
    wave_from: int = 0,
    *,
    is_quiet: bool = False,
) -> ExperimentResult:
    """A run that `stop` cuts short ends as a flood."""
    target = find_target("emu")
    transport = _FixedExchangeTransport(
        target,
        experiment.start_seed,
        wave_from,
        keeps_state=True,
        arguments=experiment.arguments,
        is_quiet=is_quiet,
    )
    connection = BoardConnection("emu", transport)
    try:
        connection.load(Image(target, (experiment.request.kernel,), monitors=True), wave)
        if experiment.prelude:
            _play_prelude(connection, experiment.prelude)
        opened_cycles = connection.cycles
        run = connection.open(RecordingSession, experiment.request)
        ending = _advance(connection, run, lambda run: stop(run) or run.age_cycles >= EARLY_CYCLES)
        after_reset, early = transport.model.state_hashes() if transport.model else (None, None)
        if run.is_over:
            early = None
        else:
            ending = _advance(connection, run, stop)
        return ExperimentResult(
            ending,
            next((one.fault[0] for one in (run.bus, run.windows) if one and one.fault), str(run.error or "")),
            run.in_channels,
            run.out_channels,
            run.outputs(),
            run.results(),
            run.cycles,
            opened_cycles,
            run.age_cycles,
            after_reset,
            early,
            run.scalars.pulses,
        )
    except CrashError as error:
        if experiment.start_seed:
            # Until the host has written them, the shell's scalars and handshakes are random too.
            raise NeverBeganError from None
        return ExperimentResult("crash", str(error))
    finally:
        connection.unload()


def _play_prelude(connection: BoardConnection, prelude: EarlierRun) -> None:
    run = connection.open(prelude.kind, prelude.request)
    _advance(connection, run, lambda run: run.age_cycles > prelude.longest_cycles)
    run.is_over = True
    # The reset gets an exchange of its own, so that the next run is timed as on a new model.
    connection.send()
    connection.receive()
    if not connection.image:
        raise NeverBeganError


def _advance(
    connection: BoardConnection, run: RecordingSession, stop: Callable[[RecordingSession], bool]
) -> Ending:
    while not run.is_over:
        if stop(run):
            return "flood"
        connection.send(min(connection.plan(EARLY_CYCLES), EARLY_CYCLES))
        connection.receive()
    if isinstance(run.error, CrashError):
        return "crash"
    if run.error:
        raise run.error
    return run.ending
