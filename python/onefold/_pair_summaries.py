"""Histograms and sums of all pairs, which store none. Each takes the settings of `pdist`."""

from typing import Any, SupportsIndex, Unpack

from onefold._arguments import Range, axes_of, type_name
from onefold._pair_job import Job, Settings


def pair_histogram(
    x: Any,
    y: Any = None,
    *,
    bins: Any,
    range: Range = None,
    metric: str = "euclidean",
    weights: Any = None,
    labels: Any = None,
    **settings: Unpack[Settings],
) -> tuple[Any, Any]:
    """Return the counts and the edges that `histogram` gives for the float64 distances.

    An input of three axes is a stack of frames, whose counts add. A number of `bins` with no `range` costs a
    slow pass more. For two inputs, `weights` and `labels` are tuples of two arrays. See `pdist` for the
    settings.

    weights: a number for each point. A bin then has the exact sum of the pairs' products, as float64.
    labels: an integer from 0 to 255 for each point. The counts then have the shape (labels, labels, bins).

    >>> onefold.pair_histogram([[0.0], [1.0], [4.0]], bins=2, range=(0, 4))
    (array([1, 2]), array([0., 2., 4.]))
    """
    job = Job("pair_histogram", x, y, settings, metric)
    per_point = job.per_point(weights, "weights"), job.per_point(labels, "labels")
    counts, edges = job.core.histogram(job.edges(bins, range), *per_point)
    return counts, edges


def rdf(
    x: Any, y: Any = None, *, bins: Any, range: Range = None, labels: Any = None, **settings: Unpack[Settings]
) -> tuple[Any, Any]:
    """Return the radial distribution function g(r) in the periodic `box`, and the edges of its bins.

    The range is by default from 0 to its limit, half the least width of the box, or of any of `boxes`. A
    point of `x` and one of `y` at the same place are one particle, and no pair. The arguments are those of
    `pair_histogram`.

    >>> onefold.rdf([[0.0], [1.0], [2.0], [3.0]], box=4, bins=[0.5, 1.5])
    (array([1.]), array([0.5, 1.5]))
    """
    if settings.get("box") is None and settings.get("boxes") is None:
        raise TypeError("rdf() needs the keyword argument 'box' or 'boxes'")
    job = Job("rdf", x, y, settings)
    edges = job.edges(bins, (0, job.core.least_width() / 2) if range is None else range)
    g, found = job.core.rdf(edges, job.per_point(labels, "labels"))
    return g, found


def variogram(
    x: Any,
    values: Any,
    *,
    bins: Any,
    range: Range = None,
    y: Any = None,
    metric: str = "euclidean",
    **settings: Unpack[Settings],
) -> tuple[Any, Any, Any]:
    """Return the semivariance of `values` in each bin of distance, the counts of pairs, and the edges.

    It is half the mean squared difference, and NaN in an empty bin. With `y`, `values` is a tuple of two
    arrays. The other arguments are those of `pair_histogram`.

    >>> onefold.variogram([0, 1, 2], [0.0, 2.0, 4.0], bins=[0.5, 1.5, 2.5])
    (array([2., 8.]), array([2, 1]), array([0.5, 1.5, 2.5]))
    """
    job = Job("variogram", x, y, settings, metric)
    per_point = job.per_point(values, "values")
    semivariance, counts, edges = job.core.variogram(job.edges(bins, range), per_point)
    return semivariance, counts, edges


def _total(
    statistic: str, x: Any, y: Any, axis: Any, metric: Any, op: Any, result_dtype: Any, settings: Settings
) -> Any:
    name = f"pair_{statistic}"
    axes = axes_of(axis, 2)
    if axes == ():
        raise ValueError(f"{name}: axis is (); it can be None, 0 or 1")
    if axes == (0,):
        if str(op).lower() == "subtract" or (y is not None and settings.get("upper")) or settings.get("rows"):
            raise ValueError(
                f"{name}: axis 0 swaps the inputs, so it goes with neither subtract, upper nor rows"
            )
        x, y = (x, y) if y is None else (y, x)
    job = Job(name, x, y, settings, metric, op)
    return job.core.total(statistic, type_name(result_dtype), axes in ((0,), (1,)))[0]


def pair_sum(
    x: Any,
    y: Any = None,
    *,
    axis: SupportsIndex | None = None,
    metric: str | None = None,
    op: str | None = None,
    result_dtype: Any = None,
    **settings: Unpack[Settings],
) -> Any:
    """Return what `sum` gives for the results of `pdist`, `cdist` or (with `op`) `pairwise`.

    `axis=1` gives a sum for each row of `x`, over all of `y` or all the other rows of `x`; `axis=0` one for
    each row of `y`. `dtype` is the type of the pairs' results, and `result_dtype` is `sum`'s `dtype`.

    >>> onefold.pair_sum([[0.0], [1.0], [4.0]])
    np.float64(8.0)
    >>> onefold.pair_sum([1, 2, 3], op="multiply", axis=1)
    array([5, 8, 9])
    """
    return _total("sum", x, y, axis, metric, op, result_dtype, settings)


def pair_mean(
    x: Any,
    y: Any = None,
    *,
    axis: SupportsIndex | None = None,
    metric: str | None = None,
    op: str | None = None,
    result_dtype: Any = None,
    **settings: Unpack[Settings],
) -> Any:
    """Return the exact mean of the same values as `pair_sum`, rounded once.

    >>> onefold.pair_mean([[0.0], [1.0], [4.0]], axis=1)
    array([2.5, 2. , 3.5])
    """
    return _total("mean", x, y, axis, metric, op, result_dtype, settings)
