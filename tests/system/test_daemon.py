"""A script gives the same results on a daemon as on a manager of its own."""

import hashlib
import io
import json
import zlib
from pathlib import Path

import numpy as np
import pytest

import dfe
from tests.support.daemons import Served, until

X = np.random.default_rng(1).integers(-999, 999, 60_000, np.int32)
RUNNING_MAX = Path(__file__).parents[2] / "examples/running_max.v"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon")) as daemon:
        yield daemon


@pytest.fixture
def client(served):
    with served.connect() as connected:
        yield connected


def test_it_serves_four_boards_and_its_owners_client_needs_no_arguments(served):
    with dfe.connect() as client:
        assert [board.target for board in client.boards] == ["emu"] * 4
        assert np.array_equal(client.submit("scale", X, scalars={"gain": 3}).result().data, 3 * X)


def test_a_client_has_every_public_name_of_a_manager_and_its_jobs(client):
    def names(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    assert names(dfe.Manager) - names(client) == set()
    job = client.submit("scale", X, chunk=20_000, deadline=500, name="mine", scalars={"gain": 1})
    job.result()
    values = {name: getattr(job, name) for name in names(dfe.Job)}
    assert (values["name"], values["state"], values["progress"], values["met"]) == ("mine", "done", 1, True)
    assert 0 <= job.arrived <= job.started <= job.finished <= client.now + 1
    assert job.history[-1].reason == "done"
    assert job.goal.deadline_s == 500


BYTES = X.astype(np.uint8)
CASES = {
    "a list": ("scale", [[1, -2, 1 << 30]], {"scalars": {"gain": np.int8(-1)}}),
    "a large list, unsigned": ("loopback", [[1 << 31, 5] * 20_000], {}),
    "big-endian and strided": ("loopback", [X.astype(">i4")[::2]], {"chunk": 7000}),
    "floats in rows": (
        "loopback",
        [X.astype(np.float32).reshape(60, -1).T],
        {"chunk": 300, "formats": "float32"},
    ),
    "empty": ("loopback", [X[:0]], {"chunk": 5}),
    "lanes and a dtype": ("loopback", [BYTES], {"lanes": 4, "dtype": np.int8}),
    "a value for each chunk": ("scale", [X], {"chunk": 20_000, "scalars": {"gain": np.arange(3)}}),
    "stalls": ("scale", [X[:500]], {"stall": (0.3, 0.001), "seed": 7, "scalars": {"gain": 2}}),
    "two inputs": ("add", [X, X[::-1]], {"chunk": 25_000}),
    "bytes": ("crc32", [BYTES.tobytes()], {"chunk": 50_000}),
    "wide beats": ("sha256", [BYTES[:600].reshape(6, -1)], {"chunk": 4}),
    "overlap and parameters": (
        "fir",
        [X.astype(np.int16)],
        {"chunk": 9000, "parameters": {"TAPS": 3, "COEFFS": [1, -2, 1]}},
    ),
    "rows with overlap, and a scalar result": ("sobel", [BYTES.reshape(200, -1)], {"chunk": 70}),
    "no input": ("montecarlo", [], {"count": 6, "chunk": 2, "scalars": {"seed": [1, 2, 3]}}),
    "a user's own": (RUNNING_MAX, [X.astype(np.int16)], {}),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_result_is_the_embedded_managers(served, client, case):
    kernel, inputs, options = CASES[case]
    with dfe.Manager(1) as manager:
        expected = manager.submit(kernel, *inputs, **options).result()
    job = client.submit(kernel, *inputs, **options)
    fresh = job.result()
    until(lambda: served.metric('dfe_jobs_ended_total{state="done"}') >= job.id)
    for found in (fresh, client.job(job.id).result()):
        assert (found.cycles, found.streams, found.ended) == (
            expected.cycles,
            expected.streams,
            expected.ended,
        )
        np.testing.assert_equal(found.outputs, expected.outputs)
        np.testing.assert_equal(found.scalars, expected.scalars)
        np.testing.assert_equal(found.frames(), expected.frames())
        assert (found.data.dtype, found.data.shape) == (expected.data.dtype, expected.data.shape)


def test_files_go_in_and_come_out_by_the_end_of_the_block(served, tmp_path):
    np.save(tmp_path / "x.npy", big := np.tile(X, 6))
    (tmp_path / "x.csv").write_text("value\n1\n2\n")
    with served.connect() as client:
        client.submit(
            "scale", tmp_path / "x.npy", scalars={"gain": 2}, chunk=100_000, output=tmp_path / "y.npy"
        )
        client.submit("scale", tmp_path / "x.csv", scalars={"gain": 2}, output=tmp_path / "y.txt")
    assert np.array_equal(np.load(tmp_path / "y.npy"), 2 * big)
    assert (tmp_path / "y.txt").read_text() == "2\n4\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tags": "ecp5"}, "no board has that tag"),
        ({"deadline": -1}, "in the past"),
        ({"boards": 5}, "the pool has only 4"),
        ({"wave": "a.fst"}, "no waveform"),
        ({"name": "n" * 201}, "at most 200"),
        ({"dedline": 1}, "Did you mean 'deadline'"),
    ],
)
def test_bad_input_is_refused_at_once(client, options, message):
    with pytest.raises(dfe.InputError, match=message):
        client.submit("scale", X, scalars={"gain": 1}, **options)


