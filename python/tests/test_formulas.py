"""Weights, and the reductions that have no tuned kernel: against exact arithmetic, on every library."""

import numpy as np
import oracle
import pytest
from libraries import assert_same, call, library_named

import onefold

random = np.random.default_rng(15)
OFFSETS = np.array([0, 7, 19, 30])
LABELS = np.repeat([0, 1, 2], np.diff(OFFSETS))


def sample(dtype, shape):
    """Of many sizes, and some are 0."""
    whole = random.integers(0 if dtype[0] == "u" else -9, 10, shape)
    return (whole * 10.0 ** random.integers(-3, 4, shape) if dtype[0] == "f" else whole).astype(dtype)


def weighted(x, weights):
    total, mean, variance = oracle.weighted_moments(oracle.exact(x), oracle.exact(weights), 1)
    result = "f4" if x.dtype in ("f2", "f4") else "f8"
    moments = {"sum": total, "mean": mean, "var": variance, "std": variance and oracle.root(variance)}
    found = {name: oracle.rounded(value, result) for name, value in moments.items()}
    return found if "f" in (x.dtype.kind, weights.dtype.kind) else found | {"sum": np.int64(int(total))}


def unweighted(x):
    items, result = oracle.exact(x), "f4" if x.dtype in ("f2", "f4") else "f8"
    skew, kurtosis = oracle.shape_moments(items)
    width = max(items) - min(items)
    return {
        "skew": oracle.rounded(skew, result),
        "kurtosis": oracle.rounded(kurtosis, result),
        "ptp": oracle.rounded(width, result)
        if x.dtype.kind == "f"
        else np.dtype(x.dtype.kind + "8").type(width),
        "count_nonzero": np.int64(sum(item != 0 for item in items)),
        "any": np.bool(any(items)),
        "all": np.bool(all(items)),
    }


def column(rows, name):
    return np.array([row[name] for row in rows])


@pytest.mark.parametrize("types", [("f4", "f8"), ("f8", "u1"), ("f2", "f2"), ("i4", "f4"), ("i2", "i8")])
@pytest.mark.parametrize("name", ["sum", "mean", "var", "std"])
def test_weights(lib, name, types):
    x, weights = sample(types[0], (30, 4)), abs(sample(types[1], 30))
    function, options = getattr(onefold, name), {"ddof": 1} if name in ("var", "std") else {}
    expected = column([weighted(line, weights) for line in x.T], name)
    assert_same(call(lib, function, x, 0, weights=weights, **options), expected)
    assert_same(call(lib, function, x.T, -1, weights=weights[None], **options), expected)
    whole = call(lib, function, x, weights=weights[:, None], keepdims=True, **options)
    assert_same(whole, weighted(x, np.repeat(weights, 4))[name].reshape(1, 1))

    x = x[:, 0].copy()
    expected = column([weighted(x[k == LABELS], weights[k == LABELS]) for k in range(3)], name)
    assert_same(call(lib, onefold.segment_reduce, x, OFFSETS, name, weights=weights, **options), expected)
    assert_same(call(lib, onefold.group_reduce, x, LABELS, name, weights=weights, **options), expected)
    kept = call(lib, function, x, 0, weights=weights, where=LABELS == 1, **options)
    assert_same(kept, expected[1])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "u1"])
@pytest.mark.parametrize("name", ["skew", "kurtosis", "ptp", "count_nonzero", "any", "all"])
def test_formulas(lib, name, dtype):
    x, function = sample(dtype, (30, 4)), getattr(onefold, name)
    x[:, 2], x[:, 3] = 0, 5
    assert_same(call(lib, function, x, 0), column([unweighted(line) for line in x.T], name))
    whole = unweighted(x)[name]  # with no options, as the shortcuts for small calls need
    assert_same(call(lib, function, x), int(whole) if name == "ptp" and dtype[0] != "f" else whole)

    x = x[:, 0].copy()
    expected = column([unweighted(x[k == LABELS]) for k in range(3)], name)
    assert_same(call(lib, onefold.segment_reduce, x, OFFSETS, name), expected)
    assert_same(call(lib, onefold.group_reduce, x, LABELS, name), expected)
    assert_same(call(lib, function, x, 0, where=LABELS == 1), expected[1])


@pytest.mark.parametrize(
    "types", [("f4", "f4", "f4"), ("f4", "f8", "f8"), ("i2", "f2", "f4"), ("i4", "f4", "f8")]
)
def test_products_and_norms(lib, types):
    x, y = sample(types[0], (30, 4)), sample(types[1], 30)
    totals = [oracle.weighted_moments(oracle.exact(line), oracle.exact(y), 0)[0] for line in x.T]
    expected = np.array([oracle.rounded(total, types[2]) for total in totals])
    assert_same(call(lib, onefold.vecdot, x, y, axis=0), expected)
    assert_same(call(lib, onefold.dot, y, x[:, 1].copy()), expected[1])
    for ord, gather in (1, sum), (np.inf, max):
        norm = oracle.rounded(gather(map(abs, oracle.exact(y))), np.promote_types(y.dtype, "f4"))
        assert_same(call(lib, onefold.norm, y, ord), norm)


