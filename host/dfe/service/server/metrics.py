"""The daemon's figures, for Prometheus. No label holds a user's text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily as Total
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from dfe.manager.core.live_state import BoardState
from dfe.service.server.daemon import Daemon


def metrics_of(daemon: Daemon) -> bytes:
    """A daemon's figures, in the text format of Prometheus."""
    return generate_latest(_MetricsCollector(daemon))


class _MetricsCollector(Collector):
    """Reads a daemon's figures when Prometheus asks for them."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    def collect(self) -> Iterator[Metric]:
        daemon, jobs = self._daemon, self._daemon.jobs
        boards = Counter[str](board.state for board in daemon.loop.boards())
        states = [state for state in get_args(BoardState) if state != "removed"]
        yield _by(Gauge("dfe_boards", "Boards", labels=["state"]), states, boards)
        yield _by(
            Gauge("dfe_jobs", "Unfinished jobs", labels=["state"]), ["queued", "running"], jobs.states()
        )
        endings = ["done", "failed", "cancelled"]
        yield _by(Total("dfe_jobs_ended", "Jobs that have ended", labels=["state"]), endings, jobs.endings)
        yield _by(
            Total("dfe_goals", "Goals of ended jobs", labels=["outcome"]), ["met", "missed"], jobs.goals
        )
        yield Total("dfe_reloads", "Loads of a board", daemon.loop.reloads)
        yield Gauge("dfe_leases", "Leases that wait or are held", len(daemon.leases.all()))
        yield Gauge("dfe_disk_free_bytes", "Room for the daemon's state", daemon.database.free_bytes)
        yield from PROCESS_COLLECTOR.collect()


def _by(family: Gauge | Total, labels: Iterable[str], counts: Mapping[str, int]) -> Metric:
    for label in labels:
        family.add_metric([label], counts[label])
    return family
