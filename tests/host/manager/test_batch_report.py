"""`dfe batch` says which of its boards are real."""

import json

import pytest
from click.testing import CliRunner

from dfe.cli.batch import batch

REAL = "udp://127.0.0.1?target=colorlight-5a-75b"


@pytest.mark.parametrize(
    ("addresses", "text", "is_emulated"),
    [
        (["emu"] * 2, "2, emulated", True),
        ([REAL], "1, real", False),
        ([REAL, "emu"], "1 real and 1 emulated", False),
    ],
)
def test_the_report_tells_real_boards_from_emulated_ones(addresses, text, is_emulated, tmp_path, monkeypatch):
    # With no job, no board is opened.
    monkeypatch.setattr("dfe.manager.jobfile.read_jobs", lambda file, specs: [])
    (tmp_path / "lab.toml").write_text("".join(f'[[board]]\naddress = "{one}"\n' for one in addresses))
    words = ["jobs.toml", "--boards", str(tmp_path / "lab.toml")]
    assert f"Boards: {text}." in CliRunner().invoke(batch, words, catch_exceptions=False).output
    assert json.loads(CliRunner().invoke(batch, [*words, "--json"]).output)["emulated"] is is_emulated
