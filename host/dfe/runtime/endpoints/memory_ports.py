"""The host's end of a kernel's memory ports: the windows on its buffers, and the state of its accesses."""

from collections.abc import Mapping, Sequence

from dfe.kernel.memory_ports import RamPort
from dfe.protocol.memory import PORT_STATUS, WINDOWS_ADDRESS, WindowRegisterMap
from dfe.runtime.memory.board_memory import MemoryRegion
from dfe.runtime.memory.port_buffers import BufferKey, BufferWindow, buffer_name
from dfe.runtime.request import RunRequest
from dfe.runtime.slot_registers import SlotLocation

_MOST_PADDED = 1 << 20
"""Elements. A longer array is not suggested."""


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
        """Whether the kernel has written through that window."""
        return bool(self._words[WindowRegisterMap.BYTES] >> self._buffers.windows[key].number & 1)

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
            cure = self._padding_cure(ram, element) if did == "read" else "Make the array longer."
            return f"{did} element {element:,} of {port}, which has {length:,}", cure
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

    def _padding_cure(self, ram: RamPort, element: int) -> str:
        """For a read outside an array. Whether the kernel would have used it cannot be told."""
        ports = [one for one in self._ports.rams if one.name == ram.name]
        reach = max(one.reach for one in ports)
        return (
            "Make the array longer. HLS may read, and not use, what a loop would need for one step beyond "
            f"either end. If so, pad the array with zeros to at least {element + 1:,} elements"
            + (f": {reach:,} cover every address." if reach <= _MOST_PADDED else ".")
        )


def _described(key: BufferKey, window: BufferWindow) -> str:
    return f"{buffer_name(key)}, {window.contents.nbytes:,} bytes from {window.address:#x}"
