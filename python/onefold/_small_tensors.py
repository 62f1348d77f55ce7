"""A shorter way for a plain tensor on the current GPU, with no array beside it.

A small reduction's time is the host's, and the general way has half as much again.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from onefold._core import reduce_tensor
from onefold._host import TYPES
from onefold._tensors import gpu_calls, watch_detector


def is_eager_on_gpu(x: Any) -> bool:
    """`torch.compile` traces this, and so never gets to what follows."""
    torch = sys.modules.get("torch")
    return (
        torch is not None
        and type(x) is torch.Tensor
        and not torch.compiler.is_dynamo_compiling()
        and x.is_cuda
    )


@cache
def tensor_reducer() -> Callable[[str, Any, Any, bool, bool, int], Any]:
    """Returns a function of a statistic's name and a CUDA tensor. It gives None where the way is closed."""
    torch = sys.modules["torch"]
    current_gpu, stream_of, empty = gpu_calls()
    to_dlpack = torch.to_dlpack
    types = {sys.intern(name): getattr(torch, name) for name in TYPES if hasattr(torch, name)}
    is_watched = watch_detector()

    def reduce(name: str, x: Any, axis: Any, keepdims: bool, skip_nan: bool, ddof: int) -> Any:
        if x.requires_grad or x.is_neg() or is_watched() or (gpu := x.get_device()) != current_gpu():
            return None
        try:
            capsule = to_dlpack(x)
        except (RuntimeError, BufferError):  # it is sparse or nested
            return None
        offset, size = x.storage_offset(), x.untyped_storage().nbytes()
        return reduce_tensor(
            name,
            capsule,
            offset,
            size,
            axis,
            bool(keepdims),
            bool(skip_nan),
            ddof,
            empty,
            types,
            stream_of(gpu),
        )

    return reduce
