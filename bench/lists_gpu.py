"""Time neighbour lists, trees and the less common metrics on a GPU.

Usage: python3 bench/lists_gpu.py [lists] [trees] [metrics]
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module

from arrays_peers import Job, gpu_seconds
from pairs_peers import print_table

import onefold

torch = import_module("torch")
uniform = partial(torch.rand, device="cuda")


def milliseconds(run: Job) -> float:
    slow = gpu_seconds(run) > 0.1
    return 1e3 * statistics.median(gpu_seconds(run) for _ in range(1 if slow else 5))


def show(name: str, columns: list[str], rows: list[list[str]]) -> None:
    print_table(name, f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}.", columns, rows)


def lists() -> None:
    count = 1 << 20
    side = (count / 0.8) ** (1 / 3)
    boxes = side * torch.eye(3), side * torch.tensor([[1, 0, 0], [0.4, 1, 0], [-0.3, 0.4, 1]])
    fractions = uniform(count, 3)
    jobs: dict[str, Callable[..., object]] = {
        "Counted": partial(onefold.count_within, radius=2.5),
        "Counted for each atom": partial(onefold.count_within, radius=2.5, axis=1),
        "Listed": partial(onefold.within, radius=2.5),
        "Listed with vectors": partial(onefold.within, radius=2.5, vectors=True),
        "As CSR, in both directions": partial(onefold.within, radius=2.5, format="csr"),
        "The same, the nearest first": partial(onefold.within, radius=2.5, format="csr", nearest_first=True),
        "The 12 nearest": partial(onefold.nearest, k=12),
    }
    rows = []
    for name, job in jobs.items():
        upright, tilted = (milliseconds(partial(job, fractions @ box.cuda(), box=box)) for box in boxes)
        rows.append([name, f"{upright:.1f}", f"{tilted:.1f}", f"{tilted / upright:.2f}"])
    show("gpu-neighbour-lists", ["Pairs", "Upright box, ms", "Tilted, ms", "Ratio"], rows)


def trees() -> None:
    rows = []
    for dimensions in 2, 3, 4, 5, 6, 8:
        x = uniform(1 << 20, dimensions)
        radius = float(onefold.nearest(x[:256], x, k=21)[0][:, -1].median())
        jobs = partial(onefold.nearest, x, k=10), partial(onefold.within, x, radius=radius, format="csr")
        rows.append([str(dimensions), *(f"{milliseconds(job):.1f}" for job in jobs)])
    show("gpu-trees", ["D", "The 10 nearest, ms", "A graph of about 20 a point, ms"], rows)


def metrics() -> None:
    count = 1 << 14
    vectors, bits = uniform(count, 128), (256 * uniform(count, 256)).byte()
    inputs = dict.fromkeys(["euclidean", "dot", "braycurtis", "canberra"], vectors)
    rows = []
    for metric, x in (inputs | {"haversine": uniform(count, 2), "tanimoto": bits}).items():
        jobs = partial(onefold.cdist, x, x, metric), partial(onefold.nearest, x, k=10, metric=metric)
        points = f"{x.shape[1]} {str(x.dtype).removeprefix('torch.')}"
        rows.append([f"`{metric}`", points, *(f"{milliseconds(job):.1f}" for job in jobs)])
    show("gpu-metrics", ["Metric", "A point", "`cdist`, ms", "The 10 nearest, ms"], rows)


if __name__ == "__main__":
    torch.manual_seed(1)
    for table in [lists, trees, metrics]:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
