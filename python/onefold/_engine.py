"""The one way from a reduction's arguments to `_core`."""

from typing import Any

import numpy as np

from onefold import _core
from onefold._arguments import Axis, axes_of, number_of, type_name
from onefold._operands import mask_for, start, take, take_out, take_where

_ROUNDED = ("sum", "mean", "var", "std", "norm")


def reduce(
    name: str,
    x: Any,
    axis: Axis,
    keepdims: bool,
    where: Any,
    skip_nan: bool,
    device: Any,
    threads: int | None,
    dtype: Any = None,
    out: Any = None,
    ddof: int = 0,
    initial: Any = None,
) -> list[Any]:
    """Returns a result for each statistic that `name` stands for. A call is saved for each default."""
    array, library, valid = take(x)
    admitted = None if where is None else take_where(array, library, where)
    mask = admitted if valid is None else mask_for(valid, admitted)
    axes = None if axis is None else axes_of(axis, len(array.shape))
    if dtype is not None:
        dtype = type_name(dtype)
    if initial is not None:
        initial = number_of(initial)
    target = None
    if out is not None:
        target, owner = take_out(array, library, out)
        if dtype is None and target.dtype == "float64" and name in _ROUNDED and "float" in array.dtype:
            dtype = "float64"
    call = start(name, library, array, device, threads, target)
    results = _core.reduce(
        call, array, None, mask, axes, bool(keepdims), name, dtype, bool(skip_nan), ddof, initial
    )
    if out is not None:
        owner.finish_out(out)
        return [out]
    if valid is not None and name == "describe":
        (masked,) = reduce("sum", ~valid, axis, keepdims, admitted, False, None, threads, np.int64)
        results[1] = results[1] + masked
    return results
