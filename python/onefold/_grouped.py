"""Reductions by segment and by group."""

from typing import Any

from onefold import _core, _engine, _host
from onefold._arguments import number_of, type_name
from onefold._description import Description
from onefold._operands import both, mask_for, start, take, take_beside, take_unmasked
from onefold._weights import take_weights


def _group_count(labels: _core.Array, labelled: _host.Values) -> int:
    """What lies under a masked label is not one."""
    if "float" in labels.dtype or not labelled.any():
        return 0
    (largest,) = _engine.reduce("max", _host.values_in(labels), None, False, labelled, False, None, None)
    return max(int(largest) + 1, 0)


def _reduce_by_keys(
    name: str,
    x: Any,
    keys: Any,
    op: Any,
    groups: int | None,
    weights: Any,
    skip_nan: bool,
    ddof: int,
    dtype: Any,
    initial: Any,
    device: Any,
    threads: int | None,
) -> Any:
    if not isinstance(op, str):
        raise TypeError(f"op is {op!r}; it must be a name such as 'sum'")
    op, are_labels = op.lower(), name == "group_reduce"
    array, library, valid = take(x)
    if are_labels:
        keys, labelled = take_beside(array, library, keys, "labels")
    else:
        keys, labelled = take_unmasked(array, library, keys, "offsets"), None
    if labelled is not None and groups is None:
        groups = _group_count(keys, labelled)
    if weights is not None:
        weights, valid = take_weights(name, array, library, valid, weights, None)
    # `_core` refuses labels of another shape.
    mask = mask_for(
        both(valid, labelled) if labelled is not None and keys.shape == array.shape else valid, None
    )
    call = start(name, library, array, device, threads)
    dtype, initial = type_name(dtype), number_of(initial)
    results = _core.reduce_by_keys(
        call, array, weights, mask, keys, are_labels, groups, op, dtype, bool(skip_nan), ddof, initial
    )
    if op != "describe":
        return results[0]
    if valid is not None:
        masked, mask = _host.borrow(~valid), mask_for(labelled, None)
        results[1] += _core.reduce_by_keys(
            call, masked, None, mask, keys, are_labels, groups, "sum", None, False, 0, None
        )[0]
    return Description(*results)


def segment_reduce(
    x: Any,
    offsets: Any,
    op: str = "sum",
    *,
    weights: Any = None,
    skip_nan: bool = False,
    ddof: int = 0,
    dtype: Any = None,
    initial: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Reduce each segment `x[offsets[k]:offsets[k + 1]]` of a vector.

    `op` is "count", "sum", "mean", "var", "std", "skew", "kurtosis", "norm", "min", "max", "ptp", "argmin",
    "argmax", "count_nonzero", "any", "all" or "describe", and the other arguments are that function's;
    "norm1" and "norm_inf" are the other norms. An index is a place in `x`, or -1 for an empty segment.

    >>> onefold.segment_reduce([1, 2, 3, 4], [0, 1, 1, 4])
    array([1, 0, 9])
    """
    return _reduce_by_keys(
        "segment_reduce", x, offsets, op, None, weights, skip_nan, ddof, dtype, initial, device, threads
    )


def group_reduce(
    x: Any,
    labels: Any,
    op: str = "sum",
    groups: int | None = None,
    *,
    weights: Any = None,
    skip_nan: bool = False,
    ddof: int = 0,
    dtype: Any = None,
    initial: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Reduce the elements of each label from 0 to `groups` - 1, which by default is the largest label.

    `labels` has the shape of `x`. The other arguments are those of `segment_reduce`.

    >>> onefold.group_reduce([1.0, 5.0, 3.0], [0, 2, 0], "mean", weights=[3, 1, 1])
    array([1.5, nan, 5. ])
    """
    return _reduce_by_keys(
        "group_reduce", x, labels, op, groups, weights, skip_nan, ddof, dtype, initial, device, threads
    )
