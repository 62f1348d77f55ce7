"""Picks a reduction's way: PyTorch's operator, a shortcut for small calls, Dask's, or the engine's."""

from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np

from onefold import _core, _dask, _engine
from onefold._arguments import Axis
from onefold._host import SCALAR_TYPES
from onefold._lazy import is_lazy
from onefold._libraries import LIBRARIES, Torch
from onefold._small_tensors import is_eager_on_gpu, tensor_reducer
from onefold._tensors import operators_for


class Options(TypedDict, total=False):
    """The keywords that the reductions share. `onefold.sum` explains them."""

    keepdims: bool
    where: Any
    skip_nan: bool
    dtype: Any
    out: Any
    device: Any
    threads: int | None


def reducer_for(x: Any) -> Callable[..., list[Any]]:
    return _dask.reduce if is_lazy(x) else _engine.reduce


def route(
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
    weights: Any = None,
) -> Any:
    """Its arguments are positional, which is quicker for a small call."""
    result = None
    is_alone = None is where is device is threads is dtype is out is initial is weights
    if type(x) is np.ndarray:
        if is_alone and axis is None and not (keepdims or skip_nan or ddof):
            result = _core.reduce_small(x, name, SCALAR_TYPES)
    else:
        if is_alone and is_eager_on_gpu(x):
            result = tensor_reducer()(name, x, axis, keepdims, skip_nan, ddof)
        if (
            result is None
            and (operators := operators_for(x, weights, where))
            and device is threads is out is None
        ):
            result = operators.reduce(name, x, axis, keepdims, where, skip_nan, dtype, ddof, weights)
    if result is not None:
        return result
    is_eager = type(x) is np.ndarray or LIBRARIES[type(x)] is Torch  # which saves two calls
    reducer = _engine.reduce if is_eager else reducer_for(x)
    return reducer(
        name, x, axis, keepdims, where, skip_nan, device, threads, dtype, out, ddof, initial, weights
    )[0]


def reduce(
    name: str,
    x: Any,
    axis: Axis,
    /,
    *,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
    **others: Any,
) -> Any:
    """For a reduction that takes `Options` and no others."""
    if others:
        raise TypeError(f"{name}() got an unexpected keyword argument {next(iter(others))!r}")
    return route(name, x, axis, keepdims, where, skip_nan, device, threads, dtype, out)
