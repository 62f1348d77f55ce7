"""Exact states with a shape: from a chunk to them, and what a Summary with an axis does with them."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from onefold import _arrow, _core, _host, _labels
from onefold._libraries import NUMPY
from onefold._operands import in_type_of, mask_for, start, take, take_where
from onefold._readers import is_arrow
from onefold._weights import take_weights


class Purpose(NamedTuple):
    """What states are made for. Without weights, those of `describe` serve either `skip_nan`."""

    statistic: str = "describe"
    weights: str | None = None  # their type
    skip_nan: bool = False


def states_of(
    name: str,
    purpose: Purpose,
    x: Any,
    axes: tuple[int, ...],
    *,
    where: Any = None,
    weights: Any = None,
    keys: _host.Values | None = None,
    groups: int | list[float] | None = None,
    device: Any = None,
    threads: int | None = None,
) -> tuple[_core.States, _labels.Labels]:
    """Also returns the labels of `x`. `keys` has a label, or a value for a bin, for each step of a line."""
    array, library, valid = take(x)
    if weights is not None:
        weights, valid = take_weights(name, array, library, valid, weights, None)
        if purpose.weights is None:  # the sum of the weights themselves
            array, weights = weights, None
    admitted = take_where(array, library, where)
    mask = mask_for(valid, admitted)
    nulls = mask_for(~valid, admitted) if valid is not None and purpose.statistic == "describe" else None
    flat = None if keys is None else _host.borrow(np.ravel(keys))
    call = start(name, library, array, device, threads)
    return _core.states_of(call, purpose, array, weights, mask, nulls, axes, flat, groups), library.labels()


def results_of(
    states: _core.States,
    name: str,
    purpose: Purpose,
    dtype: str | None,
    ddof: int = 0,
    initial: Any = None,
    threads: int | None = None,
    *,
    is_whole_array: bool = False,
    gives_an_int: bool = False,
) -> list[Any]:
    call = _core.Call(name, NUMPY, None, None, threads, None)
    return states.result(call, purpose, dtype, ddof, initial, is_whole_array, gives_an_int)


class Lines:
    """The state of a Summary with an axis."""

    def __init__(self, axes: tuple[int, ...], states: _core.States | None = None) -> None:
        self.axes = axes
        self.states = states
        self.labels: _labels.Labels = ()  # of the other axes, from the first chunk that had any
        self.lock = threading.Lock()

    @classmethod
    def of_chunk(
        cls, axes: tuple[int, ...], chunk: Any, position: int | None, dtype: str | None, **options: Any
    ) -> "Lines":
        pieces: Iterable[Any] = [in_type_of(chunk, dtype) if dtype else chunk]
        if options["where"] is None and is_arrow(chunk) and 0 in axes:
            pieces = _arrow.read_in_chunks(chunk)
        lines = cls(axes)
        for piece in pieces:
            states, labels = states_of("Summary.add", Purpose(), piece, axes, **options)
            if lines.states is None:
                lines.states = states
            else:
                lines.states.merge(states)
            lines.labels = tuple(each for axis, each in enumerate(labels) if axis not in states.axes)
        if position is not None and lines.states is not None:
            lines.states.place_at(position)
        return lines

    def dtype(self) -> str | None:
        with self.lock:
            return None if self.states is None else self.states.dtype

    def __str__(self) -> str:
        with self.lock:
            states = self._typed()
            held = (
                "no chunk"
                if states.shape is None
                else f"{states.length} {states.dtype} elements for each of {states.shape}"
            )
            return f"along the axes {states.axes}, with {held}"

    def _typed(self) -> _core.States:
        return self.states or _core.States(Purpose(), "float64", self.axes)

    def copy(self) -> "Lines":
        twin = Lines(self.axes)
        with self.lock:
            twin.merge(self)
        return twin

    def merge(self, other: "Lines") -> None:
        """No other thread may be changing `other`."""
        with self.lock:
            if other.states is None:
                return
            if len(self.labels) == len(other.labels):
                pairs = [(axis, axis) for axis in range(len(self.labels))]
                _labels.require_paired(other.labels, self.labels, pairs, "the Summary's other axes")
            states = self.states or _core.States(Purpose(), other.states.dtype, self.axes)
            states.merge(other.states)
            self.states, self.labels = states, self.labels or other.labels

    def results(self, skip_nan: bool, dtype: str | None, ddof: int) -> list[Any]:
        with self.lock:
            return results_of(self._typed(), "Summary.result", Purpose(skip_nan=skip_nan), dtype, ddof)

    def to_bytes(self) -> bytes:
        with self.lock:
            return self._typed().to_bytes()
