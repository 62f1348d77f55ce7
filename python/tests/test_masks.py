"""Masks wherever an input carries one, integers in lists, and the extreme of nothing."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libraries import assert_same, call, library_named

import onefold

BIG = 2**53 + 1


class Flagged(np.ndarray):
    """A subclass with a mask of its own making."""


class InFile:
    """Its mask shows only when it is read."""

    def __init__(self, values, mask):
        self.stored = np.ma.array(values, mask=mask)

    def __array__(self, dtype=None, copy=None):
        return self.stored


def flagged(values, mask):
    array = np.array(values).view(Flagged)
    array.mask = np.array(mask)
    return array


def listed(values, mask):
    return [np.ma.masked if is_masked else value for value, is_masked in zip(values, mask, strict=True)]


def categorical(values, mask):
    return pd.Categorical.from_codes(np.where(mask, -1, np.unique_inverse(values)[1]), np.unique(values))


@pytest.fixture(params=[flagged, InFile, listed, categorical, "astropy", "astropy-data", "xarray"])
def masked(request):
    if request.param == "astropy":
        return pytest.importorskip("astropy.utils.masked").Masked
    if request.param == "astropy-data":
        image = pytest.importorskip("astropy.nddata").NDDataArray
        return lambda values, mask: image(np.array(values), mask=np.array(mask))
    if request.param == "xarray":
        named = pytest.importorskip("xarray").DataArray
        return lambda values, mask: named(pd.Series(categorical(values, mask)))
    return request.param


def test_a_mask_is_honoured_in_every_role(masked):
    x = masked([BIG, 900, 4], [False, True, False])
    for found in onefold.describe(x), onefold.Summary("int64").add(x).result():
        assert (found.sum, found.count, found.missing, found.argmin) == (BIG + 4, 2, 1, 2)
    assert onefold.sum([[x, x], [x, [1, 1, 1]]], (0, 1)).tolist() == [3 * BIG + 1, 1, 13]
    assert onefold.quantile(x, 0) == 4
    assert (
        onefold.dot(x, [1, 1, 1]) == onefold.dot(np.ones(3, int), x) == onefold.dot([1, 1, 1], x) == BIG + 4
    )
    assert onefold.sum([1, 2, 4], where=masked([True, True, False], [False, True, False])) == 1
    assert onefold.histogram([0, 1, 2], 3, weights=x)[0].tolist() == [2**53, 0, 4]
    assert onefold.group_reduce([1, 2, 4], masked([0, 0, 1], [True, False, False])).tolist() == [2, 4]
    assert onefold.segment_reduce(x, [0, 1, 3]).tolist() == [BIG, 4]
    assert onefold.sum(np.ones((3, 2), int), 0, weights=x).tolist() == [BIG + 4] * 2
    assert onefold.sum([1, np.nan, 1], weights=x, where=[False, True, True]) == 4
    assert onefold.segment_reduce([1, 1, 1], [0, 2, 3], weights=x).tolist() == [BIG, 4]
    assert onefold.vecdot(np.ones((2, 3), int), x).tolist() == [BIG + 4] * 2
    assert onefold.average(x, weights=[0, 5, 2], returned=True) == (4, 2)
    assert onefold.average(x, returned=True)[1] == onefold.count_nonzero(x) == 2
    for refused in (
        lambda: onefold.pairwise(x),
        lambda: onefold.cdist(np.zeros((1, 3), int), [x]),
        lambda: onefold.cdist([x], np.zeros((1, 3), int)),
        lambda: onefold.pair_histogram(np.eye(3), bins=[0, 9], weights=x),
        lambda: onefold.histogram([1], masked([0, 1, 2], [False, True, False])),
    ):
        with pytest.raises((TypeError, ValueError), match="masked or null"):
            refused()


def test_what_lies_under_a_mask_is_not_looked_at():
    labels = np.ma.array([1, 99, -5, 0, 1], mask=[0, 1, 1, 0, 0])
    x = np.ma.array([np.inf, np.nan, 1, 2, 4], mask=[1, 1, 0, 0, 0])
    found = onefold.group_reduce(x, labels, "describe")
    assert (found.sum.tolist(), found.missing.tolist(), found.argmax.tolist()) == ([2, 4], [0, 1], [3, 4])
    assert onefold.group_reduce([1], np.ma.masked_all(1, int)).shape == (0,)
    assert onefold.var([1, 5, 3], weights=np.ma.array([1, -1, 1], mask=[0, 1, 0])) == 1
    assert onefold.dot(x, np.ones(5)) == onefold.dot(np.ones(5, "i1"), x) == 7


def test_a_stream_is_read_once():
    def stream(values):
        return pa.table({"a": values}).to_reader()

    assert onefold.average(stream([1, 5, None]), weights=stream([3, 1, 9]), returned=True) == (2, 4)
    assert onefold.norm(stream([1, -5, None]), 1, axis=0).tolist() == [6]


def test_a_masked_array_is_no_out_and_no_initial():
    for out in np.ma.zeros(2), flagged([0.0, 0.0], [True, False]):
        with pytest.raises(TypeError, match="plain array"):
            onefold.sum(np.eye(2), 0, out=out)
    with pytest.raises(TypeError, match=r"initial is masked"):
        onefold.max([-1.0], initial=np.ma.masked)


def test_a_mask_that_is_not_understood_is_refused():
    with pytest.raises(TypeError, match="mask of the Flagged"):
        onefold.sum(flagged([1, 2, 3], [True, False]))


def test_labels_are_not_taken_for_attributes():
    assert onefold.sum(pd.Series([1, 2, 4, 8], index=["columns", "mask", "dims", "categories"])) == 15
    assert onefold.sum(pd.DataFrame({"dtype": [1], "mask": [True], "array": [2], "name": [4]})) == 8
    xarray = pytest.importorskip("xarray")
    assert onefold.sum(xarray.DataArray([1, 2], dims="x", coords={"mask": ("x", [True, False])})) == 3


def test_the_columns_of_a_frame_keep_their_masks_and_names():
    frame = pd.DataFrame({"a": pd.Categorical([BIG, None]), "b": pd.Categorical([None, None]), "c": [1, 2]})
    found = onefold.describe(frame, 0)
    assert (found.sum.tolist(), found.missing.tolist()) == ([BIG, 0, 3], [1, 2, 0])
    assert onefold.sum([pa.array([BIG, None]), pd.array([None, 1])]) == BIG + 1
    for text in frame.assign(city=["Oslo", "Lima"]), pd.Series(["Oslo"], name="city"):
        with pytest.raises(onefold.DTypeError, match="column 'city' are text"):
            onefold.sum(text)
    with pytest.raises(onefold.DTypeError, match="column 'city' are text"):
        onefold.sum(frame.assign(city=pd.Categorical(["Oslo", "Lima"])))
    with pytest.raises(ValueError, match=f"{BIG} of column 'a'"):
        onefold.sum(frame.assign(d=0.5))


def test_a_list_of_integers_stays_integers():
    assert_same(onefold.sum([2**63, 1]), 2**63 + 1)
    assert_same(onefold.max([[2**64 - 1], [0]]), np.uint64(2**64 - 1))
    assert_same(onefold.sum([np.uint64(BIG), -1]), BIG - 1)
    assert_same(onefold.sum([np.uint64(1), np.int64(2)]), 3)
    assert_same(onefold.sum([np.uint64([2**63]), np.int64([1])]), 2**63 + 1)
    with pytest.raises(ValueError, match="no integer type holds"):
        onefold.sum([2**63, -1])


def test_a_masked_list_beside_another_library(lib):
    weights = [1.0, np.ma.masked, 4.0]
    x = lib.array([1.0, 2.0, 3.0])
    if isinstance(x, np.ndarray) or x.__dlpack_device__()[0] == 1:
        assert lib.get(onefold.dot(x, weights, **lib.options)) == 13
        places = onefold.group_reduce(x, [np.ma.masked, 0, 0], "argmin", **lib.options)
        assert_same(lib.get(places), np.array([1]))
    else:
        with pytest.raises(ValueError, match="masked"):
            onefold.dot(x, weights)


@pytest.mark.parametrize("function", [onefold.min, onefold.max])
@pytest.mark.parametrize("dtype", ["?", "i2", "u8"])
def test_the_extreme_of_no_integers_is_an_error(lib, function, dtype):
    x, nothing = np.ones((2, 3), dtype), np.zeros(3, bool)
    for keepdims in False, True:
        with pytest.raises(ValueError, match="every element is masked"):
            call(lib, function, x, where=nothing, keepdims=keepdims)
    assert call(lib, function, x, where=np.array([False, False, True])) == 1
    assert call(lib, function, x, where=nothing, initial=0) == 0
    assert np.isnan(call(lib, function, x.astype("f4"), where=nothing))
    far_end = getattr(call(lib, onefold.describe, x, where=nothing), function.__name__)
    assert call(lib, function, x, (0, 1), where=nothing) == far_end


def test_the_extreme_of_no_integers_is_an_error_for_nulls():
    for x in pd.Series([None, None], dtype="Int64"), pa.array([None], "int8"), np.ma.masked_all((), int):
        with pytest.raises(ValueError, match="every element is masked"):
            onefold.max(x)


def test_a_torch_cuda_graph_needs_initial_for_masked_integers():
    lib = library_named("torch-cuda")
    x, where = lib.array([1, 7, 3]), lib.array([True, False, True])
    graph = lib.torch.cuda.CUDAGraph()
    with lib.torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="graph cannot capture"):
            onefold.max(x, where=where)
        top = onefold.max(x, where=where, initial=0)
    graph.replay()
    assert top.item() == 3


@pytest.mark.parametrize("shape", [(2,), (2, 3)])
@pytest.mark.parametrize("function", [onefold.sum, onefold.median, onefold.histogram, onefold.Summary().add])
def test_a_misshapen_where_is_refused_as_for_any_input(function, shape):
    x = np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0])
    with pytest.raises(ValueError, match=r"the mask has shape .* does not broadcast to the input's"):
        function(x, where=np.ones(shape, bool))
