"""Histograms."""

from typing import Any

from onefold import _core, _dask_histogram
from onefold._arguments import Range, edges_of, range_of
from onefold._lazy import is_lazy
from onefold._operands import both, mask_for, start, take, take_beside, take_where


def histogram(
    x: Any,
    bins: Any = 10,
    range: Range = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    device: Any = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Return the int64 counts of all the elements, and the float64 edges that decided them.

    `bins` is a number of even bins over `range`, by default the data's, or the edges. The last bin is closed.
    With `weights`, of the shape of `x`, a bin has their exact sum, rounded to float64. With `density`, it has
    its count or weight over the bins' total and over its width, rounded once.

    >>> onefold.histogram([0, 1, 1, 4], bins=2)
    (array([3, 1]), array([0., 2., 4.]))
    >>> onefold.histogram([0, 1, 1, 4], bins=2, density=True)[0]
    array([0.375, 0.125])
    """
    if is_lazy(x):
        options = bool(density), weights, where, bool(skip_nan), device, threads
        return _dask_histogram.histogram(histogram, x, bins, range, *options)
    array, library, valid = take(x)
    if weights is not None:
        weights, known = take_beside(array, library, weights, "weights")
        if weights.shape == array.shape:  # `_core` refuses any other
            valid = both(valid, known)
    mask = mask_for(valid, take_where(array, library, where))
    edges = edges_of(bins)
    rule = bins if edges is None else edges
    call = start("histogram", library, array, device, threads)
    values, found = _core.histogram(
        call, array, weights, mask, rule, range_of(range), bool(density), bool(skip_nan)
    )
    return values, found
