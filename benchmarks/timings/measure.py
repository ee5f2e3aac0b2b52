"""Run a command, then print its seconds and its peak memory in MB.

This is a process of its own because a child's peak starts from the size of its parent.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    status = subprocess.call(sys.argv[1:])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    print(f"\n{time.perf_counter() - started} {peak_bytes / 1e6}")
    sys.exit(status)
