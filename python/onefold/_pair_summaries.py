"""Histograms and sums of all pairs, which store none. Each takes the settings of `pdist`."""

from typing import Any, SupportsIndex, Unpack

from onefold._arguments import Range, axes_of, float_of, floats_of, type_name
from onefold._pair_job import Job, Settings, radius_of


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

    The range is by default from 0 to half the least width of the box, or of any of `boxes`. A point of `x`
    and one of `y` at the same place are one particle, and no pair. Those, and the pairs that `exclude` leaves
    out, are left out of the ideal gas too. With `images="all"` the range may go farther, and the ideal gas
    keeps them, since their other images count. The arguments are those of `pair_histogram`.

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
    direction: Any = None,
    tolerance: float | None = None,
    skip_nan: bool = False,
    **settings: Unpack[Settings],
) -> tuple[Any, Any, Any]:
    """Return the semivariance of `values` in each bin of distance, the counts of pairs, and the edges.

    It is half the mean squared difference, and NaN in an empty bin. With `y`, `values` is a tuple of two
    arrays. The other arguments are those of `pair_histogram`.

    direction: a vector. Only the pairs that lie along it count, either way round.
    tolerance: the greatest angle between a pair and the direction, in degrees; 22.5 by default.
    skip_nan: leave out the points whose value is NaN.

    >>> onefold.variogram([0, 1, 2], [0.0, 2.0, 4.0], bins=[0.5, 1.5, 2.5])
    (array([2., 8.]), array([2, 1]), array([0.5, 1.5, 2.5]))
    """
    job = Job("variogram", x, y, settings, metric)
    per_point = job.per_point(values, "values")
    if direction is None and tolerance is not None:
        raise TypeError("variogram: a tolerance needs a direction")
    vector = None if direction is None else floats_of(direction, "direction")
    if vector is not None and (vector.ndim != 1 or vector.size == 0):
        raise ValueError(f"variogram: direction is {direction!r}; it must be a vector")
    semivariance, counts, edges = job.core.variogram(
        job.edges(bins, range),
        per_point,
        [] if vector is None else vector.tolist(),
        22.5 if tolerance is None else float_of(tolerance, "tolerance"),
        bool(skip_nan),
    )
    return semivariance, counts, edges


def _summing(
    name: str, x: Any, y: Any, axis: Any, metric: Any, op: Any, settings: Settings
) -> tuple[Job, bool, bool]:
    """The job, whether it has a result for each row, and whether its inputs have changed places."""
    axes = axes_of(axis, 2)
    if axes == ():
        raise ValueError(f"{name}: axis is (); it can be None, 0 or 1")
    lopsided = (
        str(op).lower() == "subtract" or (y is not None and settings.get("upper")) or settings.get("rows")
    )
    if axes == (0,) and lopsided:
        raise ValueError(f"{name}: axis 0 swaps the inputs, so it goes with neither subtract, upper nor rows")
    swapped = axes == (0,) and y is not None
    if swapped:
        x, y = y, x
        settings = {**settings, "exclude": _reversed(settings.get("exclude"))}
    return Job(name, x, y, settings, metric, op), axes in ((0,), (1,)), swapped


def _reversed(per_point: Any) -> Any:
    return per_point[::-1] if isinstance(per_point, tuple | list) else per_point


def pair_sum(
    x: Any,
    y: Any = None,
    *,
    kernel: str | None = None,
    width: float = 1,
    weights: Any = None,
    cutoff: float | None = None,
    gradient: bool = False,
    axis: SupportsIndex | None = None,
    metric: str | None = None,
    op: str | None = None,
    result_dtype: Any = None,
    **settings: Unpack[Settings],
) -> Any:
    """Return the exact sum, rounded once, of a `kernel`, of the distances or of an `op` over all pairs.

    `axis=1` gives a sum for each row of `x`, over all of `y` or all the other rows of `x`; `axis=0` one for
    each row of `y`. `dtype` is the type of the pairs' results, and `result_dtype` is `sum`'s `dtype`.

    These are for Euclidean distances:

    kernel: a function of u = distance / `width`: "gaussian" is exp(-u**2 / 2), "exponential" exp(-u),
        "coulomb" 1 / u, "lennard_jones" 4 (u**-12 - u**-6), "sinc" sin(u) / u, and None or "distance" u.
    weights: a number for each point, or for two inputs a tuple of two arrays. A pair weighs their product.
    cutoff: only the pairs that are at most this far apart.
    gradient: return (sum, gradient), with the total's gradient for each row of `x`, or for `axis=0` of `y`.
        The forces are its negative.

    >>> onefold.pair_sum([[0.0], [1.0], [4.0]])
    np.float64(8.0)
    >>> onefold.pair_sum([1, 2, 3], op="multiply", axis=1)
    array([5, 8, 9])
    >>> onefold.pair_sum([[0.0], [2.0]], kernel="coulomb", weights=[1, -3], gradient=True)
    (np.float64(-1.5), array([[-0.75],
           [ 0.75]]))
    """
    job, of_rows, swapped = _summing("pair_sum", x, y, axis, metric, op, settings)
    dtype, scale = type_name(result_dtype), float_of(width, "width")
    if (
        all(each is None for each in (kernel, weights, cutoff, settings.get("exclude")))
        and scale == 1
        and not gradient
    ):
        return job.core.total("sum", dtype, of_rows)[0]
    if op is not None:
        raise TypeError("pair_sum: an op takes no kernel, width, weights, cutoff, exclude or gradient")
    if not isinstance(kernel, str | None):
        raise TypeError(
            f"pair_sum: kernel is {kernel!r}; it must be a name, and only C++ can supply a function"
        )
    if kernel is None and cutoff is None and settings.get("images") is None:
        job.core.set_images("nearest")  # as for a plain sum of distances
    found = job.core.kernel_total(
        "distance" if kernel is None else kernel,
        scale,
        job.per_point(_reversed(weights) if swapped else weights, "weights"),
        None if cutoff is None else radius_of(cutoff),
        bool(gradient),
        dtype,
        of_rows,
    )
    return tuple(found) if gradient else found[0]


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
    """Return the exact mean of the distances or of an `op` over all pairs, rounded once; see `pair_sum`.

    >>> onefold.pair_mean([[0.0], [1.0], [4.0]], axis=1)
    array([2.5, 2. , 3.5])
    """
    job, of_rows, _ = _summing("pair_mean", x, y, axis, metric, op, settings)
    return job.core.total("mean", type_name(result_dtype), of_rows)[0]
