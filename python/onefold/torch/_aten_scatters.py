"""The switch's operators that add by index. Each becomes our index_add, of whole rows wherever it can."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import torch
from torch import Tensor

from onefold.torch._coverage import FLOATS, aten, axis_of, fits, ops, replaces, require, rounded_type
from onefold.torch._spreading import with_rank

_INDEX_TYPES = (torch.int32, torch.int64)


class BadIndex(IndexError, RuntimeError):
    """PyTorch raises the one or the other, by operator."""


def _require_alike(target: Tensor, source: Tensor) -> None:
    require(target.dtype in FLOATS, f"for {target.dtype}")
    require(source.dtype == target.dtype and (source.device == target.device or source.ndim == 0))


def _add_rows(target: Tensor, axis: int, index: Tensor, source: Tensor) -> Tensor:
    """The shapes have been checked, so what is left to refuse is an index."""
    try:
        return ops.index_add.default(target, index, source.to(target.device), axis)
    except ValueError as error:
        raise BadIndex("an index to add at is out of range") from error


def _laid_out_as(target: Tensor, result: Tensor) -> Tensor:
    return result if result.stride() == target.stride() else torch.empty_like(target).copy_(result)


def _wrapped(index: Tensor, length: int) -> Tensor:
    return torch.where(index < 0, index + length, index)


def _flat_places(indices: Sequence[Tensor], lengths: Sequence[int]) -> Tensor:
    """In C order. An index out of range gives -1, where it might have given another element's place."""
    places, *rest = (index.long() for index in indices)
    if not rest:
        return places
    are_good = (places >= 0) & (places < lengths[0])
    for index, length in zip(rest, lengths[1:], strict=True):
        places, are_good = places * length + index, are_good & (index >= 0) & (index < length)
    return places.where(are_good, -1)


