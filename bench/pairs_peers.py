"""Time SciPy's pdist beside bench_pairs_cpu, and PyTorch's pdist and cdist if there is a GPU.

Usage: python3 bench/pairs_peers.py FOLDER_OF_THE_BENCHMARKS
"""

import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def print_table(name: str, caption: str, columns: list[str], rows: list[list[str]]) -> None:
    print(f"<!-- {name} -->\n{caption}\n")
    for row in [columns, ["---"] * len(columns), *rows]:
        print("|", " | ".join(row), "|")
    print(f"<!-- /{name} -->\n")


def median_seconds(run: Callable[[], object]) -> float:
    run()
    return statistics.median(timeit.repeat(run, number=1, repeat=3))


def against_scipy(programs: Path) -> None:
    numpy, distance = import_module("numpy"), import_module("scipy.spatial.distance")
    rows = []
    for count, dimensions in [(10_000, 3), (4000, 16), (3000, 128)]:
        points = numpy.random.default_rng(1).uniform(-1, 1, (count, dimensions))
        out = numpy.empty(count * (count - 1) // 2)
        theirs = median_seconds(partial(distance.pdist, points, out=out))
        ours = float(subprocess.check_output([programs / "bench_pairs_cpu", str(count), str(dimensions)]))
        rates = [f"{out.size / seconds / 1e6:.1f}" for seconds in (ours, theirs)]
        rows.append([str(dimensions), str(count), *rates, f"{theirs / ours:.1f}"])
    columns = ["D", "N", "onefold, million pairs/s", "SciPy", "Times as fast"]
    print_table("cpu-pairs-scipy", f"SciPy {import_module('scipy').__version__}.", columns, rows)


def pytorch() -> None:
    torch = import_module("torch")
    if not torch.cuda.is_available():
        return

    def rate(run: Callable[[], object], pairs: int) -> str:
        return f"{pairs / median_seconds(lambda: (run(), torch.cuda.synchronize())) / 1e9:.1f}"

    count = 20_000
    rows = []
    for name in ["float32", "float64"]:
        for dimensions in [3, 128]:
            x = torch.rand(count, dimensions, dtype=getattr(torch, name), device="cuda") * 2 - 1
            triangle = rate(partial(torch.pdist, x), count * (count - 1) // 2)
            rectangle = rate(partial(torch.cdist, x, x), count * count)
            rows.append([name, str(dimensions), triangle, rectangle, f"{torch.cdist(x, x).diag().max():.0e}"])
    columns = ["Type", "D", "pdist, billion pairs/s", "cdist, rectangle", "Largest of cdist's diagonal"]
    print_table("gpu-pairs-torch", f"PyTorch {torch.__version__}, N = {count}.", columns, rows)


if __name__ == "__main__":
    against_scipy(Path(sys.argv[1]))
    if find_spec("torch"):
        pytorch()
