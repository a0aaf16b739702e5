"""Dask, Spark and MPI on the boards of a daemon."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pyspark
import pytest

import dfe
from dfe.cluster.dask import map_blocks
from dfe.cluster.portable_run import PortableRun
from dfe.cluster.spark import partitions, setup
from tests.support.dask_cluster import Cluster
from tests.system.test_cluster_mpi import RANKS, mpiexec

pytestmark = pytest.mark.slow

DFE = Path(sys.executable).with_name("dfe")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    (folder / "lab.toml").write_text('[[board]]\naddress = "emu"\n' * 3 + 'tags = "last"\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        patch.delenv("DFE_TOKEN", raising=False)
        command = [DFE, "serve", folder / "lab.toml", "--port", "0", "--state", folder / "state"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
            try:
                url = daemon.stdout.readline().strip()
                assert url.startswith("http://127.0.0.1:")
                patch.setenv("DFE_SERVER", url)
                yield url
            finally:
                daemon.terminate()


def test_ranks_drive_the_boards_of_a_lease(url):
    mpiexec(3, RANKS, "leased", under=[DFE, "lease", "--boards", "3", "--"])


def test_a_dask_worker_offers_its_daemons_boards_and_leaves_no_results_there(url, tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.add(worker="daemon")
        assert cluster.by_name()["worker"]["resources"] == {"fpga": 3, "fpga:last": 1}
        scaled = map_blocks("scale", da.arange(900, chunks=300, dtype="i4"), scalars={"gain": 2}, tags="last")
        assert scaled.compute().tolist() == list(range(0, 1800, 2))
    assert dfe.connect().boards[2].kernels == ["scale"]
    assert b"scale" not in subprocess.check_output([DFE, "jobs", "--json"])


def test_a_spark_task_with_an_address_of_the_daemons_runs_there(url, tmp_path, monkeypatch):
    """The test stands in for the executor."""
    setup(url, tmp_path)
    addresses = json.loads(subprocess.check_output([tmp_path / "spark-discover"]))["addresses"]
    assert len(set(addresses)) == 3
    resources = {"fpga": pyspark.resource.ResourceInformation("fpga", addresses[1:2])}
    monkeypatch.setattr(pyspark.TaskContext, "get", lambda: SimpleNamespace(resources=lambda: resources))
    (total,) = partitions._run_partition(PortableRun.of("add", None, {}), [(np.int32([1, 2]), [30, 40])])
    assert total.tolist() == [31, 42]
