"""Quantile methods, weighted quantiles and densities, against NumPy and against fractions."""

from fractions import Fraction

import numpy as np
import pytest
from libraries import call

import onefold

DISCRETE = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
METHODS = [
    *DISCRETE,
    *["linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf"],
    *["hazen", "weibull", "median_unbiased", "normal_unbiased"],
]
Q = np.concatenate([np.arange(101) / 100, np.arange(17) / 16, np.arange(22) / 21])
BY_WEIGHT = {"method": "inverted_cdf"}


@pytest.mark.parametrize("method", METHODS)
def test_a_method_has_numpys_ranks_to_the_bit(method):
    # The quantile of 0, 1, 2, ... is its own rank, which NumPy's interpolation keeps.
    for n in [*range(1, 30), 100, 102, 2500]:
        ranks = np.random.default_rng(n).permutation(n).astype(np.float64)
        assert (
            onefold.quantile(ranks, Q, method=method).tolist()
            == np.quantile(ranks, Q, method=method).tolist()
        )


@pytest.mark.parametrize("method", METHODS)
def test_numpys_names_and_order_of_arguments(method):
    x = np.random.default_rng(1).normal(size=(4, 9, 5))
    holed = np.where(x > 1.5, np.nan, x)
    tolerance = 0 if method in DISCRETE else 1e-14
    for name, values, q in [
        ("quantile", holed, [0.1, 0.5]),
        ("percentile", x, 30),
        ("nanquantile", holed, 0.7),
        ("nanpercentile", holed, [10, 55.5]),
    ]:
        for axis in None, 1, (0, 2):
            arguments = (values, q, axis, None, False, method, True)
            found, expected = getattr(onefold, name)(*arguments), getattr(np, name)(*arguments)
            np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, strict=True)


def test_medians():
    x = np.array([[1, np.nan, 5], [2, 8, 4]])
    out = np.empty((2, 1))
    assert onefold.nanmedian(x, 1, out, False, True) is out
    assert out.tolist() == [[3], [4]]
    np.testing.assert_array_equal(onefold.median(x, 1), [np.nan, 4])


@pytest.mark.parametrize("shape", [(7, 40, 3), (40, 1), (3,)])
@pytest.mark.parametrize("axis", [None, 2, (0, 1)])
def test_weighted_quantiles_are_numpys_where_its_sums_are_exact(shape, axis):
    random = np.random.default_rng(2)
    x = random.normal(size=(7, 40, 3))
    weights = random.integers(1, 9, size=shape) / 8
    spread = np.broadcast_to(weights, x.shape)
    reduced = range(3) if axis is None else np.atleast_1d(axis).tolist()

    def in_rows(array):
        moved = np.moveaxis(array, reduced, range(len(reduced)))
        return moved.reshape(-1, *moved.shape[len(reduced) :])

    expected = np.quantile(in_rows(x), Q, 0, weights=in_rows(spread), **BY_WEIGHT)
    assert onefold.quantile(x, Q, axis, weights=weights, **BY_WEIGHT).tolist() == expected.tolist()


def test_what_is_left_out_takes_its_weight_with_it():
    x = np.array([1, 2, 3, 4, np.nan])
    weights = np.ma.array([1, 1, -7, 3, 90], mask=[0, 0, 1, 0, 0])
    assert onefold.nanpercentile(x, [0, 40, 41], weights=weights, **BY_WEIGHT).tolist() == [1, 2, 4]
    assert onefold.median(x, weights=weights, where=x < 4, **BY_WEIGHT) == 1
    assert np.isnan(onefold.median(x, weights=weights, **BY_WEIGHT))
    assert onefold.median([[1, 9], [2, 8]], 0, weights=[1, 2], **BY_WEIGHT).tolist() == [2, 8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cubic"}, "unknown quantile method 'cubic'; the known ones are linear, lower"),
        ({"method": None}, "method is None"),
        ({"weights": [1, 1, 1]}, "the method is linear; only inverted_cdf takes weights"),
        ({"weights": [1, -1, 1], **BY_WEIGHT}, "weight is negative"),
        ({"weights": [1, 1], **BY_WEIGHT}, "does not broadcast"),
        ({"q": [50, 101]}, r"the percentile 101.0 is outside \[0, 100\]"),
    ],
)
def test_a_bad_quantile_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        onefold.percentile([1, 2, 3], **{"q": 50, **options})


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_density_is_rounded_once(is_weighted):
    random = np.random.default_rng(3)
    x = random.normal(size=500)
    weights = random.random(500) if is_weighted else None
    found, edges = onefold.histogram(x, 7, (-1, 2), True, weights)
    np.testing.assert_allclose(found, np.histogram(x, 7, (-1, 2), True, weights)[0], rtol=1e-13)
    bins = np.digitize(x, edges) - 1
    masses = [sum(map(Fraction, (weights if is_weighted else np.ones(500))[bins == k])) for k in range(7)]
    widths = [Fraction(edges[k + 1]) - Fraction(edges[k]) for k in range(7)]
    assert found.tolist() == [
        float(mass / sum(masses) / width) for mass, width in zip(masses, widths, strict=True)
    ]


def test_a_histogram_leaves_out_what_any_mask_does():
    x = np.ma.array([0, 1, 4, 90, 70, 50], mask=[0, 0, 0, 1, 0, 0])
    weights = np.ma.array([1, 2, 4, 8, 16, 32], mask=[0, 0, 0, 0, 1, 0])
    sums, edges = onefold.histogram(x, 2, weights=weights, where=x.data != 50)
    assert (sums.tolist(), edges.tolist()) == ([3, 4], [0, 2, 4])


def test_a_reversed_range_is_refused_beside_edges():
    with pytest.raises(ValueError, match="ends before it starts"):
        onefold.histogram([1, 2], [0, 1, 2], (2, 1))


@pytest.mark.parametrize("rows", [1, 600_000])  # the second in several pieces
def test_a_value_whose_weight_is_skipped_has_no_say_in_the_range(lib, rows):
    x = np.tile(np.float32([-50, 1, 3, 90, 2]), (rows, 1))
    weights = np.tile(np.float32([np.nan, 1, 2, 4, 8]), (rows, 1))
    x[-1, 1], weights[-1, 1] = -1, 0
    where = np.array([True, True, True, False, True])
    sums, edges = call(lib, onefold.histogram, x, 2, weights=weights, where=where, skip_nan=True)
    assert (sums.tolist(), edges.tolist()) == ([0, 11 * rows - 1], [-1, 1, 3])
    assert call(lib, onefold.histogram, x, 1, weights=weights)[1].tolist() == [-50, 90]
    assert call(lib, onefold.histogram, x, 1, weights=weights * np.nan, skip_nan=True)[1].tolist() == [0, 1]
