"""Sets of rows that restrict a search."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core, _inputs
from ._inputs import Id

if TYPE_CHECKING:
    from ._index import Index


class RowSet:
    """A set of rows, such as one tenant's, prepared once to be the `within` of many searches.

    It holds positions. For an index with ids, pass that `index`, and name the rows by their ids:
    each is looked up as it is added, and must be in the index by then. The set works with that
    index, and with a copy of it until rows are stored in the copy.

    >>> allowed = cosimd.RowSet([0, 2])
    >>> allowed.add(1)
    >>> allowed.discard(0)
    >>> cosimd.Index([[1, 0], [4, 3], [3, 4]]).search([1, 0], 1, within=allowed)
    (array([0.8], dtype=float32), array([1]))
    """

    def __init__(self, positions: Iterable[Id] = (), *, index: "Index | None" = None) -> None:
        self._index = index
        self._set = _core.RowSet(np.empty(0, np.uintp))
        # The index forgets the id of a row that it removes, but `discard` needs it.
        self._position_of: dict[Id, int] = {}
        self.add(positions)

    def add(self, rows: Id | Iterable[Id]) -> None:
        """Adds one row or several. Searches that are under way do not see the change."""
        if not self._has_ids():
            self._set.add(self._positions(rows, must_exist=True))
            return
        ids = _inputs.ids(rows)
        positions = self._positions(ids, must_exist=True)
        added = dict(zip(ids, positions.tolist(), strict=True))
        self._set.add(positions)
        # An id that was removed and stored again has a new position.
        known = added.keys() & self._position_of.keys()
        self._forget([id for id in known if self._position_of.get(id) != added[id]])
        self._position_of.update(added)

    def discard(self, rows: Id | Iterable[Id]) -> None:
        """Removes those of `rows` that are in the set, whether or not the index still has them."""
        if self._has_ids():
            rows = _inputs.ids(rows)
            self._set.discard(self._positions(rows, must_exist=False))
            self._forget(rows)
        else:
            self._set.discard(self._positions(rows, must_exist=False))

    def positions(self) -> NDArray[np.uintp]:
        """The positions in the set, ascending."""
        return self._set.positions()

    def __len__(self) -> int:
        return len(self._set)

    def __contains__(self, row: Id) -> bool:
        return any(map(self._set.contains, self._positions(row, must_exist=False).tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_index": self._index, "_position_of": dict(self._position_of)}
        return RowSet, (self.positions(),), state

    def _has_ids(self) -> bool:
        return self._index is not None and self._index._has_ids

    def _forget(self, ids: Iterable[Id]) -> None:
        positions = (self._position_of.pop(id, None) for id in ids)
        if held := [position for position in positions if position is not None]:
            self._set.discard(np.array(held, np.uintp))

    def _positions(self, rows: Id | Iterable[Id], *, must_exist: bool) -> NDArray[np.uintp]:
        if self._index is None:
            return _inputs.positions(rows, "a RowSet", for_ids="for ids, pass index=")
        return self._index._positions(rows, "a RowSet", must_exist=must_exist)


Within: TypeAlias = RowSet | Iterable[Id]


def prepared(within: Within, index: "Index | None" = None) -> _core.RowSet:
    """The positions that `within` stands for in `index`."""
    has_ids = index is not None and index._has_ids
    if not isinstance(within, RowSet):
        if index is None:
            return _core.RowSet(_inputs.positions(within, "within"))
        return _core.RowSet(index._positions(within, "within", must_exist=False))
    if within._index is None:
        if has_ids:
            raise ValueError("an index with ids takes a RowSet(ids, index=index)")
    elif index is None or within._index._origin is not index._origin:
        raise ValueError(
            "this RowSet works only with the index that it was made for, and with a copy until rows "
            "are stored in the copy; make a RowSet for this index"
        )
    return within._set
