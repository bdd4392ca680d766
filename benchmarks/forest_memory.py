"""One fit in a process of its own, which imports only that library. `forest_costs` runs it.

    python benchmarks/forest_memory.py LIBRARY TREES THREADS ARRAYS.npz

It prints the seconds, the peak megabytes that the fit added, and those of the whole process.
"""

import sys
import time
from pathlib import Path

import numpy as np
from peers import Ginigrove, ScikitLearn
from process_memory import megabytes

RIVALS = {"ginigrove": Ginigrove, "sklearn": ScikitLearn}


def main() -> None:
    make, trees, threads = RIVALS[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3])
    X, y = np.load(sys.argv[4]).values()
    make(2, threads, 0).fit(X[:: len(X) // 500], y[:: len(X) // 500])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.perf_counter()
    make(trees, threads, 0).fit(X, y)
    print(time.perf_counter() - start, megabytes() - before, megabytes())


if __name__ == "__main__":
    main()
