"""`mpiexec python -m mpi4py cluster_ranks.py SCENE [ARGUMENT...]`. A failed assertion aborts all ranks."""

import os
import signal
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from mpi4py import MPI

import dfe
from dfe.cluster.mpi import Communicator
from dfe.ring.pairings import EthernetSwitch
from dfe.ring.switched_run import SwitchedRun

world = MPI.COMM_WORLD
rank, size, last = world.rank, world.size, world.size - 1

PEERS = {}
"""MPI's own communicator for each of ours that is not of the whole world."""


def data(length, dtype, seed=0):
    """Whole numbers, so that a sum of floats is the same in any order."""
    rng = np.random.default_rng([rank, seed])
    if np.dtype(dtype).kind in "iu":
        return rng.integers(0, 256, length * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    return rng.integers(-1 if dtype is bool else -999, 1 if dtype is bool else 999, length).astype(dtype)


def same(comm, name, *arguments, **keywords):
    """Makes a call with MPI and with the boards, each on its own copy of the arrays."""
    outcomes, size = [], comm.size
    for caller in (PEERS.get(comm, world), comm):
        arrays = []

        def copy(given, arrays=arrays):
            if isinstance(given, np.ndarray):
                arrays.append(given.copy("K"))
                return arrays[-1]
            return [copy(part) for part in given] if isinstance(given, list) else given

        if request := getattr(caller, name)(*map(copy, arguments), **keywords):
            request.Wait()
        outcomes.append(arrays)
    for wanted, array in zip(*outcomes, strict=True):
        # MPI leaves the rest of the buffer undefined.
        is_scratch = "reduce_scatter" in name.lower() and arguments[0] is MPI.IN_PLACE
        length = len(array) // size if is_scratch else None
        np.testing.assert_array_equal(array[:length], wanted[:length], f"{name} {keywords}", strict=True)


def moves(comm, dtype, n, same=same):
    rank, size, last = comm.rank, comm.size, comm.size - 1
    one, room, many, rooms = (
        data(length, dtype, seed) for seed, length in enumerate([n, n] + [n * size] * 2)
    )
    root = n % size
    is_root = rank == root
    same(comm, "Bcast", one, root=root)
    same(comm, "Scatter", many if is_root else None, room, root=root)
    same(comm, "Scatter", many, MPI.IN_PLACE if is_root else room, root=root)
    same(comm, "Gather", one, rooms if is_root else None, root=root)
    same(comm, "Gather", MPI.IN_PLACE if is_root else one, rooms, root=root)
    for given in (one, MPI.IN_PLACE):
        same(comm, "Allgather", given, rooms)
    for given in (many, MPI.IN_PLACE):
        same(comm, "Alltoall", given, rooms)
    counts = np.random.default_rng(n).integers(0, n + 1, (size, size))
    out, into, firsts = counts[rank].tolist(), counts[:, rank].tolist(), counts[0].tolist()
    backwards = [n * (last - other) for other in range(size)]
    same(comm, "Alltoallv", [many, out], [rooms, (into, backwards)])
    same(comm, "Scatterv", [many, (firsts, backwards)], room[: firsts[rank]], root=root)
    same(comm, "Gatherv", one[: firsts[rank]], [rooms, firsts], root=root)
    same(comm, "Allgatherv", [one, firsts[rank]], [rooms, (firsts, backwards)])
    same(comm, "Sendrecv", one, (rank + 1) % size, 7, room, (rank - 1) % size)


def reductions(comm, dtype, op, n, same=same):
    rank, size = comm.rank, comm.size
    one, room, many = data(n, dtype), data(n, dtype, 1), data(n * size, dtype, 2)
    same(comm, "Allreduce", one, room, op=op)
    same(comm, "Allreduce", MPI.IN_PLACE, one, op=op)
    same(comm, "Reduce", MPI.IN_PLACE if rank == 1 else one, room if rank == 1 else None, op=op, root=1)
    same(comm, "Scan", one, room, op=op)
    same(comm, "Reduce_scatter_block", many, room, op=op)
    same(comm, "Reduce_scatter_block", MPI.IN_PLACE, many, op=op)
    counts = [n + 1, n - 1, *[n] * (size - 2)]
    same(comm, "Reduce_scatter", many, data(counts[rank], dtype), counts, op=op)
    same(comm, "Reduce_scatter", MPI.IN_PLACE, many, [n] * size, op=op)


def everything():
    with Communicator() as comm:
        blocks = data(2000 * size, np.int32)
        same(comm, "Alltoall", blocks, data(2000 * size, np.int32, 1))
        if rank == 0:
            with dfe.Ring("emu", size=size) as ring:
                assert comm.cycles == ring.alltoall([blocks] * size).cycles
        for dtype, n in [(np.int32, 700), (np.uint8, 5), (np.complex128, 1), (np.float32, 0)]:
            moves(comm, dtype, n)
        reductions(comm, np.int32, MPI.SUM, 300)
        reductions(comm, np.float32, MPI.MAX, 3)
        for dtype, ops in [
            (np.uint32, [MPI.MIN, MPI.MAX, MPI.BAND, MPI.BOR, MPI.BXOR]),
            (np.float32, [MPI.SUM, MPI.MIN]),
            (np.int16, [MPI.SUM, MPI.MIN, MPI.BXOR]),
            (np.uint8, [MPI.MAX]),
            (bool, [MPI.LAND, MPI.LOR, MPI.LXOR]),
        ]:
            for op in ops:
                same(comm, "Allreduce", data(50, dtype), data(50, dtype, 1), op=op)
        same(comm, "Allreduce", data(9, np.int64) % 3, data(9, np.int64), op=MPI.LAND)
        same(comm, "Allreduce", [data(40, np.uint8), 6, MPI.INT], [data(40, np.uint8, 1), 6, MPI.INT])
        same(comm, "Bcast", data(12, np.float64).reshape(3, 4).T, root=last)
        same(
            comm, "Allgatherv", data(2, "f8"), [data(3 * size, "f8"), [2] * size, range(0, 3 * size, 3), "d"]
        )
        comm.Barrier()
        messages(comm)


def messages(comm):
    """The ranks between the two ends are meanwhile in MPI's own barrier."""
    status, room = MPI.Status(), bytearray(8)
    if rank == last:
        comm.Send(b"hello", 0, tag=3)
    elif rank == 0:
        comm.Recv(room, status=status)
        assert (room, status.source, status.tag, status.Get_count()) == (b"hello\0\0\0", last, 3, 5)
    world.Barrier()
    if rank:
        comm.Send(np.int32([rank]), 0, tag=rank)
    for tag in range(last, 0, -1) if rank == 0 else ():
        comm.Recv([room, MPI.INT], tag=tag)
        assert room[0] == tag


def some(*addresses):
    with Communicator(boards=list(addresses) or None, collective="int") as comm:
        x = data(100, np.int32)
        same(comm, "Allreduce", x, x)
        same(comm, "Alltoall", data(20 * size, np.int16), data(20 * size, np.int16, 1))
        same(comm, "Iallreduce", data(5, np.float32), data(5, np.float32, 1))
        messages(comm)


def switched(*addresses):
    with (
        mock.patch.object(EthernetSwitch, "is_faster", return_value=True),
        mock.patch.object(SwitchedRun, "run", autospec=True, side_effect=SwitchedRun.run) as run,
        Communicator(boards=list(addresses), collective="int") as comm,
    ):
        same(comm, "Alltoall", data(1500 * size, np.int32), data(1500 * size, np.int32, 1))
        part = comm.Split(rank % 2, -rank)
        PEERS[part] = world.Split(rank % 2, -rank)
        same(part, "Alltoall", data(50 * part.size, np.int32), data(50 * part.size, np.int32, 1))
        same(comm, "Allreduce", data(100, np.int32), data(100, np.int32, 1))
    assert run.call_count == 2


def leased():
    some()
    with Communicator(collective="int") as comm:
        total = np.int32([rank])
        comm.Split(rank % 2).Allreduce(MPI.IN_PLACE, total)
        assert total[0] == sum(range(rank % 2, size, 2))
    with Communicator(collective="int", timeout=1e-4) as comm:
        with pytest.raises(dfe.RunError, match="timed out"):
            comm.Bcast(np.zeros(200_000, np.int32))
        same(comm, "Scan", data(9, np.int32), data(9, np.int32, 1))
    with Communicator(world.Split(rank > 0), collective="int") as comm:
        total = np.int32([rank])
        comm.Allreduce(MPI.IN_PLACE, total)
        assert total[0] == (sum(range(size)) if rank else 0)


def payload():
    told = []

    class Tapped(MPI.Intracomm):
        def __getattribute__(self, name):
            assert name in ("rank", "size", "Get_rank", "Get_size", "Dup", "Free", "Iallgather", "Iprobe"), (
                name
            )
            return super().__getattribute__(name)

        def Iallgather(self, own, room):  # noqa: N802
            told.append(bytes(own))
            return super().Iallgather(own, room)

    x = np.frombuffer(b"mark" * 200_000, np.int32)
    total = np.empty_like(x)
    with Communicator(Tapped(world)) as comm:
        comm.Allreduce(x, total, MPI.MAX)
    assert total.tobytes() == x.tobytes()
    assert told
    assert not any(b"mark" in piece for piece in told)
    assert sum(len(piece.rstrip()) for piece in told) < x.nbytes / 20
    if rank == 0:
        with dfe.Ring("emu", size=size) as ring:
            assert comm.cycles == ring.allreduce([x] * size, "max").cycles


def mistakes():
    for boards, words in [
        (["emu"], "an address for each"),
        ("nowhere" if rank else "emu", "not the address"),
    ]:
        with pytest.raises(dfe.InputError, match=words):
            Communicator(boards=boards)
    os.environ["DFE_BOARDS"] = "emu"
    with pytest.raises(dfe.InputError, match="Lease more"):
        Communicator()
    with Communicator(boards="emu") as comm:
        x, is_odd = np.zeros(6, np.int32), rank == 1
        for call, words in [
            (lambda: comm.Allreduce([1, 2] if is_odd else x, x), "on rank 1: a buffer must be"),
            (
                lambda: comm.Allreduce(None, x.astype(float) if is_odd else x),
                r"rank 1 is in Allreduce\(6 of float64",
            ),
            (lambda: comm.Allreduce(None, x[is_odd:]), r"rank 1 is in Allreduce\(5 of int32"),
            (lambda: comm.Allreduce(None, x, MPI.MAXLOC), "op must be one of"),
            (lambda: comm.Allreduce(None, x.astype(complex), MPI.MIN), "not defined for complex128"),
            (lambda: comm.Allreduce(None, x.astype(float), MPI.BOR), "not defined for float64"),
            (lambda: comm.Allreduce(None, x, MPI.MIN if is_odd else MPI.MAX), "same call on all"),
            (lambda: comm.Bcast(x, root=rank), "root=1"),
            (lambda: comm.Bcast(x, root=size if is_odd else 0), "root must be from 0"),
            (lambda: comm.Bcast(x[is_odd:]), "rank 1 is sent 24 bytes, and expects 20"),
            (lambda: comm.Bcast(x[::2]), "contiguous"),
            (lambda: comm.Bcast(bytes(4)), "read-only"),
            (lambda: comm.Bcast([x, 7]), "the buffer has 6"),
            (lambda: comm.Reduce_scatter(x, x[:1]), "counts agree"),
            (lambda: comm.Barrier() if is_odd else comm.Bcast(x), "rank 1 is in Barrier"),
            (lambda: comm.Send(x, (rank + 1) % size), "use Sendrecv"),
            (lambda: comm.Sendrecv(x, (rank + 1) % size, 0, x[1:]), "has room for 20"),
        ]:
            with pytest.raises(dfe.InputError, match=words):
                call()
        same(comm, "Allreduce", data(6, np.int32), x)
        if is_odd:
            (emulator,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
            os.kill(int(emulator), signal.SIGKILL)
        with pytest.raises(dfe.BoardError, match="board 1 stopped"):
            comm.Allreduce(None, x)
        same(comm, "Allreduce", data(6, np.int32), x)
        if not is_odd:
            with pytest.raises(dfe.InputError, match="rank 1 is in close"):
                comm.Barrier()
    with pytest.raises(dfe.InputError, match="closed"):
        comm.Barrier()
    with Communicator(boards="emu", timeout=1e-4) as comm, pytest.raises(dfe.RunError, match="timed out"):
        comm.Bcast(np.zeros(200_000, np.int32))
    with pytest.raises(KeyError if is_odd else dfe.RunError), Communicator(boards="emu") as comm:
        {0: comm.Barrier, 2: lambda: comm.Recv(x)}[rank]()
    Communicator(boards="emu")
    MPI.Finalize()


def kernels():
    x = np.arange(6000, dtype=np.int32) * (rank + 1)
    total, expected, parts = np.empty_like(x), np.empty_like(x), np.empty_like(x)
    with Communicator(collective="int") as comm:
        if rank == 1:
            assert np.array_equal(comm.run("scale", x, scalars={"gain": 3}).data, 3 * x)
            with pytest.raises(dfe.RunError, match="short of its count"):
                comm.run("scale", x, scalars={"gain": 3}, count=len(x) + 1)
        scaled = comm.stage("scale", x, scalars={"gain": rank - 2}, count=len(x))
        for is_staged in (True, rank != 1):
            comm.Allreduce(scaled if is_staged else (rank - 2) * x, total)
            world.Allreduce((rank - 2) * x, expected)
            assert np.array_equal(total, expected)
            assert (comm.result and comm.result.streams["m_axis"].beats) == (len(x) if is_staged else None)
            assert comm.cycles < 1.3 * len(x)
        comm.Alltoall(scaled, parts)
        world.Alltoall((rank - 2) * x, expected)
        assert np.array_equal(parts, expected)
        for name in ("Alltoall", "Scatter"):
            room = slice(len(x) // (size if name == "Scatter" else 1))
            getattr(comm, name)(scaled if rank == 0 else (rank - 2) * x, parts[room])
            getattr(world, name)((rank - 2) * x, expected[room])
            assert np.array_equal(parts, expected)
        short = comm.stage("scale", x[: -1 if rank else None], scalars={"gain": 1}, count=len(x))
        with pytest.raises(dfe.RunError, match="scale is short of its count"):
            comm.Allreduce(short, total)
        with pytest.raises(dfe.InputError, match="Give that stage a count"):
            comm.Allreduce(x if rank else comm.stage("loopback", x), total)
        few = comm.stage("scale", x[:6], scalars={"gain": 2}, count=6)
        request = comm.Iallreduce(few, total[:6], MPI.PROD)
        request.Wait()
        world.Allreduce(2 * x[:6], expected[:6], MPI.PROD)
        assert np.array_equal(total[:6], expected[:6])
        assert request.result.streams["m_axis"].beats == 6
        ends, backwards = comm.Split(rank == 1), comm.Split(key=-rank)
        ends.Allreduce(ends.stage("scale", x[:6], scalars={"gain": 2}, count=6), total[:6])
        assert np.array_equal(total[:6], np.arange(6) * (4 if rank == 1 else 8))
        with pytest.raises(dfe.InputError, match="Run the kernel first"):
            backwards.Alltoall(few, total[:6])
        comm.Allreduce(np.ones_like(x), total)
        assert set(total) == {size}


def crash():
    comm = Communicator()
    assert rank != 1, "a mistake of the user's"
    world.Barrier()
    comm.close()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
