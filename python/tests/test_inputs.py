"""What NumPy can read: views, files, buffers, lists, pandas, Arrow and masked arrays."""

import array
import tracemalloc
from collections import deque

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libraries import assert_same

import onefold

X = np.random.default_rng(2).normal(size=(40, 30))
MASKED = np.ma.masked_greater(X, 1)


def test_views_are_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2000, 1000)))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    for view in mapped, mapped.T, mapped[::-1, ::2], np.broadcast_to(1.0, (2000, 1000)), memoryview(mapped):
        assert onefold.sum(view) == onefold.Summary().add(view).result().sum == np.size(view)
        assert onefold.median(view, 0)[0] == onefold.histogram(view, 1, (0, 1))[1][1] == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


def test_awkward_memory():
    records = np.zeros(X.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = X
    shifted = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    for same in X.astype(">f8"), records["value"], shifted, X.tolist(), pd.DataFrame(X):
        assert_same(onefold.sum(same), onefold.sum(X))
        assert_same(onefold.describe(same, 0), onefold.describe(X, 0))
        assert_same(onefold.pdist(same), onefold.pdist(X))
    assert onefold.sum(np.uint8([2, 0, 255]).view(bool)) == 2


def test_buffers_scalars_and_lists():
    for numbers in array.array("h", [1, 2, 3]), bytearray([1, 2, 3]), (1, 2, 3), range(4), 6, np.int8(6):
        assert_same(onefold.sum(numbers), 6)
    assert_same(onefold.sum([]), np.float64(0))
    assert onefold.sum([2**63, 2**63]) == 2**64
    assert onefold.sum([2**60, 0.5]) == 2**60
    assert_same(onefold.cdist(np.float32([[3, 4]]), [[0, 0]]), np.float32([[5]]))


def test_a_list_takes_the_other_type():
    assert_same(onefold.cdist([[0, 0]], np.float32([[3, 4]])), np.float32([[5]]))
    for one, other in ([1, 2], [3.0, 4.0]), ([3.0, 4.0], [1, 2]):
        assert_same(onefold.dot(one, other), np.float64(11))


def test_pandas():
    series = pd.Series([1.0, np.nan, 3.0], index=[7, 8, 9])
    assert np.isnan(onefold.mean(series))
    assert (onefold.mean(series, skip_nan=True), onefold.argmax(series, skip_nan=True)) == (2, 2)
    for dtype in "Int64", "int64[pyarrow]":
        found = onefold.describe(pd.Series([2**53 + 1, None, 1], dtype=dtype))
        assert (found.sum, found.count, found.missing, found.argmin) == (2**53 + 2, 2, 1, 2)
    assert onefold.sum(pd.Series([True, None, True], dtype="boolean")) == 2


def test_what_numpy_alone_would_lose():
    big = 2**53 + 1
    assert onefold.sum(pd.Series([big, None, 1], dtype="Int64").astype("category")) == big + 1
    frame = pd.DataFrame({"a": [big, 1], "b": [2, None]}, dtype="Int64")
    assert onefold.sum(frame, axis=0).tolist() == [big + 1, 2]
    masked = np.ma.array([1.0, 100, 3], mask=[0, 1, 0])
    assert onefold.sum([masked, masked, [1, 1, 1]]) == 11
    for mixed in deque([big, 1.0]), [masked, [big, 1, 1]]:
        with pytest.raises(ValueError, match="cannot hold the integer"):
            onefold.sum(mixed)


def test_arrow():
    column = pa.chunked_array([[9, None], [2**53 + 1, None, 1]])[1:]
    for same in column, column.combine_chunks(), pa.table({"a": column}):
        found = onefold.describe(same)
        assert (found.sum, found.count, found.missing, found.argmax) == (2**53 + 2, 2, 2, 1)
    assert onefold.sum(pa.array([True, True, None, False, True])[1:]) == 2


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_mask_is_honoured(axis):
    for name in ("sum", "mean", "var", "min", "max", "argmin", "argmax", "median"):
        expected = getattr(np.ma, name)(MASKED, axis)
        np.testing.assert_allclose(getattr(onefold, name)(MASKED, axis), np.asarray(expected), rtol=1e-12)
    assert_same(onefold.sum(MASKED, axis, where=X[0] > 0), onefold.sum(X, axis, where=(X[0] > 0) & (X <= 1)))
    assert_same(onefold.sum(X, axis, where=MASKED > 0), onefold.sum(X, axis, where=(X > 0) & (X <= 1)))
    assert_same(onefold.describe(MASKED, axis).missing, MASKED.mask.sum(axis))


def test_a_mask_is_honoured_beside_another_array():
    x = np.ma.array([1.0, np.inf, 3.0, 4.0, 9.0], mask=[0, 1, 0, 0, 1])
    y = np.ma.array([2.0, 0.0, 5.0, 7.0, 1.0], mask=[0, 0, 1, 0, 0])
    assert onefold.dot(x, y) == 30
    assert onefold.dot(x, [1, 1, 1, 1, 1]) == 8
    assert_same(onefold.histogram(x, 3), onefold.histogram([1.0, 3.0, 4.0], 3))
    assert onefold.histogram(x, 3, weights=y)[0].tolist() == [2, 0, 7]
    found = onefold.segment_reduce(x, [0, 1, 2, 5], "describe")
    assert (found.sum.tolist(), found.argmax.tolist(), found.missing.tolist()) == (
        [1, 0, 7],
        [0, -1, 3],
        [0, 1, 1],
    )
    found = onefold.group_reduce(x, np.ma.array([0, 0, -5, 0, 2], mask=y.mask), "describe")
    assert (found.sum.tolist(), found.argmax.tolist(), found.missing.tolist()) == (
        [5, 0, 0],
        [3, -1, -1],
        [1, 0, 1],
    )
    with pytest.raises(ValueError, match="decrease"):
        onefold.segment_reduce(x, [0, 2, 1])
    with pytest.raises(ValueError, match="masked"):
        onefold.pdist(MASKED)
    assert_same(onefold.pdist(np.ma.array(X, mask=False)), onefold.pdist(X))
