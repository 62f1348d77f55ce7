"""Dimension names and indexes: arrays that agree give the right value, and the others are refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import onefold

X = pd.Series([1, 2, 4], index=["a", "b", "c"])
POINTS = pd.DataFrame({"x": [0.0, 3.0, 3.0], "y": [0.0, 4.0, 0.0]}, index=X.index)

# Each takes an array to go beside X or POINTS, and gives a number.
BESIDE = {
    "where": (lambda y: onefold.sum(X, where=y > 1), 6),
    "quantile": (lambda y: onefold.median(X, where=y > 1), 3),
    "summary": (lambda y: onefold.Summary().add(X, where=y > 1).result().sum, 6),
    "dot": (lambda y: onefold.dot(X, y), 21),
    "weights": (lambda y: onefold.histogram(X, [0, 2, 9], weights=y)[0][0], 1),
    "weighted": (lambda y: onefold.sum(X, weights=y), 21),
    "weighted-rows": (lambda y: onefold.sum(POINTS, 0, weights=y)[0], 18),
    "weighted-groups": (lambda y: onefold.group_reduce(X, [0, 1, 1], weights=y)[1], 20),
    "vecdot": (lambda y: onefold.vecdot(POINTS, y, axis=0)[0], 18),
    "labels": (lambda y: onefold.group_reduce(X, y)[4], 4),
    "list": (lambda y: onefold.sum([X, y], 0)[0], 2),
    "pair-weights": (lambda y: onefold.pair_histogram(POINTS, bins=[4.5, 9], weights=y)[0][0], 2),
    "pair-values": (lambda y: onefold.variogram(POINTS, y, bins=[4.5, 9])[0][0], 0.5),
    "second-weights": (
        lambda y: onefold.pair_histogram([[0, 0]], POINTS, bins=[4, 9], weights=([1], y))[0][0],
        2,
    ),
}


@pytest.mark.parametrize("name", BESIDE)
def test_indexes_must_agree(name):
    function, expected = BESIDE[name]
    assert function(X.copy()) == function(X.to_numpy()) == expected
    with pytest.raises(ValueError, match="different indexes along axis 0"):
        function(X[::-1])


def test_a_mask_of_a_frame():
    assert onefold.sum(POINTS, where=POINTS > 3) == 4
    assert onefold.sum(POINTS, where=POINTS.max() > 3) == 4
    with pytest.raises(ValueError, match="different indexes along axis 1"):
        onefold.sum(POINTS, where=POINTS[["y", "x"]] > 3)
    square = pd.DataFrame(np.arange(4).reshape(2, 2))
    with pytest.raises(ValueError, match="that of the input's rows"):
        onefold.sum(square, where=square[0] > 0)


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table])
def test_the_columns_of_points_must_be_in_one_order(table):
    for names in ("x", "y"), ("east", "north"):
        assert onefold.cdist(POINTS, table(dict(zip(names, ([3.0], [4.0]), strict=True))))[1, 0] == 0
    with pytest.raises(ValueError, match="column 'x' in different places"):
        onefold.nearest(POINTS, table({"y": [4.0], "x": [3.0]}))


def test_named_dimensions_must_agree():
    xarray = pytest.importorskip("xarray")
    a = xarray.DataArray(np.arange(9.0).reshape(3, 3), dims=("y", "x"), coords={"y": [0, 1, 2]})
    assert onefold.sum(a, where=(a.y == 0).broadcast_like(a)) == 3
    assert onefold.sum(a, where=a.x == 0) == 9
    for refused in (
        lambda: onefold.sum(a, where=a.y == 0),
        lambda: onefold.sum(a, where=a.T > 3),
        lambda: onefold.histogram(a, weights=a.T),
        lambda: onefold.dot(a[0], a[:, 0]),
        lambda: onefold.cdist(a, a.T),
        lambda: onefold.variogram(a, a[0], bins=[0, 9]),
    ):
        with pytest.raises(ValueError, match="the dimensions"):
            refused()
    with pytest.raises(ValueError, match="different indexes along 'y'"):
        onefold.sum(a, where=a[::-1] > 3)


def test_weights_meet_the_axes_that_they_lie_along():
    xarray = pytest.importorskip("xarray")
    coordinates = {"time": [0, 1], "lat": [0, 60], "lon": [0, 60]}
    field = xarray.DataArray(np.arange(8.0).reshape(2, 2, 2), coordinates)
    band, area = 2 - field.lat / 60, field[0] + 1
    assert onefold.sum(field, 1, weights=band).tolist() == field.weighted(band).sum("lat").values.tolist()
    assert onefold.vecdot(field, field[0], axis=-2).tolist() == (field * field[0]).sum("lat").values.tolist()
    expected = field.weighted(area).mean(["lat", "lon"]).values.tolist()
    assert onefold.mean(field, (2, 1), weights=area).tolist() == expected
    assert onefold.average(field, (2, 1), area.T).tolist() == expected
    for refused in (
        lambda: onefold.mean(field, 2, weights=band),
        lambda: onefold.mean(field, weights=band),
        lambda: onefold.mean(field, (1, 2), weights=band),
        lambda: onefold.average(field, (2, 1), area),
        lambda: onefold.vecdot(field, band),
    ):
        with pytest.raises(ValueError, match="would meet"):
            refused()
    with pytest.raises(ValueError, match="different indexes along 'lat'"):
        onefold.mean(field, 1, weights=band[::-1])
    square = pd.DataFrame([[1, 2], [3, 4]])
    assert onefold.sum(square, 0, weights=square[0]).tolist() == [10, 14]
    with pytest.raises(ValueError, match="that of the input's rows"):
        onefold.sum(square, weights=square[0])


@pytest.mark.filterwarnings("ignore:Named tensors")
def test_the_names_of_tensors_must_agree():
    torch = pytest.importorskip("torch")
    if not hasattr(torch.Tensor, "refine_names"):
        pytest.skip("this PyTorch has no named tensors")
    x = torch.eye(2).refine_names("y", "x")
    assert onefold.sum(x, where=torch.tensor([True, False]).refine_names("x")).item() == 1
    with pytest.raises(ValueError, match="the dimensions"):
        onefold.sum(x, where=torch.tensor([True, False]).refine_names("y"))
