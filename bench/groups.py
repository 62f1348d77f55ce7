"""Time sums by label, and other reductions by group, beside PyTorch on a GPU or its peers on one CPU thread.

Usage: python3 bench/groups.py cpu|gpu [WORD]
With a word, only the jobs whose names have it are run.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from arrays_peers import Job, gpu_seconds
from pairs_peers import print_table
from python_package import race

import onefold

torch = import_module("torch")

# A job's name, its peer's name, and a maker of the two calls.
Contest = tuple[str, str, Callable[[], Sequence[Job]]]


def labels_of(spread: str, rows: int, groups: int, device: str) -> Any:
    """By Zipf's law, the k-th most frequent label has a share of 1 / k."""
    if spread != "Zipf":
        labels = torch.randint(groups, (rows,), device=device)
        return labels.sort().values if spread == "sorted" else labels
    ranks = (groups ** torch.rand(rows, device=device, dtype=torch.float64)).long() - 1
    return torch.randperm(groups, device=device)[ranks]


def adding(rows: int, width: int, groups: int, spread: str, device: str, dtype: str = "float32") -> list[Job]:
    shape = (width,) if width > 1 else ()
    source = torch.randn(rows, *shape, device=device, dtype=getattr(torch, dtype))
    index, target = labels_of(spread, rows, groups, device), source.new_zeros(groups, *shape)
    return [
        partial(onefold.index_add, target, index, source, out=target),
        partial(target.index_add_, 0, index, source),
    ]


def by_month(op: str, device: str, shape: tuple[int, ...], weighted: bool = False) -> list[Job]:
    x = torch.randn(365, *shape, device=device) + 280
    months = torch.arange(365, device=device) * 12 // 365
    options = {"weights": torch.rand(365, device=device)} if weighted else {}
    return [partial(onefold.group_reduce, x, months, op, 12, axis=0, **options), x.sum]


def by_label(op: str, rows: int, groups: int, device: str) -> list[Job]:
    x, labels = torch.randn(rows, device=device), labels_of("uniform", rows, groups, device)
    ours = partial(onefold.group_reduce, x, labels, op, groups)
    return [ours, partial(x.new_zeros(groups).index_add_, 0, labels, x)]


def by_key(rows: int, groups: int, device: str) -> list[Job]:
    x, keys = torch.randn(rows, device=device), labels_of("uniform", rows, groups, device) * 1_000_003

    def unique_then_add() -> Any:
        distinct, labels = keys.unique(return_inverse=True)
        return x.new_zeros(len(distinct)).index_add_(0, labels, x)

    return [partial(onefold.group_by, x, keys), unique_then_add]


def additions(device: str, shapes: list[tuple[int, int, int]]) -> Iterator[Contest]:
    for power, width, groups in shapes:
        what = f"rows of {width}" if width > 1 else "values"
        for spread in ("uniform", "Zipf"):
            make = partial(adding, 2**power, width, groups, spread, device)
            yield f"2^{power} {what} into {groups:,}, {spread}", "`index_add_`", make


def gpu_contests() -> Iterator[Contest]:
    yield from additions("cuda", [(21, 128, 2**17), (16, 4096, 50_257), (24, 3, 2**20)])
    yield from additions("cuda", [(26, 1, 10**power) for power in (3, 5, 6, 7)])
    yield (
        "2^26 values into 1,000,000, sorted",
        "`index_add_`",
        partial(adding, 2**26, 1, 10**6, "sorted", "cuda"),
    )
    for dtype in ("bfloat16", "float64"):
        make = partial(adding, 2**21, 128, 2**17, "uniform", "cuda", dtype)
        yield f"2^21 rows of 128 into 131,072, {dtype}", "`index_add_`", make
    yield (
        "2^26 values into 1,000,000, float64",
        "`index_add_`",
        partial(adding, 2**26, 1, 10**6, "uniform", "cuda", "float64"),
    )
    for op in ("sum", "mean", "var", "max", "median"):
        yield f"{op} by month of 365 x 721 x 1440", "a read", partial(by_month, op, "cuda", (721, 1440))
    yield "weighted mean by month", "a read", partial(by_month, "mean", "cuda", (721, 1440), True)
    for op in ("var", "median"):
        yield (
            f"{op} of 2^26 values by 1,000,000 labels",
            "`index_add_`",
            partial(by_label, op, 2**26, 10**6, "cuda"),
        )
    yield (
        "2^26 values by 1,000,000 sparse keys",
        "`unique`, `index_add_`",
        partial(by_key, 2**26, 10**6, "cuda"),
    )


