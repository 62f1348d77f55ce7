"""Time the peers of bench_arrays_gpu or bench_arrays_cpu, which run this and read its output.

Usage: python3 bench/arrays_peers.py gpu|cpu ELEMENTS [JOB]
Prints a line for each peer and job: their names, and the median in seconds.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

Job = Callable[[], object]
WIDTHS = [2, 4, 64, 1000, 16384]


def host_seconds(run: Job) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def gpu_seconds(run: Job) -> float:
    start, stop = (import_module("torch").cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    run()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1e3


def report(peer: str, jobs: Iterator[tuple[str, Job]], seconds: Callable[[Job], float]) -> None:
    for name, run in jobs:
        if name not in (sys.argv[3:] or [name]):
            continue
        slow = seconds(run) > 0.2
        print(f"{peer}/{name}", statistics.median(seconds(run) for _ in range(1 if slow else 7)))


def shared_jobs(library: Any, x: Any) -> Iterator[tuple[str, Job]]:
    for width in WIDTHS:
        matrix = x[: len(x) // width * width].reshape(-1, width)
        for axis in (0, 1):
            yield f"sum-{width}-{axis}", partial(matrix.sum, axis)
    yield "dot", partial(library.dot, x[: len(x) // 2], x[len(x) // 2 :])
    yield "median", partial(library.median, x)


def torch_jobs(count: int) -> Iterator[tuple[str, Job]]:
    torch = import_module("torch")
    x = torch.rand(count, device="cuda") * 2 - 1
    yield from shared_jobs(torch, x)
    yield "histogram", partial(torch.histc, x, 256, -1, 1)
    yield "one-bin", partial(torch.histc, x, 256, -1, 1023)


def numpy_like_jobs(library: Any, count: int) -> Iterator[tuple[str, Job]]:
    x = library.random.uniform(-1, 1, count).astype("float32")
    yield from shared_jobs(library, x)
    yield "histogram", partial(library.histogram, x, 256, (-1, 1))
    yield "one-bin", partial(library.histogram, x, 256, (-1, 1023))
    if library.__name__ != "numpy":
        return

    def describe(matrix: Any, axis: int | None) -> object:
        return [getattr(matrix, name)(axis) for name in ("mean", "var", "min", "max", "argmax")]

    yield "describe", partial(describe, x, None)
    for width in (4, 64, 16384):
        for axis in (0, 1):
            yield f"describe-{width}-{axis}", partial(describe, x.reshape(-1, width), axis)


if __name__ == "__main__":
    elements = int(sys.argv[2])
    if sys.argv[1] == "cpu" and find_spec("numpy"):
        report("numpy", numpy_like_jobs(import_module("numpy"), elements), host_seconds)
    if sys.argv[1] == "gpu" and find_spec("torch"):
        report("torch", torch_jobs(elements), gpu_seconds)
        if find_spec("cupy"):
            report("cupy", numpy_like_jobs(import_module("cupy"), elements), gpu_seconds)
