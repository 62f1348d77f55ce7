"""Inputs on which other libraries have gone wrong, on every library and device."""

import numpy as np
import pytest
from libraries import assert_same, call

import onefold


def test_float32_sums_along_axis_0_do_not_stall(lib):
    x = np.ones((2**24 + 2**22, 2), np.float32)
    assert call(lib, onefold.sum, x, 0).tolist() == [20971520, 20971520]
    assert call(lib, onefold.mean, x, 0).tolist() == [1, 1]


def test_constant_columns_have_no_spread(lib):
    x = np.tile(np.float32([273.15, -40.7]), (300_000, 1))
    assert_same(call(lib, onefold.mean, x, 0), x[0])
    assert call(lib, onefold.std, x, 0).tolist() == [0, 0]


def past_two_to_the_31():
    x = np.zeros(2**31 + 16, np.uint8)  # its pages take no memory until they are written
    x[2**31 + 5] = 7
    return x


def test_argmax_does_not_wrap():
    x = past_two_to_the_31()
    assert (onefold.argmax(x), onefold.max(x)) == (2147483653, 7)


@pytest.mark.large
def test_argmax_does_not_wrap_in_any_library(lib):
    x = lib.array(past_two_to_the_31())
    assert (call(lib, onefold.argmax, x).item(), call(lib, onefold.max, x).item()) == (2147483653, 7)


def test_the_first_nan_wins_unless_skipped(lib):
    x = np.where(np.isin(np.arange(5000), [1234, 4321]), np.nan, np.arange(5000.0))
    assert np.isnan(call(lib, onefold.min, x)) and np.isnan(call(lib, onefold.max, x))
    assert call(lib, onefold.argmin, x) == call(lib, onefold.argmax, x) == 1234
    assert call(lib, onefold.max, x, skip_nan=True) == call(lib, onefold.argmax, x, skip_nan=True) == 4999


def test_the_sign_of_a_zero_does_not_depend_on_order(lib):
    x = np.array([[0.0, -0.0], [-0.0, 0.0]])
    assert_same(call(lib, onefold.min, x, 1), np.array([-0.0, -0.0]))
    assert_same(call(lib, onefold.max, x, 1), np.array([0.0, 0.0]))


def test_integer_sums_do_not_wrap(lib):
    x = 1_700_000_000_000_000_000 + np.arange(12, dtype=np.int64)
    assert_same(call(lib, onefold.sum, x), 20400000000000000066)
    assert_same(call(lib, onefold.mean, x), np.float64(1.7e18))
    with pytest.raises(OverflowError, match="int64"):
        call(lib, onefold.sum, x, 0)


def test_variance_does_not_cancel(lib):
    x = 1e9 + np.arange(1000) % 10 / 10
    assert call(lib, onefold.var, x) == 0.08249999523162956
    assert call(lib, onefold.var, x, ddof=1) == 0.08258257780943899


def test_a_value_on_an_edge_is_in_the_bin_above(lib):
    assert call(lib, onefold.histogram, np.arange(49.0), 49, (0, 49))[0].tolist() == [1] * 49


def test_counts_do_not_stall(lib):
    x = np.repeat(np.float32([0.25, 0.75]), [2**24 + 3, 2])
    assert call(lib, onefold.histogram, x, 2, (0, 1))[0].tolist() == [16777219, 2]


def test_a_point_is_at_0_from_itself(lib):
    x = (np.arange(16) + np.array([[0], [0], [1]])).astype(np.float32) / np.float32(5)
    assert call(lib, onefold.pdist, x, dtype="float64").tolist() == [
        0,
        0.8000000119209697,
        0.8000000119209697,
    ]
    assert_same(call(lib, onefold.pdist, x), np.float32([0, 0.8, 0.8]))
    assert call(lib, onefold.cdist, x, x).diagonal().tolist() == [0, 0, 0]


LINE = np.arange(65537, dtype=np.float32)[:, None]


def test_pair_counts_do_not_wrap():
    counts, _ = onefold.pair_histogram(LINE, bins=[0, 16384, 32768, 49152, 65536])
    assert counts.tolist() == [939483135, 671113216, 402677760, 134242305]
    assert onefold.pair_count(len(LINE)) == 2147516416
    (first, last), *_ = onefold.pair_chunks(LINE, rows=(65535, 65537))
    assert (first, last.tolist()) == (2147516415, [1])


@pytest.mark.large
def test_stored_pairs_do_not_wrap(lib):
    counts, _ = call(lib, onefold.pair_histogram, LINE, bins=[0, 16384, 32768, 49152, 65536])
    assert counts.tolist() == [939483135, 671113216, 402677760, 134242305]
    distances = onefold.pdist(lib.array(LINE), **lib.options)
    assert tuple(distances.shape) == (2147516416,)
    assert lib.get(onefold.sum(distances, dtype="float64")) == 46914643623936
    found = onefold.describe(distances)
    assert (lib.get(found.min), lib.get(found.max), lib.get(found.argmax)) == (1, 65536, 65535)
    assert lib.get(distances[-1]) == 1


def test_infinity_stays_infinity(lib):
    x = np.array([2.5, np.inf, 1.0, 4.0])
    assert call(lib, onefold.sum, x) == call(lib, onefold.mean, x) == np.inf


def test_a_sum_does_not_depend_on_order(lib):
    x = (-1.0) ** np.arange(100_000) * (np.arange(100_000) * 7919 % 10007) / 7
    for order, threads in (x, None), (x[::-1], 1), (np.sort(x), 7):
        assert call(lib, onefold.sum, order, threads=threads) == 996.571428571429


def test_integer_dot_products_do_not_wrap(lib):
    x = np.full(3, 2_000_000_000, np.int32)
    assert_same(call(lib, onefold.dot, x, x), 12000000000000000000)


def test_parallel_vectors_have_cosine_distance_0(lib):
    assert call(lib, onefold.pdist, np.array([[1.0, 2], [1, 2], [3, 6]]), "cosine").tolist() == [0, 0, 0]
