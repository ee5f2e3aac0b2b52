"""Share rows and a file among MPI ranks, and let them fail together. `comm` may be None."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from arborz.errors import ArborZError
from arborz.storage import files
from arborz.storage.hdf5_layout import Writable
from rail.arborz_io.page_cache import written_through


def is_first(comm: Any) -> bool:
    """Return whether this is the process that does what must be done once."""
    return comm is None or comm.rank == 0


def own_rows(comm: Any, n_rows: int) -> range:
    """Return this rank's unbroken share of the rows, which may be empty."""
    rank, size = (0, 1) if comm is None else (comm.rank, comm.size)
    return range(n_rows * rank // size, n_rows * (rank + 1) // size)


def from_all_ranks[T](comm: Any, value: T) -> list[T]:
    """Return each rank's `value`, in the order of the ranks."""
    return [value] if comm is None else list(comm.allgather(value))


@contextmanager
def together(comm: Any) -> Iterator[None]:
    """Raise on every rank if the block raises on any: one that left alone would hang the rest.

    These blocks cannot be nested.
    """
    try:
        yield
    except Exception as error:
        from_all_ranks(comm, str(error))
        raise
    for rank, message in enumerate(from_all_ranks(comm, None)):
        if message is not None:
            raise ArborZError(f"MPI rank {rank} failed: {message}")


@contextmanager
def atomic_paths(comm: Any, *paths: files.PathLike) -> Iterator[list[Path]]:
    """Give every rank the same empty temporary files, as `files.atomic_paths` does for one.

    The block must fail on every rank or on none.
    """
    with ExitStack() as stack:
        temporaries = []
        with together(comm):
            if is_first(comm):
                temporaries = stack.enter_context(files.atomic_paths(*paths))
                for temporary in temporaries:
                    temporary.touch()
        yield from_all_ranks(comm, temporaries)[0]
        with together(comm):
            stack.close()


@contextmanager
def shared_file(comm: Any, path: Path) -> Iterator[Writable]:
    """Open a file in which each rank writes its own bytes. Every rank must enter."""
    if comm is None:
        with path.open("r+b") as file, written_through(path):
            yield file
        return
    from mpi4py import MPI

    try:
        # Unlike plain writes from several machines, MPI's are safe on a network file system.
        handle = MPI.File.Open(comm, str(path), MPI.MODE_WRONLY)
        try:
            yield _MpiFile(handle)
        finally:
            handle.Close()
    except MPI.Exception as error:
        raise OSError(f"cannot write {path}: {' '.join(str(error).split())}") from error


class _MpiFile:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def seek(self, offset: int) -> None:
        self._handle.Seek(offset)

    def write(self, data: Any) -> None:
        from mpi4py import MPI

        status = MPI.Status()
        self._handle.Write(data, status)
        if status.Get_count() != len(data):  # how some MPI libraries report a full disk
            raise MPI.Exception(MPI.ERR_NO_SPACE)
