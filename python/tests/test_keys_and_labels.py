"""Keys and labels that could put an element in the wrong group without a sign."""

import pickle

import numpy as np
import pandas as pd
import pytest

import onefold


def test_a_null_in_a_dictionary_is_no_key():
    pa = pytest.importorskip("pyarrow")
    keys = pa.chunked_array([pa.array(["a", None, "b"]).dictionary_encode()])
    assert onefold.group_by([1, 2, 4], keys)[1].tolist() == [1, 4]


def test_a_last_nul_is_part_of_a_key():
    assert onefold.group_by([1, 2, 4], ["a", "a\0", "b"])[1].tolist() == [1, 2, 4]


def test_a_pickled_summary_keeps_its_columns_names():
    frames = pd.DataFrame({"a": [1], "b": [10]}), pd.DataFrame({"b": [10], "a": [1]})
    one, other = (pickle.loads(pickle.dumps(onefold.Summary(axis=0).add(each))) for each in frames)
    with pytest.raises(ValueError, match="index"):
        one.merge(other)
    assert one.add(frames[0]).result().sum.tolist() == [2, 20]


def test_bools_are_no_index():
    with pytest.raises(ValueError, match="must be of integers, not of bool"):
        onefold.index_add(np.zeros(3), np.array([True, False, True]), [1.0, 2.0, 4.0])


def test_an_empty_chunk_changes_no_group():
    x = pytest.importorskip("dask.array").ones((4, 1), chunks=(2, (0, 1)))
    assert onefold.group_reduce(x, [0, 1, 0, 1], axis=0).compute().tolist() == [[2], [2]]
