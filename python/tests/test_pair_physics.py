"""Kernel sums, trajectories and variograms, as Python passes them on."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import onefold

RANDOM = np.random.default_rng(5)
X, Y = RANDOM.uniform(0, 6, (70, 3)), RANDOM.uniform(0, 6, (40, 3))
V, W = RANDOM.normal(size=70), RANDOM.normal(size=40)
KERNELS = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "exponential": lambda u: np.exp(-u),
    "coulomb": lambda u: 1 / u,
    "lennard_jones": lambda u: 4 * (u**-12 - u**-6),
    "sinc": lambda u: np.sin(u) / u,
    None: lambda u: u,
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_along_each_axis(kernel):
    r = cdist(X, Y)
    terms = np.outer(V, W) * KERNELS[kernel](r / 0.7) * (r <= 4)
    for axis in None, 0, 1:
        found = onefold.pair_sum(X, Y, kernel=kernel, width=0.7, weights=(V, W), cutoff=4, axis=axis)
        np.testing.assert_allclose(found, terms.sum(axis), rtol=1e-11)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gradient_is_that_of_finite_differences(kernel):
    x = np.indices((3, 3, 3)).reshape(3, -1).T + Y[:27] / 20
    options = {
        "kernel": kernel,
        "weights": W[:27],
        "box": (3, 3, 3, 85, 95, 100),
        "images": "all",
        "cutoff": 2.5,
    }
    _, gradient = onefold.pair_sum(x, gradient=True, **options)
    for at in (0, 0), (13, 1), (26, 2):
        step = np.zeros_like(x)
        step[at] = 1e-6
        difference = onefold.pair_sum(x + step, **options) - onefold.pair_sum(x - step, **options)
        assert gradient[at] == pytest.approx(difference / 2e-6, rel=1e-5, abs=1e-6)


def test_forces_have_the_same_bits_in_any_order_and_add_up_to_their_roundings():
    options = {"kernel": "lennard_jones", "cutoff": 2.5, "box": 6, "gradient": True}
    energy, gradient = onefold.pair_sum(X, **options)
    order = RANDOM.permutation(len(X))
    other, shuffled = onefold.pair_sum(X[order], threads=3, **options)
    assert other == energy and np.array_equal(shuffled, gradient[order])
    assert np.all(abs(onefold.sum(gradient, axis=0)) <= np.spacing(abs(gradient)).sum(0) / 2)


def test_types_and_shapes():
    single = X.astype(np.float32)
    sums, gradient = onefold.pair_sum(single, kernel="sinc", axis=1, gradient=True)
    assert (sums.dtype, gradient.dtype, gradient.shape) == (np.float32, np.float32, X.shape)
    assert onefold.pair_sum(single, kernel="sinc", result_dtype="float64").dtype == np.float64
    assert onefold.pair_sum(single, kernel="distance") == onefold.pair_sum(single)
    assert onefold.pair_sum(V, kernel="gaussian", gradient=True)[1].shape == V.shape
    assert onefold.pair_sum(X, Y, kernel="gaussian", axis=0, gradient=True)[1].shape == Y.shape
    assert onefold.pair_sum(X, box=6, weights=np.ones(len(X))) == onefold.pair_sum(X, box=6)
    assert onefold.pair_sum(X[:0], kernel="coulomb") == 0
    assert onefold.pair_sum(X, Y[:0], kernel="coulomb", axis=1).tolist() == [0] * len(X)


def test_a_trajectory_frame_by_frame():
    frames, molecules = RANDOM.uniform(0, 6, (5, 60, 3)), np.arange(60) // 3
    boxes = [(6 + k / 10, 6, 7, 90, 90, 90 + 5 * k) for k in range(5)]
    options = {"bins": 5, "range": (0, 2.5), "exclude": molecules}
    g, _ = onefold.rdf(frames, boxes=boxes, per_frame=True, **options)
    counts = onefold.count_within(frames, radius=2, boxes=boxes, per_frame=True, exclude=molecules)
    for k, box in enumerate(boxes):
        assert np.array_equal(g[k], onefold.rdf(frames[k], box=box, **options)[0])
        i, j, _ = onefold.within(frames[k], radius=2, box=box)
        assert counts[k] == np.sum(molecules[i] != molecules[j])
    each, _ = onefold.pair_histogram(frames, bins=[0, 2, 5], metric="cosine", per_frame=True)
    assert each.tolist() == [[1770, 0]] * 5


def test_variograms_on_the_sphere_along_a_direction_and_with_gaps():
    places, values = (X[:, :2] - 3) / 2, np.where(V > 1, np.nan, V)
    i, j = np.triu_indices(len(X), 1)
    squares = (values[i] - values[j]) ** 2
    edges = [0, 0.5, 1, 2]

    def assert_like(found, distances, chosen):
        chosen = chosen & ~np.isnan(squares)
        counts = np.histogram(distances[chosen], edges)[0]
        assert np.array_equal(found[1], counts)
        np.testing.assert_allclose(
            found[0], np.histogram(distances[chosen], edges, weights=squares[chosen])[0] / counts / 2
        )

    lat, lon = places.T
    arcs = np.arccos(
        np.sin(lat[i]) * np.sin(lat[j]) + np.cos(lat[i]) * np.cos(lat[j]) * np.cos(lon[i] - lon[j])
    )
    assert_like(onefold.variogram(places, values, bins=edges, metric="haversine", skip_nan=True), arcs, True)
    d = places[i] - places[j]
    r = np.hypot(*d.T)
    found = onefold.variogram(places, values, bins=edges, direction=(0, 2), skip_nan=True)
    assert_like(found, r, abs(d[:, 1]) >= r * np.cos(np.pi / 8))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: onefold.pair_sum(X, kernel="gaussian", width=-1), ValueError, "the width is -1"),
        (
            lambda: onefold.pair_sum(X[[0, 1, 0]], kernel="coulomb"),
            ValueError,
            "rows 0 and 2 are at the same",
        ),
        (lambda: onefold.pair_sum(X, kernel=np.exp), TypeError, "must be a name"),
        (lambda: onefold.pair_sum(V, op="add", weights=V), TypeError, "an op takes no kernel"),
        (lambda: onefold.pair_sum(X, kernel="sinc", result_dtype="int8"), ValueError, "float32 or float64"),
        (lambda: onefold.pair_histogram(X, bins=3, box=6, images="all"), ValueError, "need a range"),
        (lambda: onefold.pair_mean(X, exclude=V > 0), ValueError, "exclude is for"),
        (lambda: onefold.variogram(X, V, bins=[0, 1], tolerance=5), TypeError, "needs a direction"),
        (lambda: onefold.rdf(X[None], boxes=[[6, 6, 6, 0, 90, 90]], bins=4), ValueError, "frame 0 of boxes"),
    ],
)
def test_a_refusal_names_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
