"""Dask arrays give NumPy's bits for any chunks, also across worker processes."""

import os
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libraries import assert_same, parts_of

import onefold

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

NAMES = ["sum", "mean", "var", "std", "norm", "min", "max", "argmin", "argmax", "describe"]
NAMES += ["ptp", "count_nonzero", "any", "all", "skew", "kurtosis"]
random = np.random.default_rng(9)


def computed(result):
    return dask.compute(*parts_of(result))


@settings(max_examples=150)
@given(
    name=st.sampled_from(NAMES),
    dtype=st.sampled_from(["f4", "f8", "i2", "u4"]),
    chunks=st.tuples(st.sampled_from([1, 9, 33, 70]), st.integers(5, 12), st.integers(1, 2)),
    axis=st.sampled_from([None, 0, 1, -1, (1, 0), (0, 2), ()]),
    keepdims=st.booleans(),
    extra=st.sampled_from([None, "where", "masked", "nan"]),
)
def test_any_chunks(name, dtype, chunks, axis, keepdims, extra):
    x = np.random.default_rng(1).integers(0, 20, (70, 12, 2)).astype(dtype)  # with ties
    options = {"axis": axis, "keepdims": keepdims}
    if extra == "where":
        options["where"] = x[0] % 3 == 0
    if extra == "masked":
        x = np.ma.masked_less(x, 5)
    if extra == "nan":
        x, options["skip_nan"] = np.where(x == 3, np.nan, x / 7), True
    with dask.config.set(scheduler="synchronous"):
        found = computed(getattr(onefold, name)(da.from_array(x, chunks, asarray=False), **options))
    assert_same(found, getattr(onefold, name)(x, **options))


@pytest.mark.parametrize(("chunks", "axis"), [((33, 5, 3), 0), ((20, 11, 3), (2, 1)), ((9, 12, 3), None)])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_weights(chunks, axis, dtype):
    x = random.integers(0, 20, (80, 12, 3)).astype(dtype)
    weights = np.ma.masked_less(random.integers(0, 9, 80 if axis == 0 else (12, 3)), 2)
    lazy = da.from_array(x, chunks)
    for same in weights, da.from_array(weights, 7, asarray=False):
        for function in onefold.sum, onefold.std:
            options = {"axis": axis, "where": x % 5 > 0}
            assert_same(
                computed(function(lazy, weights=same, **options)), function(x, weights=weights, **options)
            )
        found = onefold.average(lazy, axis, same.T if axis else same, True)
        assert_same(computed(found), onefold.average(x, axis, weights.T if axis else weights, True))


def test_norms():
    x = random.normal(size=(90, 2))
    assert_same(computed(onefold.norm(da.from_array(x, 7), np.inf, axis=0)), abs(x).max(0))
    assert_same(computed(onefold.norm(da.from_array(x, 7), 1, axis=0)), onefold.sum(abs(x), 0))


def test_results_are_lazy_and_errors_are_not():
    x = da.ones((10, 4), chunks=3)
    assert isinstance(onefold.sum(x), da.Array) and isinstance(onefold.describe(x, 0).mean, da.Array)
    assert float(onefold.sum(x[:0])) == 0
    assert onefold.sum(x[:0], 0).compute().tolist() == [0] * 4
    assert float(onefold.sum(x[0, 0])) == 1
    assert_same(onefold.sum(da.full(8, 2**62, chunks=3)), 2**65)
    with pytest.raises(OverflowError, match="int64"):
        onefold.sum(da.full(8, 2**62, chunks=3), 0).compute()
    for error, cause, run in [
        (ValueError, "empty", lambda: onefold.min(x[:0])),
        (TypeError, "complex", lambda: onefold.sum(x * 1j)),
        (TypeError, "where is of float64", lambda: onefold.sum(x, where=x)),
        (ValueError, "negative", lambda: onefold.var(x, weights=-x).compute()),
        (ValueError, "does not broadcast", lambda: onefold.sum(x, where=[True, False])),
        (ValueError, r"weights have shape \(10,\)", lambda: onefold.mean(x, 1, weights=x[:, 0])),
        (TypeError, r"compute\(\)", lambda: onefold.vecdot(x, x)),
        (TypeError, r"compute\(\)", lambda: onefold.mean(np.ones(4), weights=x[0])),
        (ValueError, "compute_chunk_sizes", lambda: onefold.sum(x[x > 0])),
        (TypeError, r"compute\(\)", lambda: onefold.median(x)),
    ]:
        with pytest.raises(error, match=cause):
            run()


