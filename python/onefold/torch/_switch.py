"""`exact`: a dispatch mode, which sees each of PyTorch's operators just before its kernel runs."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack

from onefold._tensors import stand_in_types
from onefold.torch import _aten_layers, _aten_scatters, _aten_sums  # noqa: F401
from onefold.torch._coverage import FLOATS, Declined, aten, replacement_for, require
from onefold.torch._sumless import EXACT_ON_INTEGERS, is_a_question, is_a_view, name_of, sumless_test

_Key = torch._C.DispatchKey

# A mode runs with the dispatch keys above it turned off. Without these, a kernel that calls other operators
# would ignore its own conj(), and be wrong. The last key notes the state that those calls are made in.
_KEYS_OF_KERNELS = (_Key.Conjugate, _Key.Negative, _Key.ZeroTensor, _Key.PythonTLSSnapshot)
_KEYS_OF_PARTS = (*_KEYS_OF_KERNELS, _Key.AutocastCPU, _Key.AutocastCUDA, _Key.ADInplaceOrView)

_REGISTERING = threading.Lock()
# PyTorch refuses these a target that overlaps an input, unless it is the first input itself.
_CHECKS_OVERLAP = (
    "cumsum",
    "index_add",
    "index_put",
    "_index_put_impl",
    "put",
    "scatter",
    "scatter_add",
    "scatter_reduce",
)


class NotCoveredWarning(UserWarning):
    """An operator that may sum ran PyTorch's own kernel under `exact`."""


class NotCoveredError(RuntimeError):
    """The same, under `exact(strict=True)`."""


