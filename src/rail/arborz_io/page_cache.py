"""Keep a large output from filling the operating system's page cache."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

LARGE_BYTES = 2**27  # a smaller file stays cached for the next stage
PERIOD_SECONDS = 0.05


@contextmanager
def written_through(path: Path) -> Iterator[None]:
    """While the block writes `path`, send its pages to disk and hand them back for reuse.

    Finding fresh memory for gigabytes of output can cost a third of an estimator's time, above
    all in a virtual machine. The advice comes from a thread, so a slow disk holds nothing up.
    """
    done = Event()

    def advise() -> None:
        with suppress(OSError), path.open("rb") as file:  # it is only advice
            while not done.wait(PERIOD_SECONDS):
                if os.fstat(file.fileno()).st_size > LARGE_BYTES:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    if hasattr(os, "posix_fadvise"):
        Thread(target=advise, daemon=True).start()
    try:
        yield
    finally:
        done.set()
