"""Norms and dot products."""

import math
from collections.abc import Hashable
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from onefold import _core, _host, _labels
from onefold._arguments import Axis, axes_of, type_name
from onefold._libraries import Dask, library_of
from onefold._operands import (
    both,
    in_one_type,
    mask_for,
    rereadable,
    result_of,
    start,
    take,
    take_other,
    take_out,
)
from onefold._routes import route
from onefold._tensors import operators_for

_VECTOR_NORMS = {1: "norm1", 2: "norm", math.inf: "norm_inf"}


def _norm_named(ord: Any, axes: int) -> str:
    """Over two axes NumPy takes `ord` for a matrix norm, which for a number is another value."""
    if ord == "fro" and axes == 2:
        return "norm"
    if axes > 1:
        raise ValueError(
            f"norm: ord is {ord!r} over {axes} axes, and the only matrix norm here is 'fro'; "
            "for a vector's norm, name one axis or flatten the input"
        )
    if not isinstance(ord, Hashable) or ord not in _VECTOR_NORMS:
        raise ValueError(f"norm: ord is {ord!r}; for a vector it can be None, 1, 2 or infinity")
    return _VECTOR_NORMS[ord]


def norm(
    x: Any,
    ord: Any = None,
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
    """Return the exact norm, rounded once to the type of a mean. The options are those of `sum`.

    By default it is the root of the sum of squares, over any axes. Along one axis `ord` may be 1, 2 or
    infinity, and over two "fro".

    >>> onefold.norm([[3.0, 4.0], [0.0, 1e-200]], axis=1)
    array([5.e+000, 1.e-200])
    >>> onefold.norm([3, -4], 1), onefold.norm([3, -4], np.inf)
    (np.float64(7.0), np.float64(4.0))
    """
    name = "norm"
    if ord is not None:
        if operators := operators_for(x):
            axes = operators.axes_of(axis, rank := x.ndim)
        else:
            x = rereadable(x)
            axes = axes_of(axis, rank := x.ndim if library_of(x) is Dask else take(x)[0].ndim)
        name = _norm_named(ord, rank if axes is None else len(axes))
    return route(name, x, axis, keepdims, where, skip_nan, device, threads, dtype, out)


def _with_last(axis: int, rank: int) -> list[int]:
    last = normalize_axis_index(axis, rank)
    return [*range(last), *range(last + 1, rank), last]


def _mask_of_products(valid: _host.Valid, other: _host.Valid, axis: int) -> _core.Array | None:
    if valid is None or other is None:
        return mask_for(both(valid, other), None)
    if valid.shape[axis] != other.shape[axis]:
        return None  # `_core` refuses them
    return mask_for(np.moveaxis(np.moveaxis(valid, axis, -1) & np.moveaxis(other, axis, -1), -1, axis), None)


def _multiply(
    name: str,
    x: Any,
    y: Any,
    axis: int | None,
    skip_nan: bool,
    dtype: Any,
    out: Any,
    device: Any,
    threads: int | None,
) -> Any:
    if (operators := operators_for(x, y)) and device is threads is out is None:
        result = operators.multiply(x, y, axis, skip_nan, dtype)
        if result is not None:
            return result
    # An array of integer results can overflow, so vecdot's lists adopt only float types.
    floats_only = axis is not None
    x, y = in_one_type(x, y, floats_only=floats_only)
    first, library, valid = take(x)
    adopted = None if floats_only and "float" not in first.dtype else first.dtype
    second, own, also_valid = take_other(first, library, y, "the second input", adopted)
    if axis is not None:
        normalize_axis_index(axis, min(first.ndim, second.ndim))
    mask = None
    if axis is not None or first.ndim == second.ndim == 1:  # or `_core` refuses them
        along = axis or 0
        if labels := own.labels():
            pairs = zip(*(reversed(_with_last(along, each.ndim)) for each in (first, second)), strict=False)
            _labels.require_paired(library.labels(), labels, pairs, "the second input")
        if valid is not None or also_valid is not None:
            mask = _mask_of_products(valid, also_valid, along)
    target, owner = take_out(first, library, out)
    call = start(name, library, first, device, threads, target)
    results = _core.dot(call, first, second, mask, axis, type_name(dtype), bool(skip_nan))
    return result_of(results, out, owner)


def dot(
    x: Any,
    y: Any,
    *,
    skip_nan: bool = False,
    dtype: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact dot product of two vectors, rounded once; of integers, an `int`.

    Two types give that of a sum of NumPy's promotion of them, and no element is rounded on the way. See `sum`
    for the other arguments.

    >>> onefold.dot([1e200, 1.0, -1e200], [1e200, 1.0, 1e200])
    np.float64(1.0)
    """
    return _multiply("dot", x, y, None, skip_nan, dtype, None, device, threads)


def vecdot(
    x: Any,
    y: Any,
    *,
    axis: SupportsIndex = -1,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return `dot` along an axis of each. Their other axes are broadcast against each other.

    Integers give int64, or uint64 for unsigned input, and an overflow raises OverflowError.

    >>> onefold.vecdot([[1, 2], [3, 4]], [10, 1])
    array([12, 34])
    """
    if not isinstance(axis, SupportsIndex):
        raise TypeError(f"axis is {axis!r}; it must be an integer")
    return _multiply("vecdot", x, y, int(axis), skip_nan, dtype, out, device, threads)
