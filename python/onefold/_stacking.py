"""One array from the columns of a table or the items of a list, with their masks and no number changed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onefold import _host
from onefold._host import HostArray, Values


def integer_type(least: int, greatest: int) -> np.dtype[Any]:
    """For signed and unsigned integers together, of which NumPy would make floats."""
    if least < 0 and greatest >= 2**63:
        raise ValueError(f"no integer type holds both {least} and {greatest}")
    return np.dtype(np.int64 if greatest < 2**63 else np.uint64)


def refuse_rounding(integer: Any, whose: str = "") -> ValueError:
    return ValueError(
        f"the numbers have only float64 in common, which cannot hold the integer {integer}{whose}"
    )


def _present(part: HostArray) -> Values:
    return part.values if part.valid is None else part.values[part.valid]


def _common_type(parts: Sequence[HostArray], whose: Sequence[str]) -> np.dtype[Any]:
    types = {part.values.dtype for part in parts}
    if refused := {each for each in types if each.name not in _host.TYPES}:
        at = next(k for k, part in enumerate(parts) if part.values.dtype in refused)
        raise _host.refuse_type(parts[at].values.dtype, whose[at])
    common = np.result_type(*types)
    if common != np.float64:
        return common
    if all(each.kind in "biu" for each in types):
        ends = [int(end(_present(part), initial=0)) for part in parts for end in (np.min, np.max)]
        return integer_type(min(ends), max(ends))
    for part, owner in zip(parts, whose, strict=True):
        if part.values.dtype.kind in "iu" and part.values.itemsize == 8:
            integers = _present(part)
            floats = integers.astype(common)
            with np.errstate(invalid="ignore"):
                lost = (floats.astype(integers.dtype) != integers) | (
                    floats == np.iinfo(integers.dtype).max + 1.0
                )
            if lost.any():
                raise refuse_rounding(integers[lost][0], owner)
    return common


def stack(parts: Sequence[HostArray], whose: Sequence[str]) -> HostArray:
    """Along a new first axis, in C order. `whose` has the words for each part in a refusal."""
    shape = parts[0].values.shape
    values = np.empty((len(parts), *shape), _common_type(parts, whose))
    valid = None if all(part.valid is None for part in parts) else np.ones(values.shape, bool)
    for at, part in enumerate(parts):
        if part.values.shape != shape:
            raise ValueError(f"the shape{whose[at]} is {part.values.shape}, and that{whose[0]} is {shape}")
        values[at] = part.values
        if valid is not None and part.valid is not None:
            valid[at] = part.valid
    return HostArray(values, valid)


def side_by_side(columns: Sequence[HostArray], names: Sequence[Any]) -> HostArray:
    """A table as an array of shape (rows, columns)."""
    table = stack(columns, [f" of column {name!r}" for name in names])
    return HostArray(table.values.swapaxes(0, 1), None if table.valid is None else table.valid.swapaxes(0, 1))
