"""The daemon's web page, in headless Chromium."""

import contextlib
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from dfe.cli import job_lists
from dfe.service.server.page import FILES, FOLDER
from tests.support.daemons import Served, until
from tests.support.wires import needs

pytestmark = [pytest.mark.slow, needs("chromium", "chromium")]

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAB = '[[board]]\naddress = "emu"\ntags = ["big"]\n\n[[board]]\naddress = "emu"\n'
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>&amp;"
X = np.arange(1000, dtype=np.int32)
NOW = 1e9
"""Far from the browser's clock."""

expect.set_options(timeout=120_000)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        options = {"executable_path": shutil.which("chromium"), "args": FLAGS}
        with contextlib.closing(playwright.chromium.launch(**options)) as launched:
            yield launched


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    (folder / "lab.toml").write_text(LAB)
    with Served(folder, folder / "lab.toml") as daemon:
        yield daemon


@pytest.fixture
def client(served):
    with contextlib.closing(served.connect()) as connected:
        yield connected


@pytest.fixture
def excused():
    """Chromium itself logs each request that fails. A test names the failures that it causes."""
    return []


@pytest.fixture
def page(browser, served, excused):
    """No test may leave an error in the console, open an alert, or ask another origin for anything."""
    errors, urls = [], []
    with contextlib.closing(browser.new_context()) as context:
        tab = context.new_page()
        tab.on("console", lambda one: one.type in ("error", "warning") and errors.append(one.text))
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        tab.on("request", lambda request: urls.append(request.url))
        yield tab
    assert [text for text in errors if not any(excuse in text for excuse in excused)] == []
    assert [url for url in urls if not url.startswith(f"{served.url}/") or served.token in url] == []


def visit(page, served, token=None):
    page.goto(f"{served.url}/#{token or served.token}")
    expect(page.locator(".board")).to_have_count(2)


def row(page, number):
    return page.locator("#jobs tr").filter(has=page.get_by_text(re.compile(f"^#{number} · ")))


def part(within, name):
    return within.locator(f"[data-part={name}]")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def waiting(client, **options):
    """A job that stays queued."""
    return client.submit("scale", X, at=client.now + 9000, scalars={"gain": 1}, **options)


