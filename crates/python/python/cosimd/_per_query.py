"""The options of a batch that differ by query, and groups."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _ids, _options
from ._containers import to_array
from ._labels import Labels
from ._row_set import RowSet, Within, is_list_of_sets, prepared

if TYPE_CHECKING:
    from ._index import Index

WithinEach: TypeAlias = Sequence[RowSet]
Exclude: TypeAlias = Within | Iterable[Within]


class PerQuery(NamedTuple):
    """The options as the compiled module takes them."""

    within: _core.RowSets | None = None
    exclude: _core.RowSets | None = None
    groups: NDArray[np.uint64] | None = None

    @property
    def is_ragged(self) -> bool:
        """Whether queries can have different numbers of hits."""
        return self.within is not None or self.exclude is not None


NONE = PerQuery()


def split(within: Any) -> tuple[Within | None, WithinEach | None]:
    """`within` as the rows of all queries, or as those of each."""
    return (None, within) if is_list_of_sets(within) else (within, None)


def converted(
    shape: tuple[int, ...],
    within: WithinEach | None,
    exclude: Exclude | None,
    groups: NDArray[np.uint64] | None,
    index: "Index | None" = None,
) -> PerQuery:
    """The options for queries of that `shape`. `index` must not change until the search."""
    is_batch = len(shape) == 2
    queries, lists = (shape[0], exclude) if is_batch else (1, [exclude])
    return PerQuery(
        None if within is None else _sets(within, "within", queries, index),
        None if exclude is None else _sets(lists, "exclude", queries, index),
        groups,
    )


def group_numbers(groups: ArrayLike, size: int, labels: Labels) -> NDArray[np.uint64]:
    """A group for each of `size` positions. A series must have the `labels` of the rows."""
    array = to_array(groups, "groups")
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(
            f"groups must be integers, but holds {array.dtype}; "
            "numpy.unique(groups, return_inverse=True)[1] numbers any values"
        )
    _options.check_positions(array, groups, "groups", size, labels)
    return np.require(array, np.int64, ["C", "A"]).view(np.uint64)


def _sets(lists: Any, name: str, queries: int, index: "Index | None") -> _core.RowSets:
    if not _ids.is_collection(lists) or isinstance(lists, RowSet | Mapping | set | frozenset):
        raise TypeError(
            f"{name} is a {type(lists).__name__}, but must be a list with the rows of each query"
        )
    with_ids = index._index if index is not None and index._has_ids else None
    sets = _core.RowSets(_items(lists, name, index), name, with_ids)
    if len(sets) != queries:
        raise ValueError(
            f"{name} has {len(sets)} entries for {queries} queries, but each needs one"
        )
    return sets


def _items(lists: Any, name: str, index: "Index | None") -> Iterator[Any]:
    """Each query's rows, as a compiled set or as ids."""
    if hasattr(lists, "columns"):
        lists = to_array(lists, name)  # Iterating over a data frame would give its columns.
    # Queries that share a set are searched together, so each set is prepared only once.
    known: dict[RowSet, _core.RowSet] = {}
    for query, rows in enumerate(lists):
        if type(rows) is list:
            yield rows
        elif type(rows) is np.ndarray and rows.ndim == 1 and rows.dtype.kind in "iu":
            yield rows.tolist() if len(rows) < _ids.PIECE else _ids.ids(rows)
        elif isinstance(rows, RowSet):
            if rows not in known:
                known[rows] = prepared(rows, index).copy()
            yield known[rows]
        elif _ids.is_collection(rows):
            yield _ids.ids(rows)
        else:
            raise TypeError(f"{name} of query {query} is {rows!r}, but must be a list of rows")
