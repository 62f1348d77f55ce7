"""scikit-learn's two neighbours transformers, on exact searches.

Each makes the sparse graph that an estimator with `metric="precomputed"` takes. Importing this module needs
scikit-learn 1.6 or later.
"""

from importlib import import_module
from numbers import Integral
from typing import Any, Self

import numpy as np

from onefold._index import Index
from onefold._pair_job import Settings

_base = import_module("sklearn.base")
_validation = import_module("sklearn.utils.validation")
_sparse = import_module("scipy.sparse")

__all__ = ["KNeighborsTransformer", "RadiusNeighborsTransformer"]


class _GraphTransformer(_base.ClassNamePrefixFeaturesOutMixin, _base.TransformerMixin, _base.BaseEstimator):  # type: ignore[misc, name-defined]
    mode: str
    metric: str
    p: float
    box: Any
    n_jobs: int | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of `X`."""
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode is {self.mode!r}; it can be 'distance' or 'connectivity'")
        points = _validation.validate_data(self, X)
        # As in scikit-learn, other metrics ignore p. Only "euclidean" takes a box.
        p = self.p if self.metric in ("minkowski", "p") else 2
        metric = "euclidean" if (self.metric, p) == ("minkowski", 2) else self.metric
        self.index_ = Index(points, metric, self.box, p=p, threads=self._settings()["threads"])
        self.n_samples_fit_ = self._n_features_out = len(points)
        return self

    def transform(self, X: Any) -> Any:
        """Return a CSR graph from the rows of `X` to the fitted ones, with each row's nearest first."""
        _validation.check_is_fitted(self)
        queries = _validation.validate_data(self, X, reset=False)
        offsets, indices, distances = self._search(queries)
        values = distances if self.mode == "distance" else np.ones(len(indices))
        as_array = import_module("sklearn").get_config().get("sparse_interface") == "sparray"
        kind = _sparse.csr_array if as_array else _sparse.csr_matrix
        return kind((values, indices, offsets), shape=(len(queries), self.n_samples_fit_))

    def _settings(self) -> Settings:
        return {
            "dtype": "float64",
            "threads": None if self.n_jobs is None or self.n_jobs < 0 else self.n_jobs,
        }

    def _search(self, queries: Any) -> tuple[Any, ...]:
        raise NotImplementedError


class KNeighborsTransformer(_GraphTransformer):
    """The graph of each sample's `n_neighbors` nearest.

    As in scikit-learn, a fitted sample is its own neighbour, and `mode="distance"` adds one neighbour to make
    up for that. `metric`, `p` and `box` are those of `onefold.pdist`. By default every core is used.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        metric: str = "minkowski",
        p: float = 2,
        box: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.box = box
        self.n_jobs = n_jobs

    def _search(self, queries: Any) -> tuple[Any, ...]:
        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise ValueError(f"n_neighbors is {self.n_neighbors!r}; it must be a whole number from 1")
        k = self.n_neighbors + (self.mode == "distance")
        if k > self.n_samples_fit_:
            raise ValueError(
                f"each row needs {k} neighbours, and the fit had n_samples = {self.n_samples_fit_}"
            )
        distances, indices = self.index_.nearest(queries, k, **self._settings())
        return np.arange(0, indices.size + 1, k), indices.ravel(), distances.ravel()


class RadiusNeighborsTransformer(_GraphTransformer):
    """The graph of the samples within `radius` of each, itself included.

    The other arguments are those of `KNeighborsTransformer`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        metric: str = "minkowski",
        p: float = 2,
        box: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.metric = metric
        self.p = p
        self.box = box
        self.n_jobs = n_jobs

    def _search(self, queries: Any) -> tuple[Any, ...]:
        return self.index_.within(queries, self.radius, format="csr", nearest_first=True, **self._settings())
