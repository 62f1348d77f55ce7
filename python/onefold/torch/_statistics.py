"""The derivatives of the statistics, whichever elements each result is of."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from onefold.torch._operator import Derivatives, Operator
from onefold.torch._spreading import broadcast, sum_to, with_rank
from onefold.torch._types import working_type


class Slopes(NamedTuple):
    """A result's derivative by an element or its weight is that one's slope over the result's divisor."""

    of_x: Tensor | None  # None stands for 1
    of_weights: Tensor | None = None
    divisor: Tensor | None = None


def nonzero(size: Tensor) -> Tensor:
    """A divisor that makes 0 of 0 / 0, which is the derivative that PyTorch too gives a norm at 0."""
    return size.where(size != 0, 1)


class Statistic(Operator):
    """The weights and `where` are broadcast to x."""

    x: Tensor
    op: str
    weights: Tensor | None
    where: Tensor | None
    skip_nan: bool
    ddof: int
    dtype: torch.dtype | None

    def of(self, op: str, x: Tensor, weights: Tensor | None, where: Tensor | None) -> Tensor:
        """Another statistic of the same lines or groups, in the type of x."""
        raise NotImplementedError

    def total(self, amounts: Tensor) -> Tensor:
        """The sums of what is broadcast to x, in a shape that is broadcast to the result's."""
        raise NotImplementedError

    def spread(self, results: Tensor) -> Tensor:
        """Gives each element its result."""
        raise NotImplementedError

    def members(self) -> Tensor | None:
        """Which elements belong to a result, unless all do."""
        return None

    def is_linear(self) -> bool:
        return self.op in ("sum", "mean") and self.weights is None and not self.skip_nan

    def kept(self) -> Sequence[str]:
        unread = ["x"] if self.is_linear() else []
        result = ["result"] if self.op in ("var", "std", "norm") else []
        return [name for name in self.tensors() if name not in unread] + result

    def expanded(self) -> dict[str, Any]:
        """As onefold's functions take them. A vector of weights would otherwise lie along the axis."""
        weights = None if self.weights is None else self.weights.expand(self.x.shape)
        return {"weights": weights, "where": self.where, "skip_nan": self.skip_nan, "ddof": self.ddof}

    def with_batch_axis(self, size: int, batches: Sequence[str]) -> Self:
        x = self.x if "x" in batches else self.x.expand(size, *self.x.shape)
        beside = {name: with_rank(getattr(self, name), x.ndim, 1) for name in batches if name != "x"}
        return replace(self, x=x, **beside)

    def counted(self) -> Tensor | None:
        masks = [self.where, None if self.is_linear() else self.members()]
        if self.skip_nan and self.weights is not None and self.op == "sum":
            masks.append(~(self.x * self.weights).isnan())
        elif self.skip_nan:
            masks += [~each.isnan() for each in (self.x, self.weights) if each is not None]
        counted = None
        for mask in masks:
            counted = counted if mask is None else mask if counted is None else counted & mask
        return counted

    def slopes(self, result: Tensor, counted: Tensor | None, like: Tensor) -> Slopes:
        """In the type of `like`. Those of what does not count are to be ignored."""

        def masked(values: Tensor) -> Tensor:
            values = broadcast(values.to(like.dtype), self.x.shape)
            return values if counted is None else values.where(counted, 0)

        def mass() -> Tensor:
            ones = like.new_ones(()) if counted is None else counted.to(like.dtype)
            return self.total(ones if weights is None else weights)

        def weighted(slopes: Tensor) -> Tensor:
            return slopes if weights is None else slopes * weights

        def deviations() -> Tensor:
            mean = self.of("mean", x, weights, counted)
            rough = masked(x - self.spread(mean))
            # What rounding took from the mean may be as large as they are. Any more is their own rounding.
            most = mean.detach().abs() * torch.finfo(x.dtype).eps
            lost = self.of("mean", rough, weights, counted).detach().clamp(-most, most)
            return masked(rough - self.spread(lost))

        weights = None if self.weights is None else masked(self.weights)
        if self.op in ("sum", "mean") and weights is None:
            return Slopes(None, None, nonzero(mass()) if self.op == "mean" else None)
        x = masked(self.x)
        if self.op == "sum":
            return Slopes(weights, x)
        if self.op == "mean":
            total = mass()
            return Slopes(weights, deviations(), total.where(total != 0, torch.inf))
        if self.op in ("var", "std"):
            # A result that is undefined passes nothing on.
            freedom, apart = mass() - self.ddof, deviations()
            size = self.spread(result.to(like.dtype).where(freedom > 0, 0))
            scaled = apart if self.op == "var" else masked(apart / nonzero(size))
            of_weights = None if weights is None else masked(scaled * apart - size) * 0.5
            divisor = freedom.where(freedom > 0, torch.inf)
            return Slopes(weighted(scaled), of_weights, divisor * 0.5 if self.op == "var" else divisor)
        if self.op == "norm":
            return Slopes(masked(x / nonzero(self.spread(result.to(like.dtype)))))
        if self.op == "norm1":
            return Slopes(x.sign())
        # Equal extremes share the gradient, as in torch.amax.
        extreme = self.spread(self.of(self.op, x.detach(), None, counted))
        is_extreme = (x.abs() if self.op == "norm_inf" else x) == extreme
        hits = masked(extreme.where(extreme.isnan(), is_extreme))
        return Slopes(hits * x.sign() if self.op == "norm_inf" else hits, None, nonzero(self.total(hits)))

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        gradient = gradient.to(working_type(self.x, self.weights, gradient))
        counted = self.counted()
        of_x, of_weights, divisor = self.slopes(result, counted, gradient)
        shares = self.spread(gradient if divisor is None else gradient / broadcast(divisor, gradient.shape))
        shares = shares if counted is None else shares.where(counted, 0)
        return {
            name: sum_to(getattr(self, name), shares, of_x if name == "x" else of_weights) for name in wanted
        }

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        dtype, counted = working_type(self.x, self.weights, result), self.counted()
        tangents = {name: broadcast(each.to(dtype), self.x.shape) for name, each in tangents.items()}
        of_x, of_weights, divisor = self.slopes(result, counted, next(iter(tangents.values())))
        first, *rest = (
            self.of("sum", each, of_x if name == "x" else of_weights, counted)
            for name, each in tangents.items()
        )
        total = sum(rest, first)
        return total if divisor is None else total / broadcast(divisor, total.shape)
