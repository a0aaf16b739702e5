"""The accesses to a register bus in a comparison with the netlist, as the text that the bench reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from dfe.bitstream.stimulus import ComparisonStimulus
from dfe.kernel.interface import RegisterBus

_ACCESSES = 2048
_NEAR_REGISTERS = 32


def given_accesses(writes: Iterable[tuple[int, int]], reads: Sequence[int]) -> str:
    """The caller's writes before the input, and then the caller's reads, over and over."""
    lines = [f"1 1 {address:x} {value:x}\n" for address, value in writes]
    rounds = max(_ACCESSES // max(len(reads), 1), 1)
    return "".join(lines) + "".join(f"0 0 {address:x} 0\n" for address in reads) * rounds


def with_made_accesses(
    trials: Iterable[ComparisonStimulus], bus: RegisterBus, constants: Sequence[int]
) -> Iterator[ComparisonStimulus]:
    """The first trial leaves the bus idle, and the others use it."""
    rng = np.random.default_rng(0)
    for number, trial in enumerate(trials):
        name = f"{trial.name}, with random accesses to its bus"
        yield replace(trial, name=name, accesses=_made_accesses(bus, constants, rng)) if number else trial


def _made_accesses(bus: RegisterBus, constants: Sequence[int], rng: np.random.Generator) -> str:
    """Random ones beside the input, mostly to low addresses and those that the kernel compares with."""
    near = np.arange(_NEAR_REGISTERS)
    known = [value for value in constants if value < 1 << 30]
    addresses = rng.choice([*near, *(4 * near), *known, *(4 * value for value in known)], _ACCESSES)
    addresses = np.where(rng.random(_ACCESSES) < 0.9, addresses, rng.integers(1 << 32, size=_ACCESSES))
    directions = [is_write for is_write, use in enumerate(("read_data", "write_data")) if bus.width_of(use)]
    lines = []
    for address, is_write in zip(addresses, rng.choice(directions, _ACCESSES), strict=True):
        value = int.from_bytes(rng.bytes(4 * bus.words)) >> int(rng.integers(2)) * (32 * bus.words - 4)
        lines.append(f"0 {is_write} {address:x} {value:x}\n")
    return "".join(lines)
