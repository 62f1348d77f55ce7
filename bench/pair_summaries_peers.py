"""Time pair histograms on the CPU beside SciPy and Numba, on the same points.

Usage: python3 bench/pair_summaries_peers.py FOLDER_OF_THE_BENCHMARKS [histograms] [cutoff]
"""

import math
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pairs_peers import median_seconds, print_table

numpy = import_module("numpy")
spatial = import_module("scipy.spatial")


def caption(*packages: str) -> str:
    model = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    versions = [f"{name} {import_module(name).__version__}" for name in packages]
    return ", ".join([model.split(": ")[1], *versions]) + "."


def uniform(count: int, dimensions: int) -> Any:
    return numpy.random.default_rng(1).random((count, dimensions))


def our_seconds(points: Any, threads: int, *job: object) -> float:
    program = Path(sys.argv[1]) / "bench_pair_summaries_cpu"
    with tempfile.NamedTemporaryFile() as file:
        points.tofile(file.name)
        return float(
            subprocess.check_output([program, file.name, *map(str, (points.shape[1], threads, *job))])
        )


def plain_loop(x: Any, counts: Any, high: float) -> None:
    scale = len(counts) / high
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            square = (x[i, 0] - x[j, 0]) ** 2 + (x[i, 1] - x[j, 1]) ** 2 + (x[i, 2] - x[j, 2]) ** 2
            counts[int(math.sqrt(square) * scale)] += 1


def stored_then_counted(points: Any, bins: int, high: float) -> None:
    numpy.histogram(spatial.distance.pdist(points), bins, (0, high))


def histograms() -> None:
    points, high = uniform(12_000, 3), 1.75
    loop = import_module("numba").njit(plain_loop)
    rows = []
    for bins in [128, 1000, 8000]:
        ours = our_seconds(points, 1, bins, high)
        stored = median_seconds(partial(stored_then_counted, points, bins, high))
        looped = median_seconds(partial(loop, points, numpy.zeros(bins, "i8"), high))
        rate = math.comb(len(points), 2) / ours / 1e6
        rows.append([str(bins), f"{rate:.0f}", f"{stored / ours:.1f}", f"{looped / ours:.1f}"])
    columns = ["Bins", "Million pairs/s", "Times as fast as pdist and histogram", "As a Numba loop"]
    print_table("cpu-pair-histograms", caption("scipy", "numba"), columns, rows)


def counted_by_tree(points: Any, radii: Any) -> None:
    tree = spatial.cKDTree(points)
    tree.count_neighbors(tree, radii, cumulative=False)


def cutoff() -> None:
    rows = []
    for count in [100_000, 1_000_000]:
        points, radius = uniform(count, 3), (100 / (4 / 3 * math.pi * count)) ** (1 / 3)
        ours = our_seconds(points, 1, 100, radius)
        radii = numpy.linspace(0, radius, 101)
        theirs = timeit.timeit(partial(counted_by_tree, points, radii), number=1)
        rows.append([str(count), f"{ours:.3f}", f"{theirs:.3f}"])
    print_table("cpu-pair-cutoff", caption("scipy"), ["N", "onefold, s", "cKDTree.count_neighbors, s"], rows)


if __name__ == "__main__":
    for table in [histograms, cutoff]:
        if table.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            table()
