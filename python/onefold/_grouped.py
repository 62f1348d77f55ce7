"""Reductions by segment and by group."""

from typing import Any

import numpy as np

from onefold import _core, _host
from onefold._arguments import number_of, type_name
from onefold._description import Description
from onefold._libraries import Library
from onefold._operands import can_drop, start, take, take_beside, take_unmasked, without_masked

_INDICES = {"argmin": [0], "argmax": [0], "describe": [8, 9]}


def _op_name(op: Any) -> str:
    if not isinstance(op, str):
        raise TypeError(f"op is {op!r}; it must be a name such as 'sum'")
    return op.lower()


def _answer(op: str, results: list[Any], kept: _host.Values | None, library: Library) -> Any:
    """`kept` has the places in the caller's array of the elements that were reduced, unless all were."""
    if kept is not None:
        for field in _INDICES.get(op, []):
            places = _host.borrow(np.append(kept, -1)[_host.values_in(take(results[field])[0])])
            (results[field],) = _core.upload(start(op, library, places, None, None), places)
    return Description(*results) if op == "describe" else results[0]


def segment_reduce(
    x: Any,
    offsets: Any,
    op: str = "sum",
    *,
    skip_nan: bool = False,
    ddof: int = 0,
    dtype: Any = None,
    initial: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Reduce each segment `x[offsets[k]:offsets[k + 1]]` of a vector.

    `op` is "count", "sum", "mean", "var", "std", "norm", "min", "max", "argmin", "argmax" or "describe", and
    the other arguments are that function's. An index is a place in `x`, or -1 for an empty segment.

    >>> onefold.segment_reduce([1, 2, 3, 4], [0, 1, 1, 4])
    array([1, 0, 9])
    """
    op = _op_name(op)
    array, library, valid = take(x)
    keys = take_unmasked(array, library, offsets, "offsets")
    kept = None
    if valid is not None:
        offsets = _host.values_in(keys)
        masked = segment_reduce(~valid, offsets)  # which checks the offsets, before they are moved
        kept = np.flatnonzero(valid)
        array = _host.borrow(_host.values_in(array)[valid])
        keys = _host.borrow(np.searchsorted(kept, offsets))
    call = start("segment_reduce", library, array, device, threads)
    results = _core.reduce_by_keys(
        call, array, None, None, keys, False, None, op, type_name(dtype), bool(skip_nan), ddof, number_of(initial)
    )
    if valid is not None and op == "describe":
        results[1] += masked
    return _answer(op, results, kept, library)


def group_reduce(
    x: Any,
    labels: Any,
    op: str = "sum",
    groups: int | None = None,
    *,
    skip_nan: bool = False,
    ddof: int = 0,
    dtype: Any = None,
    initial: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Reduce the elements of each label from 0 to `groups` - 1, which by default is the largest label.

    `labels` has the shape of `x`. The other arguments are those of `segment_reduce`.

    >>> onefold.group_reduce([1.0, 5.0, 3.0], [0, 2, 0], "mean")
    array([ 2., nan,  5.])
    """
    op = _op_name(op)
    array, library, valid = take(x)
    keys, labelled = take_beside(array, library, labels, "labels")
    kept = masked = None
    if can_drop(array, keys, valid, labelled):
        if valid is not None:
            # A masked element's label still counts towards the groups.
            masked = group_reduce(~valid, _host.HostArray(_host.values_in(keys), labelled), "sum", groups)
            groups = len(masked)
        array, keys, both = without_masked(array, keys, valid, labelled)
        kept = np.flatnonzero(both)
    call = start("group_reduce", library, array, device, threads)
    results = _core.reduce_by_keys(
        call, array, None, None, keys, True, groups, op, type_name(dtype), bool(skip_nan), ddof, number_of(initial)
    )
    if masked is not None and op == "describe":
        results[1] += masked
    return _answer(op, results, kept, library)
