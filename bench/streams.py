"""Time Dask's reductions, Summary along an axis and describe_table beside their peers.

Usage: python3 bench/streams.py cpu|gpu
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from pairs_peers import print_table
from tables_peers import THREADS, cpu_name

import onefold

GRID, CHUNK_STEPS, ROUNDS = (180, 360), 50, 3
TABLE_ROWS = 20_000_000


def best_seconds(run: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    times = []
    for _ in range(ROUNDS):
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def lazy_steps(steps: int) -> Any:
    """Each chunk is a copy of one in memory, as if it were read from a cached file."""
    dask = import_module("dask.array")
    chunk = np.random.default_rng(1).standard_normal((CHUNK_STEPS, *GRID), np.float32)
    chunks = ((CHUNK_STEPS,) * (steps // CHUNK_STEPS), *((length,) for length in GRID))
    return dask.map_blocks(lambda: chunk.copy(), chunks=chunks, meta=chunk[:0, :0, :0])


def dask_job(job: str, steps: int, exact: bool) -> Callable[[], object]:
    x, library = lazy_steps(steps), onefold if exact else import_module("dask.array")
    months, days = np.arange(steps) // 30 % 12, np.float32(28 + np.arange(steps) % 4)
    if job == "mean by month":
        if exact:
            return lambda: onefold.group_reduce(x, months, "mean", axis=0).compute()
        return lambda: library.stack([x[months == month].mean(0) for month in range(12)]).compute()
    if job == "weighted mean":
        return lambda: library.average(x, 0, days).compute()
    return lambda: getattr(library, job)(x, 0).compute()


def table_job(path: Path, library: str) -> Callable[[], object]:
    statistics = ("count", "sum", "mean", "var", "min", "max")
    if library == "onefold":
        parquet = import_module("pyarrow.parquet")
        return lambda: onefold.describe_table(
            parquet.ParquetFile(path, pre_buffer=False).iter_batches(), by="key"
        )
    if library == "Polars":
        polars = import_module("polars")
        found = [getattr(polars.exclude("key"), name)().name.suffix(name) for name in statistics]
        return lambda: polars.scan_parquet(path).group_by("key").agg(found).collect(engine="streaming")
    each = ", ".join(f"{name.replace('var', 'var_pop')}(columns(* exclude key))" for name in statistics)
    return lambda: import_module("duckdb").sql(f"select {each} from '{path}' group by key").fetchall()


def measured(make: Callable[[], Callable[[], object]]) -> tuple[float, float]:
    return best_seconds(make(), time.process_time), resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss * 1024 / 1e6


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def cells(makers: list[Callable[[], Callable[[], object]]]) -> list[str]:
    found = [alone(measured, make) for make in makers]
    ratio = found[0][0] / min(seconds for seconds, _ in found[1:])
    return [*(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in found), f"{ratio:.2f}"]


def write_table(path: Path) -> None:
    arrow, random, rows = import_module("pyarrow"), np.random.default_rng(1), 1_000_000
    names = np.array([f"station {number}" for number in range(1000)])
    table = arrow.table(
        {"key": random.choice(names, rows), "x": random.normal(size=rows), "y": random.random(rows)}
    )
    with import_module("pyarrow.parquet").ParquetWriter(path, table.schema) as file:
        for _ in range(TABLE_ROWS // rows):
            file.write_table(table)


def on_cpu() -> None:
    machine = f"{cpu_name()}, {THREADS} threads"
    jobs = [
        ("mean", 6000),
        ("mean", 24000),
        *((job, 6000) for job in ("nanmean", "var", "weighted mean", "mean by month")),
    ]
    rows = [
        [job, f"{steps:,}", *cells([partial(dask_job, job, steps, exact) for exact in (True, False)])]
        for job, steps in jobs
    ]
    print_table(
        "dask",
        f"{machine}. Dask {version('dask')}.",
        ["Job", "Steps", "onefold", "Dask", "Times as long"],
        rows,
    )
    libraries = ["onefold", "Polars", "DuckDB"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        alone(write_table, path)
        row = cells([partial(table_job, path, library) for library in libraries])
    caption = (
        f"{machine}. pyarrow {version('pyarrow')}, Polars {version('polars')}, DuckDB {version('duckdb')}."
    )
    print_table("describe-table", caption, [*libraries, "Times as long as the better"], [row])


def on_gpu() -> None:
    torch, rows = import_module("torch"), []

    def finished(run: Callable[[], object]) -> None:
        run()
        torch.cuda.synchronize()

    for shape, axis in ((65536, 768), 0), ((64, 256, 56, 56), (0, 2, 3)), ((365, 180, 360), 0):
        x = torch.randn(shape, device="cuda")
        summary = onefold.Summary(axis=axis)
        runs: list[Callable[[], object]] = [
            partial(summary.add, x),
            partial(onefold.describe, x, axis),
            x.cpu,
        ]
        rows.append(
            [f"{shape}, {axis}", *(f"{1e3 * best_seconds(partial(finished, run)):.2f}" for run in runs)]
        )
    columns = ["Shape, axis", "`Summary.add`, ms", "`describe`", "A copy to the host"]
    print_table("summary-gpu", f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}.", columns, rows)


if __name__ == "__main__":
    {"cpu": on_cpu, "gpu": on_gpu}[sys.argv[1]]()