def _tensors_in(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors_in(value)


def _are_integers(tensors: Iterable[Tensor]) -> bool:
    return not any(x.is_floating_point() or x.is_complex() or x.is_quantized for x in tensors)


def _kind_of(x: Tensor) -> str | None:
    """Of a tensor that is not dense, as messages name it."""
    if x.is_nested:
        return "a nested tensor"
    return None if x.layout is torch.strided else f"the layout {x.layout}"


@cache
def _is_composite(overload: Any, is_cuda: bool) -> bool:
    """Autograd takes these apart before we see them, but not in inference mode."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return bool(
        torch._C._dispatch_has_kernel(overload.name())
        and has_kernel(overload.name(), _Key.CompositeImplicitAutograd)
        and not has_kernel(overload.name(), _Key.CompositeExplicitAutograd)
        and not has_kernel(overload.name(), _Key.CUDA if is_cuda else _Key.CPU)
    )


@contextmanager
def _callers_keys(overload: Any, keys: Iterable[Any]) -> Iterator[None]:
    """Turns those on again that the caller had on, unless they have already done this operator's work."""
    state = torch._C
    included, excluded = state._dispatch_tls_local_include_set(), state._dispatch_tls_local_exclude_set()
    with torch.overrides.enable_reentrant_dispatch():
        for key in keys:
            is_done = key not in _KEYS_OF_KERNELS and state._dispatch_has_kernel_for_dispatch_key(
                overload.name(), key
            )
            if not (is_done or state._dispatch_tls_is_dispatch_key_excluded(key)):
                excluded = excluded.remove(key)
        with state._ForceDispatchKeyGuard(included, excluded):
            yield


def _overlap(target: Tensor, x: Tensor) -> bool:
    """As in PyTorch, only where neither has gaps. A trace's tensors have no memory."""
    pair = target, x
    if any(isinstance(each, stand_in_types()) for each in pair) or not torch._C._is_alias_of(*pair):
        return False
    if not all(map(aten.is_non_overlapping_and_dense, pair)):
        return False
    return bool(max(each.data_ptr() for each in pair) < min(each.data_ptr() + each.nbytes for each in pair))


def _refuse_overlap(name: str, target: Tensor, inputs: Sequence[Tensor]) -> None:
    first, *others = inputs
    is_in_place = first is target or (_overlap(target, first) and first.is_set_to(target))
    if any(_overlap(target, x) for x in (others if is_in_place else inputs)):
        raise RuntimeError(f"{name}: an input and the target share a single memory location; use clone()")


def _replaced(overload: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """Raises Declined, with nothing changed, unless the call is covered."""
    replacement = replacement_for(overload)
    if replacement is None:
        raise Declined
    schema = overload._schema
    outs = [keywords[each.name] for each in schema.arguments if each.is_out] if schema.is_mutable else []
    options = {name: value for name, value in keywords.items() if not any(value is out for out in outs)}
    inputs = list(_tensors_in([*arguments, *options.values()]))
    for x in inputs:
        require(x.device.type in ("cpu", "cuda"), f"on the device {x.device.type}")
        require(x.dtype in FLOATS or _are_integers([x]), f"for {x.dtype}")
    if any(isinstance(x, Tensor) and x.numel() == 0 for x in arguments):
        return overload(*arguments, **keywords)  # there is nothing to add
    result = replacement(*arguments, **options)
    if not schema.is_mutable:
        return result
    targets, results = list(_tensors_in(outs or arguments[:1])), list(_tensors_in([result]))
    require(len(targets) == len(results))
    for target, found in zip(targets, results, strict=True):
        require(target.dtype == found.dtype and target.device == found.device, "into another type")
        require(outs or target.shape == found.shape)
        require(all(step != 0 or n < 2 for step, n in zip(target.stride(), target.shape, strict=True)))
    for target, found in zip(targets, results, strict=True):
        if target.shape != found.shape:
            target.resize_(found.shape)
        if name_of(overload) in _CHECKS_OVERLAP:  # as PyTorch does, once it has its new size
            _refuse_overlap(name_of(overload), target, inputs)
        target.copy_(found)
    return None if not schema.returns else targets[0] if len(targets) == 1 else tuple(targets)


class exact(TorchDispatchMode):  # type: ignore[misc]
    """In this block, and in the backward passes that it starts, PyTorch's summing operators use exact sums.

    Any other operator that may sum runs PyTorch's kernel, and is named once in a `NotCoveredWarning` and in
    the list `uncovered`. With `strict` it raises `NotCoveredError`. docs/pytorch.md has the operators.

    >>> with onefold.torch.exact() as switch:
    ...     torch.tensor([1e8, 1.0, -1e8]).sum()
    tensor(1.)
    >>> switch.uncovered
    []
    """

    supports_higher_order_operators = True

    def __init__(self, *, strict: bool = False) -> None:
        super().__init__()
        with _REGISTERING:
            _fuse_linear()
        self.strict = strict
        self.uncovered: list[str] = []

    def __torch_dispatch__(
        self, func: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload):  # such as flex_attention, whose insides we cannot see
            self._report(f"higher_order.{func.name()}", "")
            return func(*args, **kwargs)
        tensors = list(_tensors_in([*args, *kwargs.values()]))
        kind = next(filter(None, map(_kind_of, tensors)), None)
        subclass = next((each for each in types if each not in (Tensor, *stand_in_types())), None)
        is_nested = kind is not None and any(x.is_nested for x in tensors)
        if subclass is None and not is_nested and _is_composite(func, any(x.is_cuda for x in tensors)):
            with _callers_keys(func, _KEYS_OF_PARTS), self:
                return func._op_dk(_Key.CompositeImplicitAutograd, *args, **kwargs)
        if sumless_test(func)(args, kwargs):
            if subclass is not None:
                return NotImplemented  # so it runs its own operators, such as a collective sum, in our sight
            # Even a copy of a sparse tensor may add up its repeated entries.
            if kind is None or is_nested or is_a_view(func) or is_a_question(func):
                return func(*args, **kwargs)
        if any(x.is_meta for x in tensors):
            return func(*args, **kwargs)
        try:
            require(kind is None, f"for {kind}")
            require(subclass is None, f"for a {subclass and subclass.__name__}")
            return _replaced(func, args, kwargs)
        except Declined as declined:
            reason = str(declined)
        with _callers_keys(func, _KEYS_OF_KERNELS):
            return self._run_uncovered(func, args, kwargs, tensors, reason)

    def _run_uncovered(
        self, func: Any, args: Sequence[Any], kwargs: dict[str, Any], tensors: list[Tensor], reason: str
    ) -> Any:
        is_known = replacement_for(func) is not None or name_of(func) in EXACT_ON_INTEGERS
        name = str(func.overloadpacket)
        # First, so that a strict block changes nothing. Batch norm writes, whatever its schema says.
        if func._schema.is_mutable or not is_known:
            if not (is_known and _are_integers(tensors)):
                self._report(name, reason)
            return func(*args, **kwargs)
        result = func(*args, **kwargs)  # so that a call that is wrong gets PyTorch's own error
        if not _are_integers([*tensors, *_tensors_in([result])]):
            self._report(name, reason)
        return result

    def _report(self, name: str, reason: str) -> None:
        message = f"onefold.torch.exact() does not cover {name}{reason and ' '}{reason}"
        is_new = name not in self.uncovered
        self.uncovered += [name] * is_new
        if self.strict:
            raise NotCoveredError(f"{message}, which may sum")
        if is_new:
            # From one line, so that Python shows it once, however many blocks there are.
            warnings.warn(f"{message}: any sum in it is PyTorch's own", NotCoveredWarning, stacklevel=1)


@cache
def _fuse_linear() -> Any:
    """Under the switch, makes `linear` one addmm for any strides. Returns what must live for that to last.

    Otherwise it is a product and then an addition, which rounds twice, unless its input is contiguous. A
    batch of one is where a larger one is not, so their bits would differ. A mode sees only those parts. This
    dispatch key sees the whole, and is in force only under a mode or for a subclass.
    """
    key = "PythonTLSSnapshot"
    own = torch.library.get_kernel("aten::linear", key)

    def linear(keys: Any, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        is_on = any(isinstance(mode, exact) for mode in _get_current_dispatch_mode_stack())
        if (
            is_on
            and bias is not None
            and bias.dtype == weight.dtype
            and _kind_of(x) is _kind_of(bias) is None
        ):
            is_a_row = 0 < bias.ndim <= x.ndim and all(length == 1 for length in bias.shape[:-1])
            x, bias = x.contiguous(), (bias.flatten() if is_a_row else bias).contiguous()
        return own.call_boxed(keys, x, weight, bias)

    library = torch.library.Library("aten", "IMPL")
    library.impl("linear", linear, key, with_keyset=True)
    return library