def refresh(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def polls(page, count):
    """The page has drawn all of them but the last."""
    for _ in range(count):
        with page.expect_response("**/v1/pool"):
            refresh(page)


def staged(page, served, jobs=(), spans=(), board=None, **pool):
    """The page, with answers that would be slow or hard to bring about. Returns the whole jobs."""
    real = served.json("GET", "/v1/pool")
    real["boards"][0] |= board or {}
    job = {"user": "dsp", "name": "job", "state": "running", "size": 1000, "work_done": 0, "reason": ""}
    job |= {"arrived": NOW - 10, "promised": False} | dict.fromkeys(["finished", "goal", "offer", "met"])
    span = {"board": 0, "end": None, "kind": "job", "user": "dsp", "job": None, "name": None}
    page.route("**/v1/pool", lambda route: route.fulfill(json=real | {"now": NOW} | pool))
    jobs = [job | {"verdict": ""} | one for one in jobs]
    page.route("**/v1/jobs?*", lambda route: route.fulfill(json=jobs))
    page.route("**/v1/timeline?*", lambda route: route.fulfill(json=[span | one for one in spans]))
    visit(page, served)
    return jobs


def test_every_file_is_served_without_a_token_and_none_parses_text_as_html(served):
    assert set(FILES.values()) == {file.name for file in FOLDER.glob("*.*")} - {"__init__.py"}
    for path in FILES:
        status, content = served.request("GET", path, token="")
        assert status == 200
        assert not re.search(rb"innerHTML|outerHTML|insertAdjacentHTML|document\.write", content)


def test_the_token_leaves_the_address_and_lasts_until_signing_out(page, served):
    visit(page, served)
    assert page.url == f"{served.url}/"
    page.reload()
    expect(page.locator(".board").first).to_contain_text(re.compile("emu · emulated.*big", re.DOTALL))
    button(page, "Sign out").click()
    expect(page.locator(".board")).to_have_count(0)
    page.reload()
    expect(page.get_by_label("Token")).to_be_focused()


def test_a_job_appears_and_ends_without_a_reload_in_one_colour(page, served, client):
    visit(page, served)
    job = client.submit("scale", X, name="live", deadline=3000, scalars={"gain": 1})
    expect(part(row(page, job.id), "verdict")).to_have_text("met")
    expect(part(row(page, job.id), "work")).to_have_text("100% done")
    colour = part(row(page, job.id), "swatch").evaluate("one => getComputedStyle(one).backgroundColor")
    expect(page.locator(".span.job[title^=live]").first).to_have_css("background-color", colour)


def test_a_job_is_cancelled_by_keyboard_once_that_is_confirmed(page, served, client):
    job = waiting(client)
    visit(page, served)
    button(page, f"Cancel job {job.id}").press("Enter")
    expect(button(page, "Keep it")).to_be_focused()
    page.keyboard.press("Enter")
    polls(page, 2)
    assert job.state == "queued"
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(part(row(page, job.id), "state")).to_have_text("cancelled")
    expect(row(page, job.id)).to_be_focused()
    assert job.state == "cancelled"


def test_an_admin_drains_a_board_and_puts_it_back(page, served):
    visit(page, served)
    state = part(page.locator(".board").last, "state")
    button(page, "Drain board 1").click()
    expect(state).to_have_text("drained")
    assert served.states()[1] == "drained"
    page.keyboard.press("Enter")
    expect(state).to_have_text("idle")
    assert served.states()[1] == "idle"


def test_a_user_sees_who_has_the_boards_but_no_others_names_and_cannot_drain(page, served):
    token = served.add_user("class")
    with served.connect(served.add_user("vision")) as other, served.connect(token) as own:
        other.submit("scale", X, name="secret", scalars={"gain": 1}).result()
        own.submit("scale", X, name="homework", scalars={"gain": 1}).result()
        with other.lease(tags="big"):
            visit(page, served, token)
            expect(page.locator(".board").first).to_contain_text(re.compile("leased.*vision", re.DOTALL))
            expect(page.get_by_role("img", name="Leased to vision")).to_be_visible()
    expect(page.get_by_role("img", name=re.compile("^A job of vision")).first).to_be_visible()
    expect(part(page, "name")).to_have_text(["homework"])
    expect(page.get_by_role("button")).to_have_text(["Sign out"])
    assert "secret" not in page.content()


def test_a_name_full_of_html_stays_text_and_fits_a_phone(page, served, client):
    name = MARKUP.ljust(200, "W")
    client.submit("scale", X, name=name, scalars={"gain": 1}).result()
    job = waiting(client, name=name, deadline=5)
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, served)
    expect(part(row(page, job.id), "name")).to_have_text(name)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    button(page, f"Cancel job {job.id}").click()
    expect(page.get_by_role("dialog")).to_contain_text(name)
    expect(page.locator("body :is(img, script, b)")).to_have_count(0)
    job.cancel()


def test_focus_and_a_selection_outlast_their_rows_changing_places(page, served, client):
    first, second, third = (waiting(client, name=name) for name in ("first", "second", "third"))
    visit(page, served)
    button(page, f"Cancel job {third.id}").focus()
    part(row(page, second.id), "name").evaluate("one => getSelection().selectAllChildren(one)")
    first.cancel()
    refresh(page)
    expect(part(row(page, first.id), "state")).to_have_text("cancelled")
    expect(part(page, "name")).to_contain_text(["second", "third", "first"])
    expect(button(page, f"Cancel job {third.id}")).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "second"
    second.cancel()
    third.cancel()


def test_no_row_moves_from_under_a_click(page, served, client):
    above, job = waiting(client), waiting(client, name="meant")
    visit(page, served)
    button(page, f"Cancel job {job.id}").hover()
    page.mouse.down()
    above.cancel()
    polls(page, 3)
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_contain_text("meant")
    job.cancel()


def test_polls_do_not_overlap_and_stop_while_the_page_is_hidden(page, served):
    visit(page, served)
    held = []
    page.route("**/v1/pool", lambda route: held.append(route))
    until(lambda: refresh(page) or held)
    refresh(page)
    page.wait_for_timeout(200)
    assert len(held) == 1
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    held.pop().continue_()
    page.wait_for_timeout(600)
    assert not held
    page.evaluate("delete document.hidden")
    until(lambda: refresh(page) or held)
    held.pop().continue_()


