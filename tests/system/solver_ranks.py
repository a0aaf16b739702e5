"""`mpiexec python -m mpi4py solver_ranks.py SCENE...`: what solvers use. Scenes share one communicator."""

import functools
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from cluster_ranks import PEERS, data, last, moves, rank, reductions, same, size, world
from mpi4py import MPI

import dfe
from dfe.cluster.mpi import Communicator, Request


def started(comm, name, *arguments, **keywords):
    """`same`, for the nonblocking form."""
    same(comm, name if name == "Sendrecv" else f"I{name.lower()}", *arguments, **keywords)


def dtypes(comm):
    """Each dtype with each op, while the reducing collectives take turns."""
    turn = 0
    for dtype in map(
        np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "g", "c8", "c16"]
    ):
        for op in [MPI.SUM, MPI.PROD, MPI.MIN, MPI.MAX][: 2 if dtype.kind == "c" else 4]:
            many = data(3 * size, dtype)
            if dtype.kind in "fc":
                many = (many.real % 9 - 4 + (1j * rank if dtype.kind == "c" else 0)).astype(dtype)
            name = ["Allreduce", "Reduce", "Scan", "Reduce_scatter_block", "Iallreduce"][turn % 5]
            same(comm, name, many, np.zeros(3 if "scatter" in name else 3 * size, dtype), op=op)
            turn += 1
    reductions(comm, np.float64, MPI.SUM, 40)
    reductions(comm, np.int8, MPI.PROD, 3)
    same(comm, "Reduce_scatter", data(size * last // 2, "i8"), data(rank, "i8"), list(range(size)))
    same(comm, "Allreduce", data(0, "f8"), data(0, "f8"))
    same(comm, "Allreduce", data(5, "i8"), data(5, "i8"), op=MPI.BXOR)
    for dtype in ("i4", "f8"):
        same(comm, "Exscan", data(5, dtype), data(5, dtype, 1))
    # MPI has no arithmetic on booleans, and not every MPI has float16.
    for terms, op, function in [
        (data(20, bool), MPI.SUM, np.add),
        (data(20, bool), MPI.PROD, np.multiply),
        (data(20, bool), MPI.MIN, np.minimum),
        (data(20, bool), MPI.MAX, np.maximum),
        (data(21, "f2") / 7, MPI.SUM, np.add),
    ]:
        total = np.empty_like(terms)
        comm.Allreduce(terms, total, op)
        assert total.tobytes() == functools.reduce(function, world.allgather(terms)).tobytes()


def same_bits(comm):
    """Floats are folded in rank order, and the host treats special values as the unit does."""
    rng = np.random.default_rng(rank)
    terms = rng.normal(size=100) * 10.0 ** rng.integers(-9, 9, 100)
    total = np.empty_like(terms)
    comm.Allreduce(terms, total)
    assert total.tobytes() == functools.reduce(np.add, world.allgather(terms)).tobytes()
    special = rng.choice(np.float32([0.0, -0.0, 0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1]), 300)
    for op in (MPI.SUM, MPI.MIN, MPI.MAX):
        by_unit, by_host = special.copy(), special.astype(np.float64)
        comm.Allreduce(MPI.IN_PLACE, by_unit, op)
        comm.Allreduce(MPI.IN_PLACE, by_host, op)
        assert by_host.astype(np.float32).tobytes() == by_unit.tobytes()
        assert len(set(world.allgather(by_host.tobytes()))) == 1


def requests(comm):
    moves(comm, np.int16, 3, started)
    reductions(comm, np.int64, MPI.MAX, 2, started)

    def in_own_order(handles):
        for number in np.random.default_rng(rank).permutation(len(handles)):
            handles[number].Wait()

    def by_testing(handles):
        while not all(handle.Test() for handle in handles[::-1]):
            pass

    def by_any(handles):
        while MPI.Request.Waitany(handles) != MPI.UNDEFINED:
            pass

    for wait in (in_own_order, by_testing, by_any, Request.Waitall, MPI.Request.Waitall):
        arrays = [data(4, dtype, 5) for dtype in ("f8", "i4", "i8")]
        wanted = [world.allreduce(array) for array in arrays]
        handles = [comm.Iallreduce(MPI.IN_PLACE, array) for array in arrays] + [world.Ibarrier()]
        wait(handles)
        assert all(map(np.array_equal, arrays, wanted))
        assert all(handle == MPI.REQUEST_NULL and handle.Test() and handle.Wait() for handle in handles)
        assert handles[0].cycles > 0

    # A start waits for no rank, and the collective goes on while ranks are in other calls.
    x = np.float64([rank])
    if rank == 0:
        request = comm.Iallreduce(MPI.IN_PLACE, x)
        assert not request.Test()
        comm.Send(b"go", 1)
    elif rank == 1:
        comm.Recv(bytearray(2))
    world.Barrier()
    if rank:
        request = comm.Iallreduce(MPI.IN_PLACE, x)
        request.Wait()
    world.Barrier()
    request.Wait()
    assert x[0] == sum(range(size))


def request_mistakes(comm):
    x, is_odd = np.zeros(6), rank == 1
    for call, words in [
        (lambda: comm.Iallreduce(None, x[is_odd:]).Wait(), r"rank 1 is in Iallreduce\(5 of float64"),
        (lambda: comm.Ibcast(x[:: 1 + is_odd]).Wait(), "Ibcast on rank 1: .* contiguous"),
        (lambda: comm.Ibarrier().Wait() if is_odd else comm.Barrier(), "rank 1 is in Ibarrier"),
        (lambda: comm.Recv(x) if is_odd else comm.Ibarrier().Wait(), "rank 1 is in Recv"),
        (lambda: Request.Waitall([comm.Ibcast(x, rank), comm.Ibarrier()]), "root=1"),
    ]:
        with pytest.raises(dfe.InputError, match=words):
            call()
    with pytest.raises(MPI.Exception):
        MPI.Request.Waitall([comm.Ibcast(x, rank)])
    same(comm, "Iallreduce", data(6, "f8"), x)


def objects(comm):
    own, each = {"rank": [rank] * 9 * rank}, [(rank, "x" * other) for other in range(comm.size)]
    for name, *arguments in [
        ("bcast", own, 1),
        ("scatter", each, 1),
        ("gather", own, 1),
        ("allgather", own),
        ("alltoall", each),
        ("reduce", [rank], MPI.SUM, 1),
        ("allreduce", (rank % 2, rank), MPI.MAXLOC),
        ("barrier",),
    ]:
        assert getattr(comm, name)(*arguments) == getattr(PEERS.get(comm, world), name)(*arguments), name
    with pytest.raises(dfe.InputError, match=r"allreduce with MPI\.MIN"):
        comm.allreduce(1, MPI.MIN if comm.rank else MPI.MAX)
    with pytest.raises(dfe.InputError, match="an item for each"):
        comm.scatter([])


def solver(comm):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/cluster/mpi_cg.py"))
    b = np.random.default_rng(rank).normal(size=(1, 3))
    (x, iterations), (wanted, wanted_iterations) = (example["solve"](one, b) for one in (comm, world))
    assert iterations == wanted_iterations > 2
    np.testing.assert_allclose(x, wanted, atol=1e-12)
    np.testing.assert_allclose(example["laplacian"](world, x), b, atol=1e-9)


def split(comm, *arguments):
    part, peer = comm.Split(*arguments), PEERS.get(comm, world).Split(*arguments)
    assert (part == MPI.COMM_NULL) == (peer == MPI.COMM_NULL) == (not part)
    if part:
        assert (part.Get_rank(), part.Get_size()) == (peer.rank, peer.size)
        PEERS[part] = peer
    return part


def splits(comm):
    # Each pair's words pass a board of the other pair.
    pair = split(comm, rank % 2)
    reductions(pair, np.float32, MPI.SUM, 70)
    same(pair, "Alltoall", data(300, "i4"), data(300, "i4", 1))
    # The order of these three is neither that of the chain nor its reverse. Rank 1 is in MPI's own barrier.
    if three := split(comm, MPI.UNDEFINED if rank == 1 else 7, [5, 0, 9, -2][rank]):
        moves(three, np.uint8, 5)
        reductions(three, np.int32, MPI.SUM, 2)
        objects(three)
        nested = split(three, three.rank == 1, -three.rank)
        three.Free()
        assert not three
        same(nested, "Scan", data(3, "f8"), data(3, "f8", 1))
        status = MPI.Status()
        nested.Sendrecv(b"x", (nested.rank + 1) % nested.size, recvbuf=bytearray(1), status=status)
        assert status.source == (nested.rank - 1) % nested.size
    world.Barrier()
    # Communicators are independent, so ranks may start their collectives in different orders.
    parts = [pair, split(comm, rank // 2), comm.Dup(), comm]
    arrays = [data(5, "i4", seed) for seed in range(4)]
    wanted = [PEERS.get(part, world).allreduce(array) for part, array in zip(parts, arrays, strict=True)]
    order = np.roll(range(4), rank)
    Request.Waitall([parts[number].Iallreduce(MPI.IN_PLACE, arrays[number]) for number in order])
    assert all(map(np.array_equal, arrays, wanted))


def split_mistakes(comm):
    with pytest.raises(dfe.InputError, match="Split on rank 2: color"):
        comm.Split(-5 if rank == 2 else 0)
    pair, x = split(comm, rank % 2), np.zeros(4)
    other = pair.Dup()
    # The even ranks are meanwhile in MPI's own barrier, and notice nothing.
    for call, words in [
        (lambda: pair.Allreduce(None, x[:rank]), r"rank 3 is in Allreduce\(3 of float64.* ranks \[1, 3\]"),
        (lambda: (pair if rank == 1 else other).Barrier(), "for ever"),
        (lambda: pair.Send(x, 1) if rank == 1 else other.Recv(x), "for ever"),
    ]:
        if rank % 2:
            with pytest.raises(dfe.InputError, match=words):
                call()
    world.Barrier()
    same(pair, "Allreduce", data(4, "f8"), x)
    other.Free()
    with pytest.raises(dfe.InputError, match="closed"):
        other.Ibarrier()
    if rank == 0:
        with pytest.raises(dfe.InputError, match="rank 2 is in close"):
            pair.Barrier()
    # A request that no other rank matches ends with the communicator.
    request = comm.Ibarrier() if rank == 1 else None
    comm.close()
    if request:
        with pytest.raises(dfe.InputError, match="rank 1 is in Ibarrier"):
            request.Wait()


if __name__ == "__main__":
    with Communicator() as whole:
        for scene in sys.argv[1:]:
            globals()[scene](whole)
