"""Sums, means and the higher moments, of a whole array or along axes."""

from typing import Any, Unpack

from onefold._arguments import Axis
from onefold._description import Description
from onefold._operands import rereadable
from onefold._routes import Options, reduce, reducer_for, route


def sum(
    x: Any,
    axis: Axis = None,
    *,
    weights: Any = None,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact sum, rounded once.

    The total of integers is a Python `int`. Along an axis it is int64, or uint64 for unsigned input, and an
    overflow raises OverflowError. The other reductions share these arguments:

    axis: None for all, an axis, or a tuple of axes.
    weights: for sum, mean, var and std, of any real type. A vector lies along the axis, if one is reduced;
        otherwise they are broadcast to `x`. An element that does not count takes its weight with it.
    keepdims: the reduced axes stay, with length 1.
    where: booleans, broadcast to `x`; only the elements where they are true count.
    skip_nan: NaNs count as absent.
    dtype: float32 or float64, the type to round to. By default float32 for floats of up to 32 bits.
    out: a C-contiguous array of the result's shape and type, on the input's device.
    device: "cuda" or "cuda:N" sends a host array through that GPU.
    threads: a limit on the CPU's threads.

    >>> onefold.sum(np.float32([2**24, 1, 1]))
    np.float32(1.6777218e+07)
    >>> onefold.sum(np.full(4, 2**62))
    18446744073709551616
    >>> onefold.sum([[1.0, np.nan], [2.0, 5.0]], axis=0, skip_nan=True)
    array([3., 5.])
    >>> onefold.sum([[1, 2], [3, 4]], axis=0, weights=[10, 1])
    array([13, 24])
    """
    return route("sum", x, axis, keepdims, where, skip_nan, device, threads, dtype, out, 0, None, weights)


def mean(
    x: Any,
    axis: Axis = None,
    *,
    weights: Any = None,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact mean, rounded once. The arguments are those of `sum`.

    It is NaN of nothing, and where the weights add up to 0.

    >>> onefold.mean([1e308, 1e308])
    np.float64(1e+308)
    """
    return route("mean", x, axis, keepdims, where, skip_nan, device, threads, dtype, out, 0, None, weights)


def average(
    x: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return `mean`, and with `returned` also the sum of the weights that counted, in its type and shape.

    Here weights may also have the shape of the reduced axes, in the order that `axis` names them.

    >>> onefold.average([[1.0, 2.0], [3.0, 6.0]], 0, [3, 1], returned=True)
    (array([1.5, 3. ]), array([4., 4.]))
    """
    x, weights = rereadable(x), rereadable(weights)

    def find(name: str, weights: Any, dtype: Any) -> Any:
        return route(name, x, axis, keepdims, None, False, device, threads, dtype, None, 0, None, weights)

    found = find("mean" if weights is None else "average", weights, dtype)
    return (found, find("weight_sum", 1 if weights is None else weights, found.dtype)) if returned else found


def var(
    x: Any,
    axis: Axis = None,
    *,
    weights: Any = None,
    ddof: int = 0,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact variance, with the divisor n - `ddof`, rounded once. See `sum` for the rest.

    With weights, n is their sum, and a negative one raises ValueError.

    >>> onefold.var(1e15 + np.array([1.0, 2.0, 3.0]), ddof=1)
    np.float64(1.0)
    """
    return route("var", x, axis, keepdims, where, skip_nan, device, threads, dtype, out, ddof, None, weights)


def std(
    x: Any,
    axis: Axis = None,
    *,
    weights: Any = None,
    ddof: int = 0,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the root of the exact variance, rounded once. The arguments are those of `var`.

    >>> onefold.std([-1e300, 1e300])
    np.float64(1e+300)
    """
    return route("std", x, axis, keepdims, where, skip_nan, device, threads, dtype, out, ddof, None, weights)


def skew(x: Any, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Return the exact biased skewness, rounded once; NaN for a constant. The options are those of `sum`.

    >>> onefold.skew(1e15 + np.array([0.0, 0.0, 0.0, 0.0, 1.0]))
    np.float64(1.5)
    """
    return reduce("skew", x, axis, **options)


def kurtosis(x: Any, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Return the exact biased kurtosis less 3, in the way of `skew`.

    >>> onefold.kurtosis([0, 0, 0, 0, 1])
    np.float64(0.25)
    """
    return reduce("kurtosis", x, axis, **options)


def describe(
    x: Any,
    axis: Axis = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Description:
    """Return the count, sum, mean, var, std, min, max, argmin and argmax from one pass.

    An empty input is no error. The arguments are those of `var`.

    >>> found = onefold.describe([2.0, np.nan, 6.0], skip_nan=True)
    >>> print(found.count, found.missing, found.mean, found.std, found.argmax)
    2 1 4.0 2.0 2
    """
    return Description(
        *reducer_for(x)("describe", x, axis, keepdims, where, skip_nan, device, threads, dtype, None, ddof)
    )
