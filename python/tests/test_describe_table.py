"""describe_table, against `describe` of each group's rows and against pandas."""

import datetime as dt
import gc
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import onefold

random = np.random.default_rng(18)


def rows_of(table):
    found = pa.table(table)
    found.validate(full=True)
    return found.to_pylist()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("by", [None, "k", ["j", "k"]])
def test_parquet_in_batches(tmp_path, by, threads):
    count = 40_000
    keys = np.array([f"key {k}" for k in np.minimum(random.zipf(1.5, count), 60)])
    other = random.integers(-1, 2, count)
    columns = {
        "x": np.ma.masked_less(random.normal(size=count) * 10.0 ** random.choice([0, 0, 0, 200], count), -1),
        "n": np.ma.masked_equal(random.integers(-9, 9, count).astype("i2"), 3),
    }
    lacking = random.random(count) < 0.1
    table = pa.table({"k": pa.array(keys, mask=lacking), "note": keys, **columns, "j": other})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=25_000)
    batches = pq.ParquetFile(tmp_path / "a.parquet").iter_batches(batch_size=19_000)
    found = rows_of(onefold.describe_table(batches, by, columns=["x", "n"], ddof=1, threads=threads))

    assert len(found) == 2 * (1 if by is None else table.to_pandas().groupby(by).ngroups)
    for row in found:
        where = np.ones(count, bool) if by is None else (keys == row.pop("k")) & ~lacking
        where &= other == row.pop("j", other)
        expected = vars(onefold.describe(columns[row.pop("name")], where=where, ddof=1, dtype="f8"))
        expected |= {"min": np.nan, "max": np.nan} if row["count"] == 0 else {}
        np.testing.assert_equal(row, expected)


def test_more_keys_than_the_threads_keep():
    keys = random.permutation(300_000) % 150_000
    found = onefold.describe_table(pa.table({"k": keys, "x": keys}), "k", threads=4)
    assert np.array_equal(found["k"], np.arange(150_000)) and np.array_equal(found["sum"], 2 * found["k"])
    assert np.array_equal(found["argmin"], np.unique(keys, return_index=True)[1])


DAY = dt.datetime(1969, 12, 31)
TEXTS = ["", "B", "a", "a" * 40, "é"]


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        *[(kind, TEXTS) for kind in (pa.string(), pa.large_string(), pa.string_view())],
        (pa.dictionary(pa.int8(), pa.string()), TEXTS),
        (pa.binary(), [b"\0", b"\0\0", b"\xff"]),
        (pa.binary(2), [b"\0b", b"a\0"]),
        (pa.bool_(), [False, True]),
        (pa.int8(), [-128, -1, 0, 127]),
        (pa.uint64(), [0, 255, 256, 2**64 - 1]),
        (pa.int64(), [-(2**63), 2**53, 2**53 + 1]),
        (pa.float32(), [-np.inf, -1.5, -0.25, 0.0, 2.0]),
        (pa.decimal128(20, 2), [Decimal("-1.25"), Decimal("0.10"), Decimal("123456789012345678.90")]),
        (pa.date32(), [DAY.date(), dt.date(2024, 1, 31)]),
        (pa.timestamp("us", "UTC"), [DAY.replace(tzinfo=dt.UTC), dt.datetime(2024, 1, 31, tzinfo=dt.UTC)]),
        (pa.time32("s"), [dt.time(0, 1), dt.time(23)]),
        (pa.duration("ms"), [dt.timedelta(-1), dt.timedelta(2)]),
    ],
)
def test_keys_come_back_sorted_and_in_their_type(kind, keys):
    column = pa.array([keys[0], *keys[::-1], None, *keys], kind)
    found = onefold.describe_table(pa.table({"k": column, "x": [1] * len(column)}).slice(1), "k")
    assert [(row["k"], row["sum"]) for row in rows_of(found)] == [(key, 2) for key in keys]
    assert len(found["k"]) == len(found) == len(keys) == len(repr(found).splitlines()) - 1


