"""Hypothesis against NumPy and SciPy, for shapes and arguments. Small values keep those right too."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from libraries import assert_same
from scipy import stats
from scipy.spatial import distance

import onefold

SMALL = st.integers(-9, 9)
METRICS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "hamming", "jaccard"]


@st.composite
def views(draw, dtypes=("f8", "i8"), min_side=0):
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=min_side, max_side=4))
    x = draw(arrays.arrays(st.sampled_from(dtypes), shape, elements=SMALL))
    steps = [slice(None, None, draw(st.sampled_from([1, -1, 2]))) for _ in shape]
    return x[(*steps, ...)].transpose(draw(st.permutations(range(len(shape)))))


def axes_for(x, tuples=True):
    one = st.integers(-x.ndim, x.ndim - 1) if x.ndim else st.nothing()
    return st.none() | one | (arrays.valid_tuple_axes(x.ndim) if tuples else st.nothing())


def assert_like(ours, theirs, *arguments, **options):
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = theirs(*arguments, **options)
    except ValueError:
        with pytest.raises(ValueError):
            ours(*arguments, **options)
        return
    found = ours(*arguments, **options)
    assert isinstance(found, np.ndarray) == isinstance(expected, np.ndarray)
    np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-13, strict=True)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "min", "max"])
@given(x=views(), keepdims=st.booleans(), data=st.data())
def test_reductions(name, x, keepdims, data):
    options = {"keepdims": keepdims}
    if data.draw(st.booleans()):
        shape = [
            data.draw(st.sampled_from([1, length])) for length in x.shape[data.draw(st.integers(0, 4)) :]
        ]
        options["where"] = data.draw(arrays.arrays(bool, tuple(shape)))
        if name in ("min", "max"):
            options["initial"] = data.draw(SMALL)
    assert_like(getattr(onefold, name), getattr(np, name), x, data.draw(axes_for(x)), **options)


@pytest.mark.parametrize("name", ["argmin", "argmax"])
@given(x=views(), keepdims=st.booleans(), data=st.data())
def test_indices(name, x, keepdims, data):
    assert_like(
        getattr(onefold, name), getattr(np, name), x, data.draw(axes_for(x, False)), keepdims=keepdims
    )


@given(x=views(["f8"], 1), keepdims=st.booleans(), data=st.data())
def test_skip_nan_is_like_the_nan_functions(x, keepdims, data):
    x = np.where(x > 4, np.nan, x)
    axis = data.draw(axes_for(x))
    for name in ("sum", "mean", "var", "std", "min", "max"):
        with warnings.catch_warnings(action="ignore"):
            expected = getattr(np, "nan" + name)(x, axis, keepdims=keepdims)
        found = getattr(onefold, name)(x, axis, keepdims=keepdims, skip_nan=True)
        np.testing.assert_allclose(found, expected, atol=1e-13, strict=True)
        assert_same(getattr(onefold, "nan" + name)(x, axis, keepdims=keepdims), found)
    axis = data.draw(axes_for(x, False))
    if not np.isnan(x).all(axis).any():
        assert_like(onefold.nanargmin, np.nanargmin, x, axis, keepdims=keepdims)
        assert_like(onefold.nanargmax, np.nanargmax, x, axis, keepdims=keepdims)


@pytest.mark.parametrize("name", ["count_nonzero", "any", "all"])
@given(x=views(), keepdims=st.booleans(), data=st.data())
def test_counts(name, x, keepdims, data):
    axis = data.draw(axes_for(x))
    for each in x, x > 0:
        expected = getattr(np, name)(each, axis, keepdims=keepdims)
        assert_same(getattr(onefold, name)(each, axis, keepdims=keepdims), np.asarray(expected))


@given(x=views(), keepdims=st.booleans(), data=st.data())
def test_ranges(x, keepdims, data):
    assert_like(onefold.ptp, np.ptp, x, data.draw(axes_for(x)), keepdims=keepdims)


@pytest.mark.parametrize("name", ["skew", "kurtosis"])
@given(x=views(min_side=1).filter(np.ndim), keepdims=st.booleans(), data=st.data())
def test_skew_and_kurtosis_are_like_scipys(name, x, keepdims, data):
    assert_like(
        getattr(onefold, name), getattr(stats, name), x, data.draw(axes_for(x, False)), keepdims=keepdims
    )


@given(x=views(min_side=1), keepdims=st.booleans(), data=st.data())
def test_average(x, keepdims, data):
    axis = data.draw(axes_for(x))
    if isinstance(axis, tuple):
        axis = tuple(data.draw(st.permutations(axis)))
    along = x.shape if axis is None else tuple(x.shape[k] for k in np.array(axis, int, ndmin=1))
    weights = data.draw(
        st.none() | arrays.arrays("i4", st.sampled_from([x.shape, along]), elements=st.integers(1, 9))
    )
    assert_like(onefold.average, np.average, x, axis, weights, keepdims=keepdims)
    found, expected = (each.average(x, axis, weights, True, keepdims=keepdims)[1] for each in (onefold, np))
    assert_same(found, expected)


@given(shapes=arrays.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=3), data=st.data())
def test_vecdot(shapes, data):
    length, rank = data.draw(st.integers(0, 4)), min(map(len, shapes.input_shapes)) + 1
    axis = data.draw(st.integers(-rank, rank - 1))
    x, y = (
        np.moveaxis(
            data.draw(arrays.arrays(st.sampled_from(["f8", "i8"]), (*shape, length), elements=SMALL)),
            -1,
            axis,
        )
        for shape in shapes.input_shapes
    )
    assert_like(onefold.vecdot, np.vecdot, x, y, axis=axis)
    masked = [np.ma.masked_less(each, -3) for each in (x, y)]
    assert_same(
        onefold.vecdot(*masked, axis=axis), onefold.vecdot(*(each.filled(0) for each in masked), axis=axis)
    )


@given(x=views(min_side=1).filter(np.ndim), ord=st.sampled_from([1, 2, np.inf]), data=st.data())
def test_the_orders_of_norms(x, ord, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    assert_like(onefold.norm, np.linalg.norm, x, ord, axis=axis, keepdims=data.draw(st.booleans()))
    assert_like(onefold.norm, np.linalg.norm, x.ravel(), ord)
    assert_like(onefold.norm, np.linalg.norm, x, "fro")


@given(x=views(min_side=1), keepdims=st.booleans(), data=st.data())
def test_quantiles_and_norms(x, keepdims, data):
    shapes = arrays.array_shapes(min_dims=0, max_dims=2, max_side=3)
    q = data.draw(arrays.arrays("f8", shapes, elements=st.floats(0, 1)))
    axis = data.draw(axes_for(x).filter(lambda axis: axis != ()))
    if x.ndim > 0:
        assert_like(onefold.quantile, np.quantile, x, q, axis, keepdims=keepdims)
        assert_like(onefold.median, np.median, x, axis, keepdims=keepdims)
        assert_like(onefold.norm, np.linalg.vector_norm, x, axis=axis, keepdims=keepdims)


@given(
    x=views(["f8", "f4", "i2"]),
    bins=st.integers(1, 12) | st.lists(SMALL, min_size=2, max_size=6).map(sorted),
    range=st.none() | st.tuples(SMALL, SMALL).map(sorted),
)
def test_histograms(x, bins, range):
    counts, edges = np.histogram(x.astype("f8"), bins, range)
    assert_same(onefold.histogram(x, bins, range), (counts, edges.astype("f8")))


@given(metric=st.sampled_from(METRICS), dimensions=st.integers(1, 5), data=st.data())
def test_distances(metric, dimensions, data):
    points = arrays.arrays(
        st.sampled_from(["f8"]), st.tuples(st.integers(0, 7), st.just(dimensions)), elements=SMALL
    )
    x, y = data.draw(points), data.draw(points)
    options = {"p": data.draw(st.sampled_from([0.5, 1, 2, 3.5, np.inf]))} if metric == "minkowski" else {}
    assert_like(onefold.pdist, distance.pdist, x, metric, **options)
    assert_like(onefold.cdist, distance.cdist, np.asfortranarray(x), y[::-1], metric, **options)


SCIPY_NAMES = """canberra braycurtis euclid eu e sqeuclid sqe cblock cb c chebychev cheby cheb ch pnorm mi m
    cos co matching hamm ha h jacc ja j"""


@pytest.mark.parametrize("alias", SCIPY_NAMES.split())
def test_names_mean_what_they_do_in_scipy(alias):
    x = np.random.default_rng(1).integers(0, 2 if alias[0] == "j" else 9, size=(20, 30)).astype(float)
    assert_like(onefold.pdist, distance.pdist, x, alias)


def test_tanimoto_is_jaccard_of_the_unpacked_bits():
    bits = np.random.default_rng(1).random((20, 300)) < 0.2
    for x in (bits, np.packbits(bits, axis=1)):
        np.testing.assert_array_equal(onefold.pdist(x, "tanimoto"), distance.pdist(bits, "jaccard"))
    with pytest.raises(TypeError, match="as many bits in both inputs"):
        onefold.cdist(bits, bits.astype("u1"), "tanimoto")


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angles(metric):
    x = np.random.default_rng(1).normal(size=(30, 7))
    assert_like(onefold.pdist, distance.pdist, x, metric)
    assert_like(onefold.cdist, distance.cdist, x, x[:4], metric=metric)


def test_an_output_is_returned_and_may_be_float64():
    x = np.random.default_rng(1).random((20, 3), np.float32)
    out = np.empty(190)
    assert onefold.pdist(x, out=out) is out
    np.testing.assert_allclose(out, distance.pdist(x), rtol=1e-15)
    assert onefold.mean(x, 0, out=out[:3]).base is out
    assert_same(out[:3], onefold.mean(x, 0, dtype=np.float64))
    assert_same(onefold.median(x, 0, out=out[:3]), onefold.median(x, 0, dtype=float))
    for function in onefold.skew, onefold.kurtosis, onefold.ptp:
        assert_same(function(x, 0, out=out[:3]), function(x, 0, dtype=float))
    assert_same(onefold.norm(x, 1, axis=0, out=out[:3]), onefold.sum(x, 0, dtype=float))
    assert_same(onefold.vecdot(x, x, out=out[:20]), onefold.sum(x, 1, weights=x, dtype=float))
    assert_same(onefold.any(x > 0.5, 1, out=np.empty(20, bool)), (x > 0.5).any(1))
    assert_same(onefold.sum([1, 2], out=np.zeros((), int)), np.array(3))
    assert_same(onefold.sum([1, 2], dtype=np.int64), np.int64(3))
