"""Kernel sums, trajectories and variograms on the CPU, beside their peers, whose answers it also checks.

Usage: python3 bench/pair_physics.py        It needs SciPy, MDAnalysis and gstools.
"""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import onefold

RANDOM = np.random.default_rng(1)
Call = Callable[[], Any]
Row = tuple[str, Call, str, Call]


def best_seconds(clock: Callable[[], float], *calls: Call) -> list[float]:
    best = [np.inf] * len(calls)
    for _ in range(7):
        for k, call in enumerate(calls):
            if 0.5 < best[k] < np.inf:
                continue
            start = clock()
            call()
            best[k] = min(best[k], clock() - start)
    return best


def densities() -> Iterator[Row]:
    for dimensions in 1, 2, 3:
        data, queries = RANDOM.normal(size=(2, 5000, dimensions))
        peer = import_module("scipy.stats").gaussian_kde(data.T)

        def ours(data: Any = data, queries: Any = queries, covariance: Any = peer.covariance) -> Any:
            whiten = np.linalg.cholesky(np.linalg.inv(covariance))
            sums = onefold.pair_sum(queries @ whiten, data @ whiten, kernel="gaussian", axis=1, threads=1)
            return sums / len(data) / np.sqrt(np.linalg.det(2 * np.pi * covariance))

        np.testing.assert_allclose(ours(), peer(queries.T), rtol=1e-11)
        yield (
            f"Density estimate, 5000 x 5000, D = {dimensions}",
            ours,
            "`gaussian_kde`",
            partial(peer, queries.T),
        )


def trajectories() -> Iterator[Row]:
    count, atoms = 12, 999
    frames = RANDOM.uniform(0, 21, (count, atoms, 3)).astype(np.float32)
    lengths = 21 + RANDOM.uniform(0, 1, (count, 3))
    for name, angles in ("upright", (90, 90, 90)), ("tilted", (80, 95, 105)):
        boxes = np.hstack([lengths, np.tile(angles, (count, 1))]).astype(np.float32)
        ours = partial(
            onefold.rdf, frames, boxes=boxes, exclude=np.arange(atoms) // 3, bins=75, range=(0, 6), threads=1
        )
        universe = import_module("MDAnalysis").Universe.empty(atoms, trajectory=True)
        universe.load_new(frames, format="memory", dimensions=boxes)
        group = universe.atoms
        peer = import_module("MDAnalysis.analysis.rdf").InterRDF(
            group, group, nbins=75, range=(0, 6), exclusion_block=(3, 3)
        )
        # It works in float32, and divides by the mean volume.
        np.testing.assert_allclose(ours()[0], peer.run().results.rdf, rtol=5e-3)
        yield (
            f"g(r) of {count} frames of {atoms} atoms, {name} boxes, `exclude`",
            ours,
            "MDAnalysis",
            peer.run,
        )
    many = partial(onefold.rdf, RANDOM.uniform(0, 21, (1000, 300, 3)), bins=75, range=(0, 6))
    changing = partial(many, boxes=RANDOM.uniform(21, 22, 1000))
    yield (
        "g(r) of 1000 frames of 300 atoms, a box for each, all threads",
        changing,
        "one box",
        partial(many, box=21.5),
    )


def variograms() -> Iterator[Row]:
    x, values, edges = RANDOM.uniform(0, 100, (4000, 2)), RANDOM.normal(size=4000), np.linspace(0, 50, 21)
    values[::10] = np.nan
    ours = partial(onefold.variogram, x, values, bins=edges, direction=(2, 1), skip_nan=True, threads=1)
    peer = partial(
        import_module("gstools").vario_estimate, x.T, values, edges, direction=[(2, 1)], return_counts=True
    )
    (semivariance, counts, _), (_, expected, expected_counts) = ours(), peer()
    np.testing.assert_array_equal(counts, expected_counts)
    np.testing.assert_allclose(semivariance, expected, rtol=1e-12)
    yield "Variogram of 4000 points along a direction, with gaps", ours, "gstools", peer


def histograms() -> Iterator[Row]:
    x, weights = RANDOM.uniform(0, 1, (16384, 3)), RANDOM.normal(size=16384)
    plain = partial(onefold.pair_histogram, x, bins=100, range=(0, 1.8), threads=1)
    yield "Histogram of 16384 points with weights", partial(plain, weights=weights), "no weights", plain
    half = partial(plain, range=(0, 0.45))
    yield (
        "Histogram in a tilted box, to about half its width",
        partial(half, box=(1, 1, 1, 80, 95, 105)),
        "upright",
        partial(half, box=1),
    )


def main() -> None:
    import_module("gstools").config.NUM_THREADS = 1
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"<!-- pair-physics -->\n{cpu[0]}, {len(cpu)} cores.", end=" ")
    print("One thread's processor time, unless it says all.\n")
    print("| Job | onefold, ms | Beside | ms | Speed-up |\n| --- | --- | --- | --- | --- |")
    for rows in densities, trajectories, variograms, histograms:
        for job, ours, name, peer in rows():
            own, other = best_seconds(
                time.perf_counter if "all threads" in job else time.thread_time, ours, peer
            )
            print(f"| {job} | {own * 1e3:.1f} | {name} | {other * 1e3:.1f} | {other / own:.3g} |", flush=True)
    print("<!-- /pair-physics -->")


if __name__ == "__main__":
    main()
