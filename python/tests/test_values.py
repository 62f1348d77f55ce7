"""Hypothesis against exact arithmetic."""

from fractions import Fraction

import numpy as np
import oracle
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from libraries import assert_same

import onefold

INTEGERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
TYPES = st.sampled_from(["f2", "f4", "f8"]) | st.sampled_from(INTEGERS)
ROUNDINGS = st.sampled_from([None, "float32", "float64"])


def finite(dtype, shape):
    return arrays.arrays(dtype, shape, elements={"allow_nan": False, "allow_infinity": False})


VECTORS = TYPES.flatmap(lambda dtype: finite(dtype, st.integers(2, 40)))


def rounded_type(x, dtype):
    return dtype or ("float32" if x.dtype in ("f2", "f4") else "float64")


def exact_total(value, x, dtype):
    is_whole = x.dtype.kind != "f" and dtype is None
    return int(value) if is_whole else oracle.rounded(value, rounded_type(x, dtype))


@given(VECTORS, ROUNDINGS, st.integers(0, 1))
def test_moments_are_rounded_once(x, dtype, ddof):
    items, result = oracle.exact(x), rounded_type(x, dtype)
    variance = oracle.variance(items, ddof)
    expected = (
        exact_total(sum(items), x, dtype),
        oracle.rounded(sum(items) / len(items), result),
        oracle.rounded(variance, result),
        oracle.rounded(oracle.root(variance), result),
    )
    options = {"dtype": dtype, "ddof": ddof}
    alone = onefold.sum(x, dtype=dtype), onefold.mean(x, dtype=dtype)
    assert_same((*alone, onefold.var(x, **options), onefold.std(x, **options)), expected)
    for found in (
        onefold.describe(x[::-1], **options),
        onefold.Summary().add(x[:1]).add(x[1:]).result(**options),
    ):
        assert_same((found.sum, found.mean, found.var, found.std), expected)
    norm = oracle.root(sum(item * item for item in items))
    assert_same(onefold.norm(x, dtype=dtype), oracle.rounded(norm, result))


@given(VECTORS, ROUNDINGS)
def test_shapes_and_ranges_are_rounded_once(x, dtype):
    items, result = oracle.exact(x), rounded_type(x, dtype)
    found = onefold.skew(x, dtype=dtype), onefold.kurtosis(x, dtype=dtype)
    assert_same(found, tuple(oracle.rounded(each, result) for each in oracle.shape_moments(items)))
    assert_same(onefold.ptp(x, dtype=dtype), exact_total(max(items) - min(items), x, dtype))
    for ord, gather in (1, sum), (np.inf, max):
        assert_same(onefold.norm(x, ord, dtype=dtype), oracle.rounded(gather(map(abs, items)), result))


@given(st.integers(0, 30), TYPES, st.none() | TYPES, ROUNDINGS, st.data())
def test_dot_is_rounded_once(length, first, second, dtype, data):
    x, y = data.draw(finite(first, length)), data.draw(finite(second or first, length))
    total = sum((a * b for a, b in zip(oracle.exact(x), oracle.exact(y), strict=True)), Fraction(0))
    promoted = np.zeros(0, np.result_type(x, y)) if "f" in (x.dtype.kind, y.dtype.kind) else x
    try:
        assert_same(onefold.dot(x, y, dtype=dtype), exact_total(total, promoted, dtype))
    except OverflowError:
        assert not -(2**127) <= total < 2**127


@given(VECTORS, TYPES, ROUNDINGS, st.integers(0, 1), st.data())
def test_weighted_moments_are_rounded_once(x, weight_type, dtype, ddof, data):
    weights = data.draw(finite(weight_type, len(x)))
    result = rounded_type(x, dtype)
    total, mean, _ = oracle.weighted_moments(oracle.exact(x), oracle.exact(weights), 0)
    assert_same(onefold.sum(x, weights=weights, dtype=result), oracle.rounded(total, result))
    assert_same(onefold.mean(x, weights=weights, dtype=dtype), oracle.rounded(mean, result))
    weights[weights < 0] = 1
    variance = oracle.weighted_moments(oracle.exact(x), oracle.exact(weights), ddof)[2]
    options = {"weights": weights, "dtype": dtype, "ddof": ddof}
    assert_same(onefold.var(x, **options), oracle.rounded(variance, result))
    assert_same(onefold.std(x, **options), oracle.rounded(variance and oracle.root(variance), result))


@given(
    TYPES.flatmap(lambda dtype: finite(dtype, arrays.array_shapes(min_dims=2, max_dims=2))), st.integers(0, 1)
)
def test_means_along_an_axis_are_rounded_once(x, axis):
    lines = [oracle.exact(line) for line in np.moveaxis(x, axis, 1)]
    expected = [oracle.rounded(sum(line) / len(line), rounded_type(x, None)) for line in lines]
    assert_same(onefold.mean(x, axis), np.array(expected))


@given(VECTORS, st.floats(0, 1), ROUNDINGS)
def test_quantiles_are_rounded_once(x, q, dtype):
    expected = oracle.rounded(oracle.quantile(oracle.exact(x), q), rounded_type(x, dtype))
    found = onefold.quantile(x, q, dtype=dtype)
    assert found == expected and found.dtype == expected.dtype


@given(VECTORS, st.data())
def test_groups_and_bins_are_rounded_once(x, data):
    labels = data.draw(arrays.arrays("i4", len(x), elements=st.integers(0, 3)))
    sums = np.array([oracle.rounded(sum(oracle.exact(x[labels == k]), Fraction(0)), "f8") for k in range(4)])
    assert_same(onefold.group_reduce(x, labels, groups=4, dtype="float64"), sums)
    assert_same(onefold.histogram(labels, 4, (0, 4), weights=x)[0], sums)
    offsets = np.searchsorted(np.sort(labels), range(5))
    assert_same(onefold.segment_reduce(x[np.argsort(labels)], offsets, dtype="float64"), sums)


@given(TYPES.flatmap(lambda dtype: arrays.arrays(dtype, st.integers(1, 40))))
def test_small_arrays_take_a_shorter_way_to_the_same_bits(x):
    for name in ("sum", "mean", "var", "std", "norm", "min", "max", "argmin", "argmax", "ptp", "skew", "any"):
        quick, general = getattr(onefold, name)(x), getattr(onefold, name)(x, threads=1)
        assert type(quick) is type(general)
        assert_same(quick, general)
