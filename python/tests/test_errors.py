"""Bad input raises what a NumPy user expects, and names the cause."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import onefold
from onefold import cdist, dot, histogram, pairwise, pdist, quantile

X = np.arange(12.0).reshape(4, 3)
FROZEN = np.broadcast_to(0.0, (6,))

CASES = [
    (TypeError, "complex128", lambda: onefold.sum(X + 1j)),
    (TypeError, "Python objects", lambda: onefold.sum([1, None])),
    (TypeError, "Python objects", lambda: onefold.sum(x for x in X)),
    (TypeError, "text", lambda: onefold.max(["a", "b"])),
    (TypeError, "text", lambda: onefold.sum(b"bytes")),
    (TypeError, "Python objects", lambda: onefold.sum(pd.Series(["a"]))),
    (TypeError, "string", lambda: onefold.Summary().add(pa.array(["a"]))),
    (TypeError, "datetime64", lambda: onefold.max(np.zeros(2, "M8[s]"))),
    (TypeError, "float128", lambda: onefold.sum(np.zeros(2, np.longdouble))),
    (TypeError, "'a'", lambda: onefold.sum(np.zeros(2, [("a", "f8")]))),
    (ValueError, "inhomogeneous", lambda: onefold.sum([[1, 2], [3]])),
    (ValueError, "no columns", lambda: onefold.sum(pa.table({}))),
    # Nothing is narrowed.
    (ValueError, str(2**53 + 1), lambda: onefold.sum([2**53 + 1, 0.5])),
    (ValueError, str(2**63 + 1), lambda: onefold.sum([2**63 + 1, -1])),
    (ValueError, str(2**53 + 1), lambda: onefold.sum(pd.DataFrame({"a": [2**53 + 1], "b": [0.5]}))),
    (OverflowError, str(2**64), lambda: onefold.sum([2**64, 1])),
    (OverflowError, "int64", lambda: onefold.sum(np.full(4, 2**62), dtype=np.int64)),
    (ValueError, "float64", lambda: pdist(np.array([[2**53 + 1], [0]]))),
    (ValueError, "bins has an integer", lambda: histogram(X, [0, 2**53 + 1])),
    (ValueError, "no int8 value", lambda: onefold.min(np.int8([1]), initial=300)),
    (ValueError, "float64 cannot hold", lambda: cdist(X, np.full(X.shape, 2**53 + 1))),
    (TypeError, "rounds int64", lambda: onefold.Summary().add([2**53 + 1]).add([0.5])),
    # Arguments.
    (np.exceptions.AxisError, "axis 2", lambda: onefold.sum(X, 2)),
    (ValueError, "repeated", lambda: onefold.sum(X, (0, -2))),
    (TypeError, "axis is 1.5", lambda: onefold.sum(X, 1.5)),
    (TypeError, "positional", lambda: onefold.sum(X, 0, np.float32)),
    (TypeError, "dtype is float16", lambda: onefold.mean(X, dtype="f2")),
    (TypeError, "dtype is complex64", lambda: onefold.mean(X, dtype=np.complex64)),
    (TypeError, "ddof is 0.5", lambda: onefold.var(X, ddof=0.5)),
    (TypeError, "initial is 'a'", lambda: onefold.min(X, initial="a")),
    (TypeError, "where is of float64", lambda: onefold.sum(X, where=X)),
    (ValueError, "broadcast", lambda: onefold.sum(X, where=[True, False])),
    (ValueError, "empty", lambda: onefold.argmax(X[:0])),
    (ValueError, "threads is 0", lambda: onefold.sum(X, threads=0)),
    (ValueError, "device is 'gpu'", lambda: onefold.sum(X, device="gpu")),
    (ValueError, r"\(4, 3\)", lambda: dot(X, X)),
    (ValueError, "differ along the axis", lambda: onefold.vecdot(X, X[:, :1])),
    (ValueError, "other axes do not broadcast", lambda: onefold.vecdot(X, X[:2])),
    (np.exceptions.AxisError, "axis 1", lambda: onefold.vecdot(X, X[0], axis=1)),
    (TypeError, "axis is None", lambda: onefold.vecdot(X, X, axis=None)),
    (
        ValueError,
        r"weights have shape \(4,\).* the input's \(4, 3\)",
        lambda: onefold.sum(X, weights=X[:, 0]),
    ),
    (ValueError, r"shape \(3,\).* axis 0 of", lambda: onefold.mean(X, 0, weights=X[0])),
    (ValueError, r"average: the weights have shape \(1, 4, 3\)", lambda: onefold.average(X, 0, X[None])),
    (ValueError, r"weights have shape \(2,\)", lambda: onefold.group_reduce([1], [0], weights=[1, 2])),
    (ValueError, "max takes no weights", lambda: onefold.group_reduce([1], [0], "max", weights=[1])),
    (TypeError, "complex128", lambda: onefold.mean(X, weights=X + 1j)),
    (TypeError, "'weights'", lambda: onefold.skew(X, weights=X)),
    (TypeError, "'ddof'", lambda: onefold.kurtosis(X, ddof=1)),
    (TypeError, "count_nonzero is never rounded", lambda: onefold.count_nonzero(X, dtype="f8")),
    (ValueError, "ptp: the input is empty", lambda: onefold.ptp(X[:0])),
    (ValueError, "ord is 2 over 2 axes.*matrix norm", lambda: onefold.norm(X, 2)),
    (ValueError, "ord is 1 over 2 axes.*matrix norm", lambda: onefold.norm(X[None], 1, axis=(1, 2))),
    (ValueError, "ord is 'nuc' over 2 axes", lambda: onefold.norm(X, "nuc")),
    (ValueError, "ord is 3; for a vector", lambda: onefold.norm(X, 3, axis=0)),
    (ValueError, "ord is 'fro'; for a vector", lambda: onefold.norm(X[0], "fro")),
    (ValueError, "estimators", lambda: histogram(X, "auto")),
    (TypeError, "bins is 2.5", lambda: histogram(X, 2.5)),
    (ValueError, "range is 3", lambda: histogram(X, 2, 3)),
    (ValueError, "NaN|nan", lambda: histogram([1, np.nan])),
    (ValueError, "1.5", lambda: quantile(X, [0.5, 1.5])),
    (TypeError, "q is 'half'", lambda: quantile(X, "half")),
    (ValueError, "mode.*argmax", lambda: onefold.group_reduce([1], [0], "mode")),
    (ValueError, "labels are float64", lambda: onefold.group_reduce([1], [0.0])),
    (TypeError, "takes no dtype", lambda: onefold.segment_reduce([1], [0, 1], "max", dtype="f8")),
    (TypeError, "takes a Summary", lambda: onefold.Summary().merge(X)),
    (ValueError, "not a saved state", lambda: onefold.Summary.from_bytes(b"nonsense")),
    (ValueError, "2-dimensional", lambda: pdist(X[0])),
    (ValueError, "1-dimensional", lambda: pairwise(X)),
    (ValueError, "taxicab.*cityblock", lambda: pdist(X, "taxicab")),
    (TypeError, "must be a name", lambda: pdist(X, lambda a, b: 0)),
    (TypeError, "op is None", lambda: pairwise(X[0], op=None)),
    (TypeError, "p is for minkowski", lambda: pdist(X, p=3)),
    (TypeError, "unexpected keyword argument 'w'", lambda: pdist(X, w=[1, 1, 1])),
    (TypeError, "takes no metric", lambda: onefold.pair_sum(X[0], op="add", metric="cosine")),
    (TypeError, "'box'", lambda: onefold.rdf(X, bins=3)),
    (ValueError, "needs a range", lambda: onefold.pair_histogram(X[None], bins=3)),
    (
        ValueError,
        "tuple of an array for each",
        lambda: onefold.pair_histogram(X, X, bins=[0, 1], weights=X[:, 0]),
    ),
    (ValueError, "k is 4", lambda: onefold.nearest(X, k=4)),
    (ValueError, "j is 1", lambda: onefold.condensed_index(1, 1, 4)),
    (ValueError, "index is 6", lambda: onefold.condensed_pair(6, 4)),
    (MemoryError, "TiB", lambda: pdist(np.zeros((3_000_000, 1)))),
    # Outputs.
    (ValueError, r"shape \(5,\), and the result \(6,\)", lambda: pdist(X, out=np.zeros(5))),
    (ValueError, r"shape \(16,\)", lambda: cdist(X, X, out=np.zeros(16))),
    (ValueError, "out is of float32", lambda: pdist(X, out=np.zeros(6, "f4"))),
    (TypeError, "out is of int64", lambda: onefold.mean(X, 0, out=np.zeros(3, int))),
    (TypeError, "out is of float64", lambda: onefold.sum([[1]], 0, out=np.zeros(1))),
    (TypeError, "out is of >f8", lambda: pdist(X, out=np.zeros(6, ">f8"))),
    (TypeError, "and the result of float32", lambda: onefold.mean(X, 0, dtype="f4", out=np.zeros(3))),
    (TypeError, "and the result of int64", lambda: onefold.count_nonzero(X, 0, out=np.zeros(3))),
    (ValueError, "overlaps the weights", lambda: onefold.sum(X.copy(), 0, weights=X, out=X[3])),
    (ValueError, "contiguous", lambda: pdist(X, out=np.zeros(12)[::2])),
    (ValueError, "read-only", lambda: pdist(X, out=FROZEN)),
    (ValueError, "overlaps the input", lambda: pdist(X, out=X.ravel()[6:])),
    (ValueError, "overlaps the second input", lambda: cdist(X[:1].copy(), X[1:], out=X[1:2])),
    (ValueError, "overlaps", lambda: onefold.median(X, 0, out=X[3])),
    (TypeError, "out is a list", lambda: pdist(X, out=[0.0] * 6)),
    (TypeError, "out is a str", lambda: onefold.sum(X, out="total.npy")),
    (ValueError, "need a path", lambda: pdist(X, resume=True)),
    (FileNotFoundError, "folder", lambda: pdist(X, out="no/such/folder.npy")),
    (ValueError, "null byte", lambda: pdist(X, out="a\0b")),
]


@pytest.mark.parametrize(("error", "cause", "run"), CASES, ids=[case[1] for case in CASES])
def test_refusal(error, cause, run):
    with pytest.raises(error, match=cause):
        run()
    assert X.ravel().tolist() == list(range(12))


def test_a_missing_gpu_is_an_error():
    device = f"cuda:{len(onefold.gpus())}"
    for function in (onefold.sum, onefold.median, histogram, pdist, onefold.nearest, onefold.Summary().add):
        for x in X, X[:0]:
            with pytest.raises(onefold.DeviceError, match="GPU"):
                function(x, device=device)


@pytest.mark.parametrize("name", [name for name in onefold.__all__ if name.startswith("nan")])
def test_the_functions_that_always_skip_nans_take_no_skip_nan(name):
    q = [0.5] if name in ("nanquantile", "nanpercentile") else []
    with pytest.raises(TypeError, match=rf"{name}\(\) always skips NaNs"):
        getattr(onefold, name)([1.0], *q, skip_nan=False)
