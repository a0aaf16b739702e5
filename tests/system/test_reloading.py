"""No run on a real board sees an earlier one. The boards are virtual, and a load restarts their models."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cachetools import LRUCache

import dfe
from dfe.bitstream import BitstreamFile
from dfe.image import Image, find_target
from dfe.kernel import unseal
from dfe.runtime.connection import BoardConnection
from dfe.runtime.preparation import prepare_run
from dfe.runtime.run_session import RunSession
from dfe.transport import loader, open_transport
from dfe.transport.emulated import design_of
from dfe_emu import cache
from dfe_emu.build import build
from tests.support.daemons import Served, until
from tests.support.wires import QUICK, virtual
from tests.system.test_daemon_wipes import DELAY, PROBE, SECRET, delayed, serving

pytestmark = pytest.mark.slow

KERNELS = Path(__file__).with_name("kernels")
TOTAL = dfe.Kernel(KERNELS / "leftovers.sv", top="total")
TIDY = dfe.Kernel(KERNELS / "subtle_leftovers.sv", top="tidy")
X, SUMS = [1, 2, 3], [1, 3, 6]


@pytest.fixture
def holding(tmp_path, monkeypatch, usb):
    """Makes a board that holds some kernels. In place of synthesis and JTAG, a load starts their model."""
    built, loads = [], []

    def synthesize(image, *_):
        built.append(image)
        return SimpleNamespace(bitstream=BitstreamFile(tmp_path / "image.bin", image.hash, "quick"))

    def make(*kernels, **options):
        (board,) = stack.enter_context(virtual(Image(find_target(QUICK), kernels, **options)))

        def load(*_):
            loads.append(design := design_of(built[-1]))
            board._changes.put((build(design), design, board.net_address))
            until(board._changes.empty)

        monkeypatch.setattr(loader, "run", load)
        return SimpleNamespace(address=f"{board.address}&xvc=1", without_cable=board.address, loads=loads)

    for module in ("real", "serial"):
        monkeypatch.setattr(f"dfe.transport.{module}.build", synthesize)
    monkeypatch.setattr(loader, "program", lambda: loader.PROGRAM)
    with contextlib.ExitStack() as stack:
        yield make


def test_a_virtual_board_keeps_state_as_silicon_does(holding):
    with contextlib.closing(open_transport(holding(TOTAL).address)) as transport:
        connection, results = BoardConnection("0", transport), []
        connection.load(Image(transport.target, (TOTAL,)))
        for _ in range(2):
            run = connection.open(RunSession, prepare_run(TOTAL, [X], {}, copy=False))
            while not run.is_over:
                connection.exchange()
            results.append(run.result.data.tolist())
    assert results == [SUMS, [7, 9, 12]]


def test_runs_streams_and_later_programs_all_start_from_power_up(holding):
    real = holding(TOTAL)
    with dfe.Board(real.address) as board:
        futures = [board.submit(TOTAL, X) for _ in range(2)]
        assert [future.result().data.tolist() for future in futures] == [SUMS, SUMS]
        with board.stream(TOTAL) as stream:
            stream.write(X)
            assert stream.read(3).tolist() == SUMS
    assert dfe.run(TOTAL, X, board=real.address).data.tolist() == SUMS
    assert len(real.loads) == 3


def test_a_load_serves_one_run_in_each_slot_and_spares_the_runs_beside_it(holding):
    real, long = holding(TIDY), np.arange(5000, dtype=np.uint32)
    with dfe.Board(real.address) as board:
        board.load(TOTAL, TOTAL, "loopback")
        beside = board.submit("loopback", long)
        assert [board.run(TOTAL, X).data.tolist() for _ in range(4)] == [SUMS] * 4
        assert np.array_equal(beside.result().data, long)
        assert len(real.loads) == 2
        with board.stream("loopback") as stream:
            with pytest.raises(dfe.InputError, match=r"total needs the board loaded again.*close it first"):
                board.run(TOTAL, X)
            stream.write(X)
            assert stream.read(3).tolist() == X
        assert board.run(TOTAL, X).data.tolist() == SUMS


def test_a_kernel_that_resets_what_it_uses_is_never_loaded_again(holding):
    real = holding(TIDY)
    for address in (real.address, real.without_cable):
        assert dfe.run(TIDY, X, board=address).data.tolist() == [100, 201, 302]
    with dfe.Manager([real.address]) as manager:
        assert manager.submit(TIDY, X * 3, chunk=3).result().data.tolist() == [100, 201, 302] * 3
    assert not real.loads


def test_a_board_that_cannot_be_loaded_refuses_a_second_run_and_still_runs_others(holding):
    real, refusal = holding(TOTAL, TIDY), r"total could see what an earlier run left.*reset clear"
    with dfe.Board(real.without_cable) as board:
        board.load(TOTAL, TIDY)
        board.run(TIDY, X)
    with dfe.Board(real.without_cable) as board:
        board.load(TOTAL, TIDY)
        assert board.run(TOTAL, X).data.tolist() == SUMS
    with dfe.Board(real.without_cable) as board:
        board.load(TOTAL, TIDY)
        with pytest.raises(dfe.RunError, match=refusal):
            board.run(TOTAL, X)
        assert board.run(TIDY, X).data.tolist() == [100, 201, 302]
    with dfe.Manager([holding(TOTAL).without_cable]) as manager, pytest.raises(dfe.RunError, match=refusal):
        manager.submit(TOTAL, X * 2, chunk=3).result()


def test_a_stream_that_may_read_what_was_left_gets_a_load_or_is_refused_unless_it_is_trusted(holding):
    kernel = dfe.Kernel(KERNELS / "subtle_leftovers.sv", top="by_command")

    def streamed(address, words, **options):
        with dfe.Board(address) as board, board.stream(kernel, **options) as stream:
            stream.write(words)
            return stream.read(len(words)).tolist()

    real = holding(kernel)
    assert streamed(real.address, [0xDECADE, 1]) == [0xDECADE, 1]
    with pytest.raises(dfe.RunError, match="trust_reset=True"):
        streamed(real.without_cable, [0xC0FFEE])
    assert streamed(real.without_cable, X, trust_reset=True) == X
    assert (streamed(real.address, [0xC0FFEE]), len(real.loads)) == ([0], 1)


def test_each_chunk_and_task_starts_from_power_up(holding):
    real, graph = holding(TIDY), dfe.Graph()
    tasks = [graph.task(TOTAL, X, device="board") for _ in range(2)]
    with dfe.Manager([real.address]) as manager:
        assert manager.submit(TOTAL, X * 3, chunk=3).result().data.tolist() == SUMS * 3
        assert len(real.loads) == 3
        results = manager.submit(graph).result()
        assert [results[task].data.tolist() for task in tasks] == [SUMS, SUMS]


def test_tasks_that_stream_to_each_other_start_from_power_up(holding):
    x, real = np.arange(3000, dtype=np.uint32), holding(TIDY)
    for _ in range(2):
        # A manager that has timed a task may plan the next graph in another way.
        with dfe.Manager([real.address]) as manager:
            graph = dfe.Graph()
            last = graph.task(TOTAL, graph.task(TOTAL, x, device="board"), device="board")
            assert np.array_equal(manager.submit(graph).result()[last].data, x.cumsum().cumsum() % 2**32)
    assert [design.label for design in real.loads] == ["total + dfe_fork + total"] * 2


def test_each_stage_of_a_ring_starts_from_power_up(holding):
    real = holding(TIDY)
    with dfe.Ring([real.address]) as ring:
        for _ in range(2):
            first = ring.stage(0, "loopback", X)
            assert ring.run(ring.stage(0, TOTAL, first)).data.tolist() == SUMS
    assert len(real.loads) == 2


def test_a_job_on_a_daemon_does_not_see_its_users_last_and_its_trial_is_private(
    holding, tmp_path, monkeypatch
):
    monkeypatch.setattr("dfe.runtime.experiments.stale_state._verdicts", LRUCache(1))
    real = holding(unseal(DELAY.sealed))
    with serving(real.address, tmp_path) as daemon:
        assert [delayed(daemon, "dsp", x) for x in (SECRET, PROBE)] == [[0] * 8] * 2
        assert list(cache.private_root(str(tmp_path / "state")).glob("*/netlists/*/kernel.v"))


def test_a_leased_board_that_cannot_be_loaded_refuses_rather_than_give_leftovers(holding, tmp_path):
    def run_twice(ring):
        for _ in range(2):
            assert ring.run(ring.stage(0, TOTAL, X)).data.tolist() == SUMS

    real = holding(unseal(TOTAL.sealed), edges=True)
    (lab := tmp_path / "lab.toml").write_text(f'version = 1\n[[board]]\naddress = "{real.without_cable}"\n')
    with (
        Served(tmp_path, lab) as served,
        served.connect().lease() as ring,
        pytest.raises(dfe.RunError, match="total could see what an earlier run left"),
    ):
        run_twice(ring)