def test_a_kernels_failure_keeps_its_kind_and_its_message(client):
    job = client.submit("scale", X, timeout=1e-6, scalars={"gain": 1})
    with pytest.raises(dfe.RunError, match="timed out"):
        job.result()
    assert (job.state, type(job.error)) == ("failed", dfe.RunError)


def test_a_strict_job_that_cannot_be_promised_is_refused(client):
    with pytest.raises(dfe.RunError, match="strict"):
        client.submit("scale", X, deadline=1e-6, strict=True, scalars={"gain": 1}).result()


def test_a_job_can_wait_for_its_time_outlive_its_client_and_be_cancelled(served):
    first = served.connect()
    job = first.submit("scale", X, at=1000, scalars={"gain": 1})
    with pytest.raises(TimeoutError, match="still queued"):
        job.result(timeout=0.01)
    with pytest.raises(TimeoutError):
        first.wait(timeout=0)
    first.close()
    again = served.connect().job(job.id)
    assert (again.state, again.cancel(), again.state) == ("queued", True, "cancelled")
    with pytest.raises(dfe.RunError, match="was cancelled"):
        again.result()


def test_an_exception_in_the_block_cancels_its_jobs(served):
    client = served.connect()
    forgotten, job = (client.submit("scale", X, at=1000, scalars={"gain": 1}) for _ in range(2))
    served.json("DELETE", f"/v1/jobs/{forgotten.id}")
    with pytest.raises(KeyError), client:
        raise KeyError
    assert job.state == "cancelled"


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("length", [10, 60_000])
def test_plain_http_and_numpy_are_enough_and_a_resent_job_is_the_same_job(served, length):
    body, key = (
        b'{"kernel": "crc32"}\n' + npy(BYTES.repeat(2)[: 2 * length]),
        {"Idempotency-Key": str(length)},
    )
    first, second = (served.json("POST", "/v1/jobs", body, headers=key) for _ in range(2))
    assert first["id"] == second["id"] == served.json("POST", "/v1/jobs", body)["id"] - 1
    answer = io.BytesIO(served.request("GET", f"/v1/jobs/{first['id']}/result?wait=60")[1])
    assert json.loads(answer.readline())["version"] == 1
    assert np.load(answer).tolist() == [zlib.crc32(BYTES.repeat(2)[: 2 * length])]


def test_an_uploaded_library_kernel_gets_its_overlap_over_plain_http(served):
    kernel, x = dfe.Kernel("fir", parameters={"TAPS": 3, "COEFFS": [1, 2, 1]}), np.arange(40, dtype=np.int16)
    head = {"kernel": served.json("POST", "/v1/kernels", kernel.sealed)["kernel"], "chunk": 10}
    job = served.json("POST", "/v1/jobs", json.dumps(head).encode() + b"\n" + npy(x))
    assert np.array_equal(served.connect().job(job["id"]).result().data, np.convolve(x, [1, 2, 1])[:40])


def test_a_kernel_that_would_read_a_file_in_vain_is_refused(client, tmp_path):
    def submit(statement):
        (source := tmp_path / "reader.v").write_text(
            "module reader (input clk, in_valid, [7:0] in_data, output out_valid, [7:0] out_data);\n"
            f"integer k = 0; initial begin {statement}\nend\n"
            "assign out_valid = in_valid, out_data = in_data + k[7:0]; endmodule"
        )
        return client.submit(source, [1], at=1e5)

    with pytest.raises(dfe.KernelError, match=r"reads a file with \$fgetc.*\$readmemh"):
        submit('k = $fgetc($fopen("k.txt", "r"));')
    assert submit('$display("no $fgetc"); // nor $fread').cancel()


