"""Columns and tables that offer the Arrow PyCapsule interface. `_core` reads their buffers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from onefold import _core, _host
from onefold._host import HostArray
from onefold._labels import AxisLabels
from onefold._stacking import side_by_side

_Column = tuple[_core.Array, _core.Array | None]


def is_offered_by(kind: type) -> bool:
    return hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")


def open_reader(x: Any) -> _core.ArrowReader:
    if hasattr(type(x), "__arrow_c_stream__"):
        return _core.ArrowReader(x.__arrow_c_stream__())
    return _core.ArrowReader(*x.__arrow_c_array__())


def _open(x: Any, whose: str = "") -> _core.ArrowReader:
    reader = open_reader(x)
    reader.check_types(whose)
    return reader


def _chunks(reader: _core.ArrowReader) -> Iterator[list[_Column]]:
    yield reader.next() or reader.no_rows()
    yield from iter(reader.next, None)


def _joined(parts: list[Any]) -> _host.Values:
    """Copies only if there are several."""
    return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)


def _end_to_end(chunks: Sequence[_Column]) -> HostArray:
    values, valid = _joined([each for each, _ in chunks]), None
    if any(each is not None for _, each in chunks):
        valid = _joined([np.ones(part.shape, bool) if each is None else each for part, each in chunks])
    return HostArray(values, _host.unless_all(valid))


def _assemble(chunks: Sequence[list[_Column]], names: list[str] | None) -> HostArray:
    columns = [_end_to_end(column) for column in zip(*chunks, strict=True)]
    if names is None:
        return columns[0]
    table = side_by_side(columns, names)
    table.labels = (AxisLabels(), AxisLabels(index=names), *[AxisLabels()] * (table.values.ndim - 2))
    return table


def read(x: Any, whose: str = "") -> HostArray:
    """Some streams can be read only once. `whose` names the column in a refusal, if Arrow does not."""
    reader = _open(x, whose)
    return _assemble(list(_chunks(reader)), reader.names)


def read_in_chunks(x: Any) -> Iterator[HostArray]:
    """Holds one chunk at a time, and gives at least one."""
    reader = _open(x)
    return (_assemble([chunk], reader.names) for chunk in _chunks(reader))
