"""The outputs of pairs against the stored distances, and their files."""

import errno
import gc
import itertools
import resource
from functools import partial

import numpy as np
import pytest
from libraries import assert_same
from scipy.spatial import distance

import onefold

random = np.random.default_rng(6)
X = random.uniform(0, 8, (150, 3))
Y = random.uniform(0, 8, (40, 3))
VALUES = random.integers(0, 9, 150)
STORED = onefold.pdist(X)
FIRST, SECOND = np.triu_indices(150, 1)


def test_operations_on_values():
    a, b = VALUES[:20].astype(np.int16), VALUES[20:50].astype(np.int16)
    assert_same(onefold.pairwise(a, b, "subtract"), np.subtract.outer(a, b))
    assert_same(onefold.pairwise(a, b, upper=True), np.add.outer(a, b)[np.triu_indices(20, 1, 30)])
    assert_same(
        onefold.pairwise(VALUES, op="max", dtype=np.float32),
        np.maximum(VALUES[FIRST], VALUES[SECOND], dtype="f4", casting="unsafe"),
    )
    assert onefold.condensed_pair(777, 150) == (FIRST[777], SECOND[777])
    assert onefold.condensed_index(FIRST[777], SECOND[777], 150) == 777


TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


@pytest.mark.parametrize("types", list(itertools.permutations(TYPES, 2)), ids="-".join)
def test_two_types_are_promoted(types):
    common = np.promote_types(*types)
    x, y = (X[:40] * 15).astype(types[0]), (Y * 15).astype(types[1])
    same = x.astype(common), y.astype(common)
    assert_same(onefold.cdist(x, y), onefold.cdist(*same))
    assert_same(onefold.nearest(x, y, k=2), onefold.nearest(*same, k=2))
    assert_same(onefold.pair_sum(x, y, axis=0), onefold.pair_sum(*same, axis=0))
    assert_same(onefold.pairwise(x[:, 0], y[:, 0], "min"), np.minimum.outer(x[:, 0], y[:, 0]))


def test_promotion_rounds_no_element():
    top = np.uint64([2**64 - 1])
    assert_same(onefold.pairwise(np.uint8([7]), top, "max"), top[None])
    assert_same(onefold.pairwise(np.int8([-128]), np.uint8([255]), "subtract"), np.int16([[-383]]))
    assert_same(onefold.cdist(np.float32([[0]]), np.int32([[2**24 + 1]])), np.float64([[2**24 + 1]]))
    assert_same(onefold.cdist(np.int64([[2**60]]), np.float32([[0]])), np.float64([[2**60]]))
    with pytest.raises(OverflowError, match="overflows uint64"):
        onefold.pairwise(np.uint8([1]), top)
    for other in np.int8([1]), np.float32([1]):
        for inputs in (top, other), (other, top):
            with pytest.raises(ValueError, match="float64 cannot hold"):
                onefold.pairwise(*inputs, "max")


def test_boxes():
    wrapped = X[FIRST] - X[SECOND]
    expected = np.linalg.norm(wrapped - 8 * np.rint(wrapped / 8), axis=1)
    for box in 8, [8, 8, 8], 8 * np.eye(3), [[8, 0, 0], [8, 8, 0], [0, 0, 8]]:
        np.testing.assert_allclose(onefold.pdist(X, box=box), expected, rtol=1e-13)


def test_a_radius_past_half_the_box():
    for call in onefold.within, onefold.count_within:
        with pytest.raises(ValueError, match="past half the box's least width, 4"):
            call(X, radius=5, box=[9, 8, 12])
    expected = int((onefold.pdist(X, box=8) <= 5).sum())
    assert onefold.count_within(X, radius=5, box=8, images="nearest") == expected
    with pytest.raises(ValueError, match="images cannot be 'all'"):
        onefold.pdist(X, box=8, images="all")


LENGTHS = np.array([[8, 8, 8], [8.1, 8.2, 8.1], [7.9, 8, 8.3]])


