"""From the keys of `group_by`, of any type and library, to labels."""

from typing import Any, NamedTuple

import numpy as np

from onefold import _core, _host
from onefold._labels import AxisLabels, Labels, of_dimensions
from onefold._libraries import NUMPY, Dask, library_of
from onefold._operands import mask_for, start, take
from onefold._readers import mask_of


class Grouping(NamedTuple):
    keys: Any  # those that occur, sorted; for several keys, a tuple with an array for each
    labels: Any  # the place of each row's key among them, or -1 if it is missing
    groups: int


def _of_numbers(keys: Any, threads: int | None) -> Grouping:
    array, library, valid = take(keys)
    call = start("group_by", library, array, None, threads)
    labels, distinct = _core.label_numbers(call, array, mask_for(valid, None))
    return Grouping(distinct, labels, distinct.shape[0])


def _of_codes(codes: _host.Values, names: _host.Values, threads: int | None) -> Grouping:
    """A code is a place in `names`, or is negative."""
    used, labels, groups = _of_numbers(_host.HostArray(codes, _host.unless_all(codes >= 0)), threads)
    return Grouping(names[used], labels, groups)


def _of_factors(codes: _host.Values, names: Any, threads: int | None) -> Grouping:
    """As pandas gives them, without making an object for each row. A code is a place, or -1."""
    found = _of_one(np.asarray(names), threads)
    return found._replace(labels=np.append(found.labels, np.int32(-1))[codes])


def _of_times(keys: _host.Values, threads: int | None) -> Grouping:
    ticks = _host.HostArray(keys.astype(np.int64), _host.unless_all(~np.isnat(keys)))
    distinct, labels, groups = _of_numbers(ticks, threads)
    return Grouping(distinct.astype(keys.dtype), labels, groups)


def _of_texts(keys: _host.Values, threads: int | None) -> Grouping:
    """In big-endian order, the bytes of code points sort as those do."""
    texts = np.ascontiguousarray(keys, keys.dtype.newbyteorder(">"))
    rows = _host.borrow(texts.view(np.uint8).reshape(len(keys), texts.itemsize))
    labels, places = _core.label_rows(start("group_by", NUMPY, rows, None, threads), rows)
    return Grouping(keys[places], labels, len(places))


def _is_missing(key: Any) -> bool:
    """None, and what is not equal to itself: NaN, NaT and pandas's NA, which has no truth."""
    try:
        return key is None or bool(key != key)
    except TypeError:
        return True


def _of_objects(keys: _host.Values) -> Grouping:
    """Only Python can compare its objects."""
    items = keys.tolist()
    try:
        numbers = dict.fromkeys(items, -1)
        distinct = sorted(key for key in numbers if not _is_missing(key))
    except TypeError as error:
        raise TypeError(f"group_by: the keys must be hashable and have an order; {error}") from None
    numbers.update(zip(distinct, range(len(distinct)), strict=True))
    labels = np.fromiter(map(numbers.__getitem__, items), np.int32, len(items))
    return Grouping(np.fromiter(distinct, object, len(distinct)), labels, len(distinct))


def _of_one(keys: Any, threads: int | None) -> Grouping:
    if library_of(keys) is Dask:
        keys = keys.compute()  # which keys occur decides the result's shape
    if library_of(keys) is not None:
        return _of_numbers(keys, threads)
    is_pandas = hasattr(type(keys), "factorize")
    if is_pandas and hasattr(keys.dtype, "categories"):
        coded = getattr(keys, "array", keys)
        return _of_codes(np.asarray(coded.codes), np.asarray(coded.categories), threads)
    if is_pandas and keys.dtype.kind in "OMU":
        codes, names = keys.factorize()
        return _of_factors(codes, names, threads)
    try:
        return _of_numbers(keys, threads)
    except _core.DTypeError:
        if hasattr(getattr(keys, "type", None), "index_type"):
            keys = keys.cast(keys.type.value_type)  # NumPy would give a dictionary's nulls a key
        values = np.asarray(keys)
        if values.dtype.kind not in "MmUSOT":
            raise
    if values.ndim != 1:
        raise ValueError(f"group_by: the keys have shape {values.shape}; give one vector, or a tuple of them")
    if values.dtype.kind in "US" and isinstance(keys, list) and values.tolist() != keys:
        values = np.array(keys, object)  # NumPy has made text of a NaN or of bytes, or dropped a last NUL
    if np.any(masked := mask_of(keys)):
        found = _of_one(values[~masked], threads)
        labels = np.full(len(values), -1, np.int32)
        labels[~masked] = found.labels
        return found._replace(labels=labels)
    if values.dtype.kind in "Mm":
        return _of_times(values, threads)
    return _of_texts(values, threads) if values.dtype.kind in "US" else _of_objects(values)


def grouping_of(keys: Any, threads: int | None = None) -> Grouping:
    """A tuple is several keys for each row, of which the first sorts first."""
    if not isinstance(keys, tuple):
        return _of_one(keys, threads)
    if not keys:
        raise ValueError("group_by: the tuple of keys is empty")
    each = [_of_one(one, threads) for one in keys]
    if len(each) == 1:
        return each[0]._replace(keys=(each[0].keys,))
    labels = each[0].labels
    for other in each[1:]:
        first, second = take(labels)[0], take(other.labels)[0]
        labels, places = _core.label_both(
            _core.Call("group_by", NUMPY, None, None, threads, None), first, second
        )
    return Grouping(tuple(one.keys[one.labels[places]] for one in each), labels, len(places))


def axis_labels_of(keys: Any) -> Labels:
    """The index or the dimension of a pandas or xarray column, whatever its type."""
    kind = type(keys)
    if hasattr(kind, "isna") and hasattr(kind, "axes"):
        return (AxisLabels(index=keys.index),)
    if hasattr(kind, "dims") and hasattr(kind, "indexes"):
        return of_dimensions(keys)
    return ()
