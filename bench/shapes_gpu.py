"""Time reductions along axes on a GPU beside PyTorch, on the shapes that people have.

Usage: python3 bench/shapes_gpu.py [everyday|weights|random|whole]...
"""

import math
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from arrays_peers import Job, gpu_seconds
from pairs_peers import print_table
from python_package import race
from sweep_gpu import bare_read, torch

import onefold

Table = tuple[list[str], list[list[str]]]

EVERYDAY = [
    ((256, 1024), "float32", (1,)),
    ((8192, 4096), "bfloat16", (1,)),
    ((8192, 4096), "float32", (0,)),
    ((512, 50257), "float32", (1,)),
    ((64, 256, 56, 56), "float32", (0, 2, 3)),
    ((64, 3, 224, 224), "float32", (0, 2, 3)),
    ((32, 512, 768), "float32", (0, 1)),
    ((64, 2048, 7, 7), "float16", (2, 3)),
]
STREAM = torch.cuda.Stream()


def replayed(jobs: list[Job], size: int) -> list[float]:
    """Microseconds for each job in a replayed graph, which holds it several times if it reads few bytes."""
    copies = 10 if size < 1 << 28 else 2
    graphs = []
    with torch.cuda.stream(STREAM):
        STREAM.wait_stream(torch.cuda.default_stream())
        for job in jobs:
            job()
            graphs.append(torch.cuda.CUDAGraph())
            graphs[-1].capture_begin()
            for _ in range(copies):
                job()
            graphs[-1].capture_end()

        def seconds(replay: Job) -> float:
            replay()  # so that the GPU is busy while the next is queued
            return gpu_seconds(replay)

        return [1e6 * (each or math.nan) / copies for each in race([g.replay for g in graphs], seconds, 3)]


def normal(shape: Any, type_name: str = "float32") -> Any:
    dtype = getattr(torch, type_name)
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype, device="cuda")
    return torch.randint(100, shape, dtype=dtype, device="cuda")


def both(operation: str, x: Any, axes: tuple[int, ...]) -> list[Job]:
    theirs = {"var": partial(torch.var, correction=0), "max": torch.amax}.get(operation)
    return [
        partial(getattr(onefold, operation), x, axes),
        partial(theirs or getattr(torch, operation), x, axes),
    ]


def beside(jobs: list[Job], size: int) -> list[str]:
    ours, theirs = replayed(jobs, size)
    return [f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]


def text_of(shape: Any) -> str:
    return " × ".join(map(str, shape))  # noqa: RUF001


def everyday() -> Table:
    rows = []
    for shape, type_name, axes in EVERYDAY:
        x = normal(shape, type_name)
        times = [each for operation in ("mean", "var") for each in beside(both(operation, x, axes), x.nbytes)]
        rows.append([f"{text_of(shape)} {type_name}", ", ".join(map(str, axes)), *times])
    x = (4 * normal((512, 50257))).softmax(1)
    rows.append(
        [f"Sums of a {text_of(x.shape)} softmax", "1", *beside(both("sum", x, (1,)), x.nbytes), "", "", ""]
    )
    return ["Shape", "Axes", "mean, µs", "PyTorch", "Ratio", "var, µs", "PyTorch", "Ratio"], rows


def weighted_jobs() -> Iterator[tuple[str, Any, int, Job]]:
    """A name, the input, the bytes of all that is read, and the call."""
    x = normal((16384, 16384))
    weights = torch.rand_like(x)
    mask = weights > 0.1
    gaps = x.where(mask, math.nan)
    for axis in (0, 1):
        for name in ("sum", "mean"):
            call = partial(getattr(onefold, name), axis=axis)
            line = weights[0].clone()
            yield f"{name}, axis {axis}, masked", x, x.nbytes + mask.nbytes, partial(call, x, where=mask)
            yield f"{name}, axis {axis}, skipping NaN", x, x.nbytes, partial(call, gaps, skip_nan=True)
            yield f"{name}, axis {axis}, a weight each", x, 2 * x.nbytes, partial(call, x, weights=weights)
            yield f"{name}, axis {axis}, weights along it", x, x.nbytes, partial(call, x, weights=line)
    x = 280 + 15 * normal((365, 721, 1440))
    latitudes = torch.linspace(-math.pi / 2, math.pi / 2, 721, device="cuda").cos().clamp(min=0)[:, None]
    yield "year, mean by latitude", x, x.nbytes, partial(onefold.mean, x, (1, 2), weights=latitudes)
    for name in ("mean", "describe", "median"):
        yield f"year, {name} of the days", x, x.nbytes, partial(getattr(onefold, name), x, 0)


