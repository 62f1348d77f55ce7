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


def wide(dtype: torch.dtype | None) -> torch.dtype | None:
    """The type to ask of onefold's functions. `narrowed` goes on from their result."""
    return torch.float32 if dtype in NARROW else dtype


def narrowed(
    dtype: torch.dtype, result: Tensor, lines: list[Tensor | None], statistic: str, skip_nan: bool, ddof: int
) -> Tensor:
    """`lines` are the input, a factor and a mask, whose first axes are those of the float32 `result`."""
    array, library, _ = take(result)
    x, factor, mask = (None if each is None else library.borrow(each) for each in lines)
    assert x is not None
    call: _core.Call = start(str(type_name(dtype)), library, array, None, threads())
    return _core.narrow(call, array, x, factor, mask, statistic, skip_nan, ddof, dtype == torch.bfloat16)[0]
