"""A file of jobs for `dfe batch` and `dfe replay`: one `[[job]]` for each."""

from collections.abc import Sequence
from os.path import exists, expanduser, realpath
from pathlib import Path
from typing import Any, cast

from pydantic import Field

from dfe.errors import InputError, KernelError, unknown_name
from dfe.kernel import Kernel
from dfe.library import LIBRARY
from dfe.manager.board_spec import BoardSpec
from dfe.manager.job_options import prepare_order
from dfe.manager.work.interface import JobRequest
from dfe.runtime.option_models import with_file_keys
from dfe.runtime.option_types import FILE, FOLDER, ValueShape, specs_of
from dfe.runtime.options import EXPECTED, JobOptions, KernelOptions
from dfe.runtime.sideband_options import listed_numbers
from dfe.toml_tables import TomlTable, TomlTableFile, place

_FILES = "a file name, or a list of them"
_SPECS = specs_of(JobOptions)


@with_file_keys(JobOptions)
class _JobFileTable(TomlTable):
    """One `[[job]]`. `prepare_order` checks its values, as it does for `submit`."""

    kernel: str | list[str] = Field(description=f"a library kernel, a folder, {_FILES}")
    input: str | list[str] | None = Field(None, description=_FILES)
    inputs: str | list[str] | None = Field(None, description=_FILES)

    def option(self, name: str) -> Any:
        return getattr(self, name)


def read_jobs(path: Path, boards: Sequence[BoardSpec]) -> list[JobRequest]:
    """Every job of a file, checked in full."""
    jobs = TomlTableFile(path, {"job": _JobFileTable}).tables("job", _JobFileTable)
    reader = _JobFileReader(path.parent, boards)
    for index, job in enumerate(jobs):
        reader.writers.update(dict.fromkeys(reader.written(job) - reader.writers.keys(), index))
    orders = []
    for index, job in enumerate(jobs):
        try:
            orders.append(reader.order(index, job))
        except InputError as error:
            raise type(error)(f"{place(path, 'job', index, job.option('name'))}: {error}") from None
    return orders


class _JobFileReader:
    """Turns the tables of one job file into requests."""

    def __init__(self, folder: Path, boards: Sequence[BoardSpec]) -> None:
        self.writers: dict[str, int] = {}
        """The first job that writes each file."""
        self._folder = folder
        self._boards = boards
        self._kernels: dict[str, Kernel] = {}

    def written(self, job: _JobFileTable) -> set[str]:
        paths = [path for name in ("output", "wave") for path in self._paths(job.option(name))]
        return {realpath(path) for path in paths if not path.is_char_device()}

    def order(self, index: int, job: _JobFileTable) -> JobRequest:
        if job.input is not None and job.inputs is not None:
            raise InputError("give input or inputs, not both")
        inputs = self._paths(job.input or job.inputs)
        for file in [*map(realpath, inputs), *self.written(job)]:
            if (writer := self.writers.get(file, index)) != index:
                raise InputError(
                    f"[[job]] {writer + 1} writes {file}, and jobs do not wait for each other. "
                    "Use another file, or another batch"
                )
        options = job.model_dump(exclude_none=True, exclude={"kernel", "input", "inputs"})
        for key, value in options.items():
            is_table = _SPECS[key].shape == ValueShape.OR_TABLE and isinstance(value, dict)
            if _SPECS[key].kind in (FILE, FOLDER, EXPECTED) and not is_table:
                options[key] = self._located(value)
        for name, value in options.get("sidebands", {}).items():
            if isinstance(value, str) and not listed_numbers(value):
                options["sidebands"][name] = self._located(value)
        for name, value in options.get("buffers", {}).items():
            if value.lower().endswith(".npy"):
                options["buffers"][name] = self._located(value)
        settings = {key: options.pop(key) for key in KernelOptions.__annotations__ if key in options}
        return prepare_order(
            self._boards, self._kernel(job.kernel, settings), inputs, cast(JobOptions, options)
        )

    def _kernel(self, source: str | list[str], settings: dict[str, Any]) -> Kernel:
        key = repr((source, settings))
        if key not in self._kernels:
            self._kernels[key] = Kernel(self._source(source), **settings)
        return self._kernels[key]

    def _source(self, source: str | list[str]) -> Any:
        if isinstance(source, str) and source.isidentifier():
            if source in LIBRARY:
                return source
            if not exists(self._located(source)):  # noqa: PTH110 - Path's raises for an overlong name
                raise KernelError(f"{unknown_name('kernel', source, LIBRARY)}, or name a Verilog file")
        return self._located(source)

    def _paths(self, names: str | list[str] | dict[str, str] | None) -> list[Path]:
        listed = [names] if isinstance(names, str) else names.values() if isinstance(names, dict) else names
        return [self._located(name) for name in listed or ()]

    def _located(self, names: str | list[str] | dict[str, str]) -> Any:
        """The same shape, with each name taken from the folder of the file."""
        if isinstance(names, dict):
            return {stream: self._located(name) for stream, name in names.items()}
        if isinstance(names, list):
            return [self._located(name) for name in names]
        return self._folder / expanduser(names)  # noqa: PTH111 - Path's raises for a name such as ~x.npy
