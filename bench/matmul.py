"""Time matrix products and covariances, beside NumPy's BLAS on the CPU or PyTorch's cuBLAS on a GPU.

Usage: python3 bench/matmul.py cpu|gpu
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from arrays_peers import Job, gpu_seconds, host_seconds
from pairs_peers import print_table
from python_package import race

import onefold

Contest = tuple[str, Job, Job]


def contests(peer: Any, normal: Callable[..., Any], size: int, depth: int) -> Iterator[Contest]:
    """`normal(*shape)` gives float32 values. `size` is that of the usual cube, and `depth` a long one."""

    def product(note: str, a: Any, b: Any) -> Contest:
        batches = f"{len(a)} of " if a.ndim == 3 else ""
        name = f"{batches}{a.shape[-2]} x {a.shape[-1]} x {b.shape[-1]}{note}"
        return name, partial(onefold.matmul, a, b), partial(peer.matmul, a, b)

    def cast(x: Any, name: str) -> Any:
        return peer.asarray(x, dtype=getattr(peer, name))

    for m, k, n in [
        (size // 4,) * 3,
        (size,) * 3,
        (2 * size,) * 3,
        (4 * size, 3 * size // 16, 4 * size),
        (256, depth, 256),
        (16, 2 * size, 2 * size),
        (2 * size, 2 * size, 1),
    ]:
        yield product("", normal(m, k), normal(k, n))
    yield product("", normal(size // 16, 128, 64), normal(size // 16, 64, 128))
    yield product("", normal(depth, 3, 3), normal(depth, 3, 3))
    yield product(", rows not aligned", normal(size - 1, size - 1), normal(size - 1, size - 1))
    a, b = normal(size, size), normal(size, size)
    yield product(", 1% not zero", a * (normal(size, size) > 2.33), b * (normal(size, size) > 2.33))
    yield product(", ReLU by normal", a * (a > 0), b)
    yield product(", whole numbers", (100 * a).round(), (100 * b).round())
    places = cast(peer.ones_like(a[0]), "float64").cumsum(0) - 0.5
    q = math.sqrt(2 / size) * peer.cos(math.pi / size * places[:, None] * places)
    yield product(", Q Qᵀ", cast(q, "float32"), cast(q.T, "float32"))
    yield product(", float64", cast(a, "float64") / 3, cast(b, "float64") / 3)
    yield product(", float64 Q Qᵀ", q[: size // 4], q[-size // 4 :].T)
    for name in ("float16", "bfloat16") if peer is not np else ():
        yield product(f", {name}", cast(a, name), cast(b, name))
    for observations, variables in (depth, 256), (10 * depth, 10), (100, 2 * size):
        x = (normal(observations, variables) + 5).T
        for name in ("cov", "corrcoef") if variables == 256 else ("cov",):
            ours, theirs = (partial(getattr(each, name), x) for each in (onefold, peer))
            theirs = partial(theirs, dtype=x.dtype) if peer is np else theirs
            yield f"`{name}` of {observations} observations of {variables}", ours, theirs


def main(device: str) -> None:
    normal: Callable[..., Any]
    if device == "gpu":
        peer, seconds, sizes = import_module("torch"), gpu_seconds, (4096, 10**6)
        peer.set_float32_matmul_precision("highest")
        caption = f"{peer.cuda.get_device_name()}, PyTorch {peer.__version__}, TF32 off."
        normal = partial(peer.randn, device="cuda")
    else:
        peer, seconds, sizes, cpu = np, host_seconds, (1024, 10**5), onefold.cpu_info()
        caption = f"Threads: {cpu.threads}; {cpu.simd}; NumPy {np.__version__}."
        random = np.random.default_rng(1)

        def normal(*shape: int) -> Any:
            return random.standard_normal(shape, np.float32)

    rows = []
    for name, *jobs in contests(peer, normal, *sizes):
        ours, theirs = (each or math.nan for each in race(jobs, seconds, 7))
        rows.append([name, f"{1e3 * ours:.3g}", f"{1e3 * theirs:.3g}", f"{ours / theirs:.2f}"])
    columns = ["M x K x N", "onefold, ms", "PyTorch" if device == "gpu" else "NumPy", "Times as long"]
    print_table(f"matmul-{device}", caption, columns, rows)


if __name__ == "__main__":
    if sys.argv[1:] not in (["cpu"], ["gpu"]):
        sys.exit(__doc__)
    main(sys.argv[1])
