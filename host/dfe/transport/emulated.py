"""A board under Verilator, behind a word-wide port. Its time passes only inside an exchange."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dfe.data.output_claims import version_of
from dfe.errors import BoardError, RunError, translate_emulator_errors
from dfe.image import Image, Target
from dfe.transport.interface import Buffer, ExchangeResult, LinkTiming, PortSession
from dfe_emu.build import VerilogDesign, build
from dfe_emu.compiler import WaveFormat
from dfe_emu.errors import EmulatorError
from dfe_emu.process import ModelProcess

QUANTUM_CYCLES = 4096
_RING_QUANTUM_CYCLES = 512
"""Every board of a ring pays for each idle cycle."""
_SHORT_QUANTUM_CYCLES = 1024
"""Of an exchange that needs less than a quantum, so that a small job does not pay for idle cycles."""
_WAVE_QUANTUM_CYCLES = 64
"""So that a short run is not lost among idle cycles in its waveform."""


class EmulatedTransport:
    """The transport to a board that Verilator simulates in a child process."""

    is_emulated = can_load = True
    load_s: float | None = None

    def __init__(
        self,
        target: Target,
        start_seed: int | None = None,
        wave_from_cycle: int = 0,
        *,
        keeps_state: bool = False,
        arguments: Sequence[str] = (),
        is_quiet: bool = False,
    ) -> None:
        """With a `start_seed` other than 0, registers that have no initial value start at random.

        With `keeps_state`, a run finds what the last one left in its kernel, as on a real board.
        The `arguments` are for `$test$plusargs`. With `is_quiet`, what the kernel prints is dropped.
        """
        self.target = target
        self.pace = LinkTiming()
        self.on_text: Callable[[bytes], None] | None = None
        """Takes what its kernels print, from the next load on."""
        self._start_seed = start_seed
        self._is_quiet = is_quiet
        self._wave_from_cycle = wave_from_cycle
        self._closed = threading.Event()
        self.model: ModelProcess | None = None
        self._model_arguments = [f"+{name}" for name in (*arguments, *["dfe_keeps_state"] * keeps_state)]
        self._label = ""
        self._has_wave = False
        self._has_edges = False
        self._exchange_cycles = 0
        self._is_exchanging = False

    @property
    def pid(self) -> int | None:
        """The id of the model's process, while it runs."""
        return self.model.pid if self.model else None

    def build(self, image: Image, wave: WaveFormat | None = None) -> Path:
        design = design_of(image)
        with self._translated(image.label):
            return build(design, wave=wave, random_start=self._start_seed is not None, cancelled=self._closed)

    def load(self, image: Image, wave: Path | None = None, *, fresh: bool = False) -> str | None:
        self.unload()
        self._label = image.label
        self._has_wave = wave is not None
        self._has_edges = image.edges
        wave_format: WaveFormat = "vcd" if wave and wave.suffix.lower() == ".vcd" else "fst"
        executable = self.build(image, wave_format if wave else None)
        if wave and not version_of(wave.resolve()).take_over():
            raise RunError(f"another program wrote {wave} while this run waited. Give each run its own file")
        with self._translated(self._label):
            self.model = ModelProcess(
                executable,
                wave=wave,
                start_seed=self._start_seed or 0,
                wave_from_cycle=self._wave_from_cycle,
                arguments=self._model_arguments,
                sandbox=image.sandbox,
                is_quiet=self._is_quiet,
                on_text=self.on_text,
            )
        if self._closed.is_set():
            self.unload()
        return None

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int) -> int:
        quantum = _RING_QUANTUM_CYCLES if self._has_edges else QUANTUM_CYCLES
        if not self._has_edges and exchange_cycles < quantum:
            quantum = _WAVE_QUANTUM_CYCLES if self._has_wave else _SHORT_QUANTUM_CYCLES
        self._exchange_cycles = max(1, -(-exchange_cycles // quantum)) * quantum
        self._is_exchanging = True
        self._running_model().begin(self._exchange_cycles, buffers)
        return self._exchange_cycles

    def receive(self) -> ExchangeResult:
        with self._translated(self._label):
            data, backlog_words = self._running_model().finish()
        self._is_exchanging = False
        return ExchangeResult(data, self._exchange_cycles, backlog_words)

    def unload(self) -> None:
        model, self.model = self.model, None
        if model and self._has_wave and not self._is_exchanging:
            model.close()
        elif model:
            model.kill()
        self._is_exchanging = False

    def close(self) -> None:
        self._closed.set()
        self.unload()

    def _running_model(self) -> ModelProcess:
        if model := self.model:
            return model
        raise BoardError("the board was closed")

    @contextlib.contextmanager
    def _translated(self, label: str) -> Iterator[None]:
        with translate_emulator_errors(label):
            try:
                yield
            except EmulatorError:
                if self._closed.is_set():
                    raise BoardError("the board was closed") from None
                raise


class EmulatedPortTransport(EmulatedTransport, ABC):
    """The base of transports to a real board's top level, which is emulated behind its host port."""

    def load(self, image: Image, wave: Path | None = None, *, fresh: bool = False) -> None:
        super().load(image, wave)
        with self._translated(self._label):
            self._session = self._connect(f"the emulated {self.target.name}")

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int) -> int:
        self._running_model()
        self._is_exchanging = True
        return self._session.send(buffers, exchange_cycles)

    def receive(self) -> ExchangeResult:
        with self._translated(self._label):
            exchange = self._session.receive()
        self._is_exchanging = False
        return exchange

    @abstractmethod
    def _connect(self, name: str) -> PortSession:
        """Joins a model of the host's side to the board that has just started."""


def design_of(image: Image) -> VerilogDesign:
    """An image as the emulator's compiler takes it."""
    harness = image.target.hardware.port.name if image.target.hardware else VerilogDesign.harness
    return VerilogDesign(
        image.hash, image.label, image.top, image.emulated_files, image.edges, harness, image.sandbox
    )