@pytest.mark.parametrize("chunks", [2, 6])
def test_masks_and_the_extreme_of_nothing(chunks):
    x = da.arange(6, chunks=chunks)
    where = np.ma.array([True] * 6, mask=[1, 1, 0, 0, 1, 1])
    for same in where, da.from_array(where, 4, asarray=False):
        assert onefold.sum(x, where=same) == 5
        assert onefold.max(x, where=same).compute() == 3
    with pytest.raises(ValueError, match="every element is masked"):
        onefold.max(x, where=x < 0).compute()
    assert onefold.max(x, where=x < 0, initial=-1).compute() == -1
    assert onefold.max(x, 0, where=x < 0).compute() == -(2**63)


@pytest.mark.parametrize("chunks", [(100, 6), (17, 4)])
@pytest.mark.parametrize("density", [False, True])
def test_histograms(chunks, density):
    x = np.ma.masked_greater(random.normal(size=(100, 6)).astype("f4"), 2)
    x[3, 3] = np.nan
    weights = np.ma.masked_less(
        random.normal(size=x.shape) * 10.0 ** random.integers(-20, 20, x.shape), -1e10
    )
    x[50, 2], weights[50, 2] = -9, np.nan
    for bins in {"bins": 7}, {"bins": 5, "range": (-1, 1)}, {"bins": [-np.inf, 0, 0, 0.5, 1, 1]}:
        for each in None, weights, random.integers(0, 2**62, x.shape):
            options = {
                **bins,
                "density": density,
                "weights": each,
                "where": np.arange(6) > 0,
                "skip_nan": True,
            }
            counts, edges = onefold.histogram(da.from_array(x, chunks, asarray=False), **options)
            assert_same((counts.compute(), edges), onefold.histogram(x, **options))
    with pytest.raises(ValueError, match="has a NaN"):
        onefold.histogram(da.from_array(x.data, chunks))
    for few in np.ones(0), np.array(3.0):
        assert_same(computed(onefold.histogram(da.from_array(few), 2)), onefold.histogram(few, 2))


@settings(max_examples=60)
@given(
    op=st.sampled_from(["count", "sum", "mean", "std", "max", "argmin", "skew", "any", "describe"]),
    dtype=st.sampled_from(["f4", "i2"]),
    chunks=st.tuples(st.sampled_from([9, 33, 70]), st.sampled_from([9, 18]), st.integers(1, 2)),
    axis=st.sampled_from([None, 0, 1]),
    extra=st.sampled_from([None, "weights", "where", "masked", "lazy labels"]),
)
def test_groups(op, dtype, chunks, axis, extra):
    source = np.random.default_rng(2)
    x = source.integers(0, 20, (70, 18, 2)).astype(dtype)
    labels = (
        np.minimum(source.zipf(1.6, x.shape if axis is None else x.shape[axis]), 9) * 2 - 3
    )  # -1, 1, 3...
    options = {"axis": axis}
    if extra == "weights" and op in ("sum", "mean", "std"):
        options["weights"] = source.random(labels.shape)
    if extra == "where":
        options["where"] = x[0] % 3 == 0
    if extra == "masked":
        x, labels = np.ma.masked_less(x, 5), np.ma.masked_equal(labels, 3)
    same = da.from_array(labels, 11) if extra == "lazy labels" else labels
    with dask.config.set(scheduler="synchronous"):
        found = computed(onefold.group_reduce(da.from_array(x, chunks, asarray=False), same, op, **options))
    assert_same(found, onefold.group_reduce(x, labels, op, **options))


