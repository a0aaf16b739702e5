"""The build cache."""

import os
import subprocess
import sys
import threading
import time

import pytest

from dfe_emu import cache
from dfe_emu.errors import CompileError, TransientError
from dfe_emu.tools import run_all
from tests.support.daemons import is_alive, until

ENDLESS_BUILD = """
import os, sys, threading, time
from dfe_emu import cache
from dfe_emu.tools import run_all

def fill(scratch):
    tool = ["sh", "-c", "(while :; do touch litter; sleep 0.1; done) & echo $$ $! > new; mv new pids; wait"]
    threading.Thread(target=run_all, args=[[tool], scratch, threading.Event()]).start()
    while not (scratch / "pids").exists():
        time.sleep(0.01)
    if sys.argv[1] == "0" or os.fork():
        print((scratch / "pids").read_text(), flush=True)
    sys.stdin.read()
    os._exit(0)

cache.entry("tools", "slow-1.0", fill)
"""


def test_a_new_entry_evicts_those_of_its_kind_that_have_long_gone_unused(monkeypatch, tmp_path):
    def entry(kind, key):
        return cache.entry(kind, key, lambda folder: (folder / "content").touch())

    monkeypatch.setenv("DFE_CACHE", str(tmp_path))
    ages = {("models", "stale"): 1.1, ("models", "recent"): 0.9, ("models", "used"): 2, ("tools", "old"): 9}
    for folder, age in [(entry(*name), age) for name, age in ages.items()]:
        os.utime(folder, (time.time() - age * cache.KEEP_S,) * 2)
    entry("models", "used"), entry("models", "new")
    assert (cache.root() / "models/stale").exists(), "the cache is looked through only once a day"
    os.utime(cache.root() / "models.evicted", (time.time() - 1.1 * cache.EVICT_EVERY_S,) * 2)
    entry("models", "newer"), entry("tools", "new")
    left = {f"{path.parent.name}/{path.stem}" for path in cache.root().glob("*/*")}
    assert left == {"models/recent", "models/used", "models/new", "models/newer", "tools/old", "tools/new"}


def test_evicting_a_build_that_was_cut_short_leaves_its_lock(monkeypatch, tmp_path):
    monkeypatch.setenv("DFE_CACHE", str(tmp_path))
    (cut := cache.root() / "models/cut.partial").mkdir(parents=True)
    os.utime(cut, (0, 0))
    (lock := cut.with_suffix(".lock")).touch()
    cache.entry("models", "new", lambda folder: None)
    assert (cut.exists(), lock.exists()) == (False, True)


@pytest.mark.parametrize("has_forked", [False, True])
def test_no_tool_or_child_of_one_outlives_a_killed_build_and_the_next_build_is_whole(
    monkeypatch, tmp_path, has_forked
):
    monkeypatch.setenv("DFE_CACHE", str(tmp_path))
    line = [sys.executable, "-c", ENDLESS_BUILD, str(int(has_forked))]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as builder:
        try:
            pids = builder.stdout.readline().split()
            assert [is_alive(int(pid)) for pid in pids] == [True, True]
        finally:
            builder.kill()
        until(lambda: not any(is_alive(int(pid)) for pid in pids))
        folder = cache.entry("tools", "slow-1.0", lambda scratch: (scratch / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]
    assert list(folder.parent.glob("*/")) == [folder]


def test_what_a_tool_leaves_running_ends_with_it(tmp_path):
    assert run_all([["sh", "-c", "sleep 600 & echo $! > pid"]], tmp_path, threading.Event()) is None
    assert until(lambda: not is_alive(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize(
    "script", ["kill -9 $$", "no-such-tool", "echo No space left on device; exit 1", 'rm -r "$PWD"; exit 1']
)
def test_a_fault_of_the_host_is_not_blamed_on_the_design(monkeypatch, tmp_path, script):
    def fill(scratch):
        raise CompileError(run_all([["sh", "-c", script]], scratch, threading.Event()))

    monkeypatch.setenv("DFE_CACHE", str(tmp_path))
    with pytest.raises(TransientError):
        cache.entry("models", "key", fill)
    assert not list(cache.root().glob("models/*/"))
