"""From what NumPy can read (lists, buffers, pandas, Arrow, masked arrays) to an array and its mask."""

import sys
from collections import deque
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onefold import _core

Values = NDArray[Any]
Valid = NDArray[np.bool_] | None

TYPES = frozenset(
    ["bool", "float16", "bfloat16", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)
_KINDS = {"O": "Python objects", "U": "text", "S": "text", "T": "text"}


def refuse_type(what: object) -> _core.DTypeError:
    return _core.DTypeError(
        f"the elements are {what}; onefold takes bool, integers and real floats of 16 to 64 bits"
    )


@cache
def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import_module("ml_dtypes")  # which teaches NumPy the name
    return np.dtype(name)


def borrow_in_place(values: Values) -> _core.Array | None:
    array = _core.from_buffer(values, False)
    if array is None and values.dtype.name == "bfloat16":
        return _core.from_buffer(values.view(np.uint16), True)
    return array


def borrow(values: Values) -> _core.Array:
    """Copies only an array that is misaligned or in the other byte order."""
    array = borrow_in_place(values)
    if array is None and values.dtype.name in TYPES:
        array = borrow_in_place(values.astype(values.dtype.newbyteorder("=")))
    if array is None:
        kind = _KINDS.get(values.dtype.kind)
        raise refuse_type(f"{kind} ({values.dtype})" if kind else values.dtype)
    return array


def is_arrow(x: object) -> bool:
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(
        x, arrow.Array | arrow.ChunkedArray | arrow.RecordBatch | arrow.Table
    )


def arrow_column(x: Any) -> Any:
    if not hasattr(x, "column_names"):
        return x
    if len(x.column_names) != 1:
        raise ValueError(f"the table has the columns {x.column_names}; pass one of them, as table[name]")
    return x.column(0)


def _from_arrow(x: Any) -> tuple[Values, Valid]:
    arrow = sys.modules["pyarrow"]
    x = arrow_column(x)
    if not any(
        test(x.type) for test in (arrow.types.is_floating, arrow.types.is_integer, arrow.types.is_boolean)
    ):
        raise refuse_type(f"of Arrow's type {x.type}")
    if isinstance(x, arrow.ChunkedArray):
        x = x.chunk(0) if x.num_chunks == 1 else x.combine_chunks()
    if x.null_count == 0:
        return x.to_numpy(zero_copy_only=False), None
    # With their nulls, integers would come as floats.
    values = arrow.Array.from_buffers(x.type, len(x), [None, x.buffers()[1]], offset=x.offset)
    return values.to_numpy(zero_copy_only=False), x.is_valid().to_numpy(zero_copy_only=False)


def _refuse_lost_integers(items: Any, values: Values) -> None:
    """NumPy gathers integers of mixed signs, or beside floats, as float64; larger ones as objects."""
    if values.dtype == object:
        for item in values.flat:
            if isinstance(item, int) and not -(2**63) <= item < 2**64:
                raise OverflowError(f"the integer {item} does not fit in 64 bits")
    if values.dtype == np.float64 and (large := np.abs(values) >= 2.0**53).any():
        given = (
            items.astype(object).to_numpy() if hasattr(items, "columns") else np.asarray(items, dtype=object)
        )
        for item in given[large]:
            if isinstance(item, Integral) and int(item) != float(item):
                raise ValueError(
                    f"the numbers have only float64 in common, which cannot hold the integer {item}"
                )


def values_of(x: Any) -> tuple[Values, Valid]:
    """Returns the elements, and which of them count unless all do."""
    if isinstance(x, np.ma.MaskedArray):
        masked = x.dtype.names is None and np.ma.is_masked(x)
        return np.asarray(x), np.asarray(~x.mask) if masked else None
    if is_arrow(x):
        return _from_arrow(x)
    plain_type = getattr(getattr(x, "dtype", None), "numpy_dtype", None)  # of pandas's nullable columns
    if plain_type is not None and plain_type.kind in "biuf":
        valid = ~np.asarray(x.isna())
        return x.to_numpy(plain_type, na_value=plain_type.type(0)), None if valid.all() else valid
    if getattr(getattr(x, "dtype", None), "name", None) == "category":
        coded = getattr(x, "array", x)
        valid = coded.codes >= 0
        if valid.any():
            return values_of(coded.categories)[0][coded.codes], None if valid.all() else valid
    if hasattr(x, "columns") and any(hasattr(each, "numpy_dtype") for each in getattr(x, "dtypes", ())):
        return _stacked([column for _, column in x.items()], axis=1)
    listed = isinstance(x, list | tuple | deque)
    if listed and any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, x))):
        return _stacked(x, axis=0)
    values = np.asarray(x)
    if listed or isinstance(x, int) or (hasattr(x, "columns") and not hasattr(x, "dtype")):
        _refuse_lost_integers(x, values)
    return values, None


def _stacked(parts: Iterable[Any], axis: int) -> tuple[Values, Valid]:
    """NumPy alone would drop the parts' masks."""
    arrays, masks = zip(*map(values_of, parts), strict=True)
    values = np.stack(arrays, axis)
    if any(each.dtype != values.dtype for each in arrays):
        _refuse_lost_integers(np.stack(arrays, axis, dtype=object), values)
    valid = np.stack([np.ones(arrays[0].shape, bool) if mask is None else mask for mask in masks], axis)
    return values, None if valid.all() else valid


def exactly_as(values: Values, dtype: str) -> Values | None:
    """Returns the same numbers in another type, unless it cannot hold them."""
    if values.dtype.name not in TYPES:
        return None
    with np.errstate(all="ignore"):
        converted = values.astype(numpy_type(dtype))
    if converted.dtype == values.dtype:
        return converted
    # Python compares an int and a float exactly, and NumPy does not.
    same = (converted.astype(object) == values.astype(object)) | (np.isnan(converted) & np.isnan(values))
    return converted if np.all(same) else None
