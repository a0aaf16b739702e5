"""A job's result, however it was cut."""

import hashlib
import threading
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import lfilter

import dfe
from dfe.data import output_file
from dfe.schedule.policies.fair import FairSharePolicy

# Keeps the multiples of 2, or with `by_place` every second beat, and counts what it took.
SIEVE = """module sieve(input clk, input rst, input by_place, output reg [15:0] taken,
    input s_valid, input [7:0] s_data, output m_valid, output [7:0] m_data);
  always @(posedge clk) taken <= rst ? 0 : taken + s_valid;
  assign m_valid = s_valid && !(by_place ? taken[0] : s_data[0]);
  assign m_data = s_data;
endmodule
"""


@pytest.fixture(scope="module")
def manager():
    with dfe.Manager(3) as opened:
        yield opened


@pytest.fixture(scope="module")
def sieve(tmp_path_factory):
    path = tmp_path_factory.mktemp("sieve") / "sieve.v"
    path.write_text(SIEVE)
    return dfe.Kernel(path)


@pytest.mark.parametrize("chunk", [None, 3, 7, 64, 500, 10**6])
def test_fir_overlaps_by_itself_and_gives_the_result_of_one_run(manager, rng, chunk):
    x = rng.integers(-999, 999, 500, np.int16)
    result = manager.submit("fir", x, chunk=chunk).result()
    np.testing.assert_array_equal(result.data, lfilter(np.ones(8), 1, x).astype(np.int32), strict=True)
    assert [len(frame) for frame in result.frames()] == [
        len(x[n:][:chunk]) for n in range(0, 500, chunk or 500)
    ]


@pytest.mark.parametrize(("chunk", "overlap"), [(3, 3), (6, 0), (2, (9, 1))])
def test_fir_takes_any_overlap_that_gives_the_result_of_one_run(manager, chunk, overlap):
    result = manager.submit("fir", np.ones(6, np.int16), chunk=chunk, overlap=overlap).result()
    assert result.data.tolist() == [1, 2, 3, 4, 5, 6]


def test_rows_of_overlap_are_dropped_from_an_image(manager, rng):
    image = rng.integers(0, 40, (23, 17), np.uint8)
    result = manager.submit("sobel", image, chunk=5).result()
    np.testing.assert_array_equal(result.data, dfe.run("sobel", image).data, strict=True)
    assert len(result.frames()) == 23


def test_each_chunk_starts_from_reset(manager, rng):
    data = rng.bytes(1000)
    expected = [zlib.crc32(data[n : n + 300]) for n in range(0, 1000, 300)]
    assert manager.submit("crc32", data, chunk=300).result().data.tolist() == expected


def test_wide_outputs_keep_their_shape(manager, rng):
    rows = rng.integers(0, 256, (7, 10), np.uint8)
    data = manager.submit("sha256", rows, chunk=3, overlap=1).result().data
    assert data.shape == (7, 1, 32)
    assert data.tobytes() == b"".join(hashlib.sha256(row).digest() for row in rows)


def test_raw_bytes_with_a_ragged_end_survive_an_overlap(manager, rng):
    data = rng.bytes(4 * 25 + 3)
    assert manager.submit("loopback", data, chunk=10, overlap=2).result().data.tobytes() == data


def test_two_inputs_are_cut_alike_and_counters_are_summed(manager):
    a = np.arange(100, dtype=np.int32)
    result = manager.submit("add", a, a[::-1], chunk=25).result()
    assert result.data.tolist() == [99] * 100
    assert [stats.beats for stats in result.streams.values()] == [100] * 3
    assert result.cycles == 4 * dfe.run("add", a[:25], a[:25]).cycles


def test_count_is_cut_and_an_array_scalar_has_a_value_for_each_chunk(manager):
    job = manager.submit("montecarlo", count=25, chunk=10, scalars={"seed": np.array([5, 6, 7])})
    runs = [dfe.run("montecarlo", count=n, scalars={"seed": s}).data for n, s in [(10, 5), (10, 6), (5, 7)]]
    np.testing.assert_array_equal(job.result().data, np.concatenate(runs), strict=True)


