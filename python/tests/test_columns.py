"""Columns and tables of any library, through the Arrow PyCapsule interface."""

import gc
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from libraries import assert_same

import onefold

BIG = 2**53 + 1
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


class Streamed:
    """Of a library that onefold does not know. Like a database's cursor, it can be read once."""

    def __init__(self, source):
        self.source = source

    def __arrow_c_stream__(self, requested_schema=None):
        source, self.source = self.source, None
        return source.__arrow_c_stream__()


class Whole:
    def __init__(self, source):
        self.source = source

    def __arrow_c_array__(self, requested_schema=None):
        return self.source.__arrow_c_array__()


def streamed(items, type=None):
    return Streamed(pa.chunked_array([pa.array(items, type)]))


@pytest.fixture(params=["pyarrow", "polars", "pandas", "unknown"])
def convert(request):
    """From pyarrow's column or table."""
    if request.param == "polars":
        polars = pytest.importorskip("polars")
        return lambda x: polars.DataFrame(x) if isinstance(x, pa.Table) else polars.Series(x)
    if request.param == "pandas":
        return lambda x: x.to_pandas(types_mapper=pd.ArrowDtype)
    return Streamed if request.param == "unknown" else lambda x: x


@given(st.sampled_from(TYPES), st.integers(0, 2**32), st.integers(0, 40), st.booleans())
def test_any_type_slice_and_chunks(dtype, seed, skipped, is_coded):
    random = np.random.default_rng(seed)
    values, nulls = random.integers(0, 100, 40).astype(dtype), random.random(40) < random.random()
    column = pa.array(values, mask=nulls)
    if is_coded:
        column = pa.DictionaryArray.from_arrays(pa.array(np.arange(39, -1, -1, "i1")), column[::-1])
    cuts = np.sort(random.integers(skipped, 41, 2))
    chunked = pa.chunked_array([column[skipped : cuts[0]], column[cuts[0] : cuts[1]], column[cuts[1] :]])
    expected = onefold.describe(np.ma.array(values, mask=nulls)[skipped:])
    assert_same(onefold.describe(Whole(column[skipped:])), expected)
    assert_same(onefold.describe(Streamed(chunked)), expected)
    assert_same(onefold.Summary().add(Streamed(chunked)).result(), expected)


def test_nulls_and_integers_survive_in_every_role(convert):
    def column(*items):
        return convert(pa.chunked_array([items[:1], items[1:]], pa.array(items).type))

    found = onefold.describe(column(BIG, None, 1 - BIG))
    assert (found.sum, found.count, found.missing, found.max, found.argmin) == (1, 2, 1, BIG, 2)
    assert np.isnan(onefold.sum(column(1.0, None, np.nan)))
    assert onefold.median(column(1, None, 3)) == 2
    assert onefold.dot(column(BIG, None, 1), column(1, 5, None)) == BIG
    assert onefold.dot([1, 1, 1], column(BIG, None, 1)) == BIG + 1
    found = onefold.describe(column(1, None, None, 8), where=column(True, True, None, None))
    assert (found.sum, found.missing) == (1, 1)
    assert onefold.Summary().add(column(1, None, 4), where=column(None, True, True)).result().sum == 4
    assert onefold.histogram(column(0, 1, None, 1), 2, weights=column(2, None, 4, 8))[0].tolist() == [2, 8]
    assert onefold.group_reduce(column(1, 2, None, 8), column(0, None, 1, 0)).tolist() == [9, 0]
    assert onefold.segment_reduce(column(1, None, 4), column(0, 2, 3)).tolist() == [1, 4]
    assert onefold.pairwise([1], column(BIG, 1)).tolist() == [[BIG + 1, 2]]
    assert onefold.quantile([0, 4], column(0.25, 0.5)).tolist() == [1, 2]
    for refused in (
        lambda: onefold.pairwise(column(1, None)),
        lambda: onefold.segment_reduce([1, 2], column(0, None)),
        lambda: onefold.variogram([[0], [1]], column(1.0, None), bins=[0, 2]),
        lambda: onefold.quantile([1], column(0.5, None)),
    ):
        with pytest.raises((TypeError, ValueError), match="masked or null"):
            refused()


