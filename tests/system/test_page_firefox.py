"""The daemon's web page in Firefox, also over a serial board that loads slowly and is unplugged."""

import contextlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from dfe.transport.emulated import design_of
from dfe_emu.build import build
from tests.support import daemons
from tests.support.daemons import Served, until
from tests.support.firefox import PROGRAM, firefox
from tests.support.wires import QUICK, image_of, needs, virtual

pytestmark = [pytest.mark.slow, needs(PROGRAM, PROGRAM)]

TALKER = Path(__file__).with_name("kernels") / "talker.sv"
MARKUP = "<img src=x><b>&amp;"
ENTER = "\ue007"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) as started:
        yield started


def shows(browser, selector, *patterns):
    """Waits until the elements that are shown have these texts."""

    def is_so():
        texts = browser.texts(selector)
        return len(texts) == len(patterns) and all(map(re.search, patterns, texts))

    try:
        until(is_so)
    except AssertionError:
        pytest.fail(f"{selector} has {browser.texts(selector)}")


def test_a_user_signs_in_reads_what_was_printed_searches_and_cancels_and_an_admin_drains(browser, tmp_path):
    with Served(tmp_path, "--boards", 1, "--policy", "fair") as served:
        client = served.connect()
        client.submit(TALKER, [254], name=MARKUP).result()
        waiting = client.submit("loopback", [1], at=9000)
        browser.call("Navigate", url=served.url)
        browser.type("#token", served.token + ENTER)
        shows(browser, "[data-part=name]", "^loopback$", f"^{MARKUP}$")
        browser.call("Navigate", url=f"{served.url}/#jobs")
        browser.call("Refresh")
        browser.click("#jobs summary")
        shows(browser, "#jobs pre", r"^saw 254\n\\x1b\[2J<b>5ec2e7</b>")
        assert browser.texts("body :is(img, b)") == []
        (colour,) = set(
            browser.each(".span.job, tr:last-child .swatch", "getComputedStyle(one).backgroundColor")
        )
        assert colour.startswith("oklch")
        assert browser.each("html", "one.scrollWidth <= one.clientWidth") == [True]

        browser.type("#search", "queued")
        shows(browser, "[data-part=name]", "^loopback$")
        browser.click("[data-part=cancel]")
        browser.click("#confirm-cancel")
        until(lambda: waiting.state == "cancelled")
        browser.click("[data-part=drain]")
        shows(browser, ".board [data-part=state]", "drained")
        client.submit("loopback", [1], deadline=9000)
        shows(browser, "[data-part=verdict]", "^not judged$")
        shows(browser, "#jobs [data-part=reason]", "waits for a board.* 1 is drained")
        client.close()


def test_a_serial_board_is_shown_as_it_loads_works_is_unplugged_and_returns(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(daemons, "DFE", [sys.executable, "-m", "tests.support.slow_loader"])
    image, x = image_of(QUICK, "loopback"), np.arange(40_000, dtype=np.uint32)
    port, loaded, lab = (tmp_path / name for name in ("port", "loaded", "lab.toml"))
    lab.write_text(f'[[board]]\nname = "ice"\naddress = "serial://{port}?target={QUICK}&xvc=1"\n')

    @contextlib.contextmanager
    def plugged_in():
        with virtual(image) as (board,):
            port.symlink_to(board.backend.path)
            yield board
            port.unlink()

    def titles():
        return browser.each(".span:not(.gap)", "one.title")

    with Served(tmp_path, lab, environment={"LOADED": str(loaded)}) as served:
        browser.call("Navigate", url=f"{served.url}/#{served.token}")
        with plugged_in() as board:
            job = served.connect().submit("loopback", x, chunk=2000)
            shows(browser, ".board", r"ice\s*loading[\s\S]*hardware[\s\S]*For\s*admin")
            shows(browser, "#jobs [data-part=reason]", "board ice is being loaded")
            until(lambda: titles() == ["Load: loopback (#1 · admin), until now"])
            until(loaded.with_suffix(".begun").exists)
            board._changes.put((build(design_of(image)), design_of(image), board.net_address))
            until(board._changes.empty)
            loaded.touch()
            until(lambda: job.progress)
        shows(browser, ".board [data-part=state]", "failed")
        shows(browser, "[data-part=failure]", "Plug")
        shows(browser, "#jobs [data-part=reason]", "waits for a board.* 1 is out of order")
        until(lambda: not any("until now" in title for title in titles()))
        with plugged_in():
            assert np.array_equal(job.result().data, x)
            shows(browser, ".board [data-part=state]", "idle")
            shows(browser, "[data-part=work]", "100% done")
        assert any(change.reason.startswith("board ice failed") for change in job.history)
    log = (served.state / "events.log").read_text()
    assert re.search(r'"board failed", "board": 0, "name": "ice"[\s\S]*"board recovered"', log)
