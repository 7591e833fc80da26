"""Neighbour graphs for scikit-learn's estimators. Install `cosimd[sklearn]` for it."""

from numbers import Integral
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import scipy.sparse
import sklearn
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _inputs, _labels
from ._csr import Sparse
from ._index import Index
from ._inputs import Array, Rows

__all__ = ["KNeighborsTransformer"]

Mode: TypeAlias = Literal["distance", "connectivity"]


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns rows into a sparse graph of their nearest neighbours among the fitted rows.

    This stands in for scikit-learn's class with `metric="cosine"`, on dense and sparse rows. The
    graph is float64, since some estimators would otherwise convert it and have to sort it again.

    Args:
        n_neighbors: The neighbours of each row. In "distance" mode there is one more, since a
            fitted row is its own nearest neighbour.
        mode: "distance" stores cosine distances, and "connectivity" stores ones.
        metric: Only "cosine".
        n_jobs: 1 uses one thread. Any other value uses those of `cosimd.get_num_threads`.

    >>> graph = cosimd.sklearn.KNeighborsTransformer(n_neighbors=1)
    >>> graph.fit_transform([[0, 1], [3, 4], [4, 3]]).toarray().round(2)
    array([[0.  , 0.2 , 0.  ],
           [0.  , 0.  , 0.04],
           [0.  , 0.04, 0.  ]])
    """

    _index: Index

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: Mode = "distance",
        metric: Literal["cosine"] = "cosine",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: object = None) -> Self:
        """Indexes the rows of `X`. `y` is ignored."""
        self._fit(X)
        return self

    def transform(self, X: Rows) -> Sparse:
        """A CSR graph with a row for each row of `X` and a column for each fitted row."""
        return self.kneighbors_graph(X, self._graph_degree(), self.mode)

    def fit_transform(self, X: Rows, y: object = None) -> Sparse:
        """`fit` and then `transform`, in less time, since each pair of rows is compared once."""
        rows = self._fit(X)
        k = self._checked(self._graph_degree(), len(self._index))
        scores, indices = self._index.neighbors(k, single_threaded=self.n_jobs == 1)
        # Each row goes where a search would put it: it scores 1 with itself, or 0 if it is zero.
        own_scores = np.asarray((rows != 0).sum(axis=1) > 0, np.float32).reshape(-1, 1)
        scores = np.hstack([own_scores, scores])
        indices = np.hstack([np.arange(len(indices))[:, None], indices])
        best = np.lexsort((indices, -scores))[:, :k]
        scores, indices = (np.take_along_axis(part, best, 1) for part in (scores, indices))
        return self._graph(1 - scores.astype(np.float64), indices, self.mode)

    def kneighbors(
        self, X: Rows | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The `(distances, indices)` of the nearest fitted rows, nearest first.

        Without `X`, these are each fitted row's nearest other rows.
        """
        check_is_fitted(self)
        k, alone = self.n_neighbors if n_neighbors is None else n_neighbors, self.n_jobs == 1
        if X is None:
            k = self._checked(k, len(self._index) - 1)
            scores, indices = self._index.neighbors(k, single_threaded=alone)
        else:
            rows = self._validated(X, reset=False)
            k = self._checked(k, len(self._index))
            scores, indices = self._index.search(rows, k, single_threaded=alone)
        return (1 - scores.astype(np.float64), indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Rows | None = None, n_neighbors: int | None = None, mode: Mode = "connectivity"
    ) -> Sparse:
        """`kneighbors` as a CSR graph."""
        _check_mode(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        return self._graph(distances, indices, mode)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Rows) -> Any:
        _check_mode(self.mode)
        if self.metric != "cosine":
            raise ValueError(f"metric is {self.metric!r}, but must be 'cosine'")
        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise ValueError(f"n_neighbors is {self.n_neighbors!r}, but must be a positive integer")
        rows = self._validated(X, reset=True)
        self._index = Index(rows)
        self.n_samples_fit_ = self._n_features_out = len(self._index)
        self.effective_metric_ = "cosine"
        return rows

    def _validated(self, X: Rows, *, reset: bool) -> Any:
        rows = _inputs.numbers(X, "X")
        rows = sklearn.utils.check_array(rows, accept_sparse="csr", ensure_all_finite=False)
        named = X if hasattr(type(X), "columns") else rows
        validate_data(self, named, reset=reset, skip_check_array=True)
        # scikit-learn compares only the names of a frame's columns, and only if they are strings.
        columns = _labels.of_columns(X, 2)
        if reset:
            self._columns = _labels.as_text(columns)
        _labels.check(columns, self._columns, "X", "the fitted data")
        return rows

    def _graph_degree(self) -> int:
        return self.n_neighbors + (self.mode == "distance")

    @staticmethod
    def _checked(k: int, available: int) -> int:
        if not 1 <= k <= available:
            raise ValueError(f"{k} neighbours are needed, but there are n_samples = {available}")
        return k

    def _graph(self, distances: Array, indices: Array, mode: Mode) -> Sparse:
        values = distances if mode == "distance" else np.ones_like(distances)
        offsets = np.arange(0, indices.size + 1, indices.shape[1])
        as_array = sklearn.get_config().get("sparse_interface") == "sparray"
        build = scipy.sparse.csr_array if as_array else scipy.sparse.csr_matrix
        return build((values.ravel(), indices.ravel(), offsets), (len(indices), len(self._index)))


def _check_mode(mode: str) -> None:
    if mode not in ("distance", "connectivity"):
        raise ValueError(f"mode is {mode!r}, but must be 'distance' or 'connectivity'")
