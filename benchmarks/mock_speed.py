"""Time `arborz mock`, start-up included, and measure its peak memory.

python benchmarks/mock_speed.py [ROWS ...]
"""

import os
import subprocess
import sys
import tempfile
import time

from arborz.mock import SURVEYS


def measure(survey, n_rows):
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["arborz", "mock", survey, "--rows", str(n_rows), "-o", "mock.hdf5"]
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(status, command)
        return time.perf_counter() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    print("| mock | rows | seconds | peak MB |\n" + "| --- " * 4 + "|")
    for survey in SURVEYS:
        for n_rows in map(int, sys.argv[1:] or [1000, 700_000]):
            seconds, megabytes = measure(survey, n_rows)
            print(f"| `{survey}` | {n_rows:,} | {seconds:.1f} | {megabytes:.0f} |", flush=True)
