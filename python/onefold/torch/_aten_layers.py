"""The switch's softmax, layer norm and losses: PyTorch's elementwise steps around our sums.

Those steps are in float32 for 16-bit inputs, as in PyTorch's own kernels.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from onefold.torch._coverage import FLOATS, aten, axis_of, ops, reduced, replaces, require, rounded_type
from onefold.torch._types import working_type

# PyTorch's numbers for a loss's `reduction`.
NO_REDUCTION, MEAN = 0, 1


def _widened(x: Tensor) -> Tensor:
    require(x.dtype in FLOATS, f"for {x.dtype}")
    return x.contiguous().to(working_type(x))


def _total(x: Tensor, dim: int, weights: Tensor | None = None) -> Tensor:
    return reduced(ops.sum, x, [dim], True, weights=weights)


def _shifted(x: Tensor, dim: int, half_to_float: bool) -> tuple[Tensor, torch.dtype]:
    require(not half_to_float or (x.dtype == torch.float16 and x.is_cuda))
    wide = _widened(x)
    return wide - wide.amax(axis_of(x, dim), True), torch.float32 if half_to_float else x.dtype


@replaces(aten._softmax.default)
def softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    shifted, dtype = _shifted(x, dim, half_to_float)
    powers = shifted.exp_()
    return powers.div_(_total(powers, dim)).to(dtype)


@replaces(aten._safe_softmax.default)
def safe_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    return softmax(x.to(dtype or x.dtype), dim, False).masked_fill_(x.isneginf().all(dim, True), 0)


@replaces(aten._log_softmax.default)
def log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    shifted, dtype = _shifted(x, dim, half_to_float)
    return shifted.sub_(_total(shifted.exp(), dim).log_()).to(dtype)


@replaces(aten._softmax_backward_data.default)
def softmax_gradient(gradient: Tensor, result: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    require(gradient.shape == result.shape)
    gradient, result = _widened(gradient), _widened(result)
    return (gradient - _total(gradient, dim, result)).mul_(result).to(dtype)


@replaces(aten._log_softmax_backward_data.default)
def log_softmax_gradient(gradient: Tensor, result: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    require(gradient.shape == result.shape)
    gradient = _widened(gradient)
    return (gradient - _widened(result).exp().mul_(_total(gradient, dim))).to(dtype)


@replaces(aten.logsumexp.default)
def logsumexp(x: Tensor, dim: Sequence[int], keepdim: bool = False) -> Tensor:
    require(dim or x.ndim == 0)
    wide = _widened(x if x.is_floating_point() else x.to(torch.get_default_dtype()))
    greatest = wide.amax(dim, True)
    greatest.masked_fill_(greatest.isinf(), 0)
    logs = reduced(ops.sum, (wide - greatest).exp_(), dim, keepdim).log_()
    return logs.add_(greatest.view(logs.shape)).to(torch.result_type(x, 1.0))


def _normalized_dims(x: Tensor, shape: Sequence[int], *parameters: Tensor | None) -> list[int]:
    require(shape and list(x.shape[-len(shape) :]) == list(shape))
    types = {each.dtype for each in parameters if each is not None}
    require(types <= {x.dtype} or (types == {torch.float32} and x.itemsize == 2))
    require(all(each is None or list(each.shape) == list(shape) for each in parameters))
    return list(range(x.ndim - len(shape), x.ndim))


@replaces(aten.native_layer_norm.default)
def layer_norm(
    x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    require(eps >= 0)
    dims, wide = _normalized_dims(x, shape, weight, bias), _widened(x)
    mean = reduced(ops.mean, wide, dims, True)
    # The root of var + eps, as a norm: PyTorch's own root is not the nearest, so it depends on the device.
    deviation = reduced(ops.std, wide, dims, True)
    sides = torch.stack([deviation, torch.full_like(deviation, math.sqrt(eps))], -1)
    scale = reduced(ops.norm, sides, [-1]).reciprocal_()
    result = (wide - mean).mul_(scale)
    result = result if weight is None else result.mul_(weight)
    result = result if bias is None else result.add_(bias)
    # The CPU's kernel keeps its statistics in the parameters' type.
    kept = wide.dtype if x.is_cuda else next(each.dtype for each in (weight, bias, x) if each is not None)
    if kept != wide.dtype:
        mean = reduced(ops.mean, x, dims, True)
    return result.to(x.dtype), mean, scale.to(kept)


@replaces(aten.native_layer_norm_backward.default)
def layer_norm_gradients(
    gradient: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    _normalized_dims(x, shape, weight, bias)
    gradient, scale = _widened(gradient).view(-1, math.prod(shape)), _widened(scale).view(-1, 1)
    normal = (_widened(x).view(gradient.shape) - mean.reshape(-1, 1)).mul_(scale)

    def of_parameter(like: Tensor | None, factors: Tensor | None) -> Tensor:
        dtype = rounded_type(x, None if like is None else like.dtype)
        return reduced(ops.sum, gradient, [0], False, dtype, weights=factors).view(shape)

    def of_input() -> Tensor:
        inner = gradient if weight is None else gradient * weight.flatten()
        # By a tensor, since a GPU would multiply by a number's reciprocal.
        along = _total(inner, 1, normal).div_(inner.new_full((), inner.shape[1]))
        result = (inner - reduced(ops.mean, inner, [1], True)).sub_(normal * along).mul_(scale)
        return result.to(x.dtype).view(x.shape)

    return (
        of_input() if wanted[0] else None,
        of_parameter(weight, normal) if wanted[1] else None,
        of_parameter(bias, None) if wanted[2] else None,
    )


def _reduced_loss(terms: Tensor, reduction: int, **options: Any) -> Tensor:
    return reduced(ops.mean if reduction == MEAN else ops.sum, terms, **options)


def _replace_elementwise_loss(loss: Any) -> None:
    place = [argument.name for argument in loss._schema.arguments].index("reduction")

    @replaces(loss)
    def replacement(*arguments: Any) -> Tensor:
        defaults = [argument.default_value for argument in loss._schema.arguments]
        given = [*arguments, *defaults[len(arguments) :]]
        return _reduced_loss(loss(*given[:place], NO_REDUCTION, *given[place + 1 :]), given[place])


def _replace_likelihood_loss(loss: Any) -> None:
    @replaces(loss)
    def replacement(
        x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
    ) -> tuple[Tensor, Tensor]:
        require(weight is None or (weight.dtype == x.dtype and weight.numel() == x.shape[min(1, x.ndim - 1)]))
        terms = loss(x, target, None, NO_REDUCTION, ignored)[0]
        counts = (target.long() != ignored).view(terms.shape)
        weights = None if weight is None else weight.take(target.long().view(terms.shape).where(counts, 0))
        mass = reduced(ops.sum, counts if weights is None else weights, dtype=x.dtype, where=counts)
        return _reduced_loss(terms, reduction, weights=weights, where=counts), mass


ELEMENTWISE_LOSSES = (
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "huber_loss",
    "mse_loss",
    "smooth_l1_loss",
    "soft_margin_loss",
)
LIKELIHOOD_LOSSES = ("nll_loss_forward", "nll_loss2d_forward")

for _name in ELEMENTWISE_LOSSES:
    _replace_elementwise_loss(getattr(aten, _name).default)
for _name in LIKELIHOOD_LOSSES:
    _replace_likelihood_loss(getattr(aten, _name).default)
