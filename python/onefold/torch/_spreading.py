"""The copies that derivatives make, with gradients that are our sums: so every order of them is exact.

Where no gradient is recorded they are PyTorch's plain views and gathers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false

from onefold.torch._operator import Derivatives, Operator, register

ops = torch.ops.onefold


def with_rank(x: Tensor, rank: int, after: int = 0) -> Tensor:
    """Puts axes of length 1 after the first `after`."""
    return x if x.ndim >= rank else x[(slice(None),) * after + (None,) * (rank - x.ndim)]


def is_one(length: int) -> bool:
    """False of a length that the data will decide, which PyTorch never broadcasts either."""
    return bool(guard_or_false(length == 1))


def stretched_axes(own: Sequence[int], shape: Sequence[int]) -> list[int]:
    """Those of `shape` along which an array of the shape `own` is broadcast."""
    added = len(shape) - len(own)
    return [
        k for k, length in enumerate(shape) if k < added or (is_one(own[k - added]) and not is_one(length))
    ]


def sum_to(like: Tensor, terms: Tensor, factors: Tensor | None = None) -> Tensor:
    """Sums the terms, or their products with the factors, to the shape and type of `like`."""
    if axes := stretched_axes(like.shape, terms.shape):
        return ops.sum(terms, axes, factors, None, False, 0, like.dtype).reshape(like.shape)
    return (terms if factors is None else terms * broadcast(factors, terms.shape)).to(like.dtype)


def broadcast(x: Tensor, shape: Sequence[int]) -> Tensor:
    if not stretched_axes(x.shape, shape):
        return x
    needs_a_sum = torch.is_grad_enabled() and x.is_floating_point()
    return ops.broadcast(x, list(shape)) if needs_a_sum else x.expand(shape)


def take(x: Tensor, labels: Tensor, axis: int) -> Tensor:
    """Returns each label's row of x along the axis, or zeros for the label -1."""
    rows = Take(x, labels.long(), axis)
    return rows() if torch.is_grad_enabled() else rows.compute()


@dataclass
class Broadcast(Operator):
    name, schema = "broadcast", "Tensor x, SymInt[] shape"

    x: Tensor
    shape: list[int]

    def compute(self) -> Tensor:
        return self.x.expand(self.shape).clone(memory_format=torch.contiguous_format)

    def empty(self) -> Tensor:
        return self.x.new_empty(self.shape)

    def kept(self) -> Sequence[str]:
        return []

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        return {"x": sum_to(self.x, gradient)}

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        return Broadcast(tangents["x"], self.shape)()

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        return Broadcast(with_rank(self.x, len(self.shape) + 1, 1), [size, *self.shape])()


@dataclass
class Take(Operator):
    name, schema = "take", "Tensor x, Tensor labels, int axis"

    x: Tensor
    labels: Tensor
    axis: int

    def shape_with(self, rows: int) -> list[int]:
        return [*self.x.shape[: self.axis], rows, *self.x.shape[self.axis + 1 :]]

    def compute(self) -> Tensor:
        padded = torch.cat([self.x.new_zeros(self.shape_with(1)), self.x], self.axis)
        return padded.index_select(self.axis, self.labels + 1).contiguous()

    def empty(self) -> Tensor:
        return self.x.new_empty(self.shape_with(self.labels.shape[0]))

    def kept(self) -> Sequence[str]:
        return ["labels"]

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        rows = self.x.shape[self.axis]
        padded = ops.index_add(
            gradient.new_zeros(self.shape_with(rows + 1)), self.labels + 1, gradient, self.axis
        )
        return {"x": padded.narrow(self.axis, 1, rows)}

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        return Take(tangents["x"], self.labels, self.axis)()

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        if "labels" in batches:
            return super().batched(size, batches)
        return Take(self.x, self.labels, self.axis + 1)()


register(Broadcast)
register(Take)
