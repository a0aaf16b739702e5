"""Reads a workflow in WfFormat 1.5, the JSON of WfCommons."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from dfe.errors import InputError

MAX_BYTES = 256 << 20
MAX_TASKS = 200_000
_T = TypeVar("_T")


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number, not true or false")
    return value


_Amount = Annotated[float, BeforeValidator(_not_a_flag)]
_Names = Annotated[list[str], BeforeValidator(lambda names: [] if names is None else names)]


class _WfModel(BaseModel):
    """An object of a WfFormat file."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, allow_inf_nan=False)


class _WfTask(_WfModel):
    """A task, with its links and files."""

    id: str
    name: str
    parents: _Names = []
    children: _Names = []
    input_files: _Names = []
    output_files: _Names = []


class _WfFile(_WfModel):
    """A file that tasks read or write."""

    id: str
    size_in_bytes: _Amount = Field(ge=0, le=1e18)


class _WfCommand(_WfModel):
    """The program that a task ran."""

    program: str | None = None


class _WfTaskRun(_WfModel):
    """How long a task ran, and on how many cores."""

    id: str
    runtime_in_seconds: _Amount = Field(ge=0, le=1e9)
    core_count: _Amount | None = Field(None, ge=1, le=1e6)
    command: _WfCommand | None = None


class _WfSpecification(_WfModel):
    """A workflow's tasks and files."""

    tasks: list[_WfTask] = Field(min_length=1, max_length=MAX_TASKS)
    files: list[_WfFile] | None = None


class _WfExecution(_WfModel):
    """A recorded run of a workflow."""

    tasks: list[_WfTaskRun]


class _WfBody(_WfModel):
    """A workflow, with its recorded run."""

    specification: _WfSpecification
    execution: _WfExecution


class _WfDocument(_WfModel):
    """A whole file of version 1.5."""

    workflow: _WfBody


class _WfFlatBody(_WfModel):
    """A workflow of an earlier version, which lists its tasks directly."""

    tasks: object = None
    jobs: object = None


class _WfVersionProbe(_WfModel):
    """What tells the version of a file that is not valid 1.5."""

    schema_version: str | None = None
    workflow: _WfFlatBody


@dataclass(frozen=True)
class RecordedTask:
    """One task of a workflow file."""

    id: str
    kind: str
    core_s: float
    """On one core, where a task that was recorded on several takes as many times as long."""
    parents: list[str]
    reads: list[str]
    writes: list[str]


@dataclass(frozen=True)
class Workflow:
    """The tasks of a workflow file, and the sizes of its files."""

    tasks: list[RecordedTask]
    """Parents first."""
    sizes: dict[str, float]


def read_workflow(path: Path) -> Workflow:
    """A workflow file's tasks and files, checked in full."""
    body = _parsed(path).workflow
    listed, tasks = body.specification.tasks, {task.id: task for task in body.specification.tasks}
    runs = _agreed(path, "runs under execution", ((run.id, run) for run in body.execution.tasks))
    sizes = _agreed(path, "files", ((f.id, f.size_in_bytes) for f in body.specification.files or ()))
    if len(tasks) < len(listed):
        twice = Counter(task.id for task in listed).most_common(1)[0][0]
        raise InputError(f"{path}: several tasks have the id {twice!r:.200}. Give each its own")
    parents = {task.id: dict.fromkeys(task.parents) for task in listed}
    for task in listed:
        for other in (other for other in (*task.parents, *task.children) if other not in tasks):
            raise InputError(f"{path}: task {task.id!r:.200} names {other!r:.200}, and there is no such task")
        for file in (file for file in (*task.input_files, *task.output_files) if file not in sizes):
            raise InputError(
                f"{path}: task {task.id!r:.200} uses the file {file!r:.200}, which has no entry in files"
            )
        if task.id not in runs:
            raise InputError(f"{path}: task {task.id!r:.200} has no runtimeInSeconds under execution")
        for child in task.children:
            parents[child][task.id] = None
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError(
            f"{path}: these tasks form a cycle: {' -> '.join(map(repr, error.args[1])):.500}"
        ) from None
    recorded = [
        RecordedTask(
            task.id,
            _kind(task, runs[task.id]),
            runs[task.id].runtime_in_seconds * (runs[task.id].core_count or 1),
            list(parents[task.id]),
            list(dict.fromkeys(task.input_files)),
            list(dict.fromkeys(task.output_files)),
        )
        for task in map(tasks.__getitem__, order)
    ]
    return Workflow(recorded, sizes)


def _agreed(path: Path, what: str, entries: Iterable[tuple[str, _T]]) -> dict[str, _T]:
    """An entry may be repeated, so long as it says the same."""
    found: dict[str, _T] = {}
    for name, entry in entries:
        if found.setdefault(name, entry) != entry:
            raise InputError(f"{path}: several {what} have the id {name!r:.200}, and they differ. Keep one")
    return found


def _parsed(path: Path) -> _WfDocument:
    try:
        saved = bytearray()
        with path.open("rb") as file:
            # One read of the limit would reserve that much, however short the file.
            while len(saved) <= MAX_BYTES and (block := file.read(1 << 20)):
                saved += block
        if len(saved) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB")
        text = saved.decode(json.detect_encoding(saved))
        return _WfDocument.model_validate_json(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8 or UTF-16. Unpack it, or save it as UTF-8") from None
    except ValidationError as error:
        _refuse_other_version(path, text)
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) + ": " * bool(first["loc"])
        raise InputError(f"{path} is not a workflow in WfFormat 1.5: {place}{first['msg']}") from None


def _refuse_other_version(path: Path, text: str) -> None:
    """Older versions have another layout, and up to 1.3 sizes in other units."""
    try:
        outline = _WfVersionProbe.model_validate_json(text)
    except ValidationError:
        return
    is_flat = outline.workflow.tasks is not None or outline.workflow.jobs is not None
    version = outline.schema_version or "1.5"
    if version != "1.5" or is_flat:
        named = f"WfFormat {version:.20}" if version != "1.5" else "the layout of WfFormat 1.4 or older"
        raise InputError(
            f"{path} is in {named}, and only 1.5 is read. Convert an older file with "
            "tools/wfcommons-migrate-instance.py, from the repository wfcommons/WfFormat"
        )


def _kind(task: _WfTask, run: _WfTaskRun) -> str:
    """Pegasus records a program, and numbers its names. Nextflow records a script, and names its step."""
    if run.command and run.command.program and re.fullmatch(r"\S+", run.command.program):
        return run.command.program
    return re.sub(r"_(ID)?\d+$", "", task.name)
