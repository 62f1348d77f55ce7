"""Time the command line on several MPI ranks of one thread each, and a file's way through the GPU.

Usage: python3 bench/ranks.py PATH_OF_ONEFOLD
"""

import os
import random
import re
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

from pairs_peers import print_table
from tables_peers import CELLS, cpu_name, write_table

CORES = len(os.sched_getaffinity(0))


def reported_seconds(command: list[str]) -> float:
    """What --time reports, which leaves out the start of the processes and of MPI."""
    run = subprocess.run([*command, "--time"], capture_output=True, text=True, check=True)
    return float(re.findall(r"onefold: ([\d.]+) s,", run.stderr)[0])


def on_ranks(program: str, folder: Path) -> None:
    table, points = folder / "table.csv", folder / "points.bin"
    write_table(table, CELLS["6 decimals"])
    points.write_bytes(array("f", (random.random() for _ in range(3 * 50_000))).tobytes())
    pairs = ["pairs", str(points), "--raw", "float32", "--dims", "3"]
    jobs = {
        "`stats`, 500 MB of CSV": ["stats", str(table)],
        "`stats`, 10 kB of CSV": ["stats", str(Path(__file__).parent.parent / "samples" / "weather.csv")],
        "`pairs --bins 100`, 50,000 points": [*pairs, "--bins", "100", "--range", "0", "2"],
        "`pairs --sum`, 50,000 points": [*pairs, "--sum"],
    }
    counts = [count for count in (1, 2, 4, 16) if count <= CORES and (count != 2 or CORES < 4)]
    rows = []
    for name, job in jobs.items():
        call = [program, *job, "--threads", "1", "--device", "cpu"]
        launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n"]
        times = [reported_seconds([*launcher, str(count), *call] if count > 1 else call) for count in counts]
        rows.append([name, *(f"{seconds:.3f}" for seconds in times)])
    columns = ["Seconds on this many ranks", *map(str, counts)]
    print_table("ranks", f"{cpu_name()}, {CORES} threads; one run each.", columns, rows)


def through_gpu(program: str, folder: Path) -> None:
    devices = subprocess.check_output([program, "devices"], text=True, stderr=subprocess.DEVNULL)
    gpus = re.findall(r"cuda:0 +([^,]+)", devices)
    if not gpus:
        return
    path = folder / "values.bin"
    block = array("f", (random.gauss(0, 1) for _ in range(1 << 18))).tobytes()
    with path.open("wb") as file:
        file.writelines([block] * 2048)
    rows = []
    for device in ["cpu", "cuda"]:
        # Naming the file again costs no more disk, and the difference leaves out the start of CUDA.
        calls = [
            [program, "stats", *[str(path)] * n, "--raw", "float32", "--device", device] for n in (1, 16)
        ]
        short, long = map(reported_seconds, calls)
        rows.append([device, f"{short:.2f}", f"{long:.2f}", f"{15 * 2**31 / (long - short) / 1e9:.1f}"])
    columns = ["Device", "2 GiB, seconds", "32 GiB, seconds", "GB/s of the difference"]
    print_table("file-gpu", f"{gpus[0]}; {cpu_name()}, {CORES} threads; one run each.", columns, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        through_gpu(sys.argv[1], Path(scratch))
        on_ranks(sys.argv[1], Path(scratch))
