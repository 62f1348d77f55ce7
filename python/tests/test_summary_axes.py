"""Summary with an axis."""

import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from libraries import assert_same

import onefold

DATA = Path(__file__).parents[2] / "tests/data"
SHAPES = st.tuples(st.integers(0, 9), st.integers(1, 3), st.sampled_from([1, 2, 17]))


@given(arrays.arrays(st.sampled_from(["f2", "f4", "f8", "i4", "?"]), SHAPES), st.booleans(), st.data())
def test_any_split_in_any_order_gives_the_same_bits(x, skip_nan, data):
    axis = data.draw(st.sampled_from([0, -3, (0, 1), (2, 0), (0, 1, 2)]))
    x = np.ma.masked_equal(x, 1) if data.draw(st.booleans()) else x
    steps = 1 if axis in (0, -3) else int(np.prod([x.shape[k] for k in axis if k]))
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(x)), max_size=3))), len(x)]
    spans = list(itertools.pairwise(cuts))
    in_order, shuffled = onefold.Summary(axis=axis), onefold.Summary(x.dtype, axis=axis)
    for first, end in spans:
        in_order.add(x[first:end])
    for first, end in data.draw(st.permutations(spans)):
        shuffled.merge(
            pickle.loads(pickle.dumps(onefold.Summary(axis=axis).add(x[first:end], first * steps)))
        )
    for summary in onefold.Summary.from_bytes(in_order.to_bytes()), shuffled:
        assert_same(
            summary.result(skip_nan=skip_nan, ddof=1), onefold.describe(x, axis, skip_nan=skip_nan, ddof=1)
        )


@pytest.mark.parametrize("axis", [0, 1, (0, 2)])
def test_chunks_of_any_library(lib, axis):
    x = np.random.default_rng(1).normal(size=(90, 6, 50)).astype("f4")
    x[3, 4, 5] = np.nan
    summary = onefold.Summary(axis=axis)
    for part in np.split(x, 2, 0 if axis != 1 else 1):
        summary.add(lib.array(part), where=lib.array(~(part > 2)), **lib.options)
    assert_same(summary.result(), onefold.describe(x, axis, where=~(x > 2)))


def test_types_are_promoted_or_refused():
    summary = onefold.Summary(axis=0).add(np.int8([[1, -2]])).add([[0.5, 3.0]])
    assert_same(summary.result(), onefold.describe([[1, -2], [0.5, 3.0]], 0))
    with pytest.raises(onefold.DTypeError, match="only float64 in common"):
        summary.add(np.array([[1, 2**53 + 1]]))
    assert summary.result().count.tolist() == [2, 2]


def test_a_table_has_a_state_for_each_column():
    batches = [pa.record_batch({"a": [1.0, None], "b": [5, 6]}), pa.record_batch({"a": [4.0], "b": [2]})]
    summary = onefold.Summary(axis=0).add(pa.Table.from_batches(batches), 10)
    found = summary.result()
    assert (found.sum.tolist(), found.missing.tolist(), found.argmax.tolist()) == ([5, 13], [1, 0], [12, 11])
    with pytest.raises(ValueError, match="different indexes"):
        summary.add(batches[0].select(["b", "a"]))


def test_a_refusal_changes_nothing():
    summary = onefold.Summary(axis=0).add(np.ones((2, 3)))
    before = summary.to_bytes()
    copy.copy(summary).add(np.ones((2, 3)))
    for error, cause, run in [
        (ValueError, r"shape \(4,\), and so far had \(3,\)", lambda: summary.add(np.ones((2, 4)))),
        (ValueError, "axis 0", lambda: summary.add(1.0)),
        (ValueError, "position is -1", lambda: summary.add(np.ones((2, 3)), -1)),
        (ValueError, "broadcast", lambda: summary.add(np.ones((2, 3)), where=[True, False])),
        (ValueError, "along", lambda: summary.merge(onefold.Summary(axis=1).add(np.ones((3, 3))))),
        (ValueError, "has none", lambda: summary.merge(onefold.Summary())),
        (ValueError, "no shape until", lambda: onefold.Summary(axis=0).result()),
        (ValueError, "repeated", lambda: onefold.Summary(axis=(0, -2)).add(np.ones((2, 3)))),
        (TypeError, "axis is 'time'", lambda: onefold.Summary(axis="time")),
        (MemoryError, "results", lambda: onefold.Summary(axis=0).add(np.broadcast_to(1.0, (1, 2**45)))),
    ]:
        with pytest.raises(error, match=cause):
            run()
    assert summary.merge(pickle.loads(pickle.dumps(onefold.Summary(axis=0)))).to_bytes() == before
    assert (
        repr(summary.merge(summary))
        == "<onefold.Summary along the axes (0,), with 4 float64 elements for each of (3,)>"
    )


def test_threads_share_one():
    x = np.random.default_rng(2).normal(size=(64, 3000))
    summary = onefold.Summary(axis=0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: summary.add(x[row : row + 2], row).result(), range(0, 64, 2)))
    assert_same(summary.result(), onefold.describe(x, 0))


def test_stored_states_open():
    stored = (DATA / "summary-v2.bin").read_bytes()
    for summary in (
        onefold.Summary.from_bytes(stored),
        pickle.loads((DATA / "summary-v2.pickle").read_bytes()),
    ):
        found = summary.result(skip_nan=True)
        assert (found.sum.tolist(), found.missing.tolist(), found.argmax.tolist()) == (
            [1.5, 5e-324],
            [0, 2],
            [2, 1],
        )
        assert summary.to_bytes() == stored
    with pytest.raises(ValueError, match="damaged"):
        onefold.Summary.from_bytes(stored[:-1])
