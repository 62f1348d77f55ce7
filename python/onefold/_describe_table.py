"""`describe` of each column of an Arrow stream, for each key."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from onefold import _arrow, _core
from onefold._description import Description
from onefold._libraries import NUMPY
from onefold._table import Column, Table

Names = str | Iterable[str] | None

_RESULTS = [field.name for field in fields(Description)]
_COUNTS = ("count", "missing", "argmin", "argmax")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # as pandas stores one


def _readers(table: Any) -> Iterator[_core.ArrowReader]:
    is_pieces = isinstance(table, Iterable) and not isinstance(table, str | bytes | dict)
    for piece in table if is_pieces and not _arrow.is_offered_by(type(table)) else [table]:
        reader = _arrow.open_reader(piece) if _arrow.is_offered_by(type(piece)) else None
        if reader is None or reader.names is None:
            raise TypeError(
                "describe_table takes a table with the Arrow PyCapsule interface, or an iterable of them, "
                "such as a ParquetFile's iter_batches() or a LazyFrame's collect_batches(); "
                f"not a {type(piece).__name__}"
            )
        yield reader


def _listed(given: Names, role: str) -> list[str]:
    if given is None:
        return []
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"describe_table: {role} is {given!r}; it must be a column's name, or a list of names"
        )
    if len(set(names)) < len(names):
        raise ValueError(f"describe_table: {role} names a column twice")
    return [str(name) for name in names]


def _places(wanted: list[str], names: list[str]) -> list[int]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    for name in wanted:
        if len(places.get(name, ())) != 1:
            cause = "several columns" if name in places else "no column"
            raise ValueError(f"describe_table: the table has {cause} called {name!r}; it has {names}")
    return [places[name][0] for name in wanted]


def _numeric(reader: _core.ArrowReader, keys: list[str]) -> list[str]:
    pairs = zip(reader.names or [], reader.holds_numbers, strict=True)
    return [
        name for name, counts in pairs if counts and name not in keys and not _UNNAMED_INDEX.fullmatch(name)
    ]


def _cells(values: list[bytes]) -> Any:
    return np.fromiter(values, object, len(values))


def describe_table(
    table: Any,
    by: Names = None,
    *,
    columns: Names = None,
    skip_nan: bool = False,
    ddof: int = 0,
    threads: int | None = None,
) -> Table:
    """Return `describe` of each column of numbers, for each key that occurs: a row for each key and column.

    `table` has the Arrow PyCapsule interface, as those of pyarrow, Polars, pandas and DuckDB do; or it is an
    iterable of such tables. It is read once, a chunk at a time. `by` names the columns of the keys, which
    come back sorted; a row whose key is null or NaN is in no group. `columns` names those to describe.

    Nulls are `missing`. `sum`, `min` and `max` are rounded to float64. `argmin` and `argmax` count all rows.

    >>> import pyarrow as pa
    >>> onefold.describe_table(pa.table({"k": ["b", "a", "b"], "x": [1.0, None, 4.0]}), by="k")
    k  name  count  missing  sum  mean   var  std  min  max  argmin  argmax
    a  x         0        1    0   nan   nan  nan  nan  nan      -1      -1
    b  x         2        0    5   2.5  2.25  1.5    1    4       0       2
    """
    keys, chosen = _listed(by, "by"), _listed(columns, "columns")
    call = _core.Call("describe_table", NUMPY, None, None, threads, None)
    states, has_rows = _core.TableStates(call), False
    for reader in _readers(table):
        names = reader.names or []
        key_places = _places(keys, names)
        if columns is None:
            numeric = _numeric(reader, keys)
            chosen = chosen if has_rows else numeric
            if new := set(numeric) - set(chosen):
                raise ValueError(
                    f"describe_table: column {min(new)!r} has numbers in a later piece, and had none in the "
                    "first; give all the pieces one schema, or name the columns"
                )
        if not chosen:
            raise ValueError(f"describe_table: there is no column of numbers to describe among {names}")
        states.add(call, reader, key_places, _places(chosen, names))
        has_rows = True
    if not has_rows:
        raise ValueError(
            "describe_table: the iterable is empty, so there are no columns; has it been read already?"
        )

    order, rows, key_columns = states.keys(call)
    result: dict[str, Column] = {}
    for name, (kind, values) in zip(keys, key_columns, strict=True):
        while name in ("name", *_RESULTS, *result):
            name = f"key_{name}"
        result[name] = Column("U" if kind == "n" else kind, np.repeat(_cells(values), len(chosen)))
    result["name"] = Column("U", np.tile(_cells([name.encode() for name in chosen]), len(order)))
    found = {
        name: np.empty((len(order), len(chosen)), "i8" if name in _COUNTS else "f8") for name in _RESULTS
    }
    for place in range(len(chosen)):
        for name, values in zip(_RESULTS, states.describe(call, place, bool(skip_nan), ddof), strict=True):
            found[name][:, place] = values[order]
    found["missing"] = rows[order, None] - found["count"]
    for name in "min", "max":
        found[name][found["count"] == 0] = np.nan  # the far end of an integer type would pass for data
    return Table(
        result | {name: Column("l" if name in _COUNTS else "g", found[name].ravel()) for name in found}
    )
