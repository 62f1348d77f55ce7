"""Every function gives NumPy's bits on the CPU in every library, as that library's arrays on its device."""

import ml_dtypes
import numpy as np
import pytest
from libraries import assert_same, call, library_named, parts_of

import onefold

random = np.random.default_rng(3)
MATRIX = random.normal(size=(300, 70)).astype(np.float32)
MATRIX[5, 7] = np.nan
VECTOR = random.normal(size=5000)
INTEGERS = random.integers(-(2**31), 2**31, 5000, np.int32)
LABELS = random.integers(0, 3, 5000)
POINTS = random.uniform(0, 10, (400, 3)).astype(np.float32)
OTHERS = POINTS[:50] + np.float32(0.25)

CALLS = {
    "sum": (onefold.sum, [VECTOR], {}),
    "sum-nothing": (onefold.sum, [VECTOR[:0]], {}),
    "sum-scalar": (onefold.sum, [np.array(2.5)], {}),
    "sum-integers": (onefold.sum, [INTEGERS], {}),
    "sum-integers-kept": (onefold.sum, [INTEGERS], {"keepdims": True}),
    "sum-integers-as-int64": (onefold.sum, [INTEGERS], {"dtype": "int64"}),
    "sum-integers-masked": (onefold.sum, [INTEGERS], {"where": LABELS == 1}),
    "sum-no-lines": (onefold.sum, [MATRIX[:0], 1], {}),
    "mean-axis": (onefold.mean, [MATRIX, 0], {"skip_nan": True, "dtype": np.float64}),
    "var-kept": (onefold.var, [MATRIX], {"skip_nan": True, "keepdims": True, "ddof": 1}),
    "std-masked": (onefold.std, [MATRIX], {"where": MATRIX > 0}),
    "norm": (onefold.norm, [MATRIX], {"axis": 1}),
    "min-initial": (onefold.min, [MATRIX, 1], {"where": MATRIX[0] > 9, "initial": 3}),
    "max-list-mask": (onefold.max, [VECTOR[:3]], {"where": [True, False, True]}),
    "argmin-masked": (onefold.argmin, [VECTOR], {"where": LABELS == 2}),
    "argmax": (onefold.argmax, [MATRIX], {}),
    "describe": (onefold.describe, [MATRIX], {"skip_nan": True}),
    "describe-kept": (onefold.describe, [VECTOR], {"keepdims": True}),
    "describe-axis": (onefold.describe, [MATRIX, 0], {}),
    "describe-integers": (onefold.describe, [INTEGERS], {}),
    "dot": (onefold.dot, [VECTOR, VECTOR[::-1]], {}),
    "dot-integers": (onefold.dot, [INTEGERS, INTEGERS], {}),
    "dot-list": (onefold.dot, [VECTOR[:2], [1, 2]], {}),
    "histogram": (onefold.histogram, [VECTOR], {}),
    "histogram-edges": (onefold.histogram, [MATRIX, np.array([-1, 0, 0.5, 9])], {}),
    "histogram-weights": (onefold.histogram, [VECTOR, 9000, (-2, 2)], {"weights": INTEGERS}),
    "quantile": (onefold.quantile, [MATRIX, np.array([0.1, 0.75]), 1], {}),
    "median": (onefold.median, [VECTOR], {}),
    "segments": (onefold.segment_reduce, [VECTOR, np.array([0, 7, 7, 5000]), "describe"], {}),
    "segments-list": (onefold.segment_reduce, [INTEGERS, [0, 100, 4000]], {}),
    "groups": (onefold.group_reduce, [VECTOR, LABELS, "var"], {}),
    "pdist": (onefold.pdist, [POINTS], {"box": np.array([10, 10, 11])}),
    "pdist-nothing": (onefold.pdist, [POINTS[:1]], {}),
    "pdist-progress": (onefold.pdist, [POINTS, "cosine"], {"progress": lambda done, total: None}),
    "cdist": (onefold.cdist, [POINTS, OTHERS, "minkowski"], {"p": 3, "rows": (5, 90)}),
    "pairwise": (onefold.pairwise, [INTEGERS[:99], INTEGERS[:70]], {"dtype": "int64", "upper": True}),
    "pair-histogram": (onefold.pair_histogram, [POINTS], {"bins": 20, "labels": LABELS[:400]}),
    "pair-weights": (
        onefold.pair_histogram,
        [POINTS, OTHERS],
        {"bins": [0, 2, 5], "weights": (VECTOR[:400], VECTOR[:50])},
    ),
    "rdf": (onefold.rdf, [POINTS.reshape(2, 200, 3)], {"box": 10, "bins": 8}),
    "variogram": (onefold.variogram, [POINTS, VECTOR[:400]], {"bins": 5, "range": (0, 4)}),
    "nearest": (onefold.nearest, [POINTS, OTHERS], {"k": 3}),
    "closest": (onefold.closest_pair, [POINTS], {}),
    "within": (onefold.within, [POINTS], {"radius": 1}),
    "within-nothing": (onefold.within, [POINTS], {"radius": 0}),
    "graph": (
        onefold.within,
        [POINTS],
        {"radius": 1, "format": "csr", "vectors": True, "nearest_first": True},
    ),
    "graph-of-nothing": (onefold.within, [POINTS, OTHERS[:0]], {"radius": 1, "format": "csr"}),
    "all-images": (onefold.within, [OTHERS], {"radius": 3, "box": 2, "images": "all", "vectors": True}),
    "row-counts": (onefold.count_within, [POINTS], {"radius": 1, "axis": 1}),
    "haversine": (onefold.nearest, [POINTS[:, :2] / np.float32(10)], {"k": 2, "metric": "haversine"}),
    "tanimoto": (onefold.pdist, [INTEGERS[:99].reshape(33, 3)], {"metric": "tanimoto"}),
    "count-within": (onefold.count_within, [POINTS], {"radius": 1}),
    "pair-sum": (onefold.pair_sum, [POINTS], {}),
    "pair-forces": (
        onefold.pair_sum,
        [POINTS],
        {"kernel": "coulomb", "weights": VECTOR[:400], "gradient": True},
    ),
    "pair-densities": (onefold.pair_sum, [POINTS, OTHERS], {"kernel": "gaussian", "axis": 0}),
    "pair-sum-integers": (onefold.pair_sum, [INTEGERS[:99]], {"op": "max"}),
    "pair-means": (onefold.pair_mean, [POINTS, OTHERS], {"axis": 1, "result_dtype": "float64"}),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_function(lib, name):
    function, arguments, options = CALLS[name]
    assert_same(call(lib, function, *arguments, **options), function(*arguments, **options))


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", ml_dtypes.bfloat16]
)
def test_every_type(lib, dtype):
    x = random.integers(0, 100, (9, 40)).astype(dtype)
    assert_same(call(lib, onefold.describe, x), onefold.describe(x))
    assert_same(call(lib, onefold.describe, x, 1), onefold.describe(x, 1))
    assert_same(call(lib, onefold.max, x), x.max())
    assert call(lib, onefold.sum, x) == x.astype("f8").sum()


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "norm", "min", "max", "argmin", "argmax"])
def test_calls_with_no_options(lib, name):
    for x in VECTOR, VECTOR[:1025], POINTS:
        assert_same(call(lib, getattr(onefold, name), x), getattr(onefold, name)(x, threads=1))


