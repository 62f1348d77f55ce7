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


@given(TYPES.flatmap(lambda dtype: finite(dtype, st.tuples(st.just(2), st.integers(0, 30)))), ROUNDINGS)
def test_dot_is_rounded_once(rows, dtype):
    total = sum((a * b for a, b in zip(*map(oracle.exact, rows), strict=True)), Fraction(0))
    try:
        assert_same(onefold.dot(*rows, dtype=dtype), exact_total(total, rows, dtype))
    except OverflowError:
        assert not -(2**127) <= total < 2**127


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
    for name in ("sum", "mean", "var", "std", "norm", "min", "max", "argmin", "argmax"):
        quick, general = getattr(onefold, name)(x), getattr(onefold, name)(x, threads=1)
        assert type(quick) is type(general)
        assert_same(quick, general)
