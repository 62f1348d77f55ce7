"""NumPy's names for the reductions with `skip_nan=True`. Each takes the other options of its namesake."""

from typing import Any

from onefold import _extremes, _moments, _scans
from onefold._arguments import Axis, skipping_nan


def nansum(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `sum(x, axis, skip_nan=True, ...)`.

    >>> onefold.nansum([1.0, np.nan, 5.0])
    np.float64(6.0)
    """
    return _moments.sum(x, axis, **skipping_nan("sum", options))


def nancumsum(x: Any, axis: int | None = None, **options: Any) -> Any:
    """Return `cumsum(x, axis, skip_nan=True, ...)`.

    >>> onefold.nancumsum([1.0, np.nan, 5.0])
    array([1., 1., 6.])
    """
    return _scans.cumsum(x, axis, **skipping_nan("cumsum", options))


def nanmean(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `mean(x, axis, skip_nan=True, ...)`.

    >>> onefold.nanmean([1.0, np.nan, 5.0])
    np.float64(3.0)
    """
    return _moments.mean(x, axis, **skipping_nan("mean", options))


def nanvar(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `var(x, axis, skip_nan=True, ...)`.

    >>> onefold.nanvar([1.0, np.nan, 5.0])
    np.float64(4.0)
    """
    return _moments.var(x, axis, **skipping_nan("var", options))


def nanstd(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `std(x, axis, skip_nan=True, ...)`.

    >>> onefold.nanstd([1.0, np.nan, 5.0])
    np.float64(2.0)
    """
    return _moments.std(x, axis, **skipping_nan("std", options))


def nanmin(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `min(x, axis, skip_nan=True, ...)`.

    >>> onefold.nanmin([1.0, np.nan, 5.0])
    np.float64(1.0)
    """
    return _extremes.min(x, axis, **skipping_nan("min", options))


def nanmax(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `max(x, axis, skip_nan=True, ...)`.

    >>> onefold.nanmax([1.0, np.nan, 5.0])
    np.float64(5.0)
    """
    return _extremes.max(x, axis, **skipping_nan("max", options))


def nanargmin(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `argmin(x, axis, skip_nan=True, ...)`, which is -1 where all are NaN.

    >>> onefold.nanargmin([1.0, np.nan, 5.0])
    np.int64(0)
    """
    return _extremes.argmin(x, axis, **skipping_nan("argmin", options))


def nanargmax(x: Any, axis: Axis = None, **options: Any) -> Any:
    """Return `argmax(x, axis, skip_nan=True, ...)`, which is -1 where all are NaN.

    >>> onefold.nanargmax([1.0, np.nan, 5.0])
    np.int64(2)
    """
    return _extremes.argmax(x, axis, **skipping_nan("argmax", options))
