"""Sweep every operation over element types, kinds of data and sizes on a GPU.

Usage: python3 bench/sweep_gpu.py [--no-peers] [types|kinds|sizes|pairs]...
A figure is a time over that of a bare read or write, with the faster of PyTorch's and CuPy's in brackets.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from arrays_peers import Job, gpu_seconds
from pairs_peers import print_table
from python_package import five_calls, race

import onefold

torch, cupy = import_module("torch"), import_module("cupy")

# By column: the bytes that count, then onefold's call and the peers'.
Contests = dict[str, tuple[int, Sequence[Job]]]

KINDS = ["normal", "wide", "tail", "sorted", "constant", "outliers"]
BYTES = 4 << 30
PART = 1 << 28  # elements for the jobs whose peers need many times their input's memory
ROW, GROUPS, POINTS = 64, 1000, 20_000

READ = cupy.RawKernel(
    """extern "C" __global__ void read(const uint4* words, size_t count, unsigned* out) {
      unsigned all = 0;
      for (size_t at = blockIdx.x * 1024 + threadIdx.x; at < count; at += gridDim.x * 1024) {
        uint4 loaded[4];
        for (int k = 0; k < 4; ++k) loaded[k] = at + 256 * k < count ? __ldcs(words + at + 256 * k) : uint4{};
        for (const uint4& word : loaded) all ^= word.x ^ word.y ^ word.z ^ word.w;
      }
      if (all == 1) *out = all;
    }""",
    "read",
)


def bare_read(x: Any) -> Job:
    words = x.nbytes // 16
    blocks = min(-(-words // 1024), 8 * torch.cuda.get_device_properties().multi_processor_count)
    arguments = cupy.asarray(x.view(torch.uint8)), cupy.uint64(words), cupy.zeros(1, "uint32")
    return partial(READ, (blocks,), (256,), arguments)


def piece_of(kind: str, first: int, size: int, count: int, binades: int) -> Any:
    """The kinds of samples.hpp, as float64."""
    place = torch.arange(first, first + size, dtype=torch.float64, device="cuda")
    normal = torch.randn_like(place)
    makers: dict[str, Callable[[], Any]] = {
        "normal": lambda: normal,
        "wide": lambda: normal * torch.randint_like(place, -binades, binades).exp2(),
        "tail": lambda: (place * (-1.6 * binades / count)).exp2(),
        "sorted": lambda: place * (8 / count) - 4,
        "constant": lambda: torch.full_like(place, 0.1),
        "outliers": lambda: torch.where(place % 1021 == 0, normal * 2.0**binades, normal),
    }
    return makers[kind]()


def scale_of(dtype: Any) -> float:
    """Integers leave room for the sum of a column."""
    if dtype.is_floating_point or dtype == torch.bool:
        return 1
    return float(2 ** (min(8 * dtype.itemsize, 40) - 4))


def make(kind: str, dtype: Any, count: int) -> Any:
    x = torch.empty(count, dtype=dtype, device="cuda")
    for first in range(0, count, PART):
        piece = piece_of(kind, first, min(PART, count - first), count, 950 if dtype.itemsize == 8 else 100)
        x[first : first + PART] = piece > 0 if dtype == torch.bool else piece * scale_of(dtype)
    return x


def whole_array_jobs(x: Any, part: Any) -> Contests:
    """PyTorch has no dot of integers and no histogram of narrow types, and CuPy has no bfloat16."""
    floats = x.dtype.is_floating_point
    peers = [x] if x.dtype == torch.bfloat16 else [x, cupy.asarray(x)]
    halves, edge = part.chunk(2), 4 * scale_of(x.dtype)
    histc = [partial(torch.histc, part, 256, -edge, edge)] if x.itemsize >= 4 else []
    return {
        "sum": (x.nbytes, [partial(onefold.sum, x), *(each.sum for each in peers)]),
        "max": (x.nbytes, [partial(onefold.max, x), *(each.max for each in peers)]),
        "describe": (x.nbytes, [partial(onefold.describe, x), *[partial(five_calls, x)] * floats]),
        "dot": (part.nbytes, [partial(onefold.dot, *halves), *[partial(torch.dot, *halves)] * floats]),
        "histogram": (part.nbytes, [partial(onefold.histogram, part, 256, (-edge, edge)), *histc]),
        "median": (part.nbytes, [partial(onefold.median, part), *[part.median] * (x.dtype != torch.bool)]),
    }


def many_result_jobs(x: Any) -> Contests:
    floats = x.dtype.is_floating_point
    matrix = x.view(-1, ROW)
    peers = [matrix] if x.dtype == torch.bfloat16 else [matrix, cupy.asarray(matrix)]
    labels = torch.randint(GROUPS, x.shape, dtype=torch.int32, device="cuda")
    offsets = torch.randint(2 * ROW + 1, (len(x) // ROW + 1,), device="cuda").cumsum(0).clamp(max=len(x))
    offsets[0], offsets[-1] = 0, len(x)
    segments = [partial(torch.segment_reduce, x, "sum", offsets=offsets)] * floats
    groups = [partial(x.new_zeros(GROUPS).index_add_, 0, labels, x)] * (x.itemsize >= 4)
    return {
        "rows": (x.nbytes, [partial(onefold.sum, matrix, 1), *(partial(each.sum, 1) for each in peers)]),
        "row maxima": (x.nbytes, [partial(onefold.max, matrix, 1), partial(matrix.amax, 1)]),
        "row var": (x.nbytes, [partial(onefold.var, matrix, 1), *[partial(matrix.var, 1)] * floats]),
        "columns": (x.nbytes, [partial(onefold.sum, matrix, 0), partial(matrix.sum, 0)]),
        "segments": (x.nbytes, [partial(onefold.segment_reduce, x, offsets), *segments]),
        "groups": (x.nbytes, [partial(onefold.group_reduce, x, labels, groups=GROUPS), *groups]),
    }


def pair_jobs(points: Any, out: Any) -> Contests:
    reach = 2 * math.sqrt(2 * points.shape[1])

    def square() -> Any:
        return torch.cdist(points, points)

    jobs: dict[str, list[Job]] = {
        "euclidean": [partial(onefold.pdist, points, out=out), square],
        "cityblock": [partial(onefold.pdist, points, "cityblock", out=out), partial(torch.pdist, points, 1)],
        "cosine": [partial(onefold.pdist, points, "cosine", out=out)],
        "histogram": [
            partial(onefold.pair_histogram, points, bins=256, range=(0, reach)),
            lambda: square().histc(256, 0, reach),
        ],
        "10 nearest": [partial(onefold.nearest, points, k=10), lambda: square().topk(11, largest=False)],
        "count": [
            partial(onefold.count_within, points, radius=reach / 4),
            lambda: (square() <= reach / 4).sum(),
        ],
        "sum": [partial(onefold.pair_sum, points), lambda: square().sum()],
    }
    return {name: (out.nbytes, calls) for name, calls in jobs.items()}


def figure(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}"


def measure(name: str, bare: Job, size: int, contests: Contests, idle: bool = False) -> dict[str, str]:
    """Unless the GPU is `idle`, a bare pass runs first: it empties the cache, and hides Python's time."""

    def seconds(job: Job) -> float:
        if not idle:
            bare()
        return gpu_seconds(job)

    rounds = 25 if size < 1 << 28 else 3
    rate = size / (race([bare], seconds, rounds)[0] or math.nan)
    row = {"Data": name, "Bare, GB/s": figure(rate / 1e9)}
    for column, (count, jobs) in contests.items():
        times = race(jobs[:1] if "--no-peers" in sys.argv else jobs, seconds, rounds)
        ours, *theirs = [each * rate / count for each in times if each]
        row[column] = figure(ours) + (f" ({figure(min(theirs))})" if theirs else "")
    return row