def test_a_wrong_token_is_said_to_be_so_and_the_form_takes_another(page, served, excused):
    excused.append("status of 401")
    page.goto(served.url)
    for wrong in ("dfe_wrong", "dfe_\N{HORIZONTAL ELLIPSIS}"):
        page.get_by_label("Token").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_text("The token is wrong")).to_be_visible()
    page.keyboard.insert_text(f" {served.token} ")
    page.keyboard.press("Enter")
    expect(page.locator(".board")).to_have_count(2)
    expect(page.get_by_text("The token is wrong")).to_be_hidden()


def test_it_says_that_the_daemon_is_away_and_goes_on_when_that_is_back(page, served, client, excused):
    excused.append("net::ERR_")
    job = waiting(client)
    visit(page, served)
    served.kill()
    try:
        button(page, "Drain board 0").click()
        expect(page.locator("#away")).to_contain_text("does not answer")
        expect(page.locator("#refusal")).to_contain_text("“Drain board 0” may or may not have taken effect")
    finally:
        served.start()
    expect(page.locator("#away")).to_be_hidden()
    served.json("POST", f"/v1/jobs/{job.id}/cancel")
    refresh(page)
    expect(part(row(page, job.id), "state")).to_have_text("cancelled")


def test_a_full_disk_a_missing_sandbox_and_a_failed_board_are_told(page, served):
    staged(page, served, board={"state": "failed", "failure": MARKUP}, is_disk_full=True, has_sandbox=False)
    for text in ("disk is full", "no sandbox", MARKUP):
        expect(page.get_by_text(text)).to_be_visible()


def test_goals_are_judged_by_the_daemons_clock(page, served):
    jobs = [
        {"id": 1, "goal": {"deadline_s": 90}, "promised": True, "work_done": 290, "reason": "it is due"},
        {
            "id": 2,
            "goal": {"throughput": 50},
            "offer": {"throughput": 12.5},
            "verdict": "not promised: quota",
        },
        {"id": 3, "goal": {"deadline_s": 4}},
        {"id": 4, "goal": {"deadline_s": 4}, "state": "failed", "finished": NOW - 8, "met": False},
        {"id": 5, "size": 0, "state": "done", "finished": NOW - 9.75},
        {"id": 6, "goal": {"deadline_s": 90}, "work_done": 1000},
    ]
    jobs[3]["verdict"] = "promised: its boards are booked"
    jobs[3]["error"] = {"kind": "RunError", "message": MARKUP}
    staged(page, served, jobs)
    expected = {
        "verdict": ["promised", "not promised", "late", "missed", "", "not judged"],
        "refusal": ["", "not promised: quota", "", "", "", ""],
        "offer": ["", "offer: at 12.5/s", "", "", "", ""],
        "work": ["29% done", "0% done", "0% done", "0% done", "100% done", "99% done"],
        "time": [
            "10 s of 1 min 30 s",
            "10 s of 20 s",
            "10 s of 4 s",
            "2 s of 4 s",
            "250 ms",
            "10 s of 1 min 30 s",
        ],
        "reason": ["it is due", "", "", "", "", ""],
        "error": ["", "", "", MARKUP, "", ""],
    }
    assert {name: part(page, name).all_text_contents() for name in expected} == expected


def test_the_page_and_the_command_agree_on_progress_and_goals(page, served):
    goal, ended = {"goal": {"deadline_s": 90, "throughput": None}}, {"finished": NOW - 1, "met": False}
    cases = [
        ("28%", "not judged", {"work_done": 289}),
        ("99%", "promised", {"work_done": 999, "promised": True}),
        ("0%", "not promised", {"work_done": 9, "verdict": "not promised: quota"}),
        ("57%", "late", {"work_done": 570, "goal": {"deadline_s": None, "throughput": 500}}),
        ("50%", "", {"work_done": 500, "state": "cancelled"} | ended),
        ("99%", "missed", {"work_done": 1000, "state": "failed"} | ended),
        ("100%", "met", {"state": "done"} | ended | {"met": True}),
    ]
    jobs = staged(page, served, [{"id": n} | goal | case[2] for n, case in enumerate(cases)])
    work, verdicts = (part(page, name).all_text_contents() for name in ("work", "verdict"))
    shown = [(text.removesuffix(" done"), verdict) for text, verdict in zip(work, verdicts, strict=True)]
    listed = [(job_lists._progress(job), job_lists._goal(job, NOW).partition(", ")[2]) for job in jobs]
    assert shown == listed == [case[:2] for case in cases]