def beside_read(jobs: Iterator[tuple[str, Any, int, Job]]) -> Table:
    rows = []
    for name, x, size, job in jobs:
        read = bare_read(x.view(-1))

        def seconds(each: Job, read: Job = read) -> float:
            read()  # hides Python's time
            return gpu_seconds(each)

        ours, bare = (each or math.nan for each in race([job, read], seconds, 5))
        rows.append(
            [name, f"{ours * 1e3:.2f}", f"{size / ours / 1e9:.0f}", f"{ours / bare * x.nbytes / size:.2f}"]
        )
    return ["Job", "ms", "GB/s", "Reads"], rows


def whole_jobs() -> Iterator[tuple[str, Any, int, Job]]:
    for type_name in ("float32", "bfloat16"):
        x = normal((32768, 32768), type_name)
        for name, axis in (
            ("sum", None),
            ("describe", None),
            ("mean", 0),
            ("mean", 1),
            ("var", 1),
            ("describe", 0),
        ):
            where = "whole" if axis is None else f"axis {axis}"
            yield f"{type_name}, {name}, {where}", x, x.nbytes, partial(getattr(onefold, name), x, axis)


def drawn(chance: random.Random) -> tuple[str, Any, tuple[int, ...]]:
    """Sizes are even in their logarithm, and so are the cuts between the axes."""
    operation = chance.choice(["sum", "mean", "var", "max"])
    types = ["float16", "bfloat16", "float32", "float32", "float64"]
    type_name = chance.choice(types + ["uint8", "int32"] * (operation in ("sum", "max")))
    count = 10 ** chance.uniform(6, 9) / getattr(torch, type_name).itemsize
    shares = [chance.expovariate(1) for _ in range(chance.randint(2, 5))]
    shape = [round(2 * (count / 2 ** len(shares)) ** (share / sum(shares))) for share in shares]
    order = chance.sample(range(len(shape)), len(shape)) if chance.random() < 0.5 else range(len(shape))
    axes = sorted(chance.sample(range(len(shape)), chance.randint(1, len(shape) - 1)))
    return operation, normal(shape, type_name).permute(*order), tuple(axes)


def random_shapes() -> Table:
    chance = random.Random(1)
    found = []
    for _ in range(200):
        operation, x, axes = drawn(chance)
        ours, theirs = replayed(both(operation, x, axes), x.nbytes)
        name = f"{operation} of {text_of(x.shape)} {str(x.dtype).removeprefix('torch.')}"
        found.append((ours / theirs, [name, str(x.stride()), str(axes), f"{ours:.1f}", f"{theirs:.1f}"]))
    found.sort(reverse=True)
    shown = found if "--all" in sys.argv else found[:3]
    rows = [[*row, f"{ratio:.2f}"] for ratio, row in shown]
    rows.append(["The median of all 200", "", "", "", "", f"{statistics.median(r for r, _ in found):.2f}"])
    return ["Job", "Strides", "Axes", "µs", "PyTorch", "Ratio"], rows


PARTS: dict[str, Callable[[], Table]] = {
    "everyday": everyday,
    "weights": lambda: beside_read(weighted_jobs()),
    "random": random_shapes,
    "whole": lambda: beside_read(whole_jobs()),
}

if __name__ == "__main__":
    chosen = [word for word in sys.argv[1:] if word != "--all"] or list(PARTS)[:-1]
    if set(chosen) - set(PARTS):
        sys.exit(__doc__)
    torch.manual_seed(1)
    caption = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}."
    for part in chosen:
        print_table(f"gpu-shapes-{part}", caption, *PARTS[part]())
        sys.stdout.flush()