@replaces(aten.index_add.default)
def index_add(target: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    _require_alike(target, source)
    require(index.dtype in _INDEX_TYPES and index.ndim <= 1 and index.device == target.device)
    require(source.ndim == target.ndim and fits(alpha, target.dtype))
    axis, rows, source = axis_of(target, dim), with_rank(target, 1), with_rank(source, 1)
    require(list(source.shape) == [index.numel() if k == axis else n for k, n in enumerate(rows.shape)])
    if alpha == -1:
        source = -source
    elif alpha != 1:  # in the target's type, as PyTorch takes it. A float64 holds the products of the others
        source = source.double() * source.new_full((), alpha).double()
    return _add_rows(rows, axis, index.view(-1), source).view(target.shape)


def _scattered(target: Tensor, dim: int, index: Tensor, source: Tensor) -> tuple[Tensor, int, Tensor, Tensor]:
    """Returns the same job as the target, axis, index and source of an index_add."""
    _require_alike(target, source)
    require(index.dtype in _INDEX_TYPES and index.device == source.device == target.device)
    axis = axis_of(target, dim)
    target, index, source = (with_rank(each, 1) for each in (target, index, source))
    require(target.ndim == index.ndim == source.ndim)
    others = [k for k in range(target.ndim) if k != axis]
    require(all(index.shape[k] <= target.shape[k] for k in others))
    require(all(own <= n for own, n in zip(index.shape, source.shape, strict=True)))
    source = source[tuple(map(slice, index.shape))]
    # Graph libraries expand one index to all columns.
    if all(
        index.shape[k] == target.shape[k] and (index.stride(k) == 0 or index.shape[k] == 1) for k in others
    ):
        return (
            target,
            axis,
            index[tuple(0 if k in others else slice(None) for k in range(index.ndim))],
            source,
        )
    coordinates = [
        index if k == axis else with_rank(torch.arange(n, device=index.device), index.ndim - k, 1)
        for k, n in enumerate(index.shape)
    ]
    return target.flatten(), 0, _flat_places(coordinates, target.shape).flatten(), source.flatten()


@replaces(aten.scatter_add.default)
def scatter_add(target: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _add_rows(*_scattered(target, dim, index, source)).view(target.shape)


@replaces(aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(target: Tensor, dim: int, index: Tensor, source: Tensor | float, *, reduce: str) -> Tensor:
    require(reduce == "add", f"for reduce={reduce!r}")
    values = source if isinstance(source, Tensor) else target.new_full((), source).expand(index.shape)
    return scatter_add(target, dim, index, values)


@replaces(aten.scatter_reduce.two)
def scatter_reduce(
    target: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    require(reduce in ("sum", "mean"), f"for reduce={reduce!r}")
    if reduce == "sum" and include_self:
        return scatter_add(target, dim, index, source)
    rows, axis, places, added = _scattered(target, dim, index, source)
    count = rows.shape[axis]
    hits = _add_rows(places.new_zeros(count, dtype=torch.int64), 0, places, places.new_ones(()))
    is_missed = with_rank(hits == 0, rows.ndim - axis, 1)
    if reduce == "sum":
        return _add_rows(rows.where(is_missed, 0), axis, places, added).view(target.shape)
    require(target.itemsize > 2, f"for the mean of {target.dtype}")
    if include_self:
        places, added = (
            torch.cat([torch.arange(count, device=rows.device), places]),
            torch.cat([rows, added], axis),
        )
    means = ops.group_reduce.default(added, places, "mean", count, axis, None, None, False, 0, None)
    return rows.where(is_missed, means).contiguous().view(target.shape)


@replaces(aten.index_put.default, aten._unsafe_index_put.default, aten._index_put_impl_.default)
def index_put(
    target: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool, unsafe: bool = False
) -> Tensor:
    _require_alike(target, values)
    by_axis: list[Tensor | None] = []
    for index in indices:
        if index is not None and index.dtype in (torch.bool, torch.uint8):
            require(index.ndim > 0 and index.shape == target.shape[len(by_axis) :][: index.ndim])
            by_axis += index.nonzero().unbind(1)
        else:
            require(index is None or index.dtype in _INDEX_TYPES)
            by_axis.append(index)
    given = {axis: index.to(target.device) for axis, index in enumerate(by_axis) if index is not None}
    require(given and len(by_axis) <= target.ndim)
    for aligned in zip_longest(*(reversed(index.shape) for index in given.values()), fillvalue=1):
        require(all(n in (1, max(aligned)) for n in aligned))
    axes, lengths = list(given), [target.shape[axis] for axis in given]
    places = _flat_places(list(map(_wrapped, given.values(), lengths)), lengths)
    # The indexed axes become one. It stays in their place if they are neighbours, and else comes first.
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    together = list(range(first, first + len(axes)))
    moved = target.movedim(axes, together)
    before, after = moved.shape[:first], moved.shape[first + len(axes) :]
    shape = (*before, *places.shape, *after)
    require(all(own in (1, n) for own, n in zip(reversed(values.shape), reversed(shape), strict=False)))
    require(values.ndim <= len(shape))
    source = values.expand(shape).reshape(*before, places.numel(), *after)
    result = _add_rows(moved.reshape(*before, math.prod(lengths), *after), first, places.flatten(), source)
    return _laid_out_as(target, result.view(moved.shape).movedim(together, axes))


@replaces(aten.put.default)
def put(target: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    require(index.dtype == torch.int64 and index.numel() == source.numel())
    result = index_put(target.flatten(), [index.flatten()], source.flatten(), True)
    return _laid_out_as(target, result.view(target.shape))


@replaces(aten.embedding_dense_backward.default)
def embedding_gradient(
    gradient: Tensor, index: Tensor, count: int, padding: int, by_frequency: bool
) -> Tensor:
    rows, index = gradient.reshape(-1, gradient.shape[-1]), index.flatten()
    result = rows.new_zeros(count, rows.shape[1])
    if by_frequency:
        result = scatter_reduce(
            result, 0, index[:, None].expand(rows.shape), rows, "mean", include_self=False
        )
    else:
        result = index_add(result, 0, index, rows)
    if padding >= 0:
        result[padding].zero_()
    return result


@replaces(aten.bincount.default)
def bincount(labels: Tensor, weights: Tensor, minlength: int = 0) -> Tensor:
    require(labels.shape == weights.shape and labels.device == weights.device)
    dtype = rounded_type(weights, torch.float32 if weights.dtype == torch.float32 else torch.float64)
    totals = aten.bincount(labels, None, minlength).to(dtype).zero_()  # which checks the labels too
    return _add_rows(totals, 0, labels, weights)
