"""Exact search of rows that are spread over a Dask cluster. Install `cosimd[dask]` for it.

Dask does all the scheduling, and rebuilds what a lost worker held.
"""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from uuid import uuid4

import dask.array
import numpy as np
from dask.base import compute, persist
from dask.delayed import Delayed, delayed
from distributed import futures_of, stealing

from . import _core, _index, _inputs, _options
from ._inputs import Array, Rows
from ._options import Filter, FlatHits, Hits, Pairs, Within

__all__ = ["Index"]

# The hits of this many blocks are merged at once, so that no task has to hold those of all.
_FAN_IN = 32
_SEARCH_TASK = "cosimd-search"


class Index:
    """An index of a Dask array, with one `cosimd.Index` for each block of rows.

    Each block is indexed on a worker and stays in its memory for as long as this object lives. On
    a `distributed` cluster that starts in the background, and the first search waits for it. A
    row's position is its number in `X`.

    >>> import dask.array
    >>> rows = dask.array.from_array([[0, 1], [3, 4], [4, 3]], chunks=(2, 2))
    >>> cosimd.dask.Index(rows).search([1, 0], 2)
    (array([0.8, 0.6], dtype=float32), array([2, 1]))
    """

    def __init__(self, X: dask.array.Array) -> None:
        if not isinstance(X, dask.array.Array):
            raise TypeError(f"X must be a Dask array, but is a {type(X).__name__}")
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions, but has shape {X.shape}")
        if np.isnan(X.shape).any():
            raise ValueError("X has blocks of unknown size; call X.compute_chunk_sizes() first")
        self._dim: int = X.shape[1]
        self._spans = list(pairwise(accumulate(X.chunks[0], initial=0)))
        blocks = X.rechunk({1: -1}).to_delayed()[:, 0]
        self._blocks = persist(*map(delayed(_index_block), blocks, self._spans))
        for future in futures_of(self._blocks)[:1]:
            future.client.run_on_scheduler(_keep_searches_with_their_blocks)

    def search(
        self,
        Q: Rows,
        k: int | None = None,
        *,
        min_score: float | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
    ) -> Hits:
        """What `cosimd.Index.search` would return for all the rows, bit for bit.

        `Q` is in the caller's memory, and goes to every block. Each block is searched on one
        thread, so there should be at least as many blocks as the cluster has threads.
        """
        queries = _inputs.queries(Q, self._dim)
        blocks = self._restricted(k, min_score, filter, within)
        shards = [(block.start, block.run(_search_block, queries)) for block in blocks]
        k = _options.limit(k, min_score)
        merged = _merge(compute(_few_shards(shards, k))[0], k)
        ragged, columns = min_score is not None, min(k, len(self))
        return _options.shaped(merged, ndim=queries.ndim, ragged=ragged, columns=columns)

    def neighbors(
        self,
        k: int | None = None,
        *,
        min_score: float | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
    ) -> Hits:
        """What `cosimd.Index.neighbors` would return for all the rows, bit for bit.

        The rows of each block go to every other block, as queries.
        """
        blocks = self._restricted(k, min_score, filter, within)
        hits = _join(blocks, _options.limit(k, min_score), later_rows_only=False)
        ragged = any(option is not None for option in (min_score, filter, within))
        return _options.shaped(hits, ndim=2, ragged=ragged, columns=0)

    def pairs(
        self,
        min_score: float,
        *,
        k: int | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
    ) -> Pairs:
        """What `cosimd.Index.pairs` would return for all the rows, bit for bit.

        The rows of each block go to every later block, as queries.
        """
        blocks = self._restricted(k, min_score, filter, within)
        scores, second, offsets = _join(blocks, _options.limit(k, min_score), later_rows_only=True)
        return np.arange(len(self)).repeat(np.diff(offsets).astype(np.intp)), second, scores

    @property
    def dim(self) -> int:
        """The number of values in a row."""
        return self._dim

    def __len__(self) -> int:
        return int(self._spans[-1][1])

    def _restricted(
        self, k: int | None, min_score: float | None, filter: Filter | None, within: Within | None
    ) -> list["_Block"]:
        """Each block, with its own part of the options."""
        k, min_score, size = _options.limit(k, min_score), _options.threshold(min_score), len(self)
        mask = None if filter is None else _options.mask(filter, size, lambda: range(size))
        rows = None if within is None else _options.row_set(within).positions()
        blocks = []
        for index, (start, end) in zip(self._blocks, self._spans, strict=True):
            own_mask = None if mask is None else mask[start:end].view(bool)
            own = None if rows is None else rows[slice(*rows.searchsorted([start, end]))] - start
            options = {"k": k, "min_score": min_score, "filter": own_mask, "within": own}
            blocks.append(_Block(start, index, options))
        return blocks


