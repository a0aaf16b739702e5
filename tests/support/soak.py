"""A daemon under random jobs, graphs, leases and cancellations, whose boards are killed meanwhile."""

import contextlib
import os
import signal
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

import dfe
from tests.support.daemons import until

CLIENTS = 3
EXAMPLES = Path(__file__).parents[2] / "examples"


def a_job(client, rng, x):
    gain, chunk = int(rng.integers(-9, 9)), int(rng.integers(len(x) // 8 + 1, len(x) + 2))
    options = {"chunk": chunk, "deadline": float(rng.uniform(0.01, 3)) if rng.random() < 0.4 else None}
    if rng.random() < 0.3:
        data = x.astype(np.uint8)
        sums = [zlib.crc32(data[start : start + chunk]) for start in range(0, len(x), chunk)]
        return client.submit("crc32", data, **options), lambda result: result.data.tolist() == sums
    job = client.submit("scale", x, scalars={"gain": gain}, **options)
    return job, lambda result: np.array_equal(result.data, gain * x)


def a_job_with_registers(client, rng, x):
    x, gain, chunk = np.abs(x), int(rng.integers(1, 9)), len(x) // 3 + 1
    sums = [x[start : start + chunk].sum() for start in range(0, len(x), chunk)]
    job = client.submit(EXAMPLES / "axil_gain.sv", x, registers={0: gain}, read=[4], chunk=chunk)
    return job, lambda done: np.array_equal(done.data, gain * x) and done.registers[4].tolist() == sums


def a_job_with_buffers(client, rng, x):
    x = x[:20_000]
    if rng.random() < 0.5:
        options = {"buffers": {"src": x, "dst": np.zeros_like(x)}, "scalars": {"n": len(x)}, "until": "done"}
        job = client.submit(EXAMPLES / "reverse.sv", **options)
        return job, lambda result: np.array_equal(result.buffers["dst"], x[::-1])
    x, first, chunk = np.abs(x).astype(np.uint16), rng.integers(0, 9, 1000, np.uint32), len(x) // 3 + 1
    counts = [first + np.bincount(x[at : at + chunk], minlength=1000) for at in range(0, len(x), chunk)]
    job = client.submit(EXAMPLES / "tally.sv", x, buffers={"counts": first}, chunk=chunk)
    return job, lambda result: np.array_equal(result.buffers["counts"], counts)


def a_graph(client, rng, x):
    graph, device = dfe.Graph(), rng.choice([None, "board"])
    first = graph.task("scale", x, scalars={"gain": 3}, device=device)
    second = graph.task("add", first, x, device=device)
    job = client.submit(graph, policy=str(rng.choice(["frontier", "rank"])))
    return job, lambda result: np.array_equal(result[first].data + result[second].data, 7 * x)


def one_step(client, rng):
    """Returns how it went."""
    x = rng.integers(-999, 999, int(10 ** rng.uniform(0, 5.5)), np.int32)
    if rng.random() < 0.03:
        with client.lease() as ring:
            try:
                return "exact" if np.array_equal(ring.pipeline(["loopback"], x).data, x) else "wrong"
            except dfe.BoardError:
                return "lease lost its board"
    kind = rng.choice([a_graph, a_job, a_job_with_registers, a_job_with_buffers], p=[0.25, 0.45, 0.1, 0.2])
    job, is_exact = kind(client, rng, x)
    try:
        if rng.random() < 0.25:
            time.sleep(rng.uniform(0, 0.05))
            if job.cancel():
                return "cancelled"
        return "exact" if is_exact(job.result(timeout=300)) else "wrong"
    except dfe.Error as error:
        return f"failed: {error}"
    finally:
        job.forget(keep_kernel=True)


def models(served):
    """The daemon's emulated boards, by their process ids."""
    found = []
    for listing in Path(f"/proc/{served.process.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children = listing.read_text().split()
            found += [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "model\n"]
    return found


def holdings(served):
    """What the daemon holds, once it is idle."""
    until(lambda: set(served.states()) == {"idle"} and not list((served.state / "files").iterdir()))
    own = Path(f"/proc/{served.process.pid}")
    return {
        "threads": len(list((own / "task").iterdir())),
        "descriptors": len(list((own / "fd").iterdir())),
        "processes": len(models(served)),
        "MB": served.metric("process_resident_memory_bytes") / 1e6,
    }


def soak(served, seed, *, seconds=0.0, steps=0, kill_every_s=3.0):
    """Each client goes on for at least so long, and so many steps. Counts how those went."""
    end_s, killer = time.monotonic() + seconds, np.random.default_rng(seed)

    def work(number):
        rng, outcomes = np.random.default_rng([seed, number]), Counter()
        with served.connect() as client:
            while time.monotonic() < end_s or outcomes.total() < steps:
                outcomes[one_step(client, rng)] += 1
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        futures, kills = [pool.submit(work, number) for number in range(CLIENTS)], 0
        while wait(futures, kill_every_s).not_done:
            with contextlib.suppress(ValueError, ProcessLookupError):
                os.kill(killer.choice(models(served)), signal.SIGKILL)
                kills += 1
        return sum((future.result() for future in futures), Counter(kills=kills))


def faults(outcomes):
    return {how: count for how, count in outcomes.items() if how.startswith(("wrong", "failed"))}
