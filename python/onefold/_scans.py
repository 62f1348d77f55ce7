"""Prefix sums and rolling statistics."""

from collections.abc import Callable
from typing import Any, SupportsIndex

from numpy.lib.array_utils import normalize_axis_index

from onefold import _core
from onefold._arguments import axes_of, type_name
from onefold._libraries import Library
from onefold._operands import mask_for, result_of, start, take, take_out, take_unmasked, take_where
from onefold._tensors import operators_for

# Takes the call, the input, its library and the mask.
_Scan = Callable[[_core.Call, _core.Array, Library, _core.Array | None], list[Any]]


def _run(name: str, scan: _Scan, x: Any, where: Any, out: Any, device: Any, threads: int | None) -> Any:
    array, library, valid = take(x)
    mask = mask_for(valid, take_where(array, library, where))
    target, owner = take_out(array, library, out)
    results = scan(start(name, library, array, device, threads, target), array, library, mask)
    return result_of(results, out, owner)


def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    offsets: Any = None,
    exclusive: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the prefix sums: element k is `sum` of the first k + 1, or with `exclusive` of the first k.

    With no `axis` the input is flattened. With `offsets` the sum starts again at each, along axis 0 by
    default. `dtype` may be float64, and `out` may be `x` itself. What is masked or skipped adds nothing. An
    integer never wraps.

    >>> onefold.cumsum([1e16, 1.0, 1.0, -1e16])[-1]
    np.float64(2.0)
    >>> onefold.cumsum([1, 2, 3, 4], offsets=[0, 2, 4], exclusive=True)
    array([0, 1, 0, 3])
    """
    if (operators := operators_for(x, offsets, where)) and device is threads is out is None:
        return operators.cumsum(x, axis, dtype, offsets, exclusive, where, skip_nan)

    def scan(call: _core.Call, array: _core.Array, library: Library, mask: _core.Array | None) -> list[Any]:
        bounds = None if offsets is None else take_unmasked(array, library, offsets, "offsets")
        axes = axes_of(axis, len(array.shape))
        return _core.cumsum(
            call, array, mask, axes, bounds, bool(exclusive), type_name(dtype), bool(skip_nan)
        )

    return _run("cumsum", scan, x, where, out, device, threads)


def rolling(
    x: Any,
    window: int,
    op: str = "mean",
    *,
    axis: int = -1,
    min_count: int | None = None,
    center: bool = False,
    ddof: int = 0,
    where: Any = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the "sum", "mean", "var", "std", "min" or "max" of the `window` elements that end at each place.

    With `center` a window ends (window - 1) // 2 places later. The result is NaN where fewer than `min_count`
    are present, by default `window`; what is masked or skipped is not. It has a mean's type, or float64 if
    that is `dtype`.

    >>> onefold.rolling([1e17, 1, 2, 4], 2)[2:]
    array([1.5, 3. ])
    >>> onefold.rolling([3, 1, 2], 2, "max", min_count=1)
    array([3., 3., 2.])
    """
    if not isinstance(axis, SupportsIndex):
        raise TypeError(f"axis is {axis!r}; it must be an integer")
    if not isinstance(op, str):
        raise TypeError(f"op is {op!r}; it must be a name such as 'mean'")

    def scan(call: _core.Call, array: _core.Array, _: Library, mask: _core.Array | None) -> list[Any]:
        along, name = normalize_axis_index(axis, len(array.shape)), type_name(dtype)
        return _core.rolling(
            call, array, mask, op, window, along, min_count, bool(center), name, bool(skip_nan), ddof
        )

    return _run("rolling", scan, x, where, out, device, threads)
