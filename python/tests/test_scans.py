"""Prefix sums and rolling statistics, against the whole-array calls and against pandas."""

import numpy as np
import pandas as pd
import pytest

import onefold

OPS = ["sum", "mean", "var", "std", "min", "max"]


def wide(shape):
    random = np.random.default_rng(1)
    return np.ldexp(random.normal(size=shape), random.integers(-40, 40, shape)).astype(np.float32)


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_each_prefix_is_the_sum_of_its_elements(lib, axis):
    x = wide((9, 40))
    found = lib.get(onefold.cumsum(lib.array(x), axis, **lib.options))
    lines, along = (x.ravel(), 0) if axis is None else (x, axis)
    sums = [onefold.sum(lines.take(range(k + 1), along), along) for k in range(lines.shape[along])]
    np.testing.assert_array_equal(found, np.stack(sums, along), strict=True)


@pytest.mark.parametrize("op", OPS)
def test_each_window_is_the_reduction_of_its_elements(lib, op):
    x = wide((300, 3))
    found = lib.get(onefold.rolling(lib.array(x), 7, op, axis=0, **lib.options))
    windows = np.lib.stride_tricks.sliding_window_view(x, 7, axis=0)
    assert np.isnan(found[:6]).all()
    np.testing.assert_array_equal(found[6:], getattr(onefold, op)(windows, -1), strict=True)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("window", "min_count"), [(4, None), (5, 2), (4, 0), (500, 3)])
@pytest.mark.parametrize("center", [False, True])
def test_windows_and_gaps_are_those_of_pandas(op, window, min_count, center):
    random = np.random.default_rng(2)
    x = np.where(random.random(200) < 0.3, np.nan, random.integers(0, 100, 200))
    expected = getattr(pd.Series(x).rolling(window, min_count, center), op)()
    options = {"min_count": min_count, "center": center, "ddof": 1}
    found = onefold.rolling(x, window, op, skip_nan=True, **options)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-5)
    for gaps in np.ma.masked_invalid(x), pd.array(x, "Int64"):
        np.testing.assert_array_equal(onefold.rolling(gaps, window, op, **options), found)


def test_segments(lib):
    x, offsets = lib.array(np.arange(6, dtype=np.float32)), lib.array(np.array([0, 2, 2, 6], np.int32))
    assert lib.get(onefold.cumsum(x, offsets=offsets, **lib.options)).tolist() == [0, 1, 2, 5, 9, 14]


def test_in_place(lib):
    x = lib.array(np.ones(1000, np.float32))
    if not hasattr(x, "__iadd__"):
        pytest.skip("its arrays cannot be changed")
    assert onefold.cumsum(x, out=x, **lib.options) is x
    assert lib.get(x).tolist() == list(range(1, 1001))
    with pytest.raises(ValueError, match="overlaps the input"):
        onefold.cumsum(x[1:], out=x[:-1], **lib.options)


def test_integers_never_wrap():
    assert onefold.cumsum(np.full(300, 127, np.int8))[-1] == 38100
    x = np.array([[1, 2**62], [1, 2**62]])
    with pytest.raises(OverflowError, match=r"index \(1, 1\) does not fit in int64"):
        onefold.cumsum(x, 0, out=x)
    assert x.tolist() == [[1, 2**62], [1, 2**62]]
    assert onefold.cumsum(x, 0, np.float64)[1, 1] == 2.0**63


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"window": 0}, ValueError, "the window is 0"),
        ({"window": 2.5}, TypeError, "window"),
        ({"window": 2, "min_count": 3}, ValueError, "min_count is 3"),
        ({"window": 2, "op": "median"}, ValueError, "median"),
        ({"window": 2, "axis": 1}, ValueError, "axis 1"),
        ({"window": 2, "dtype": np.int64}, TypeError, "cannot be of int64"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        onefold.rolling([1.0, 2.0], **arguments)
