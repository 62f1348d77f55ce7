"""Histograms of Dask arrays. Blocks' counts add up as integers, and their weights as exact states."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onefold import _core, _dask, _host, _labels
from onefold._arguments import Range, edges_of
from onefold._host import HostArray, Values
from onefold._lazy import Operands, Partial, map_blocks, unwrapped
from onefold._libraries import NUMPY
from onefold._operands import both
from onefold._readers import read
from onefold._states import Purpose, results_of, states_of

Histogram = Callable[..., tuple[Any, Any]]


@dataclass(frozen=True)
class _Bins:
    """What the workers are sent."""

    histogram: Histogram  # of an array in memory
    edges: tuple[float, ...]
    density: bool
    skip_nan: bool
    device: Any
    threads: int | None

    def count(self, block: Any, where: Any, weights: None, keys: None) -> Values:
        counts = self.histogram(block, self.edges, where=where, device=self.device, threads=self.threads)[0]
        return np.reshape(counts, (-1, *[1] * (block.ndim - 1)))

    def finish_counts(self, counts: Values) -> Values:
        """Each bin's first edge lies in it, unless the bin is empty."""
        return np.asarray(self.histogram(self.edges[:-1], self.edges, density=True, weights=counts)[0])

    def weigh(self, block: Any, where: Any, weights: Any, keys: None) -> Values:
        values, found = read(block), read(weights)
        purpose = Purpose("sum", None, self.skip_nan)
        states, _ = states_of(
            "histogram",
            purpose,
            HostArray(found.values, both(values.valid, found.valid)),
            tuple(range(block.ndim)),
            where=where,
            keys=values.values,
            groups=list(self.edges),
            threads=self.threads,
        )
        return Partial(purpose, states).as_block(block.ndim)

    def finish_weights(self, merged: Values) -> Values:
        part = merged.item()
        if self.density:
            call = _core.Call("histogram", NUMPY, None, None, self.threads, None)
            (found,) = part.states.densities(call, list(self.edges), self.skip_nan)
        else:
            (found,) = results_of(part.states, "histogram", part.purpose, "float64", threads=self.threads)
        return np.reshape(found, (-1, *[1] * (merged.ndim - 1)))


def _ends(operands: Operands, skip_nan: bool, device: Any, threads: int | None) -> _host.Values:
    """Computes the least and the greatest element that count, if any do."""
    where = operands.where
    if operands.weights is not None:
        dask = sys.modules["dask.array"]
        weighed = ~dask.ma.getmaskarray(operands.weights)
        if skip_nan:
            weighed &= ~dask.isnan(dask.ma.getdata(operands.weights))
        where = weighed if where is None else where & weighed
    found = _dask.reduce("describe", operands.x, None, False, where, skip_nan, device, threads)
    return np.array(found[6:8] if found[0] else [], operands.x.dtype)


def histogram(
    in_memory: Histogram,
    x: Any,
    bins: Any,
    range_: Range,
    density: bool,
    weights: Any,
    where: Any,
    skip_nan: bool,
    device: Any,
    threads: int | None,
) -> tuple[Any, Any]:
    """The edges are known at once, so without them or a range there is a pass over the data first."""
    operands = Operands("histogram", x)
    if weights is not None:
        operands.weights, labels = unwrapped("histogram", weights)
        _labels.require_aligned(operands.labels, labels, "weights")
        if operands.weights.shape != operands.x.shape:
            raise ValueError(
                f"histogram: the input has shape {operands.x.shape} and the weights {operands.weights.shape}"
            )
    if operands.x.ndim == 0:
        operands.x, operands.weights = operands.x[None], None if weights is None else operands.weights[None]
    operands.take_where(where)
    sample, admitted, weight = operands.samples()
    weight = None if weight is None else np.broadcast_to(weight, sample.shape)
    _, edges = in_memory(sample, bins, range_, weights=weight, where=admitted)
    if range_ is None and edges_of(bins) is None:
        _, edges = in_memory(_ends(operands, skip_nan, device, threads), bins)

    job = _Bins(in_memory, tuple(edges.tolist()), density, skip_nan, device, threads)
    x, count = operands.x, len(edges) - 1
    axes = tuple(range(x.ndim))
    if weights is not None:
        merged = operands.merged_states(job.weigh, axes)
        sums = map_blocks(job.finish_weights, [merged], ((count,), *[(1,)] * (x.ndim - 1)), np.float64)
        return sums.squeeze(axes[1:]), edges
    chunks = ((count,) * x.numblocks[0], *[(1,) * blocks for blocks in x.numblocks[1:]])
    counts = operands.map(job.count, chunks, np.int64).sum(axes[1:]).reshape(-1, count).sum(0)
    return map_blocks(job.finish_counts, [counts], counts.chunks, np.float64) if density else counts, edges
