"""Time the reductions that have weights or a formula, beside NumPy on the CPU or PyTorch on a GPU.

Usage: python3 bench/formulas.py cpu|gpu
"""

import math
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from arrays_peers import gpu_seconds, host_seconds
from pairs_peers import print_table
from python_package import Contest, rows_of

import onefold


def contests(peer: Any, x: Any, w: Any) -> Iterator[Contest]:
    """`peer` is NumPy or PyTorch, which runs the formula that its users write. The amounts are GB read."""
    size = x.nbytes / 1e9

    def weighted_mean(x: Any, w: Any, axis: int | None = None) -> Any:
        return (x * w).sum(axis) / w.sum(axis)

    def weighted_var() -> Any:
        return weighted_mean((x - weighted_mean(x, w)) ** 2, w)

    def moment(power: int) -> Any:
        deviations = x - x.mean()
        squares = deviations * deviations  # products, since NumPy's powers are slow
        return (squares * (deviations if power == 3 else squares)).mean() / squares.mean() ** (power / 2)

    yield "weighted sum", 2 * size, [partial(onefold.sum, x, weights=w), partial(peer.dot, x, w)]
    yield "weighted mean", 2 * size, [partial(onefold.mean, x, weights=w), partial(weighted_mean, x, w)]
    yield "weighted var", 2 * size, [partial(onefold.var, x, weights=w), weighted_var]
    for width, axis in (64, 1), (4096, 1), (64, 0):
        a, b = x.reshape(-1, width), w.reshape(-1, width)
        name = f"{'rows' if axis else 'columns'}, width {width}"
        ours = partial(onefold.mean, a, axis, weights=b)
        yield f"weighted mean of {name}", 2 * size, [ours, partial(weighted_mean, a, b, axis)]
    a, b = x.reshape(-1, 128), w.reshape(-1, 128)
    yield "vecdot, width 128", 2 * size, [partial(each.vecdot, a, b) for each in (onefold, peer.linalg)]
    yield "count_nonzero", size, [partial(each.count_nonzero, w) for each in (onefold, peer)]
    yield "any", size, [partial(each.any, w) for each in (onefold, peer)]
    yield "ptp", size, [partial(onefold.ptp, x), lambda: x.max() - x.min()]
    for order in 1, math.inf:
        norms = [partial(each.norm, x, ord=order) for each in (onefold, peer.linalg)]
        yield f"norm, ord {order}", size, norms
    yield "skew", size, [partial(onefold.skew, x), partial(moment, 3)]
    yield "kurtosis", size, [partial(onefold.kurtosis, x), partial(moment, 4)]

    def weighted_median() -> Any:
        order = x.argsort()
        reached = w[order].cumsum(0)
        return x[order[peer.searchsorted(reached, reached[-1] / 2)]]

    ours = partial(onefold.quantile, x, 0.5, weights=w, method="inverted_cdf")
    yield "weighted median", 2 * size, [ours, weighted_median]


def samples(count: int, dtype: Any) -> tuple[Any, Any]:
    """Normal values, and weights of which a tenth are zero."""
    random = np.random.default_rng(1)
    x, w = random.standard_normal(count, dtype), random.random(count, dtype)
    return x, np.where(w < 0.1, 0, w)


def main(device: str) -> None:
    for dtype in ("float32", "float64"):
        if device == "gpu":
            peer, seconds = import_module("torch"), gpu_seconds
            caption = f"2^27 {dtype} values. {peer.cuda.get_device_name()}, PyTorch {peer.__version__}."
            x, w = (peer.from_numpy(each).cuda().repeat(8) for each in samples(2**24, dtype))
        else:
            peer, seconds, cpu = np, host_seconds, onefold.cpu_info()
            caption = f"2^23 {dtype} values. {cpu.threads} threads, {cpu.simd}; NumPy {np.__version__}."
            x, w = samples(2**23, dtype)
        columns = ["Job", "onefold, GB/s", "PyTorch" if device == "gpu" else "NumPy", "Times as fast"]
        print_table(f"formulas-{device}-{dtype}", caption, columns, rows_of(contests(peer, x, w), seconds))


if __name__ == "__main__":
    if sys.argv[1:] not in (["cpu"], ["gpu"]):
        sys.exit(__doc__)
    main(sys.argv[1])
