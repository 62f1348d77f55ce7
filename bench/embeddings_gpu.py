"""Time searches among embeddings on a GPU, beside PyTorch's inexact ones.

Usage: python3 bench/embeddings_gpu.py [memory] [peers] [spreads]
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any

from arrays_peers import Job, gpu_seconds
from pairs_peers import print_table
from python_package import race

import onefold

torch = import_module("torch")
DIMENSIONS = 768


def normal(count: int) -> Any:
    return torch.randn(count, DIMENSIONS, device="cuda")


def embeddings(count: int) -> Any:
    """Unit vectors around 300 centres. One in 100 nearly repeats another."""
    x = normal(300)[torch.randint(300, (count,), device="cuda")] + normal(count)
    x[::100] = x[1::100] + 0.1 * normal(count // 100)
    return torch.nn.functional.normalize(x)


def by_product(queries: Any, points: Any, keep: Callable[[Any], object]) -> None:
    halves = points.half()
    for some in queries.half().split(4096):
        keep(some @ halves.T)


def milliseconds(*jobs: Job | None) -> list[str]:
    return [
        "" if each is None else f"{1e3 * each:.{2 if each < 0.01 else 0}f}"
        for each in race(jobs, gpu_seconds, 3)
    ]


def memory() -> tuple[list[str], list[list[str]]]:
    """The library keeps some memory between calls, so this table comes first, and its least job first."""

    def outside_pytorch() -> int:
        free, total = torch.cuda.mem_get_info()
        return int(total - free - torch.cuda.memory_reserved())

    many = embeddings(1_000_000)
    x, copies = many[:100_000], many[:5].repeat(20_000, 1)
    jobs = {
        "16 queries among a million": (many, partial(onefold.nearest, x[:16], many, k=10)),
        "... by `cosine`": (many, partial(onefold.nearest, x[:16], many, k=10, metric="cosine")),
        "Near duplicates of 100,000": (x, partial(onefold.within, x, radius=0.1**0.5)),
        "10 nearest of 100,000": (x, partial(onefold.nearest, x, k=10)),
        "... of copies of 5 points": (x, partial(onefold.nearest, copies, k=10)),
        "100 nearest of 100,000": (x, partial(onefold.nearest, x, k=100)),
        "10 nearest of 300,000": (many[:300_000], partial(onefold.nearest, many[:300_000], k=10)),
    }
    torch.cuda.synchronize()
    before = outside_pytorch()
    rows = []
    with ThreadPoolExecutor(1) as worker:
        for name, (points, job) in jobs.items():
            most, running = before, worker.submit(job)
            while not running.done():
                most = max(most, outside_pytorch())
            running.result()
            rows.append([name, f"{points.nbytes >> 20}", f"{most - before >> 20}"])
    return ["Job", "Points, MiB", "Most beside the points and the result, MiB"], rows


def peers() -> tuple[list[str], list[list[str]]]:
    x, many = embeddings(100_000), embeddings(1_000_000)
    queries = many[:16] + 0.01 * normal(16)

    def top(k: int) -> Callable[[Any], object]:
        return lambda products: products.topk(k)

    rows = []
    for metric, radius in ("euclidean", 0.1**0.5), ("cosine", 0.05):
        jobs: dict[str, tuple[Job, Job | None]] = {
            f"{k} nearest of 100,000": (
                partial(onefold.nearest, x, k=k, metric=metric),
                partial(by_product, x, x, top(k + 1)),
            )
            for k in (10, 100)
        }
        jobs["Their near duplicates"] = (
            partial(onefold.within, x, radius=radius, metric=metric),
            partial(by_product, x, x, lambda products: (products >= 0.95).nonzero()),
        )
        jobs["16 queries among a million"] = (
            partial(onefold.nearest, queries, many, k=10, metric=metric),
            partial(by_product, queries, many, top(10)),
        )
        jobs["... of an `Index`, or of points kept in float16"] = (
            partial(onefold.Index(many, metric).nearest, queries, 10),
            partial(by_product, queries, many.half(), top(10)),
        )
        rows += [[name, f"`{metric}`", *milliseconds(*both)] for name, both in jobs.items()]
    graph = gpu_seconds(partial(onefold.nearest, many, k=10))
    rows.append(["10 nearest of a million", "`euclidean`", f"{1e3 * graph:.0f}", ""])
    return ["Job", "Metric", "onefold, ms", "PyTorch in float16, ms"], rows


def spreads() -> tuple[list[str], list[list[str]]]:
    count = 100_000
    noise, centres = normal(count), normal(300)
    labels = torch.randint(300, (count,), device="cuda")
    kinds: dict[str, Callable[[], Any]] = {
        "Normal": lambda: noise,
        "10,000 widths from the origin": lambda: noise + 1e4,
        "One point in 100 is 10^12 times as far": lambda: noise * torch.where(labels < 3, 1e12, 1)[:, None],
        "5 clusters, 10^-4 wide": lambda: centres[labels % 5] + 1e-4 * noise,
        "50 clusters, 10^-4 wide": lambda: centres[labels % 50] + 1e-4 * noise,
        "300 clusters, 10^-4 wide": lambda: centres[labels] + 1e-4 * noise,
        "Copies of 5 points": lambda: centres[labels % 5],
        "In order along a line": lambda: torch.linspace(0, 1, count, device="cuda")[:, None] * centres[0],
        "Zeros, and 1 in 100 a one": lambda: (noise > 2.33).float(),
    }
    rows = []
    for kind, make in kinds.items():
        x = make()
        radius = float(onefold.nearest(x, k=10, rows=(0, 9))[0][:, -1].median())
        jobs = partial(onefold.nearest, x, k=10), partial(onefold.count_within, x, radius=radius)
        rows.append([kind, *milliseconds(*jobs)])
    for kind, x, metric in [
        ("10,000 widths from the origin", noise + 1e4, "dot"),
        (
            "Zeros, and 1 in 300 a one",
            (noise >= noise.amax(1, keepdim=True).clamp(max=2.7)).float(),
            "cosine",
        ),
    ]:
        search = partial(onefold.nearest, x, k=10, metric=metric)
        rows.append([f"{kind}, by `{metric}`", *milliseconds(search, None)])
    return ["Points", "10 nearest, ms", "Count within about that far, ms"], rows


if __name__ == "__main__":
    torch.manual_seed(1)
    caption = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}."
    for table in [memory, peers, spreads]:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print_table(f"gpu-embeddings-{table.__name__}", caption, *table())
            sys.stdout.flush()
