"""A state folder that an earlier version left, opened by this one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from tests.support.daemons import Served

OLD_STATE = Path(__file__).parent / "old_state"
X = np.arange(24, dtype=np.int32)


def test_a_folder_with_finished_and_queued_jobs_of_an_uploaded_kernel_opens_whole(tmp_path):
    shutil.copytree(OLD_STATE / "files", tmp_path / "state/files")
    with closing(sqlite3.connect(tmp_path / "state/state.sqlite")) as database:
        database.executescript((OLD_STATE / "state.sql").read_text())
    with (
        Served(tmp_path, "--boards", 1, "--keep", 100_000) as served,
        served.connect(served.add_user("dsp", is_admin=True)) as client,
    ):
        *jobs, graph = map(client.job, range(1, 6))
        assert [(job.name, job.state, job.progress) for job in (*jobs, graph)] == [
            ("whole", "done", 1),
            ("chunked", "done", 1),
            ("begun", "queued", 0.25),
            ("queued", "queued", 0),
            ("graph", "queued", 0),
        ]
        assert served.states() == ["drained"]
        users = {user["name"]: user for user in served.json("GET", "/v1/users")}
        assert users["dsp"]["disk_bytes"] > sum(path.stat().st_size for path in served.state.glob("files/*"))
        served.json("DELETE", "/v1/boards/0/drain")
        for offset, job in enumerate(jobs, start=1):
            assert_array_equal(job.result().data, 3 * X + offset, strict=True)
        assert_array_equal(graph.result()["last"].data, 3 * (3 * X + 5), strict=True)
        for job in (*jobs, graph):
            job.forget()
        assert [user["disk_bytes"] for user in served.json("GET", "/v1/users")] == [0] * len(users)
