"""Reductions by segment, by label and by key, and adding by index."""

import operator
from functools import partial
from typing import Any, SupportsIndex

import numpy as np

from onefold import _core, _dask_groups, _host, _labels
from onefold._arguments import axes_of, floats_of, number_of, type_name
from onefold._description import Description
from onefold._keys import axis_labels_of, grouping_of
from onefold._lazy import is_lazy
from onefold._libraries import Library
from onefold._operands import (
    mask_for,
    refuse_masked,
    result_of,
    start,
    take,
    take_other,
    take_out,
    take_unmasked,
    take_where,
)
from onefold._tensors import operators_for
from onefold._weights import take_weights


def _axis_of(axis: SupportsIndex, array: _core.Array) -> int:
    if not isinstance(axis, SupportsIndex):
        raise TypeError(f"axis is {axis!r}; it must be one integer")
    (found,) = axes_of(axis, len(array.shape)) or ()
    return int(found)


def _take_labels(first: _core.Array, library: Library, given: Any, axis: int | None) -> _core.Array:
    """A masked or null label becomes -1."""
    labels, own, valid = take_other(first, library, given, "labels")
    if axis is None:
        _labels.require_aligned(library.labels(), own.labels(), "labels")
    else:
        _labels.require_paired(library.labels(), own.labels(), [(axis, 0)], "labels")
    if valid is None or "float" in labels.dtype:
        return labels
    return _host.borrow(_host.as_labels(_host.values_in(labels), valid))


def _labels_of_keys(
    first: _core.Array, library: Library, labels: Any, key_axes: tuple[_labels.Labels, ...], axis: int | None
) -> Any:
    """Checks that the keys go with the rows. Labels that were found on the host go to the input's device."""
    if axis is None:
        raise TypeError("group_by: axis is None; the keys lie along one axis")
    for own in key_axes:
        _labels.require_paired(library.labels(), own, [(axis, 0)], "the keys")
    if labels.shape[0] != first.shape[axis]:
        raise ValueError(
            f"group_by: there are {labels.shape[0]} keys, and axis {axis} has {first.shape[axis]} rows"
        )
    if first.gpu < 0 or not isinstance(labels, np.ndarray):
        return labels
    return _core.upload(_core.Call("group_by", library, first, None, None, None), _host.borrow(labels))[0]


def _integers(given: Any) -> Any:
    """NumPy would take an empty list for floats."""
    return np.empty(0, np.int64) if isinstance(given, list | tuple) and not given else given


def _reduce_by_keys(
    name: str,
    x: Any,
    keys: Any,
    op: Any,
    groups: int | None,
    axis: SupportsIndex | None,
    key_axes: tuple[_labels.Labels, ...],
    /,
    *,
    weights: Any = None,
    where: Any = None,
    q: Any = None,
    method: str | None = None,
    skip_nan: bool = False,
    ddof: int = 0,
    dtype: Any = None,
    initial: Any = None,
    device: Any = None,
    threads: int | None = None,
    **others: Any,
) -> Any:
    if others:
        raise TypeError(f"{name}() got an unexpected keyword argument {next(iter(others))!r}")
    if not isinstance(op, str):
        raise TypeError(f"op is {op!r}; it must be a name such as 'sum'")
    op, are_labels = op.lower(), name != "segment_reduce"
    selects = op in ("median", "quantile")
    if (q is None) == (op == "quantile"):
        raise ValueError(
            f"{name}: q goes with the op 'quantile', which needs it; op is {op!r} and q is {q!r}"
        )
    if initial is not None or ddof if selects else method is not None:
        raise ValueError(f"{name}: {op} takes no {'initial or ddof' if selects else 'method'}")
    if (
        (operators := operators_for(x, weights, keys, where))
        and device is threads is initial is None
        and not any(key_axes)
    ):
        result = operators.reduce_by_keys(
            name, x, keys, op, groups, axis, where, skip_nan, dtype, ddof, weights
        )
        if result is not None:
            return result
    if are_labels and not selects and is_lazy(x):
        beside = {"weights": weights, "where": where, "device": device}
        options = {"skip_nan": skip_nan, "ddof": ddof, "dtype": dtype, "initial": initial, "threads": threads}
        in_memory = partial(_reduce_by_keys, name)
        return _dask_groups.reduce(in_memory, name, x, keys, op, groups, axis, key_axes, options, **beside)
    array, library, valid = take(x)
    along = None if axis is None else _axis_of(axis, array)
    if key_axes:
        keys = _labels_of_keys(array, library, keys, key_axes, along)
    if are_labels:
        keys = _take_labels(array, library, _integers(keys), along)
    else:
        keys = take_unmasked(array, library, keys, "offsets")
    if weights is not None:
        weights, valid = take_weights(
            name, array, library, valid, weights, None if along is None else (along,)
        )
    admitted = take_where(array, library, where)
    mask, dtype = mask_for(valid, admitted), type_name(dtype)
    call = start(name, library, array, device, threads)
    by = keys, are_labels, groups, along
    if selects:
        wanted = floats_of(0.5 if q is None else q, "q")
        method = method or ("linear" if weights is None else "inverted_cdf")
        flat = wanted.ravel().tolist()
        return _core.select_by_keys(
            call, array, weights, mask, *by, flat, wanted.shape, method, dtype, bool(skip_nan)
        )[0]
    results = _core.reduce_by_keys(
        call, array, weights, mask, *by, op, dtype, bool(skip_nan), ddof, number_of(initial)
    )
    if op != "describe":
        return results[0]
    if valid is not None:
        masked = _host.borrow(~valid)
        results[1] += _core.reduce_by_keys(call, masked, None, admitted, *by, "sum", None, False, 0, None)[0]
    return Description(*results)


