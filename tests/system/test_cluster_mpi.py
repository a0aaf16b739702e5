"""A board for each rank under `mpiexec`, against MPICH. What the ranks do is in `*_ranks.py`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.networks import ETHERNET
from tests.support.wires import QUICK, image_of, virtual
from tests.system.test_mpi import ENVIRONMENT

pytestmark = pytest.mark.slow

RANKS = Path(__file__).with_name("cluster_ranks.py")
SOLVER_RANKS = Path(__file__).with_name("solver_ranks.py")
EXAMPLES = Path(__file__).parents[2] / "examples/cluster"


def mpiexec(size, *program, under=(), environment=os.environ, is_ok=True):
    launch = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork", "-hosts", "localhost"]
    command = [*under, *launch, "-n", str(size), sys.executable, "-m", "mpi4py", *program]
    environment = {**environment, **ENVIRONMENT, "MPIEXEC_TIMEOUT": "400"}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (ended.returncode == 0) == is_ok, ended.stdout + ended.stderr
    return ended


def test_every_method_equals_mpi():
    mpiexec(3, RANKS, "everything")


def test_all_dtypes_and_requests_and_objects_equal_mpi_and_a_solver_runs_unchanged():
    mpiexec(3, SOLVER_RANKS, "dtypes", "same_bits", "requests", "request_mistakes", "objects", "solver")


def test_split_communicators_equal_mpi():
    mpiexec(4, SOLVER_RANKS, "splits", "split_mistakes")


def test_mpi_carries_no_payload_and_the_cycles_are_those_of_a_ring():
    mpiexec(2, RANKS, "payload")


def test_an_error_on_one_rank_ends_the_call_on_all_and_the_next_call_works():
    mpiexec(3, RANKS, "mistakes")


def test_a_rank_runs_kernels_on_its_own_board_and_feeds_them_to_collectives():
    mpiexec(3, RANKS, "kernels")


def test_an_uncaught_exception_on_one_rank_ends_the_job():
    assert "a mistake of the user's" in mpiexec(2, RANKS, "crash", is_ok=False).stderr


def test_each_rank_drives_a_board_behind_its_own_serial_port():
    with virtual(image_of(QUICK, edges=True, collective="int"), count=2) as boards:
        mpiexec(2, RANKS, "some", *(board.address for board in boards))


def test_each_rank_drives_a_board_on_ethernet():
    with virtual(image_of(ETHERNET, edges=True, collective="int"), count=2) as boards:
        mpiexec(2, RANKS, "some", *(board.address for board in boards))


def test_ranks_on_ethernet_send_blocks_straight_through_the_switch():
    with virtual(image_of(ETHERNET, edges=True, collective="int"), count=3) as boards:
        mpiexec(3, RANKS, "switched", *(board.address for board in boards))


def test_the_solver_example_runs():
    assert mpiexec(1, EXAMPLES / "mpi_cg.py").stdout.startswith("peak 0.970588 after 4 iterations")


def test_the_example_averages_on_one_board_and_on_four():
    assert mpiexec(1, EXAMPLES / "mpi_mean.py").stdout.startswith("mean 0.0 over 1 boards")
    ended = mpiexec(4, EXAMPLES / "mpi_mean.py")
    assert ended.stdout.startswith("mean 1.5 over 4 boards")
    assert not ended.stderr
