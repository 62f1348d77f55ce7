"""Groups along an axis, real keys, index_add and bincount: beside NumPy, pandas, xarray and fractions."""

import datetime
import itertools
import subprocess
import sys

import numpy as np
import pytest
from libraries import assert_same, call, library_named
from oracle import exact, rounded

import onefold

OPS = ["sum", "mean", "var", "std", "min", "max", "ptp", "median", "norm", "skew", "count_nonzero", "any"]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_each_group_is_what_the_call_gives_for_its_rows(lib, axis):
    random = np.random.default_rng(1)
    x = random.standard_normal((12, 9, 16)).astype("f4")
    labels = random.permutation(np.arange(x.shape[axis]) % 4 - 1)
    weights = random.integers(1, 5, len(labels))

    def each(function, weighted=False):
        rows = [(x.compress(labels == k, axis), {"weights": weights[labels == k]}) for k in range(3)]
        return np.stack([function(part, axis=axis, **(own if weighted else {})) for part, own in rows], axis)

    for op in OPS:
        assert_same(call(lib, onefold.group_reduce, x, labels, op, axis=axis), each(getattr(onefold, op)))
    for op in ("sum", "mean", "var"):
        found = call(lib, onefold.group_reduce, x, labels, op, axis=axis, weights=weights)
        assert_same(found, each(getattr(onefold, op), True))
    found = call(lib, onefold.group_reduce, x, labels, "quantile", axis=axis, weights=weights, q=[0.3, 1])
    for layer, q in zip(found, [0.3, 1], strict=True):
        assert_same(layer, each(lambda a, q=q, **own: np.quantile(a, q, method="inverted_cdf", **own), True))


