"""Lists as graphs, the index, and scikit-learn's transformers."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from libraries import assert_same
from scipy import sparse
from scipy.spatial import distance

import onefold

random = np.random.default_rng(20)
X = random.uniform(0, 8, (150, 3))
Y = random.uniform(0, 8, (40, 3))
EMBEDDINGS = (random.normal(size=(6, 48))[random.integers(0, 6, 300)] + random.normal(size=(300, 48))).astype(
    "f4"
)


def test_csr_is_the_symmetric_graph():
    offsets, j, distances, vectors = onefold.within(X, radius=2, format="csr", vectors=True)
    table = onefold.cdist(X, X)
    assert_same(
        sparse.csr_array((distances, j, offsets), (150, 150)).toarray(), np.where(table <= 2, table, 0)
    )
    assert_same(vectors, X[j] - X.repeat(np.diff(offsets), 0))
    for axis in 0, 1, -1:
        assert_same(onefold.count_within(X, radius=2, axis=axis), np.diff(offsets))


def test_counts_of_two_inputs():
    near = onefold.cdist(X, Y) <= 2
    for axis in 0, 1:
        assert_same(onefold.count_within(X, Y, radius=2, axis=axis), near.sum(axis))
    assert onefold.count_within(X, Y, radius=2, axis=(0, 1)) == near.sum()


def test_the_shells_of_a_crystal_from_one_cell():
    fcc = np.float32([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
    for radius, neighbours in (0.75, 12), (1, 18), (1.25, 42), (1.5, 54):
        assert (
            onefold.count_within(fcc, radius=radius, box=1, images="all", axis=1).tolist() == [neighbours] * 4
        )
        i, _, distances, vectors = onefold.within(fcc, radius=radius, box=1, images="all", vectors=True)
        assert len(i) == 2 * neighbours and vectors.dtype == np.float32
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), distances, rtol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot", "manhattan"])
def test_an_index_answers_as_the_functions_do(metric):
    points, queries = np.asfortranarray(EMBEDDINGS[20:]), EMBEDDINGS[:20]
    table = onefold.cdist(queries, points, metric, dtype="float64")
    best = np.argsort(-table if metric == "dot" else table, kind="stable")[:, :7]
    radius = table[0, best[0, -1]]
    made = onefold.Index(points, metric)
    for index in made, pickle.loads(pickle.dumps(made)):
        assert index.shape == (280, 48) and len(index) == 280
        assert_same(index.nearest(queries, 7), (np.take_along_axis(table, best, 1).astype("f4"), best))
        listed = onefold.within(queries, points, radius=radius, metric=metric, format="csr")
        assert_same(index.within(queries, radius=radius, format="csr"), listed)
        assert_same(index.count_within(queries, radius=radius, axis=1), np.diff(listed[0]))
        assert index.count_within(queries, radius=radius) == len(listed[1])


def test_an_index_in_a_box_from_several_threads():
    index = pickle.loads(pickle.dumps(onefold.Index(X.astype("f4"), box=8)))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(index.nearest, [Y] * 8))
    for each in found:
        assert_same(each, onefold.nearest(Y, X.astype("f4"), box=8))
    for radius in 1, 9:
        counted = onefold.count_within(Y, X.astype("f4"), radius=radius, box=8, images="all")
        assert index.count_within(Y, radius, images="all") == counted
    assert index.nearest([[1, 2, 3]])[0].dtype == np.float32


@pytest.mark.parametrize("dimensions", [3, 48])
def test_an_index_stays_where_its_points_are(device, dimensions):
    torch = pytest.importorskip("torch")
    points, queries = EMBEDDINGS[20:, :dimensions], EMBEDDINGS[:20, :dimensions]
    expected = onefold.nearest(queries, points, k=5, metric="cosine")
    held = torch.tensor(points.T, device=device).T
    made = onefold.Index(held, "cosine")
    held.zero_()
    for index in made, pickle.loads(pickle.dumps(made)), onefold.Index(points, "cosine", device=device):
        assert index.device == str(held.device)
        with ThreadPoolExecutor(4) as pool:
            for each in pool.map(index.nearest, [queries] * 8, [5] * 8):
                assert_same(each, expected)
        found = index.nearest(torch.tensor(queries, device=device), 5)
        assert found[1].device == held.device and found[1].tolist() == expected[1].tolist()
        assert index.count_within(queries[:1], radius=expected[0][0, -1]) == 5
    if held.is_cuda:
        with pytest.raises(ValueError, match="the index is on cuda:0, and the job on cpu"):
            made.nearest(queries, device="cpu")
        with pytest.raises(ValueError, match="the index is on the host"):
            onefold.Index(points).nearest(held)


def test_refusals(tmp_path):
    index = onefold.Index(X)
    for error, cause, call in [
        (ValueError, r"shape \(40, 2\), and the index has points of 3", lambda: index.nearest(Y[:, :2])),
        (ValueError, r"shape \(3,\)", lambda: index.nearest(Y[0])),
        (TypeError, "box is a setting of the index", lambda: index.nearest(Y, box=8)),
        (ValueError, "axis is 0", lambda: index.count_within(Y, 1, axis=0)),
        (ValueError, "format is 'coo'", lambda: onefold.within(X, radius=1, format="coo")),
        (
            ValueError,
            "out takes no format",
            lambda: onefold.within(X, radius=1, format="csr", out=tmp_path / "a"),
        ),
        (ValueError, "axis 0 swaps", lambda: onefold.count_within(X, Y, radius=1, axis=0, upper=True)),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_an_index_knows_its_columns():
    table = pytest.importorskip("pandas").DataFrame(X, columns=list("xyz"))
    index = pickle.loads(pickle.dumps(onefold.Index(table)))
    assert index.nearest(table[:3])[1].ravel().tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="'z'"):
        index.nearest(table[list("zyx")])


def test_a_stored_index_opens():
    index = pickle.loads((Path(__file__).parents[2] / "tests/data/index-v1.pickle").read_bytes())
    assert_same(index.nearest([[7.5, 0]], k=2), (np.array([[0.5, 2.5]]), np.array([[0, 1]])))
    with pytest.raises(ValueError, match="has version 2"):
        index.__setstate__((2,))


def transformers():
    pytest.importorskip("sklearn")
    return pytest.importorskip("onefold.sklearn")


@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
def test_scikit_learns_own_checks(name):
    kind = getattr(transformers(), name)
    from sklearn.utils.estimator_checks import check_estimator

    results = check_estimator(kind(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize(
    ("name", "size"),
    [("KNeighborsTransformer", {"n_neighbors": 4}), ("RadiusNeighborsTransformer", {"radius": 2})],
)
def test_the_graphs_are_scikit_learns(name, size, mode):
    ours = getattr(transformers(), name)(mode=mode, metric="manhattan", p=1, **size).fit(X)
    from sklearn import neighbors

    theirs = getattr(neighbors, name)(mode=mode, metric="manhattan", **size).fit(X)
    for queries in X, Y:
        found, expected = ours.transform(queries), theirs.transform(queries)
        assert type(found) is type(expected) and found.nnz == expected.nnz
        np.testing.assert_allclose(found.toarray(), expected.toarray(), rtol=1e-14)


@pytest.mark.filterwarnings("error")
def test_dbscan_finds_the_same_clusters_from_the_graph():
    graph = transformers().RadiusNeighborsTransformer(radius=1.2).fit_transform(X)
    from sklearn.cluster import DBSCAN

    labels = DBSCAN(1.2, min_samples=4, metric="precomputed").fit_predict(graph)
    assert labels.max() > 1
    assert_same(labels, DBSCAN(1.2, min_samples=4).fit_predict(X))


def test_a_transformer_takes_fingerprints_and_boxes():
    kind = transformers().KNeighborsTransformer
    bits = random.random((60, 128)) < 0.3
    graph = kind(metric="tanimoto", n_neighbors=2).fit_transform(np.packbits(bits, 1))
    np.testing.assert_allclose(graph.data, np.sort(distance.cdist(bits, bits, "jaccard"))[:, :3].ravel())
    assert_same(kind(box=8, n_neighbors=1).fit_transform(X).data[1::2], onefold.nearest(X, box=8)[0].ravel())


def test_the_example_finds_the_reworded_sentences(tmp_path):
    (tmp_path / "lines.txt").write_text("".join(f"sentence {k}\n" for k in range(300)))
    embeddings = EMBEDDINGS.copy()
    embeddings[217] = embeddings[5] + 0.01
    np.save(tmp_path / "embeddings.npy", embeddings)
    program = Path(__file__).parents[2] / "examples/near_duplicate_sentences.py"
    command = [sys.executable, program, tmp_path / "lines.txt", "--embeddings", tmp_path / "embeddings.npy"]
    printed = subprocess.check_output(command, text=True)
    assert printed.splitlines() == ["1.000", "  6: sentence 5", "  218: sentence 217"]
