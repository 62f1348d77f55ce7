"""From the arguments of onefold's functions to its operators. `torch.compile` traces this file.

Each function gives None for a call that no operator can make. That goes the plain way, which refuses it if
it would lose a derivative or be missing from a trace.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onefold import _core
from onefold._arguments import Axis, type_name
from onefold._operands import in_type_of
from onefold._pair_job import Settings
from onefold._readers import read
from onefold._weights import axes_under
from onefold.torch import _additions, _distances, _products, _reductions, _spreading  # noqa: F401

ops = torch.ops.onefold

_STATISTICS = ("sum", "mean", "var", "std", "norm", "norm1", "norm_inf")
_SETTINGS = tuple(Settings.__annotations__)
_WIDE_TYPES = (None, torch.float32, torch.float64, torch.int64, torch.uint64)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _type_named(dtype: Any) -> torch.dtype:
    return getattr(torch, str(type_name(dtype)))


def _dtype(dtype: Any) -> torch.dtype | None:
    """Only the switch and gradients may ask the operators for 16 bits, so that all ways answer alike."""
    found = dtype if dtype is None or isinstance(dtype, torch.dtype) else _type_named(dtype)
    if found not in _WIDE_TYPES:
        raise _core.DTypeError(f"dtype is {type_name(found)}; it can be float32 or float64")
    return found


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _type_of_numbers(numbers: Any, adopted: torch.dtype | None) -> torch.dtype:
    found = read(numbers if adopted is None else in_type_of(numbers, str(type_name(adopted))))
    if found.valid is not None:
        raise ValueError("a list beside a tensor that PyTorch records must have no masked or null element")
    return torch.int64 if found.values.size == 0 else getattr(torch, found.values.dtype.name)


def _beside(x: Tensor, given: Any, adopted: torch.dtype | None = None) -> Tensor | None:
    """A list goes to the device of x, and takes the type `adopted` if that changes no number."""
    if given is None or isinstance(given, Tensor):
        return given
    if isinstance(given, (np.ndarray, np.generic)):
        return torch.from_numpy(np.array(given))
    return torch.tensor(given, dtype=_type_of_numbers(given, adopted), device=x.device)


def _axis(axis: Any, rank: int) -> int:
    number = operator.index(axis)
    if not -rank <= number < rank:
        raise np.exceptions.AxisError(number, rank)
    return number % rank


def axes_of(axis: Any, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    axis = axis.tolist() if isinstance(axis, np.ndarray) else axis
    axes = [_axis(each, rank) for each in (axis if isinstance(axis, Sequence) else [axis])]
    if len(set(axes)) < len(axes):
        raise ValueError(f"an axis is repeated in {axis}")
    return axes


def _weights(name: str, x: Tensor, given: Any, axes: list[int] | None) -> Tensor | None:
    """Returns them with an axis for each of x."""
    weights = _beside(x, given)
    if weights is None:
        return None
    under = axes_under(name, tuple(weights.shape), tuple(x.shape), None if axes is None else tuple(axes))
    padded = weights[(..., *[None] * (x.ndim - weights.ndim))]
    return padded.movedim(tuple(range(weights.ndim)), tuple(under))


def _flat(x: Tensor, beside: Tensor | None) -> Tensor | None:
    return None if beside is None else beside.expand(x.shape).flatten()


def reduce(
    name: str,
    x: Tensor,
    axis: Axis,
    keepdims: bool,
    where: Any,
    skip_nan: bool,
    dtype: Any,
    ddof: int,
    weights: Any,
) -> Tensor | None:
    statistic = {"average": "mean", "weight_sum": "sum"}.get(name, name)
    if statistic not in _STATISTICS:
        return None
    axes = axes_of(axis, x.ndim)
    weights = _weights(name, x, weights, None if axis is None else axes)
    if name == "weight_sum":
        x, weights = _spreading.broadcast(weights, x.shape), None
    has_floats = x.is_floating_point() or (weights is not None and weights.is_floating_point())
    if statistic == "sum" and axis is None and dtype is None and not (keepdims or has_floats):
        return None  # an int
    mask = _beside(x, None if where is True else where)
    result = getattr(ops, statistic)(
        x, axes, weights, mask, bool(skip_nan), operator.index(ddof), _dtype(dtype)
    )
    return result.view([1 if k in axes else n for k, n in enumerate(x.shape)]) if keepdims else result


def reduce_by_keys(
    name: str,
    x: Tensor,
    keys: Any,
    op: str,
    groups: int | None,
    axis: Any,
    where: Any,
    skip_nan: bool,
    dtype: Any,
    ddof: int,
    weights: Any,
) -> Tensor | None:
    if op not in (*_STATISTICS, "min", "max", "count") or (axis is None and name != "group_reduce"):
        return None
    keys, mask = _beside(x, keys), _beside(x, None if where is True else where)
    keys = keys.to(x.device) if name == "group_by" else keys  # whose labels may be found on the host
    along = 0 if axis is None else _axis(axis, x.ndim)
    weights = _weights(name, x, weights, None if axis is None else [along])
    if axis is None:
        if keys.shape != x.shape:
            raise ValueError(f"{name}: the labels have shape {tuple(keys.shape)}, and x {tuple(x.shape)}")
        weights = None if weights is None else _spreading.broadcast(weights, x.shape)
        x, keys, weights, mask = x.flatten(), keys.flatten(), _flat(x, weights), _flat(x, mask)
    options = along, weights, mask, bool(skip_nan), operator.index(ddof), _dtype(dtype)
    if name == "segment_reduce":
        return ops.segment_reduce(x, keys, op, *options)
    if groups is not None and not isinstance(groups, (int, torch.SymInt)):
        groups = groups.item() if isinstance(groups, Tensor) else operator.index(groups)
    return ops.group_reduce(x, keys, op, groups, *options)


def multiply(x: Tensor, y: Any, axis: int | None, skip_nan: bool, dtype: Any) -> Tensor | None:
    """dot, or with an axis vecdot."""
    y = _beside(x, y, x.dtype if x.is_floating_point() or axis is None else None)
    if axis is not None:
        x, y = (each.movedim(_axis(axis, each.ndim), -1) for each in (x, y))
        return ops.vecdot(x, y, bool(skip_nan), _dtype(dtype))
    if not (x.is_floating_point() or y.is_floating_point()) and dtype is None:
        return None  # an int
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"dot: the shapes are {tuple(x.shape)} and {tuple(y.shape)}; it takes two vectors")
    return ops.dot(x, y, bool(skip_nan), _dtype(dtype))


def matmul(a: Tensor, b: Any, dtype: Any) -> Tensor:
    b = _beside(a, b, a.dtype if a.is_floating_point() else None)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("matmul: it takes vectors and matrices, not scalars")
    result = ops.matmul(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b, _dtype(dtype))
    result = result.squeeze(-2) if a.ndim == 1 else result
    return result.squeeze(-1) if b.ndim == 1 else result


def cumsum(
    x: Tensor, axis: Any, dtype: Any, offsets: Any, exclusive: bool, where: Any, skip_nan: bool
) -> Tensor:
    mask = _beside(x, None if where is True else where)
    if axis is None and offsets is None:
        x, mask = x.flatten(), _flat(x, mask)
    along = _axis(0 if axis is None else axis, x.ndim)
    return ops.cumsum(x, along, _beside(x, offsets), bool(exclusive), mask, bool(skip_nan), _dtype(dtype))


def index_add(target: Tensor, index: Any, source: Any, axis: Any) -> Tensor:
    rows, added = _beside(target, index), _beside(target, source, target.dtype)
    return ops.index_add(target, rows, added, _axis(axis, target.ndim))


def distances(x: Tensor, y: Any, metric: Any, settings: dict[str, Any]) -> Tensor | None:
    others = [key for key in settings if key not in ("p", "dtype")]
    if not isinstance(metric, str) or any(
        key not in _SETTINGS or settings[key] is not None for key in others
    ):
        return None
    options = metric, float(settings.get("p", 2)), _dtype(settings.get("dtype"))
    return ops.pdist(x, *options) if y is None else ops.cdist(x, _beside(x, y, x.dtype), *options)
