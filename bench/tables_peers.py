"""Time onefold stats on cached CSV files beside Polars and DuckDB, each in a process of its own.

Usage: python3 bench/tables_peers.py PATH_OF_ONEFOLD [KIND... | by]
"""

import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from string import ascii_lowercase

from pairs_peers import print_table

FILE_BYTES = 500_000_000
COLUMNS = 8
ROUNDS = 3
THREADS = len(os.sched_getaffinity(0))

CELLS: dict[str, Callable[[random.Random], str]] = {
    "6 decimals": lambda source: f"{source.gauss(0, 100):.6f}",
    "17 digits": lambda source: repr(source.gauss(0, 1)),
    "integers": lambda source: str(int(source.expovariate(1e-4))),
    "10% missing": lambda source: "" if source.random() < 0.1 else f"{source.gauss(0, 100):.3f}",
}

# A peer's time leaves out starting Python and importing it. It prints the seconds, those of the
# processor, and the first mean.
PEER = """
import sys, time, {module}
path, start, used = sys.argv[1], time.perf_counter(), time.process_time()
{work}
print(time.perf_counter() - start, time.process_time() - used, mean)
"""
POLARS = """
c = polars.all()
found = [getattr(c, s)().name.suffix(s) for s in ("sum", "mean", "var", "min", "max")]
mean = polars.{read}["c0mean"][0]
"""
DUCKDB = f"""
each = ", ".join(f"{{s}}(c{{k}})" for k in range({COLUMNS}) for s in ("avg", "sum", "var_pop", "min", "max"))
duckdb.execute("set threads = {THREADS}; set enable_progress_bar = false")
mean = duckdb.execute(f"select {{each}} from read_csv(?)", [path]).fetchone()[0]
"""
STREAMED = "scan_csv(path).select(found).collect(engine='streaming')"
PEERS = {
    "Polars": PEER.format(module="polars", work=POLARS.format(read="read_csv(path).select(found)")),
    "Polars, streaming": PEER.format(module="polars", work=POLARS.format(read=STREAMED)),
    "DuckDB": PEER.format(module="duckdb", work=DUCKDB),
}

# With --by: the number of keys, the numeric columns, and their kind.
GROUPED = [
    (1000, 1, "6 decimals"),
    (1000, 4, "6 decimals"),
    (1000, 8, "integers"),
    (100_000, 4, "6 decimals"),
]
POLARS_BY = """
c = polars.exclude("key")
found = [getattr(c, s)().name.suffix(s) for s in ("count", "sum", "mean", "var", "min", "max")]
mean = polars.{read}.group_by("key").agg(found).sort("key"){collect}["c0mean"][0]
"""
DUCKDB_BY = f"""
each = ", ".join(f"{{s}}(columns(* exclude key))" for s in ("avg", "count", "sum", "var_pop", "min", "max"))
duckdb.execute("set threads = {THREADS}; set enable_progress_bar = false")
mean = duckdb.execute(f"select {{each}} from read_csv(?) group by key order by key", [path]).fetchall()[0][0]
"""
PEERS_BY = {
    "Polars": PEER.format(module="polars", work=POLARS_BY.format(read="read_csv(path)", collect="")),
    "Polars, streaming": PEER.format(
        module="polars", work=POLARS_BY.format(read="scan_csv(path)", collect=".collect(engine='streaming')")
    ),
    "DuckDB": PEER.format(module="duckdb", work=DUCKDB_BY),
}


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    return next((line.split(": ")[1] for line in lines if line.startswith("model name")), "CPU")


def write_table(path: Path, cell: Callable[[random.Random], str]) -> None:
    source = random.Random(1)
    block = "".join(",".join(cell(source) for _ in range(COLUMNS)) + "\n" for _ in range(20_000)).encode()
    with path.open("wb") as file:
        file.write(",".join(f"c{k}" for k in range(COLUMNS)).encode() + b"\n")
        for _ in range(round(FILE_BYTES / len(block))):
            file.write(block)


def write_keyed_table(path: Path, keys: int, columns: int, cell: Callable[[random.Random], str]) -> None:
    source = random.Random(1)
    names = ["".join(source.choices(ascii_lowercase, k=source.randint(6, 14))) for _ in range(keys)]
    with path.open("wb") as file:
        file.write(",".join(["key", *(f"c{k}" for k in range(columns))]).encode() + b"\n")
        for _ in range(20):
            rows = ([source.choice(names), *(cell(source) for _ in range(columns))] for _ in range(20_000))
            block = "".join(",".join(row) + "\n" for row in rows).encode()
            for _ in range(round(FILE_BYTES / 20 / len(block))):
                file.write(block)


def measure(command: list[str]) -> tuple[str, float, float, float]:
    """The output, the seconds, the processor's, and the peak resident MiB, at least this script's."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    output = child.stdout.read() if child.stdout else ""
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command} failed")
    return output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def race(
    program: str, path: Path, peers: dict[str, str], *options: str, by_processor: bool = False
) -> list[str]:
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in ["onefold", *peers]}
    for _ in range(ROUNDS):
        output, seconds, used, peak = measure([program, "stats", str(path), "--csv", *options])
        runs["onefold"].append((used if by_processor else seconds, peak))
        exact = float(next(csv.DictReader(output.split("\n", 2)[:2]))["mean"])
        for name, script in peers.items():
            output, _, _, peak = measure([sys.executable, "-c", script, str(path)])
            seconds, used, mean = map(float, output.split())
            if abs(mean - exact) > 1e-6 * abs(exact):
                raise RuntimeError(f"{name} finds a mean of {mean}, and onefold {exact}")
            runs[name].append((used if by_processor else seconds, peak))
    medians = [statistics.median(seconds for seconds, _ in each) for each in runs.values()]
    cells = [
        f"{median:.2f} s, {each[-1][1]:.0f} MiB" for median, each in zip(medians, runs.values(), strict=True)
    ]
    return [*cells, f"{min(medians[1:]) / medians[0]:.1f}"]


def main(program: str, kinds: list[str]) -> None:
    caption = f"{cpu_name()}, {THREADS} threads. Polars {version('polars')}, DuckDB {version('duckdb')}."
    columns = ["onefold", *PEERS, "Times the best peer's speed"]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        if kinds == ["by"]:
            for keys, count, kind in GROUPED:
                write_keyed_table(path, keys, count, CELLS[kind])
                rows.append(
                    [
                        f"{keys:,}",
                        f"{count}, {kind}",
                        *race(program, path, PEERS_BY, "--by", "key", by_processor=True),
                    ]
                )
            return print_table("csv-by", caption, ["Keys", "Columns", *columns], rows)
        for kind in kinds or CELLS:
            write_table(path, CELLS[kind])
            rows.append([kind, *race(program, path, PEERS)])
    return print_table("csv-peers", caption, ["Cells", *columns], rows)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
