"""`python -m tests.bench.screenshot` makes docs/page.png, from a real daemon."""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dfe
from tests.support.daemons import Served, until
from tests.system.test_page import chromium

PICTURE = Path(__file__).parents[2] / "docs/page.png"
WIDTH_PX = 1200
DEADLINE_S = 12
TAGS = {"rack-1": ["big"], "rack-2": ["big"], "bench-1": ["small"], "bench-2": ["small", "teaching"]}
LAB = "".join(f'[[board]]\naddress = "emu"\nname = "{name}"\ntags = {tags}\n' for name, tags in TAGS.items())


def stage(served, clients):
    """Returns while the deadline job is at work."""
    dsp, vision, pupils = (
        clients.enter_context(contextlib.closing(served.connect(served.add_user(name, quota=3))))
        for name in ("dsp", "vision", "class")
    )
    rng = np.random.default_rng(0)
    signal = rng.integers(-1000, 1000, 100_000_000, np.int16)
    packets = rng.integers(0, 256, (60_000, 1500), np.uint8)
    frames = rng.integers(0, 256, (60_000, 2000), np.uint8)

    # These build the images, and teach the daemon the kernels' speeds.
    warm_up(served, dsp, "fir", signal[:400_000], 200_000)
    warm_up(served, pupils, "crc32", packets[:300], 150)
    warm_up(served, vision, "sobel", frames[:1000], 100)
    time.sleep(6)

    dsp.submit("fir", signal, chunk=200_000, name="filter bank")
    time.sleep(3)
    pupils.submit("crc32", packets, chunk=150, name="checksums")
    time.sleep(3)
    vision.submit("sobel", frames[:2000], chunk=100, deadline=4, name="preview").result()
    time.sleep(2)
    clients.enter_context(pupils.lease(tags="teaching"))
    time.sleep(4)
    # An offer counts on no spare board, so the job may end long before its deadline. Its progress is the cue.
    rows = rows_within(served, vision, frames, 0.7 * DEADLINE_S)
    edges = vision.submit("sobel", frames[:rows], chunk=100, deadline=DEADLINE_S, name="edges")
    pupils.submit("crc32", packets[:300], tags="teaching", name="homework")
    until(lambda: edges.progress > 0.6 or edges.finished)
    if not (edges.promised and edges.state == "running"):
        sys.exit(f"the deadline job is {edges.state}: {edges.history[-1].reason}. Try on a quieter machine")


def rows_within(served, client, frames, seconds):
    """By the offer for a job that the daemon must refuse."""
    with contextlib.suppress(dfe.RunError):
        client.submit("sobel", frames[:10_000], chunk=100, deadline=0.01, strict=True).result()
    refused = next(job for job in served.json("GET", "/v1/jobs") if job["state"] == "failed")
    served.json("DELETE", f"/v1/jobs/{refused['id']}")
    return round(refused["size"] * seconds / refused["offer"]["deadline_s"])


def warm_up(served, client, kernel, data, chunk):
    job = client.submit(kernel, data, chunk=chunk)
    job.result()
    served.json("DELETE", f"/v1/jobs/{job.id}")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as parts:
        os.environ["XDG_CONFIG_HOME"] = folder
        (lab := Path(folder, "lab.toml")).write_text(LAB)
        served = parts.enter_context(Served(folder, lab))
        page = parts.enter_context(chromium()).new_page(viewport={"width": WIDTH_PX, "height": 400})
        page.goto(f"{served.url}/#{served.token}")
        page.get_by_label("30 s").check()
        stage(served, parts)
        page.screenshot(path=PICTURE, full_page=True)


if __name__ == "__main__":
    main()
