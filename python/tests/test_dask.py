"""Dask arrays give NumPy's bits for any chunks, also across worker processes."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libraries import assert_same, parts_of

import onefold

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

NAMES = ["sum", "mean", "var", "std", "norm", "min", "max", "argmin", "argmax", "describe"]
NAMES += ["ptp", "count_nonzero", "any", "all"]
random = np.random.default_rng(9)


def computed(result):
    return dask.compute(*parts_of(result))


@settings(max_examples=200)
@given(
    name=st.sampled_from(NAMES),
    dtype=st.sampled_from(["f4", "f8", "i2", "u4"]),
    chunks=st.tuples(st.integers(2, 5), st.integers(3, 12), st.integers(1, 2)),
    axis=st.sampled_from([None, 0, 1, -1, (1, 0), (0, 2), ()]),
    keepdims=st.booleans(),
    extra=st.sampled_from([None, "where", "masked", "nan"]),
)
def test_any_chunks(name, dtype, chunks, axis, keepdims, extra):
    x = np.random.default_rng(1).integers(0, 20, (5, 12, 2)).astype(dtype)  # with ties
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


@pytest.mark.parametrize(("chunks", "axis"), [((2, 5, 3), 0), ((1, 12, 3), (2, 1)), ((5, 12, 3), None)])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_what_no_summary_holds(chunks, axis, dtype):
    x = random.integers(0, 20, (5, 12, 3)).astype(dtype)
    weights = np.ma.masked_less(random.integers(0, 9, 5 if axis == 0 else (12, 3)), 2)
    lazy = da.from_array(x, chunks)
    for function in onefold.skew, onefold.kurtosis:
        assert_same(computed(function(lazy, axis)), function(x, axis))
    for same in weights, da.from_array(weights, 2, asarray=False):
        for function in onefold.sum, onefold.std:
            options = {"axis": axis, "where": x % 5 > 0}
            assert_same(
                computed(function(lazy, weights=same, **options)), function(x, weights=weights, **options)
            )
        found = onefold.average(lazy, axis, same.T if axis else same, True)
        assert_same(computed(found), onefold.average(x, axis, weights.T if axis else weights, True))


def test_norms():
    x = random.normal(size=(50, 2))
    assert_same(computed(onefold.norm(da.from_array(x, 7), np.inf, axis=0)), abs(x).max(0))
    assert_same(computed(onefold.norm(da.from_array(x, 1), 1, axis=1)), onefold.sum(abs(x), 1))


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
        (ValueError, r"skew cannot merge.*rechunk\(\)", lambda: onefold.skew(x)),
        (ValueError, "mean with weights cannot merge", lambda: onefold.mean(x, 0, weights=x)),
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
