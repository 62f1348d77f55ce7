"""A shorter way for all of a contiguous tensor of floats on the current GPU, with no options.

A small sum's time is the host's, and the general way has about 4 µs more of it.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from onefold._core import reduce_capsule
from onefold._tensors import gpu_calls, watch_detector

# Those that the tuned kernels give, in the input's type.
_SERVED = frozenset(["sum", "mean", "var", "std", "norm", "min", "max"])


@cache
def tensor_reducer() -> Callable[[str, Any], Any]:
    """Returns a function of a statistic's name and a CUDA tensor. It gives None where the way is closed."""
    torch = sys.modules["torch"]
    current_gpu, stream_of, empty = gpu_calls()
    tensor, strided, to_dlpack = torch.Tensor, torch.strided, torch.to_dlpack
    floats = torch.float32, torch.float64
    is_watched = watch_detector()

    def reduce(name: str, x: Any) -> Any:
        if (
            type(x) is not tensor
            or (dtype := x.dtype) not in floats
            or name not in _SERVED
            or x.requires_grad
            or x.is_neg()
            or x.layout is not strided
            or x.is_nested
            or is_watched()
            or (gpu := x.get_device()) != current_gpu()
        ):
            return None
        result = empty((), (), dtype)
        offset, size = x.storage_offset(), x.untyped_storage().nbytes()
        return (
            result
            if reduce_capsule(name, to_dlpack(x), offset, size, result.data_ptr(), stream_of(gpu))
            else None
        )

    return reduce