def test_a_long_error_is_not_clipped(page, served):
    error = {"kind": "KernelError", "message": "noise\n" * 60 + "the cause"}
    staged(page, served, [{"id": 1, "state": "failed", "finished": NOW, "error": error}])
    shown = part(page, "error")
    expect(shown).to_contain_text("the cause")
    assert shown.evaluate("one => one.scrollHeight <= one.clientHeight")
    inner, outer = shown.bounding_box(), row(page, 1).bounding_box()
    assert inner["y"] + inner["height"] <= outer["y"] + outer["height"]


def test_the_timeline_is_to_scale_and_jobs_that_share_a_board_share_its_lane(page, served):
    spans = [
        {"job": 1, "name": "alone", "start": NOW - 30, "end": NOW - 20},
        {"job": 2, "name": "host", "start": NOW - 20},
        {"job": 3, "name": "guest", "start": NOW - 10},
    ]
    staged(page, served, [{"id": 3, "name": "guest", "goal": {"deadline_s": 12}}], spans)
    page.get_by_label("30 s").check()
    expect(page.locator(".tick").first).to_have_text("\N{MINUS SIGN}30 s")
    alone, host, guest = (one.bounding_box() for one in page.locator(".span").all())
    now, due = (page.locator(name).bounding_box()["x"] for name in (".tick.now", ".deadline"))
    second = alone["width"] / 10
    found = [alone["x"], host["x"], guest["x"], guest["x"] + guest["width"], due]
    assert found == pytest.approx([now + second * n for n in (-30, -20, -10, 0, 2)], abs=1)
    assert [guest["y"] - host["y"], guest["height"]] == pytest.approx([alone["height"] / 2] * 2, abs=1)


def test_a_double_click_drains_a_board(page, served):
    visit(page, served)
    drain = part(page.locator(".board").last, "drain")
    drain.click()
    expect(drain).to_have_text("Put back")
    drain.dispatch_event("click", {"detail": 2})
    polls(page, 2)
    assert served.states()[1] == "drained"
    served.json("DELETE", "/v1/boards/1/drain")


def test_a_place_in_the_address_is_no_token(page, served):
    visit(page, served)
    page.goto(f"{served.url}/#jobs")
    polls(page, 2)
    page.reload()
    expect(page.locator(".board")).to_have_count(2)


def test_a_waiting_lease_is_listed_with_its_cause_and_an_admin_ends_it(page, served):
    holder, waiter = served.add_user("holder"), served.add_user("waiter")
    with served.connect(holder) as client, client.lease(tags="big"):
        served.json("POST", "/v1/leases", {"tags": ["big"], "ttl": 600}, waiter)
        visit(page, served)
        expect(page.locator("#leases li").last).to_contain_text(re.compile("waiter .* 1 is leased to holder"))
        button(page, "End the lease of waiter").click()
        expect(page.locator("#leases li")).to_have_text([re.compile("holder has had board 0 .* left")])
    expect(page.get_by_role("img", name="Not recorded").first).to_be_visible()


def test_a_job_that_ends_after_a_hundred_newer_ones_heads_them_and_all_can_be_found(page, served):
    with contextlib.closing(served.connect(token := served.add_user("many"))) as client:
        first = waiting(client, name="oldest")
        later = [waiting(client, name=f"later {number}") for number in range(105)]
        for job in (*later, first):
            job.cancel()
    visit(page, served, token)
    expect(part(page, "name").first).to_have_text("oldest")
    button(page, "Older jobs").click()
    expect(part(page, "name")).to_have_text([f"later {number}" for number in range(5, -1, -1)])
    page.get_by_label("Search jobs").fill("LATER 77")
    expect(part(page, "reason")).to_have_text(["cancelled by many"])
