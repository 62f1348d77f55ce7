"""Reductions of Dask arrays by label: each block gives exact states for the groups that it has."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import numpy as np

from onefold import _dask, _labels
from onefold._arguments import axes_of, number_of, type_name
from onefold._description import Description
from onefold._lazy import Operands, is_lazy, laid_along, unwrapped


def _count_of(in_memory: Callable[..., Any], labels: Any, groups: int | None) -> int:
    """Labels in memory are checked here, and lazy ones with their blocks."""
    if not is_lazy(labels):
        return len(in_memory(labels, labels, "count", groups, None, ()))
    if groups is not None:
        return len(in_memory(np.zeros(0), np.zeros(0, int), "count", groups, None, ()))
    found = Description(*_dask.reduce("describe", labels, None, False, None, False, None, None))
    return max(int(found.max) + 1, 0) if found.count else 0


def reduce(
    in_memory: Callable[..., Any],
    name: str,
    x: Any,
    labels: Any,
    op: str,
    groups: int | None,
    axis: Any,
    key_axes: tuple[_labels.Labels, ...],
    options: dict[str, Any],
    *,
    weights: Any,
    where: Any,
    device: Any,
) -> Any:
    """`in_memory` is the function that called this. It checks the call, and shows the results' types."""
    operands = Operands(name, x)
    keys, own = unwrapped(name, labels)
    shape = operands.x.shape
    along = axes_of(axis, len(shape))
    axes = tuple(range(len(shape))) if along is None else along
    if keys.shape != (wanted := tuple(shape[each] for each in axes)):
        role = "keys" if key_axes else "labels"
        raise ValueError(f"{name}: the {role} have shape {keys.shape}, and must have {wanted}")
    if not shape:
        scalars = operands.x.compute(), keys.compute()
        return in_memory(*scalars, op, groups, axis, key_axes, weights=weights, where=where, **options)
    for each in (own, *key_axes):
        _labels.require_paired(operands.labels, each, zip(axes, range(len(axes)), strict=True), "the labels")
    operands.keys = laid_along(keys, axes, len(shape))
    operands.take_where(where)
    operands.take_weights(weights, along)

    sample, admitted, weight = operands.samples()
    some = np.zeros([sample.shape[each] for each in axes], keys.dtype)
    found = in_memory(sample, some, op, 1, axis, key_axes, weights=weight, where=admitted, **options)
    record = np.rec.fromarrays(astuple(found) if op == "describe" else [found]).dtype
    settled: dict[str, Any] = {
        **options,
        "skip_nan": bool(options["skip_nan"]),
        "dtype": type_name(options["dtype"]),
    }
    settled |= {"initial": number_of(options["initial"]), "groups": _count_of(in_memory, labels, groups)}
    job = _dask.Reduction(name, op, axes, False, shape, device=device, **settled)
    operands.join_thin_chunks(axes)
    records = job.by_states(operands, record)
    results = [records[field].squeeze(axes[1:]) for field in record.names or ()]
    return Description(*results) if op == "describe" else results[0]
