"""Sets of rows that restrict a search."""

import operator
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core, _ids, _pickles
from ._ids import Id

if TYPE_CHECKING:
    from ._index import Index

# A search combines the rows of at most this many sets of ids. Beyond that, the ids are combined.
_MOST_OPERANDS = 8


class RowSet:
    """A set of rows, such as one tenant's, prepared once to be the `within` of many searches.

    It holds positions, or ids if you pass an `index` that has them. The first ids must be in that
    index. From then on the set stands for the rows that have its ids in whichever index is searched,
    so an id may be added before its row is stored. It does not keep `index` alive.

    Sets combine with `&`, `|` and `-`, and iterating over one yields its positions or ids.

    >>> allowed = cosimd.RowSet([0, 2])
    >>> allowed.add(1)
    >>> allowed.discard(0)
    >>> cosimd.Index([[1, 0], [4, 3], [3, 4]]).search([1, 0], 1, within=allowed)
    (array([0.8], dtype=float32), array([1]))
    >>> list(allowed - cosimd.RowSet([1, 5]))
    [2]
    """

    def __init__(self, positions: Iterable[Id] = (), *, index: "Index | None" = None) -> None:
        self._index = None if index is None else weakref.ref(index)
        self._members: _core.RowSet | _core.IdSet | _Combination = _positions(())
        self.add(positions)
        if index is not None and self._holds_ids() and len(prepared(self, index)) < len(self):
            index.positions(self)  # This names the id that is missing.

    def add(self, rows: Id | Iterable[Id]) -> None:
        """Adds one row or several. Searches that are under way do not see the change."""
        self._check_kind(rows)
        if isinstance(members := self._evaluated(), _core.IdSet):
            members.add(_ids.ids(rows))
            return
        members.add(_positions(rows))
        if (index := self._last_index()) is not None:
            members.tie_to(index._index)

    def discard(self, rows: Id | Iterable[Id]) -> None:
        """Removes those of `rows` that are in the set, whether or not the index still has them."""
        self._check_kind(rows)
        if isinstance(members := self._evaluated(), _core.IdSet):
            members.discard(_ids.ids(rows))
        else:
            members.discard(_positions(rows))

    def positions(self) -> NDArray[np.uintp]:
        """The positions, ascending. For ids, those in its index or, once that is gone, the next."""
        if isinstance(self._members, _core.RowSet):
            return self._members.positions()
        if (index := self._last_index()) is None:
            raise ValueError("this set of ids has no index; use index.positions(rows)")
        return prepared(self, index).positions()

    def __len__(self) -> int:
        return len(self._evaluated())

    def __contains__(self, row: Id) -> bool:
        if isinstance(members := self._evaluated(), _core.IdSet):
            return members.contains(row)
        return len(_positions(row) & members) > 0

    def __iter__(self) -> Iterator[Id]:
        if isinstance(members := self._evaluated(), _core.IdSet):
            return chain.from_iterable(_pieces(members))
        return iter(_ids.ids(members.positions()))

    def __and__(self, other: "RowSet") -> Self:
        return self._combined(operator.and_, other)

    def __or__(self, other: "RowSet") -> Self:
        return self._combined(operator.or_, other)

    def __sub__(self, other: "RowSet") -> Self:
        return self._combined(operator.sub, other)

    def __repr__(self) -> str:
        return f"<cosimd.RowSet of {len(self)} {'ids' if self._holds_ids() else 'positions'}>"

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other._index, other._members = self._index, self._evaluated().copy()
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """If its index has been copied too, the copy of the set belongs to that."""
        other, index = self.__copy__(), self._last_index()
        if index is not None and id(index) in memo:
            other._index = weakref.ref(memo[id(index)])
            if not self._holds_ids():
                other._members = _positions(())
                other.add(self.positions())
        return other

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(members := self._evaluated(), _core.IdSet):
            return _pickles.versioned(ids=_pickles.packed(_pieces(members)))
        return _pickles.versioned(positions=members.positions())

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "version" not in state:
            # In version 2 the constructor got the positions, and this the whole index.
            if (index := state["_index"]) is not None and index._has_ids:
                positions = index._index.positions(_positions(self.positions()))
                self._index, self._members = weakref.ref(index), _core.IdSet()
                self.add(chain.from_iterable(index._names(positions)))
            return
        _pickles.check_version(state)
        self._index = None
        self._members = _core.IdSet() if "ids" in state else _positions(())
        self.add(_pickles.unpacked(state["ids"]) if "ids" in state else state["positions"])

    def _check_kind(self, rows: object) -> None:
        if isinstance(rows, RowSet) and rows and rows._holds_ids() != self._holds_ids():
            raise TypeError("a RowSet of ids cannot be combined with one of positions")

    def _last_index(self) -> "Index | None":
        return None if self._index is None else self._index()

    def _holds_ids(self) -> bool:
        # An index that is empty can still get ids.
        is_blank = isinstance(self._members, _core.RowSet) and not self._members
        if is_blank and (index := self._last_index()) is not None and index._has_ids:
            self._members = _core.IdSet()
        return not isinstance(self._members, _core.RowSet)

    def _evaluated(self) -> _core.RowSet | _core.IdSet:
        self._holds_ids()
        while isinstance(members := self._members, _Combination):
            ids = members.ids()
            # Another thread may have got there first, and then changed the set.
            if self._members is members:
                self._members = ids
        return members

    def _operand(self) -> "_Operand | _Combination":
        if isinstance(self._members, _Combination) and self._members.operands < _MOST_OPERANDS:
            return self._members
        if isinstance(members := self._evaluated(), _core.IdSet):
            return _Operand(members, members.copy())
        if members:
            raise TypeError("a RowSet of ids cannot be combined with one of positions")
        return _Operand(_core.IdSet(), _core.IdSet())

    def _combined(self, operation: Callable[[Any, Any], Any], other: "RowSet") -> Self:
        if not isinstance(other, RowSet):
            return NotImplemented
        result = object.__new__(type(self))
        result._index = self._index or other._index
        if self._holds_ids() or other._holds_ids():
            left, right = self._operand(), other._operand()
            result._members = _Combination(operation, left, right, left.operands + right.operands)
        else:
            result._members = operation(self._members, other._members)
        return result


