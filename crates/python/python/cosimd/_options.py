"""What a search looks for, and the shape of what it finds."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _inputs, _labels
from ._containers import to_array
from ._labels import Labels

Filter: TypeAlias = ArrayLike | Callable[[int], object]
Hits: TypeAlias = tuple[Any, Any]
"""Scores (float32) and positions (int64): two arrays, or two lists with an array for each query."""
Pairs: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]
FlatHits: TypeAlias = tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.uintp]]

_SMALLEST_SUBNORMAL, _SMALLEST_NORMAL = 2.0**-149, 2.0**-126


class RowSet:
    """A set of positions, prepared once to be the `within` of any number of searches.

    >>> allowed = cosimd.RowSet([2, 1])
    >>> cosimd.Index([[1, 0], [4, 3], [3, 4]]).search([1, 0], 1, within=allowed)
    (array([0.8], dtype=float32), array([1]))
    """

    def __init__(self, positions: Iterable[int]) -> None:
        self._set = _core.RowSet(_inputs.positions(positions, "within"))

    def __len__(self) -> int:
        return len(self._set)

    def __reduce__(self) -> tuple[Any, ...]:
        return RowSet, (self._set.positions(),)


Within: TypeAlias = RowSet | Iterable[int]


def limit(k: int | None, min_score: float | None) -> int:
    """The most hits for a query."""
    if k is None and min_score is None:
        raise TypeError("a search needs k, min_score or both")
    return sys.maxsize if k is None else _inputs.count(k, "k")


def threshold(min_score: Any) -> float | None:
    """Scores are float32, so a threshold is rounded to that; but never from above 0 to 0."""
    if min_score is None:
        return None
    if not hasattr(min_score, "__float__"):
        raise TypeError(f"min_score must be a number, but is {min_score!r}")
    score = float(min_score)
    if not 0 < score < _SMALLEST_NORMAL:
        return score
    # Another library may have turned on flush-to-zero, under which a subnormal threshold is 0.
    score = max(score, _SMALLEST_SUBNORMAL)
    with np.errstate(under="ignore"):
        return score if np.float32(score) > 0 else _SMALLEST_NORMAL


def row_set(within: Within) -> _core.RowSet:
    return (within if isinstance(within, RowSet) else RowSet(within))._set


def mask(
    filter: Filter, size: int, candidates: Callable[[], Iterable[int]], labels: Labels = None
) -> NDArray[np.uint8]:
    """`filter` as a byte for each of `size` positions. A function is asked about `candidates`.

    A series must have the `labels` of the rows, if they had any.
    """
    if callable(filter):
        allowed = np.zeros(size, np.uint8)
        allowed[[row for row in candidates() if row < size and filter(row)]] = 1
        return allowed
    array = np.ascontiguousarray(to_array(filter, "filter"))
    if array.size and array.dtype != bool:
        raise TypeError(
            f"filter must be a boolean mask or a function, but holds {array.dtype}; "
            "pass positions as within"
        )
    if array.shape != (size,):
        raise ValueError(f"filter has shape {array.shape}, but there are {size} positions")
    rows = labels if labels is not None and len(labels) == size else range(size)
    _labels.check(_labels.of_rows(filter), rows, "filter", "the rows")
    return array.view(np.uint8)


def _split(values: NDArray[Any], offsets: NDArray[np.uintp]) -> list[NDArray[Any]]:
    """The queries that have no hits share one empty array."""
    parts = [values[:0]] * (len(offsets) - 1)
    (found,) = (offsets[1:] != offsets[:-1]).nonzero()
    starts, ends = offsets[found].tolist(), offsets[1:][found].tolist()
    for query, start, end in zip(found.tolist(), starts, ends, strict=True):
        parts[query] = values[start:end]
    return parts


def shaped(hits: FlatHits, *, ndim: int, ragged: bool, columns: int) -> Hits:
    """The hits for queries of `ndim` dimensions. `columns` matters only if there are no queries."""
    scores, indices, offsets = hits
    if ndim == 1:
        return scores, indices
    if ragged:
        return _split(scores, offsets), _split(indices, offsets)
    shape = (len(offsets) - 1, len(scores) // (len(offsets) - 1) if len(offsets) > 1 else columns)
    return scores.reshape(shape), indices.reshape(shape)
