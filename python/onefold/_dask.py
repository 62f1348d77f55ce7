"""Reductions of Dask arrays, whose bits do not depend on the chunks.

Long lines get a Summary for each line and block, and those merge in a tree. Many short lines are cheaper to
rechunk, so that each lies in one block. That is also the only way for what a Summary does not hold.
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
from onefold._operands import rereadable
from onefold._readers import read
from onefold._summary import Summary
from onefold._weights import axes_under

_SUMMARIZED = frozenset(
    ["sum", "mean", "var", "std", "norm", "norm_inf", "min", "max", "ptp", "argmin", "argmax", "describe"]
)
# These are exact in each block, and another reduction gathers the blocks' results.
_GATHERED_BY = {"count_nonzero": ("sum", "int64"), "any": ("max", None), "all": ("min", None)}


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

    def reduce_lines(self, block: Any, where: Any, weights: Any) -> Values:
        """Returns a record of the statistics for each line."""
        reduce = partial(
            _engine.reduce, dtype=self.dtype, ddof=self.ddof, initial=self.initial, weights=weights
        )
        axes = None if self.is_whole_array else self.axes
        results = reduce(self.name, block, axes, True, where, self.skip_nan, self.device, self.threads)
        return np.asarray(np.rec.fromarrays(results))

    def summarize(self, block: Any, where: Any, block_info: Any = None) -> Values:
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


def _lazily(function: Any, given: Any, dtype: Any = None) -> Any:
    """Applies `function` to each block of a Dask array, or to all of any other."""
    if hasattr(type(given), "map_blocks") and library_of(given) is Dask:
        return given.map_blocks(function, meta=np.empty((0,) * given.ndim, dtype or given.dtype))
    return sys.modules["dask.array"].asarray(function(given))


def _values(given: Any) -> Values:
    return read(given).values


def _validity(given: Any) -> Values:
    found = read(given)
    return np.ones(found.values.shape, bool) if found.valid is None else found.valid


def _weights_for(name: str, weights: Any, shape: tuple[int, ...], axes: tuple[int, ...] | None) -> list[Any]:
    """Returns their values, and which are not masked, with the input's number of axes."""
    weights = rereadable(weights)
    parts = _lazily(_values, weights), _lazily(_validity, weights, bool)
    along = axes_under(name, parts[0].shape, shape, axes)
    places = tuple(slice(None) if axis in along else None for axis in range(len(shape)))
    return [part.transpose(np.argsort(along).tolist())[places] for part in parts]


def _map(function: Any, x: Any, beside: list[Any], axes: tuple[int, ...], dtype: Any) -> Any:
    dask = sys.modules["dask.array"]
    others = [None if each is None else dask.broadcast_to(each, x.shape).rechunk(x.chunks) for each in beside]
    chunks = tuple((1,) * len(sizes) if axis in axes else sizes for axis, sizes in enumerate(x.chunks))
    return dask.map_blocks(
        function, x, *others, chunks=chunks, dtype=dtype, meta=np.empty((0,) * x.ndim, dtype)
    )


def _summaries(job: _Reduction, x: Any, where: Any) -> Any:
    parts = _map(job.summarize, x, [where], job.axes, object)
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
    weights: Any = None,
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
    named = axes_of(axis, x.ndim)
    axes = tuple(sorted(range(x.ndim) if named is None else named))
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

    where = None if where is None else _lazily(_admitted, where)
    weights, weighed = (None, None) if weights is None else _weights_for(name, weights, x.shape, named)

    # One element shows the results' types, and raises here what is wrong with the call.
    sample = np.zeros([min(length, 1) for length in x.shape], x.dtype)
    beside = (None if each is None else np.ones((), each.dtype) for each in (where, weights))
    record = replace(job, device=None).reduce_lines(sample, *beside).dtype
    if weighed is not None:
        where = weighed if where is None else where & weighed

    is_split = any(x.numblocks[axis] > 1 for axis in axes)
    if is_split and name in _GATHERED_BY:
        parts = _map(job.reduce_lines, x, [where, None], axes, record)["f0"]
        gather, dtype = _GATHERED_BY[name]
        return reduce(gather, parts, axis, keepdims, None, False, None, threads, dtype)

    has_long_lines = is_split and 0 < x.size < math.prod(x.shape[axis] for axis in axes) ** 2
    is_summarized = name in _SUMMARIZED and weights is None
    if has_long_lines and not is_summarized:
        raise ValueError(
            f"{name}{'' if weights is None else ' with weights'} cannot merge the chunks of a Dask array; "
            f"rechunk() it to have one along the axes {axes}"
        )

    are_integers = all(each.dtype.kind in "biu" for each in (x, weights) if each is not None)
    integer_sum = name in ("sum", "ptp", "describe") and are_integers and dtype is None
    if axis is None and not keepdims and (integer_sum or name == "describe"):
        if is_summarized:
            return job.results(_summaries(job, x, where).compute().item(), job.dtype)
        x, where, weights = sys.modules["dask"].compute(x, where, weights)
        return _engine.reduce(name, x, None, False, where, skip_nan, device, threads, weights=weights)

    if has_long_lines:
        narrowed = ("uint64" if x.dtype.kind == "u" else "int64") if integer_sum else job.dtype
        records = _map(partial(job.finish, record, narrowed), _summaries(job, x, where), [], (), record)
    else:
        if is_split:
            x = x.rechunk(tuple(-1 if axis in axes or x.size == 0 else "auto" for axis in range(x.ndim)))
        records = _map(job.reduce_lines, x, [where, weights], axes, record)
    return [records[field] if keepdims else records[field].squeeze(axes) for field in record.names or ()]
