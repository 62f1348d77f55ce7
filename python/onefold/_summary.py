"""The mergeable state of `describe`."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Self, SupportsIndex

import numpy as np

from onefold import _arrow, _core, _engine
from onefold._arguments import Axis, type_name
from onefold._description import Description
from onefold._labels import AxisLabels
from onefold._libraries import NUMPY
from onefold._operands import in_type_of, mask_for, start, take, take_where
from onefold._readers import is_arrow
from onefold._states import Lines, Purpose

# The versions of a pickle.
_OF_WHOLE, _ALONG_AXES = 1, 2


def _listed(axis: SupportsIndex | Sequence[SupportsIndex]) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, axis if isinstance(axis, Sequence) else [axis]))
    except TypeError:
        raise TypeError(f"axis is {axis!r}; it must be None, an integer or a tuple of integers") from None


class Summary:
    """The exact state behind `describe`: the same bits however the data was split, in about a kilobyte.

    Its element type starts as `dtype`, or else as that of its first chunk. A chunk of another type promotes
    it by NumPy's rule, or is refused if that might round an integer. It pickles, and threads may share one.

    With `axis`, it has a state of about 160 bytes for each line along those axes, and chunks must agree in
    the lengths of the others.

    >>> first, second = onefold.Summary().add([1.0, 2.0]), onefold.Summary().add([9.0])
    >>> found = first.merge(second).result()
    >>> print(found.count, found.mean, found.argmax)
    3 4.0 2
    >>> onefold.Summary(axis=0).add([[1.0, 10.0], [2.0, 20.0]]).add([[6.0, 0.0]]).result().mean
    array([ 3., 10.])
    """

    def __init__(self, dtype: Any = None, *, axis: Axis = None) -> None:
        name = type_name(dtype)
        self._state = None if name is None or axis is not None else _core.State(name, None)
        self._masked = 0
        self._lines = None if axis is None else Lines(_listed(axis))  # in place of those two
        if self._lines is not None and name is not None:
            self._lines.states = _core.States(Purpose(), name, self._lines.axes)

    @property
    def dtype(self) -> str | None:
        """The name of the element type, or None before the first chunk."""
        if self._lines is not None:
            return self._lines.dtype()
        return None if self._state is None else self._state.dtype

    def add(
        self,
        chunk: Any,
        position: int | None = None,
        *,
        where: Any = None,
        device: Any = None,
        threads: int | None = None,
    ) -> Self:
        """Place a chunk's elements, in C order, after all that is here. Return this summary.

        With `position`, they start there in the whole, and summaries filled that way merge in any order. A
        chunk is any array, column or table; its nulls are missing. Without an axis, `where` is for chunks
        on the host. With one, all this holds for each line, and `position` is an index along the axis.

        >>> print(onefold.Summary().add([5, 7], 2).add([1, 7], 0).result().argmax)
        1
        """
        if self._lines is not None:
            options = {"where": where, "device": device, "threads": threads}
            self._lines.merge(Lines.of_chunk(self._lines.axes, chunk, position, self.dtype, **options))
            return self
        pieces: Iterable[Any] = [in_type_of(chunk, self.dtype) if self.dtype else chunk]
        if where is None and is_arrow(chunk):
            pieces = _arrow.read_in_chunks(chunk)
        part = Summary()
        for piece in pieces:
            array, library, valid = take(piece)
            if part._state is None:
                part._state = _core.State(array.dtype, position)
            call = start("Summary.add", library, array, device, threads)
            admitted = take_where(array, library, where)
            part._state.merge(_core.summarize(call, array, mask_for(valid, admitted)))
            if valid is not None:
                part._masked += _engine.reduce("sum", ~valid, None, False, admitted, False, None, threads)[0]
        return self.merge(part)

    def merge(self, other: "Summary") -> Self:
        """Place `other` after this summary, unless it was filled with positions. Return this summary.

        >>> onefold.Summary().add([1, 2]).merge(onefold.Summary().add([3])).result().sum
        6
        """
        if not isinstance(other, Summary):
            raise TypeError(f"merge takes a Summary, not a {type(other).__name__}; add() takes arrays")
        if (self._lines is None) != (other._lines is None):
            raise ValueError("merge: one Summary has an axis, and the other has none")
        if self._lines is not None and other._lines is not None:
            self._lines.merge(other._lines.copy())
        elif other._state is not None:
            # Made first, so that no other thread can run between the test and the store.
            empty = _core.State(other._state.dtype, None)
            if self._state is None:
                self._state = empty
            self._state.merge(other._state)
            self._masked += other._masked
        return self

    def result(self, *, skip_nan: bool = False, ddof: int = 0, dtype: Any = None) -> Description:
        """Return what `describe` gives, in NumPy's scalars; or along the axes, in its arrays.

        >>> onefold.Summary().add([1.0, np.nan, 3.0]).result(skip_nan=True, ddof=1).var
        np.float64(2.0)
        """
        if self._lines is not None:
            return Description(*self._lines.results(bool(skip_nan), type_name(dtype), ddof))
        call = _core.Call("describe", NUMPY, None, None, None, None)
        results = self._typed_state().result(call, type_name(dtype), bool(skip_nan), ddof)
        results[1] += np.int64(self._masked)
        return Description(*results)

    def to_bytes(self) -> bytes:
        """Return the form that C++ and `onefold merge` read. Without an axis it has no count of nulls.

        >>> onefold.Summary.from_bytes(onefold.Summary().add([1, 2]).to_bytes()).result().sum
        3
        """
        return (self._lines or self._typed_state()).to_bytes()

    @classmethod
    def from_bytes(cls, stored: bytes | bytearray | memoryview) -> Self:
        """Read what `to_bytes` wrote. Raises ValueError if it is damaged."""
        summary = cls()
        summary._load(bytes(memoryview(stored)))
        return summary

    def _load(self, stored: bytes) -> None:
        if states := _core.States.from_bytes(stored, Purpose()):
            self._lines = Lines(states.axes, states)
        else:
            self._state = _core.State.from_bytes(stored)

    def _typed_state(self) -> _core.State:
        return self._state or _core.State("float64", None)

    def __getstate__(self) -> tuple[Any, ...]:
        stored = None if self.dtype is None else self.to_bytes()
        if self._lines is None:
            return _OF_WHOLE, stored, self._masked
        return _ALONG_AXES, stored, self._lines.axes, *map(tuple, self._lines.labels)

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        if pickled[0] not in (_OF_WHOLE, _ALONG_AXES):
            raise ValueError(f"the pickled Summary has version {pickled[0]}; this release reads 1 and 2")
        version, stored, rest, *labels = pickled
        self._state = None
        self._masked, self._lines = (rest, None) if version == _OF_WHOLE else (0, Lines(rest))
        if stored is not None:
            self._load(stored)
        if self._lines is not None:
            self._lines.labels = tuple(AxisLabels(*each) for each in labels)

    def __repr__(self) -> str:
        if self._lines is None:
            return f"<onefold.Summary of {self.result().count} {self.dtype or 'untyped'} elements>"
        return f"<onefold.Summary {self._lines}>"
