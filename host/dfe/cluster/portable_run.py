"""A kernel and its options, checked here and then sent to other hosts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from dfe.data.bits import Array
from dfe.errors import InputError, RunError, unknown_name
from dfe.kernel import Kernel
from dfe.runtime.options import KernelOptions, RunOptions
from dfe.runtime.preparation import KernelLike, as_kernel, prepare
from dfe.runtime.register_options import register_writes
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result


@dataclass(frozen=True)
class PortableRun:
    """A run without its inputs, which can be pickled."""

    kernel: Kernel
    options: Mapping[str, Any]
    stream: str
    """The output that is kept."""

    @classmethod
    def of(cls, kernel: KernelLike, stream: str | None, given: Mapping[str, Any]) -> "PortableRun":
        """Checks a kernel and the keywords of `run`. `stream` is by default the first output."""
        for name in ("wave", "output"):
            if given.get(name) is not None:
                raise InputError(f"with {name}, every task would write the same file. Leave it out")
        if given.get("read") is not None:
            raise InputError(
                "a cluster returns only a stream, so it cannot return the registers in read. "
                "Use a manager's job"
            )
        kernel = as_kernel(kernel, given, has_inputs=True)
        names = [output.name for output in kernel.interface.outputs]
        if not names:
            raise InputError(f"{kernel.name} has no output stream to make a result of. Use a manager's job")
        if stream not in (*names, None):
            raise InputError(unknown_name("output stream", str(stream), names))
        options = {name: value for name, value in given.items() if name not in KernelOptions.__annotations__}
        if (writes := options.get("registers")) is not None:
            options["registers"] = register_writes("registers", writes)  # They may come as an iterator.
        portable = cls(kernel, options, stream or names[0])
        request = portable.request()
        request.check_scalars()
        for name, sideband in request.sidebands.items():
            if len(sideband.rows) != 1:
                raise InputError(f"every task gets the same sidebands, so give {name} one value")
        # As arrays, since a file may not be on the workers.
        buffers = {key: window.given for key, window in request.buffers.windows.items()}
        return replace(
            portable, options=options | {"buffers": buffers or None, "whole": sorted(request.whole)}
        )

    def output_of(self, result: Result) -> Array:
        """The stream that is kept. Raises `RunError` if the run changed a buffer, which would be lost."""
        for key, array in result.buffers.items():
            if array.tobytes() != self.options["buffers"][key].tobytes():
                raise RunError(
                    f"{self.kernel.name} changed buffer {key!r}, and a cluster returns only a stream. "
                    "Use a manager's job, which returns each chunk's buffers"
                )
        return result.outputs[self.stream]

    def request(self) -> RunRequest:
        """The request of the run, still without inputs."""
        return prepare(self.kernel, cast(RunOptions, self.options))