def test_strided_arrays(lib):
    x = lib.array(MATRIX)
    cuts = [lambda a: a.T, lambda a: a[3:, 1::2], lambda a: a[:, 4]]
    for cut in cuts if hasattr(lib, "torch") else [*cuts, lambda a: a[::-1, ::-3]]:
        expected = np.ascontiguousarray(cut(MATRIX))
        assert_same(
            call(lib, onefold.describe, cut(x), skip_nan=True), onefold.describe(expected, skip_nan=True)
        )
        assert_same(call(lib, onefold.sum, cut(x), 0), onefold.sum(expected, 0))
        summary = onefold.Summary().add(cut(x), **lib.options)
        assert summary.to_bytes() == onefold.Summary().add(expected).to_bytes()


def test_out(lib):
    x, points = lib.array(MATRIX), lib.array(POINTS)
    out = lib.array(np.zeros(70, np.float32))
    if hasattr(lib, "jax"):
        with pytest.raises(TypeError, match="immutable"):
            onefold.sum(x, 0, out=out)
        return
    assert onefold.sum(x, 0, out=out, **lib.options) is out
    assert_same(lib.get(out), onefold.sum(MATRIX, 0))
    onefold.max(x[0], out=out[1:2].reshape(()), **lib.options)
    assert lib.get(out)[1] == MATRIX[0].max()
    distances = lib.array(np.zeros(onefold.pair_count(400), np.float32))
    assert onefold.pdist(points, out=distances, **lib.options) is distances
    assert_same(lib.get(distances), onefold.pdist(POINTS))
    with pytest.raises(ValueError, match="out overlaps the input"):
        onefold.sum(x, 0, out=x[0], **lib.options)


