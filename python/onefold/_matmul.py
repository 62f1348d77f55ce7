"""Matrix products, covariances and correlations."""

from typing import Any, SupportsIndex

from onefold import _core, _labels
from onefold._arguments import type_name
from onefold._libraries import Library
from onefold._operands import in_one_type, refuse_masked, result_of, start, take, take_other, take_out
from onefold._tensors import operators_for


def _take_meeting(
    first: _core.Array,
    library: Library,
    axis: int,
    other: Any,
    role: str,
    other_axis: int,
    dtype: str | None = None,
) -> _core.Array:
    """The two axes are summed together. Each counts from the last, and a vector has only one."""
    array, own, valid = take_other(first, library, other, role, dtype)
    refuse_masked(valid, role)
    if labels := own.labels():
        pair = max(len(first.shape) + axis, 0), max(len(array.shape) + other_axis, 0)
        _labels.require_paired(library.labels(), labels, [pair], role)
    return array


def _float_type(array: _core.Array) -> str | None:
    """The type that a list beside it adopts. Integers' types would only make an overflow sooner."""
    return array.dtype if "float" in array.dtype else None


def matmul(
    a: Any, b: Any, *, dtype: Any = None, out: Any = None, device: Any = None, threads: int | None = None
) -> Any:
    """Return the matrix product, with each entry the exact `dot` of its row and column, rounded once.

    Vectors and batches are as in `numpy.matmul`. 16-bit floats give float32. Integers give int64, or uint64
    for unsigned input, and an overflow raises OverflowError. See `sum` for the other arguments.

    >>> onefold.matmul([[1e200, 1.0, -1e200], [1.0, 2.0, 3.0]], [1.0, 0.5, 1.0])
    array([0.5, 5. ])
    """
    if (operators := operators_for(a, b)) and device is threads is out is None:
        return operators.matmul(a, b, dtype)
    a, b = in_one_type(a, b, floats_only=True)
    first, library, valid = take(a)
    refuse_masked(valid, "the input")
    second = _take_meeting(first, library, -1, b, "the second input", -2, _float_type(first))
    target, owner = take_out(first, library, out)
    call = start("matmul", library, first, device, threads, target)
    return result_of(_core.matmul(call, first, second, type_name(dtype)), out, owner)


def _correlate(
    name: str,
    x: Any,
    y: Any,
    rowvar: bool,
    ddof: SupportsIndex | None,
    fweights: Any,
    aweights: Any,
    dtype: Any,
    out: Any,
    device: Any,
    threads: int | None,
) -> Any:
    x, y = in_one_type(x, y, floats_only=True)
    first, library, valid = take(x)
    refuse_masked(valid, "the input")
    axis = -1 if rowvar else -2
    second = None if y is None else _take_meeting(first, library, axis, y, "y", axis, _float_type(first))
    frequencies, reliabilities = (
        None if weights is None else _take_meeting(first, library, axis, weights, role, -1)
        for weights, role in ((fweights, "fweights"), (aweights, "aweights"))
    )
    target, owner = take_out(first, library, out)
    call = start(name, library, first, device, threads, target)
    results = _core.correlate(
        call, first, second, bool(rowvar), ddof, frequencies, reliabilities, type_name(dtype)
    )
    return result_of(results, out, owner)


def cov(
    x: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: SupportsIndex | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact covariance of each pair of variables, rounded once to the type of a mean.

    The arguments are those of `numpy.cov`: each row is a variable unless `rowvar` is false, `y` has more of
    them, and the divisor is n - 1 unless `bias` or `ddof` says otherwise. `fweights` are whole numbers, and
    no weight may be negative. An entry is NaN unless the divisor is positive. See `sum` for the rest.

    >>> onefold.cov(1e15 + np.array([[1.0, 2.0, 6.0], [3.0, 1.0, -4.0]]))
    array([[ 7. , -9.5],
           [-9.5, 13. ]])
    """
    if ddof is None:
        ddof = 0 if bias else 1
    return _correlate("cov", x, y, rowvar, ddof, fweights, aweights, dtype, out, device, threads)


def corrcoef(
    x: Any,
    y: Any = None,
    rowvar: bool = True,
    *,
    fweights: Any = None,
    aweights: Any = None,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    threads: int | None = None,
) -> Any:
    """Return the exact correlation of each pair of variables, rounded once. The arguments are `cov`'s.

    Every entry lies in [-1, 1], and the diagonal is 1. Those of a constant are NaN.

    >>> onefold.corrcoef([0.1, 0.2, 0.4], [-1e-301, -2e-301, -4e-301])
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    return _correlate("corrcoef", x, y, rowvar, None, fweights, aweights, dtype, out, device, threads)
