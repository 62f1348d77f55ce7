"""The arguments that are not arrays, from their many spellings to the one that `_core` takes."""

import re
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from onefold import _core, _host, _tensors
from onefold._libraries import Dask, Torch, library_of
from onefold._readers import read

Axis = SupportsIndex | Sequence[SupportsIndex] | None
Range = Sequence[float] | None


def type_name(dtype: Any) -> str | None:
    """Takes the types of NumPy, PyTorch, CuPy and JAX, and their names."""
    if dtype is None:
        return None
    name = str(dtype).removeprefix("torch.")
    if name not in _host.TYPES and type(dtype).__module__ != "torch":
        name = np.dtype(dtype).name
    if name not in _host.TYPES:
        raise _core.DTypeError(
            f"dtype is {name}; onefold has bool, integers and real floats of 16 to 64 bits"
        )
    return name


def gpu_number(device: Any, array: _core.Array) -> int:
    """Returns -1 for the CPU. A bare "cuda" is the array's own GPU, or the first."""
    found = re.fullmatch(r"cpu|cuda(?::(\d{1,6}))?", str(device).lower())
    if found is None:
        raise ValueError(f"device is {device!r}; it can be 'cpu', 'cuda' or 'cuda:N'")
    if found[0] == "cpu":
        return -1
    return int(found[1]) if found[1] else max(array.gpu, 0)


def axes_of(axis: Axis, rank: int) -> tuple[int, ...] | None:
    if axis is None:
        return None
    if type(axis) is int:  # in a tenth of the time
        return (normalize_axis_index(axis, rank),)
    try:
        return normalize_axis_tuple(axis, rank)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"axis is {axis!r}; it must be None, an integer or a tuple of integers") from None


def _few_numbers(given: Any, role: str) -> _host.Values:
    """From any library and device."""
    library = library_of(given)
    if library is Torch:
        _tensors.borrow(given, ignores_gradient=True)  # for its refusals
    found = read(given.tolist() if library not in (None, Dask) and hasattr(given, "tolist") else given)
    if found.valid is not None or found.values.dtype.name not in _host.TYPES:
        raise TypeError(f"{role} is {given!r}; it must hold real numbers, none of them masked or null")
    return found.values


def number_of(initial: Any) -> Any:
    return _few_numbers(initial, "initial").item() if hasattr(initial, "item") else initial


def floats_of(given: Any, role: str) -> _host.Values:
    """A few numbers as float64 on the host."""
    converted = _host.exactly_as(_few_numbers(given, role), "float64")
    if converted is None:
        raise ValueError(f"{role} has an integer that float64 cannot hold")
    return converted


def float_of(given: Any, role: str) -> float:
    if type(given) in (int, float) and abs(given) <= 2**53:  # the common case, in 0.1 µs instead of 8
        return float(given)
    value = floats_of(given, role)
    if value.ndim != 0:
        raise TypeError(f"{role} is {given!r}; it must be one number")
    return float(value)


def range_of(given: Range) -> tuple[float, float] | None:
    if given is None:
        return None
    if not hasattr(given, "__len__") or len(given) != 2:
        raise ValueError(f"range is {given!r}; it must be (low, high)")
    low, high = given if isinstance(given, tuple | list) else floats_of(given, "range").tolist()
    return float_of(low, "range"), float_of(high, "range")


def edges_of(bins: Any) -> list[float] | None:
    """Returns None for a number of bins."""
    if type(bins) is int:
        return None
    if isinstance(bins, str):
        raise ValueError(
            f"bins is {bins!r}; onefold has no estimators, so give a number of bins or their edges"
        )
    edges = floats_of(bins, "bins")
    if edges.ndim > 1:
        raise ValueError(f"bins has shape {edges.shape}; edges have one axis")
    return list(edges.tolist()) if edges.ndim == 1 else None


def skipping_nan(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Returns the options of `name`, for the function that "nan" and that name stand for."""
    if "skip_nan" in options:
        raise TypeError(f"nan{name}() always skips NaNs, so it takes no skip_nan; {name}() does")
    return {"skip_nan": True, **options}