def test_average_returns_the_sum_of_the_weights(lib):
    x, weights = sample("f4", (3, 5, 4)), abs(sample("f8", (4, 3)))
    mean = column([weighted(x[:, k].T, weights) for k in range(5)], "mean")
    total = np.full(5, oracle.rounded(sum(oracle.exact(weights)), "f4"))
    assert_same(call(lib, onefold.average, x, (2, 0), weights, True), (mean, total))
    assert_same(call(lib, onefold.average, x, returned=True), (onefold.mean(x), np.float32(60)))


def test_weights_that_are_not_plain_numbers(lib):
    x = np.array([1.0, np.nan, 4.0, 7.0])
    assert call(lib, onefold.nanmean, x, weights=[2, 9, 1, np.nan]) == 2
    assert call(lib, onefold.nansum, x, weights=0.5) == 6
    assert np.isnan(call(lib, onefold.mean, x, weights=[1, 0, 1, 1]))
    assert np.isnan(call(lib, onefold.average, x[2:], weights=[1, -1]))
    assert call(lib, onefold.mean, x[2:], weights=[2, -1]) == 1
    for refused in (
        lambda: call(lib, onefold.var, x[2:], weights=[2, -1]),
        lambda: call(lib, onefold.group_reduce, x[2:], [0, 1], "std", weights=[2, -1]),
    ):
        with pytest.raises(ValueError, match="weight is negative"):
            refused()


@pytest.mark.parametrize("length", [3, 3000])
@pytest.mark.parametrize(
    ("function", "arguments"),
    [(onefold.var, ()), (onefold.median, ()), (onefold.group_reduce, ("labels", "std"))],
)
def test_a_negative_weight_beside_a_nan_is_refused_unless_skipped(lib, function, arguments, length):
    x, weights = np.ones(length), np.ones(length)
    x[1], weights[1] = np.nan, -1
    arguments = [np.zeros(length, int) if each == "labels" else each for each in arguments]
    with pytest.raises(ValueError, match="weight is negative"):
        call(lib, function, x, *arguments, weights=weights)
    assert not np.isnan(call(lib, function, x, *arguments, weights=weights, skip_nan=True))
    weights[1] = -np.nan
    assert np.isnan(call(lib, function, x, *arguments, weights=weights))


def test_sums_of_integer_products_do_not_wrap(lib):
    x = np.full(4, 2**40)
    assert_same(call(lib, onefold.sum, x, weights=x), 2**82)
    with pytest.raises(OverflowError, match="int64"):
        call(lib, onefold.vecdot, x, x)


@pytest.mark.parametrize("name", ["jax", "jax-cuda"])
def test_jax_without_64_bits(name):
    lib = library_named(name)
    with lib.jax.enable_x64(False):
        x = lib.array(np.int32([[2**31 - 1, 3], [-(2**31), 0]]))
        assert_same(lib.get(onefold.count_nonzero(x, 0)), np.int32([2, 1]))
        assert_same(lib.get(onefold.sum(x, 0, weights=[1, 1])), np.int32([-1, 3]))
        assert_same(lib.get(onefold.average(x, 0, [0.5, 0.5], True)[1]), np.float64([1, 1]))
        assert onefold.ptp(x) == 2**32 - 1
        for overflows in lambda: onefold.ptp(x, 0), lambda: onefold.vecdot(x, x):
            with pytest.raises(OverflowError, match="jax_enable_x64"):
                overflows()


def test_skipping_nan_keeps_an_infinity_beside_a_zero():
    assert np.isnan(onefold.nanmean([1, 0.0], weights=[1, np.inf]))
    assert np.isnan(onefold.nanvar([1, np.inf, 3], weights=[1, 0, 1]))
    assert onefold.nansum([1, np.inf, 3], weights=[1, 0, 1]) == 4


def test_a_list_of_whole_floats_keeps_vecdot_in_floats():
    large = np.array([[2**62, 2**62]])
    for result in onefold.vecdot(large, [2.0, 2.0]), onefold.vecdot([2.0, 2.0], large):
        assert (result.dtype, result.tolist()) == (np.float64, [2.0**64])


def test_a_weighted_median_needs_no_method():
    assert onefold.median([1, 2, 3], weights=[5, 1, 1]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: onefold.skew([1, 2], bias=False), r"skew\(\) got an unexpected keyword argument 'bias'"),
        (lambda: onefold.norm([1, 2], [1]), r"ord is \[1\]"),
        (lambda: onefold.ptp([1, 2], where=[False, False]), "to stand for none$"),
        (lambda: onefold.ptp([[-(2**63), 2**63 - 1]], 1), "the range at index 0"),
        (lambda: onefold.dot(np.ma.masked_equal([1, 2], 1), np.ma.masked_equal([1, 2, 3], 1)), "one length"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError, OverflowError), match=message):
        call()
