"""Registers a class as an operator, with its shapes, its derivatives and its batching.

`torch.library.register_autograd` serves neither forward mode nor `torch.func`. So each operator gets a kernel
of its own for autograd, which like ATen's records one level of the transforms and leaves the rest to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled

from onefold._core import max_threads
from onefold._tensors import has_operators

if not has_operators(torch):
    raise ImportError(f"onefold.torch needs PyTorch 2.11 or later, and this is {torch.__version__}")

_LIBRARY = torch.library.Library("onefold", "DEF")

# By the name of a tensor argument.
Derivatives = dict[str, Tensor]


@dataclass(frozen=True)
class Outline:
    """Stands for a tensor whose elements no derivative needs, so that it can be freed or changed in place."""

    shape: Sequence[int]
    dtype: torch.dtype
    ndim: int


class Operator:
    """One call. A subclass is a dataclass, whose fields are the arguments of its `schema`."""

    name: ClassVar[str]
    schema: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def compute(self) -> Tensor:
        raise NotImplementedError

    def empty(self) -> Tensor:
        """Returns a tensor like the result, without reading any element."""
        raise NotImplementedError

    def kept(self) -> Sequence[str]:
        """The tensors whose elements the derivatives read: arguments, or "result". The rest are outlines."""
        return list(self.tensors())

    def knowing(self, result: Tensor) -> Self:
        """The same call, with what its result has shown of the arguments that were left open."""
        return self

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        raise NotImplementedError(f"onefold.{self.name} has no derivative")

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        raise NotImplementedError(f"onefold.{self.name} has no derivative")

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        """The named arguments have a first axis more, and so has the result. By default, one at a time."""
        return torch.stack(
            [replace(self, **{name: getattr(self, name)[k] for name in batches})() for k in range(size)]
        )

    def __call__(self) -> Tensor:
        return getattr(torch.ops.onefold, self.name).default(*vars(self).values())

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}


def threads() -> int:
    return min(int(torch.get_num_threads()), max_threads)


def _function_for(kind: type[Operator]) -> Any:
    names = [field.name for field in fields(kind)]
    overload = getattr(torch.ops.onefold, kind.name).default

    def forward(ctx: Any, keys: Any, modes: tuple[bool, bool], *arguments: Any) -> Tensor:
        # A Function turns both kinds of derivative off, and the transforms below this one need them.
        with (
            torch.set_grad_enabled(modes[0]),
            _set_fwd_grad_enabled(modes[1]),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            result = overload.redispatch(keys & torch._C._after_autograd_keyset, *arguments)
        call = kind(*arguments)
        tensors = {**call.tensors(), "result": result}
        ctx.kept = [name for name in call.kept() if name in tensors]
        ctx.outlines = vars(call) | {name: Outline(x.shape, x.dtype, x.ndim) for name, x in tensors.items()}
        ctx.save_for_backward(*(tensors[name] for name in ctx.kept))
        ctx.save_for_forward(*(tensors[name] for name in ctx.kept))
        ctx.set_materialize_grads(False)
        return result

    def restored(ctx: Any, saved: Sequence[Tensor]) -> tuple[Operator, Tensor]:
        values = ctx.outlines | dict(zip(ctx.kept, saved, strict=True))
        result = values.pop("result")
        return kind(**values).knowing(result), result

    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
        call, result = restored(ctx, ctx.saved_tensors)
        wanted = [name for name, needed in zip(names, ctx.needs_input_grad[2:], strict=True) if needed]
        found = {} if gradient is None else call.gradients(result, gradient, wanted)
        return None, None, *map(found.get, names)

    def jvp(ctx: Any, _keys: None, _modes: None, *tangents: Tensor | None) -> Tensor | None:
        if not ctx.outlines["result"].dtype.is_floating_point:
            return None
        # Left off, the tangent of this tangent would silently be zero.
        with _set_fwd_grad_enabled(True):
            call, result = restored(ctx, [torch._unpack_dual(x, 0)[0] for x in ctx.saved_tensors])
            given = {name: each for name, each in zip(names, tangents, strict=True) if each is not None}
            return call.tangent(result, given).to(result.dtype)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward), "jvp": staticmethod(jvp)}
    title = "Onefold" + kind.name.title().replace("_", "")
    return type(title, (torch.autograd.function._SingleLevelFunction,), methods)


def register(kind: type[Operator]) -> None:
    _LIBRARY.define(f"{kind.name}({kind.schema}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
    function = _function_for(kind)

    def compute(*arguments: Any) -> Tensor:
        return kind(
            *(x.detach() if isinstance(x, Tensor) and x.requires_grad else x for x in arguments)
        ).compute()

    def empty(*arguments: Any) -> Tensor:
        call = kind(*arguments)
        if len(devices := {str(x.device) for x in call.tensors().values()}) > 1:
            raise ValueError(f"{kind.name}: the tensors are on {' and '.join(sorted(devices))}")
        return call.empty()

    def record(keys: Any, *arguments: Any) -> Tensor:
        modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        with enable_single_level_autograd_function():
            return function.apply(keys, modes, *arguments)

    def batch(info: Any, axes: Sequence[Any], *arguments: Any) -> tuple[Tensor, int]:
        call = kind(*arguments)
        moved = {
            name: value.movedim(axis, 0)
            for (name, value), axis in zip(vars(call).items(), axes, strict=True)
            if isinstance(axis, int)
        }
        return replace(call, **moved).batched(info.batch_size, list(moved)), 0

    _LIBRARY.impl(kind.name, compute, "CompositeExplicitAutograd")
    _LIBRARY.impl(kind.name, record, "Autograd", with_keyset=True)
    torch.library.register_fake(f"onefold::{kind.name}", empty, lib=_LIBRARY)
    torch.library.register_vmap(f"onefold::{kind.name}", batch, lib=_LIBRARY)
