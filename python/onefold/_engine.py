"""The general way from the arguments of a reduction along axes to `_core`."""

from typing import Any

import numpy as np

from onefold import _core
from onefold._arguments import Axis, axes_of, number_of, type_name
from onefold._operands import mask_for, start, take, take_out, take_where
from onefold._weights import take_weights

# The function that messages name, and `_core`'s statistic, where those are not the name itself.
_ALIASES = {
    "average": ("average", "mean"),
    "weight_sum": ("average", "sum"),
    "norm1": ("norm", "norm1"),
    "norm_inf": ("norm", "norm_inf"),
}


def title_of(name: str) -> str:
    return _ALIASES.get(name, (name, name))[0]


def statistic_of(name: str) -> str:
    return _ALIASES.get(name, (name, name))[1]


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
    weights: Any = None,
) -> list[Any]:
    """Returns a result for each statistic that `name` stands for. A call is saved for each default."""
    array, library, valid = take(x)
    axes = None if axis is None else axes_of(axis, array.ndim)
    if weights is not None:
        weights, valid = take_weights(name, array, library, valid, weights, axes)
        if name == "weight_sum":
            array, weights = weights, None
    admitted = None if where is None else take_where(array, library, where)
    mask = admitted if valid is None else mask_for(valid, admitted)
    if dtype is not None:
        dtype = type_name(dtype)
    if initial is not None:
        initial = number_of(initial)
    target = None
    if out is not None:
        target, owner = take_out(array, library, out)
    title, statistic = _ALIASES.get(name, (name, name))
    call = start(title, library, array, device, threads, target)
    results = _core.reduce(
        call, array, weights, mask, axes, bool(keepdims), statistic, dtype, bool(skip_nan), ddof, initial
    )
    if out is not None:
        owner.finish_out(out)
        return [out]
    if valid is not None and name == "describe":
        (masked,) = reduce("sum", ~valid, axis, keepdims, admitted, False, None, threads, np.int64)
        results[1] = results[1] + masked
    return results
