"""Tokens, rights, shares and limits."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dfe
from tests.support.daemons import Served, until
from tests.support.wires import needs, needs_sandbox

pytestmark = pytest.mark.slow

X = np.random.default_rng(1).integers(-999, 999, 1_000_000, np.int32)
RUNNING_MAX = Path(__file__).parents[2] / "examples/running_max.v"
PEEK = """
module peek (input clk, input [8*200-1:0] path, input in_valid, input [31:0] in_data,
             output reg out_valid, output reg [31:0] out_data);
  always @(posedge clk) begin
    out_valid <= in_valid;
    if (in_valid) out_data <= $fopen(string'(path), "r") != 0;
  end
endmodule
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--max-upload", 8) as daemon:
        yield daemon


@pytest.mark.parametrize("token", ["", "dfe_wrong"])
def test_every_route_needs_a_token(served, token):
    document = served.json("GET", "/openapi.json")
    routes = [(method, path) for path, methods in document["paths"].items() for method in methods]
    assert len(routes) > 20
    for method, path in [*routes, ("get", "/openapi.json")]:
        assert served.request(method.upper(), path.replace("{", "").replace("}", ""), token=token)[0] == 401


def test_tokens_are_stored_hashed_and_can_be_revoked(served):
    token = served.command("token", "add", "leaver").stdout.strip()
    client = served.connect(token)
    stored = b"".join(path.read_bytes() for path in [*served.state.glob("state.*"), served.log])
    assert b"leaver" in stored
    assert token.encode() not in stored
    assert served.token.encode() not in stored
    assert served.state.stat().st_mode & 0o077 == 0
    assert served.command("token", "revoke", "leaver").returncode == 0
    with pytest.raises(dfe.InputError, match="expired or revoked"):
        client.submit("scale", [1], scalars={"gain": 1})
    assert served.command("token", "add", "x'; DROP TABLE users").returncode == 2


def test_users_have_only_their_own_jobs_and_only_admins_run_the_pool(served):
    one, other = served.add_user("dsp"), served.add_user("vision")
    done = served.connect(one).submit("scale", [1], name="secret'); --", scalars={"gain": 1})
    done.result()
    later = served.connect(one).submit("scale", [1], at=1000, scalars={"gain": 1})
    assert [served.request("GET", f"/v1/jobs/{later.id}/parts", token=t)[0] for t in (one, other, None)] == [
        200,
        204,
        204,
    ]
    for job in (done.id, later.id):
        for method, tail in [("GET", ""), ("GET", "/result"), ("POST", "/cancel"), ("DELETE", "")]:
            assert served.request(method, f"/v1/jobs/{job}{tail}", token=other)[0] == 404
    assert served.json("GET", "/v1/jobs", token=other) == []
    assert [job["name"] for job in served.json("GET", "/v1/jobs", token=one)] == ["scale", "secret'); --"]
    seen = {token: served.request("GET", "/v1/timeline", token=token)[1] for token in (one, other)}
    assert (b"secret" in seen[one], b"secret" in seen[other], b"dsp" in seen[other]) == (True, False, True)

    for words in (["drain", 0], ["token", "add", "friend"], ["token", "revoke", "dsp"]):
        assert "only an admin" in served.command(*words, token=other).stderr
    assert served.request("GET", f"/v1/jobs/{done.id}/result")[0] == 403
    assert served.connect().job(later.id).cancel()
    assert served.command("drain", 3).returncode == 0
    assert (served.states()[3], served.metric('dfe_boards{state="drained"}')) == ("drained", 1)
    assert served.command("drain", 3, "--undo").returncode == 0


def test_one_users_key_is_not_anothers(served):
    body, key = b'{"kernel": "montecarlo", "count": 0}\n', {"Idempotency-Key": "1"}
    tokens = [served.add_user(name) for name in ("dsp", "vision")]
    assert len({served.json("POST", "/v1/jobs", body, token, key)["id"] for token in tokens}) == 2


def test_a_flood_of_jobs_and_tight_deadlines_leave_another_user_half_of_the_boards(served):
    greedy, modest = (served.connect(served.add_user(name)) for name in ("greedy", "modest"))
    slow = {"scalars": {"gain": 1}, "chunk": 2000, "stall": 0.99}
    jobs = [
        greedy.submit("scale", X, deadline=deadline, **slow) for deadline in (None, None, None, 30, 30, 30)
    ]
    jobs.append(mine := modest.submit("scale", X, **slow))
    until(lambda: len(mine.history and mine.history[-1].boards) == 2)
    assert all(job.cancel() for job in jobs)


@needs_sandbox()
def test_an_uploaded_kernel_sees_none_of_the_daemons_files(served, tmp_path):
    (source := tmp_path / "peek.sv").write_text(PEEK)
    client, config = served.connect(served.add_user("nosy")), Path(os.environ["XDG_CONFIG_HOME"])
    paths = [
        served.state / "state.sqlite",
        config / f"opendfe/daemons/{served.port}.json",
        Path("/usr/bin/env"),
    ]
    assert all(path.exists() for path in paths)
    jobs = [client.submit(source, [0], count=1, scalars={"path": bytes(path)[::-1]}) for path in paths]
    assert [job.result().data.item() for job in jobs] == [0, 0, 1]
    digest = served.json("POST", "/v1/kernels", dfe.Kernel(source).sealed)["kernel"]
    assert (
        b"upload your own"
        in served.request("POST", "/v1/jobs", f'{{"kernel": "{digest}"}}\n', served.add_user("dsp"))[1]
    )


def test_without_a_sandbox_only_admins_upload(tmp_path):
    (broken := tmp_path / "bwrap").write_text("#!/bin/sh\necho not here >&2; exit 1")
    broken.chmod(0o755)
    x = np.array([1, 3, 2], np.int16)
    with Served(tmp_path, environment={"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as served:
        user = served.connect(served.add_user("dsp"))
        with pytest.raises(dfe.InputError, match="no sandbox"):
            user.submit(RUNNING_MAX, x)
        assert user.submit("scale", [2], scalars={"gain": 2}).result().data.tolist() == [4]
        assert served.connect().submit(RUNNING_MAX, x).result().data.tolist() == [1, 3, 3]
        assert "only admins may upload" in served.log.read_text()


@pytest.mark.parametrize(
    ("path", "size"), [("/v1/jobs", 9 << 20), ("/v1/kernels", 65 << 20), ("/v1/leases", 1 << 17)]
)
def test_a_body_that_is_too_large_is_refused_before_it_is_sent(served, path, size):
    assert served.request("POST", path, headers={"Content-Length": str(size)})[0] == 413


def test_a_body_that_does_not_say_its_size_is_stopped_at_the_limit_and_a_torn_one_leaves_nothing(served):
    assert served.request("POST", "/v1/jobs", (bytes(1 << 20) for _ in range(9)))[0] == 413
    with pytest.raises(dfe.InputError, match="Split it"):
        served.connect().submit("scale", np.tile(X, 3), scalars={"gain": 1})
    until(lambda: not list(served.state.glob("files/*.in")))
    with socket.create_connection(("127.0.0.1", served.port)) as line:
        head = f"POST /v1/jobs HTTP/1.1\r\nAuthorization: Bearer {served.token}\r\n"
        line.sendall(head.encode() + b"Content-Length: 999999\r\n\r\n" + bytes(200_000))
        until(lambda: list(served.state.glob("files/*.in")))
    until(lambda: not list(served.state.glob("files/*.in")))


def test_the_rate_is_limited_for_each_user_and_a_client_waits_for_its_turn(tmp_path):
    with Served(tmp_path, "--rate", 2) as served:
        token = served.add_user("dsp")
        client = served.connect(token)
        until(lambda: served.request("GET", "/v1/pool", token=token)[0] == 429)
        assert served.request("GET", "/v1/pool")[0] == 200
        assert client.submit("scale", [2], scalars={"gain": 2}).result().data.tolist() == [4]
        until(lambda: served.request("GET", "/v1/pool", token=token)[0] == 429)
        with served.connect(token) as again:
            again.submit("scale", [2], at=1000, scalars={"gain": 1}).forget()
        assert served.request("GET", "/v1/jobs/2")[0] == 404


@needs("openssl", "openssl")
def test_tls_serves_jobs_and_leases_to_those_who_trust_its_certificate(tmp_path, monkeypatch):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=dfe -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with Served(tmp_path, "--tls-cert", certificate, "--tls-key", key) as served:
        with pytest.raises(dfe.InputError, match="not trusted"):
            served.connect()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with served.connect() as client, client.lease() as ring:
            assert np.array_equal(client.submit("loopback", X[:99_999]).result().data, X[:99_999])
            assert ring.pipeline(["loopback"], [5]).data.tolist() == [5]


def test_schemathesis_finds_no_fault(tmp_path):
    with Served(tmp_path, "--boards", 2) as served:
        token = served.add_user("Fuzzer.0", is_admin=True)
        served.add_user("leaver")
        for _ in range(2):
            served.connect(token).submit("scale", [1], scalars={"gain": 1}).result()
        lease = served.json("POST", "/v1/leases", {"boards": 2, "ttl": 3600}, token)["id"]
        (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS.replace("LEASE", lease))
        program = shutil.which("schemathesis", path=Path(sys.executable).parent)
        options = ["--checks=all", "--seed=1", "--max-examples=15", "--phases=coverage,fuzzing"]
        command = [
            program,
            "run",
            f"{served.url}/openapi.json",
            f"--header=Authorization: Bearer {token}",
            *options,
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500)
        assert done.returncode == 0, done.stdout[-6000:]
        assert json.loads(served.request("GET", "/v1/pool")[1])["policy"] == "goal"
        # The settings below give every request a board that exists.
        assert served.request("PUT", f"/v1/boards/{'b' * 33}/drain")[0] == 404


SCHEMATHESIS = """
[parameters]
"query.wait" = 0
"path.lease" = "LEASE"
"path.board" = 1
"path.job" = 1
"path.user" = "leaver"

# These would end the lease, or compile an image for each example.
[[operations]]
include-name-regex = "^DELETE /v1/leases/.lease.$|/(build|load)$"
parameters = { "path.lease" = "none" }

[[operations]]
include-name = "DELETE /v1/jobs/{job}"
parameters = { "path.job" = 2 }

# A schema cannot say which bytes are a job, or which tags and boards this pool has.
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "403", "404", "409", "422", "429"]
"""
