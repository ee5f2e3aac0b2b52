"""Share rows among MPI ranks, and let the ranks fail together. `comm` is None without MPI."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from arborz.errors import ArborZError

T = TypeVar("T")


def own_rows(comm: Any, n_rows: int) -> range:
    """This rank's unbroken share of the rows, which may be empty."""
    rank, size = (0, 1) if comm is None else (comm.rank, comm.size)
    return range(n_rows * rank // size, n_rows * (rank + 1) // size)


def from_all_ranks(comm: Any, value: T) -> list[T]:
    return [value] if comm is None else list(comm.allgather(value))


@contextmanager
def together(comm: Any) -> Iterator[None]:
    """Raise on every rank if the block raises on any: one that left alone would hang the rest."""
    try:
        yield
    except Exception as error:
        from_all_ranks(comm, str(error))
        raise
    for rank, message in enumerate(from_all_ranks(comm, None)):
        if message is not None:
            raise ArborZError(f"MPI rank {rank} failed: {message}")
