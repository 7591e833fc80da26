"""Many rows against many."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _core, _csr, _inputs
from ._inputs import FLOAT32, FLOAT64, Rows, awkward, float32, is_sparse
from ._options import threshold

# Against this many rows or fewer, a float32 copy of the others would be most of the work.
_FEW_ROWS = 16
# For sparse output: the dense entries to hold at once, and how many take as long as a search's hit.
_BAND_ENTRIES = 2**24
_ENTRIES_FOR_A_HIT = 64


@overload
def cosine_similarity(
    X: Rows, Y: Rows | None = None, dense_output: Literal[True] = True
) -> NDArray[np.float32]: ...
@overload
def cosine_similarity(X: Rows, Y: Rows | None = None, dense_output: bool = True) -> Any: ...
def cosine_similarity(X: Rows, Y: Rows | None = None, dense_output: bool = True) -> Any:
    """The cosine of each row of `X` with each row of `Y`, or without `Y`, of `X` with itself.

    This stands in for scikit-learn's function, on dense and sparse rows. The result is always
    float32, and a row that holds NaN or infinity gives NaN where scikit-learn raises an error.
    With `dense_output=False`, two sparse inputs give a sparse result, and such a row is an error.

    >>> cosimd.cosine_similarity([[2, 0]], [[3, 4], [0, 1]])
    array([[0.6, 0. ]], dtype=float32)
    """
    alone = Y is None or Y is X
    x, y = _inputs.two_sets(X, X if alone else Y)
    if is_sparse(x) or is_sparse(y):
        if not dense_output and is_sparse(x) and is_sparse(y):
            return _nonzero_cosines(x, y)
        out = np.empty((x.shape[0], y.shape[0]), FLOAT32)
        _core.sparse_cosines(_csr.parts(x, "X"), None if alone else _csr.parts(y, "Y"), out)
        return out

    out = np.empty((len(x), len(y)), FLOAT32)
    if x.dtype == y.dtype != FLOAT64 and not (x.flags.fnc or y.flags.fnc):
        _core.dense_cosines(x, None if alone else y, out)
    elif len(y) <= _FEW_ROWS < len(x) and (many := awkward(x)):
        _core.narrowed_cosines(many, float32(y), out)
    elif len(x) <= _FEW_ROWS < len(y) and awkward(y):
        out[:] = cosine_similarity(y, x).T
    else:
        _core.dense_cosines(float32(x), None if alone else float32(y), out)
    return out


def _nonzero_cosines(x: _csr.Sparse, y: _csr.Sparse) -> _csr.Sparse:
    """Compresses bands of the dense matrix, unless a sample shows that it is nearly all zeros."""
    import scipy.sparse

    x, rows = x.tocsr(), _csr.parts(y, "Y")
    for name, matrix in ("X", x), ("Y", y.tocsr()):
        for entry in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            row = matrix.indptr.searchsorted(entry, side="right") - 1
            raise ValueError(f"row {row} of {name} holds NaN or infinity")

    def band(queries: _csr.Sparse) -> _csr.Sparse:
        out = np.empty((queries.shape[0], y.shape[0]), np.float32)
        _core.sparse_cosines(_csr.parts(queries, "X"), rows, out)
        return _csr.matrix(_core.compress(out), y.shape[0], like=x)

    height = max(64, _BAND_ENTRIES // (y.shape[0] + 1))
    if x.shape[0] <= height:
        return band(x)
    sample = band(x[:: x.shape[0] // 32])
    if sample.nnz * _ENTRIES_FOR_A_HIT < sample.shape[0] * sample.shape[1]:
        return _searched_cosines(x, rows)
    bands = [band(x[start : start + height]) for start in range(0, x.shape[0], height)]
    return scipy.sparse.vstack(bands, format="csr")


def _searched_cosines(x: _csr.Sparse, rows: _csr.Parts) -> _csr.Sparse:
    """A search finds the positive cosines, and one for the opposite rows the negative ones."""
    offsets, columns, values, dim = _csr.parts(x, "X")
    index = _core.Index("sparse", dim)
    index.extend(rows)
    above_zero = (len(index), threshold(1e-300), None, None, False)

    def positive(values: NDArray[np.float32]) -> _csr.Sparse:
        scores, indices, ends = index.search((offsets, columns, values, dim), above_zero)
        return _csr.matrix((ends, indices, scores), len(index), like=x).sorted_indices()

    if (values < 0).any() or (rows[2] < 0).any():
        return positive(values) - positive(-values)
    return positive(values)
