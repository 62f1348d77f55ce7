"""Time the Python package beside NumPy and SciPy on the CPU, or beside PyTorch and CuPy on a GPU.

Usage: python3 bench/python_package.py cpu|gpu|gpu-small
"""

import os
import signal
import statistics
import sys
import threading
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from arrays_peers import Job, gpu_seconds, host_seconds
from pairs_peers import print_table

import onefold

# A name, the amount of work, and the contenders: onefold first, and None where a peer has nothing.
Contest = tuple[str, float, Sequence[Job | None]]


def race(jobs: Sequence[Job | None], seconds: Callable[[Job], float], rounds: int) -> list[float | None]:
    """Each one's median after a warm-up. They take turns, and one that is slow runs only twice more."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, times, strict=True):
            if job is not None and not (len(taken) > 2 and taken[-1] > 0.1):
                taken.append(seconds(job))
    return [statistics.median(taken[1:]) if taken else None for taken in times]


def rows_of(contests: Iterator[Contest], seconds: Callable[[Job], float]) -> list[list[str]]:
    rows = []
    for name, amount, jobs in contests:
        ours, *theirs = times = race(jobs, seconds, 9)
        best = min((each for each in theirs if each), default=None)
        rates = [f"{amount / each:.{0 if amount / each > 100 else 1}f}" if each else "" for each in times]
        rows.append([name, *rates, f"{best / ours:.2f}" if best and ours else ""])
    return rows


def small_sums(name: str, caption: str, calls: list[str], make: Callable[[Any], dict[str, Any]]) -> None:
    """The calls are text, so that nothing is timed but them."""
    columns = []
    for dtype in ("float32", "float64"):
        names = {"onefold": onefold, **make(np.random.default_rng(1).uniform(-1, 1, 1025).astype(dtype))}
        jobs = [partial(timeit.Timer(call, globals=names).timeit, 500) for call in calls]
        columns.append([f"{(each or 0) / 500 * 1e6:.2f}" for each in race(jobs, host_seconds, 15)])
    rows = [[f"`{call}`", *cells] for call, *cells in zip(calls, *columns, strict=True)]
    print_table(name, caption, ["Call", "float32, µs", "float64, µs"], rows)


def calls_in_a_loop(torch: Any, caption: str) -> None:
    """Nothing is read on the host, which waits for the GPU only after 500 calls."""
    names = {"onefold": onefold, "torch": torch, "x": torch.randn(256, 1024, device="cuda")}
    names |= {"v": torch.randn(1024, device="cuda"), "images": torch.randn(8, 32, 16, 16, device="cuda")}

    def loop(timer: timeit.Timer) -> None:
        timer.timeit(500)
        torch.cuda.synchronize()

    rows = []
    for call in (
        "sum(v)",
        "mean(x, 1)",
        "mean(x, 0)",
        "var(x, 1)",
        "argmax(x, 1)",
        "mean(images, (0, 2, 3))",
        "dot(v, v)",
    ):
        timers = [timeit.Timer(f"{library}.{call}", globals=names) for library in ("onefold", "torch")]
        ours, theirs = (each or 0 for each in race([partial(loop, each) for each in timers], host_seconds, 9))
        rows.append([f"`{call}`", f"{ours * 2e3:.1f}", f"{theirs * 2e3:.1f}", f"{ours / theirs:.2f}"])
    print_table("python-gpu-loop", caption, ["Call", "onefold, µs", "PyTorch", "Times as long"], rows)


def five_calls(x: Any) -> object:
    return x.min(), x.max(), x.argmax(), x.mean(), x.var()


def reductions(peers: list[tuple[Any, Any]]) -> Iterator[Contest]:
    """`peers` has each library, and the same float32 values in it. The amounts are GB of input."""
    x = peers[0][1]
    size, half = x.nbytes / 1e9, len(x) // 2
    yield "sum", size, [partial(onefold.sum, x), *(values.sum for _, values in peers)]
    yield "var", size, [partial(onefold.var, x), *(values.var for _, values in peers)]
    five = [partial(five_calls, values) for _, values in peers]
    yield "describe; min, max, argmax, mean and var", size, [partial(onefold.describe, x), *five]
    for width in (16384, 64, 4):
        for axis in (0, 1):
            sums = [partial(values.reshape(-1, width).sum, axis) for _, values in peers]
            ours = partial(onefold.sum, x.reshape(-1, width), axis)
            yield f"sum of {len(x) // width} x {width}, axis {axis}", size, [ours, *sums]
    dots = [partial(library.dot, values[:half], values[half:]) for library, values in [(onefold, x), *peers]]
    yield "dot of two halves", size, dots
    yield "median", size, [partial(library.median, values) for library, values in [(onefold, x), *peers]]


def cpu_reductions() -> Iterator[Contest]:
    x = np.random.default_rng(1).random(2**26, np.float32) * 2 - 1
    yield from reductions([(np, x)])
    yield (
        "histogram, 256 bins",
        x.nbytes / 1e9,
        [partial(each.histogram, x, 256, (-1, 1)) for each in (onefold, np)],
    )
    wide = np.random.default_rng(1).uniform(-1, 1, 2**25)
    yield "float64 sum", wide.nbytes / 1e9, [partial(onefold.sum, wide), wide.sum]


def cpu_pairs() -> Iterator[Contest]:
    distance = import_module("scipy.spatial.distance")
    for count, dimensions in (3000, 128), (8000, 3):
        x = np.random.default_rng(1).uniform(-1, 1, (count, dimensions))
        pairs = onefold.pair_count(count) / 1e6
        yield (
            f"pdist, N = {count}, D = {dimensions}",
            pairs,
            [partial(each.pdist, x) for each in (onefold, distance)],
        )
    ours = partial(onefold.pair_histogram, x, bins=128, range=(0, 3.5))
    yield (
        "pair_histogram of those; pdist and histogram",
        pairs,
        [ours, lambda: np.histogram(distance.pdist(x), 128, (0, 3.5))],
    )


def seconds_to_stop(job: Job) -> float:
    """The longest of three, from the signal to the exception."""
    delays = []
    for wait in (0.11, 0.23, 0.37):
        with suppress(KeyboardInterrupt):
            sent = time.perf_counter() + wait
            threading.Timer(wait, os.kill, (os.getpid(), signal.SIGINT)).start()
            job()
        delays.append(time.perf_counter() - sent)
    return max(delays)


def ctrl_c(name: str, device: str) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    endless = np.broadcast_to(1.0, (64, 2**40))
    points = np.random.default_rng(1).random((3_000_000, 3), np.float32)
    jobs: dict[str, Job] = {
        "describe": partial(onefold.describe, endless, device=device),
        "pair_histogram": partial(onefold.pair_histogram, points, bins=128, range=(0, 2), device=device),
    }
    if device == "cpu":
        jobs["median along an axis"] = partial(onefold.median, endless, 1)
        jobs["pdist"] = partial(onefold.pdist, points.reshape(-1, 900), "minkowski", p=3)
        jobs["nearest"] = partial(onefold.nearest, points.reshape(-1, 30))
    rows = [[job, f"{seconds_to_stop(run) * 1e3:.0f}"] for job, run in jobs.items()]
    print_table(name, f'With `device="{device}"`.', ["Call", "From Ctrl-C to the exception, ms"], rows)


def on_cpu() -> None:
    cpu = onefold.cpu_info()
    scipy = import_module("scipy")
    caption = f"{cpu.threads} threads, {cpu.simd}; NumPy {np.__version__}, SciPy {scipy.__version__}."
    calls = ["onefold.sum(x)", "np.sum(x)", "x.sum()"]
    small_sums("python-cpu-small", caption, calls, lambda x: {"x": x, "np": np})
    columns = ["Job", "onefold, GB/s", "NumPy", "Times as fast"]
    print_table("python-cpu-reductions", caption, columns, rows_of(cpu_reductions(), host_seconds))
    columns = ["Job", "onefold, million pairs/s", "SciPy", "Times as fast"]
    print_table("python-cpu-pairs", caption, columns, rows_of(cpu_pairs(), host_seconds))
    ctrl_c("python-cpu-ctrl-c", "cpu")


def gpu_reductions(torch: Any, cupy: Any) -> Iterator[Contest]:
    x = torch.rand(2**28, device="cuda") * 2 - 1
    same, size = cupy.from_dlpack(x), x.nbytes / 1e9
    yield from reductions([(torch, x), (cupy, same)])
    ours = partial(onefold.histogram, x, 256, (-1, 1))
    yield (
        "histogram, 256 bins",
        size,
        [ours, partial(torch.histc, x, 256, -1, 1), partial(cupy.histogram, same, 256, (-1, 1))],
    )
    labels = torch.randint(1000, x.shape, device="cuda", dtype=torch.int32)
    yield "int32 sum", size, [partial(onefold.sum, labels), labels.sum, None]
    theirs = partial(torch.zeros(1000, device="cuda").index_add_, 0, labels, x)
    yield (
        "sums by 1000 labels, counting theirs",
        2 * size,
        [partial(onefold.group_reduce, x, labels, groups=1000), theirs, None],
    )
    host = x.cpu()
    ours = partial(onefold.sum, host, device="cuda")
    yield 'sum of a host array, `device="cuda"`', size, [ours, lambda: host.cuda().sum(), None]


def gpu_pairs(torch: Any) -> Iterator[Contest]:
    a = torch.arange(50_000, device="cuda", dtype=torch.int32)

    def by_indices() -> object:
        i, j = torch.triu_indices(len(a), len(a), 1, device="cuda")
        return a[i] + a[j]

    ours: Job = partial(onefold.pairwise, a, a, upper=True)
    yield (
        "a[i] + b[j] for i < j, N = 50000; triu_indices",
        onefold.pair_count(len(a)) / 1e9,
        [ours, by_indices],
    )
    for dimensions in (3, 128):
        x = torch.rand(20_000, dimensions, device="cuda") * 2 - 1
        name = f"N = 20000, D = {dimensions}"
        yield (
            f"pdist, {name}",
            onefold.pair_count(len(x)) / 1e9,
            [partial(each.pdist, x) for each in (onefold, torch)],
        )
        yield f"cdist, {name}", len(x) ** 2 / 1e9, [partial(each.cdist, x, x) for each in (onefold, torch)]
    x, y = torch.rand(2, 2**16, 128, device="cuda")

    def by_topk() -> object:
        return [torch.cdist(part, y).topk(10, largest=False) for part in x.split(8192)]

    yield (
        "10 nearest, N = 65536, D = 128; cdist and topk",
        2**32 / 1e9,
        [partial(onefold.nearest, x, y, k=10), by_topk],
    )
    ours = partial(onefold.pair_histogram, torch.rand(2**19, 3, device="cuda"), bins=128, range=(0, 1.75))
    yield "pair_histogram, N = 524288, D = 3, 128 bins", onefold.pair_count(2**19) / 1e9, [ours, None]


def on_gpu(only_small_calls: bool = False) -> None:
    torch, cupy = import_module("torch"), import_module("cupy")
    caption = f"{onefold.gpus()[0].name}; PyTorch {torch.__version__}, CuPy {cupy.__version__}."
    calls = [
        call.format(x)
        for x in ("tensor", "cupy_array")
        for call in ("onefold.sum({}).item()", "{}.sum().item()")
    ]
    small_sums(
        "python-gpu-small",
        caption,
        calls,
        lambda x: {"tensor": torch.tensor(x).cuda(), "cupy_array": cupy.array(x)},
    )
    calls_in_a_loop(torch, caption)
    if only_small_calls:
        return
    columns = ["Job", "onefold, GB/s", "PyTorch", "CuPy", "Times as fast as the better"]
    print_table("python-gpu-reductions", caption, columns, rows_of(gpu_reductions(torch, cupy), gpu_seconds))
    columns = ["Job", "onefold, billion pairs/s", "PyTorch", "Times as fast"]
    print_table("python-gpu-pairs", caption, columns, rows_of(gpu_pairs(torch), gpu_seconds))
    ctrl_c("python-gpu-ctrl-c", "cuda")


if __name__ == "__main__":
    parts: dict[str, Job] = {"cpu": on_cpu, "gpu": on_gpu, "gpu-small": partial(on_gpu, True)}
    parts[sys.argv[1]]()
