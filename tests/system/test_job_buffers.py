"""`buffers` in the jobs of managers and daemons, and `Buffer`s on leased boards."""

import contextlib
import gc
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.manager.board_spec import BoardSpec
from tests.support.daemons import Served, until

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::dfe.RunWarning")]

EXAMPLES = Path(__file__).parents[2] / "examples"
TALLY, REVERSE, WEIGH = (
    EXAMPLES / "tally.sv",
    EXAMPLES / "reverse.sv",
    Path(__file__).parent / "kernels/weigh.sv",
)
X = np.random.default_rng(2).integers(0, 8, 50, np.uint16)
COUNTS = np.arange(8, dtype=np.uint32) * 100
TALLIES = [COUNTS + np.bincount(X[start : start + 20], minlength=8) for start in (0, 20, 40)]
A = np.arange(1, 6, dtype=np.int32)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--boards", 1) as daemon:
        yield daemon


@pytest.fixture(params=["manager", "daemon"])
def pool(request):
    with (
        dfe.Manager(2) if request.param == "manager" else request.getfixturevalue("served").connect() as pool
    ):
        yield pool


def reversals(pool, lengths, **options):
    buffers = {"src": A, "dst": np.full(5, -1, np.int32)}
    return pool.submit(REVERSE, buffers=buffers, scalars={"n": lengths}, until="done", chunk=1, **options)


def test_each_chunk_starts_from_the_hosts_values_and_returns_its_own(pool):
    counts = COUNTS.copy()
    job = pool.submit(TALLY, X, buffers={"counts": counts}, chunk=20)
    counts[:] = 0
    assert np.array_equal(job.result().buffers["counts"], TALLIES)
    whole = pool.submit(TALLY, X, buffers={"counts": COUNTS}).result()
    assert np.array_equal(whole.buffers["counts"], COUNTS + np.bincount(X))


def test_a_buffer_that_a_chunk_leaves_alone_comes_back_as_it_was_given(pool, tmp_path):
    expected = [[-1] * 5, [2, 1, -1, -1, -1], [-1] * 5, [5, 4, 3, 2, 1], [-1] * 5]
    result = reversals(pool, [0, 2, 0, 5, 0]).result()
    assert result.buffers["dst"].tolist() == expected
    assert result.buffers["src"].tolist() == [A.tolist()] * 5
    assert result.buffers["src"].strides[0] == 0
    reversals(pool, [0, 2, 0, 5, 0], output=tmp_path / "y.npy").result()
    assert np.load(tmp_path / "y.dst.npy").tolist() == expected
    assert np.load(tmp_path / "y.src.npy").tolist() == [A.tolist()] * 5


def test_one_array_under_two_names_is_two_buffers_in_each_chunk(pool):
    job = pool.submit(REVERSE, buffers={"src": A, "dst": A}, scalars={"n": [2, 4]}, until="done", chunk=1)
    assert job.result().buffers["src"].tolist() == [A.tolist()] * 2
    assert job.result().buffers["dst"].tolist() == [[2, 1, 3, 4, 5], [4, 3, 2, 1, 5]]


def test_a_whole_input_and_a_halo_reach_every_pool(pool):
    w, x = np.arange(16, dtype=np.int8), np.arange(160).astype(np.int8).reshape(10, 16)
    result = pool.submit(WEIGH, dfe.Whole(w), x, chunk=3, overlap=(1, 2)).result()
    assert np.array_equal(result.data, x.astype(int) @ w[:, None])


def test_a_stream_takes_buffers(pool):
    with pool.stream(TALLY, buffers={"counts": COUNTS}) as stream:
        stream.write([3, 3])
        assert stream.read(2).tolist() == [301, 302]
        assert stream.finish().buffers["counts"][3] == 302


def test_a_leased_board_holds_buffers_until_the_lease_ends(pool):
    with pool.lease() as ring:
        board = ring.board(0)
        counts = board.buffer(COUNTS)
        for _ in range(2):
            board.run(TALLY, X, buffers={"counts": counts})
            assert ring.run(ring.stage(0, "loopback", [1, 2])).data.tolist() == [1, 2]
        assert np.array_equal(counts.read(), COUNTS + 2 * np.bincount(X))
    with pytest.raises(dfe.InputError, match="closed"):
        counts.read()
    with pool.lease() as ring:
        assert not ring.board(0).buffer(256 << 20, np.uint8).dtype.names


def test_a_finished_job_lets_go_of_its_buffers():
    with dfe.Manager(1) as manager:
        jobs = [
            manager.submit(TALLY, X, buffers={"counts": COUNTS}, chunk=20),
            manager.submit(TALLY, X, buffers={"counts": COUNTS}),
            manager.submit(TALLY, [9], buffers={"counts": COUNTS}, chunk=20),
        ]
        held = [weakref.ref(job._record.order.work.request.used_buffers[0].array) for job in jobs]
        manager.wait()
        assert [job.state for job in jobs] == ["done", "done", "failed"]
        gc.collect()
        assert [array() is None for array in held] == [True] * 3