class _Operand(NamedTuple):
    """A set of ids as it was when it was combined."""

    source: _core.IdSet
    snapshot: _core.IdSet
    operands: int = 1

    def ids(self) -> _core.IdSet:
        return self.snapshot

    def rows(self, index: _core.Index) -> _core.RowSet:
        # The source comes first, so that later combinations gain from what it looks up.
        rows = self.source.rows(index)
        is_unchanged = self.source.changes() == self.snapshot.changes()
        return rows if is_unchanged else self.snapshot.rows(index)


class _Combination(NamedTuple):
    """Two sets of ids and an operator. Their rows combine far faster than their ids do."""

    operation: Callable[[Any, Any], Any]
    left: "_Operand | _Combination"
    right: "_Operand | _Combination"
    operands: int

    def ids(self) -> _core.IdSet:
        ids: _core.IdSet = self.operation(self.left.ids(), self.right.ids())
        return ids

    def rows(self, index: _core.Index) -> _core.RowSet:
        rows: _core.RowSet = self.operation(self.left.rows(index), self.right.rows(index))
        return rows


def _positions(rows: Id | Iterable[Id]) -> _core.RowSet:
    return _core.RowSet(_ids.positions(rows, "a RowSet", for_ids="for ids, pass index="))


def _pieces(members: _core.IdSet) -> Iterator[list[Id]]:
    snapshot = members.copy()
    return (snapshot.ids(first, _ids.PIECE) for first in range(0, len(snapshot), _ids.PIECE))


Within: TypeAlias = RowSet | Iterable[Id]


def is_list_of_sets(within: object) -> bool:
    return isinstance(within, (list, tuple)) and len(within) > 0 and isinstance(within[0], RowSet)


def prepared(within: Within, index: "Index | None" = None) -> _core.RowSet:
    """The positions that `within` stands for in `index`, which must not change until the search."""
    if not isinstance(within, RowSet):
        if is_list_of_sets(within):
            raise TypeError("this call takes one RowSet, and not one for each query")
        if isinstance(within, list | tuple) and within and _ids.is_collection(within[0]):
            raise TypeError(
                "within is a list of lists, but must hold positions or ids; "
                "in a search with rows for each query, each query needs a RowSet"
            )
        if index is None:
            return _core.RowSet(_ids.positions(within, "within"))
        return _core.RowSet(index._positions(within, "within", must_exist=False))
    if isinstance(members := within._members, _core.RowSet):
        if index is not None and index._has_ids and members:
            raise ValueError("an index with ids takes a RowSet(ids, index=index)")
        return members
    if index is None:
        raise ValueError("a RowSet of ids needs an index that has ids")
    if within._last_index() is None:
        within._index = weakref.ref(index if index._original is None else index._original)
    return members.rows(index._index)
