"""Time everyday reductions along axes on one CPU thread, beside PyTorch and Polars.

Usage: python3 bench/axes_cpu.py [means] [others]
"""

import statistics
import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from itertools import chain, combinations
from math import prod
from typing import Any

import numpy as np
from arrays_peers import Job
from pairs_peers import print_table

import onefold

# A name, onefold's call and the one beside it.
Pair = tuple[str, Job, Job]

DTYPES = ("float32", "float64")
SHAPES = [
    (30000, 384),
    (384, 30000),
    (4_000_000, 3),
    (3, 4_000_000),
    (32, 512, 768),
    (2000, 2000, 3),
    (32, 128, 56, 56),
    (64, 3, 224, 224),
    (64, 224, 224, 3),
    (128, 2048, 7, 7),
]


@cache
def normal(dtype: str) -> Any:
    return np.random.default_rng(1).standard_normal(13_000_000).astype(dtype)


def sample(shape: tuple[int, ...], dtype: str) -> tuple[Any, Any]:
    """An array, and a tensor of the same memory."""
    torch = import_module("torch")
    torch.set_num_threads(1)
    x = normal(dtype)[: prod(shape)].reshape(shape)
    return x, torch.from_numpy(x)


def rows(dtype: str) -> Iterator[Pair]:
    norm = import_module("torch").linalg.vector_norm
    for width in (3, 32, 384, 30000):
        x, tensor = sample((11_520_000 // width, width), dtype)
        name = f"of the rows of {len(x)} x {width}; PyTorch"
        yield f"norm {name}", partial(onefold.norm, x, axis=1, threads=1), partial(norm, tensor, dim=1)
        yield f"var {name}", partial(onefold.var, x, 1, threads=1), partial(tensor.var, 1)


def extremes(dtype: str) -> Iterator[Pair]:
    x, tensor = sample((32, 360_000), dtype)
    name = "of the columns of 32 x 360000; PyTorch"
    yield f"max {name}", partial(onefold.max, x, 0, threads=1), partial(tensor.amax, 0)
    yield f"argmax {name}", partial(onefold.argmax, x, 0, threads=1), partial(tensor.argmax, 0)


def nulls(dtype: str) -> Iterator[Pair]:
    polars = import_module("polars")
    for count in (1_000_000, 10_000_000):
        absent = np.flatnonzero(np.random.default_rng(2).random(count) < 0.1)
        column = polars.Series(normal(dtype)[:count]).scatter(absent, None)
        yield f"mean of {count} with nulls; Polars", partial(onefold.mean, column, threads=1), column.mean


def dot(dtype: str) -> Iterator[Pair]:
    x, binades = normal(dtype), 100 if dtype == "float32" else 950
    wide = np.ldexp(x, np.random.default_rng(3).integers(-binades, binades, len(x), np.int32))
    ours, beside = (partial(onefold.dot, *np.split(each, 2), threads=1) for each in (wide, x))
    yield "dot of wide data; normal data", ours, beside


def best_seconds(*jobs: Job) -> list[float]:
    """The processor's time, which other programs disturb less than the clock's. A slow job runs only once."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(7):
        for job, taken in zip(jobs, times, strict=True):
            if not taken or min(taken) < 0.1:
                start = time.process_time()
                job()
                taken.append(time.process_time() - start)
    return [min(taken) for taken in times]


def ratios_of_means(shape: tuple[int, ...], dtype: str) -> dict[tuple[int, ...], float]:
    """Over each choice of some, but not all, of the axes."""
    x, tensor = sample(shape, dtype)
    ratios = {}
    for count in range(1, len(shape)):
        for axes in combinations(range(len(shape)), count):
            ours, theirs = best_seconds(partial(onefold.mean, x, axes, threads=1), partial(tensor.mean, axes))
            ratios[axes] = ours / theirs
    return ratios


def means(simd: str) -> None:
    table = []
    for shape in SHAPES:
        row = [" x ".join(map(str, shape))]
        for dtype in DTYPES:
            ratios = ratios_of_means(shape, dtype)
            axes, worst = max(ratios.items(), key=lambda each: each[1])
            row += [f"{statistics.median(ratios.values()):.2f}", f"{worst:.2f}", ", ".join(map(str, axes))]
        table.append(row)
    columns = ["Shape", "float32, median", "Worst", "Over axes", "float64, median", "Worst", "Over axes"]
    print_table(
        f"axes-means-{simd}", f"{simd}; PyTorch {import_module('torch').__version__}.", columns, table
    )


def others(simd: str) -> None:
    table: dict[str, list[str]] = {}
    for dtype in DTYPES:
        for name, *jobs in chain(rows(dtype), extremes(dtype), nulls(dtype), dot(dtype)):
            ours, theirs = best_seconds(*jobs)
            table.setdefault(name, [name]).extend([f"{ours * 1e3:.2f}", f"{ours / theirs:.2f}"])
    columns = ["Job; beside", "float32, ms", "Times as long", "float64, ms", "Times as long"]
    caption = f"{simd}; Polars {import_module('polars').__version__}."
    print_table(f"axes-others-{simd}", caption, columns, list(table.values()))


if __name__ == "__main__":
    parts = {"means": means, "others": others}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part](onefold.cpu_info().simd)
