"""A direct run gives what the shell gives, or leaves the run to it."""

import threading
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.board.direct_run import NO_SHORTCUTS, DirectRun
from dfe.library import LIBRARY
from tests.support.random_kernels import library_case, outcome, random_case

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.RunWarning")]
CLOCKING = Path(__file__).with_name("kernels") / "clocking.sv"


@pytest.fixture(autouse=True)
def tried(monkeypatch):
    """For each direct run, whether it gave a result."""
    outcomes, result = [], DirectRun.result

    def noted(run):
        outcomes.append(False)
        outcomes[-1] = (given := result(run)) is not None
        return given

    monkeypatch.delenv(NO_SHORTCUTS, raising=False)
    monkeypatch.setattr(DirectRun, "result", noted)
    return outcomes


def whole(result):
    frames = {name: list(map(len, result.frames(name))) for name in result.outputs}
    sidebands = {name: values.tolist() for name, values in result.sidebands.items()}
    return *outcome(result), result.pulses, frames, sidebands, result.link_is_limit


def assert_as_shell(board, kernel, inputs, options):
    assert whole(dfe.run(kernel, *inputs, **options)) == whole(
        board.submit(kernel, *inputs, **options).result()
    )


@pytest.mark.parametrize("first", [0, 4, 8])
def test_random_kernels_of_every_handshake(first, tmp_path, tried):
    cases = [random_case(seed, tmp_path) for seed in range(first, first + 4)]
    with dfe.Board() as board:
        board.load(*(case.kernel for case in cases))
        for kernel, inputs, options in cases:
            assert_as_shell(board, kernel, inputs, options | {"stall": 0})
            assert_as_shell(board, kernel, inputs, {"count": 77})
    # A falling edge could change a result after a count.
    are_rising = ["negedge" not in case.kernel.spec.files[0].read_text() for case in cases]
    pairs = zip(cases, are_rising, strict=True)
    assert tried == [one for case, is_rising in pairs for one in (is_rising or bool(case.inputs), is_rising)]


@pytest.mark.parametrize("name", LIBRARY)
def test_library_kernels(name, tried):
    kernel, inputs, options = library_case(name)
    with dfe.Board() as board:
        assert_as_shell(board, kernel, inputs, options | {"stall": 0})
    assert tried == [True]


@pytest.mark.parametrize("top", ["falling", "latches", "derived", "gated", "asynchronous", "flags"])
def test_falling_edges_latches_derived_clocks_and_results(top, tried):
    kernel, rng = dfe.Kernel(CLOCKING, top=top), np.random.default_rng(0)
    shapes = [(1,), (40,), (50, 1), (7, 8), (300_000,), (30_000, 11)]
    with dfe.Board() as board:
        for shape in shapes:
            x, scalars = rng.integers(0, 256, shape, np.uint8) | 8, {"period": int(rng.integers(0, 5))}
            assert_as_shell(board, kernel, [x], {"lanes": {"s": 3, "m": 3}, "scalars": scalars})
        x = rng.integers(0, 1 << 24, 500, np.uint32)
        for count in (1, 2, 64, 100):
            assert_as_shell(board, kernel, [x], {"count": count, "scalars": {"period": 3}})
    assert tried == [top != "latches"] * (len(shapes) + 4)


@pytest.mark.parametrize(("top", "cycles"), [("two_latches", 4), ("multiplexed", 3)])
def test_an_output_that_follows_the_clock_is_taken_as_it_was_before_the_edge(top, cycles):
    result = dfe.run(dfe.Kernel(CLOCKING, top=top), [1, 2, 3])
    assert (result.data.tolist(), result.cycles) == ([1, 2, 3], cycles)


def test_what_a_kernel_does_just_after_its_end_is_as_in_the_shell():
    kernel = dfe.Kernel(CLOCKING, top="late")
    assert dfe.run(kernel, [1, 2, 3, 100], count=3, scalars={"error_at": 0}).scalars == {"total": 6}
    with pytest.raises(dfe.RunError, match="late"):
        dfe.run(kernel, [1, 2, 3], scalars={"error_at": 400})


def test_what_is_unusual_is_left_to_the_shell(tried, tmp_path):
    kernel, x = dfe.Kernel(CLOCKING, top="unusual"), np.arange(10, dtype=np.uint16)
    with dfe.Board() as board:
        for fault in (0, 2, 3, 5):
            assert_as_shell(board, kernel, [x], {"scalars": {"fault": fault}})
    for fault, problem in [(1, "hangs"), (4, "hole"), (6, "seven")]:
        with pytest.raises(dfe.RunError, match=problem):
            dfe.run(kernel, x, scalars={"fault": fault}, output=tmp_path / "y.npy")
    with pytest.raises(dfe.RunError, match="short of its count"):
        dfe.run(kernel, x, scalars={"fault": 0}, count=11)
    assert tried == [True] + [False] * 7
    assert not list(tmp_path.iterdir())


def test_a_kernel_that_prints_does_so_once(capfd):
    dfe.run(dfe.Kernel(CLOCKING, top="prints"), [5, 6], scalars={"period": 0})
    assert [line for line in capfd.readouterr().err.splitlines() if "took" in line] == ["took 5", "took 6"]


def test_an_open_board_runs_directly_only_what_is_long_and_alone(tried, monkeypatch):
    x = np.arange(1 << 20, dtype=np.uint32)
    with dfe.Board() as board:
        board.load("loopback", "loopback")
        board.run("loopback", x[:-1])
        with board.stream("loopback"):
            board.run("loopback", x)
        assert tried == []
        assert np.array_equal(board.run("loopback", x).data, x)
    monkeypatch.setenv(NO_SHORTCUTS, "1")
    dfe.run("loopback", x[:9])
    assert tried == [True]


def test_closing_the_board_ends_a_direct_run(tried):
    def close_once_begun():
        while not tried:
            threading.Event().wait(0.01)
        board.close()

    board, closer = dfe.Board(), threading.Thread(target=close_once_begun)
    closer.start()
    with pytest.raises(dfe.BoardError, match="was closed"):
        board.run("montecarlo", count=1 << 30)
    closer.join()
