"""Time prefix sums and rolling statistics on one thread, beside NumPy, pandas and bottleneck.

Usage: ONEFOLD_THREADS=1 python3 bench/scans_cpu.py
"""

import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from arrays_peers import Job
from pairs_peers import print_table
from python_package import race

import onefold

COUNT = 2**22


def contests(x: Any) -> Iterator[tuple[str, list[Job | None]]]:
    pandas, bottleneck = import_module("pandas"), import_module("bottleneck")
    yield "cumsum", [partial(onefold.cumsum, x), partial(np.cumsum, x), None]
    for axis, name in enumerate(["columns", "rows"]):
        calls = [partial(each.cumsum, x.reshape(2048, -1), axis) for each in (onefold, np)]
        yield f"cumsum of {name}", [*calls, None]
    for window in 10, 100_000:
        for op in "mean", "std", "max":
            theirs = getattr(pandas.Series(x).rolling(window), op)
            inexact = partial(getattr(bottleneck, f"move_{op}"), x, window)
            yield f"rolling {op}, window {window}", [partial(onefold.rolling, x, window, op), theirs, inexact]


def cpu_seconds(job: Job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def main() -> None:
    rows = []
    for dtype in "float32", "float64":
        for name, jobs in contests(np.random.default_rng(1).standard_normal(COUNT).astype(dtype)):
            ours, theirs, inexact = (1e9 * (each or 0) / COUNT for each in race(jobs, cpu_seconds, 9))
            cells = [f"{each:.1f}" if each else "" for each in (ours, theirs, inexact)]
            rows.append([f"{dtype}, {name}", *cells, f"{ours / theirs:.2f}"])
    cpu = onefold.cpu_info()
    versions = ", ".join(
        f"{name} {import_module(name).__version__}" for name in ("numpy", "pandas", "bottleneck")
    )
    columns = ["Job", "onefold, ns", "NumPy or pandas", "bottleneck", "Over NumPy or pandas"]
    print_table(f"cpu-scans-{cpu.simd}", f"{cpu.threads} thread, {cpu.simd}; {versions}.", columns, rows)


if __name__ == "__main__":
    main()
