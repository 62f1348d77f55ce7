"""A call's arrays: the first, which decides the library and the device, those beside it, and `out`."""

from typing import Any

import numpy as np

from onefold import _core, _host, _labels
from onefold._arguments import gpu_number
from onefold._libraries import LIBRARIES, NUMPY, Labelled, Library, Shape, library_of
from onefold._readers import is_arrow, mask_of, read

Operand = tuple[_core.Array, Library, _host.Valid]

_UNTYPED = (list, tuple, range, bool, int, float)


def take(x: Any) -> Operand:
    """Returns the array, its library, and which elements count unless all do."""
    if type(x) is np.ndarray and (array := _core.from_buffer(x, False)) is not None:
        return array, NUMPY, None
    kind = LIBRARIES[type(x)]
    if kind is None:
        found = read(x)
        return _host.borrow(found.values), Labelled(found) if found.labels else NUMPY, found.valid
    library = kind(x)
    return library.borrow(x), library, None


def rereadable(x: Any) -> Any:
    """For an argument that is taken twice: some Arrow streams can be read only once."""
    return read(x) if library_of(x) is None and is_arrow(x) else x


def in_type_of(y: Any, dtype: str) -> Any:
    """A list has no type of its own, so it takes `dtype` where that changes no number."""
    if type(y) not in _UNTYPED:
        return y
    found = read(y)
    converted = _host.exactly_as(found.values, dtype)
    return found if converted is None else _host.HostArray(converted, found.valid, found.labels)


def in_one_type(x: Any, y: Any, *, floats_only: bool = False) -> tuple[Any, Any]:
    """A list takes the type of the array after it too. Of two lists, floats decide."""
    if type(x) not in _UNTYPED or y is None:
        return x, y
    if type(y) not in _UNTYPED and library_of(y) is None:
        y = read(y)  # once, since it may be a stream
    dtype = take(y)[0].dtype
    if floats_only and "float" not in dtype:
        return x, y
    return x if type(y) in _UNTYPED and dtype != "float64" else in_type_of(x, dtype), y


def take_other(first: _core.Array, library: Library, y: Any, role: str, dtype: str | None = None) -> Operand:
    """A list goes to the first array's device, and in the type `dtype` if it can."""
    if LIBRARIES[type(y)] is type(library):
        own = type(library)(y)
        return library.borrow(y), own, None
    is_list = type(y) in _UNTYPED
    array, own, valid = take(in_type_of(y, dtype) if is_list and dtype else y)
    if first.gpu >= 0 and is_list:
        refuse_masked(valid, role)
        (y,) = _core.upload(_core.Call(role, library, first, None, None, None), array)
        return library.borrow(y), own, None
    if first.gpu >= 0 and array.gpu >= 0:
        _require_one_library(library, own, role)
    return array, own, valid


def take_beside(
    first: _core.Array, library: Library, y: Any, role: str, *, dtype: str | None = None
) -> tuple[_core.Array, _host.Valid]:
    """For an array whose elements go with those of the first."""
    array, own, valid = take_other(first, library, y, role, dtype)
    if labels := own.labels():
        _labels.require_aligned(library.labels(), labels, role)
    return array, valid


def take_points(x: Any, y: Any) -> tuple[_core.Array, _core.Array | None, Library, Library]:
    """Returns the one or two inputs of pairs, and the library of each."""
    x, y = in_one_type(x, y)
    first, library, valid = take(x)
    refuse_masked(valid, "the input")
    if y is None:
        return first, None, library, library
    second, own, valid = take_other(first, library, y, "the second input", first.dtype)
    refuse_masked(valid, "the second input")
    if labels := own.labels():
        _labels.require_same_coordinates(library.labels(), labels)
    return first, second, library, own


def _require_one_library(library: Library, other: Library, role: str) -> None:
    if type(other) is not type(library):
        raise TypeError(
            f"the input and {role} are GPU arrays of different libraries, whose streams are not ordered; "
            "convert one with from_dlpack()"
        )


def take_unmasked(
    first: _core.Array, library: Library, y: Any, role: str, points: Library = NUMPY
) -> _core.Array:
    """If `y` has an element for each point of an input, `points` is that input's library."""
    array, own, valid = take_other(first, library, y, role)
    refuse_masked(valid, role)
    if labels := own.labels():
        _labels.require_aligned(_labels.of_points(points.labels()), labels, role)
    return array


def refuse_masked(valid: _host.Valid, role: str) -> None:
    if valid is not None:
        raise ValueError(
            f"{role} has masked or null elements, which this call cannot leave out; drop or fill them"
        )


def take_where(first: _core.Array, library: Library, where: Any) -> _core.Array | None:
    """What is itself masked or null admits nothing."""
    if where is None or where is True:
        return None
    mask, known = take_beside(first, library, where, "where")
    if mask.dtype != "bool":
        raise _core.DTypeError(f"where is of {mask.dtype}; it must be of bool")
    return mask_for(known, mask)


def both(valid: _host.Valid, other: _host.Valid) -> _host.Valid:
    if valid is None or other is None:
        return other if valid is None else valid
    return np.asarray(valid & other)


def broadcasts(own: Shape, shape: Shape) -> bool:
    return len(own) <= len(shape) and all(n in (1, m) for n, m in zip(own[::-1], shape[::-1], strict=False))


def mask_for(valid: _host.Valid, admitted: _core.Array | None) -> _core.Array | None:
    """Returns which elements count: those that are valid and admitted."""
    if valid is None:
        return admitted
    if admitted is not None:
        if admitted.gpu >= 0 or not broadcasts(admitted.shape, valid.shape):
            return admitted  # which `_core` refuses, in the words that it has for any input
        valid = np.asarray(_host.values_in(admitted) & valid)
    return _host.borrow(valid)


def take_out(first: _core.Array, library: Library, out: Any) -> tuple[_core.Array | None, Library]:
    """Returns `out`, if there is one, and the library that owns the result."""
    if out is None:
        return None, library
    kind = library_of(out)
    if kind is not None:
        own = kind(out)
        array = own.borrow_out(out)
        if first.gpu >= 0 and array.gpu >= 0:
            _require_one_library(library, own, "out")
        return array, own
    if not isinstance(out, np.ndarray) or (type(out) is not np.ndarray and mask_of(out) is not None):
        raise TypeError(f"out is a {type(out).__name__}; it must be a plain array")
    in_place = _host.borrow_in_place(out)
    if in_place is None:
        raise _core.DTypeError(
            f"out is of {out.dtype.str}; it must be aligned, native and of the result's type"
        )
    return in_place, NUMPY


def result_of(results: list[Any], out: Any, owner: Library) -> Any:
    """Of a call with one result, and what `take_out` was given and gave."""
    if out is None:
        return results[0]
    owner.finish_out(out)
    return out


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
