"""Time searches on one CPU thread beside scikit-learn, SciPy and RDKit.

Usage: python3 bench/neighbours.py [peers] [spreads] [lists]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from pair_summaries_peers import caption
from pairs_peers import print_table

import onefold

random = np.random.default_rng(1)
nearest = partial(onefold.nearest, threads=1)
Call = Callable[[], object]


def least_seconds(*calls: Call, turns: int = 3, repeats: int = 1) -> list[float]:
    """The calls take turns, and the process's own time is counted."""
    best = [np.inf] * len(calls)
    for _ in range(turns):
        for number, call in enumerate(calls):
            start = time.process_time()
            for _ in range(repeats):
                call()
            best[number] = min(best[number], (time.process_time() - start) / repeats)
    return best


def embeddings(count: int, dimensions: int) -> Any:
    x = random.normal(size=(300, dimensions))[random.integers(0, 300, count)]
    x += random.normal(size=x.shape)
    return (x / np.linalg.norm(x, axis=1, keepdims=True)).astype("f4")


def race(job: str, ours: Call, name: str, theirs: Call, repeats: int = 1) -> list[str]:
    own, other = least_seconds(ours, theirs, repeats=repeats)
    return [job, f"{1e3 * own:.3g}" if own < 0.1 else f"{1e3 * own:.0f}", name, f"{own / other:.2f}"]


def against_scikit_learn() -> list[list[str]]:
    x = embeddings(20_000, 384)
    peer = import_module("sklearn.neighbors").NearestNeighbors(metric="cosine", algorithm="brute").fit(x)
    index = onefold.Index(x, "cosine")
    jobs: list[tuple[str, Call, Call]] = [
        (
            f"{k} nearest by cosine, 20,000 x 384",
            partial(nearest, x, k=k, metric="cosine"),
            partial(peer.kneighbors, n_neighbors=k),
        )
        for k in (10, 100)
    ]
    jobs += [
        (
            "Their near duplicates",
            partial(onefold.within, x, radius=0.1, metric="cosine", threads=1),
            partial(peer.radius_neighbors, radius=0.1),
        ),
        (
            "16 queries of their `Index`",
            partial(index.nearest, x[:16], 10, threads=1),
            partial(peer.kneighbors, x[:16], 10),
        ),
    ]
    wide = random.random((10_000, 128))
    fitted = import_module("sklearn.neighbors").NearestNeighbors(n_neighbors=10, algorithm="brute").fit(wide)
    jobs.append(("10 nearest, 10,000 x 128", partial(nearest, wide, k=10), fitted.kneighbors))
    return [race(job, ours, "scikit-learn", theirs) for job, ours, theirs in jobs]


def against_scipy() -> list[list[str]]:
    tree_of = import_module("scipy.spatial").cKDTree

    def built_and_queried(x: Any) -> None:
        tree_of(x).query(x, 6)

    rows = []
    for count, dimensions in (1_000_000, 3), (60_000, 4), (60_000, 5), (60_000, 8), (60_000, 10):
        x = random.random((count, dimensions))
        job = f"5 nearest, {count:,} x {dimensions}"
        rows.append(race(job, partial(nearest, x, k=5), "`cKDTree`", partial(built_and_queried, x)))
    for dimensions in 3, 5, 8:
        x, queries = random.random((1_000_000, dimensions)), random.random((10, dimensions))
        ours = partial(onefold.Index(x).nearest, queries, 5, threads=1)
        job = f"10 queries of an `Index`, 1,000,000 x {dimensions}"
        rows.append(race(job, ours, "A built `cKDTree`", partial(tree_of(x).query, queries, 5), 200))
    return rows


def against_rdkit() -> list[list[str]]:
    structures = import_module("rdkit.DataStructs")
    packed = np.packbits(random.random((20_000, 2048)) < 0.03, axis=1)
    vectors = [structures.CreateFromBinaryText(row.tobytes()) for row in packed]

    def in_bulk() -> None:
        for query in vectors[:200]:
            structures.BulkTanimotoSimilarity(query, vectors)

    ours = partial(nearest, packed[:200], packed, k=10, metric="tanimoto")
    return [
        race("10 nearest by `tanimoto`, 200 among 20,000 x 2048 bits", ours, "RDKit's bulk call", in_bulk)
    ]


def peers() -> None:
    with import_module("threadpoolctl").threadpool_limits(1):
        rows = against_scikit_learn() + against_scipy() + against_rdkit()
    columns = ["Job", "ms", "Peer", "Our time over the peer's"]
    print_table("cpu-neighbours", caption("scipy", "sklearn", "rdkit"), columns, rows)


def spreads() -> None:
    count, dimensions = 10_000, 384
    normal = random.normal(size=(count, dimensions))
    centres = random.normal(size=(300, dimensions))
    labels = random.integers(0, 300, count)
    kinds = {
        "Normal": normal,
        "A million widths from the origin": normal + 1e6,
        "One point in 100 is 10^12 times as far": normal * np.where(labels < 3, 1e12, 1)[:, None],
        "5 clusters, 10^-6 wide": centres[labels % 5] + 1e-6 * normal,
        "300 clusters, 10^-6 wide": centres[labels] + 1e-6 * normal,
        "Copies of 5 points": centres[labels % 5],
        "In order along a line": np.linspace(0, 1, count)[:, None] * centres[0],
        "Zeros, and 1 in 100 a one": (normal > 2.33).astype("f8"),
    }
    jobs = {kind: partial(nearest, x, k=10) for kind, x in kinds.items()}
    jobs["Normal queries of those 5 clusters"] = partial(
        nearest, normal, kinds["5 clusters, 10^-6 wide"], k=10
    )
    jobs["A million widths from the origin, by `dot`"] = partial(nearest, normal + 1e6, k=10, metric="dot")
    times = least_seconds(*jobs.values())
    rows = [
        [kind, f"{1e3 * took:.0f}", f"{took / times[0]:.2f}"] for kind, took in zip(jobs, times, strict=True)
    ]
    print_table("cpu-neighbour-spreads", caption(), ["Points", "ms", "Over normal points"], rows)


def lists() -> None:
    count = 1 << 18
    side = (count / 0.8) ** (1 / 3)
    boxes = side * np.eye(3), side * np.array([[1, 0, 0], [0.4, 1, 0], [-0.3, 0.4, 1]])
    fractions = random.random((count, 3))
    jobs: dict[str, Callable[..., object]] = {
        "Counted": partial(onefold.count_within, radius=2.5),
        "Counted for each atom": partial(onefold.count_within, radius=2.5, axis=1),
        "Listed": partial(onefold.within, radius=2.5),
        "As CSR, in both directions": partial(onefold.within, radius=2.5, format="csr"),
        "Listed with vectors": partial(onefold.within, radius=2.5, vectors=True),
        "The 12 nearest": partial(onefold.nearest, k=12),
    }
    rows = []
    for name, job in jobs.items():
        upright, tilted = least_seconds(*(partial(job, fractions @ box, box=box, threads=1) for box in boxes))
        rows.append([name, f"{1e3 * upright:.0f}", f"{1e3 * tilted:.0f}", f"{tilted / upright:.2f}"])
    print_table("cpu-neighbour-lists", caption(), ["Pairs", "Upright box, ms", "Tilted, ms", "Ratio"], rows)


if __name__ == "__main__":
    for table in [peers, spreads, lists]:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
