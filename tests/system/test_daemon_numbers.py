"""Formats and warnings on a daemon, and the jobs that it stored before there were any."""

import io
import json
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import wavfile

import dfe
from tests.support.daemons import Served

pytestmark = pytest.mark.slow

SATURATED = "stream 's_axis': 1 value was outside the range of q16.16, and saturated"
OPTIONS = {"formats": "q16.16", "scalars": {"gain": 1}}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--boards", 1) as served:
        yield served


def parcel(head, *arrays):
    file = io.BytesIO()
    file.write(json.dumps(head).encode() + b"\n")
    for array in arrays:
        np.save(file, array)
    return file.getvalue()


def test_warnings_are_in_the_status_and_the_result_across_restarts(served):
    graph = dfe.Graph()
    graph.task("scale", [0.5, 1e9], name="first", **OPTIONS)
    client = served.connect()
    job, of_graph = client.submit("scale", [0.5, 1e9], chunk=1, at=1, **OPTIONS), client.submit(graph, at=1)
    served.restart()
    with pytest.warns(dfe.RunWarning, match="saturated") as issued:
        assert job.result().data[0] == job.result().data[0] == 0.5
    assert len(issued) == 1
    with pytest.warns(dfe.RunWarning, match="saturated"):
        assert of_graph.result()["first"].warnings == [SATURATED]
    served.restart()
    assert served.json("GET", f"/v1/jobs/{job.id}")["warnings"] == [SATURATED]
    assert served.connect().job(of_graph.id).warnings == [f"first: {SATURATED}"]


@pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")
def test_plain_http_gets_formats_for_jobs_and_tasks(served):
    run, x = {"kernel": "scale", **OPTIONS}, np.array([0.5, 1e9])
    task = run | {"name": "first", "inputs": [{"array": 0}]}
    heads = run, {"tasks": [task]}
    numbers = [json.loads(served.request("POST", "/v1/jobs", parcel(head, x))[1])["id"] for head in heads]
    job, graph = (served.connect().job(number).result() for number in numbers)
    for result in (job, graph["first"]):
        assert (result.data.tolist(), result.warnings) == ([0.5, 2**15 - 2**-16], [SATURATED])


def test_a_sound_keeps_its_rate_through_a_daemon(served, tmp_path):
    wavfile.write(tmp_path / "x.wav", 22050, np.int16([[1, -10], [2, -20]]))
    number = served.command("submit", "fir", tmp_path / "x.wav").stdout.strip()
    assert served.command("wait", number, "-o", tmp_path / "y.wav").returncode == 0
    rate, written = wavfile.read(tmp_path / "y.wav")
    assert (rate, written.tolist()) == (22050, [[1, -10], [3, -30]])


def test_jobs_stored_before_formats_give_what_they_would_have(served):
    listed, bits = [{"is_raw": False, "counts_as": "'<i8'"}], np.float32([1.5, -2])
    chain = [
        {"kernel": "loopback", "inputs": [{"array": 0}]},
        {"kernel": "loopback", "name": "last", "inputs": [{"task": 0}]},
    ]
    stored = [
        ({"kernel": "scale", "inputs": listed}, [np.uint32([1, 2])], np.int32([0, 0])),
        ({"kernel": "scale", "scalars": {"gain": 2**32 - 3}}, [np.array([1, 2])], np.int32([-3, -6])),
        ({"kernel": "scale", "scalars": {"gain": -1}}, [np.uint8([1])], np.uint32([2**32 - 1])),
        ({"kernel": "scale", "scalars": {"gain": 3.0}}, [np.int32([1])], np.float32([3]).view("i4")),
        ({"kernel": "add"}, [np.uint8([1]), np.int8([-3])], np.uint32([2**32 - 2])),
        ({"kernel": "fir"}, [np.uint16([32768])], np.int32([-32768])),
        ({"kernel": "loopback", "inputs": [{"is_raw": True}]}, [np.uint8([1, 2, 3])], np.uint8([1, 2, 3])),
        ({"kernel": "loopback"}, [bits], bits),
        ({"tasks": chain}, [bits], bits),
        ({"tasks": chain}, [np.array([1, 2])], np.int32([1, 2])),
    ]
    user, numbers = served.json("GET", "/v1/pool")["you"]["name"], []
    served.kill()
    with closing(sqlite3.connect(served.state / "state.sqlite")) as database, database:
        for place, (head, arrays, _) in enumerate(stored):
            status = {"id": 0, "user": user, "name": "old", "state": "queued", "size": 1, "work_done": 0}
            row = user, f"old{place}", json.dumps(status | {"arrived": time.time()}), parcel(head, *arrays)
            query = "INSERT INTO jobs (user, kernel, stem, status, body) VALUES (?, '', ?, ?, ?)"
            numbers.append(database.execute(query, row).lastrowid)
    served.start()
    for number, (head, _, expected) in zip(numbers, stored, strict=True):
        result = served.connect().job(number).result()
        assert_array_equal((result["last"] if "tasks" in head else result).data, expected, strict=True)