def test_scalar_results_come_for_each_chunk(manager, sieve):
    result = manager.submit(sieve, range(25), chunk=10).result()
    assert (result.data.tolist(), result.ended) == (list(range(0, 25, 2)), "idle")
    assert result.scalars["taken"].tolist() == [10, 10, 5]
    assert manager.submit(sieve, range(25)).result().scalars == {"taken": 25}


def test_a_decimator_drops_its_share_of_the_overlap(manager, sieve):
    job = manager.submit(sieve, range(25), chunk=10, overlap=4, scalars={"by_place": 1})
    assert job.result().data.tolist() == list(range(0, 25, 2))


@pytest.mark.parametrize(("data", "overlap"), [([0, 2, 4, 6, 1, 3, 5, 8], 2), (range(8), 1)])
def test_overlap_is_an_error_if_output_is_not_proportional(manager, sieve, data, overlap):
    with pytest.raises(dfe.RunError, match="not proportional"):
        manager.submit(sieve, data, chunk=4, overlap=overlap).result()


@pytest.mark.parametrize("shape", [(0,), (0, 5), (4, 0)])
def test_empty_input_gives_what_one_run_does(manager, shape):
    x = np.zeros(shape, np.int16)
    job = manager.submit("sobel", x, chunk=3)
    np.testing.assert_array_equal(job.result().data, dfe.run("sobel", x).data, strict=True)
    assert job.progress == 1


def test_inputs_are_copied_at_submit(manager):
    x, gains = np.arange(4, dtype=np.int32), [1, 10]
    job = manager.submit("scale", x, chunk=2, scalars={"gain": gains})
    x[:], gains[0] = 0, 0
    assert job.result().data.tolist() == [0, 1, 20, 30]


def test_files_pass_through_in_flat_memory(manager, tmp_path):
    x = np.arange(4_000_000, dtype=np.int32).reshape(-1, 1000)
    np.save(tmp_path / "x.npy", x)
    manager.submit("loopback", [1]).result()
    tracemalloc.start()
    try:
        manager.submit("loopback", tmp_path / "x.npy", chunk=50, output=tmp_path / "y.npy").result()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x, strict=True)
    assert peak < x.nbytes / 3


def test_a_job_without_chunks_can_record_a_waveform(manager, tmp_path):
    assert manager.submit("loopback", [1, 2], wave=tmp_path / "w.vcd").result().data.tolist() == [1, 2]
    assert "s_axis_tdata" in (tmp_path / "w.vcd").read_text()


@pytest.mark.parametrize("clock", ["virtual", "wall"])
@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_slow_output_file_does_not_hold_up_the_manager(clock, is_cancelled, tmp_path, monkeypatch):
    def slowly(*arguments):
        has_begun.set()
        went_on.append(may_end.wait(20))
        write_text(*arguments)

    has_begun, may_end, went_on = threading.Event(), threading.Event(), []
    write_text, path = output_file.write_text, tmp_path / "out.csv"
    monkeypatch.setattr(output_file, "write_text", slowly)
    with dfe.Manager(2, clock=clock) as manager, ThreadPoolExecutor(1) as thread:
        slow = manager.submit("scale", range(8), scalars={"gain": 2}, chunk=2, output=path)
        thread.submit(manager.wait)
        assert has_begun.wait(120)
        other = manager.submit("scale", [5], scalars={"gain": 3})
        if clock == "wall":
            other.result()
        if is_cancelled:
            assert slow.cancel()
        may_end.set()
        assert other.result().data.tolist() == [15]
    assert went_on == [True]
    assert [file.read_text().split() for file in tmp_path.iterdir()] == (
        [] if is_cancelled else [[str(2 * n) for n in range(8)]]
    )


