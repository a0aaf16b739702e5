"""`map_partitions`: a kernel on the board that Spark assigns to each task."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from numbers import Number
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from dfe.board import Board, Result
from dfe.cluster import hosts
from dfe.cluster.extras import require
from dfe.cluster.portable_run import PortableRun
from dfe.cluster.spark.devices import RESOURCE, DiscoveredDevice
from dfe.cluster.spark.executor_boards import executor_devices, taking_turns
from dfe.errors import InputError
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import KernelLike
from dfe.transport import names_emulator
from dfe.transport.grants import granted

if TYPE_CHECKING:
    from pyspark import RDD
    from pyspark.resource import ResourceProfile


def map_partitions(
    kernel: KernelLike, rdd: "RDD[Any]", /, *, stream: str | None = None, **options: Unpack[RunOptions]
) -> "RDD[Any]":
    """Runs a kernel from reset on each record, and gives an array for each. It takes the keywords of `run`.

    A record is an array, a list or bytes, or a tuple with one of those for each input. A partition of
    numbers is one run, and gives numbers. `stream` is the output to return, by default the first.
    """
    require("spark", "pyspark")
    from pyspark import RDD

    if not isinstance(rdd, RDD):
        raise InputError(f"map_partitions takes an RDD, not a {type(rdd).__name__}. Use parallelize, or .rdd")
    portable, settings = PortableRun.of(kernel, stream, options), rdd.context.getConf()
    each = int(settings.get(f"spark.executor.resource.{RESOURCE}.amount", "0"))
    is_dynamic = settings.get("spark.dynamicAllocation.enabled", "").strip().lower() == "true"
    if not (each or (is_dynamic and settings.contains(f"spark.worker.resource.{RESOURCE}.amount"))):
        raise InputError(
            f"Spark's executors have no {RESOURCE} resource. "
            "Add the settings from: python -m dfe.cluster.spark setup"
        )
    mapped = rdd.mapPartitions(functools.partial(_run_partition, portable))
    # Under dynamic allocation a profile gets executors of its own. Those would wait for the boards of the
    # ordinary executors, which stay for as long as they have shuffle data, or are the minimum.
    if settings.contains(f"spark.task.resource.{RESOURCE}.amount") or (is_dynamic and each):
        return mapped
    pairs = tuple(sorted(settings.getAll()))
    return mapped.withResources(_profile(rdd.context.applicationId, pairs, is_dynamic))


@functools.cache
def _profile(application: str, pairs: tuple[tuple[str, str], ...], is_dynamic: bool) -> "ResourceProfile":
    """Asks for a board in this stage alone. A stage has one profile, however many kernels it runs."""
    from pyspark.resource import ExecutorResourceRequests, ResourceProfileBuilder, TaskResourceRequests

    settings, builder = dict(pairs), ResourceProfileBuilder()
    builder.require(
        TaskResourceRequests().cpus(int(settings.get("spark.task.cpus", 1))).resource(RESOURCE, 1)
    )
    # Spark then starts executors for each profile, so this one must describe them too.
    if is_dynamic:
        own = f"spark.executor.resource.{RESOURCE}"
        script, vendor = (settings.get(f"{own}.{key}", "") for key in ("discoveryScript", "vendor"))
        each = int(settings[f"spark.worker.resource.{RESOURCE}.amount"])
        executors = ExecutorResourceRequests().resource(RESOURCE, each, script, vendor)
        if cores := settings.get("spark.executor.cores"):
            executors.cores(int(cores))
        builder.require(executors)
    return builder.build


def _run_partition(portable: PortableRun, records: Iterable[Any]) -> Iterator[Any]:
    devices = _assigned() or executor_devices()
    if hosts.is_daemon(devices[0].address):
        with contextlib.closing(hosts.open_manager(devices[0].address)) as client:
            yield from _outputs(functools.partial(hosts.run_job, client), portable, records)
    elif names_emulator(devices[0].address):
        yield from _outputs(_emulated(devices[0]).run, portable, records)
    else:
        # One process at a time can have a real board, and the kernels before and after this one, like the
        # next task, may be in others. The board keeps its image meanwhile.
        records = list(records)
        with (
            taking_turns(devices) as device,
            granted([hosts.full_address(device.address, device.target)]),
            Board(device.address, device.target) as board,
        ):
            outputs = list(_outputs(board.run, portable, records))
        yield from outputs


def _outputs(run: Callable[..., Result], portable: PortableRun, records: Iterable[Any]) -> Iterator[Any]:
    def output(*inputs: object) -> Any:
        return portable.output_of(run(portable.kernel, *inputs, **portable.options))

    records = iter(records)
    for record in records:
        if isinstance(record, Number):
            yield from output(_joined([record, *records])).tolist()
        else:
            yield output(*record) if isinstance(record, tuple) else output(record)


def _joined(numbers: list[Any]) -> Any:
    """NumPy's own keep their dtype, and Python's follow the rules for a list."""
    return np.array(numbers) if isinstance(numbers[0], np.generic) else numbers


def _assigned() -> list[DiscoveredDevice]:
    """The board that Spark gave this task, if any."""
    from pyspark import TaskContext

    task = TaskContext.get()
    resource = task.resources().get(RESOURCE) if task else None
    return [DiscoveredDevice.of(resource.addresses[0])] if resource else []


@functools.cache
def _emulated(device: DiscoveredDevice) -> Board:
    """Stays loaded for as long as Spark keeps this Python worker."""
    return Board(device.address, device.target)
