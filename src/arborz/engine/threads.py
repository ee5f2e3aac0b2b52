"""Running compiled kernels side by side.

The kernels release the GIL and run on a plain thread pool. Numba's own `parallel=True` is avoided
because callers fork, and call us from dask's threads.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

from arborz.errors import require

Map = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]


def thread_count(n_threads: int | None = None) -> int:
    """`n_threads` if given, else NUMBA_NUM_THREADS (which ceci sets), else the usable cores."""
    if n_threads is None:
        n_threads = int(os.environ.get("NUMBA_NUM_THREADS") or os.process_cpu_count() or 1)
    require(n_threads >= 1, f"n_threads must be at least 1, not {n_threads}")
    return n_threads


@contextmanager
def thread_pool(n_threads: int) -> Iterator[Map]:
    """A function like `thread_map`, whose threads serve every call until the block ends."""
    if n_threads <= 1:
        yield lambda work, tasks: [work(task) for task in tasks]
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield lambda work, tasks: list(pool.map(work, tasks))


def thread_map[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], n_threads: int | None = None
) -> list[Result]:
    """The result of `work` for each task, in the order of the tasks."""
    tasks = list(tasks)
    with thread_pool(min(thread_count(n_threads), len(tasks))) as map_tasks:
        return map_tasks(work, tasks)


def row_blocks(n_rows: int, block_rows: int) -> list[slice]:
    """The fewest blocks of nearly equal length, up to `block_rows`, that cover the rows."""
    n_blocks = max(-(-n_rows // block_rows), 1)
    return [slice(k * n_rows // n_blocks, (k + 1) * n_rows // n_blocks) for k in range(n_blocks)]


def made_ahead[Result](items: Iterator[Result], n_at_once: int, n_threads: int) -> Iterator[Result]:
    """The same items. Given a second thread, it makes the next `n_at_once` while these are used.

    It may make more than are used, so nothing else may draw on their random generator.
    """
    if n_threads <= 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(items, n_at_once))
        while ready := coming.result():
            coming = pool.submit(list, islice(items, n_at_once))
            yield from ready
