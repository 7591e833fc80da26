"""Counts, and the weights that make their cosines meaningful."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core, _csr, _inputs, _labels, _pickles
from ._containers import to_array
from ._csr import Sparse
from ._inputs import Array, Rows


def _counts(counts: Rows, dim: int | None = None) -> _csr.Parts:
    try:
        with np.errstate(over="raise", under="raise"):
            return _csr.parts(_inputs.rows(counts, "counts", dim), "counts", rescale=False)
    except FloatingPointError:
        raise ValueError("counts has values too large or too small for float32") from None


def _training_counts(counts: Rows) -> _csr.Parts:
    rows = _inputs.rows(counts, "counts")
    if 0 in rows.shape:
        missing = "feature" if rows.shape[0] else "sample"
        raise ValueError(
            f"counts has 0 {missing}(s) (shape={rows.shape}) while a minimum of 1 is required to fit"
        )
    return _counts(rows)


class TfIdf:
    """Weights for terms (columns), learned from one set of documents (rows) and applied to any.

    The options and results are those of scikit-learn's `TfidfTransformer`, in float32. This is a
    scikit-learn estimator, but does not need scikit-learn.

    >>> tfidf = cosimd.TfIdf().fit([[1, 1], [5, 0]])
    >>> tfidf.idf(0), round(tfidf.idf(1), 3)
    (1.0, 1.405)
    >>> tfidf.transform([[7, 0]]).toarray()
    array([[1., 0.]], dtype=float32)
    """

    def __init__(self, *, sublinear_tf: bool = False, smooth_idf: bool = True) -> None:
        self.sublinear_tf = sublinear_tf
        self.smooth_idf = smooth_idf

    def fit(self, counts: Rows, y: object = None) -> Self:
        """Learns the weights: the fewer documents hold a term, the more it weighs.

        `y` is ignored. A scikit-learn `Pipeline` passes it.
        """
        parts = _training_counts(counts)
        self._learned(_core.TfIdf(parts, *self._options()), parts[3], _labels.of_columns(counts, 2))
        return self

    def transform(self, counts: Rows) -> Sparse:
        """Multiplies each count by the weight of its term, and scales each row to length 1."""
        weights, parts = self._fitted(), _counts(counts, self.n_features_in_)
        if parts[3] != self.n_features_in_:
            raise ValueError(
                f"X has {parts[3]} features, but TfIdf is expecting {self.n_features_in_} features "
                "as input"
            )
        if self._columns is not None:
            _labels.check(_labels.of_columns(counts, 2), self._columns, "counts", "the fitted data")
        return _csr.matrix(weights.transform(parts), parts[3], like=counts)

    def fit_transform(self, counts: Rows, y: object = None) -> Sparse:
        """`fit` and then `transform`, in less time."""
        parts = _training_counts(counts)
        weights, rows = _core.TfIdf.fit_transform(parts, *self._options())
        self._learned(weights, parts[3], _labels.of_columns(counts, 2))
        return _csr.matrix(rows, parts[3], like=counts)

    def idf(self, column: int) -> float:
        """The weight of a term."""
        weight = self._fitted().idf(_inputs.count(column, "column"))
        if weight is None:
            raise IndexError(f"there is no column {column}")
        return weight

    @property
    def idf_(self) -> NDArray[np.float32]:
        """The weights of all terms."""
        dim, _, columns, idf, unseen_idf = self._fitted().to_parts()
        weights = np.full(dim, unseen_idf, np.float32)
        weights[columns] = idf
        return weights

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name."""
        return {"smooth_idf": self.smooth_idf, "sublinear_tf": self.sublinear_tf}

    def set_params(self, **params: Any) -> Self:
        """Changes options for the next `fit`."""
        for name in params.keys() - self.get_params().keys():
            raise ValueError(f"TfIdf has no option {name!r}, only sublinear_tf and smooth_idf")
        vars(self).update(params)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns, which `transform` leaves as they are."""
        self._fitted()
        if input_features is None:
            input_features = self._columns or [f"x{i}" for i in range(self.n_features_in_)]
        if len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}")
        _labels.check(input_features, self._columns, "input_features", "the fitted data")
        return np.asarray(input_features, object)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float32"]),
            input_tags=InputTags(sparse=True),
        )

    def __repr__(self) -> str:
        return f"TfIdf(sublinear_tf={self.sublinear_tf!r}, smooth_idf={self.smooth_idf!r})"

    def __getstate__(self) -> dict[str, Any]:
        return _pickles.versioned(
            options=(self.sublinear_tf, self.smooth_idf),
            parts=self._weights.to_parts() if hasattr(self, "_weights") else None,
            columns=getattr(self, "_columns", None),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        _pickles.check_version(state)
        self.sublinear_tf, self.smooth_idf = state["options"]
        if (parts := state["parts"]) is not None:
            self._learned(_core.TfIdf.from_parts(*parts), parts[0], state.get("columns"))

    def _options(self) -> tuple[bool, bool]:
        for name, value in self.get_params().items():
            if value not in (False, True):
                raise ValueError(f"{name} is {value!r}, but must be True or False")
        return bool(self.sublinear_tf), bool(self.smooth_idf)

    def _learned(self, weights: _core.TfIdf, dim: int, columns: _labels.Labels) -> None:
        self._weights, self.n_features_in_, self._columns = weights, dim, _labels.as_text(columns)
        vars(self).pop("feature_names_in_", None)
        if columns is not None and all(isinstance(column, str) for column in columns):
            self.feature_names_in_ = np.array(self._columns, object)

    def _fitted(self) -> _core.TfIdf:
        if not hasattr(self, "_weights"):
            # scikit-learn's error is a ValueError too. Whoever catches it has imported it.
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", ValueError)
            raise error("there are no weights yet; call fit or fit_transform first")
        return self._weights


def ppmi(counts: Rows, alpha: float = 1.0) -> Sparse:
    """The positive pointwise mutual information, in bits, of words (rows) and contexts (columns).

    An `alpha` below 1, usually 0.75, keeps rare contexts from dominating.

    >>> cosimd.ppmi([[3, 0], [0, 3]]).toarray()
    array([[1., 0.],
           [0., 1.]], dtype=float32)
    """
    parts = _counts(counts)
    return _csr.matrix(_core.ppmi(parts, _inputs.real(alpha, "alpha")), parts[3], like=counts)


def cooccurrences(
    sequences: Iterable[Sequence[int] | Array], vocabulary: int, window: int
) -> Sparse:
    """Counts how often each token has each other within `window` tokens, on either side.

    Tokens are numbers below `vocabulary`. A window never reaches into the next sequence.

    >>> cosimd.cooccurrences([[0, 1, 2], [1, 0]], vocabulary=3, window=1).toarray()[1]
    array([2., 0., 1.], dtype=float32)
    """
    vocabulary, window = _inputs.count(vocabulary, "vocabulary"), _inputs.count(window, "window")
    if vocabulary > 2**32:
        raise ValueError(f"vocabulary is {vocabulary}, but the limit is 2^32")
    arrays = [_tokens(tokens, number) for number, tokens in enumerate(sequences)]
    tokens = np.concatenate([[], *arrays], dtype=np.int64, casting="unsafe")
    if tokens.size and not 0 <= tokens.min() <= tokens.max() < 2**32:
        wrong = tokens.min() if tokens.min() < 0 else tokens.max()
        raise ValueError(f"token {wrong} is outside the vocabulary of {vocabulary}")
    lengths = [len(array) for array in arrays]
    counts = _core.cooccurrences(tokens.astype(np.uint32), lengths, vocabulary, window)
    return _csr.matrix(counts, vocabulary)


def _tokens(sequence: Sequence[int] | Array, number: int) -> Array:
    is_plain = type(sequence) is list and {int}.issuperset(map(type, sequence))
    array = np.array(sequence) if is_plain else to_array(sequence, f"sequence {number}")
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"sequence {number} must be a list of integer tokens")
    return array
