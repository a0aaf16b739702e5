"""The JTAG port of an ECP5, as far as a load into its SRAM uses it."""

from enum import Enum, IntEnum
from typing import Protocol

State = Enum("State", "RESET IDLE SELECT CAPTURE SHIFT EXIT1 PAUSE EXIT2 UPDATE")

# For each state, the next with TMS low and high. Both columns of the TAP share these, but for leaving SELECT.
_NEXT = {
    State.RESET: (State.IDLE, State.RESET),
    State.IDLE: (State.IDLE, State.SELECT),
    State.SELECT: (State.CAPTURE, State.SELECT),
    State.CAPTURE: (State.SHIFT, State.EXIT1),
    State.SHIFT: (State.SHIFT, State.EXIT1),
    State.EXIT1: (State.PAUSE, State.UPDATE),
    State.PAUSE: (State.PAUSE, State.EXIT2),
    State.EXIT2: (State.SHIFT, State.UPDATE),
    State.UPDATE: (State.IDLE, State.SELECT),
}
_READ_ID, _STATUS, _BUSY, _ENABLE, _ERASE, _BURST, _DISABLE = 0xE0, 0x3C, 0xF0, 0xC6, 0x0E, 0x7A, 0x26
_DONE_BIT, _ENABLED_BIT, _FAULT_SHIFT = 8, 9, 23
_PREAMBLE, _VERIFY_ID = b"\xff\xff\xbd\xb3", b"\xe2\0\0\0"
MAX_BITS = 8 * (8 << 20)


class Fault(IntEnum):
    NONE = 0
    WRONG_ID = 1
    CRC = 3
    PREAMBLE = 4


class Fabric(Protocol):
    def erase(self) -> None: ...

    def is_sound(self, bitstream: bytes) -> bool: ...

    def start(self, bitstream: bytes) -> None: ...


class Ecp5:
    def __init__(self, idcode: int, fabric: Fabric) -> None:
        self._idcode, self._fabric = idcode, fabric
        self._state, self._in_ir = State.RESET, False
        self._instruction = _READ_ID
        self._register, self._width = 0, 1
        self._burst = bytearray()
        """The digit of each bit."""
        self._is_enabled = self._is_done = False
        self._fault = Fault.NONE
        self._accepted: bytes | None = None

    def shift(self, count: int, tms: int, tdi: int) -> int:
        """Clocks so many bits, lowest first, and returns those of TDO."""
        if self._is_bursting() and not tms:
            self._take(f"{tdi:0{count}b}"[::-1][:count].encode())
            return 0
        tdo = 0
        for index in range(count):
            tdo |= self._clock(tms >> index & 1, tdi >> index & 1) << index
        return tdo

    def _is_bursting(self) -> bool:
        return self._state == State.SHIFT and not self._in_ir and self._instruction == _BURST

    def _take(self, digits: bytes) -> None:
        if len(self._burst) < MAX_BITS:
            self._burst += digits

    def _clock(self, tms: int, tdi: int) -> int:
        state, tdo = self._state, self._register & 1
        if self._is_bursting():
            self._take(b"%d" % tdi)
        elif state == State.SHIFT:
            self._register = self._register >> 1 | tdi << self._width - 1
        elif state == State.CAPTURE:
            self._register, self._width = (1, 8) if self._in_ir else self._captured()

        self._state = _NEXT[state][tms]
        if state == State.SELECT and tms:
            self._state, self._in_ir = State.RESET if self._in_ir else State.SELECT, not self._in_ir
        elif self._state == State.SELECT:
            self._in_ir = False
        if self._state == State.RESET:
            self._instruction = _READ_ID
        elif self._state == State.UPDATE and self._in_ir:
            self._obey(self._register)
        elif self._state == State.UPDATE and self._instruction == _BURST:
            self._check()
        return tdo

    def _captured(self) -> tuple[int, int]:
        status = self._is_done << _DONE_BIT | self._is_enabled << _ENABLED_BIT | self._fault << _FAULT_SHIFT
        return {_READ_ID: (self._idcode, 32), _STATUS: (status, 32), _BUSY: (0, 8)}.get(
            self._instruction, (0, 1)
        )

    def _obey(self, instruction: int) -> None:
        self._instruction = instruction
        if instruction == _ENABLE:
            self._is_enabled, self._fault = True, Fault.NONE
        elif instruction == _ERASE and self._is_enabled:
            self._is_done, self._accepted = False, None
            self._fabric.erase()
        elif instruction == _BURST:
            self._burst.clear()
        elif instruction == _DISABLE:
            accepted, self._accepted, self._is_enabled = self._accepted, None, False
            if accepted:
                self._fabric.start(accepted)

    def _check(self) -> None:
        """Each byte came with its highest bit first."""
        size = len(self._burst) // 8
        bitstream = int(self._burst[: 8 * size] or b"0", 2).to_bytes(size)
        _, has_preamble, commands = bitstream.partition(_PREAMBLE)
        if not has_preamble:
            self._fault = Fault.PREAMBLE
        elif int.from_bytes(commands.partition(_VERIFY_ID)[2][:4]) != self._idcode:
            self._fault = Fault.WRONG_ID
        elif not self._fabric.is_sound(bitstream):
            self._fault = Fault.CRC
        elif self._is_enabled:
            self._is_done, self._accepted = True, bitstream