@pytest.mark.parametrize("years", [1, 3])
def test_a_few_large_groups_are_reduced_along_the_axis(lib, years):
    """Their rows are evenly spaced or are copied, and the first group is empty."""
    random = np.random.default_rng(7)
    x = random.standard_normal((48, 500, 260), "f4")[:, :, :250]
    labels = np.tile(np.repeat([1, -1, 2, 2], 12 // years), years)
    weights, land = random.random(48), random.random((500, 250)) < 0.7
    for op, options in ("var", {}), ("max", {}), ("mean", {"weights": weights}), ("sum", {"where": land}):
        found = call(lib, onefold.group_reduce, x, labels, op, axis=0, threads=2, **options)
        empty = onefold.group_reduce(x[:1], [-1], op, 1, axis=0)[0]
        own = [{"weights": weights[labels == k]} if "weights" in options else options for k in (1, 2)]
        assert_same(
            found, np.stack([empty, *(getattr(onefold, op)(x[labels == k], 0, **own[k - 1]) for k in (1, 2))])
        )
    assert_same(
        call(lib, onefold.group_reduce, x, labels, "count", axis=0, where=land, threads=2),
        np.multiply.outer([0, 12, 24], land),
    )
    found = call(lib, onefold.segment_reduce, x, np.array([5, 9, 48]), "std", threads=2)
    assert_same(found, np.stack([onefold.std(x[5:9], 0), onefold.std(x[9:], 0)]))
    with pytest.raises(ValueError, match="label of row 0 is 1, outside"):
        call(lib, onefold.group_reduce, x, labels, "var", 1, axis=0)


def test_weighted_medians_of_groups_of_any_length(lib):
    random = np.random.default_rng(2)
    offsets = np.cumsum([0, 1, 0, 20, 700, 3, 70_000])
    x, weights = random.standard_normal(offsets[-1]), random.integers(1, 9, offsets[-1])
    expected = [
        np.quantile(x[a:b], 0.5, weights=weights[a:b], method="inverted_cdf") if a < b else np.nan
        for a, b in itertools.pairwise(offsets)
    ]
    assert_same(call(lib, onefold.segment_reduce, x, offsets, "median", weights=weights), np.array(expected))


def test_masks_counts_and_empty_groups(lib):
    x, labels = np.array([[1, np.nan], [2, 4], [8, 16]]), np.array([2, 2, 0])
    options = {"axis": 0, "where": np.array([[True], [True], [False]]), "skip_nan": True}
    assert call(lib, onefold.group_reduce, x, labels, "count", 4, **options).tolist() == [
        [0, 0],
        [0, 0],
        [2, 1],
        [0, 0],
    ]
    assert call(lib, onefold.group_reduce, x, labels, "argmax", **options).tolist() == [
        [-1, -1],
        [-1, -1],
        [1, 1],
    ]
    assert call(lib, onefold.group_reduce, x[:0], labels[:0], axis=0).shape == (0, 2)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("width", [1, 20])
def test_index_add_rounds_once(lib, dtype, width):
    random = np.random.default_rng(3)
    target = random.standard_normal((5, width)).astype(dtype)
    source = (random.standard_normal((40, width)) * 2.0 ** random.integers(-12, 8, (40, 1))).astype(dtype)
    index = random.integers(4, size=40)
    expected = [
        [rounded(sum(exact(source[index == k, j]), *exact(target[k, j])), dtype) for j in range(width)]
        for k in range(5)
    ]
    assert_same(call(lib, onefold.index_add, target, index, source), np.array(expected))
    assert_same(call(lib, onefold.index_add, target.T, index, source.T, axis=1), np.array(expected).T)


@pytest.mark.parametrize("name", ["numpy", "torch", "numpy-via-cuda", "torch-cuda", "cupy-cuda"])
def test_index_add_in_place_loses_nothing_to_a_bad_index(name):
    lib = library_named(name)
    target, source = lib.array(np.ones((3, 12))), lib.array(np.ones((2, 12)))
    assert onefold.index_add(target, [2, 2], source, out=target, **lib.options) is target
    with pytest.raises(ValueError, match=r"index 1 is -1, outside \[0, 3\)"):
        onefold.index_add(target, [0, -1], source, out=target, **lib.options)
    assert lib.get(onefold.index_add(target, [0, 0], 0.25, **lib.options))[:, 0].tolist() == [1.5, 1, 3]


def test_bincount_is_numpys(lib):
    random = np.random.default_rng(4)
    labels, weights = random.integers(50, size=999), random.integers(-99, 99, 999).astype("f4")
    assert_same(call(lib, onefold.bincount, labels), np.bincount(labels))
    assert_same(call(lib, onefold.bincount, labels, weights, 70), np.bincount(labels, weights, 70))


def test_sparse_keys_on_any_device(lib):
    x, keys = np.array([1.0, 2, 4, 8, 16]), np.array([2e300, -0.0, np.nan, 0.0, -np.inf])
    found = onefold.group_by(lib.array(x), lib.array(keys), **lib.options)
    assert_same(tuple(map(lib.get, found)), (np.array([-np.inf, 0.0, 2e300]), np.array([16.0, 10, 1])))
    found = onefold.group_by(lib.array(x[:3]), [20240131, -(2**62), 20240131], **lib.options)
    assert found[0].tolist() == [-(2**62), 20240131] and lib.get(found[1]).tolist() == [2, 5]


@pytest.fixture
def frame():
    pd, random = pytest.importorskip("pandas"), np.random.default_rng(5)

    def some(*choices):
        return [choices[k] for k in random.integers(len(choices), size=300)]

    texts = some("pear", "", "Äpfel", "fig", "日本", None)
    columns = {
        "x": random.integers(-50, 50, 300).astype(float),
        "text": texts,
        "object": pd.Series(texts, dtype=object),
        "string": pd.array(texts, "string"),
        "category": pd.Categorical(texts, ["pear", "unused", "fig", "", "Äpfel", "日本"]),
        "float": some(1.5, -2.0, np.nan),
        "nullable": pd.array(some(7, -(2**60), None), "Int64"),
        "bool": some(True, False),
        "time": pd.to_datetime(some("2024-01-31", "1960-05-01", None)),
        "zoned": pd.to_datetime(some("2024-01-31", "1960-05-01", None)).tz_localize("UTC"),
        "date": some(datetime.date(2024, 1, 31), datetime.date(1, 1, 1), None),
        "span": pd.to_timedelta(some("1s", "-3h", None)),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("op", ["sum", "count", "median", "max"])
def test_keys_order_and_missing_keys_are_pandass(frame, op):
    index = pytest.importorskip("pandas").Index
    for name in frame.columns[1:]:
        expected = frame.groupby(name, observed=True)["x"].agg(op)
        keys, values = onefold.group_by(frame["x"], frame[name], op)
        assert list(index(keys)) == list(expected.index) and values.tolist() == expected.tolist(), name
    names = ["text", "time", "nullable"]
    expected = frame.groupby(names)[["x", "x"]].agg(op)
    keys, values = onefold.group_by(frame[["x", "x"]], tuple(frame[name] for name in names), op)
    assert list(zip(*map(index, keys), strict=True)) == list(expected.index)
    assert values.tolist() == expected.to_numpy().tolist()


def test_keys_from_polars_and_arrow():
    pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    texts = ["b", None, "a", "b"]
    for keys in (
        *(pl.Series(texts, dtype=dtype) for dtype in (pl.String, pl.Categorical, pl.Enum(["a", "b"]))),
        pa.array(texts),
        pa.array(texts).dictionary_encode(),
        pa.chunked_array([texts[:1], texts[1:]]),
        np.ma.array(["b", "c", "a", "b"], mask=[0, 1, 0, 0]),
        np.array(texts, np.dtypes.StringDType(na_object=None)),
        texts,
    ):
        distinct, sums = onefold.group_by(pl.Series([1, 2, 4, None]), keys)
        assert (distinct.tolist(), sums.tolist()) == (["a", "b"], [4, 1]), keys


def test_a_climatology_is_xarrays():
    xr = pytest.importorskip("xarray")
    days = np.arange("2023-11-20", "2024-02-10", dtype="M8[D]").astype("M8[ns]")
    values = np.random.default_rng(6).integers(99, size=(3, len(days), 5)).astype(float)
    values[1, 7] = np.nan
    field = xr.DataArray(values, {"time": days}, ("y", "time", "x"))
    for key in ("month", "season"):
        expected = field.groupby(f"time.{key}").mean()
        keys, means = onefold.group_by(field, field[f"time.{key}"], "mean", axis=1, skip_nan=True)
        assert keys.tolist() == expected[key].values.tolist()
        assert_same(means, expected.values)
    with pytest.raises(ValueError, match="'y' would meet 'time'"):
        onefold.group_by(field, field["time.month"])


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (
            "group_reduce(x, [0, 3, 1], groups=3, axis=0)",
            ValueError,
            r"label of row 1 is 3, outside \[0, 3\)",
        ),
        ("group_reduce(x, [0, -2, 1], 'median', axis=0)", ValueError, "label of row 1 is -2"),
        ("group_reduce(x, [0, 1], axis=0)", ValueError, "each row along axis 0 needs one label"),
        ("group_reduce(x, [0, 1, 1])", ValueError, "Give the axis"),
        ("group_reduce(x, [0, 1, 1], axis=0, weights=[1, 2])", ValueError, r"weights have shape \(2,\)"),
        ("group_reduce(x, [0, 1, 1], 'quantile', axis=0)", ValueError, "needs it"),
        ("group_reduce(x, [0, 1, 1], 'meen', axis=0)", ValueError, "mean.*median"),
        ("group_reduce(x, [0, 1, 1], axis=0, keepdims=True)", TypeError, "keepdims"),
        ("group_reduce(x, [0, 1, 2**39], axis=0)", MemoryError, "TiB"),
        ("group_by(x, ['a', 'b'])", ValueError, "group_by: there are 2 keys, and axis 0 has 3"),
        ("group_by(x, (['a', 'b'], [1, 2, 3]))", ValueError, "differ in length"),
        ("group_by(x, ['a', 1, 2.0])", TypeError, "have an order"),
        ("group_by(x, x)", ValueError, "have shape"),
        ("index_add(x, [0, 1], x)", ValueError, r"it must have \(2, 4\)"),
        ("index_add(x, [0.0, 1.0, 2.0], x)", ValueError, "must be of integers"),
        ("index_add(x, [0, 1, 2], x, out=x)", ValueError, "overlaps the source"),
        ("index_add(x.astype(int), [0, 1, 2], x)", TypeError, "cannot hold"),
        ("bincount([1, -1])", ValueError, "label 1 is -1"),
        ("bincount([1, 2], [0.5])", ValueError, r"the weights \(1,\)"),
        ("bincount([2**39])", MemoryError, "TiB"),
    ],
)
def test_bad_input_is_named(text, error, message):
    with pytest.raises(error, match=message):
        eval(text, {**vars(onefold), "x": np.ones((3, 4))})


def test_memory_follows_the_keys_and_not_the_outliers():
    program = """if True:
        import numpy as np, onefold
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
        x, labels = np.full(2_000_000, 0.1), np.arange(2_000_000) // 2
        x[:2] = 1e300, 1e-300
        before = peak()
        onefold.group_by([1.0, 2.0, 3.0], [20240131] * 3, "describe")
        print(peak() - before)
        for op in ("sum", "mean", "var"):
            onefold.group_reduce(x, labels, op, threads=2)
        print(peak() - before)
    """
    few, outliers = map(float, subprocess.check_output([sys.executable, "-c", program]).split())
    assert few < 16 and outliers < 100


def test_a_graph_replays_and_records_a_bad_label():
    torch = library_named("torch-cuda").torch
    x, labels = torch.randn(5000, 12, device="cuda"), torch.zeros(5000, dtype=torch.int64, device="cuda")
    target = torch.ones(40, 12, device="cuda")

    def work():
        tables = [(x, op) for op in ("mean", "var", "median")] + [(x[:, 0], op) for op in ("sum", "var")]
        return [
            *(onefold.group_reduce(table, labels, op, 40, axis=0) for table, op in tables),
            onefold.index_add(target, labels, x),
            onefold.index_add(target[:, :2], labels, x[:, :2]),
            onefold.bincount(labels, x[:, 1], 40),
        ]

    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work()
    for scale in (1, 1e30):
        labels.random_(40)
        x[::50] *= scale
        graph.replay()
        onefold.check_faults()
        assert_same(tuple(each.cpu() for each in results), tuple(each.cpu() for each in work()))
    labels[17] = 2**40
    graph.replay()
    with pytest.raises(ValueError, match="label at index 17"):
        onefold.check_faults()
    assert all(each.isnan().all() for each in results)
