"""Tells plain PyTorch tensors from those that need an operator, and those that we cannot take.

We read and write through addresses. PyTorch gives one even where no memory lies behind it, and neither a
trace nor a derivative sees what goes through it. They see only the operators of `onefold.torch`.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from onefold import _core

_PLAIN = (np.ndarray, list, tuple, range, bool, int, float)
_NO_OPERATOR = (
    "onefold has no operator for this call (docs/pytorch.md lists the functions, options and versions)"
)


@cache
def watch_detector() -> Callable[[], bool]:
    """Returns a quick test of whether any mode, trace, transform or forward derivative is active."""
    torch = sys.modules["torch"]
    modes, function_modes = torch._C._len_torch_dispatch_stack, torch._C._is_torch_function_mode_enabled
    jit, transforms = torch._C._is_tracing, torch._C._are_functorch_transforms_active
    includes, early = torch._C._dispatch_tls_is_dispatch_key_included, torch._C.DispatchKey.PreDispatch
    forward_ad = torch.autograd.forward_ad

    def is_watched() -> Any:
        # An export's modes are on a stack of their own, and come with function modes, which show sooner.
        return (
            modes()
            or jit()
            or transforms()
            or forward_ad._current_level >= 0
            or (function_modes() and includes(early))
        )

    return is_watched


@cache
def gpu_calls() -> tuple[Callable[[], int], Callable[[int], int], Callable[..., Any]]:
    """Returns those that give the current GPU, a GPU's current stream, and a new tensor on the current GPU.

    PyTorch's compiled code calls these. The public ones take 4 µs longer, which is half a small call.
    """
    inner = sys.modules["torch"]._C
    return inner._cuda_getDevice, inner._cuda_getCurrentRawStream, inner._dynamo.guards._empty_strided_cuda


def _is_wrapped(torch: Any, x: Any) -> bool:
    return bool(torch._C._functorch.is_functorch_wrapped_tensor(x))


def _how_recorded(torch: Any, x: Any) -> str | None:
    """Other modes, such as a count of operations, do no harm."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch._C._is_tracing() or (proxies is not None and proxies.get_proxy_mode() is not None):
        return "the call is being traced"
    like_a_result = torch.empty(0, device=x.device)
    if _is_wrapped(torch, x) or _is_wrapped(torch, like_a_result):
        return "the tensor is traced by a transform of torch.func, such as vmap, grad or jvp"
    if _has_own_dispatch(torch, like_a_result):
        return f"under this mode a result is a {type(like_a_result).__name__}, with no storage"
    # An operator's kernel runs below autograd, where there are no tangents and asking for one fails.
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.AutogradFunctionality):
        return None
    return None if torch.autograd.forward_ad.unpack_dual(x).tangent is None else "the tensor is dual"


def _needs_an_operator(torch: Any, x: Any) -> bool:
    if type(x) is not torch.Tensor and _has_own_dispatch(torch, x):
        return isinstance(x, stand_in_types())
    if (x.requires_grad and torch.is_grad_enabled()) or x.is_meta:
        return x.layout is torch.strided and not x.is_nested
    return watch_detector()() and _how_recorded(torch, x) is not None


def stand_in_types() -> tuple[type, ...]:
    """Those that take the place of plain tensors in a trace."""
    subclasses = sys.modules["torch"]._subclasses
    return subclasses.fake_tensor.FakeTensor, subclasses.functional_tensor.FunctionalTensor


def has_operators(torch: Any) -> bool:
    major, minor = str(torch.__version__).split(".")[:2]
    return (int(major), int(minor)) >= (2, 11)


def operators_for(*arrays: Any) -> Any:
    """Returns `onefold.torch._calls` if PyTorch must see a call with these arrays, and can. Otherwise None.

    `torch.compile` traces this, and must not get to what it cannot trace.
    """
    if type(arrays[0]) is np.ndarray or (torch := sys.modules.get("torch")) is None:
        return None
    tensor = torch.Tensor
    if not isinstance(arrays[0], tensor):
        return None
    is_compiling = torch.compiler.is_dynamo_compiling()
    if not (is_compiling or watch_detector()()):
        for x in arrays:  # the usual call, in half the time
            if x is not None and (type(x) is not tensor or x.requires_grad or x.is_meta):
                break
        else:
            return None
    # Other kinds of array may have a mask or labels.
    if not all(x is None or type(x) in _PLAIN or isinstance(x, (tensor, np.generic)) for x in arrays):
        return None
    if not (is_compiling or any(isinstance(x, tensor) and _needs_an_operator(torch, x) for x in arrays)):
        return None
    if not has_operators(torch):
        return None
    import onefold.torch._calls as calls

    return calls


def _has_own_dispatch(torch: Any, x: Any) -> bool:
    return type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _refusal_of_storage(torch: Any, x: Any) -> TypeError:
    if x.layout is not torch.strided:
        return TypeError(f"the tensor's layout is {x.layout}; onefold takes dense ones, from to_dense()")
    if x.is_nested or x.is_meta:
        return TypeError(
            f"the tensor is a {'nested' if x.is_nested else 'meta'} one; onefold takes plain ones"
        )
    if x._is_zerotensor():
        return TypeError("the tensor is a zero tensor, which has no storage; clone() gives it one")
    return TypeError("the tensor's storage has been freed or shrunk, or never held its elements")


def borrow(x: Any, ignores_gradient: bool = False) -> _core.Array:
    torch = sys.modules["torch"]
    if type(x) is not torch.Tensor and _has_own_dispatch(torch, x):
        raise TypeError(
            f"the tensor is a {type(x).__name__}, with no storage of its own; onefold takes plain ones"
        )
    if watch_detector()() and (recorded := _how_recorded(torch, x)):
        raise TypeError(f"{recorded}, and {_NO_OPERATOR}")
    try:
        # Unlike __dlpack__, this orders no streams: our work goes on the current one.
        array = _core.from_dlpack(torch.to_dlpack(x))
    except (RuntimeError, BufferError):
        if x.layout is torch.strided and not (x.is_nested or x.is_meta):
            raise
        raise _refusal_of_storage(torch, x) from None
    if not array.lies_in_storage(x.storage_offset(), x.untyped_storage().nbytes()):
        raise _refusal_of_storage(torch, x)
    if x.requires_grad and torch.is_grad_enabled() and not ignores_gradient:
        raise RuntimeError(f"the tensor requires a gradient, and {_NO_OPERATOR}; use detach()")
    return _core.from_dlpack(torch.to_dlpack(x.resolve_neg())) if x.is_neg() else array
