"""The operators for dot products and matrix products."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from onefold._matmul import matmul
from onefold._products import dot, vecdot
from onefold.torch._operator import Derivatives, Operator, register, threads
from onefold.torch._spreading import broadcast, stretched_axes, sum_to, with_rank
from onefold.torch._types import NARROW, narrowed, result_type, wide, working_type


class Product(Operator):
    """The axes that are not multiplied are broadcast."""

    x: Tensor
    y: Tensor
    dtype: torch.dtype | None

    def like_result(self, shape: Sequence[int]) -> Tensor:
        return self.x.new_empty(shape, dtype=result_type(vecdot, self.dtype, self.x, self.y))

    def rounded(self, result: Tensor, rows: Tensor, columns: Tensor, skip_nan: bool) -> Tensor:
        if self.dtype not in NARROW:
            return result
        lines = [rows.expand(*result.shape, rows.shape[-1]), columns, None]
        return narrowed(self.dtype, result, lines, "dot", skip_nan, 0)

    def with_batch_axis(self, batches: Sequence[str]) -> Self:
        rank = 1 + max(factor.ndim - (name in batches) for name, factor in self.tensors().items())
        return replace(self, **{name: with_rank(getattr(self, name), rank, 1) for name in batches})

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        call = replace(self, dtype=working_type(self.x, self.y, result))
        first, *rest = (replace(call, **{name: each})() for name, each in tangents.items())
        return sum(rest, first)


@dataclass
class Vecdot(Product):
    """Along the last axis."""

    name, schema = "vecdot", "Tensor x, Tensor y, bool skip_nan, ScalarType? dtype"

    x: Tensor
    y: Tensor
    skip_nan: bool
    dtype: torch.dtype | None

    def multiply(self, **options: Any) -> Tensor:
        return vecdot(self.x, self.y, **options)

    def compute(self) -> Tensor:
        result = self.multiply(skip_nan=self.skip_nan, dtype=wide(self.dtype), threads=threads())
        return self.rounded(result, self.x, self.y, self.skip_nan)

    def empty(self) -> Tensor:
        torch._check(self.x.shape[-1] == self.y.shape[-1], lambda: f"{self.name}: the lengths differ")
        return self.like_result(torch.broadcast_shapes(self.x.shape[:-1], self.y.shape[:-1]))

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        return Vecdot(**vars(self.with_batch_axis(batches)))()

    def counted(self, factor: Tensor) -> Tensor:
        """With 0 for each product that is skipped."""
        if not self.skip_nan:
            return factor
        skipped = (self.x * self.y).isnan()
        return broadcast(factor, skipped.shape).masked_fill(skipped, 0)

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        shares = gradient.to(working_type(self.x, self.y, gradient)).unsqueeze(-1)
        shares = broadcast(shares, [*result.shape, self.x.shape[-1]])
        others = {"x": self.y, "y": self.x}
        return {name: sum_to(getattr(self, name), shares, self.counted(others[name])) for name in wanted}

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        plain = replace(self, x=self.counted(self.x), y=self.counted(self.y), skip_nan=False)
        return Product.tangent(plain, result, {name: self.counted(each) for name, each in tangents.items()})


class Dot(Vecdot):
    name = "dot"

    def multiply(self, **options: Any) -> Tensor:
        return dot(self.x, self.y, **options)


def _product_to(like: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Sums x @ y over the batches that `like` is broadcast to, within the product: so it is rounded once."""
    rank = max(x.ndim, y.ndim)
    x, y = with_rank(x, rank), with_rank(y, rank)
    summed = stretched_axes(like.shape[:-2], torch.broadcast_shapes(x.shape[:-2], y.shape[:-2]))
    kept = [axis for axis in range(rank - 2) if axis not in summed]
    depth = math.prod([x.shape[axis] for axis in summed]) * x.shape[-1]
    x, y = x.permute(*kept, -2, *summed, -1), y.permute(*kept, *summed, -2, -1)
    x, y = x.reshape(*x.shape[: len(kept) + 1], depth), y.reshape(*y.shape[: len(kept)], depth, y.shape[-1])
    return Matmul(x, y, like.dtype)().reshape(like.shape)


@dataclass
class Matmul(Product):
    """Of matrices, or batches of them."""

    name, schema = "matmul", "Tensor x, Tensor y, ScalarType? dtype"

    x: Tensor
    y: Tensor
    dtype: torch.dtype | None

    def compute(self) -> Tensor:
        result = matmul(self.x, self.y, dtype=wide(self.dtype), threads=threads())
        if self.dtype not in NARROW:
            return result
        return self.rounded(result, self.x.unsqueeze(-2), self.y.mT.unsqueeze(-3), False)

    def empty(self) -> Tensor:
        torch._check(
            self.x.shape[-1] == self.y.shape[-2], lambda: "matmul: rows and columns differ in length"
        )
        batches = torch.broadcast_shapes(self.x.shape[:-2], self.y.shape[:-2])
        return self.like_result([*batches, self.x.shape[-2], self.y.shape[-1]])

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        return self.with_batch_axis(batches)()

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        factors = {"x": (gradient, self.y.mT), "y": (self.x.mT, gradient)}
        return {name: _product_to(getattr(self, name), *factors[name]) for name in wanted}


for _kind in (Vecdot, Dot, Matmul):
    register(_kind)
