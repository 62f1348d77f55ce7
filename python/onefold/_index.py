"""Points that are prepared once and searched many times."""

from typing import Any, Literal, SupportsIndex, Unpack

from onefold import _core, _labels
from onefold._arguments import axes_of, floats_of, type_name
from onefold._libraries import NUMPY
from onefold._operands import in_type_of
from onefold._pair_job import Job, Settings
from onefold._pair_searches import count_hits, list_hits

_OF_THE_METRIC = frozenset({"p", "box", "boxes"})

_PICKLE_VERSION = 1


class Index:
    """A copy of `points`, checked and arranged for searches where they are, or on `device`.

    Every answer is what the function of that name gives for `(queries, points)`. An index never changes, so
    any threads may query it at once. A pickle holds its points, and loading it arranges them again.

    >>> index = onefold.Index([[0.0], [5.0], [7.0]])
    >>> index.nearest([[6.5]], k=2)
    (array([[0.5, 1.5]]), array([[2, 1]]))
    >>> index.count_within([[6.0], [1.0]], radius=1, axis=1)
    array([2, 1])
    """

    def __init__(
        self,
        points: Any,
        metric: str = "euclidean",
        box: Any = None,
        *,
        p: float = 2,
        threads: int | None = None,
        device: Any = None,
    ) -> None:
        job = Job("Index", points, None, {"box": box, "p": p, "threads": threads, "device": device}, metric)
        self._core = job.core.make_index()
        self._metric: dict[str, Any] = {
            "metric": metric,
            "box": None if box is None else floats_of(box, "box").tolist(),
            "p": p,
        }
        self._dtype = job.x.dtype
        self._labels = job.library.labels()
        self._shape = job.x.shape[0], job.x.shape[1] if len(job.x.shape) > 1 else 1

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and their dimensions."""
        return self._shape

    @property
    def device(self) -> str:
        """Where the points are held and searched: "cpu", or a name such as "cuda:0"."""
        return self._core.device()

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        return (
            f"<onefold.Index of {self._shape[0]} x {self._shape[1]} {self._dtype}, {self._metric['metric']}>"
        )

    def __getstate__(self) -> tuple[Any, ...]:
        (points,) = self._core.points(_core.Call("Index", NUMPY, None, None, None, None))
        place = {} if self.device == "cpu" else {"device": self.device}
        return _PICKLE_VERSION, points, self._metric | place, *map(tuple, self._labels)

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        if pickled[0] != _PICKLE_VERSION:
            raise ValueError(f"the pickled Index has version {pickled[0]}; this release reads 1")
        _, points, metric, *labels = pickled
        Index.__init__(self, points, **metric)
        self._labels = tuple(_labels.AxisLabels(*each) for each in labels)

    def nearest(self, queries: Any, k: int = 1, **settings: Unpack[Settings]) -> tuple[Any, Any]:
        """Return the distances and the indices of the `k` points nearest to each query."""
        distances, indices = self._job("Index.nearest", queries, settings).core.nearest(k)
        return distances, indices

    def within(
        self,
        queries: Any,
        radius: float,
        *,
        format: Literal["pairs", "csr"] = "pairs",
        vectors: bool = False,
        nearest_first: bool = False,
        **settings: Unpack[Settings],
    ) -> tuple[Any, ...]:
        """Return the pairs of a query and a point that are at most `radius` apart."""
        return list_hits(self._job("Index.within", queries, settings), radius, format, vectors, nearest_first)

    def count_within(
        self, queries: Any, radius: float, *, axis: SupportsIndex | None = None, **settings: Unpack[Settings]
    ) -> Any:
        """Return the number of those pairs, or with `axis=1` that of each query."""
        axes = axes_of(axis, 2)
        if axes in ((), (0,)):
            raise ValueError(f"Index.count_within: axis is {axis!r}; it can be None, or 1 for each query")
        return count_hits(self._job("Index.count_within", queries, settings), radius, axes == (1,), settings)

    def _job(self, name: str, queries: Any, settings: Settings) -> Job:
        if fixed := settings.keys() & _OF_THE_METRIC:
            raise TypeError(f"{name}: {min(fixed)} is a setting of the index, not of a query")
        if settings.get("exclude") is not None:
            raise TypeError(f"{name}: an index takes no exclude")
        if self.device != "cpu" and settings.get("device") is None:
            settings = {**settings, "device": self.device}
        job = Job(name, in_type_of(queries, self._dtype), None, settings)
        if self._labels:
            _labels.require_same_coordinates(job.library.labels(), self._labels)
        job.core.set_index(self._core)
        job.core.set_type(type_name(settings.get("dtype")))
        return job