class _Block(NamedTuple):
    start: int
    delayed_index: Delayed
    options: dict[str, Any]

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Calls `task` on the worker that holds this block, once the result is computed."""
        # Each is a group of its own: Dask sends the tasks of a large group to any free worker.
        key = (f"{_SEARCH_TASK}-{uuid4().hex}", 0)
        return delayed(task)(self.delayed_index, self.options, *arguments, dask_key_name=key)


def _join(blocks: list[_Block], k: int, *, later_rows_only: bool) -> FlatHits:
    """The hits of every row among the other rows, or among the later ones."""
    merged = []
    for number, block in enumerate(blocks):
        queries = block.run(_allowed_rows)
        others = blocks[number + 1 :] + ([] if later_rows_only else blocks[:number])
        shards = [(other.start, other.run(_join_block, queries)) for other in others]
        shards.append((block.start, block.run(_own_pairs if later_rows_only else _own_neighbors)))
        merged.append(delayed(_merge)(_few_shards(shards, k), k))
    scores, indices, offsets = zip(*compute(*merged), strict=True)
    counts = np.concatenate([np.zeros(1, np.uintp), *map(np.diff, offsets)])
    return np.concatenate(scores), np.concatenate(indices), counts.cumsum()


def _few_shards(shards: list[tuple[int, Any]], k: int) -> list[tuple[int, Any]]:
    while len(shards) > _FAN_IN:
        groups = [shards[first : first + _FAN_IN] for first in range(0, len(shards), _FAN_IN)]
        shards = [(0, delayed(_merge)(group, k)) for group in groups]
    return shards


def _keep_searches_with_their_blocks() -> None:
    """Otherwise an idle worker may steal a search, and then has to fetch and index its block.

    Worker restrictions would forbid that too, but would leave the search waiting for a dead worker.
    """
    stealing.fast_tasks.add(_SEARCH_TASK)


def _index_block(rows: Rows, span: tuple[int, int]) -> _index.Index:
    start, end = span
    if rows.shape[0] != end - start:
        raise ValueError(f"the block at row {start} has {rows.shape[0]} rows, not {end - start}")
    try:
        return _index.Index(rows)
    except ValueError as error:
        raise ValueError(f"in the block that starts at row {start}: {error}") from None


def _search_block(index: _index.Index, options: dict[str, Any], queries: Any) -> FlatHits:
    request = index._options(**options, single_threaded=True)
    return index._index.search(index._converted(queries, "Q"), request)


def _allowed_rows(index: _index.Index, options: dict[str, Any]) -> tuple[Any, Array]:
    """The rows that the options allow, and how many of them lie before each position."""
    positions = index.positions() if options["within"] is None else options["within"]
    if options["filter"] is not None:
        positions = positions[options["filter"][positions]]
    return index._rows(positions), positions.searchsorted(np.arange(len(index) + 1))


def _join_block(
    index: _index.Index, options: dict[str, Any], queries: tuple[Any, Array]
) -> FlatHits:
    """The hits for each position of another block. Rows that are not allowed have none."""
    rows, rows_before = queries
    scores, indices, offsets = _search_block(index, options, rows)
    return scores, indices, offsets[rows_before]


def _own_neighbors(index: _index.Index, options: dict[str, Any]) -> FlatHits:
    return index._index.search(None, index._options(**options, single_threaded=True))


def _own_pairs(index: _index.Index, options: dict[str, Any]) -> FlatHits:
    first, second, scores = index.pairs(**options, single_threaded=True)
    return scores, second, first.searchsorted(np.arange(len(index) + 1)).astype(np.uintp)


def _merge(shards: list[tuple[int, FlatHits]], k: int) -> FlatHits:
    # Arrays that have come over the network may lie at any address.
    aligned: Any = [
        (start, tuple(np.require(array, requirements="A") for array in hits))
        for start, hits in shards
    ]
    return _core.merge(aligned, k)