@pytest.mark.parametrize("boxes", [LENGTHS, LENGTHS[:, 0], LENGTHS[:, None] * np.tri(3)])
def test_a_box_for_each_frame(boxes):
    frames = X.reshape(3, 50, 3)
    stored = np.concatenate([onefold.pdist(x, box=box) for x, box in zip(frames, boxes, strict=True)])
    assert onefold.count_within(frames, radius=2, boxes=boxes) == (stored <= 2).sum()
    g, edges = onefold.rdf(frames, boxes=boxes, bins=4)
    counts = onefold.pair_histogram(frames, boxes=boxes, bins=edges)[0]
    assert_same(counts, np.histogram(stored, edges)[0])
    vectors = boxes if boxes.ndim == 3 else boxes.reshape(3, 1, -1) * np.eye(3)
    widths = 1 / np.linalg.norm(np.linalg.inv(vectors), axis=1)
    np.testing.assert_allclose(edges[-1], widths.min() / 2, rtol=1e-14)
    ideal = 50**2 / 2 * np.diff(4 / 3 * np.pi * edges**3) * (1 / np.linalg.det(vectors)).sum()
    np.testing.assert_allclose(g, counts / ideal, rtol=1e-13)


@pytest.mark.parametrize(
    ("frames", "settings", "cause"),
    [
        (3, {"box": LENGTHS}, "give boxes instead"),
        (3, {"box": np.full((3, 3), 8)}, "boxes takes a box for each frame"),
        (2, {"box": LENGTHS[:2]}, "boxes takes a box for each frame"),
        (2, {"box": [8 * np.eye(3)] * 2}, "boxes takes a box for each frame"),
        (2, {"boxes": LENGTHS}, "2 frames and 3 boxes"),
        (2, {"boxes": [8, -8]}, "frame 1 of boxes"),
        (2, {"boxes": 8}, r"boxes has shape \(\)"),
        (2, {"boxes": [8, 8], "box": 8}, "not both"),
    ],
)
def test_boxes_that_do_not_fit_the_frames(frames, settings, cause):
    with pytest.raises(ValueError, match=cause):
        onefold.count_within(X.reshape(frames, -1, 3), radius=1, **settings)


def test_a_particle_in_both_inputs_is_not_its_own_neighbour():
    g, edges = onefold.rdf(X[:40], X, box=8, bins=4)
    stored = onefold.cdist(X[:40], X, box=8)[~np.eye(40, 150, dtype=bool)]
    ideal = stored.size * np.diff(4 / 3 * np.pi * edges**3) / 8**3
    np.testing.assert_allclose(g, np.histogram(stored, edges)[0] / ideal, rtol=1e-13)


def test_a_float32_distance_as_the_radius():
    x = X.astype("f4")
    exact = onefold.pdist(x, dtype="f8")
    for radius in onefold.nearest(x)[0][:20, 0]:
        rounded = (exact.astype("f4") <= radius).sum()
        assert onefold.count_within(x, radius=radius) == rounded
        assert onefold.count_within(x, radius=float(radius)) == rounded
        assert len(onefold.within(x, radius=radius, dtype="f8")[0]) == rounded
        assert onefold.count_within(x, radius=float(radius), dtype="f8") == (exact <= float(radius)).sum()


@pytest.mark.parametrize("bins", [4, (1, 2)])
@pytest.mark.parametrize("range", [((0, 3), (0, 3)), 3, (0, 1, 2), (3, 0), (0, np.nan), (0, np.inf), "03"])
def test_a_malformed_range_is_refused_whatever_the_bins(bins, range):
    for call in onefold.pair_histogram, onefold.rdf, partial(onefold.variogram, values=VALUES):
        with pytest.raises((TypeError, ValueError), match="range"):
            call(X, bins=bins, range=range, box=8)


@pytest.mark.parametrize("options", [{"bins": 7}, {"bins": 7, "range": (1, 5)}, {"bins": [0, 1, 4, np.inf]}])
def test_histograms(options):
    assert_same(onefold.pair_histogram(X, **options), onefold.histogram(STORED, **options))
    products = VALUES[FIRST] * VALUES[SECOND]
    assert_same(
        onefold.pair_histogram(X, weights=VALUES, **options),
        onefold.histogram(STORED, weights=products, **options),
    )
    counts, edges = onefold.pair_histogram(X, labels=VALUES % 2, **options)
    assert_same(counts[0, 1], onefold.histogram(STORED[(VALUES[FIRST] + VALUES[SECOND]) % 2 == 1], edges)[0])
    semivariance, counts, edges = onefold.variogram(X, VALUES, **options)
    assert_same(counts, onefold.histogram(STORED, edges)[0])
    squares = np.histogram(STORED, edges, weights=(VALUES[FIRST] - VALUES[SECOND]) ** 2)[0]
    assert_same(semivariance, squares / (2 * counts))


