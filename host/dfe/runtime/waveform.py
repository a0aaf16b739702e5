"""A kernel's signals as arrays, read from the waveform of a run."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfe.data import bits
from dfe.errors import InputError, unknown_name

_COUNTER = "slot0.cycle"
_REPEATED = re.compile(r"(\.\[-?\d+\])\.\w+(\.\[-?\d+\])*\.$")
"""Where an element's last two indices are equal, pywellen names `a[1][1]` as `a.[1].a.[1].`."""


class Signals(Mapping[str, NDArray[Any]]):
    """The signals in a waveform that OpenDFE wrote, each as an array with a value for each cycle.

    A value is the one that the rising edge at the end of that cycle samples. Names are those inside the
    kernel, such as `acc`, `taps[3]` or `stage1.valid`. Values are unsigned, since a waveform does not record
    signs: see `signed`.

    Args:
        wave: An `.fst` or `.vcd` file.
        last_cycle: Later cycles are left out.
        written_ns: The file's time of change, if it must be that of a particular run.
    """

    cycles: NDArray[np.int64]
    """The number of each cycle. The first beat is in cycle 1, but a waveform may begin later."""

    def __init__(
        self, wave: str | os.PathLike[str], last_cycle: int | None = None, *, written_ns: int | None = None
    ) -> None:
        import pywellen

        self._path = Path(wave).absolute()
        if not self._path.is_file():
            raise InputError(f"there is no waveform {wave}. Check the path")
        self._written_ns = written_ns or self._path.stat().st_mtime_ns
        self._check_unchanged()
        try:
            # Its variables refer to it.
            self._wave = pywellen.Waveform(str(self._path))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # The library reports some faults of a file as a Rust panic.
            raise InputError(f"cannot read the waveform {wave}: {error}") from None
        found = {variable.full_name: variable for variable in self._wave.all_vars()}
        if not (counter := next((name for name in found if name.endswith(f".{_COUNTER}")), None)):
            raise InputError(f"{wave} has no signal {_COUNTER}. Give a waveform that OpenDFE wrote")
        prefix = counter.removesuffix("cycle") + "kernel."
        self._variables = {
            _REPEATED.sub(r"\1\1", name.removeprefix(prefix)).replace(".[", "["): variable
            for name, variable in found.items()
            if name.startswith(prefix) and not variable.is_string
        }
        times, counts = np.array(list(found[counter].signal), np.int64).reshape(-1, 2).T
        steps = np.flatnonzero((np.diff(counts) == 1) & (counts[:-1] > 0))
        # Of several runs, the last.
        steps = steps[np.flatnonzero(np.diff(steps, prepend=-2) != 1)[-1:].sum() :]
        steps = steps if last_cycle is None else steps[counts[steps] <= last_cycle]
        self.cycles, self._edge_times = counts[steps], times[steps + 1]

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._variables:
            limit = "An array of over 256 elements is not in a waveform. " * ("[" in str(name))
            raise _UnknownSignalError(f"{limit}{unknown_name('signal', str(name), self._variables):.600}")
        self._check_unchanged()
        variable = self._variables[name]
        times, values = zip(*variable.signal, strict=True)
        width = variable.bitwidth or 0
        dtype = float if variable.is_real else object if width > bits.WORD_BITS else bits.integer_dtype(width)
        return np.array(values, dtype)[np.searchsorted(times, self._edge_times) - 1]

    def signed(self, name: str) -> NDArray[Any]:
        """A signal's values in two's complement."""
        values, width = self[name], self._variables[name].bitwidth
        if values.dtype.kind == "f":
            return values
        if width > bits.WORD_BITS:
            return np.asarray(values - (values >> width - 1 << width))
        code = bits.integer_dtype(width, signed=True)
        return bits.values_of_words(bits.words_of_values(values, width), width, code)

    def _check_unchanged(self) -> None:
        """Values are read from the file when they are asked for."""
        if not self._path.is_file() or self._path.stat().st_mtime_ns != self._written_ns:
            raise InputError(f"{self._path} has been overwritten or deleted. Give each run a wave of its own")

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        return f"<Signals of {self._path.name}: {len(self):,} over {len(self.cycles):,} cycles>"


class _UnknownSignalError(InputError, KeyError):
    """A `KeyError`, as `in` and `get` need, whose message is not quoted."""

    __str__ = Exception.__str__
