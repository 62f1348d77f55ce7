"""Reductions of Dask arrays, whose bits do not depend on the chunks.

Long lines get a Summary for each line and block, and those merge in a tree. Many short lines are cheaper to
rechunk, so that each lies in one block.
"""

import math
import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from onefold import _engine
from onefold._arguments import Axis, axes_of, number_of, type_name
from onefold._host import Values
from onefold._libraries import Dask, library_of
from onefold._readers import read
from onefold._summary import Summary


@dataclass(frozen=True)
class _Reduction:
    """What the workers are sent. Its methods' results keep the reduced axes, with length 1."""

    name: str
    axes: tuple[int, ...]
    is_whole_array: bool  # no axis was named
    shape: tuple[int, ...]
    skip_nan: bool
    device: Any
    threads: int | None
    dtype: str | None
    ddof: int
    initial: Any

    def reduce_lines(self, block: Any, where: Any = None) -> Values:
        """Returns a record of the statistics for each line."""
        reduce = partial(_engine.reduce, dtype=self.dtype, ddof=self.ddof, initial=self.initial)
        axes = None if self.is_whole_array else self.axes
        results = reduce(self.name, block, axes, True, where, self.skip_nan, self.device, self.threads)
        return np.asarray(np.rec.fromarrays(results))

    def summarize(self, block: Any, where: Any = None, block_info: Any = None) -> Values:
        origin = [block_info[0]["array-location"][axis][0] for axis in self.axes]
        summaries = np.empty(_reduced(block.shape, self.axes), object)
        for index in np.ndindex(summaries.shape):
            line = _line(index, self.axes)
            summary = summaries[index] = Summary().add(
                block[line],
                where=None if where is None else where[line],
                device=self.device,
                threads=self.threads,
            )
            summary._typed_state().place_block(
                block[line].shape, origin, [self.shape[axis] for axis in self.axes]
            )
        return summaries

    def results(self, summary: Summary, dtype: str | None) -> list[Any]:
        return summary._results(self.name, self.skip_nan, dtype, self.ddof, self.initial, self.is_whole_array)

    def finish(self, record: np.dtype[Any], dtype: str | None, summaries: Values) -> Values:
        records = [tuple(self.results(summary, dtype)) for summary in summaries.flat]
        return np.array(records, record).reshape(summaries.shape)


def _reduced(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


def _line(index: tuple[int, ...], axes: tuple[int, ...]) -> tuple[Any, ...]:
    return (*(slice(None) if axis in axes else at for axis, at in enumerate(index)), ...)


def _merge(summaries: Values, axis: tuple[int, ...], keepdims: bool) -> Values:
    merged = np.empty(_reduced(summaries.shape, axis), object)
    for index in np.ndindex(merged.shape):
        merged[index] = total = Summary()
        for summary in summaries[_line(index, axis)].flat:
            total.merge(summary)
    return merged


def _admitted(where: Any) -> Values:
    """What is itself masked or null admits nothing, and broadcasting would forget that."""
    found = read(where)
    return found.values if found.valid is None else np.where(found.valid, found.values, False)


def _map(function: Any, x: Any, where: Any, axes: tuple[int, ...], dtype: Any) -> Any:
    dask = sys.modules["dask.array"]
    masks = [] if where is None else [dask.broadcast_to(where, x.shape).rechunk(x.chunks)]
    chunks = tuple((1,) * len(sizes) if axis in axes else sizes for axis, sizes in enumerate(x.chunks))
    return dask.map_blocks(
        function, x, *masks, chunks=chunks, dtype=dtype, meta=np.empty((0,) * x.ndim, dtype)
    )


def _summaries(job: _Reduction, x: Any, where: Any) -> Any:
    parts = _map(job.summarize, x, where, job.axes, object)
    if math.prod(x.numblocks[axis] for axis in job.axes) == 1:
        return parts
    return sys.modules["dask.array"].reduction(
        parts, _merge, _merge, job.axes, keepdims=True, dtype=object, meta=np.empty((0,) * x.ndim, object)
    )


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
) -> list[Any]:
    """Like `_engine.reduce`. The results are lazy, but for an `int` and a whole array's description."""
    if not hasattr(x, "numblocks"):
        raise TypeError(
            f"the input is a Dask {type(x).__name__}; to_dask_array(lengths=True) makes an array of it"
        )
    if out is not None:
        raise TypeError(f"{name}: a Dask array takes no out")
    if math.isnan(x.size):
        raise ValueError(
            f"{name}: the Dask array's chunks have unknown sizes; compute_chunk_sizes() finds them"
        )
    axes = axes_of(axis, x.ndim)
    axes = tuple(sorted(range(x.ndim) if axes is None else axes))
    job = _Reduction(
        name,
        axes,
        axis is None,
        x.shape,
        skip_nan,
        device,
        threads,
        type_name(dtype),
        ddof,
        number_of(initial),
    )

    if where is not None:
        is_lazy = hasattr(type(where), "map_blocks") and library_of(where) is Dask
        lazy = where if is_lazy else sys.modules["dask.array"].asarray(_admitted(where))
        where = lazy.map_blocks(_admitted, meta=np.empty((0,) * lazy.ndim, lazy.dtype))

    # One element shows the results' types, and raises here what is wrong with the call.
    sample = np.zeros([min(length, 1) for length in x.shape], x.dtype)
    record = (
        replace(job, device=None)
        .reduce_lines(sample, None if where is None else np.ones((), where.dtype))
        .dtype
    )
    integer_sum = name in ("sum", "describe") and x.dtype.kind in "biu" and dtype is None
    if axis is None and not keepdims and (integer_sum or name == "describe"):
        return job.results(_summaries(job, x, where).compute().item(), job.dtype)

    is_split = any(x.numblocks[axis] > 1 for axis in axes)
    if is_split and 0 < x.size < math.prod(x.shape[axis] for axis in axes) ** 2:
        narrowed = ("uint64" if x.dtype.kind == "u" else "int64") if integer_sum else job.dtype
        records = _map(partial(job.finish, record, narrowed), _summaries(job, x, where), None, (), record)
    else:
        if is_split:
            x = x.rechunk(tuple(-1 if axis in axes or x.size == 0 else "auto" for axis in range(x.ndim)))
        records = _map(job.reduce_lines, x, where, axes, record)
    return [records[field] if keepdims else records[field].squeeze(axes) for field in record.names or ()]