def test_files_and_chunks(lib, tmp_path):
    expected = onefold.cdist(POINTS, OTHERS)
    points, others = lib.array(POINTS), lib.array(OTHERS)
    assert_same(onefold.cdist(points, others, out=tmp_path / "d.npy", **lib.options), expected)
    chunks = list(onefold.pair_chunks(points, others, rows=(2, 400), memory=40_000, **lib.options))
    assert len(chunks) > 2
    assert_same(np.concatenate([lib.get(values) for _, values in chunks]), expected.ravel()[100:])
    for first, values in chunks:
        assert lib.get(values)[0] == expected.flat[first]


def test_errors_found_in_the_data(lib):
    with pytest.raises(ValueError, match="label of element 1 is -2"):
        call(lib, onefold.group_reduce, VECTOR[:2], np.array([0, -2]))
    with pytest.raises(ValueError, match="empty"):
        call(lib, onefold.min, VECTOR[:0])
    with pytest.raises(OverflowError, match="int32"):
        call(lib, onefold.pairwise, INTEGERS)
    with pytest.raises(TypeError, match="complex64"):
        call(lib, onefold.sum, np.zeros(3, np.complex64))


class Foreign:
    """An array of a library that onefold does not know, with the DLPack of before version 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class ForeignWithNamespace(Foreign):
    def __array_namespace__(self):
        return self

    def from_dlpack(self, array):
        return Foreign(array)


@pytest.mark.parametrize("name", ["numpy", "torch-cuda"])
def test_other_libraries_work_through_dlpack(name):
    lib = library_named(name)
    for key in (
        "sum",
        "describe",
        "describe-axis",
        "dot",
        "histogram",
        "median",
        "pdist",
        "nearest",
        "pair-means",
    ):
        function, arguments, options = CALLS[key]
        wrapped = [Foreign(lib.array(a)) if isinstance(a, np.ndarray) else a for a in arguments]
        found = function(*wrapped, **options)
        assert all(isinstance(part, np.ndarray | np.generic) for part in parts_of(found))
        assert_same(found, function(*arguments, **options))
    result = onefold.sum(ForeignWithNamespace(lib.array(MATRIX)), 0)
    assert_same(lib.get(getattr(lib, "torch", np).from_dlpack(result)), onefold.sum(MATRIX, 0))
    out = lib.array(np.zeros(70, np.float32))
    onefold.sum(Foreign(lib.array(MATRIX)), 0, out=Foreign(out))
    assert_same(lib.get(out), onefold.sum(MATRIX, 0))


@pytest.mark.parametrize("name", ["torch", "torch-cuda"])
def test_tensors_that_are_not_plain(name):
    lib = library_named(name)
    torch = lib.torch
    x = lib.array([1.0, 2.0])
    weights = torch.nn.Parameter(x.clone())
    with pytest.raises(RuntimeError, match=r"requires a gradient.*detach"):
        onefold.median(weights)
    with torch.no_grad():
        assert onefold.sum(weights).item() == 3
    assert onefold.sum(torch.complex(x, x).conj().imag).item() == -3
    assert onefold.sum(x.expand(1000, 2), dtype=torch.float32).dtype == torch.float32
    with pytest.raises(TypeError, match="sparse"):
        onefold.sum(x.to_sparse())
    loss = (weights * x).sum()
    onefold.sum(lib.array(np.ones((3, 2))), 0, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("name", ["jax", "jax-cuda"])
def test_jax_without_x64_loses_nothing(name):
    lib = library_named(name)
    x = lib.array(np.int32([[2**31 - 1, 6], [2**24, 1]]))
    with lib.jax.enable_x64(False):
        assert x[0][onefold.argmin(x[0])] == 6
        assert_same(lib.get(onefold.sum(x[1:], 1)), np.int32([2**24 + 1]))
        assert onefold.sum(x[0]) == 2**31 + 5
        with pytest.raises(OverflowError, match="jax_enable_x64"):
            onefold.sum(x, 1)
        assert_same(lib.get(onefold.mean(x[0])), np.float64(2**30 + 2.5))
        counts, edges = onefold.histogram(x, 3, (0, 10))
        assert (counts.tolist(), edges[1:].tolist()) == ([1, 1, 0], [10 / 3, 20 / 3, 10])
        assert onefold.segment_reduce(x[1], [0, 1, 2]).tolist() == [2**24, 1]
    with pytest.raises(TypeError, match="concrete"):
        lib.jax.jit(onefold.sum)(x)


def test_an_old_jax_is_refused(monkeypatch):
    lib = library_named("jax")
    monkeypatch.setattr(lib.jax, "__version_info__", (0, 7, 2))
    with pytest.raises(ImportError, match=r"JAX 0\.8 or later"):
        onefold.sum(lib.array(VECTOR))
