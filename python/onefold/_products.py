"""Norms and dot products."""

import math
from typing import Any, SupportsIndex, Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from onefold import _core, _host, _labels
from onefold._arguments import Axis, axes_of, type_name
from onefold._libraries import Dask, library_of
from onefold._operands import both, in_one_type, mask_for, rereadable, start, take, take_other, take_out
from onefold._routes import Options, reduce, route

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
    if np.ndim(ord) > 0 or ord not in _VECTOR_NORMS:
        raise ValueError(f"norm: ord is {ord!r}; for a vector it can be None, 1, 2 or infinity")
    return _VECTOR_NORMS[ord]


def norm(x: Any, ord: Any = None, *, axis: Axis = None, **options: Unpack[Options]) -> Any:
    """Return the exact norm, rounded once to the type of a mean. The options are those of `sum`.

    By default it is the root of the sum of squares, over any axes. Along one axis `ord` may be 1, 2 or
    infinity, and over two "fro".

    >>> onefold.norm([[3.0, 4.0], [0.0, 1e-200]], axis=1)
    array([5.e+000, 1.e-200])
    >>> onefold.norm([3, -4], 1), onefold.norm([3, -4], np.inf)
    (np.float64(7.0), np.float64(4.0))
    """
    if ord is None:
        if not options:  # which saves a small call a seventh of its time
            return route("norm", x, axis, False, None, False, None, None, None, None)
        return reduce("norm", x, axis, **options)
    x = rereadable(x)
    rank = x.ndim if library_of(x) is Dask else len(take(x)[0].shape)
    axes = axes_of(axis, rank)
    return reduce(_norm_named(ord, rank if axes is None else len(axes)), x, axis, **options)


def _with_last(axis: int, rank: int) -> list[int]:
    last = normalize_axis_index(axis, rank)
    return [*range(last), *range(last + 1, rank), last]


def _mask_of_products(valid: _host.Valid, other: _host.Valid, axis: int) -> _core.Array | None:
    if valid is None or other is None:
        return mask_for(both(valid, other), None)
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
    # An array of integer results can overflow, so vecdot's lists adopt only float types.
    floats_only = axis is not None
    x, y = in_one_type(x, y, floats_only=floats_only)
    first, library, valid = take(x)
    adopted = None if floats_only and "float" not in first.dtype else first.dtype
    second, own, also_valid = take_other(first, library, y, "the second input", adopted)
    along = 0 if axis is None else axis
    ranks = len(first.shape), len(second.shape)
    can_meet = axis is not None or ranks == (1, 1)  # or `_core` refuses them
    if axis is not None:
        normalize_axis_index(axis, min(ranks))
    if can_meet and valid is not None and also_valid is not None:
        can_meet = first.shape[along] == second.shape[along]
    if can_meet and (labels := own.labels()):
        pairs = zip(*(reversed(_with_last(along, rank)) for rank in ranks), strict=False)
        _labels.require_paired(library.labels(), labels, pairs, "the second input")
    mask = _mask_of_products(valid, also_valid, along) if can_meet else None
    target, owner = (None, library) if out is None else take_out(first, library, out)
    call = start(name, library, first, device, threads, target)
    results = _core.dot(call, first, second, mask, axis, type_name(dtype), bool(skip_nan))
    if out is None:
        return results[0]
    owner.finish_out(out)
    return out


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
    if type(x) is type(y) is np.ndarray:  # no mask, label or GPU to look for
        (first, library, _), (second, _, _) = take(x), take(y)
        call = start("dot", library, first, device, threads)
        return _core.dot(call, first, second, None, None, type_name(dtype), bool(skip_nan))[0]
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