@pytest.mark.parametrize("clock", ["virtual", "wall"])
@pytest.mark.parametrize("chunk", [None, 2])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_cancel_succeeds_only_if_the_file_stays_as_it_was(clock, chunk, is_replaced, tmp_path, monkeypatch):
    def then_pause(*arguments):
        step(*arguments)
        has_paused.set()
        assert may_go_on.wait(60)

    has_paused, may_go_on, path = threading.Event(), threading.Event(), tmp_path / "out.csv"
    owner, name = (output_file._AtomicWriter, "commit") if is_replaced else (output_file, "write_text")
    step = getattr(owner, name)
    monkeypatch.setattr(owner, name, then_pause)
    path.write_text("old")
    with dfe.Manager(1, clock=clock) as manager, ThreadPoolExecutor(1) as thread:
        job = manager.submit("scale", range(4), scalars={"gain": 2}, chunk=chunk, output=path)
        waiting = thread.submit(manager.wait)
        assert has_paused.wait(120)
        was_cancelled = job.cancel()
        may_go_on.set()
        waiting.result()
        assert (was_cancelled, job.state) == ((False, "done") if is_replaced else (True, "cancelled"))
    assert path.read_text().split() == (["0", "2", "4", "6"] if is_replaced else ["old"])


@pytest.mark.parametrize("clock", ["virtual", "wall"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_closing_cancels_a_job_only_if_its_file_stays_as_it_was(clock, is_replaced, tmp_path, monkeypatch):
    def then_pause(*arguments):
        step(*arguments)
        has_paused.set()
        assert is_closing.wait(60)

    def cancel(gate):
        was_cancelled = real_cancel(gate)
        is_closing.set()
        return was_cancelled

    has_paused, is_closing, path = threading.Event(), threading.Event(), tmp_path / "out.csv"
    owner, name = (output_file._AtomicWriter, "commit") if is_replaced else (output_file, "write_text")
    step, real_cancel = getattr(owner, name), output_file.CommitGate.cancel
    monkeypatch.setattr(owner, name, then_pause)
    monkeypatch.setattr(output_file.CommitGate, "cancel", cancel)
    path.write_text("old")
    with dfe.Manager(1, clock=clock) as manager, ThreadPoolExecutor(1) as thread:
        job = manager.submit("scale", range(4), scalars={"gain": 2}, chunk=2, output=path)
        thread.submit(manager.wait)
        assert has_paused.wait(120)
        manager.close()
    expected = ("done", ["0", "2", "4", "6"]) if is_replaced else ("cancelled", ["old"])
    assert (job.state, path.read_text().split()) == expected


@pytest.mark.parametrize("chunk", [None, 2, 8])
@pytest.mark.parametrize("suffix", ["csv", "npy"])
def test_a_strict_job_that_is_refused_at_its_end_leaves_no_file(chunk, suffix, tmp_path):
    with dfe.Manager(1) as manager:
        options = {"chunk": chunk, "deadline": 0.5, "strict": True, "output": tmp_path / f"out.{suffix}"}
        with pytest.raises(dfe.RunError, match="is strict"):
            manager.submit("scale", range(8), scalars={"gain": 2}, **options).result()
    assert list(tmp_path.iterdir()) == []


class WithoutVerdicts(FairSharePolicy):
    """A user's own policy, under which a strict job is judged only at its end."""


@pytest.mark.parametrize("clock", ["virtual", "wall"])
@pytest.mark.parametrize("chunk", [None, 2, 8])
def test_a_strict_job_is_written_without_the_managers_lock(clock, chunk, tmp_path, monkeypatch):
    def probing(step):
        def probed(*arguments):
            thread.submit(manager._loop.boards).result(20)
            return step(*arguments)

        return probed

    for name in ("append", "finish"):
        monkeypatch.setattr(output_file.OutputFile, name, probing(getattr(output_file.OutputFile, name)))
    options = {"chunk": chunk, "deadline": 1000, "strict": True, "output": tmp_path / "out.npy"}
    with ThreadPoolExecutor(1) as thread, dfe.Manager(2, policy=WithoutVerdicts, clock=clock) as manager:
        job = manager.submit("scale", range(8), scalars={"gain": 2}, **options)
        job.result()
    assert (job.promised, np.load(options["output"]).tolist()) == (True, list(range(0, 16, 2)))


@pytest.mark.parametrize("chunk", [None, 2])
def test_a_strict_job_without_a_verdict_that_ends_late_leaves_the_old_file(chunk, tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    options = {"chunk": chunk, "deadline": 0.5, "strict": True, "output": path}
    with dfe.Manager(2, policy=WithoutVerdicts) as manager, pytest.raises(dfe.RunError, match="s late"):
        manager.submit("scale", range(8), scalars={"gain": 2}, **options).result()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
