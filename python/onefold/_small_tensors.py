"""A shorter way for all of a contiguous tensor of floats on the current GPU, with no options.

A small sum's time is the host's, and the general way has some microseconds more of it than PyTorch's own.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from onefold._core import reduce_capsule


@cache
def tensor_reducer() -> Callable[[str, Any], Any]:
    """Returns a function of a statistic's name and a tensor, which gives None where the way is closed."""
    torch = sys.modules["torch"]
    try:
        # What PyTorch's own compiled code calls. torch.empty alone takes 3 µs longer.
        empty = torch._C._dynamo.guards._empty_strided_cuda
        current_gpu, stream_of = torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream
    except AttributeError:  # as in a build without CUDA
        return lambda name, x: None
    tensor, strided, to_dlpack = torch.Tensor, torch.strided, torch.to_dlpack
    floats = torch.float32, torch.float64

    def reduce(name: str, x: Any) -> Any:
        dtype = x.dtype
        if (
            type(x) is not tensor
            or not x.is_cuda
            or dtype not in floats
            or name in ("argmin", "argmax")
            or x.requires_grad
            or x.is_neg()
            or x.layout is not strided
            or (gpu := x.get_device()) != current_gpu()
        ):
            return None
        result = empty((), (), dtype)
        return result if reduce_capsule(name, to_dlpack(x), result.data_ptr(), stream_of(gpu)) else None

    return reduce
