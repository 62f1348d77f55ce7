"""A call's arrays: the first, which decides the library and the device, those beside it, and `out`."""

from typing import Any

import numpy as np

from onefold import _core, _host
from onefold._arguments import gpu_number
from onefold._libraries import NUMPY, Library, library_of

Operand = tuple[_core.Array, Library, _host.Valid]

_UNTYPED = (list, tuple, range, bool, int, float)


def take(x: Any) -> Operand:
    """Returns the array, its library, and which elements count unless all do."""
    if type(x) is np.ndarray and (array := _core.from_buffer(x, False)) is not None:
        return array, NUMPY, None
    kind = library_of(x)
    if kind is None:
        values, valid = _host.values_of(x)
        return _host.borrow(values), NUMPY, valid
    library = kind(x)
    return library.borrow(x), library, None


def in_type_of(y: Any, dtype: str) -> Any:
    """A list has no type of its own, so it takes `dtype` where that changes no number."""
    if type(y) not in _UNTYPED:
        return y
    converted = _host.exactly_as(_host.values_of(y)[0], dtype)
    return y if converted is None else converted


def first_of_two(x: Any, y: Any) -> Any:
    """A list takes the type of the array after it too. Of two lists, floats decide."""
    if type(x) not in _UNTYPED or y is None:
        return x
    dtype = take(y)[0].dtype
    return x if type(y) in _UNTYPED and dtype != "float64" else in_type_of(x, dtype)


def take_beside(
    first: _core.Array, library: Library, y: Any, role: str, *, dtype: str | None = None
) -> tuple[_core.Array, _host.Valid]:
    """A list goes to the first array's device, and in the type `dtype` if it can."""
    is_list = type(y) in _UNTYPED
    array, own, valid = take(in_type_of(y, dtype) if dtype else y)
    if first.gpu < 0 or not (is_list or array.gpu >= 0):
        return array, valid
    if is_list:
        (y,) = _core.upload(_core.Call(role, library, first, None, None, None), array)
        return library.borrow(y), None
    _require_one_library(library, own, role)
    return library.borrow(y), None


def _require_one_library(library: Library, other: Library, role: str) -> None:
    if type(other) is not type(library):
        raise TypeError(
            f"the input and {role} are GPU arrays of different libraries, whose streams are not ordered; "
            "convert one with from_dlpack()"
        )


def take_unmasked(
    first: _core.Array, library: Library, y: Any, role: str, dtype: str | None = None
) -> _core.Array:
    array, valid = take_beside(first, library, y, role, dtype=dtype)
    refuse_masked(valid, role)
    return array


def refuse_masked(valid: _host.Valid, role: str) -> None:
    if valid is not None:
        raise ValueError(
            f"{role} has masked or null elements, which this call cannot leave out; drop or fill them"
        )


def require_one_type(name: str, first: str, second: str) -> None:
    if first != second:
        raise _core.DTypeError(
            f"{name}: the types are {first} and {second}; convert one, as they must be the same"
        )


def take_mask(first: _core.Array, library: Library, valid: _host.Valid, where: Any) -> _core.Array | None:
    """Returns which elements count: those that are valid, and that `where` admits."""
    if where is None or where is True:
        return None if valid is None else _host.borrow(valid)
    mask, known = take_beside(first, library, where, "where")
    if mask.dtype != "bool":
        raise _core.DTypeError(f"where is of {mask.dtype}; it must be of bool")
    if mask.gpu >= 0 or (valid is None and known is None):
        return mask
    admitted = _host.values_of(where)[0]
    if known is not None:
        admitted = admitted & known
    if valid is not None:
        admitted = np.broadcast_to(admitted, valid.shape) & valid
    return _host.borrow(np.asarray(admitted))


def can_drop(first: _core.Array, second: _core.Array, *masks: _host.Valid) -> bool:
    """Whether there are masked elements, in arrays that `_core` would not refuse anyway."""
    return any(mask is not None for mask in masks) and first.shape == second.shape and first.gpu == second.gpu


def without_masked(x: Any, y: Any, *masks: _host.Valid) -> tuple[_core.Array, _core.Array, _host.Values]:
    """Of two host arrays of one shape, returns copies of the elements that count in both, and a mask."""
    valid = np.logical_and.reduce([mask for mask in masks if mask is not None])
    first, second = (_host.borrow(_host.values_of(each)[0][valid]) for each in (x, y))
    return first, second, valid


def take_out(first: _core.Array, library: Library, out: Any) -> tuple[_core.Array, Library]:
    kind = library_of(out)
    if kind is not None:
        own = kind(out)
        array = own.borrow_out(out)
        if first.gpu >= 0 and array.gpu >= 0:
            _require_one_library(library, own, "out")
        return array, own
    if not isinstance(out, np.ndarray) or isinstance(out, np.ma.MaskedArray):
        raise TypeError(f"out is a {type(out).__name__}; it must be a plain array")
    in_place = _host.borrow_in_place(out)
    if in_place is None:
        raise _core.DTypeError(
            f"out is of {out.dtype.str}; it must be aligned, native and of the result's type"
        )
    return in_place, NUMPY


def start(
    name: str,
    library: Library,
    first: _core.Array,
    device: Any,
    threads: int | None,
    out: _core.Array | None = None,
) -> _core.Call:
    return _core.Call(
        name, library, first, None if device is None else gpu_number(device, first), threads, out
    )