def counting(rows: int, groups: int) -> list[Job]:
    x, labels = (
        np.random.default_rng(1).standard_normal(rows),
        labels_of("uniform", rows, groups, "cpu").numpy(),
    )
    return [partial(onefold.group_reduce, x, labels, groups=groups), partial(np.bincount, labels, x, groups)]


def sparse_product(rows: int, mean_length: int) -> list[Job]:
    """SciPy's is a plain loop. Ours includes NumPy's gathering of the vector's elements."""
    random = np.random.default_rng(1)
    offsets = np.append(0, random.poisson(mean_length, rows).cumsum())
    entries, columns = random.standard_normal(offsets[-1]), random.integers(rows, size=offsets[-1])
    matrix = import_module("scipy.sparse").csr_array((entries, columns, offsets), (rows, rows))
    x, gathered = random.standard_normal(rows), np.empty_like(entries)

    def ours() -> Any:
        return onefold.segment_reduce(x.take(columns, out=gathered, mode="wrap"), offsets, weights=entries)

    return [ours, partial(matrix.dot, x)]


def by_text(rows: int, groups: int) -> list[Job]:
    pandas, random = import_module("pandas"), np.random.default_rng(1)
    names = np.array([f"station {k}" for k in range(groups)])[random.integers(groups, size=rows)]
    x, keys = pandas.Series(random.standard_normal(rows)), pandas.Series(names)
    return [partial(onefold.group_by, x, keys, "mean"), lambda: x.groupby(keys).mean()]


def cpu_contests() -> Iterator[Contest]:
    yield from additions("cpu", [(18, 128, 2**14), (13, 4096, 6000), (22, 3, 2**18)])
    for groups in (1000, 500_000):
        yield (
            f"5,000,000 float64 values by {groups:,} labels",
            "`bincount`",
            partial(counting, 5_000_000, groups),
        )
    for length in (8, 50):
        make = partial(sparse_product, 4_000_000 // length, length)
        yield f"sparse matrix times vector, {length} entries a row", "SciPy", make
    for op in ("sum", "mean", "var", "max", "median"):
        yield f"{op} by month of 365 x 180 x 360", "a read", partial(by_month, op, "cpu", (180, 360))
    yield "weighted mean by month", "a read", partial(by_month, "mean", "cpu", (180, 360), True)
    yield "2^22 values by 100,000 sparse keys", "`unique`, `index_add_`", partial(by_key, 2**22, 10**5, "cpu")
    yield "means of 2^21 values by 1000 strings", "pandas", partial(by_text, 2**21, 1000)


def cpu_seconds(run: Job) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def main(device: str, word: str = "") -> None:
    torch.manual_seed(1)
    if device == "gpu":
        contests, seconds, machine = gpu_contests(), gpu_seconds, torch.cuda.get_device_name()
    else:
        torch.set_num_threads(1)
        os.environ["ONEFOLD_THREADS"] = "1"
        contests, seconds, machine = cpu_contests(), cpu_seconds, f"One thread, {onefold.cpu_info().simd}"
    rows = []
    for name, peer, make in contests:
        if word in name:
            ours, theirs = (each or 0 for each in race(make(), seconds, 7))
            rows.append([name, f"{ours * 1e3:.3g}", peer, f"{theirs * 1e3:.3g}", f"{ours / theirs:.2f}"])
    caption = f"{machine}; PyTorch {torch.__version__}."
    print_table(f"groups-{device}", caption, ["Job", "onefold, ms", "Peer", "ms", "Ratio"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["cpu"], ["gpu"]) or len(sys.argv) > 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
