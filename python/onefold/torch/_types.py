"""The types of results and of derivatives, and the way to results of 16 bits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onefold import _core
from onefold._arguments import type_name
from onefold._operands import start, take
from onefold.torch._operator import threads

NARROW = (torch.float16, torch.bfloat16)


def result_type(function: Callable[..., Any], dtype: torch.dtype | None, *like: Tensor | None) -> torch.dtype:
    """Asks the core, by `function(*arrays, dtype=)` of 1 x 1 arrays. For it bfloat16 is like float16."""
    if dtype in NARROW:
        return dtype
    names = [None if x is None else str(type_name(x.dtype)).replace("bfloat", "float") for x in like]
    found = function(*(None if name is None else np.ones((1, 1), name) for name in names), dtype=dtype)
    return getattr(torch, found.dtype.name)


def working_type(*tensors: Tensor | None) -> torch.dtype:
    """For the elementwise steps of a formula."""
    return (
        torch.float64 if any(x is not None and x.dtype == torch.float64 for x in tensors) else torch.float32
    )


def nearest_type(dtype: torch.dtype, x: Tensor) -> torch.dtype:
    """Returns `dtype`, if sums on the device of x can be rounded to it. A GPU's kernels end at float32."""
    return torch.float32 if dtype in NARROW and x.device.type != "cpu" else dtype


def wide(dtype: torch.dtype | None) -> torch.dtype | None:
    """The type to ask of onefold's functions. `narrowed` goes on from their result."""
    return torch.float32 if dtype in NARROW else dtype


def narrowed(
    step: Callable[..., list[Any]],
    dtype: torch.dtype,
    result: Tensor,
    tensors: list[Tensor | None],
    *others: Any,
) -> Tensor:
    """`step` is `_core.narrow` or `_core.narrow_prefixes`."""
    array, library, _ = take(result)
    arrays = [None if x is None else library.borrow(x) for x in tensors]
    call: _core.Call = start(str(type_name(dtype)), library, array, None, threads())
    return step(call, array, *arrays, *others, dtype == torch.bfloat16)[0]
