"""Quantiles, under each of NumPy's names and with its order of arguments."""

from typing import Any

from onefold import _core
from onefold._arguments import Axis, axes_of, floats_of, skipping_nan, type_name
from onefold._host import Values
from onefold._operands import mask_for, result_of, start, take, take_out, take_where
from onefold._weights import take_weights


def quantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact interpolation at the rank that NumPy's `method` gives, rounded once to a mean's type.

    `q` is a number from 0 to 1, or an array of them, whose axes come first in the result. `weights` go with
    "inverted_cdf" alone, and none may be negative. The input is neither sorted nor copied, so
    `overwrite_input` changes nothing. See `sum` for the other arguments.

    >>> onefold.quantile([1, 2, 3, 4, 5], [0.25, 0.9])
    array([2. , 4.6])
    >>> onefold.quantile([1, 2, 3], 0.5, method="inverted_cdf", weights=[1, 1, 5])
    np.float64(3.0)
    """
    if not isinstance(method, str):
        raise ValueError(f"method is {method!r}; it must be the name of one, such as 'linear'")
    array, library, valid = take(x)
    axes = axes_of(axis, array.ndim)
    if weights is not None:
        weights, valid = take_weights("quantile", array, library, valid, weights, axes)
    mask = mask_for(valid, take_where(array, library, where))
    wanted = floats_of(q, "q")
    flat = wanted.ravel().tolist()
    target, owner = take_out(array, library, out)
    dtype = "float64" if dtype is None and target and target.dtype == "float64" else type_name(dtype)
    call = start("quantile", library, array, device, threads, target)
    results = _core.quantiles(
        call, array, weights, mask, axes, bool(keepdims), flat, wanted.shape, method, dtype, bool(skip_nan)
    )
    return result_of(results, out, owner)


def median(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    **options: Any,
) -> Any:
    """Return `quantile(x, 0.5, axis, ...)`. With weights the method is "inverted_cdf".

    >>> onefold.median([1e308, 1e308])
    np.float64(1e+308)
    """
    if options.get("weights") is not None:
        options.setdefault("method", "inverted_cdf")
    return quantile(x, 0.5, axis, out, overwrite_input, keepdims=keepdims, **options)


def _fractions_of(percents: Any) -> Values:
    given = floats_of(percents, "q")
    outside = given[~((given >= 0) & (given <= 100))]
    if outside.size > 0:
        raise ValueError(f"percentile: the percentile {outside[0]} is outside [0, 100]")
    return given / 100


def percentile(x: Any, q: Any, *arguments: Any, **options: Any) -> Any:
    """Return `quantile(x, q / 100, ...)`.

    >>> onefold.percentile([1, 2, 3, 4], 50, method="lower")
    np.float64(2.0)
    """
    return quantile(x, _fractions_of(q), *arguments, **options)


def nanquantile(x: Any, q: Any, *arguments: Any, **options: Any) -> Any:
    """Return `quantile(x, q, ..., skip_nan=True)`.

    >>> onefold.nanquantile([1.0, np.nan, 5.0], 0.25)
    np.float64(2.0)
    """
    return quantile(x, q, *arguments, **skipping_nan("quantile", options))


def nanpercentile(x: Any, q: Any, *arguments: Any, **options: Any) -> Any:
    """Return `percentile(x, q, ..., skip_nan=True)`.

    >>> onefold.nanpercentile([1.0, np.nan, 5.0], 25)
    np.float64(2.0)
    """
    return percentile(x, q, *arguments, **skipping_nan("percentile", options))


def nanmedian(x: Any, *arguments: Any, **options: Any) -> Any:
    """Return `median(x, ..., skip_nan=True)`.

    >>> onefold.nanmedian([1.0, np.nan, 5.0])
    np.float64(3.0)
    """
    return median(x, *arguments, **skipping_nan("median", options))
