"""Dask arrays, bare or inside xarray's: lining up a call's blocks, and merging their states."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onefold import _core, _labels
from onefold._host import Values
from onefold._labels import Labels
from onefold._libraries import Dask, Shape, library_of
from onefold._operands import broadcasts
from onefold._readers import read
from onefold._states import Purpose
from onefold._weights import axes_under, require_labels_under

# A state takes as much memory as 10 to 40 elements, so chunks with shorter lines are joined first.
_LEAST_STEPS = 32
_MOST_BLOCK_BYTES = 128 << 20
_MERGED_AT_ONCE = 8


def is_lazy(x: Any) -> bool:
    kind = type(x)
    if hasattr(kind, "dims") and hasattr(kind, "chunks") and hasattr(kind, "data"):
        return x.chunks is not None and library_of(x.data) is Dask
    return library_of(x) is Dask


def unwrapped(name: str, given: Any) -> tuple[Any, Labels]:
    """Returns a Dask array of anything, with its masks, and its labels."""
    labels: Labels = ()
    if not is_lazy(given):
        found = read(given)
        values = found.values if found.valid is None else np.ma.array(found.values, mask=~found.valid)
        return sys.modules["dask.array"].from_array(values, -1, asarray=False), found.labels
    if library_of(given) is not Dask:
        given, labels = given.data, _labels.of_dimensions(given)
    if not hasattr(given, "numblocks"):
        raise TypeError(
            f"the input is a Dask {type(given).__name__}; to_dask_array(lengths=True) makes an array of it"
        )
    if math.isnan(given.size):
        raise ValueError(
            f"{name}: the Dask array's chunks have unknown sizes; compute_chunk_sizes() finds them"
        )
    return given, labels


def laid_along(other: Any, along: Sequence[int], rank: int) -> Any:
    """Its axis k becomes axis `along[k]` of `rank`, and the others have length 1."""
    places = tuple(slice(None) if axis in along else None for axis in range(rank))
    return other.transpose(np.argsort(along).tolist())[places]


class Operands:
    """The input, and the arrays beside it, which have its number of axes and broadcast to it."""

    def __init__(self, name: str, x: Any) -> None:
        self.name = name
        x, self.labels = unwrapped(name, x)
        # An empty chunk would also cut an axis that another array broadcasts.
        self.x = x.rechunk(tuple(tuple(filter(None, sizes)) or (0,) for sizes in x.chunks))
        self.where: Any = None
        self.weights: Any = None
        self.keys: Any = None

    def take_where(self, given: Any) -> None:
        if given is None or given is True:
            return
        where, labels = unwrapped(self.name, given)
        shape, rank = self.x.shape, self.x.ndim
        if not broadcasts(where.shape, shape):
            raise ValueError(
                f"{self.name}: where has shape {where.shape}, which does not broadcast to the input's {shape}"
            )
        _labels.require_aligned(self.labels, labels, "where")
        self.where = laid_along(where, range(rank - where.ndim, rank), rank)

    def take_weights(self, given: Any, reduced: Shape | None) -> None:
        if given is None:
            return
        weights, labels = unwrapped(self.name, given)
        along = axes_under(self.name, weights.shape, self.x.shape, reduced)
        require_labels_under(self.labels, labels, along, reduced)
        self.weights = laid_along(weights, along, self.x.ndim)

    def samples(self) -> list[Any]:
        """Of the input, `where` and the weights. A call on them shows the results' types, or an error."""
        beside = [None if each is None else np.ones((), each.dtype) for each in (self.where, self.weights)]
        return [np.zeros([min(length, 1) for length in self.x.shape], self.x.dtype), *beside]

    def is_split(self, axes: Shape) -> bool:
        return any(self.x.numblocks[axis] > 1 for axis in axes)

    def join_thin_chunks(self, axes: Shape) -> None:
        x = self.x
        factor = math.ceil(_LEAST_STEPS / max(math.prod(x.chunksize[axis] for axis in axes), 1))
        if factor == 1 or not self.is_split(axes) or x.size == 0:
            return
        axis = max(axes, key=x.numblocks.__getitem__)
        sizes = x.chunks[axis]
        chunks: dict[int, Any] = {
            axis: tuple(sum(sizes[k : k + factor]) for k in range(0, len(sizes), factor))
        }
        if math.prod(x.chunksize) * min(factor, len(sizes)) * x.itemsize > _MOST_BLOCK_BYTES:
            chunks |= {kept: "auto" for kept in range(x.ndim) if kept not in axes}
        self.x = x.rechunk(chunks)

    def map(self, function: Callable[..., Any], chunks: Any, dtype: Any) -> Any:
        """`function` takes a block of each: the input, `where`, the weights and the keys."""

        def chunked_alike(other: Any) -> Any:
            pairs = zip(other.shape, self.x.shape, self.x.chunks, strict=True)
            return other.rechunk(tuple(sizes if own == length else -1 for own, length, sizes in pairs))

        beside = [
            None if each is None else chunked_alike(each) for each in (self.where, self.weights, self.keys)
        ]
        return map_blocks(function, [self.x, *beside], chunks, dtype)

    def merged_states(self, function: Callable[..., Any], axes: Shape) -> Any:
        """`function` gives a block's `Partial`. The result has one of them in each block."""
        parts = self.map(function, tuple((1,) * count for count in self.x.numblocks), object)
        if not self.is_split(axes):
            return parts
        return sys.modules["dask.array"].reduction(
            parts,
            _unchanged,
            _merge,
            axes,
            keepdims=True,
            dtype=object,
            split_every=_MERGED_AT_ONCE,
            meta=np.empty((0,) * self.x.ndim, object),
        )


def map_blocks(function: Callable[..., Any], arrays: list[Any], chunks: Any, dtype: Any) -> Any:
    meta = np.empty((0,) * len(chunks), dtype)
    return sys.modules["dask.array"].map_blocks(function, *arrays, chunks=chunks, dtype=dtype, meta=meta)


@dataclass
class Partial:
    """The states of some blocks, as they travel between workers."""

    purpose: Purpose
    states: _core.States

    def as_block(self, rank: int) -> Values:
        return np.full((1,) * rank, self, object)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.purpose, self.states.to_bytes())


def _unpickled(purpose: Purpose, stored: bytes) -> Partial:
    states = _core.States.from_bytes(stored, purpose)
    assert states is not None
    return Partial(purpose, states)


def _unchanged(block: Values, axis: Shape, keepdims: bool) -> Values:
    return block


def _merge(parts: Values, axis: Shape, keepdims: bool) -> Values:
    """Dask may use a task's inputs again, so they stay as they are."""
    first = parts.flat[0]
    merged = _core.States(first.purpose, first.states.dtype, first.states.axes)
    for part in parts.flat:
        merged.merge(part.states)
    return Partial(first.purpose, merged).as_block(parts.ndim)
