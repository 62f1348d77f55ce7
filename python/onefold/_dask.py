"""Reductions of Dask arrays, along axes and by group, whose bits do not depend on the chunks.

A block that holds whole lines is reduced as any array is. Otherwise each block gives exact states, one for
each line or group, and those merge in a tree.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from onefold import _engine
from onefold._arguments import Axis, axes_of, number_of, type_name
from onefold._host import Values, as_labels
from onefold._lazy import Operands, Partial, map_blocks
from onefold._libraries import Shape
from onefold._readers import read
from onefold._states import Purpose, results_of, states_of


@dataclass(frozen=True)
class Reduction:
    """What the workers are sent. A result is a record of the statistics, and keeps the reduced axes."""

    title: str  # the function that messages name
    name: str  # the statistic, as `_engine.reduce` knows it
    axes: Shape
    is_whole_array: bool  # no axis was named, and there are no groups
    shape: Shape
    skip_nan: bool
    device: Any
    threads: int | None
    dtype: str | None
    ddof: int
    initial: Any
    groups: int | None = None  # which take the place of the first reduced axis

    def reduce_lines(self, block: Any, where: Any, weights: Any, labels: None = None) -> Values:
        reduce = partial(
            _engine.reduce, dtype=self.dtype, ddof=self.ddof, initial=self.initial, weights=weights
        )
        axes = None if self.is_whole_array else self.axes
        results = reduce(self.name, block, axes, True, where, self.skip_nan, self.device, self.threads)
        return np.asarray(np.rec.fromarrays(results))

    def summarize(self, block: Any, where: Any, weights: Any, labels: Any, block_info: Any = None) -> Values:
        weighs = weights is not None and self.name != "weight_sum"
        statistic = _engine.statistic_of(self.name)
        purpose = Purpose(statistic, weights.dtype.name if weighs else None, self.skip_nan)
        states, _ = states_of(
            self.title,
            purpose,
            block,
            self.axes,
            where=where,
            weights=weights,
            keys=None if labels is None else _unmasked(labels),
            groups=self.groups,
            device=self.device,
            threads=self.threads,
        )
        origin = [first for first, _ in block_info[0]["array-location"]]
        states.place_block(
            *([each[axis] for axis in self.axes] for each in (block.shape, origin, self.shape))
        )
        return Partial(purpose, states).as_block(block.ndim)

    def results(self, merged: Partial, gives_an_int: bool = False) -> list[Any]:
        return results_of(
            merged.states,
            self.title,
            merged.purpose,
            self.dtype,
            self.ddof,
            self.initial,
            self.threads,
            is_whole_array=self.is_whole_array,
            gives_an_int=gives_an_int,
        )

    def finish(self, record: np.dtype[Any], merged: Values) -> Values:
        records = np.asarray(np.rec.fromarrays(self.results(merged.item()), record))
        if self.groups is None:
            return np.expand_dims(records, self.axes)
        return np.expand_dims(np.moveaxis(records, 0, self.axes[0]), self.axes[1:])

    def chunks_of_result(self, x: Any, blocks: Shape) -> tuple[Shape, ...]:
        chunks = [(1,) * blocks[axis] if axis in self.axes else sizes for axis, sizes in enumerate(x.chunks)]
        if self.groups is not None:
            chunks[self.axes[0]] = (self.groups,)
        return tuple(chunks)

    def by_states(self, operands: Operands, record: np.dtype[Any]) -> Any:
        merged = operands.merged_states(self.summarize, self.axes)
        chunks = self.chunks_of_result(operands.x, merged.numblocks)
        return map_blocks(partial(self.finish, record), [merged], chunks, record)


def _unmasked(labels: Any) -> Values:
    """A masked label becomes -1."""
    found = read(labels)
    return found.values if found.valid is None else as_labels(found.values, found.valid)


def reduce(
    name: str,
    x: Any,
    axis: Axis,
    keepdims: bool,
    where: Any,
    skip_nan: bool,
    device: Any,
    threads: int | None,
    dtype: Any = None,
    out: Any = None,
    ddof: int = 0,
    initial: Any = None,
    weights: Any = None,
) -> list[Any]:
    """Like `_engine.reduce`. The results are lazy, but for an `int` and a whole array's description."""
    operands = Operands(name, x)
    if out is not None:
        raise TypeError(f"{name}: a Dask array takes no out")
    named = axes_of(axis, operands.x.ndim)
    axes = tuple(sorted(range(operands.x.ndim) if named is None else named))
    options = bool(skip_nan), device, threads, type_name(dtype), ddof, number_of(initial)
    job = Reduction(_engine.title_of(name), name, axes, axis is None, operands.x.shape, *options)
    operands.take_where(where)
    operands.take_weights(weights, named)
    record = replace(job, device=None).reduce_lines(*operands.samples()).dtype
    operands.join_thin_chunks(axes)

    gives_an_int = name in ("sum", "ptp") and record[0].kind in "iu" and dtype is None
    if axis is None and not keepdims and (gives_an_int or name == "describe"):
        return job.results(operands.merged_states(job.summarize, axes).compute().item(), True)
    if operands.is_split(axes):
        records = job.by_states(operands, record)
    else:
        records = operands.map(
            job.reduce_lines, job.chunks_of_result(operands.x, operands.x.numblocks), record
        )
    return [records[field] if keepdims else records[field].squeeze(axes) for field in record.names or ()]