def test_shapes_order_and_missing_keys_are_those_of_pandas():
    frame = pd.DataFrame(
        {
            "city": ["b", None, "a", "b", "a", "b"],
            "level": [0.0, 1.0, np.nan, -0.0, 2.0, -3.0],
            "x": [1.0, 2.0, 4.0, np.nan, 16.0, 32.0],
            "when": pd.date_range("2024", periods=6),
        },
        index=[9, 8, 1, 2, 3, 0],
    )
    found = pd.DataFrame(dict(onefold.describe_table(frame, ["city", "level"], ddof=1)))
    expected = frame.groupby(["city", "level"])["x"].agg(["count", "sum", "mean", "var", "min"]).reset_index()
    pd.testing.assert_frame_equal(found[expected.columns], expected)


def test_polars_and_duckdb_on_both_sides():
    polars, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    frame = polars.DataFrame({"k": ["b", "a", "b"], "x": [1.5, 2.0, 4.0]})
    query = duckdb.sql("from (values ('b', 1.5), ('a', 2.0), ('b', 4.0)) t(k, x)")
    for given in frame, frame.cast({"k": polars.Categorical}), frame.lazy().collect_batches(), query:
        found = onefold.describe_table(given, "k")
        assert polars.DataFrame(found)["k", "sum"].rows() == [("a", 2.0), ("b", 5.5)]
    assert duckdb.sql("select k, sum from found").fetchall() == [("a", 2.0), ("b", 5.5)]


def test_decimals_become_the_nearest_floats():
    values = [Decimal("0.1"), Decimal("-12345678901234567890.123456789"), Decimal("9007199254740993")]
    for kind in pa.decimal128(38, 9), pa.decimal256(50, 9):
        found = onefold.describe_table(
            pa.table({"k": [0, 1, 2, 2], "x": pa.array([*values, None], kind)}), "k"
        )
        assert found["sum"].tolist() == list(map(float, values))


def test_pieces_of_other_types_and_no_rows():
    pieces = [pa.table({"name": [None], "x": [None]}), pa.table({"name": ["a"], "x": [1]})]
    found = onefold.describe_table(
        [*pieces, pa.table({"x": [0.5, np.nan], "name": ["a", "a"]})], "name", skip_nan=True
    )
    assert [(row["key_name"], row["sum"], row["missing"], row["argmin"]) for row in rows_of(found)] == [
        ("a", 1.5, 1, 2)
    ]
    assert rows_of(onefold.describe_table(pieces[1][:0], "name")) == []
    assert onefold.describe_table(pieces[1][:0])["count"].tolist() == [0]


def test_the_result_outlives_its_table():
    found = pickle.loads(pickle.dumps(onefold.describe_table(pa.table({"\x1b": [1, 2]}))))
    assert "\x1b" not in repr(found)
    found.__arrow_c_stream__()  # which nothing reads
    column = pa.table(found)["sum"]
    del found
    gc.collect()
    assert column.to_pylist() == [3]


def test_refusals():
    table = pa.table({"k": ["a"], "x": [1], "list": [[1]]})
    for error, cause, arguments in [
        (TypeError, "not a str", ["a.parquet"]),
        (TypeError, "not a ChunkedArray", [table["x"]]),
        (ValueError, "iterable is empty", [iter([])]),
        (ValueError, r"no column called 'K'; it has \['k', 'x', 'list'\]", [table, "K"]),
        (ValueError, "twice", [table, ["k", "k"]]),
        (TypeError, "by is 0", [table, 0]),
        (ValueError, "no column of numbers", [table, "x"]),
        (ValueError, "several columns called 'x'", [table.append_column("x", [[2]])]),
        (ValueError, "'y' has numbers in a later piece", [[table, table.append_column("y", [[2]])]]),
        (TypeError, "pandas.period", [pd.DataFrame({"k": [pd.Period("2020-01")], "x": [1]}), "k"]),
        (TypeError, "keys of column 'list'", [table, "list"]),
        (TypeError, "keys of column 'k' have changed", [[table, pa.table({"k": [1], "x": [1]})], "k"]),
        (TypeError, "column 'x' are not numbers", [[table, pa.table({"x": ["1"]})]]),
    ]:
        with pytest.raises(error, match=cause):
            onefold.describe_table(*arguments)
