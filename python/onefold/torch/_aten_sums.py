"""The switch's reductions, scans and products."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onefold.torch._coverage import (
    aten,
    axis_of,
    converted,
    fits,
    ops,
    reduced,
    replaces,
    require,
    rounded_type,
)
from onefold.torch._spreading import with_rank
from onefold.torch._types import wide, working_type

Dims = Sequence[int] | None


@replaces(aten.sum.default, aten.sum.dim_IntList)
def sum(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Tensor:
    return reduced(ops.sum, converted(x, dtype), dim, keepdim, dtype)


@replaces(aten.nansum.default)
def nansum(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Tensor:
    return reduced(ops.sum, converted(x, dtype), dim, keepdim, dtype, skip_nan=True)


@replaces(aten.mean.default, aten.mean.dim)
def mean(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Tensor:
    return reduced(ops.mean, converted(x, wide(dtype)), dim, keepdim, dtype)


@replaces(aten.trace.default)
def trace(x: Tensor) -> Tensor:
    require(x.ndim == 2)
    return reduced(ops.sum, x.diagonal())


def _spread(op: Any, with_mean: bool) -> Callable[..., Any]:
    def spread(x: Tensor, dim: Dims = None, *, correction: float | None = None, keepdim: bool = False) -> Any:
        ddof = 1 if correction is None else correction
        require(float(ddof).is_integer(), "for a correction that is not whole")
        require(abs(ddof) < 2**63)
        result = reduced(op, x, dim, keepdim, ddof=int(ddof))
        if x.numel() <= ddof * result.numel():  # where ours is NaN, PyTorch divides by 0
            result = reduced(op, x, dim, keepdim) / result.new_zeros(())
        return (result, mean(x, dim, keepdim)) if with_mean else result

    return spread


replaces(aten.var.correction)(_spread(ops.var, False))
replaces(aten.std.correction)(_spread(ops.std, False))
replaces(aten.var_mean.correction)(_spread(ops.var, True))
replaces(aten.std_mean.correction)(_spread(ops.std, True))


@replaces(aten.linalg_vector_norm.default)
@replaces(aten.norm.Scalar, aten.norm.ScalarOpt_dim, aten.norm.ScalarOpt_dtype, aten.norm.ScalarOpt_dim_dtype)
def norm(
    x: Tensor,
    p: float | None = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    require(x.is_floating_point() and converted(x, dtype) is x and not isinstance(p, complex))
    if p is None or p in (1, 2):
        return reduced(ops.norm1 if p == 1 else ops.norm, x, dim, keepdim, dtype)
    if math.isinf(p):
        return aten.linalg_vector_norm(x, p, dim, keepdim, dtype=dtype).contiguous()
    if p == 0:
        return reduced(ops.sum, x != 0, dim, keepdim, dtype or x.dtype)
    return (reduced(ops.sum, x.double().abs() ** p, dim, keepdim) ** (1 / p)).to(dtype or x.dtype)


@replaces(aten._foreach_norm.Scalar)
def norms(tensors: Sequence[Tensor], p: float = 2, dtype: torch.dtype | None = None) -> list[Tensor]:
    return [norm(x, p, dtype=dtype) for x in tensors]


@replaces(aten.dist.default)
def dist(x: Tensor, y: Tensor, p: float = 2) -> Tensor:
    return norm(x - y, p)


@replaces(aten.cumsum.default)
def cumsum(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    lines = with_rank(converted(x, dtype), 1)
    return ops.cumsum.default(lines, axis_of(x, dim), None, False, None, False, rounded_type(x, dtype)).view(
        x.shape
    )


def _require_factors(x: Tensor, y: Tensor, rank: int) -> None:
    require(x.ndim == y.ndim == rank and x.dtype == y.dtype and x.device == y.device)
    require(x.shape[-1] == y.shape[-2] and x.shape[:-2] == y.shape[:-2])


def _product(x: Tensor, y: Tensor, rank: int) -> Tensor:
    _require_factors(x, y, rank)
    return ops.matmul.default(x, y, rounded_type(x))


@replaces(aten.mm.default)
def mm(x: Tensor, y: Tensor) -> Tensor:
    return _product(x, y, 2)


@replaces(aten.bmm.default)
def bmm(x: Tensor, y: Tensor) -> Tensor:
    return _product(x, y, 3)


@replaces(aten.mv.default)
def mv(x: Tensor, y: Tensor) -> Tensor:
    return _product(x, y.unsqueeze(-1), 2).squeeze(-1)


@replaces(aten.dot.default, aten.vdot.default)
def dot(x: Tensor, y: Tensor) -> Tensor:
    _require_factors(x.unsqueeze(0), y.unsqueeze(-1), 2)
    return ops.dot.default(x, y, False, rounded_type(x))


def _joined(x: Tensor, more: Tensor) -> Tensor:
    """Lengthens each row of x by `more`, and by zeros to a multiple of 16 bytes, which a GPU reads faster."""
    shape = [max(own) for own in zip(x.shape[:-1], with_rank(more, x.ndim).shape, strict=False)]
    zeros = x.new_zeros(()).expand(-(x.shape[-1] + more.shape[-1]) % (16 // x.itemsize))
    parts = [part.expand(*shape, -1) for part in (x, more.to(x.dtype), zeros)]
    if x.stride(-1) > x.stride(-2) > 0:  # a copy in the order of the memory
        return torch.cat([part.mT for part in parts], -2).mT
    return torch.cat(parts, -1)


def _multiply_add(bias: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    """Returns beta * bias + alpha * x @ y, rounded once: the bias joins the product as further terms."""
    dtype, shape = rounded_type(x), (*x.shape[:-1], y.shape[-1])
    require(bias.dtype == dtype and bias.device == x.device and bias.ndim <= x.ndim)
    require(all(own in (1, n) for own, n in zip(reversed(bias.shape), reversed(shape), strict=False)))
    require(alpha != 0 and fits(alpha, working_type(x)) and fits(beta, working_type(x)))
    if alpha != 1 or beta not in (0, 1):
        # PyTorch takes both as float32, unless all is float64. A float64 then holds their products.
        if dtype != torch.float64:
            alpha, beta = float(np.float32(alpha)), float(np.float32(beta))
        x, y = x.double() * alpha, y.double()
    if beta == 0:
        return ops.matmul.default(x, y, dtype)
    bias, scale = with_rank(bias, x.ndim), x.new_full((1, 1), beta)

    def product(rows: Tensor, left: Tensor, columns: Tensor, right: Tensor) -> Tensor:
        return ops.matmul.default(_joined(rows, left), _joined(columns.mT, right.mT).mT, dtype)

    if bias.shape[-2] == 1:
        return product(x, scale, y, bias)
    if bias.shape[-1] == 1:
        return product(x, bias, y, scale)
    # A unit matrix picks each row's own bias. In blocks as high as x is wide, that only doubles the work.
    count = shape[-2]
    height = min(max(x.shape[-1], 16), count)

    def blocks(rows: Tensor) -> Tensor:
        return aten.constant_pad_nd(rows, (0, 0, 0, -count % height)).unflatten(-2, (-1, height))

    # The unit matrix's zeros would make NaNs of a whole block's infinities, so those are added last.
    is_finite = bias.isfinite()
    unit = torch.eye(height, dtype=x.dtype, device=x.device) * scale
    found = product(blocks(x), unit, y.unsqueeze(-3), blocks(bias.where(is_finite, 0)))
    found = found.flatten(-3, -2)[..., :count, :]
    return found.where(is_finite, found + (bias if beta > 0 else -bias)).contiguous()


@replaces(aten.addmm.default)
def addmm(bias: Tensor, x: Tensor, y: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    _require_factors(x, y, 2)
    return _multiply_add(bias, x, y, beta, alpha)


@replaces(aten.addmv.default)
def addmv(bias: Tensor, x: Tensor, y: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return addmm(bias.unsqueeze(-1), x, y.unsqueeze(-1), beta=beta, alpha=alpha).squeeze(-1)


@replaces(aten.baddbmm.default)
def baddbmm(bias: Tensor, x: Tensor, y: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    _require_factors(x, y, 3)
    return _multiply_add(bias, x, y, beta, alpha)


@replaces(aten.addbmm.default)
def addbmm(bias: Tensor, x: Tensor, y: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    _require_factors(x, y, 3)
    return _multiply_add(bias, x.transpose(0, 1).flatten(1), y.flatten(0, 1), beta, alpha)
