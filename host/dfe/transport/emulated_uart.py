"""A real board's top level under Verilator, behind a model of its USB bridge. Its time is virtual."""

from collections import deque
from collections.abc import Sequence

from dfe.errors import BoardError
from dfe.image import Target
from dfe.image.target import TargetHardware
from dfe.transport.emulated import EmulatedPortTransport
from dfe.transport.link import LinkMedium
from dfe.transport.link_session import LinkSession, link_timing
from dfe_emu import pins
from dfe_emu.process import ModelProcess

_HANDSHAKE_S = 2.0


class UsbBridgeModel:
    """A model of a USB-to-UART bridge. It delays the board's bytes as a latency timer would at worst."""

    def __init__(self, name: str, model: ModelProcess, hardware: TargetHardware) -> None:
        self.name, self.medium = name, LinkMedium.uart(hardware.uart.baud)
        self.settings = pins.bit_time(hardware.clock_hz / hardware.uart.baud)
        self._model = model
        self._slice_cycles = round(self.medium.slice_s * hardware.clock_hz)
        self._slices = 0
        self._held = deque([b""] * round(hardware.uart.bridge.delay_s / self.medium.slice_s))

    @property
    def now_s(self) -> float:
        return self._slices * self.medium.slice_s

    def write(self, frames: Sequence[bytes]) -> None:
        settings, self.settings = self.settings, b""
        self._model.begin(self._slice_cycles, [settings, pins.to_uart(b"".join(frames))])

    def read(self) -> list[bytes]:
        self._held.append(pins.from_uart(self._model.finish()[0]))
        self._slices += 1
        return [self._held.popleft()]


class EmulatedUartTransport(EmulatedPortTransport):
    """The transport to an emulated board, through its UART pins."""

    def __init__(self, target: Target, hardware: TargetHardware) -> None:
        super().__init__(target)
        self._hardware = hardware
        self.pace = link_timing(hardware)

    def _connect(self, name: str) -> LinkSession:
        bridge = UsbBridgeModel(name, self._running_model(), self._hardware)
        session = LinkSession(bridge, self.target.clock_hz, nonce=1)
        if not session.handshake(_HANDSHAKE_S):
            raise BoardError(
                f"{name} does not answer. Check how its top-level module connects the clock and UART"
            )
        return session
