"""The least and the greatest element, their places and their difference."""

from typing import Any, Unpack

from onefold._arguments import Axis
from onefold._routes import Options, reduce, route


def min(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    initial: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the least element. NaN wins unless skipped, and -0 is below +0.

    `initial` is one more candidate. Without it an empty input raises ValueError. Where a mask or `skip_nan`
    leaves nothing, the result of floats is NaN; integers raise ValueError, or along an axis give the far end
    of their type. See `sum` for the rest.

    >>> onefold.min([0.0, -0.0])
    np.float64(-0.0)
    """
    return route("min", x, axis, keepdims, where, skip_nan, device, threads, None, out, 0, initial)


def max(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    initial: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the greatest element. The rules and the arguments are those of `min`.

    >>> onefold.max([1, 7, 3], where=[True, False, True])
    np.int64(3)
    """
    return route("max", x, axis, keepdims, where, skip_nan, device, threads, None, out, 0, initial)


def argmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the index of the first element that `min` would give, or -1 where nothing counts.

    It counts the reduced axes in C order, skipped elements included. The arguments are those of `sum`.

    >>> onefold.argmin([np.nan, 2.0, 1.0, 1.0], skip_nan=True)
    np.int64(2)
    """
    return route("argmin", x, axis, keepdims, where, skip_nan, device, threads, None, out)


def argmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the index of the first element that `max` would give, in the way of `argmin`.

    >>> onefold.argmax([[1, 9], [8, 2]], axis=1)
    array([1, 0])
    """
    return route("argmax", x, axis, keepdims, where, skip_nan, device, threads, None, out)


def ptp(x: Any, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Return `max` - `min` in the type of a sum, so that it never wraps. The options are those of `sum`.

    >>> onefold.ptp(np.int8([-100, 100]))
    200
    """
    return reduce("ptp", x, axis, **options)
