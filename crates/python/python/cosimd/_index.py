"""Exact nearest-neighbour search."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core, _csr, _inputs, _labels, _options, _pickles
from ._inputs import Array, Rows, is_sparse
from ._options import Filter, Hits, Pairs, Within

# A filter that allows less than one row in this many is faster as a list of positions.
_SELECTIVE = 8


class Index:
    """A copy of dense or sparse rows, prepared for exact search by cosine.

    Row `i` of `X` has position `i` for life, and a removed row's position is never given out
    again. Rows are held as float32, except that a float16 array stays float16. Any number of
    threads may search and change one index; a search sees it as it was when the search began.

    >>> index = cosimd.Index([[0, 1], [3, 4]])
    >>> len(index), index.dim, index.next_position, 1 in index
    (2, 2, 2, True)
    """

    def __init__(self, X: Rows) -> None:
        rows = _inputs.rows(X, "X")
        dense_kind = "float16" if rows.dtype == np.float16 else "float32"
        self._start("sparse" if is_sparse(rows) else dense_kind, rows.shape[1])
        self._index.extend(self._stored(rows, "X"))
        self._columns, self._row_labels = (
            _labels.as_text(_labels.of_columns(X, 2)),
            _labels.of_rows(X),
        )

    def _start(self, kind: str, dim: int) -> None:
        self._kind, self._dim, self._index = kind, dim, _core.Index(kind, dim)
        self._columns = self._row_labels = None

    def search(
        self,
        Q: Rows,
        k: int | None = None,
        *,
        min_score: float | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
        single_threaded: bool = False,
    ) -> Hits:
        """The `(scores, indices)` of the best rows for each query, best first, ties by position.

        Both are arrays with a line for each row of `Q`, and `min(k, n)` columns, where `n` rows
        are allowed. With `min_score` lines differ in length, so both are lists of arrays. Nothing
        is ever padded. If `Q` is a single vector, both are its one line.

        Args:
            Q: Dense or sparse queries. They need not be normalised.
            k: The most hits for a query. It may be left out if there is a `min_score`.
            min_score: Only rows that score this much or more.
            filter: Only rows that pass: a boolean mask of `next_position` values, or a function
                of the position, which is called once for each row.
            within: Only these positions, at a cost that follows their number. See `RowSet`.
            single_threaded: Use one thread, as suits a service that has a thread a request.

        >>> index = cosimd.Index([[0, 1], [3, 4], [4, 3]])
        >>> index.search([[1, 0], [0, 1]], 2)[1]
        array([[2, 1],
               [0, 1]])
        >>> index.search([[1, 0], [0, 1]], min_score=0.7, filter=lambda row: row > 0)[1]
        [array([2]), array([1])]
        """
        queries = _inputs.queries(Q, self._dim)
        self._check_labels(Q, queries.ndim, "Q")
        options = self._options(k, min_score, filter, within, single_threaded)
        hits = self._index.search(self._converted(queries, "Q"), options)
        ragged, columns = min_score is not None, min(options[0], len(self._index))
        return _options.shaped(hits, ndim=queries.ndim, ragged=ragged, columns=columns)

    def neighbors(
        self,
        k: int | None = None,
        *,
        min_score: float | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
        single_threaded: bool = False,
    ) -> Hits:
        """The `(scores, indices)` of each row's best other rows, with a line for each position.

        The options are those of `search`. A row that was removed or is not allowed has an empty
        line. So the result is two lists of arrays if rows have been removed, or with any of
        `min_score`, `filter` and `within`; otherwise it is two arrays.

        >>> cosimd.Index([[0, 1], [3, 4], [4, 3]]).neighbors(1)[1]
        array([[1],
               [2],
               [1]])
        """
        index = self.copy()
        options = index._options(k, min_score, filter, within, single_threaded)
        restricted = any(option is not None for option in (min_score, filter, within))
        ragged = restricted or len(index) < index.next_position
        return _options.shaped(index._index.search(None, options), ndim=2, ragged=ragged, columns=0)

    def pairs(
        self,
        min_score: float,
        *,
        k: int | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
        single_threaded: bool = False,
    ) -> Pairs:
        """The arrays `(first, second, scores)` of all pairs of rows that reach `min_score`.

        Each pair comes once, with `first < second`, in order of `first` and then best first. With
        `k`, a row is the first of only its `k` best pairs. The other options are those of `search`.

        >>> cosimd.Index([[0, 1], [3, 4], [4, 3]]).pairs(0.9)
        (array([1]), array([2]), array([0.96], dtype=float32))
        """
        return self._index.pairs(self._options(k, min_score, filter, within, single_threaded))

    def add(self, row: Rows) -> int:
        """Adds a copy of one row, and returns its position.

        >>> cosimd.Index([[0, 1]]).add([3, 4])
        1
        """
        return self._index.put(None, self._one_row(row))

    def extend(self, X: Rows) -> range:
        """Adds a copy of each row of `X`, and returns their positions. On an error none is added.

        >>> cosimd.Index([[0, 1]]).extend([[3, 4], [4, 3]])
        range(1, 3)
        """
        rows = _inputs.rows(X, "X", self._dim)
        self._check_labels(X, 2, "X")
        return range(*self._index.extend(self._stored(rows, "X")))

    def replace(self, position: int, row: Rows) -> None:
        """Gives the row at `position` a copy of `row` as its values.

        >>> index = cosimd.Index([[0, 1]])
        >>> index.replace(0, [3, 4])
        >>> index.get(0)
        array([3., 4.], dtype=float32)
        """
        self._index.put(_inputs.count(position, "position"), self._one_row(row))

    def remove(self, positions: int | Iterable[int]) -> None:
        """Removes one row or several. If any is missing, IndexError is raised and none is removed.

        >>> index = cosimd.Index([[0, 1], [3, 4], [4, 3]])
        >>> index.remove([0, 2])
        >>> index.positions()
        array([1])
        """
        self._index.remove(np.unique(_inputs.positions(positions, "positions")))

    def get(self, position: int) -> Any:
        """A copy of the row at `position`: a vector, or a sparse array of one row.

        A float64 row with values beyond 1e12, or none beyond 1e-12, is held scaled by a power of 2.

        >>> cosimd.Index([[3, 4]]).get(0)
        array([3., 4.], dtype=float32)
        """
        rows = self._rows(np.array([_inputs.count(position, "position")]))
        return rows if self._kind == "sparse" else rows[0]

    def positions(self) -> NDArray[np.int64]:
        """The positions that hold a row, ascending.

        >>> cosimd.Index([[0, 1], [3, 4]]).positions()
        array([0, 1])
        """
        return self._index.positions()

    def copy(self) -> Self:
        """A snapshot. It costs almost nothing, since the two share the rows that neither changes.

        >>> index = cosimd.Index([[0, 1]])
        >>> snapshot = index.copy()
        >>> index.remove(0)
        >>> len(index), len(snapshot)
        (0, 1)
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self), _index=self._index.copy())
        return other

    @property
    def dim(self) -> int:
        """The number of values in a row."""
        return self._dim

    @property
    def next_position(self) -> int:
        """The position that the next row added will have. All rows lie below it."""
        return self._index.next_position()

    def __len__(self) -> int:
        return len(self._index)

    def __contains__(self, position: int) -> bool:
        return position >= 0 and self._index.contains(_inputs.count(position, "position"))

    def __sizeof__(self) -> int:
        return self._index.memory()

    def __repr__(self) -> str:
        return f"<cosimd.Index of {len(self)} {self._kind} rows of dimension {self.dim}>"

    def __copy__(self) -> Self:
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        index = self.copy()
        positions = index.positions()
        rows, size = index._rows(positions), index.next_position
        return _pickles.versioned(
            kind=self._kind, rows=rows, positions=positions, size=size, columns=self._columns
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        _pickles.check_version(state)
        rows, positions, size = state["rows"], state["positions"], state["size"]
        self._start(state["kind"], rows.shape[1])
        self._columns = state.get("columns")
        if len(positions) == size:
            self.extend(rows)
            return
        # Positions are given out in order, so each gap holds another row for a moment.
        rows = rows if len(positions) else np.zeros((1, self.dim), rows.dtype)
        step = max(len(positions) // 8, 4096)
        for start in range(0, size, step):
            run = np.arange(start, min(start + step, size))
            places = np.searchsorted(positions, run)
            self.extend(rows[places.clip(max=rows.shape[0] - 1)])
            self.remove(run[places == np.searchsorted(positions, run, side="right")])

    def _rows(self, positions: Array) -> Any:
        rows = self._index.rows(positions.astype(np.uintp))
        return _csr.matrix(rows, self.dim) if self._kind == "sparse" else rows.reshape(-1, self.dim)

    def _options(
        self,
        k: int | None,
        min_score: float | None,
        filter: Filter | None,
        within: Within | None,
        single_threaded: bool,
    ) -> "_core._Options":
        k, min_score = _options.limit(k, min_score), _options.threshold(min_score)
        rows = None if within is None else _options.row_set(within)

        def candidates() -> Iterable[int]:
            if rows is None:
                return map(int, self.positions())
            return (row for row in rows.positions().tolist() if row in self)

        if filter is None:
            return k, min_score, None, rows, bool(single_threaded)
        mask = _options.mask(filter, self.next_position, candidates, self._row_labels)
        if rows is None and np.count_nonzero(mask) * _SELECTIVE < len(mask):
            few = _core.RowSet(np.flatnonzero(mask.view(bool)).view(np.uintp))
            return k, min_score, None, few, bool(single_threaded)
        return k, min_score, mask, rows, bool(single_threaded)

    def _check_labels(self, value: Rows, ndim: int, name: str) -> None:
        if self._columns is not None:
            _labels.check(_labels.of_columns(value, ndim), self._columns, name, "the index")

    def _one_row(self, row: Rows) -> Array | _csr.Parts:
        values = _inputs.numbers(row, "row")
        if values.shape[:-1] not in ((), (1,)) or not values.shape:
            raise ValueError(f"row has shape {values.shape}, but must be one row; extend adds many")
        self._check_labels(row, values.ndim, "row")
        return self._stored(values, "row")

    def _stored(self, rows: Any, name: str) -> Array | _csr.Parts:
        if self._kind != "float16":
            return self._converted(rows, name)
        if rows.dtype != np.float16 and rows.shape[0]:
            raise TypeError(f"{name} is {rows.dtype}, and would lose digits in a float16 index")
        self._check_dim(rows, name)
        return np.asarray(rows, np.float16)

    def _converted(self, rows: Any, name: str) -> Array | _csr.Parts:
        self._check_dim(rows, name)
        if self._kind == "sparse":
            return _csr.parts(rows, name)
        return _inputs.float32(_inputs.numbers(rows.toarray(), name) if is_sparse(rows) else rows)

    def _check_dim(self, rows: Any, name: str) -> None:
        if rows.shape[-1] != self._dim:
            raise ValueError(f"{name} has dimension {rows.shape[-1]}, but the index has {self.dim}")