def test_searches(tmp_path):
    square = onefold.cdist(X, Y)
    assert_same(onefold.nearest(X, Y, k=4), (np.sort(square)[:, :4], np.argsort(square)[:, :4]))
    near = STORED <= 1.5
    expected = FIRST[near], SECOND[near], STORED[near]
    assert_same(onefold.within(X, radius=1.5), expected)
    assert_same(onefold.within(X, radius=1.5, out=tmp_path / "near.npy"), expected)
    assert_same(onefold.count_within(X, radius=1.5), int(near.sum()))
    best = STORED.argmin()
    assert_same(onefold.closest_pair(X), (FIRST[best], SECOND[best], STORED[best]))


def test_sums():
    assert_same(onefold.pair_sum(X), onefold.sum(STORED))
    assert_same(onefold.pair_sum(X, axis=0), onefold.sum(distance.squareform(STORED), 0))
    for axis in None, 0, 1, -1, (0, 1):
        expected = onefold.mean(onefold.cdist(X, Y, "cosine"), axis, dtype="f4")
        assert_same(onefold.pair_mean(X, Y, metric="cosine", axis=axis, result_dtype="f4"), expected)
    assert_same(onefold.pair_sum(np.full(4, 2**61), op="add"), 6 * 2**62)


def test_published_radial_distribution(reference_data):
    frames = np.load(reference_data / "lj-fluid/positions.npy")
    g, edges = onefold.rdf(frames, box=20, bins=100, range=(0, 5))
    np.testing.assert_allclose(g, np.load(reference_data / "lj-fluid/rdf.npy"), rtol=1e-4)
    assert onefold.pair_histogram(frames, box=20, bins=edges)[0].sum() == 333303


def test_chunks_outlive_their_input_and_each_other():
    reports = []
    chunks = onefold.pair_chunks(X.copy(), memory=4096, progress=lambda *report: reports.append(report))
    gc.collect()
    kept = list(chunks)
    assert_same(np.concatenate([values for _, values in kept]), STORED)
    assert max(values.nbytes for _, values in kept) <= 4096
    assert reports[-1] == (len(STORED), len(STORED))
    assert list(onefold.pair_chunks(X[:1])) == []
    with pytest.raises(OverflowError):
        onefold.pair_chunks(np.int8([1] * 9999 + [127]), op="add", memory=4096)


class Stop(Exception):
    pass


def test_a_stopped_file_resumes(tmp_path):
    path = tmp_path / "pairs é.npy"

    def stop_half_way(done, total):
        if done > total / 2:
            raise Stop

    with pytest.raises(Stop):
        onefold.pdist(X, out=path, memory=4096, progress=stop_half_way)
    assert not path.exists()
    with pytest.raises(FileExistsError, match="resume=True finishes it"):
        onefold.pdist(X, out=path)
    with pytest.raises(OSError, match=r"cannot resume.*; force=True without resume=True starts again"):
        onefold.pdist(X + 1, out=path, resume=True)
    reports = []
    found = onefold.pdist(X, out=str(path), resume=True, progress=lambda done, total: reports.append(done))
    assert isinstance(found, np.memmap)
    assert_same(found, STORED)
    assert reports[-1] == len(STORED)
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


def test_an_input_is_never_replaced(tmp_path):
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for view in mapped, np.asarray(mapped)[1:]:
        with pytest.raises(ValueError, match="an input is mapped from"):
            onefold.pdist(view, out=tmp_path / "x.npy", force=True)
    assert np.array_equal(np.load(tmp_path / "x.npy"), X)


def test_a_file_is_replaced_only_by_force(tmp_path):
    path = tmp_path / "pairs.npy"
    path.write_text("precious")
    with pytest.raises(FileExistsError, match="force=True replaces it"):
        onefold.pdist(X, out=path)
    assert path.read_text() == "precious"
    assert onefold.pdist(X[:1], out=path, force=True).shape == (0,)


def test_an_error_is_not_told_by_the_words_in_its_path(tmp_path):
    path = tmp_path / "does not exist; --force"
    path.mkdir()
    with pytest.raises(OSError, match=r"; --force: it exists and is not a regular file$") as caught:
        onefold.pdist(X, out=path)
    assert caught.value.errno is None


def test_a_failed_write_has_its_errno(tmp_path):
    path = tmp_path / "pairs.npy"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (STORED.nbytes // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="when that is mended, resume=True finishes it") as caught:
            onefold.pdist(X, out=path, memory=4096)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert_same(onefold.pdist(X, out=path, resume=True), STORED)
