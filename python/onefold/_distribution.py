"""Histograms and quantiles."""

from typing import Any

from onefold import _core
from onefold._arguments import Axis, Range, axes_of, edges_of, floats_of, range_of, type_name
from onefold._operands import (
    can_drop,
    mask_for,
    start,
    take,
    take_beside,
    take_out,
    take_where,
    without_masked,
)


def histogram(
    x: Any,
    bins: Any = 10,
    range: Range = None,
    *,
    weights: Any = None,
    skip_nan: bool = False,
    device: Any = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Return the int64 counts of all the elements, and the float64 edges that decided them.

    `bins` is a number of even bins over `range`, by default the data's, or the edges. The last bin is closed.
    With `weights`, of the shape of `x`, a bin has their exact sum, rounded to float64.

    >>> onefold.histogram([0, 1, 1, 4], bins=2)
    (array([3, 1]), array([0., 2., 4.]))
    """
    array, library, valid = take(x)
    weight, weighed = (None, None) if weights is None else take_beside(array, library, weights, "weights")
    if can_drop(array, weight or array, valid, weighed):
        array, kept_weights, _ = without_masked(array, weight or array, valid, weighed)
        weight = weight and kept_weights
    edges = edges_of(bins)
    call = start("histogram", library, array, device, threads)
    counts, found = _core.histogram(
        call, array, weight, bins if edges is None else edges, range_of(range), bool(skip_nan)
    )
    return counts, found


def quantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact linear interpolation at `q` (n - 1), rounded once to the type of a mean.

    `q` is a number from 0 to 1, or an array of them, whose axes come first in the result. The input is
    neither sorted nor copied. See `sum` for the other arguments.

    >>> onefold.quantile([1, 2, 3, 4, 5], [0.25, 0.9])
    array([2. , 4.6])
    """
    array, library, valid = take(x)
    mask = mask_for(valid, take_where(array, library, where))
    wanted = floats_of(q, "q")
    target, owner = (None, library) if out is None else take_out(array, library, out)
    dtype = "float64" if dtype is None and target and target.dtype == "float64" else type_name(dtype)
    call = start("quantile", library, array, device, threads, target)
    axes = axes_of(axis, len(array.shape))
    results = _core.quantiles(
        call, array, mask, axes, bool(keepdims), wanted.ravel().tolist(), wanted.shape, dtype, bool(skip_nan)
    )
    if out is None:
        return results[0]
    owner.finish_out(out)
    return out


def median(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return `quantile(x, 0.5, ...)`.

    >>> onefold.median([1e308, 1e308])
    np.float64(1e+308)
    """
    return quantile(
        x,
        0.5,
        axis,
        keepdims=keepdims,
        where=where,
        skip_nan=skip_nan,
        dtype=dtype,
        out=out,
        device=device,
        threads=threads,
    )
