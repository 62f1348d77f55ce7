"""Time `cdist` by the less common metrics on the CPU, beside SciPy, scikit-learn, NumPy and RDKit.

Usage: python3 bench/metrics_cpu.py
"""

import math
from collections.abc import Iterator
from functools import partial
from importlib import import_module

import numpy as np
from arrays_peers import Job, host_seconds
from pairs_peers import print_table
from python_package import race

import onefold

Contest = tuple[str, str, int, int, Job, Job]


def contests(random: np.random.Generator) -> Iterator[Contest]:
    x = random.random((1000, 64))
    for metric in "canberra", "braycurtis":
        scipy = partial(import_module("scipy.spatial.distance").cdist, x, x, metric)
        yield f"`{metric}`, D = 64", "SciPy", len(x), len(x), partial(onefold.cdist, x, x, metric), scipy
    numpy = partial(np.matmul, x, x.T.copy())
    yield "`dot`, D = 64", "NumPy", len(x), len(x), partial(onefold.cdist, x, x, "dot"), numpy

    x = random.uniform(-1.5, 1.5, (1000, 2))
    sklearn = partial(import_module("sklearn.metrics.pairwise").haversine_distances, x, x.copy())
    yield "`haversine`", "scikit-learn", len(x), len(x), partial(onefold.cdist, x, x, "haversine"), sklearn

    rdkit = import_module("rdkit.DataStructs")
    packed = np.packbits(random.random((20_000, 2048)) < 0.03, axis=1)
    prints = [rdkit.CreateFromBinaryText(row.tobytes()) for row in packed]

    def bulk(count: int) -> None:
        for query in prints[:count]:
            rdkit.BulkTanimotoSimilarity(query, prints)

    for count in 200, 1:
        ours = partial(onefold.cdist, packed[:count], packed, "tanimoto")
        yield "`tanimoto`, 2048 bits", "RDKit's bulk call", count, len(packed), ours, partial(bulk, count)


def main() -> None:
    rows = []
    for name, peer, height, width, *jobs in contests(np.random.default_rng(1)):
        ours, theirs = (1e9 * (each or math.nan) / (height * width) for each in race(jobs, host_seconds, 7))
        rows.append(
            [name, f"{height} x {width}", f"{ours:.3g}", peer, f"{theirs:.3g}", f"{theirs / ours:.2g}"]
        )
    cpu = onefold.cpu_info()
    columns = ["Metric", "Pairs", "onefold, ns a pair", "Peer", "Its time", "Times as fast"]
    print_table("cpu-metrics", f"Threads: {cpu.threads}; {cpu.simd}; float64.", columns, rows)


if __name__ == "__main__":
    main()
