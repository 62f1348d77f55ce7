"""The operators for pdist and cdist.

A point's gradient is the exact sum of a term from each of its pairs. Expanding those into matrix products
would be quicker, and would cancel for points that lie close together.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from onefold import _core
from onefold._pairs import cdist, pdist
from onefold.torch._operator import Derivatives, Operator, register, threads
from onefold.torch._spreading import broadcast, ops, take
from onefold.torch._statistics import nonzero
from onefold.torch._types import result_type, working_type

_OPTIONS = "str metric, float p, ScalarType? dtype"
_ORDERS = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}

# Of pairs times coordinates, worked on at once: within a CPU's cache, and enough to fill a GPU.
_CPU_CHUNK = 1 << 18
_GPU_CHUNK = 1 << 24


def _along_coordinates(op: Any, x: Tensor) -> Tensor:
    return broadcast(op(x, [x.ndim - 1], None, None, False, 0, None).unsqueeze(-1), x.shape)


class Metric:
    def __init__(self, name: str, p: float) -> None:
        name = _core.metric_name(name)
        self.name, self.p = _ORDERS.get(p, name) if name == "minkowski" else name, p

    def prepared(self, points: Tensor) -> tuple[Tensor, Tensor | None]:
        """Returns the points that `slopes` takes, and what they were divided by."""
        if self.name not in ("cosine", "correlation"):
            return points, None
        for _ in range(2 if self.name == "correlation" else 0):  # the first mean's rounding may be large
            points = points - _along_coordinates(ops.mean, points)
        lengths = _along_coordinates(ops.norm, points)
        return points / lengths, lengths

    def slopes(self, a: Tensor, b: Tensor, distances: Tensor) -> Tensor:
        """The derivative of each distance by each coordinate of a. It is 0 where there is a corner."""
        shape = [*distances.shape, a.shape[-1]]
        a, b = broadcast(a, shape), broadcast(b, shape)

        def each(values: Tensor) -> Tensor:
            return broadcast(values.unsqueeze(-1), shape)

        match self.name:
            case "euclidean":
                return (a - b) / each(nonzero(distances))
            case "sqeuclidean":
                return (a - b) * 2
            case "cityblock":
                return (a - b).sign()
            case "chebyshev":
                sizes = (a - b).abs()
                hits = (sizes == _along_coordinates(ops.norm_inf, sizes.detach())).to(a.dtype)
                return (a - b).sign() * hits / _along_coordinates(ops.sum, hits)
            case "minkowski":
                return (a - b).sign() * nonzero((a - b).abs() / each(nonzero(distances))) ** (self.p - 1)
            case "cosine" | "correlation":
                return (a - b) - a * each(distances)
            case "canberra":
                sizes = nonzero(a.abs() + b.abs())
                return ((a - b).sign() - a.sign() * ((a - b).abs() / sizes)) / sizes
            case "braycurtis":
                sizes = nonzero(_along_coordinates(ops.norm1, a + b))
                return ((a - b).sign() - (a + b).sign() * each(distances)) / sizes
            case "haversine":
                latitude, other, (north, east) = a[..., 0], b[..., 0], (a - b).unbind(-1)
                northward = north.sin() - 2 * latitude.sin() * other.cos() * (east * 0.5).sin().square()
                eastward = latitude.cos() * other.cos() * east.sin()
                return torch.stack([northward, eastward], -1) / each(nonzero(distances.sin()))
            case "dot":
                return b
            case "hamming" | "jaccard":
                return torch.zeros_like(a)
        raise NotImplementedError(f"the metric {self.name} has no derivative here; use detach()")


def _chunks(count: int, size: int, like: Tensor) -> list[slice]:
    """Of `count` items with `size` elements each. There is at least one."""
    step = max((_CPU_CHUNK if like.device.type == "cpu" else _GPU_CHUNK) // max(size, 1), 1)
    return [slice(first, first + step) for first in range(0, max(count, 1), step)]


def _square_rows(condensed: Tensor, rows: slice, count: int) -> Tensor:
    """Those rows of the symmetric matrix, whose diagonal is 0."""
    columns = torch.arange(count, device=condensed.device)
    low, high = columns[rows, None].minimum(columns), columns[rows, None].maximum(columns)
    places = low * (2 * count - low - 1) // 2 + high - low - 1
    if torch.is_grad_enabled() or count < 2:
        return take(condensed, places.where(low < high, -1).flatten(), 0).view(places.shape)
    return condensed[places].where(low < high, 0)  # `take` would copy them all for each chunk


@dataclass
class PointGradient(Operator):
    """The gradient of x, from that of its distances to y, or without y of those within it."""

    name = "point_gradient"
    schema = "Tensor gradient, Tensor distances, Tensor x, Tensor? y, str metric, float p"

    gradient: Tensor
    distances: Tensor
    x: Tensor
    y: Tensor | None
    metric: str
    p: float

    def compute(self) -> Tensor:
        with torch.no_grad():
            return self.formula()

    def empty(self) -> Tensor:
        return self.x.new_empty(self.x.shape)

    def find(self) -> Tensor:
        """As an operator, its chunks stay out of a trace. As a formula, it can be differentiated again."""
        is_differentiated = torch.is_grad_enabled() or torch.autograd.forward_ad._current_level >= 0
        return self.formula() if is_differentiated else self()

    def formula(self) -> Tensor:
        dtype, metric = working_type(self.x, self.y, self.distances), Metric(self.metric, self.p)
        points, lengths = metric.prepared(self.x.to(dtype))
        others = points if self.y is None else metric.prepared(self.y.to(dtype))[0]
        rounded = self.x.dtype if lengths is None else dtype
        parts = []
        for rows in _chunks(points.shape[0], others.numel(), points):
            gradient, distances = (
                (_square_rows(each, rows, points.shape[0]) if self.y is None else each[rows]).to(dtype)
                for each in (self.gradient, self.distances)
            )
            slopes = metric.slopes(points[rows, None], others, distances)
            parts.append(ops.sum(slopes, [1], gradient.unsqueeze(-1), None, False, 0, rounded))
        total = torch.cat(parts)
        return (total if lengths is None else total / lengths).to(self.x.dtype)


class Distances(Operator):
    x: Tensor
    metric: str
    p: float
    dtype: torch.dtype | None

    def kept(self) -> Sequence[str]:
        return [*self.tensors(), "result"]

    def like_result(self, *shape: int) -> Tensor:
        inputs = list(self.tensors().values())
        torch._check(
            all(x.ndim == 2 and x.shape[1] == self.x.shape[1] for x in inputs),
            lambda: f"{self.name}: an input must have a point in each row, and all points one length",
        )

        def measure(x: Any, y: Any, dtype: Any) -> Any:
            return cdist(x.repeat(2, 1), y.repeat(2, 1), self.metric, p=self.p, dtype=dtype)

        return self.x.new_empty(shape, dtype=result_type(measure, self.dtype, inputs[0], inputs[-1]))

    def moves(self, points: Tensor, tangent: Tensor | None, dtype: torch.dtype) -> list[Tensor | None]:
        """Returns the prepared points, and their tangent in the same scale."""
        points, lengths = Metric(self.metric, self.p).prepared(points.to(dtype))
        return [points, tangent if tangent is None or lengths is None else tangent / lengths]

    def change(self, distances: Tensor, a: Sequence[Tensor | None], b: Sequence[Tensor | None]) -> Tensor:
        """The tangent of some distances, from what `moves` gives for their two ends."""
        metric = Metric(self.metric, self.p)
        first, *rest = (
            ops.vecdot(metric.slopes(own, other, distances), tangent, False, distances.dtype)
            for (own, tangent), (other, _) in ((a, b), (b, a))
            if tangent is not None
        )
        return sum(rest, first)


@dataclass
class Cdist(Distances):
    name, schema = "cdist", f"Tensor x, Tensor y, {_OPTIONS}"

    x: Tensor
    y: Tensor
    metric: str
    p: float
    dtype: torch.dtype | None

    def compute(self) -> Tensor:
        return cdist(self.x, self.y, self.metric, p=self.p, dtype=self.dtype, threads=threads())

    def empty(self) -> Tensor:
        return self.like_result(self.x.shape[0], self.y.shape[0])

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        sides = {"x": (gradient, result, self.x, self.y), "y": (gradient.T, result.T, self.y, self.x)}
        return {name: PointGradient(*sides[name], self.metric, self.p).find() for name in wanted}

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        dtype = working_type(self.x, self.y, result)
        x, y = (self.moves(points, tangents.get(name), dtype) for name, points in self.tensors().items())
        return torch.cat(
            [
                self.change(
                    result[rows].to(dtype), [each if each is None else each[rows, None] for each in x], y
                )
                for rows in _chunks(self.x.shape[0], self.y.numel(), result)
            ]
        )


@dataclass
class Pdist(Distances):
    name, schema = "pdist", f"Tensor x, {_OPTIONS}"

    x: Tensor
    metric: str
    p: float
    dtype: torch.dtype | None

    def compute(self) -> Tensor:
        return pdist(self.x, self.metric, p=self.p, dtype=self.dtype, threads=threads())

    def empty(self) -> Tensor:
        return self.like_result(self.x.shape[0] * (self.x.shape[0] - 1) // 2)

    def gradients(self, result: Tensor, gradient: Tensor, wanted: Sequence[str]) -> Derivatives:
        return {"x": PointGradient(gradient, result, self.x, None, self.metric, self.p).find()}

    def tangent(self, result: Tensor, tangents: Derivatives) -> Tensor:
        dtype, (count, dimensions) = working_type(self.x, result), self.x.shape
        moves = self.moves(self.x, tangents["x"], dtype)
        ends = torch.triu_indices(count, count, 1, device=result.device)
        return torch.cat(
            [
                self.change(
                    result[pairs].to(dtype), *([take(x, end[pairs], 0) for x in moves] for end in ends)
                )
                for pairs in _chunks(result.shape[0], dimensions, result)
            ]
        )


for _kind in (PointGradient, Cdist, Pdist):
    register(_kind)
