"""What a Dask worker does with `--preload dfe.cluster.dask`."""

import asyncio
import contextlib
import pickle

import click
from distributed import Worker, get_worker

from dfe.cluster import hosts
from dfe.cluster.dask.placement import BoardResourcePlugin, offered
from dfe.errors import Error, InputError
from dfe.manager import Manager
from dfe.service.client.client import Client

_MANAGERS: dict[str, Manager | Client] = {}
"""By worker, since one process may hold several."""


def _checked(_: click.Context, __: click.Parameter, boards: str) -> str:
    """Dask only logs what goes wrong in the set-up itself, and starts the worker without boards."""
    try:
        hosts.tags_of(boards)
    except Error as error:
        raise click.BadParameter(str(error)) from None
    return boards


@click.command()
@click.option("--boards", default="1", callback=_checked, help=hosts.HELP)
async def dask_setup(worker: Worker, boards: str) -> None:
    """Runs before the worker reports to the scheduler, so tasks that wait for a board get it at once."""
    resources = offered(hosts.tags_of(boards))
    _MANAGERS[worker.id] = hosts.open_manager(boards)
    worker.state.total_resources.update(resources)
    worker.state.available_resources.update(resources)
    await worker.scheduler.register_scheduler_plugin(
        plugin=pickle.dumps(BoardResourcePlugin()), idempotent=True
    )


async def dask_teardown(worker: Worker) -> None:
    """Closes a worker's manager when that worker ends."""
    if manager := _MANAGERS.pop(worker.id, None):
        await asyncio.to_thread(manager.close)


def own_manager() -> Manager | Client:
    """The manager of the Dask worker that runs this task."""
    with contextlib.suppress(ValueError, KeyError):
        return _MANAGERS[get_worker().id]
    raise InputError(
        "this task ran where there are no boards. Make a distributed.Client before calling map_blocks, "
        "and start workers with: --preload dfe.cluster.dask --boards BOARDS"
    )
