"""Dimension names and indexes. Arrays meet by position, so those whose labels say otherwise are refused."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple


class AxisLabels(NamedTuple):
    name: Hashable = None
    index: Any = None  # a label for each place: an index, or a list of the columns' names


Labels = tuple[AxisLabels, ...]  # for each axis, or empty


def of_dimensions(x: Any) -> Labels:
    """As xarray has them."""
    indexes = x.indexes if hasattr(type(x), "indexes") else {}
    return tuple(AxisLabels(name, indexes.get(name)) for name in x.dims)


def _same(one: Any, other: Any) -> bool:
    if hasattr(one, "equals") and hasattr(other, "equals"):
        return bool(one.equals(other))
    return list(one) == list(other)


def _names(labels: Labels) -> tuple[Hashable, ...]:
    return tuple(axis.name for axis in labels)


def require_paired(own: Labels, other: Labels, pairs: Iterable[tuple[int, int]], role: str) -> None:
    """Each pair is an axis of the input, and the axis of the other array that meets it."""
    for axis, other_axis in pairs if own and other else ():
        mine, theirs = own[axis], other[other_axis]
        if mine.name is not None and theirs.name is not None and mine.name != theirs.name:
            raise ValueError(
                f"the input has the dimensions {_names(own)} and {role} {_names(other)}, "
                f"so {mine.name!r} would meet {theirs.name!r}; transpose or broadcast one"
            )
        if mine.index is not None and theirs.index is not None and not _same(mine.index, theirs.index):
            along = f"axis {axis}" if mine.name is None else repr(mine.name)
            raise ValueError(
                f"the input and {role} have different indexes along {along}; "
                "align them, or pass plain arrays to match by position"
            )


def require_aligned(own: Labels, other: Labels, role: str) -> None:
    """For an array whose elements go with the input's, and whose last axes meet the input's last."""
    require_paired(own, other, zip(range(len(own))[::-1], range(len(other))[::-1], strict=False), role)
    if len(own) == 2 and len(other) == 1 and (own[0].name is None or other[0].name is None):
        rows, given = own[0].index, other[0].index
        if rows is not None and given is not None and _same(rows, given):
            raise ValueError(
                f"the index of {role} is that of the input's rows, but one axis meets its columns; "
                "pass an array of shape (rows, 1) or (1, columns)"
            )


def of_points(labels: Labels) -> Labels:
    """Leaves out the axis of the coordinates, if there is one."""
    return labels[:-1] or labels


def _moved(own: Any, other: Any) -> list[Any]:
    """Returns the labels that both have, in different places."""
    shared = set(own) & set(other) - {None}
    return [a if a in shared else b for a, b in zip(own, other, strict=False) if a != b and {a, b} & shared]


def require_same_coordinates(own: Labels, other: Labels) -> None:
    """For two sets of points. Their labels may differ, as x1 and x2 do, but none may be in two places."""
    if len(own) < 2 or len(other) < 2:
        return
    if _moved(_names(own)[::-1], _names(other)[::-1]):
        raise ValueError(f"the inputs have the dimensions {_names(own)} and {_names(other)}; transpose one")
    columns = own[-1].index, other[-1].index
    if all(each is not None for each in columns) and (moved := _moved(*columns)):
        raise ValueError(
            f"the inputs have the column {moved[0]!r} in different places; put them in one order"
        )