def reductions(type_name: str, kind: str) -> dict[str, str]:
    dtype = getattr(torch, type_name)
    x, part = make(kind, dtype, BYTES // dtype.itemsize), make(kind, dtype, PART)
    contests = whole_array_jobs(x, part) | many_result_jobs(part)
    return measure(f"{type_name}, {kind}", bare_read(x), BYTES, contests)


def of_size(size: int) -> dict[str, str]:
    x = make("normal", torch.float32, size // 4)
    power = (size.bit_length() - 1) // 10
    name = f"float32, {size >> 10 * power} {' KMG'[power]}iB"
    contests = whole_array_jobs(x, x)
    if len(x) >= 1 << 31:  # past what PyTorch's dot and median take
        contests |= {job: (size, contests[job][1][:1]) for job in ("dot", "median")}
    return measure(name, bare_read(x), size, contests, idle=True)


def pairs(type_name: str, kind: str, dimensions: int) -> dict[str, str]:
    points = make(kind, getattr(torch, type_name), POINTS * dimensions).view(POINTS, dimensions)
    out = points.new_empty(onefold.pair_count(POINTS))
    name = f"{type_name}, {kind}, D = {dimensions}"
    return measure(name, partial(out.fill_, 1), out.nbytes, pair_jobs(points, out))


TYPES = ["bool", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
POINT_KINDS = [("float64", "normal"), *(("float32", kind) for kind in KINDS)]
PARTS: dict[str, Callable[[], list[dict[str, str]]]] = {
    "types": lambda: [reductions(name, "normal") for name in TYPES],
    "kinds": lambda: [reductions(name, kind) for kind in KINDS[1:] for name in ("float32", "float64")],
    "sizes": lambda: [of_size(1 << power) for power in (12, 16, 20, 22, 24, 28, 32, 34)],
    "pairs": lambda: [pairs(name, kind, dimensions) for dimensions in (3, 32) for name, kind in POINT_KINDS],
}

if __name__ == "__main__":
    chosen = [word for word in sys.argv[1:] if word != "--no-peers"] or list(PARTS)
    if set(chosen) - set(PARTS):
        sys.exit(__doc__)
    torch.manual_seed(1)
    caption = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, CuPy {cupy.__version__}."
    for part in chosen:
        rows = PARTS[part]()
        print_table(f"gpu-sweep-{part}", caption, list(rows[0]), [list(row.values()) for row in rows])
        sys.stdout.flush()
