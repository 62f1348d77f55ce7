"""From lists, buffers, masked arrays, columns and tables to NumPy's arrays, with all that they know.

Each is recognised by its class: a table or a labelled array also answers to its labels as attributes, and one
of those may be called "mask" or "columns".
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from onefold import _arrow, _host
from onefold._host import HostArray, Values
from onefold._labels import AxisLabels, of_dimensions, require_aligned
from onefold._libraries import Torch, library_of
from onefold._stacking import integer_type, refuse_rounding, side_by_side, stack

_LISTS = (list, tuple, deque)
_NUMBERS = frozenset([bool, int, float])
_MOST_AXES = 64  # NumPy's


def _item_types(items: Sequence[Any]) -> set[type]:
    """Of all that nested lists hold, but the lists."""
    found: set[type] = set()
    for _ in range(_MOST_AXES):
        kinds = set(map(type, items))
        lists = {kind for kind in kinds - _NUMBERS if issubclass(kind, _LISTS)}
        found |= kinds - lists
        if not lists:
            return found
        items = list(chain.from_iterable(items if lists == kinds else (x for x in items if type(x) in lists)))
    raise ValueError(f"the lists are nested more than {_MOST_AXES} deep")


def _from_plain_items(items: Any, kinds: set[type]) -> Values:
    """NumPy gathers integers of mixed signs, or beside floats, as float64; larger ones as objects."""
    values = np.asarray(items)
    if values.dtype == object:
        for item in values.flat:
            if isinstance(item, int) and not -(2**63) <= item < 2**64:
                raise OverflowError(f"the integer {item} does not fit in 64 bits")
    if values.dtype != np.float64 or kinds <= {float}:
        return values
    has_large = (large := np.abs(values) >= 2.0**53).any()
    if not has_large and (float in kinds or not all(issubclass(kind, Integral) for kind in kinds)):
        return values
    given = np.asarray(items, dtype=object)
    if all(isinstance(item, Integral) for item in given.flat):
        whole = [int(item) for item in given.flat]
        return np.array(whole, integer_type(min(whole), max(whole))).reshape(values.shape)
    for item in given[large]:
        if isinstance(item, Integral) and int(item) != float(item):
            raise refuse_rounding(item)
    return values


@cache
def _is_plain(kind: type) -> bool:
    return kind in (np.ndarray, range, type(None)) or issubclass(kind, int | float | str | np.generic)


def _from_list(items: Sequence[Any]) -> HostArray:
    kinds = _item_types(items)
    if all(map(_is_plain, kinds)):
        return HostArray(_from_plain_items(items, kinds))
    parts = [read(item) for item in items]
    labelled = [part.labels for part in parts if part.labels]
    for labels in labelled[1:]:
        require_aligned(labelled[0], labels, "another item of its list")
    stacked = stack(parts, [f" of item {at}" for at in range(len(parts))])
    if labelled:
        stacked.labels = (AxisLabels(), *labelled[0])
    return stacked


def _from_number(x: Any) -> HostArray:
    return HostArray(_from_plain_items(x, {type(x)}))


def mask_of(x: object) -> Any:
    """Returns what is true where an element does not count, as in NumPy's masked arrays, or None."""
    has_one = hasattr(type(x), "mask") or "mask" in getattr(x, "__dict__", ())
    mask = getattr(x, "mask", None) if has_one else None
    return None if callable(mask) else mask


def _from_array(x: Any) -> HostArray:
    if x is np.ma.masked:
        return HostArray(np.array(False), np.array(False))  # in the type that promotes no other
    converted = np.asanyarray(x)  # which may be the first to show a mask, as for a variable in a file
    found = HostArray(np.asarray(converted))
    if found.values.dtype.kind in "OUS" or found.values.dtype.names:
        return found
    for mask in map(mask_of, [x] if converted is x else [x, converted]):
        if mask is None:
            continue
        flags = np.asarray(mask)
        if flags.dtype.kind not in "biu" or flags.shape not in ((), found.values.shape):
            raise TypeError(f"the mask of the {type(x).__name__} is not a flag for each of its elements")
        if flags.any():
            valid = np.broadcast_to(flags, found.values.shape) == 0
            found.valid = np.asarray(valid if found.valid is None else valid & found.valid)
    return found


def _from_tensor(x: Any) -> HostArray:
    return HostArray(_host.values_in(Torch(x).borrow(x)))


def _from_dimensions(x: Any) -> HostArray:
    """As xarray's, around an array of any kind."""
    found = read(x.data)
    return HostArray(found.values, found.valid, of_dimensions(x))


def _from_categories(coded: Any, whose: str) -> HostArray:
    categories, codes = _column_of(coded.categories, whose).values, np.asarray(coded.codes)
    values = categories[codes] if len(categories) else np.zeros(len(codes), bool)
    return HostArray(values, _host.unless_all(codes >= 0))


def _column_of(x: Any, whose: str) -> HostArray:
    stored, dtype = getattr(x, "array", x), x.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow.read(stored.__arrow_array__(), whose)
    if hasattr(dtype, "categories"):
        return _from_categories(stored, whose)
    if hasattr(dtype, "numpy_dtype") and dtype.numpy_dtype.kind in "biuf":
        values = x.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return HostArray(values, _host.unless_all(~np.asarray(x.isna())))
    return HostArray(np.asarray(x))


def _from_column(x: Any) -> HostArray:
    """As pandas's. Their own way to Arrow needs pyarrow, copies, and makes nulls of NaNs."""
    is_series = hasattr(type(x), "axes")
    whose = f" of column {x.name!r}" if is_series and x.name is not None else ""
    found = _column_of(x, whose)
    if found.values.dtype.kind in "OUSTMmc":
        raise _host.refuse_type(found.values.dtype, whose)
    if is_series:
        found.labels = (AxisLabels(index=x.index), *[AxisLabels()] * (found.values.ndim - 1))
    return found


def _from_frame(x: Any) -> HostArray:
    types = set(x.dtypes)
    if len(types) <= 1 and all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types):
        found = HostArray(np.asarray(x))
    else:
        found = side_by_side([_from_column(column) for _, column in x.items()], list(x.columns))
    found.labels = tuple(AxisLabels(index=index) for index in x.axes)
    return found


def _reader_for(x: Any) -> Callable[[Any], HostArray]:
    kind = type(x)
    if kind is HostArray:
        return lambda already_read: already_read
    if issubclass(kind, _LISTS):
        return _from_list
    if kind is float or issubclass(kind, int):
        return _from_number
    if library_of(x) is Torch:
        return _from_tensor
    if hasattr(kind, "isna"):
        return _from_frame if hasattr(kind, "columns") else _from_column
    if hasattr(kind, "dims") and hasattr(kind, "data"):
        return _from_dimensions
    return _arrow.read if _arrow.is_offered_by(kind) else _from_array


_READERS: dict[type, Callable[[Any], HostArray]] = {}


def _reader_of(x: Any) -> Callable[[Any], HostArray]:
    return _READERS.get(type(x)) or _READERS.setdefault(type(x), _reader_for(x))


def read(x: Any) -> HostArray:
    return _reader_of(x)(x)


def is_arrow(x: Any) -> bool:
    return _reader_of(x) is _arrow.read