def test_keys_and_bad_labels():
    x, keys = da.ones((80, 2), chunks=40), np.arange(80) % 3 * 20240131
    found, sums = onefold.group_by(x, da.from_array(keys, 7))
    assert (found.tolist(), sums.compute()[:, 0].tolist()) == ([0, 20240131, 40480262], [27, 27, 26])
    assert onefold.group_reduce(x, np.full(80, -1), axis=0).compute().shape == (0, 2)
    for error, cause, run in [
        (ValueError, "20240131", lambda: onefold.group_reduce(x, keys, groups=3, axis=0)),
        (
            ValueError,
            "20240131",
            lambda: onefold.group_reduce(x, da.asarray(keys), groups=3, axis=0).compute(),
        ),
        (ValueError, r"keys have shape \(79,\)", lambda: onefold.group_by(x, keys[1:])),
        (ValueError, "weights have shape", lambda: onefold.group_by(x, keys, weights=keys[1:])),
        (MemoryError, "memory", lambda: onefold.group_reduce(x, keys, groups=2**39, axis=0).compute()),
        (TypeError, r"compute\(\)", lambda: onefold.group_by(x, keys, "median")),
    ]:
        with pytest.raises(error, match=cause):
            run()


def never(block):
    raise AssertionError("a block was computed")


def test_a_chunked_data_array_stays_lazy():
    xarray = pytest.importorskip("xarray")
    coordinates = {"time": np.arange(80), "lat": [0.0, 30.0, 60.0]}
    eager = xarray.DataArray(random.normal(size=(80, 3)), coordinates, ["time", "lat"])
    lazy, weights = eager.chunk(time=33), np.cos(np.deg2rad(eager.lat))
    unread = lazy.copy(data=lazy.data.map_blocks(never, meta=eager.data))
    assert isinstance(onefold.mean(unread, 1, weights=weights, where=unread > 0), da.Array)
    assert isinstance(onefold.group_by(unread, unread.time % 12, "mean", weights=unread.time)[1], da.Array)
    assert isinstance(unread.reduce(onefold.nanmean, "time").data, da.Array)
    assert_same(lazy.reduce(onefold.std, "time", ddof=1).values, onefold.std(eager, 0, ddof=1))
    assert_same(computed(onefold.mean(lazy, weights=weights)), onefold.mean(eager, weights=weights))
    with pytest.raises(ValueError, match="different indexes along 'lat'"):
        onefold.mean(lazy, 1, weights=weights[::-1])


def test_a_mean_over_time_holds_few_chunks():
    x = da.map_blocks(lambda: np.ones((40, 5000), "f4"), chunks=((40,) * 100, (5000,)), dtype="f4")
    mean = pickle.loads(pickle.dumps(onefold.mean(da.ones((80, 3), chunks=40), 0)))
    assert mean.compute().tolist() == [1, 1, 1]
    tracemalloc.start()
    try:
        assert onefold.mean(x, 0).compute(scheduler="synchronous").tolist() == [1] * 5000
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    finally:
        tracemalloc.stop()


def test_on_a_cluster_of_processes():
    distributed = pytest.importorskip("distributed")
    x = random.normal(size=(3000, 40)) * 10.0 ** random.integers(-30, 30, (3000, 40))
    with (
        distributed.LocalCluster(
            n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert len({os.getpid(), *client.run(os.getpid).values()}) == 4
        for chunks in (3000, 40), (271, 40), (1000, 7):
            for axis in None, 0, 1:
                assert_same(
                    computed(onefold.describe(da.from_array(x, chunks), axis)), onefold.describe(x, axis)
                )
        lazy = da.from_array(x, (700, 30))
        assert_same(computed(onefold.var(lazy, 0, weights=abs(lazy))), onefold.var(x, 0, weights=abs(x)))
