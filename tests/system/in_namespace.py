"""Run by test_tap.py in a network namespace, where Linux is the boards' peer. Prints what it found."""

import contextlib
import json
import socket
import subprocess
import sys

import numpy as np

import dfe
from dfe.checking import conformance
from tests.support.networks import ETHERNET

assert [name for _, name in socket.if_nameindex() if name.startswith(("en", "eth", "wl"))] == []


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


def ip(words):
    return output("ip", *words.split())


def error_of(address):
    try:
        with dfe.Board(address, ETHERNET) as board:
            board.load(*conformance.KERNELS)
            conformance.more_than_a_window(board)
    except dfe.BoardError as error:
        return str(error)


@contextlib.contextmanager
def emulated(count, *image):
    taps = [f"dfe{index}" for index in range(count)]
    command = [sys.executable, "-m", "dfe.cli", "emulate", "--target", ETHERNET, "--ip", "10.1.0.2", *image]
    with subprocess.Popen(
        [*command, *(f"--tap={tap}" for tap in taps)], stdout=subprocess.PIPE, text=True
    ) as boards:
        try:
            addresses = [boards.stdout.readline().strip() for _ in taps]
            for tap in taps:
                ip(f"link set {tap} master br0 up")
            yield addresses
        finally:
            boards.terminate()


found = {}
ip("link set lo up")
found["no route"] = error_of("udp://10.1.0.2")
ip("link add br0 address 02:00:00:00:00:01 type bridge forward_delay 0 mcast_snooping 0")
ip("address add 10.1.0.1/24 dev br0")
ip("link set br0 up")
with emulated(1, *conformance.KERNELS) as (address,):
    found["pings"] = [
        output("ping", "-c3", "-i0.2", "-w20", f"-s{size}", "10.1.0.2") for size in (1, 56, 1472)
    ]
    found["neighbour"] = ip("neighbour show 10.1.0.2")
    with dfe.Board(address) as board:
        board.load(*conformance.KERNELS)
        found["trials"] = [trial(board) or trial.__name__ for trial in conformance.ALL]
    ip("link set br0 mtu 1400")
    found["narrow"] = error_of(address)
    ip("link set br0 mtu 1500")
    found["nobody"] = error_of("udp://10.1.0.99")
    ip("route add default via 10.1.0.254")
    found["routed"] = error_of("udp://10.2.0.2")
with emulated(4, "--collective", "int") as addresses, dfe.Ring(addresses[::-1], collective="int") as ring:
    x = np.random.default_rng(1).integers(-99, 99, (4, 3000), np.int32)
    found["sums"] = [np.array_equal(one, x.sum(axis=0)) for one in ring.allreduce(x).data]
print(json.dumps(found))
