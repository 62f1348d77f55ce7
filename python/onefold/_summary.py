"""The mergeable state of `describe`."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from onefold import _arrow, _core, _engine
from onefold._arguments import type_name
from onefold._description import Description
from onefold._libraries import NUMPY
from onefold._operands import in_type_of, mask_for, start, take, take_where
from onefold._readers import is_arrow

_PICKLE_VERSION = 1


class Summary:
    """The exact state behind `describe`: the same bits however the data was split, in about a kilobyte.

    Its element type starts as `dtype`, or else as that of its first chunk. A chunk of another type promotes
    it by NumPy's rule, or is refused if that might round an integer. It pickles, and threads may share one.

    >>> first, second = onefold.Summary().add([1.0, 2.0]), onefold.Summary().add([9.0])
    >>> found = first.merge(second).result()
    >>> print(found.count, found.mean, found.argmax)
    3 4.0 2
    """

    def __init__(self, dtype: Any = None) -> None:
        name = type_name(dtype)
        self._state = None if name is None else _core.State(name, None)
        self._masked = 0

    @property
    def dtype(self) -> str | None:
        """The name of the element type, or None before the first chunk."""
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
        chunk is any array, column or table; its nulls are missing. `where` is for chunks on the host.

        >>> print(onefold.Summary().add([5, 7], 2).add([1, 7], 0).result().argmax)
        1
        """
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
        if other._state is not None:
            # Made first, so that no other thread can run between the test and the store.
            empty = _core.State(other._state.dtype, None)
            if self._state is None:
                self._state = empty
            self._state.merge(other._state)
            self._masked += other._masked
        return self

    def result(self, *, skip_nan: bool = False, ddof: int = 0, dtype: Any = None) -> Description:
        """Return what `describe` gives for all the elements, in NumPy's scalars.

        >>> onefold.Summary().add([1.0, np.nan, 3.0]).result(skip_nan=True, ddof=1).var
        np.float64(2.0)
        """
        return Description(*self._results("describe", skip_nan, type_name(dtype), ddof, None, True))

    def to_bytes(self) -> bytes:
        """Return the form that C++ and `onefold merge` read. Unlike a pickle, it has no count of nulls.

        >>> onefold.Summary.from_bytes(onefold.Summary().add([1, 2]).to_bytes()).result().sum
        3
        """
        return self._typed_state().to_bytes()

    @classmethod
    def from_bytes(cls, stored: bytes | bytearray | memoryview) -> Self:
        """Read what `to_bytes` wrote. Raises ValueError if it is damaged."""
        summary = cls()
        summary._state = _core.State.from_bytes(bytes(memoryview(stored)))
        return summary

    def _typed_state(self) -> _core.State:
        return self._state or _core.State("float64", None)

    def _results(
        self, name: str, skip_nan: bool, dtype: str | None, ddof: int, initial: Any, is_whole_array: bool
    ) -> list[Any]:
        call = _core.Call(name, NUMPY, None, None, None, None)
        results = self._typed_state().result(call, name, dtype, bool(skip_nan), ddof, initial, is_whole_array)
        if name == "describe":
            results[1] += np.int64(self._masked)
        return results

    def __getstate__(self) -> tuple[int, bytes | None, int]:
        return _PICKLE_VERSION, None if self._state is None else self.to_bytes(), self._masked

    def __setstate__(self, pickled: tuple[int, bytes | None, int]) -> None:
        if pickled[0] != _PICKLE_VERSION:
            raise ValueError(
                f"the pickled Summary has version {pickled[0]}; this release reads {_PICKLE_VERSION}"
            )
        _, stored, self._masked = pickled
        self._state = None if stored is None else _core.State.from_bytes(stored)

    def __repr__(self) -> str:
        return f"<onefold.Summary of {self.result().count} {self.dtype or 'untyped'} elements>"
