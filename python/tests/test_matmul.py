"""Matrix products, covariances and correlations: against exact arithmetic, on every library."""

import numpy as np
import oracle
import pytest
from libraries import assert_same, call

import onefold

random = np.random.default_rng(19)


def fractions(x):
    return np.array(oracle.exact(x), object).reshape(x.shape)


def rounded(values, dtype):
    values = np.asarray(values, object)
    return np.array([oracle.rounded(each, dtype) for each in values.ravel()], dtype).reshape(values.shape)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((5, 7), (7, 3)),
        ((7,), (7, 3)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((2, 1, 3, 4), (3, 4, 2)),
        ((2, 0), (0, 3)),
    ],
)
@pytest.mark.parametrize(("dtype", "result"), [("f2", "f4"), ("f4", "f4"), ("f8", "f8")])
def test_a_product_is_exact_in_numpys_shapes(lib, first, second, dtype, result):
    a, b = (random.normal(size=shape).astype(dtype) for shape in (first, second))
    assert_same(call(lib, onefold.matmul, a, b), rounded(fractions(a) @ fractions(b), result))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_tiles_give_the_bits_of_vecdot(lib, dtype):
    a, b = random.normal(size=(2, 200, 300)).astype(dtype)
    assert_same(call(lib, onefold.matmul, a, b.T), onefold.vecdot(a[:, None], b))


def test_integers_never_wrap(lib):
    a = np.full((2, 300), 127, np.int8)
    assert_same(call(lib, onefold.matmul, a, a.T), np.full((2, 2), 300 * 127**2))
    with pytest.raises(OverflowError, match=r"the entry at \(1, 1\) does not fit in int64"):
        call(lib, onefold.matmul, np.array([[1], [2**32]]), np.array([[1, 2**31]]))


def test_dtype_out_and_lists():
    a = np.array([[1, 2**-30]], np.float32)
    assert_same(onefold.matmul(a, [1, 1]), np.float32([1]))
    assert_same(onefold.matmul(a, [1, 1], dtype=np.float64), np.array([1 + 2**-30]))
    out = np.empty((1, 1))
    assert onefold.matmul(a, a.T, out=out) is out and out == 1
    assert onefold.cov(a[0], ddof=0, out=out[0, 0, ...]) == (1 - 2**-30) ** 2 / 4


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"bias": True}, {"ddof": 3}, {"fweights"}, {"fweights", "aweights"}])
def test_cov_and_corrcoef_are_exact(lib, dtype, options):
    x = (random.normal(size=(4, 30)) + 1e5).astype(dtype)
    weights = {"fweights": random.integers(0, 4, 30), "aweights": random.random(30)}
    weights = {name: weights[name] for name in options if name in weights}
    options = weights or options
    f, a = (fractions(weights.get(name, np.ones(30))) for name in ("fweights", "aweights"))
    w = f * a
    deviations = fractions(x) - (fractions(x) @ w / sum(w))[:, None]
    scatter = deviations * w @ deviations.T
    ddof = options.get("ddof", 0 if "bias" in options else 1)
    expected = rounded(scatter / (sum(w) - ddof * sum(w * a) / sum(w)), dtype)
    np.testing.assert_allclose(expected, np.cov(x, **options), rtol=1e-6)
    assert_same(call(lib, onefold.cov, x, **options), expected)
    assert_same(call(lib, onefold.cov, x[:3].T, x[3], rowvar=False, **options), expected)

    squares = scatter**2 / np.outer(scatter.diagonal(), scatter.diagonal())
    expected = rounded(np.vectorize(oracle.root)(squares) * np.sign(scatter), dtype)
    assert_same(call(lib, onefold.corrcoef, x, **weights), expected)


def test_one_variable_gives_its_variance(lib):
    x = random.integers(2**62, 2**62 + 100, 50)
    assert_same(call(lib, onefold.cov, x), onefold.var(x, ddof=1))


def test_bad_input_names_its_cause():
    x = np.ones((3, 3))
    for attempt, cause in [
        (lambda: onefold.matmul(x, x[:2]), "a row has 3 elements and a column 2"),
        (lambda: onefold.matmul(x, 2.0), "not scalars"),
        (lambda: onefold.matmul(x.copy(), x, out=x), "out overlaps the second input"),
        (lambda: onefold.matmul(x, x, out=np.empty(9)), r"out has shape \(9,\)"),
        (lambda: onefold.matmul(x, x, dtype="f2"), "float32 or float64"),
        (lambda: onefold.matmul(x, np.ma.masked_equal(np.eye(3), 0)), "masked or null"),
        (lambda: onefold.cov(x, x[:, :2]), "3 observations of each variable and y 2"),
        (lambda: onefold.cov(x, aweights=[1, -1, 1]), "a weight is negative"),
        (lambda: onefold.corrcoef(x, fweights=[1, 0.5, 1]), "not a whole number"),
    ]:
        with pytest.raises(ValueError, match=cause):
            attempt()


def test_labels_must_meet():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [1.0, 2.0, 6.0], "b": [3.0, 1.0, -4.0]})
    assert_same(onefold.cov(frame, rowvar=False), frame.cov().to_numpy())
    assert_same(onefold.matmul(frame, pandas.Series({"a": 1.0, "b": 0.0})), frame.a.to_numpy())
    with pytest.raises(ValueError, match="different indexes"):
        onefold.matmul(frame, pandas.Series({"b": 0.0, "a": 1.0}))
    with pytest.raises(ValueError, match="different indexes"):
        onefold.cov(frame.a, frame.b[::-1])