def group_reduce(
    x: Any,
    labels: Any,
    op: str = "sum",
    groups: int | None = None,
    *,
    axis: SupportsIndex | None = None,
    **options: Any,
) -> Any:
    """Reduce the elements of each label from 0 to `groups` - 1, which by default is the largest label.

    `labels` has the shape of `x`; or, with `axis`, it is a vector along that axis, whose place in the result
    the groups take. A label that is -1, masked or null is no group.

    `op` is "count", "sum", "mean", "var", "std", "skew", "kurtosis", "norm", "min", "max", "ptp", "argmin",
    "argmax", "count_nonzero", "any", "all", "describe", "median" or "quantile"; "norm1" and "norm_inf" are
    the other norms. The options are that function's: `weights`, `where`, `q`, `method`, `skip_nan`, `ddof`,
    `dtype`, `initial`, `device` and `threads`. An index is a place in `x` or along the axis, or -1 for an
    empty group.

    >>> onefold.group_reduce([1.0, 5.0, 3.0], [0, 2, 0], "mean", weights=[3, 1, 1])
    array([1.5, nan, 5. ])
    >>> onefold.group_reduce([[1, 2], [3, 4], [5, 6]], [0, -1, 0], "median", axis=0)
    array([[3., 4.]])
    """
    return _reduce_by_keys("group_reduce", x, labels, op, groups, axis, (), **options)


def segment_reduce(x: Any, offsets: Any, op: str = "sum", *, axis: SupportsIndex = 0, **options: Any) -> Any:
    """Reduce each segment `offsets[k]:offsets[k + 1]` along an axis. See `group_reduce` for the rest.

    >>> onefold.segment_reduce([1, 2, 3, 4], [0, 1, 1, 4])
    array([1, 0, 9])
    """
    return _reduce_by_keys("segment_reduce", x, offsets, op, None, axis, (), **options)


def group_by(
    x: Any, keys: Any, op: str = "sum", *, axis: SupportsIndex = 0, **options: Any
) -> tuple[Any, Any]:
    """Return the keys that occur, sorted, and the reduction of each one's rows along an axis.

    `keys` is a vector of numbers, on either device; or, on the host, of strings, dates, categories or other
    objects that have an order. A tuple is several such vectors on the host, and gives a tuple. A row whose
    key is NaN, NaT, None, masked or null is in no group. See `group_reduce` for the rest.

    >>> onefold.group_by([1.0, 5.0, 3.0], [20240131, 7, 20240131], "mean")
    (array([       7, 20240131]), array([5., 2.]))
    >>> onefold.group_by([1, 2, 4], (["b", "a", "b"], [0.5, 0.5, 0.5]))
    ((array(['a', 'b'], dtype='<U1'), array([0.5, 0.5])), array([2, 5]))
    """
    found = grouping_of(keys, options.get("threads"))
    key_axes = tuple(map(axis_labels_of, keys if isinstance(keys, tuple) else [keys]))
    return found.keys, _reduce_by_keys(
        "group_by", x, found.labels, op, found.groups, axis, key_axes, **options
    )


def index_add(
    target: Any,
    index: Any,
    source: Any,
    *,
    axis: SupportsIndex = 0,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return `target`, with row k of `source` along an axis added to its row `index[k]`.

    Each element is the exact total, rounded once to the target's type. `source` may be one number for all,
    and `out` the target itself.

    >>> onefold.index_add(np.array([1.0, 0.0]), [0, 1, 0], [1e100, 7.0, -1e100])
    array([1., 7.])
    """
    if (operators := operators_for(target, source, index)) and device is threads is out is None:
        return operators.index_add(target, index, source, axis)
    array, library, valid = take(target)
    refuse_masked(valid, "the target")
    rows = take_unmasked(array, library, _integers(index), "the index")
    added, _, valid = take_other(array, library, source, "the source", array.dtype)
    refuse_masked(valid, "the source")
    result, owner = take_out(array, library, out)
    call = start("index_add", library, array, device, threads, result)
    results = _core.index_add(call, array, rows, added, _axis_of(axis, array))
    return result_of(results, out, owner)


def bincount(
    x: Any, weights: Any = None, minlength: int = 0, *, device: Any = None, threads: int | None = None
) -> Any:
    """Return how often each integer from 0 to the largest occurs, or the exact sum of its weights as float64.

    A captured graph cannot wait for the largest, so there `minlength` is the length.

    >>> onefold.bincount([0, 2, 2], minlength=4)
    array([1, 0, 2, 0])
    >>> onefold.bincount([1, 1, 1], [1e100, 1.0, -1e100])
    array([0., 1.])
    """
    labels, library, valid = take(_integers(x))
    refuse_masked(valid, "the input")
    if weights is not None:
        weights = take_unmasked(labels, library, weights, "weights", library)
    return _core.bincount(
        start("bincount", library, labels, device, threads), labels, weights, operator.index(minlength)
    )[0]
