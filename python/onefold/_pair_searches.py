"""Searches among all pairs, decided by each pair's float64 distance."""

from typing import Any, Unpack

from onefold._pair_job import Job, Settings, is_path, radius_of


def nearest(
    x: Any, y: Any = None, *, k: int = 1, metric: str = "euclidean", **settings: Unpack[Settings]
) -> tuple[Any, Any]:
    """Return the distances and the indices of the `k` rows of `y` nearest to each row of `x`, as (rows, k).

    Without `y`, a row's neighbours are the other rows of `x`. The nearest comes first, and ties go to the
    lower index. See `pdist` for the settings.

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


def within(
    x: Any,
    y: Any = None,
    *,
    radius: float,
    metric: str = "euclidean",
    out: Any = None,
    force: bool = False,
    resume: bool = False,
    **settings: Unpack[Settings],
) -> tuple[Any, Any, Any]:
    """Return i, j and the distances of the pairs at most `radius` apart, sorted by (i, j).

    A float32 radius admits every pair whose distance rounds to it. In a `box`, a radius past half its least
    width could reach several images of a point, and is refused unless `images="nearest"`.

    With a path as `out`, they go to a .npy file of records, and come back as its memory-mapped fields. See
    `pdist` for the other arguments.

    >>> onefold.within([[0.0], [5.0], [7.0]], radius=5)
    (array([0, 1]), array([1, 2]), array([5., 2.]))
    """
    if out is not None and not is_path(out):
        raise TypeError("within: out can only be a path, since the number of pairs is not known beforehand")
    job = Job("within", x, y, settings, metric, out=out)
    if job.goes_to_file(force, resume):
        records = job.save(force, resume, radius_of(radius))
        return records["i"], records["j"], records["distance"]
    i, j, distances = job.core.within(radius_of(radius))
    return i, j, distances


def count_within(
    x: Any, y: Any = None, *, radius: float, metric: str = "euclidean", **settings: Unpack[Settings]
) -> Any:
    """Return the number of pairs that `within` would list, or its sum over a stack of frames.

    >>> onefold.count_within([[0.0], [5.0], [7.0]], radius=5)
    2
    """
    job = Job("count_within", x, y, settings, metric)
    if settings.get("per_frame"):
        return job.core.frame_counts(radius_of(radius))[0]
    return job.core.count_within(radius_of(radius))
