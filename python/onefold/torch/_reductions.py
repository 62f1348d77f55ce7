"""The operators that reduce along axes, by label and by segment. Their axes are never negative."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from onefold import _engine
from onefold._grouped import group_reduce, segment_reduce
from onefold.torch._operator import register, threads
from onefold.torch._spreading import broadcast, is_one, take, with_rank
from onefold.torch._statistics import Statistic
from onefold.torch._types import NARROW, narrowed, result_type, wide

_OPTIONS = "Tensor? weights, Tensor? where, bool skip_nan, int ddof, ScalarType? dtype"


def _type_of(call: Statistic) -> torch.dtype:
    def reduce(x: Any, weights: Any, dtype: Any) -> Any:
        return segment_reduce(x, [0, 1], call.op, weights=weights, dtype=dtype)

    found = result_type(reduce, call.dtype, call.x, call.weights)
    return call.x.dtype if call.op in ("min", "max") else found


@dataclass
class Reduction(Statistic):
    schema = f"Tensor x, int[] axes, {_OPTIONS}"

    x: Tensor
    axes: list[int]
    weights: Tensor | None
    where: Tensor | None
    skip_nan: bool
    ddof: int
    dtype: torch.dtype | None

    def other_axes(self) -> list[int]:
        return [axis for axis in range(self.x.ndim) if axis not in self.axes]

    def compute(self) -> Tensor:
        options = self.expanded()
        (result,) = _engine.reduce(
            self.op,
            self.x,
            self.axes,
            False,
            device=None,
            threads=threads(),
            dtype=wide(self.dtype),
            **options,
        )
        if self.dtype not in NARROW:
            return result
        order = [*self.other_axes(), *self.axes]
        lines = [
            None if each is None else each.expand(self.x.shape).permute(order)
            for each in (self.x, self.weights, self.where)
        ]
        return narrowed(self.dtype, result, lines, self.op, self.skip_nan, self.ddof)

    def empty(self) -> Tensor:
        return self.x.new_empty([self.x.shape[axis] for axis in self.other_axes()], dtype=_type_of(self))

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        return replace(self.with_batch_axis(size, batches), axes=[axis + 1 for axis in self.axes])()

    def of(self, op: str, x: Tensor, weights: Tensor | None, where: Tensor | None) -> Tensor:
        return REDUCTIONS[op](x, self.axes, weights, where, False, 0, None)()

    def total(self, amounts: Tensor) -> Tensor:
        amounts = with_rank(amounts, self.x.ndim)
        repeats = math.prod(self.x.shape[axis] for axis in self.axes if is_one(amounts.shape[axis]))
        return self.of("sum", amounts, None, None) * repeats

    def spread(self, results: Tensor) -> Tensor:
        for axis in sorted(self.axes):
            results = results.unsqueeze(axis)
        return broadcast(results, self.x.shape)


REDUCTIONS: dict[str, type[Reduction]] = {
    name: type(name.title(), (Reduction,), {"name": name, "op": name})
    for name in ("sum", "mean", "var", "std", "norm", "norm1", "norm_inf")
}


class Keyed(Statistic):
    """Along one axis, whose place the groups take."""

    keys: Tensor
    axis: int

    def count(self) -> int:
        raise NotImplementedError

    def labels(self) -> Tensor:
        raise NotImplementedError

    def empty(self) -> Tensor:
        shape = self.x.shape
        return self.x.new_empty(
            [*shape[: self.axis], self.count(), *shape[self.axis + 1 :]], dtype=_type_of(self)
        )

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        if "keys" in batches:
            return super().batched(size, batches)
        return replace(self.with_batch_axis(size, batches), axis=self.axis + 1)()

    def of(self, op: str, x: Tensor, weights: Tensor | None, where: Tensor | None) -> Tensor:
        return replace(self, x=x, op=op, weights=weights, where=where, skip_nan=False, ddof=0, dtype=None)()

    def total(self, amounts: Tensor) -> Tensor:
        amounts = with_rank(amounts, self.x.ndim)
        shape = [self.x.shape[k] if k == self.axis else length for k, length in enumerate(amounts.shape)]
        return self.of("sum", amounts.expand(shape), None, None)

    def spread(self, results: Tensor) -> Tensor:
        return take(results, self.labels(), self.axis)

    def members(self) -> Tensor:
        return with_rank(self.labels() >= 0, self.x.ndim - self.axis, 1)


@dataclass
class Groups(Keyed):
    name, schema = "group_reduce", f"Tensor x, Tensor labels, str op, SymInt? groups, int axis, {_OPTIONS}"

    x: Tensor
    keys: Tensor
    op: str
    groups: int | None
    axis: int
    weights: Tensor | None
    where: Tensor | None
    skip_nan: bool
    ddof: int
    dtype: torch.dtype | None

    def compute(self) -> Tensor:
        options = {"axis": self.axis, "dtype": self.dtype, "threads": threads(), **self.expanded()}
        return group_reduce(self.x, self.keys, self.op, self.groups, **options)

    def count(self) -> int:
        return torch.library.get_ctx().new_dynamic_size() if self.groups is None else self.groups

    def labels(self) -> Tensor:
        return self.keys.long()

    def knowing(self, result: Tensor) -> Self:
        return replace(self, groups=result.shape[self.axis])

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        if "keys" in batches and self.groups is None:
            raise ValueError("group_reduce: under vmap, labels that differ within the batch need groups")
        return super().batched(size, batches)


@dataclass
class Segments(Keyed):
    name, schema = "segment_reduce", f"Tensor x, Tensor offsets, str op, int axis, {_OPTIONS}"

    x: Tensor
    keys: Tensor
    op: str
    axis: int
    weights: Tensor | None
    where: Tensor | None
    skip_nan: bool
    ddof: int
    dtype: torch.dtype | None

    def compute(self) -> Tensor:
        options = {"axis": self.axis, "dtype": self.dtype, "threads": threads(), **self.expanded()}
        return segment_reduce(self.x, self.keys, self.op, **options)

    def count(self) -> int:
        count: int = self.keys.shape[0] - 1
        return count

    def labels(self) -> Tensor:
        rows = torch.arange(self.x.shape[self.axis], device=self.keys.device)
        passed = torch.searchsorted(self.keys.long().contiguous(), rows, right=True)
        return passed.where(passed <= self.count(), 0) - 1


for _kind in (*REDUCTIONS.values(), Groups, Segments):
    register(_kind)
