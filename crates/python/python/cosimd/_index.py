"""Exact nearest-neighbour search."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import (
    _core,
    _csr,
    _files,
    _ids,
    _inputs,
    _labels,
    _options,
    _per_query,
    _pickles,
    _row_set,
    _storage,
)
from ._ids import Id
from ._inputs import Array, Rows
from ._options import Filter, Hits, Limits, Pairs, limits
from ._per_query import Exclude, WithinEach
from ._row_set import Within
from ._storage import Input, Metric

# A filter that allows less than one row in this many is faster as a list of positions.
_SELECTIVE = 8
# The labels of the columns are saved in the metadata, under this key.
_COLUMNS = "cosimd.columns"


class Index:
    """Dense or sparse rows, prepared for exact search.

    Row `i` of `X` has position `i` for life, and a removed row's position is never given out again.
    Any number of threads may search and change one index; a search sees it as it was when the
    search began.

    Args:
        X: The rows. Arrays of float16, int8 and uint8 keep their type, and all else becomes float32.
        ids: An integer or a string for each row, which methods then use instead of its position.
        metric: "cosine", "dot", or for dense rows "squared_euclidean".
        copy: If false, the index reads `X` in place, and you must not change `X` afterwards.

    Attributes:
        metadata: Any text, such as the name of the model, which is saved with the index.

    >>> index = cosimd.Index([[0, 1], [3, 4]])
    >>> len(index), index.dim, index.next_position, 1 in index
    (2, 2, 2, True)
    """

    def __init__(
        self,
        X: Rows,
        *,
        ids: Iterable[Id] | None = None,
        metric: Metric = "cosine",
        copy: bool = True,
    ) -> None:
        _storage.check_metric(metric)
        rows = _inputs.rows(X, "X")
        kind, id_list = _storage.kind_of(rows), None if ids is None else _ids_of_rows(ids, X)
        values = _storage.stored(rows, "X", kind, metric) if copy else _storage.borrowed(rows, X)
        build = _core.Index.copied if copy else _core.Index.borrowed
        self._wrap(build(values, metric, id_list), _labels.as_text(_labels.of_columns(X, 2)))
        self._row_labels = _labels.of_rows(X)

    def _wrap(self, index: _core.Index, columns: list[str] | None, metadata: str = "") -> None:
        self.metadata = metadata
        self._index, self._columns, self._row_labels = index, columns, None
        self._kind, self._dim, self._metric = index.description()
        # In the snapshot that a call makes for itself, this is the index that was called.
        self._original: Index | None = None

    def search(
        self,
        Q: Rows,
        k: int | None = None,
        *,
        min_score: float | None = None,
        max_distance: float | None = None,
        filter: Filter | None = None,
        within: Within | WithinEach | None = None,
        exclude: Exclude | None = None,
        groups: ArrayLike | None = None,
        single_threaded: bool = False,
    ) -> Hits:
        """The `(scores, indices)` of the best rows for each query, best first, ties by position.

        Both are arrays with a row for each query, and `min(k, n)` columns, where `n` rows are
        allowed. With a threshold, `exclude` or a list of sets, each query can have a different
        number of hits, so both are lists of arrays. If `Q` is a single vector, both are vectors. An
        index with ids returns those.

        Args:
            Q: Dense or sparse queries. They need not be normalised.
            k: The most hits for a query. It may be left out if there is a threshold.
            min_score: The threshold for "cosine" and "dot": only rows that score this much or more.
            max_distance: The threshold for "squared_euclidean": only rows this near or nearer.
            filter: Only rows that pass: a boolean mask of `next_position` values, or a function
                of the position or id, which is called once for each row.
            within: Only these positions or ids, at a cost that follows their number. See `RowSet`.
                A list with a `RowSet` for each query gives each its own rows.
            exclude: For each query, a list or `RowSet` of positions or ids to leave out; for a
                single vector, just that one. Those that the index lacks are ignored.
            groups: An integer for each of `next_position` positions. The hits are then the best row
                of each of the `k` best groups.
            single_threaded: Use one thread, as suits a service that has a thread a request.

        >>> index = cosimd.Index([[0, 1], [3, 4], [4, 3]])
        >>> index.search([[1, 0], [0, 1]], 2)[1]
        array([[2, 1],
               [0, 1]])
        >>> index.search([[1, 0], [0, 1]], min_score=0.7, filter=lambda row: row > 0)[1]
        [array([2]), array([1])]
        >>> index.search([1, 0], 2, exclude=[2])[1], index.search([1, 0], 2, groups=[5, 7, 7])[1]
        (array([1, 0]), array([2, 0]))
        """
        is_open = filter is within is exclude is groups is None
        is_plain = is_open and min_score is max_distance is None
        if is_plain and (best := self._index.top(Q, k, bool(single_threaded))):
            return best
        queries = converted = Q
        if not self._is_ready(Q):
            queries = _inputs.queries(Q, self._dim)
            converted = self._queries(Q, queries, "Q")
        index = self if is_open else self._snapshot()
        common, each = _per_query.split(within)
        bounds, per_query = limits(k, min_score, max_distance), _per_query.NONE
        options = index._options(bounds, filter, common, single_threaded)
        if not (each is exclude is groups is None):
            numbers = index._groups(groups)
            per_query = _per_query.converted(queries.shape, each, exclude, numbers, index)
        hits = index._index.search(converted, options, per_query)
        if queries.ndim == 1:
            return hits[:2]
        ragged = min_score is not None or max_distance is not None or per_query.is_ragged
        columns = 0 if queries.shape[0] else min(options[0], len(self))
        return _options.shaped(hits, ndim=2, ragged=ragged, columns=columns)

    def neighbors(
        self,
        k: int | None = None,
        *,
        min_score: float | None = None,
        max_distance: float | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
        single_threaded: bool = False,
    ) -> Hits:
        """The `(scores, indices)` of each row's best other rows, with an entry for each position.

        The options are as in `search`. A row that was removed or is not allowed has no hits. So
        the result is two lists of arrays if rows have been removed, or with a threshold, `filter`
        or `within`; otherwise it is two arrays.

        >>> cosimd.Index([[0, 1], [3, 4], [4, 3]]).neighbors(1)[1]
        array([[1],
               [2],
               [1]])
        """
        index = self._snapshot()
        options = index._options(
            limits(k, min_score, max_distance), filter, within, single_threaded
        )
        restricted = any(option is not None for option in (min_score, max_distance, filter, within))
        ragged = restricted or len(index) < index.next_position
        return _options.shaped(index._index.neighbors(options), ndim=2, ragged=ragged, columns=0)

    def pairs(
        self,
        min_score: float | None = None,
        *,
        max_distance: float | None = None,
        k: int | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
        single_threaded: bool = False,
    ) -> Pairs:
        """The arrays `(first, second, scores)` of all pairs of rows that reach the threshold.

        Each pair comes once, with the earlier row first, in order of `first` and then best first.
        With `k`, a row is the first of only its `k` best pairs. The other options are those of
        `search`.

        >>> cosimd.Index([[0, 1], [3, 4], [4, 3]]).pairs(0.9)
        (array([1]), array([2]), array([0.96], dtype=float32))
        """
        bounds, index = limits(k, min_score, max_distance), self._snapshot()
        return index._index.pairs(index._options(bounds, filter, within, single_threaded))

    def duplicates(
        self,
        min_score: float | None = None,
        *,
        max_distance: float | None = None,
        against: "Index | Rows | None" = None,
        components: bool = False,
        filter: Filter | None = None,
        within: Within | None = None,
        single_threaded: bool = False,
    ) -> NDArray[np.int64]:
        """For each position, that of the kept row that stands for it: its own, if it is kept.

        Going through the rows in order, a row is dropped if an earlier kept row reaches the
        threshold, and the best such row stands for it. With `components`, the first row of each
        chain of close rows stands for the whole chain. Rows that `filter` or `within` leave out are
        kept, and a removed row's entry is -1.

        With `against`, another index or other rows, the rows are compared only with those. Each
        entry is then the position of the best match in `against`, or -1 if there is none.

        >>> index = cosimd.Index([[0, 1], [3, 4], [4, 3]])
        >>> index.duplicates(0.9)
        array([0, 1, 1])
        >>> index.duplicates(0.99, against=[[8, 6]])
        array([-1, -1,  0])
        """
        if min_score is None and max_distance is None:
            raise TypeError("duplicates needs min_score, or for a distance max_distance")
        bounds, index = limits(None, min_score, max_distance), self._snapshot()
        if against is None:
            options = index._options(bounds, filter, within, single_threaded)
            return index._index.duplicates(options, bool(components))
        if components:
            raise TypeError("components does not apply with against")
        other = self._comparable(against)
        *_, mask, allowed, _ = index._options(bounds, filter, within, single_threaded)
        positions = index._index.positions(allowed)
        positions = positions if mask is None else positions[mask.view(bool)[positions]]
        rows = _storage.queries(index._rows(positions), "the index", other._kind, self._metric)
        originals = np.full(index.next_position, -1, np.int64)
        options = other._options(bounds, None, None, single_threaded)
        originals[positions] = other._index.duplicates_in(rows, options)
        return originals

    def add(self, row: Rows) -> int:
        """Adds a copy of one row, and returns its position. An index with ids takes `upsert`.

        >>> cosimd.Index([[0, 1]]).add([3, 4])
        1
        """
        return self._index.extend(self._one_row(row))[0]

    def extend(self, X: Rows) -> range:
        """Adds a copy of each row of `X`, and returns their positions. On an error none is added.

        >>> cosimd.Index([[0, 1]]).extend([[3, 4], [4, 3]])
        range(1, 3)
        """
        return range(*self._index.extend(self._stored(X, _inputs.rows(X, "X", self._dim), "X")))

    def upsert(
        self, ids: Id | Iterable[Id], X: Rows, *, remove: Id | Iterable[Id] = ()
    ) -> NDArray[np.int64]:
        """Stores a copy of each row of `X` under its id, and returns the positions of `ids`.

        A row replaces any that had its id. It also takes one id and one vector. The same change
        removes the rows of the ids in `remove`, apart from those that it stores, so no search sees
        the state between. On an error, such as a missing id in `remove`, nothing changes.

        >>> index = cosimd.Index([[0, 1], [3, 4]], ids=["tea", "rum"])
        >>> index.upsert(["tea", "gin"], [[1, 0], [4, 3]], remove="rum")
        array([0, 2])
        >>> index.search([1, 0], 3)[1]
        array(['tea', 'gin'], dtype=object)
        """
        rows = self._stored(X, _inputs.queries(X, self._dim, "X"), "X")
        self._check_set(remove)
        removed = () if remove is None else _ids.ids(remove)
        return self._index.upsert(_ids_of_rows(ids, X), rows, removed).view(np.intp)

    def replace(self, position: Id, row: Rows) -> None:
        """Gives the row with that position, or id, a copy of `row` as its values.

        >>> index = cosimd.Index([[0, 1]])
        >>> index.replace(0, [3, 4])
        >>> index.get(0)
        array([3., 4.], dtype=float32)
        """
        self._index.replace(self._position(position), self._one_row(row))

    def remove(self, positions: Id | Iterable[Id]) -> None:
        """Removes one row or several, by position, or by id if the index has ids.

        A missing position raises `IndexError` and a missing id `KeyError`, and no row is removed.

        >>> index = cosimd.Index([[0, 1], [3, 4], [4, 3]])
        >>> index.remove([0, 2])
        >>> index.positions()
        array([1])
        """
        self._index.remove(_core.RowSet(self._positions(positions, "positions", must_exist=True)))

    def get(self, position: Id | Iterable[Id]) -> Any:
        """A copy of the row with that position or id, or of several rows.

        One dense row is a vector, and one sparse row a sparse array. A float64 row outside the range
        of float32 is held divided by a power of 2, which keeps its cosines.

        >>> cosimd.Index([[3, 4]]).get(0)
        array([3., 4.], dtype=float32)
        """
        if not isinstance(position, int | str) and np.iterable(position):
            return self._rows(self._positions(position, "position", must_exist=True))
        rows = self._rows(np.array([self._position(position)]))
        return rows if self._kind == "sparse" else rows[0]

    def positions(self, ids: Id | Iterable[Id] | None = None) -> NDArray[np.int64]:
        """The positions that hold a row, ascending, or else the position of each of `ids`.

        A missing id raises `KeyError`.

        >>> index = cosimd.Index([[0, 1], [3, 4]], ids=["tea", "rum"])
        >>> index.positions(), index.positions(["rum"])
        (array([0, 1]), array([1]))
        """
        if ids is None:
            return self._index.positions()
        self._check_set(ids)
        return self._index.positions_of(_ids.ids(ids), True).view(np.intp)

    def ids(self) -> Array:
        """The id of the row at each of `positions()`. Without ids, these are the positions.

        >>> cosimd.Index([[0, 1], [3, 4]], ids=[70, 12]).ids()
        array([70, 12])
        """
        return self._index.ids() if self._has_ids else self.positions()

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

    def save(self, path: _files.Path | _files.Writer) -> None:
        """Writes the index to a path, or to a binary file object, which stays open.

        If saving to a path fails, any file that was there stays as it was. An index that was loaded
        with `mmap` first checks the rows in its file.
        """
        if not isinstance(metadata := self.metadata, str):
            raise TypeError(f"metadata must be a string, such as JSON, but is {metadata!r}")
        if self._columns:
            metadata = json.dumps({_COLUMNS: self._columns, "metadata": metadata})
        self._index.save(_files.destination(path), metadata)

    @classmethod
    def load(cls, path: _files.Path | _files.Reader, *, mmap: bool = False) -> Self:
        """Reads an index that `save`, or the Rust library, wrote. A damaged file is an error.

        `path` may also be a binary file object, which is read up to the end of the index.

        With `mmap`, the rows stay in the file and their checksum is not checked. The index can still
        be changed, and saved over that file, but nothing else may write to or shorten the file.
        """
        core, metadata = _core.Index.load(_files.source(path), bool(mmap))
        index = object.__new__(cls)
        if metadata.startswith(f'{{"{_COLUMNS}": ['):
            saved = json.loads(metadata)
            index._wrap(core, saved[_COLUMNS], saved["metadata"])
        else:
            index._wrap(core, None, metadata)
        return index

    @property
    def dim(self) -> int:
        """The number of values in a row."""
        return self._dim

    @property
    def metric(self) -> str:
        """The name of the pair function whose values a search returns."""
        return self._metric

    @property
    def next_position(self) -> int:
        """The position that the next row added will have. All rows lie below it."""
        return self._index.next_position()

    def __len__(self) -> int:
        return len(self._index)

    def __contains__(self, row: Id) -> bool:
        if self._has_ids:
            return len(self._positions([row], "id", must_exist=False)) == 1
        position = _inputs.integer(row, "a position in an index without ids")
        return position >= 0 and self._index.contains(_inputs.count(position, "position"))

    def __sizeof__(self) -> int:
        return self._index.memory()

    def __repr__(self) -> str:
        metric = "" if self._metric == "cosine" else f", by {self._metric}"
        return f"<cosimd.Index of {len(self)} {self._kind} rows of dimension {self.dim}{metric}>"

    def __copy__(self) -> Self:
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        return _pickles.state_of_index(self.copy())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._wrap(*_pickles.parts_of_index(state))

    @property
    def _has_ids(self) -> bool:
        return self._index.has_ids()

    def _snapshot(self) -> Self:
        """What a call works on if it looks rows up before it searches them."""
        snapshot = self.copy()
        snapshot._original = self
        return snapshot

    def _names(self, positions: NDArray[np.int64]) -> Iterator[list[Id]]:
        """The ids of the rows, or without ids their positions, in pieces."""
        for first in range(0, len(positions), _ids.PIECE):
            yield self._index.names(positions[first : first + _ids.PIECE]).tolist()

    def _rows(self, positions: Array) -> Any:
        rows = self._index.rows(positions.astype(np.uintp))
        return _csr.matrix(rows, self.dim) if self._kind == "sparse" else rows.reshape(-1, self.dim)

    def _position(self, row: Any) -> int:
        if self._has_ids:
            return int(self._positions([row], "id", must_exist=True)[0])
        return _inputs.count(row, "position")

    def _positions(self, rows: Any, name: str, *, must_exist: bool) -> NDArray[np.uintp]:
        """The positions of `rows`. Ids that the index lacks are left out, or are an error."""
        self._check_set(rows)
        if self._has_ids:
            return self._index.positions_of(_ids.ids(rows), must_exist)
        return _ids.positions(rows, name)

    def _check_set(self, rows: object) -> None:
        """Refuses a set that `within` would refuse, since its members stand for other rows here."""
        if isinstance(rows, _row_set.RowSet):
            _row_set.prepared(rows, self).check(self._index)

    def _options(
        self, limits: Limits, filter: Filter | None, within: Within | None, single_threaded: bool
    ) -> "_core._Options":
        rows, mask = None if within is None else _row_set.prepared(within, self), None
        if callable(filter):
            candidates = self._index.positions(rows)
            names = chain.from_iterable(self._names(candidates))
            rows = _core.RowSet(_options.passing(filter, candidates, names))
        elif filter is not None:
            mask = _options.mask(filter, self.next_position, self._labels_for(filter)).view(
                np.uint8
            )
            if rows is None and np.count_nonzero(mask) * _SELECTIVE < len(mask):
                rows, mask = _core.RowSet(np.flatnonzero(mask.view(bool)).view(np.uintp)), None
        return *limits, mask, rows, bool(single_threaded)

    def _groups(self, groups: ArrayLike | None) -> NDArray[np.uint64] | None:
        if groups is None:
            return None
        return _per_query.group_numbers(groups, self.next_position, self._labels_for(groups))

    def _labels_for(self, values: object) -> _labels.Labels:
        """The labels of the rows: those of `X`, or the ids, if `values` are labelled by them."""
        if self._has_ids and (given := _labels.of_rows(values)) is not None:
            is_made_up = hasattr(given, "step")  # a RangeIndex
            if not is_made_up and given.isin(ids := self.ids()).all():
                return type(given)(ids)
        return self._row_labels

    def _is_ready(self, rows: Rows) -> bool:
        """Whether `rows` are float32 that need no conversion, which takes as long as a short call."""
        return (
            type(rows) is np.ndarray
            and rows.dtype is _inputs.FLOAT32
            and self._kind != "sparse"
            and (rows.ndim == 1 or (rows.ndim == 2 and rows.flags.c_contiguous))
            and rows.shape[-1] == self._dim
        )

    def _one_row(self, row: Rows) -> Input:
        if self._kind == "float32" and self._is_ready(row) and row.ndim == 1:
            ready: Array = row
            return ready
        values = _inputs.numbers(row, "row")
        if values.shape[:-1] not in ((), (1,)) or not values.shape:
            raise ValueError(f"row has shape {values.shape}, but must be one row; extend adds many")
        return self._stored(row, values, "row")

    def _comparable(self, against: "Index | Rows") -> "Index":
        """`against` as an index with the columns and the metric of this one."""
        if not isinstance(against, Index):
            rows = _inputs.rows(against, "against", self._dim)
            self._check_columns(against, rows, "against")
            return Index(rows, metric=cast(Metric, self._metric))
        if against.metric != self._metric:
            raise ValueError(f"against ranks by {against.metric}, but the index by {self._metric}")
        if against.dim != self._dim:
            raise ValueError(f"against has dimension {against.dim}, but the index has {self._dim}")
        _labels.check(against._columns, self._columns, "against", "the index")
        return against

    def _queries(self, original: Rows, rows: Any, name: str) -> Input:
        self._check_columns(original, rows, name)
        return _storage.queries(rows, name, self._kind, self._metric)

    def _stored(self, original: Rows, rows: Any, name: str) -> Input:
        self._check_columns(original, rows, name)
        return _storage.stored(rows, name, self._kind, self._metric)

    def _check_columns(self, original: Rows, rows: Any, name: str) -> None:
        """`rows` were made from `original`, which may have labels."""
        if rows.shape[-1] != self._dim:
            raise ValueError(
                f"{name} has dimension {rows.shape[-1]}, but the index has {self._dim}"
            )
        if self._columns is not None:
            _labels.check(_labels.of_columns(original, rows.ndim), self._columns, name, "the index")


def _ids_of_rows(ids: Id | Iterable[Id], X: Rows) -> Iterable[Id]:
    if isinstance(ids, set | frozenset | _row_set.RowSet):
        raise TypeError("ids is a set, which has no order to match the rows by; pass a list")
    _labels.check(_labels.of_rows(ids), _labels.of_rows(X), "ids", "X")
    return _ids.ids(ids)
