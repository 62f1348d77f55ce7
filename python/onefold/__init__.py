"""Exact reductions and all-pairs work on NumPy, PyTorch, CuPy and JAX arrays.

A sum, mean or variance is the true value rounded once, and every result has the same bits on any device. It
comes back in the input's library, on its device.

>>> import onefold
>>> onefold.sum([1e308, 1e308, 1.0, -1e308, -1e308])
np.float64(1.0)
>>> onefold.pdist([[0, 0], [3, 4], [3, 0]])
array([5., 3., 4.])
"""

from importlib import import_module
from types import ModuleType

from onefold._core import DeviceError, DTypeError
from onefold._core import version as __version__
from onefold._counts import all, any, count_nonzero
from onefold._describe_table import describe_table
from onefold._description import Description
from onefold._devices import CpuInfo, GpuInfo, check_faults, cpu_info, gpus, has_gpu, why_no_gpu
from onefold._extremes import argmax, argmin, max, min, ptp
from onefold._grouped import bincount, group_by, group_reduce, index_add, segment_reduce
from onefold._histograms import histogram
from onefold._index import Index
from onefold._matmul import corrcoef, cov, matmul
from onefold._moments import average, describe, kurtosis, mean, skew, std, sum, var
from onefold._pair_searches import closest_pair, count_within, nearest, within
from onefold._pair_summaries import pair_histogram, pair_mean, pair_sum, rdf, variogram
from onefold._pairs import cdist, condensed_index, condensed_pair, pair_chunks, pair_count, pairwise, pdist
from onefold._products import dot, norm, vecdot
from onefold._quantiles import median, nanmedian, nanpercentile, nanquantile, percentile, quantile
from onefold._scans import cumsum, rolling
from onefold._skipping import nanargmax, nanargmin, nancumsum, nanmax, nanmean, nanmin, nanstd, nansum, nanvar
from onefold._summary import Summary
from onefold._table import Table

__all__ = [
    "CpuInfo",
    "DTypeError",
    "Description",
    "DeviceError",
    "GpuInfo",
    "Index",
    "Summary",
    "Table",
    "__version__",
    "all",
    "any",
    "argmax",
    "argmin",
    "average",
    "bincount",
    "cdist",
    "check_faults",
    "closest_pair",
    "condensed_index",
    "condensed_pair",
    "corrcoef",
    "count_nonzero",
    "count_within",
    "cov",
    "cpu_info",
    "cumsum",
    "describe",
    "describe_table",
    "dot",
    "gpus",
    "group_by",
    "group_reduce",
    "has_gpu",
    "histogram",
    "index_add",
    "kurtosis",
    "matmul",
    "max",
    "mean",
    "median",
    "min",
    "nanargmax",
    "nanargmin",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "nearest",
    "norm",
    "pair_chunks",
    "pair_count",
    "pair_histogram",
    "pair_mean",
    "pair_sum",
    "pairwise",
    "pdist",
    "percentile",
    "ptp",
    "quantile",
    "rdf",
    "rolling",
    "segment_reduce",
    "skew",
    "std",
    "sum",
    "var",
    "variogram",
    "vecdot",
    "why_no_gpu",
    "within",
]


def __getattr__(name: str) -> ModuleType:
    """The modules for other libraries import those, so each is imported when it is first used."""
    if name not in ("sklearn", "torch"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")


# Pickles name a class by its module, and the private ones may move.
for _class in (CpuInfo, Description, GpuInfo, Index, Summary, Table):
    _class.__module__ = __name__
