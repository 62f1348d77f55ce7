"""Reductions of a whole array or along axes, and the dot product."""

from typing import Any

import numpy as np

from onefold import _core, _dask, _engine
from onefold._arguments import Axis, type_name
from onefold._description import Description
from onefold._host import TYPES
from onefold._libraries import Dask, Torch, library_of
from onefold._operands import (
    can_drop,
    in_one_type,
    require_one_type,
    start,
    take,
    take_beside,
    without_masked,
)
from onefold._small_tensors import tensor_reducer

_SCALAR_TYPES = {name: np.dtype(name).type for name in TYPES - {"bfloat16"}}


def _reduce(
    name: str,
    x: Any,
    axis: Axis,
    keepdims: bool,
    where: Any,
    skip_nan: bool,
    device: Any,
    threads: int | None,
    dtype: Any,
    out: Any,
    ddof: int = 0,
    initial: Any = None,
) -> Any:
    is_bare = axis is where is device is threads is dtype is out is initial is None and not (
        keepdims or skip_nan or ddof
    )
    if (
        is_bare
        and type(x) is np.ndarray
        and (result := _core.reduce_small(x, name, _SCALAR_TYPES)) is not None
    ):
        return result
    library = library_of(x)
    if is_bare and library is Torch and x.is_cuda and (result := tensor_reducer()(name, x)) is not None:
        return result
    reduce = _dask.reduce if library is Dask else _engine.reduce
    return reduce(name, x, axis, keepdims, where, skip_nan, device, threads, dtype, out, ddof, initial)[0]


def sum(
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
    """Return the exact sum, rounded once.

    The total of integers is a Python `int`. Along an axis it is int64, or uint64 for unsigned input, and an
    overflow raises OverflowError. The other reductions share these arguments:

    axis: None for all, an axis, or a tuple of axes.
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
    """
    return _reduce("sum", x, axis, keepdims, where, skip_nan, device, threads, dtype, out)


def mean(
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
    """Return the exact mean, rounded once; NaN of nothing. The arguments are those of `sum`.

    >>> onefold.mean([1e308, 1e308])
    np.float64(1e+308)
    """
    return _reduce("mean", x, axis, keepdims, where, skip_nan, device, threads, dtype, out)


def var(
    x: Any,
    axis: Axis = None,
    *,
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

    >>> onefold.var(1e15 + np.array([1.0, 2.0, 3.0]), ddof=1)
    np.float64(1.0)
    """
    return _reduce("var", x, axis, keepdims, where, skip_nan, device, threads, dtype, out, ddof)


def std(
    x: Any,
    axis: Axis = None,
    *,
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
    return _reduce("std", x, axis, keepdims, where, skip_nan, device, threads, dtype, out, ddof)


def norm(
    x: Any,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the root of the exact sum of squares, rounded once. The arguments are those of `sum`.

    >>> onefold.norm([[3.0, 4.0], [0.0, 1e-200]], axis=1)
    array([5.e+000, 1.e-200])
    """
    return _reduce("norm", x, axis, keepdims, where, skip_nan, device, threads, dtype, out)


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
    return _reduce("min", x, axis, keepdims, where, skip_nan, device, threads, None, out, 0, initial)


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
    return _reduce("max", x, axis, keepdims, where, skip_nan, device, threads, None, out, 0, initial)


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
    return _reduce("argmin", x, axis, keepdims, where, skip_nan, device, threads, None, out)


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
    return _reduce("argmax", x, axis, keepdims, where, skip_nan, device, threads, None, out)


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
    reduce = _dask.reduce if library_of(x) is Dask else _engine.reduce
    return Description(
        *reduce("describe", x, axis, keepdims, where, skip_nan, device, threads, dtype, None, ddof)
    )


def dot(
    x: Any,
    y: Any,
    *,
    skip_nan: bool = False,
    dtype: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact dot product of two vectors of one type, rounded once; of integers, an `int`.

    See `sum` for the other arguments.

    >>> onefold.dot([1e200, 1.0, -1e200], [1e200, 1.0, 1e200])
    np.float64(1.0)
    """
    x, y = in_one_type(x, y)
    first, library, valid = take(x)
    second, also_valid = take_beside(first, library, y, "the second input", dtype=first.dtype)
    require_one_type("dot", first.dtype, second.dtype)
    if len(first.shape) == 1 and can_drop(first, second, valid, also_valid):
        first, second, _ = without_masked(first, second, valid, also_valid)
    call = start("dot", library, first, device, threads)
    return _core.dot(call, first, second, None, None, type_name(dtype), bool(skip_nan))[0]
