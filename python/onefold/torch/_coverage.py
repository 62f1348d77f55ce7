"""The table of the ATen operators that the switch takes over, and what their replacements share."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor

from onefold.torch._types import NARROW

aten, ops = torch.ops.aten, torch.ops.onefold

Replacement = Callable[..., Any]
_Function = TypeVar("_Function", bound=Replacement)

FLOATS = (*NARROW, torch.float32, torch.float64)

_REPLACEMENTS: dict[Any, Replacement] = {}


class Declined(Exception):
    """A replacement cannot make this call, for the reason given. PyTorch makes it, or refuses it."""


def require(condition: object, reason: str = "with these arguments") -> None:
    if not condition:
        raise Declined(reason)


def replaces(*overloads: Any) -> Callable[[_Function], _Function]:
    """The function takes the arguments of these. It also serves their forms in place and with `out`."""

    def register(function: _Function) -> _Function:
        _REPLACEMENTS.update(dict.fromkeys(overloads, function))
        return function

    return register


def _inputs_of(overload: Any) -> list[tuple[str, str]]:
    return [(each.name, str(each.type)) for each in overload._schema.arguments if not each.is_out]


@cache
def replacement_for(overload: Any) -> Replacement | None:
    if overload in _REPLACEMENTS or not overload._schema.is_mutable:
        return _REPLACEMENTS.get(overload)
    for other, replacement in _REPLACEMENTS.items():
        is_namesake = other._schema.name == overload._schema.name.removesuffix("_")
        if is_namesake and _inputs_of(other) == _inputs_of(overload):
            return replacement
    return None


def rounded_type(x: Tensor, dtype: torch.dtype | None = None) -> torch.dtype:
    """Returns `dtype`, or that of x, if a sum can be rounded once to it."""
    dtype = dtype or x.dtype
    require(dtype in FLOATS, f"for {dtype}")
    return dtype


def converted(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    """As PyTorch converts an input to a reduction's `dtype` first. Widening it would change nothing."""
    is_kept = dtype is None or (x.is_floating_point() and torch.promote_types(x.dtype, dtype) == dtype)
    return x if is_kept else x.to(dtype)


def fits(factor: complex, dtype: torch.dtype) -> bool:
    return not isinstance(factor, complex) and abs(factor) <= torch.finfo(dtype).max


def axis_of(x: Tensor, dim: int) -> int:
    rank = max(x.ndim, 1)
    require(-rank <= dim < rank)
    return int(dim % rank)


def reduced(
    op: Any,
    x: Tensor,
    dim: Sequence[int] | None = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    *,
    weights: Tensor | None = None,
    where: Tensor | None = None,
    skip_nan: bool = False,
    ddof: int = 0,
) -> Tensor:
    """One of our reductions, in PyTorch's terms: no dimensions are all, and a scalar has the dimension 0."""
    axes = [axis_of(x, each) for each in dim] if dim else list(range(x.ndim))
    require(len(set(axes)) == len(axes))
    result = op.default(x, axes if x.ndim else [], weights, where, skip_nan, ddof, rounded_type(x, dtype))
    return result.view([1 if k in axes else n for k, n in enumerate(x.shape)]) if keepdim else result