def test_a_result_leaves_out_no_more_parts_than_it_has(served, client):
    job = client.submit("loopback", X[:30], chunk=10)
    job.result()
    whole, bare, beyond = (served.request("GET", f"/v1/jobs/{job.id}/result?skip={n}") for n in (0, 3, 4))
    assert bare == (200, whole[1].replace(X[:30].tobytes(), b""))
    assert (beyond[0], b"fewer than 4 parts" in beyond[1]) == (422, True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "first line"),
        (b'{"kernel": "scale", "output": "/tmp/x"}\n' + npy(X), "output: Extra inputs"),
        (b'{"kernel": "../../etc/passwd"}\n', "kernel: String should match"),
        (b'{"kernel": "%s"}\n' % hashlib.sha256().hexdigest().encode(), "upload your own"),
        (b'{"kernel": "scale"}\n' + npy(X)[:-1], "truncated"),
        (b'{"kernel": "scale"}\n' + npy(np.array([{}])), "pickled"),
        (b'{"kernel": "scale"}\n1 2 3', "no valid .npy header"),
        (b'{"kernel": "scale"}\n' + npy(X.reshape(2, -1).T), "Fortran"),
        (b'{"kernel": "scale"}\n' + npy(np.array([1 << 40])), "does not fit"),
        (b'{"kernel": "scale"}\n' + npy(X), "needs its gain"),
        (b'{"kernel": "fir"}\n' + npy(np.array([32768])), "16 signed bits"),
        (b'{"kernel": "scale"}\n', "1 input stream"),
        (b'{"kernel": "scale", "boards": %d}\n' % 10**400 + npy(X), "the pool has only 4"),
        (b'{"kernel": "scale", "dtype": "[(("}\n' + npy(X), "not a dtype"),
        (b'{"kernel": "scale", "inputs": [{"counts_as": "O"}]}\n' + npy(X), "cannot count as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_daemon_checks_a_job_for_itself_and_keeps_nothing_of_a_bad_one(served, body, message):
    before = set((served.state / "files").glob("*.in"))
    status, content = served.request("POST", "/v1/jobs", body)
    assert (status, message in json.loads(content)["message"]) == (422, True), content
    assert set((served.state / "files").glob("*.in")) <= before


@pytest.mark.slow
def test_the_commands_take_a_job_from_submission_to_oblivion(served, tmp_path):
    np.save(tmp_path / "x.npy", X)
    name = "[red]a\x1b[2J"
    number = served.command(
        "submit", "scale", tmp_path / "x.npy", "--set", "gain=2", "--name", name
    ).stdout.strip()
    assert served.command("wait", number, "-o", tmp_path / "y.npy").returncode == 0
    assert np.array_equal(np.load(tmp_path / "y.npy"), 2 * X)
    assert repr(name) in served.command("jobs").stdout
    assert json.loads(served.command("wait", number, "--json").stdout)["cycles"] == len(X) + 1
    assert served.command("cancel", number, "--forget").returncode == 0
    gone = served.command("wait", number)
    assert (gone.returncode, f"you have no job {number}" in gone.stderr) == (2, True)

    later = served.command("submit", "loopback", tmp_path / "x.npy", "--at", "1000").stdout.strip()
    assert served.command("wait", later, "--timeout", "0").returncode == 1
    assert served.command("cancel", later).returncode == 0
    assert "was cancelled" in served.command("wait", later).stderr
    assert len(json.loads(served.command("boards", "--json").stdout)) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("lease --ttl nan -- true", "'--ttl': nan is not a number"),
        ("serve --port 0 --max-upload nan", "'--max-upload': nan is not a number"),
        ("token add a/b", "Use up to 64 letters"),
        ("token revoke a/b", "Use up to 64 letters"),
        ("token add dsp --quota -1", "'--quota'"),
        ("jobs --limit 0", "'--limit'"),
    ],
)
def test_a_bad_word_of_a_command_is_named(served, words, message):
    done = served.command(*words.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("url", "token", "message"),
    [
        ("ftp://x", "t", "write the daemon's URL"),
        ("127.0.0.1:9", None, "needs a token"),
        ("{}", "a b", "not a token"),
    ],
)
def test_a_wrong_url_or_token_is_explained(served, url, token, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.connect(url.format(served.url), token=token)
