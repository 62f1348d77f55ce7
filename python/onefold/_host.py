"""NumPy's arrays on the host: their types, and the way to `_core` and back."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onefold import _core
from onefold._labels import Labels

Values = NDArray[Any]
Valid = NDArray[np.bool_] | None

TYPES = frozenset(
    ["bool", "float16", "bfloat16", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)
SCALAR_TYPES: dict[str, type] = {name: np.dtype(name).type for name in TYPES - {"bfloat16"}}
_KINDS = {"O": "text or other Python objects", "U": "text", "S": "text", "T": "text"}


@dataclass(slots=True)
class HostArray:
    """All that an input says: its elements, which of them count unless all do, and its axes' labels."""

    values: Values
    valid: Valid = None
    labels: Labels = ()


def unless_all(valid: Any) -> Valid:
    return None if valid is None or valid.all() else np.asarray(valid)


def as_labels(values: Values, valid: NDArray[np.bool_]) -> Values:
    """Integers, with -1 for each that is not valid. One past int64 stays too large to be a label."""
    signed = np.minimum(values, 2**63 - 1) if values.dtype == np.uint64 else values
    return np.where(valid, signed.astype(np.int64), -1)


def refuse_type(dtype: np.dtype[Any], whose: str = "") -> _core.DTypeError:
    what = f"{_KINDS[dtype.kind]} ({dtype})" if dtype.kind in _KINDS else dtype
    return _core.DTypeError(
        f"the elements{whose} are {what}; onefold takes bool, integers and real floats of 16 to 64 bits"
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
        raise refuse_type(values.dtype)
    return array


def values_in(array: _core.Array) -> Values:
    """A read-only view of any library's array on the host."""
    values = np.asarray(array)
    return values.view(numpy_type("bfloat16")) if array.dtype == "bfloat16" else values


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
