"""The host's end of a kernel's memory ports: the windows on its buffers, and the state of its accesses."""

from collections.abc import Mapping, Sequence

from dfe.protocol.memory import PORT_STATUS, WINDOWS_ADDRESS, WindowRegisterMap
from dfe.runtime.memory.board_memory import MemoryRegion
from dfe.runtime.memory.port_buffers import BufferKey, BufferWindow, buffer_name
from dfe.runtime.request import RunRequest
from dfe.runtime.slot_registers import SlotLocation

_READ_AHEAD = (
    " HLS may read, and not use, what a loop would need for one more step. "
    "So add a spare element, or a spare row if the loop goes down a column."
)


class MemoryWindows:
    """Opens a window for each of a run's buffers, and keeps what the last poll said of them."""

    def __init__(self, request: RunRequest, regions: Mapping[BufferKey, MemoryRegion]) -> None:
        assert request.kernel.interface.memory
        self._ports, self._buffers = request.kernel.interface.memory, request.buffers
        self.regions = regions
        self.polled_words = {WINDOWS_ADDRESS: len(WindowRegisterMap)}
        self._words: Sequence[int] = [0] * len(WindowRegisterMap)
        self.has_moved = False
        """Whether memory was accessed between the last two polls."""

    def packets(self, place: SlotLocation) -> list[bytes]:
        """They go between the slot's reset and its start."""
        packets = place.writes({WINDOWS_ADDRESS + WindowRegisterMap.SHIFT: [self._buffers.offset_bits - 2]})
        for key, window in self._buffers.windows.items():
            values = [window.number, self.regions[key].address, window.contents.nbytes]
            packets += place.writes({WINDOWS_ADDRESS: values})
        return packets

    def update(self, replies: Mapping[int, Sequence[int]]) -> None:
        words = replies[WINDOWS_ADDRESS]
        self.has_moved = words[WindowRegisterMap.SHIFT] != self._words[WindowRegisterMap.SHIFT]
        self._words = words

    def flag(self, name: str) -> int:
        """A field of `port_status`, as last read."""
        return PORT_STATUS.get(self._words[WindowRegisterMap.NUMBER], name)

    def was_written(self, key: BufferKey) -> bool:
        """Through any window on the same region."""
        mask, region = self._words[WindowRegisterMap.BYTES], self.regions[key]
        return any(
            mask >> w.number & 1 for k, w in self._buffers.windows.items() if self.regions[k] is region
        )

    @property
    def fault(self) -> tuple[str, str] | None:
        """What the kernel did wrong, and the cure."""
        if self.flag("misframed"):
            return "sent a burst whose wlast was not on the beat that its awlen gave", "Make the two agree."
        if not self.flag("failed"):
            return None
        port, address = (
            self._ports.names[self.flag("port") % len(self._ports.names)],
            self._words[WindowRegisterMap.BASE],
        )
        did, windows = "wrote" if self.flag("write") else "read", self._buffers.windows
        if ram := next((one for one in self._ports.rams if one.name == port), None):
            element, length = address // ram.element_bytes, windows[port].contents.nbytes // ram.element_bytes
            ahead = _READ_AHEAD * (did == "read")
            return (
                f"{did} element {element:,} of {port}, which has {length:,}",
                f"Make the array longer.{ahead}",
            )
        where = (
            f"an address above 4 GB, ending in {address:#010x},"
            if self.flag("beyond")
            else f"address {address:#x}"
        )
        listed = "; ".join(_described(*item) for item in windows.items() if not item[1].element_bits)
        cure = f"Its buffers are: {listed}. Check the lengths that it is given."
        return f"{did} {where} on {port}, which is outside its buffers", (
            cure
            if listed
            else f"Give it some, with buffers={{POINTER: array}}, or {{{port!r}: array}} for address 0."
        )


def _described(key: BufferKey, window: BufferWindow) -> str:
    return f"{buffer_name(key)}, {window.contents.nbytes:,} bytes from {window.address:#x}"
