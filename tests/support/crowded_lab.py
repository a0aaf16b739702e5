"""A daemon that a class shares, with three greedy users in it, and that is restarted meanwhile."""

import contextlib
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import dfe

ENDLESS = """module endless(input clk, input rst, output reg [31:0] ticks);
  always @(posedge clk) ticks <= rst ? 0 : ticks + 1;
endmodule
"""
LONG_BEATS = 1_000_000
SEED = {"seed": 1}


def retried(request, *arguments, **options):
    """As a client does. These come from the flood's own address, so they may be closed as idle."""
    for _ in range(20):
        with contextlib.suppress(ConnectionError):
            return request(*arguments, **options)
        time.sleep(0.2)
    return request(*arguments, **options)


class CrowdedLab:
    """Runs the users, and keeps what they saw."""

    def __init__(self, served, users, think_s):
        self.served, self.think_s = served, think_s
        self.tokens = [served.add_user(f"user{n}", disk_quota=1 << 30) for n in range(users)]
        self.outcomes, self.tiny_s, self.memory_mb = Counter(), [], []
        self.up_s = self._began_s = time.monotonic()
        self._lives, self._samples = [], []
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._endless = Path(served.state.parent, "endless.sv")
        self._endless.write_text(ENDLESS)
        self._long_result = dfe.run("montecarlo", scalars=SEED, count=LONG_BEATS).data

    def run(self, seconds, restarts):
        with self.served.connect() as admin:
            admin.submit("scale", [1], scalars={"gain": 1}).result()
            admin.submit("montecarlo", scalars=SEED, count=1).result()
        used_s, self._began_s = self.usage_s(), time.monotonic()
        greedy = [self._hold_boards, self._hurry, self._flood]
        with ThreadPoolExecutor(len(self.tokens) + 1) as pool:
            roles = greedy + [self._study] * (len(self.tokens) - len(greedy))
            futures = [pool.submit(self._as_user, role, n) for n, role in enumerate(roles)]
            ended = threading.Event()
            watcher = pool.submit(self._watch, ended)
            try:
                for part in range(restarts + 1):
                    for _ in range(4):
                        time.sleep(seconds / (restarts + 1) / 4)
                        self.memory_mb.append(
                            retried(self.served.metric, "process_resident_memory_bytes") / 1e6
                        )
                    if part < restarts:
                        self.up_s = float("inf")
                        self.served.kill()
                        self._lives.append((self._began_s, time.monotonic()))
                        self.served.start()
                        self.up_s = self._began_s = time.monotonic()
                self._stop.set()
                for future in futures:
                    future.result()
            finally:
                self._stop.set()
                ended.set()
            watcher.result()
        self._lives.append((self._began_s, time.monotonic()))
        return self.usage_s() - used_s

    @property
    def busy_s(self):
        """The boards' busy time, from samples of their states and with no use of the daemon's books.

        Each sample counts for the time that is nearest to it, from the daemon's start to its kill.
        """
        total_s = 0.0
        for start_s, end_s in self._lives:
            times_s, busy = np.transpose([one for one in self._samples if start_s <= one[0] <= end_s])
            total_s += np.diff([start_s, *(times_s[1:] + times_s[:-1]) / 2, end_s]) @ busy
        return total_s

    def usage_s(self):
        return sum(row["board_seconds"] for row in retried(self.served.json, "GET", "/v1/usage"))

    def _count(self, outcome):
        with self._lock:
            self.outcomes[outcome] += 1

    def _watch(self, ended):
        rng = np.random.default_rng(0)
        while not ended.wait(rng.uniform(0.01, 0.1)):
            with contextlib.suppress(OSError, AssertionError):
                busy = sum(state != "idle" for state in self.served.states())
                self._samples.append((time.monotonic(), busy))

    def _as_user(self, role, number):
        with contextlib.closing(self.served.connect(self.tokens[number])) as client:
            role(client, np.random.default_rng(number), self.tokens[number])

    def _study(self, client, rng, _):
        while not self._stop.wait(rng.uniform(0, 2 * self.think_s)):
            choice, gain, began_s = rng.random(), int(rng.integers(-9, 9)), time.monotonic()
            x = rng.integers(-999, 999, 100 if choice < 0.7 else 100_000, np.int32)
            if choice < 0.95:
                options = {"chunk": 20_000, "deadline": 20} if choice >= 0.7 else {}
                job, expected = client.submit("scale", x, scalars={"gain": gain}, **options), gain * x
            else:
                job, expected = client.submit("montecarlo", scalars=SEED, count=LONG_BEATS), self._long_result
            self._finish(job, expected)
            if choice < 0.7:
                # One that ends as the daemon is killed counts from its own start.
                up_s, now_s = self.up_s, time.monotonic()
                self.tiny_s.append(now_s - (max(began_s, up_s) if up_s < now_s else began_s))

    def _finish(self, job, expected):
        try:
            self._count("exact" if np.array_equal(job.result(timeout=300).data, expected) else "wrong")
        except (dfe.Error, TimeoutError) as error:
            self._count(f"failed: {error}")
        if any(entry.reason.startswith("promised") for entry in job.history):
            self._count("promises kept" if job.met else "promises broken")
        job.forget()

    def _lease_all(self, token):
        for boards in (8, 4, 2, 1, 1):
            with contextlib.suppress(OSError):
                status, _ = self.served.request("POST", "/v1/leases", {"boards": boards, "ttl": 40}, token)
                self._count("greedy leases " + ("refused" if status >= 300 else "asked for"))

    def _hold_boards(self, client, *_):
        """Runs that would last for minutes: some that say so, and some that do not."""
        while not self._stop.is_set():
            jobs = [client.submit(self._endless, cycles=2**31) for _ in range(4)]
            jobs += [client.submit("montecarlo", scalars=SEED, count=4_000_000, stall=0.99) for _ in range(4)]
            self._stop.wait(15 * self.think_s)
            for job in jobs:
                job.forget(keep_kernel=True)

    def _hurry(self, client, *_):
        """A stream of tiny jobs with deadlines."""
        while not self._stop.wait(0.1):
            self._finish(client.submit("scale", [1, 2], scalars={"gain": 3}, deadline=3), [3, 6])

    def _flood(self, client, _, token):
        """Leases, silent connections, and an output that no quota holds."""
        while not self._stop.is_set():
            self._lease_all(token)
            try:
                client.submit("montecarlo", scalars=SEED, count=2**31 - 1).forget()
            except dfe.Error:
                self._count("greedy outputs refused")
            with contextlib.ExitStack() as lines:
                with contextlib.suppress(OSError):
                    for _ in range(4100):
                        lines.enter_context(socket.create_connection(("127.0.0.1", self.served.port), 10))
                self._stop.wait(4 * self.think_s)
        for lease in retried(self.served.json, "GET", "/v1/leases", token=token):
            retried(self.served.request, "DELETE", f"/v1/leases/{lease['id']}", token=token)
