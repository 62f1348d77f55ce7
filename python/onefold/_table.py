"""A small table of results, which any library that speaks Arrow takes."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from onefold import _core
from onefold._host import Values

_NUMBERS = dict(zip("bcCsSiIlLefg", "?bBhHiIqQefd", strict=True))  # Arrow's letters, and NumPy's
_UNITS = {"D": "D", "s": "s", "m": "ms", "u": "us", "n": "ns"}
_SHOWN_ROWS = 20


class Column(NamedTuple):
    """Arrow's format, and numbers; or else each cell's bytes as Arrow stores them, but one for a bool."""

    format: str
    cells: Values

    def buffers(self) -> list[bytes]:
        if self.cells.dtype != object:
            return [self.cells.tobytes()]
        stored = b"".join(self.cells)
        if self.format == "b":
            return [np.packbits(np.frombuffer(stored, bool), bitorder="little").tobytes()]
        if self.format in ("U", "Z"):
            return [np.cumsum([0, *map(len, self.cells)], dtype=np.int64).tobytes(), stored]
        return [stored]

    def values(self) -> Values:
        kind, cells = self.format, self.cells
        if cells.dtype != object:
            return cells.copy()
        if kind == "U":
            return np.array([cell.decode() for cell in cells], object)
        if kind in _NUMBERS:
            return np.frombuffer(b"".join(cells), _NUMBERS[kind]).copy()
        if kind[0] not in "td":
            return cells.copy()
        integers = [int.from_bytes(cell, "little", signed=True) for cell in cells]
        if kind[0] == "d":
            return np.array([Decimal(f"{each}e{-int(kind.split(',')[1])}") for each in integers], object)
        return np.array(integers, f"{'M' if kind[1] in 'ds' else 'm'}8[{_UNITS[kind[2]]}]")


def _text(cell: Any) -> str:
    text = f"{cell:.7g}" if isinstance(cell, float) else str(cell)
    return text if text.isprintable() else repr(text)


class Table:
    """The result of `describe_table`. `table[name]` is a column as a NumPy array; `len(table)` counts rows.

    It offers the Arrow PyCapsule interface, so `pyarrow.table`, `polars.DataFrame`,
    `pandas.DataFrame.from_arrow` and DuckDB take it.
    """

    def __init__(self, columns: Mapping[str, tuple[str, Values]]) -> None:
        self._columns = {name: Column(*column) for name, column in columns.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (
            {name: tuple(column) for name, column in self._columns.items()},
        )  # with no private name

    def keys(self) -> list[str]:
        """Return the columns' names, so that `dict(table)` has the columns."""
        return list(self._columns)

    __iter__ = None  # or a constructor that does not know Arrow would take the names for the data

    def __getitem__(self, name: str) -> Values:
        return self._columns[name].values()

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())).cells)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        columns = [(name, column.format, column.buffers()) for name, column in self._columns.items()]
        return _core.export_table(len(self), columns)

    def __repr__(self) -> str:
        columns = []
        for name, column in self._columns.items():
            values = Column(column.format, column.cells[:_SHOWN_ROWS]).values()
            texts = list(map(_text, [name, *values]))
            align = str.ljust if column.format == "U" else str.rjust
            columns.append([align(text, max(map(len, texts))) for text in texts])
        rest = [f"... and {len(self) - _SHOWN_ROWS} more rows"] if len(self) > _SHOWN_ROWS else []
        return "\n".join([*map("  ".join, zip(*columns, strict=True)), *rest])
