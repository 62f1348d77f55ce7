"""Searches among all pairs, decided by each pair's float64 distance."""

from typing import Any, Literal, SupportsIndex, Unpack

from onefold._arguments import axes_of
from onefold._pair_job import Job, Settings, is_path, radius_of


def nearest(
    x: Any, y: Any = None, *, k: int = 1, metric: str = "euclidean", **settings: Unpack[Settings]
) -> tuple[Any, Any]:
    """Return the distances and the indices of the `k` rows of `y` nearest to each row of `x`, as (rows, k).

    Without `y`, a row's neighbours are the other rows of `x`. The nearest comes first, and ties go to the
    lower index. By `dot`, the greatest product is the nearest. See `pdist` for the settings.

    >>> distances, indices = onefold.nearest([[0.0], [5.0], [7.0]])
    >>> distances[:, 0], indices[:, 0]
    (array([5., 2., 2.]), array([1, 2, 1]))
    """
    distances, indices = Job("nearest", x, y, settings, metric).core.nearest(k)
    return distances, indices


def closest_pair(
    x: Any, y: Any = None, *, metric: str = "euclidean", **settings: Unpack[Settings]
) -> tuple[Any, Any, Any]:
    """Return i, j and the distance of the first of the closest pairs. See `pdist` for the settings.

    >>> print(*onefold.closest_pair([[0.0], [5.0], [7.0]]))
    1 2 2.0
    """
    i, j, distance = Job("closest_pair", x, y, settings, metric).core.closest()
    return i, j, distance


def list_hits(job: Job, radius: float, format: str, vectors: bool, nearest_first: bool) -> tuple[Any, ...]:
    if format not in ("pairs", "csr"):
        raise ValueError(f"{job.name}: format is {format!r}; it can be 'pairs' or 'csr'")
    return tuple(job.core.within(radius_of(radius), format == "csr", bool(vectors), bool(nearest_first)))


def count_hits(job: Job, radius: float, per_row: bool, settings: Settings) -> Any:
    if per_row:
        return job.core.row_counts_within(radius_of(radius))[0]
    if settings.get("per_frame"):
        return job.core.frame_counts(radius_of(radius))[0]
    return job.core.count_within(radius_of(radius))


def within(
    x: Any,
    y: Any = None,
    *,
    radius: float,
    metric: str = "euclidean",
    format: Literal["pairs", "csr"] = "pairs",
    vectors: bool = False,
    nearest_first: bool = False,
    out: Any = None,
    force: bool = False,
    resume: bool = False,
    **settings: Unpack[Settings],
) -> tuple[Any, ...]:
    """Return i, j and the distances of the pairs at most `radius` apart, sorted by (i, j).

    Without `y` each pair comes once, with i < j. A graph needs `format="csr"`, which has it in both
    directions, and gives offsets in place of i: row r has the hits from offsets[r] to offsets[r + 1].
    `vectors` adds an array of the vectors from i to j, and `nearest_first` sorts each row by distance.

    A float32 radius admits every pair whose distance rounds to it. In a `box`, a radius past half its least
    width needs `images`: "nearest" for one image of each pair, or "all". By `dot`, the pairs are those whose
    product is at least `radius`.

    With a path as `out`, they go to a .npy file of records, and come back as its memory-mapped fields. See
    `pdist` for the other arguments.

    >>> onefold.within([[0.0], [5.0], [7.0]], radius=5)
    (array([0, 1]), array([1, 2]), array([5., 2.]))
    >>> onefold.within([[0.0], [5.0], [7.0]], radius=5, format="csr")
    (array([0, 1, 3, 4]), array([1, 0, 2, 1]), array([5., 5., 2., 2.]))
    """
    if out is not None and not is_path(out):
        raise TypeError("within: out can only be a path, since the number of pairs is not known beforehand")
    job = Job("within", x, y, settings, metric, out=out)
    if not job.goes_to_file(force, resume):
        return list_hits(job, radius, format, vectors, nearest_first)
    if format != "pairs" or vectors or nearest_first:
        raise ValueError(
            "within: a file holds (i, j, distance), so out takes no format, vectors or nearest_first"
        )
    records = job.save(force, resume, radius_of(radius))
    return records["i"], records["j"], records["distance"]


def count_within(
    x: Any,
    y: Any = None,
    *,
    radius: float,
    metric: str = "euclidean",
    axis: SupportsIndex | None = None,
    **settings: Unpack[Settings],
) -> Any:
    """Return the number of pairs that `within` would list, or its sum over a stack of frames.

    `axis=1` gives a count for each row of `x`, among all of `y` or all the other rows of `x`; `axis=0` one
    for each row of `y`.

    >>> onefold.count_within([[0.0], [5.0], [7.0]], radius=5)
    2
    >>> onefold.count_within([[0.0], [5.0], [7.0]], radius=5, axis=1)
    array([1, 2, 1])
    """
    axes = axes_of(axis, 2)
    if axes == ():
        raise ValueError("count_within: axis is (); it can be None, 0 or 1")
    if axes == (0,):
        if (y is not None and settings.get("upper")) or settings.get("rows"):
            raise ValueError("count_within: axis 0 swaps the inputs, so it goes with neither upper nor rows")
        x, y = (x, y) if y is None else (y, x)
    return count_hits(Job("count_within", x, y, settings, metric), radius, axes in ((0,), (1,)), settings)
