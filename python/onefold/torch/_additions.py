"""The operators for prefix sums and for adding by index. Their axes are never negative."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from onefold._grouped import index_add
from onefold._scans import cumsum
from onefold.torch._operator import Derivatives, Operator, register, threads
from onefold.torch._spreading import broadcast, sum_to, take, with_rank
from onefold.torch._types import NARROW, result_type, wide


@dataclass
class Cumsum(Operator):
    name = "cumsum"
    schema = (
        "Tensor x, int axis, Tensor? offsets, bool exclusive, Tensor? where, bool skip_nan, ScalarType? dtype"
    )

    x: Tensor
    axis: int
    offsets: Tensor | None
    exclusive: bool
    where: Tensor | None
    skip_nan: bool
    dtype: torch.dtype | None

    def compute(self) -> Tensor:
        options: dict[str, Any] = {"offsets": self.offsets, "exclusive": self.exclusive, "where": self.where}
        sums = cumsum(
            self.x, self.axis, wide(self.dtype), skip_nan=self.skip_nan, threads=threads(), **options
        )
        if self.dtype not in NARROW:
            return sums
        # Rounded to odd, a float32 has the same nearest 16-bit float as the exact value.
        errors = self.errors_of(sums.nan_to_num(0, 0, 0))
        moves = sums.isfinite() & (errors != 0) & (sums.view(torch.int32) % 2 == 0)
        return sums.nextafter(errors.sign().float() * math.inf).where(moves, sums).to(self.dtype).contiguous()

    def errors_of(self, sums: Tensor) -> Tensor:
        """Each exact prefix less its sum: the same scan, which takes that sum away and then puts it back."""
        if not self.x.is_floating_point():
            raise TypeError(f"cumsum: the sums of {self.x.dtype} cannot be {self.dtype}")
        terms, axis = self.counted(self.x), self.axis
        steps = [-sums, sums, terms] if self.exclusive else [terms, -sums, sums]
        lines = torch.stack(steps, axis + 1).flatten(axis, axis + 1)
        offsets = None if self.offsets is None else 3 * self.offsets.long()
        found: Tensor = cumsum(lines, axis, offsets=offsets, threads=threads())
        return found.unflatten(axis, (sums.shape[axis], 3)).select(axis + 1, 0 if self.exclusive else 1)

    def empty(self) -> Tensor:
        return self.x.new_empty(self.x.shape, dtype=result_type(cumsum, self.dtype, self.x))

    def kept(self) -> Sequence[str]:
        return ["offsets", "where", *(["x"] if self.skip_nan else [])]

    def counted(self, values: Tensor) -> Tensor:
        values = values if self.where is None else values.where(self.where, 0)
        return values.masked_fill(self.x.isnan(), 0) if self.skip_nan else values

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        offsets = None if self.offsets is None else self.x.shape[self.axis] - self.offsets.long().flip(0)
        flipped = gradient.flip(self.axis)
        suffixes = Cumsum(flipped, self.axis, offsets, self.exclusive, None, False, self.x.dtype)()
        return {"x": self.counted(suffixes.flip(self.axis))}

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        return replace(self, x=self.counted(tangents["x"]), where=None, skip_nan=False)()

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        if "offsets" in batches:
            return super().batched(size, batches)
        x = self.x if "x" in batches else self.x.expand(size, *self.x.shape)
        where = with_rank(self.where, x.ndim, 1) if "where" in batches else self.where
        return replace(self, x=x, axis=self.axis + 1, where=where)()


@dataclass
class IndexAdd(Operator):
    name, schema = "index_add", "Tensor target, Tensor index, Tensor source, int axis"

    target: Tensor
    index: Tensor
    source: Tensor
    axis: int

    def compute(self) -> Tensor:
        return index_add(self.target, self.index, self.source, axis=self.axis, threads=threads())

    def empty(self) -> Tensor:
        return self.target.new_empty(self.target.shape)

    def kept(self) -> Sequence[str]:
        return ["index"]

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        if "source" not in wanted:
            return {"target": gradient}
        found = {"source": sum_to(self.source, take(gradient, self.index, self.axis))}
        return found | ({"target": gradient} if "target" in wanted else {})

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        if "source" not in tangents:
            return tangents["target"].clone()
        zeros = torch.zeros((), dtype=result.dtype, device=self.index.device).expand(result.shape)
        return IndexAdd(tangents.get("target", zeros), self.index, tangents["source"], self.axis)()

    def batched(self, size: int, batches: Sequence[str]) -> Tensor:
        if "index" in batches:
            return super().batched(size, batches)
        target = self.target if "target" in batches else self.target.expand(size, *self.target.shape)
        source = self.source if "source" in batches else self.source.expand(size, *self.source.shape)
        if source.ndim == 1:  # a number for each of the batch
            shape = [self.index.shape[0] if k == self.axis + 1 else n for k, n in enumerate(target.shape)]
            source = broadcast(with_rank(source, target.ndim, 1), shape)
        return IndexAdd(target, self.index, source, self.axis + 1)()


register(Cumsum)
register(IndexAdd)