def test_a_table_is_a_matrix(convert):
    def table(**columns):
        return convert(pa.concat_tables([pa.table(columns)[:1], pa.table(columns)[1:]]))

    assert onefold.sum(table(a=[BIG, None, 1], b=[True, True, None]), 0).tolist() == [BIG + 1, 2]
    assert onefold.sum(table(a=[2**60, None], b=[None, 0.5]), 1).tolist() == [2**60, 0.5]
    assert onefold.sum(table(a=pa.array([2**63, 1], "uint64"), b=[1, 0])) == 2**63 + 2
    assert onefold.mean(table(t=[1e16, 4.0]), 0).tolist() == [5e15 + 2]
    assert onefold.Summary().add(table(a=[1, 9], b=[9, None])).result().argmax == 1
    assert onefold.pdist(table(x=[0, 3], y=[0.0, 4.0])).tolist() == [5]
    assert onefold.sum(convert(pa.table({"a": [1], "b": [2]})[:0]), 0).tolist() == [0, 0]
    with pytest.raises(onefold.DTypeError, match="column 'city' are strings"):
        onefold.sum(table(a=[1, 2], city=["Oslo", "Lima"]))
    with pytest.raises(onefold.DTypeError, match="column 'day' are dates"):
        onefold.sum(table(a=[1, 2], day=pa.array([1, 2], pa.date32())))
    with pytest.raises(ValueError, match=f"{BIG} of column 'id'"):
        onefold.sum(table(price=[0.5, 1.0], id=[1, BIG]))


def test_lists_of_one_length_are_an_axis(convert):
    points = pa.array([[9, 9], [0, BIG], None, [3, None]], pa.list_(pa.int64(), 2))[1:]
    assert onefold.sum(convert(pa.chunked_array([points])), 0).tolist() == [3, BIG]


def test_null_and_sliced_records():
    records = pa.array([{"a": 9, "b": 9}, {"a": 1, "b": 2}, None, {"a": 4, "b": None}])[1:]
    found = onefold.describe(Whole(records), 0)
    assert (found.sum.tolist(), found.missing.tolist()) == ([5, 2], [1, 2])


def test_a_column_of_nulls_alone_promotes_no_other():
    assert onefold.describe(streamed([None, None])).missing == 2
    assert onefold.sum(pa.table({"a": [BIG], "b": [None]})) == BIG


def test_numbers_that_stand_for_something_else_are_refused():
    months = pa.array(pd.period_range("2024-01", periods=2, freq="M"))
    for column, cause in [
        (months, "pandas.period"),
        (pa.array([1], pa.timestamp("s")), "times"),
        (pa.array([1], pa.decimal128(20)), "decimals"),
        (pa.array(["a"]).dictionary_encode(), "strings"),
        (pa.array([[1], [2, 3]]), "lists"),
    ]:
        with pytest.raises(onefold.DTypeError, match=cause):
            onefold.sum(column)


def test_a_stream_that_fails_leaves_the_summary_alone():
    batch = pa.record_batch({"a": [1, 2]})

    def batches():
        yield batch
        raise RuntimeError("the disk is gone")

    summary = onefold.Summary().add([5])
    with pytest.raises(OSError, match="the disk is gone"):
        summary.add(pa.RecordBatchReader.from_batches(batch.schema, batches()))
    assert summary.result().sum == 5


def test_chunks_are_released_as_a_summary_passes_them():
    gc.collect()
    start, held = pa.total_allocated_bytes(), []

    def batches():
        for _ in range(20):
            held.append(pa.total_allocated_bytes() - start)
            yield pa.record_batch({"a": pa.repeat(1.0, 10_000)})

    reader = pa.RecordBatchReader.from_batches(pa.schema({"a": "f8"}), batches())
    assert onefold.Summary().add(reader).result().sum == 200_000
    assert max(held) < 3 * 80_000 and pa.total_allocated_bytes() == start


@pytest.mark.parametrize(("library", "dtype"), [("polars", "None"), ("pandas", "'Int64'")])
def test_pyarrow_is_not_needed(library, dtype):
    pytest.importorskip(library)
    program = f"""
import sys; sys.modules["pyarrow"] = None
import onefold, {library} as library
column = library.Series([{BIG}, None, 1], dtype={dtype})
assert onefold.sum(column) == onefold.sum(library.DataFrame({{"a": column}})) == {BIG + 1}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
