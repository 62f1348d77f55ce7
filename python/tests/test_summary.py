"""Summary: splitting, pickles, stored bytes and Parquet."""

import copy
import itertools
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from libraries import assert_same

import onefold

DATA = Path(__file__).parents[2] / "tests/data"


@given(arrays.arrays(st.sampled_from(["f4", "f8", "i8"]), st.integers(0, 30)), st.booleans(), st.data())
def test_any_split_in_any_order_gives_the_same_bits(x, skip_nan, data):
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(x)), max_size=4))), len(x)]
    spans = list(itertools.pairwise(cuts))
    in_order, shuffled = onefold.Summary(), onefold.Summary(x.dtype)
    for first, end in spans:
        in_order.add(x[first:end])
    for first, end in data.draw(st.permutations(spans)):
        shuffled.merge(pickle.loads(pickle.dumps(onefold.Summary().add(x[first:end], first))))
    for summary in in_order, shuffled:
        assert_same(summary.result(skip_nan=skip_nan), onefold.describe(x, skip_nan=skip_nan))


def test_copies_are_independent_and_a_refusal_changes_nothing():
    summary = onefold.Summary().add([1, 2])
    copy.copy(summary).add([3])
    with pytest.raises(TypeError):
        summary.add(["text"])
    assert summary.merge(onefold.Summary()).merge(summary).result().sum == 6
    assert pickle.loads(pickle.dumps(onefold.Summary())).dtype is None
    assert onefold.Summary().result().count == 0
    assert repr(summary) == "<onefold.Summary of 4 int64 elements>"


TYPES = st.sampled_from(["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
CHUNKS = arrays.arrays(TYPES, st.integers(0, 5))


@given(CHUNKS, CHUNKS)
def test_chunks_of_two_types_are_promoted_or_refused(first, second):
    both = np.concatenate([first, second])
    summary = onefold.Summary().add(first)
    integers = [int(item) for chunk in (first, second) if chunk.dtype.kind != "f" for item in chunk]
    if both.dtype.kind == "f" and any(abs(item) > 2**53 for item in integers):
        with pytest.raises(onefold.DTypeError, match="only float64 in common"):
            summary.add(second)
        assert_same(summary.result(), onefold.describe(first))
    else:
        assert summary.add(second).to_bytes() == onefold.Summary().add(both).to_bytes()


def test_a_column_that_turns_from_integers_to_floats(lib):
    for summary in onefold.Summary(), onefold.Summary("float64"):
        summary.add(lib.array([1, 2]), **lib.options).add(lib.array([0.5, np.nan]), **lib.options)
        assert_same(summary.result(skip_nan=True), onefold.describe([1, 2, 0.5, np.nan], skip_nan=True))


def test_stored_states_open():
    found = pickle.loads((DATA / "summary-v1.pickle").read_bytes()).result()
    assert (found.count, found.missing, found.sum, found.argmax) == (3, 1, 0.5, 3)
    stored = (DATA / "summary-v1.bin").read_bytes()
    assert onefold.Summary.from_bytes(stored).result().count > 0
    with pytest.raises(ValueError, match="damaged"):
        onefold.Summary.from_bytes(stored[:-1] + b"?")
    with pytest.raises(ValueError, match="version 3"):
        onefold.Summary().__setstate__((3, None, 0))


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint8", "bool"])
def test_a_parquet_column_with_nulls(tmp_path, dtype):
    random = np.random.default_rng(8)
    values, nulls = random.uniform(0, 200, 10_000).astype(dtype), random.random(10_000) < 0.2
    nulls[3000:5000], nulls[7000:] = True, False
    pq.write_table(pa.table({"x": pa.array(values, mask=nulls)}), tmp_path / "x.parquet", row_group_size=1500)

    summary = onefold.Summary()
    for batch in pq.ParquetFile(tmp_path / "x.parquet").iter_batches(batch_size=777):
        summary.add(batch["x"])

    expected = onefold.Description(**{**vars(onefold.describe(values, where=~nulls)), "missing": nulls.sum()})
    assert_same(pickle.loads(pickle.dumps(summary)).result(), expected)
    assert_same(onefold.Summary().add(pq.read_table(tmp_path / "x.parquet")).result(), expected)