def test_a_job_goes_only_to_boards_with_enough_memory():
    def board(memory):
        return replace(spec := BoardSpec.at("emu"), resources=spec.resources._replace(memory=memory))

    with dfe.Manager([board(0), board(1024), board(16)]) as manager:
        job = manager.submit(TALLY, X, buffers={"counts": COUNTS}, chunk=20)
        assert np.array_equal(job.result().buffers["counts"], TALLIES)
        assert list(job.boards) == [1]
        with pytest.raises(dfe.InputError, match=r"needs 4,096 bytes of memory.* more than 1,024"):
            manager.submit(TALLY, X, buffers={"counts": np.zeros(1024, np.uint32)})


def test_a_restart_loses_no_job_with_buffers(served):
    client = served.connect()
    done = client.submit(TALLY, X, buffers={"counts": COUNTS}, chunk=20)
    done.result()
    x, counts = np.tile(X, 600), np.resize(COUNTS, 20_000)
    begun = client.submit(TALLY, x, buffers={"counts": counts}, chunk=1000)
    waiting = reversals(client, [0, 5], at=client.now + 2)
    until(lambda: begun.progress)
    served.restart()
    assert np.array_equal(client.job(done.id).result().buffers["counts"], TALLIES)
    assert np.array_equal(
        begun.result().buffers["counts"], [counts + np.bincount(x[:1000], minlength=20_000)] * 30
    )
    assert waiting.result().buffers["dst"].tolist() == [[-1] * 5, [5, 4, 3, 2, 1]]


def test_no_user_gets_anothers_memory(served):
    """A lease may send any packet, so it reads the memory with no buffer of its own there."""
    secret = np.full(1024, 0x5EC2E7, np.uint32)
    owner, other = served.connect(), served.connect(served.add_user("other"))
    owner.submit(TALLY, X, buffers={"counts": secret}, chunk=20).result()
    job = other.submit(TALLY, [0], buffers={"counts": np.zeros_like(secret)})
    assert job.result().buffers["counts"].tolist() == [1] + [0] * 1023

    def leave_by_lease():
        with owner.lease() as ring:
            ring.board(0).run(TALLY, X, buffers={"counts": ring.board(0).buffer(secret)})

    def peek(board):
        own, buffer = board.buffer(8, np.uint32), board.buffer(1024, np.uint32)
        board.run(TALLY, [1], buffers={"counts": own})
        memory = board._connection.memory
        memory.region_of(buffer._contents).is_loaded, buffer._contents.array = True, None
        return buffer.read()

    for leave in (lambda: owner.submit(TALLY, X, buffers={"counts": secret}).result(), leave_by_lease):
        leave()
        with other.lease() as ring:
            assert not peek(ring.board(0)).any()


def test_the_buffers_that_wait_in_a_daemon_are_limited_by_user_and_in_all(tmp_path):
    with_small_limits = (
        "import sys, dfe.cli; from dfe.service.server import jobs; del sys.argv[1:4]; "
        "jobs.MAX_BUFFER_BYTES_OF_A_USER, jobs.MAX_BUFFER_BYTES = 100_000, 150_000; dfe.cli.main()"
    )
    buffers = {"counts": np.zeros(15_000, np.uint32)}
    with Served(tmp_path, "--boards", 1, wrapper=[sys.executable, "-c", with_small_limits]) as daemon:
        first, second, third = (daemon.connect(daemon.add_user(name)) for name in "abc")

        def submit(client):
            return client.submit(TALLY, X, buffers=buffers, at=1e5)

        waiting = submit(first)
        with pytest.raises(dfe.Error, match="too many bytes of buffers"):
            submit(first)
        submit(second)
        with pytest.raises(dfe.Error, match="too many bytes of buffers"):
            submit(third)
        waiting.cancel()

        def has_room():
            with contextlib.suppress(dfe.Error):
                return submit(third)

        until(has_room)


def test_the_daemon_reads_no_file_that_a_buffer_names(served):
    status, content = served.request("POST", "/v1/jobs", {"kernel": "fir", "buffers": {"src": "a.npy"}})
    assert (status, b"buffers" in content) == (422, True)
    status, content = served.request("POST", "/v1/jobs", {"kernel": "fir", "buffers": ["a"]})
    assert (status, b"must follow the inputs" in content) == (422, True)


def test_promises_are_kept_when_the_data_takes_longer_than_the_chunks():
    src = np.arange(1, 100_001, dtype=np.int32)
    options = {"buffers": {"src": src, "dst": np.zeros(8, np.int32)}, "until": "done", "chunk": 1}
    options["scalars"] = {"n": [1, 2, 3, 4]}
    upload_s = src.nbytes / 240e6
    with dfe.Manager(1) as manager:
        manager.submit(REVERSE, **options).result()
        with pytest.raises(dfe.RunError, match="not promised"):
            manager.submit(REVERSE, deadline=upload_s, strict=True, **options)
        job = manager.submit(REVERSE, deadline=3 * upload_s, strict=True, **options)
        assert job.promised
        job.result()
        assert job.met
        assert job.finished - job.arrived > upload_s
