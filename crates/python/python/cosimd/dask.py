"""Exact search of rows that are spread over a Dask cluster. Install `cosimd[dask]` for it.

Dask does all the scheduling, and rebuilds what a lost worker held.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise, repeat
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

import dask.array
import numpy as np
from dask.base import compute, persist
from dask.delayed import Delayed, delayed
from distributed import futures_of, stealing

from . import _core, _index, _inputs, _options, _storage
from ._inputs import Array, Rows
from ._options import Filter, FlatHits, Hits, Limits, Pairs
from ._row_set import Within
from ._storage import Metric

__all__ = ["Index"]

# The hits of this many blocks are merged at once, so that no task has to hold those of all.
_FAN_IN = 32
_SEARCH_TASK = "cosimd-search"

_Request: TypeAlias = tuple[Limits, Array | None]
"""What a block is asked: the limits, and the positions in it that are allowed."""


class Index:
    """An index of a Dask array, with one `cosimd.Index` for each block of rows.

    Each block is indexed on a worker and stays in its memory for as long as this object lives. On
    a `distributed` cluster that starts in the background, and the first search waits for it. A
    row's position is its number in `X`, and `metric` is as for `cosimd.Index`.

    >>> import dask.array
    >>> rows = dask.array.from_array([[0, 1], [3, 4], [4, 3]], chunks=(2, 2))
    >>> cosimd.dask.Index(rows).search([1, 0], 2)
    (array([0.8, 0.6], dtype=float32), array([2, 1]))
    """

    def __init__(self, X: dask.array.Array, *, metric: Metric = "cosine") -> None:
        if not isinstance(X, dask.array.Array):
            raise TypeError(f"X must be a Dask array, but is a {type(X).__name__}")
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions, but has shape {X.shape}")
        if np.isnan(X.shape).any():
            raise ValueError("X has blocks of unknown size; call X.compute_chunk_sizes() first")
        _storage.check_metric(metric)
        self._metric = metric
        self._dim: int = X.shape[1]
        self._spans = list(pairwise(accumulate(X.chunks[0], initial=0)))
        blocks = X.rechunk({1: -1}).to_delayed()[:, 0]
        self._blocks = persist(*map(delayed(_index_block), blocks, self._spans, repeat(metric)))
        for future in futures_of(self._blocks)[:1]:
            future.client.run_on_scheduler(_keep_searches_with_their_blocks)

    def search(
        self,
        Q: Rows,
        k: int | None = None,
        *,
        min_score: float | None = None,
        max_distance: float | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
    ) -> Hits:
        """What `cosimd.Index.search` would return for all the rows, bit for bit.

        `Q` is in the caller's memory, and goes to every block. Each block is searched on one
        thread, so there should be at least as many blocks as the cluster has threads.
        """
        queries = _inputs.queries(Q, self._dim)
        limits = _options.limits(k, min_score, max_distance)
        blocks = self._restricted(limits, filter, within)
        shards = [(block.start, block.run(_search_block, queries)) for block in blocks]
        merge = partial(_merge, k=limits[0], metric=self._metric)
        merged = merge(compute(_few_shards(shards, merge))[0])
        ragged = min_score is not None or max_distance is not None
        columns = min(limits[0], len(self))
        return _options.shaped(merged, ndim=queries.ndim, ragged=ragged, columns=columns)

    def neighbors(
        self,
        k: int | None = None,
        *,
        min_score: float | None = None,
        max_distance: float | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
    ) -> Hits:
        """What `cosimd.Index.neighbors` would return for all the rows, bit for bit.

        The rows of each block go to every other block, as queries.
        """
        limits = _options.limits(k, min_score, max_distance)
        hits = self._join(limits, filter, within, later_rows_only=False)
        ragged = any(option is not None for option in (min_score, max_distance, filter, within))
        return _options.shaped(hits, ndim=2, ragged=ragged, columns=0)

    def pairs(
        self,
        min_score: float | None = None,
        *,
        max_distance: float | None = None,
        k: int | None = None,
        filter: Filter | None = None,
        within: Within | None = None,
    ) -> Pairs:
        """What `cosimd.Index.pairs` would return for all the rows, bit for bit.

        The rows of each block go to every later block, as queries.
        """
        limits = _options.limits(k, min_score, max_distance)
        scores, second, offsets = self._join(limits, filter, within, later_rows_only=True)
        return np.arange(len(self)).repeat(np.diff(offsets).astype(np.intp)), second, scores

    @property
    def dim(self) -> int:
        """The number of values in a row."""
        return self._dim

    @property
    def metric(self) -> str:
        """The name of the pair function whose values a search returns."""
        return self._metric

    def __len__(self) -> int:
        return int(self._spans[-1][1])

    def _restricted(
        self, limits: Limits, filter: Filter | None, within: Within | None
    ) -> list["_Block"]:
        """Each block, with its own part of the allowed rows."""
        rows = _options.allowed_rows(filter, within, len(self))
        blocks = []
        for index, (start, end) in zip(self._blocks, self._spans, strict=True):
            own = None if rows is None else rows[slice(*rows.searchsorted([start, end]))] - start
            blocks.append(_Block(start, index, (limits, own)))
        return blocks

    def _join(
        self, limits: Limits, filter: Filter | None, within: Within | None, *, later_rows_only: bool
    ) -> FlatHits:
        """The hits of every row among the other rows, or among the later ones."""
        blocks, merged = self._restricted(limits, filter, within), []
        merge = partial(_merge, k=limits[0], metric=self._metric)
        for number, block in enumerate(blocks):
            queries = block.run(_allowed_rows)
            others = blocks[number + 1 :] + ([] if later_rows_only else blocks[:number])
            shards = [(other.start, other.run(_join_block, queries)) for other in others]
            own = block.run(_own_pairs if later_rows_only else _own_neighbors)
            merged.append(delayed(merge)(_few_shards([(block.start, own), *shards], merge)))
        scores, indices, offsets = zip(*compute(*merged), strict=True)
        counts = np.concatenate([np.zeros(1, np.uintp), *map(np.diff, offsets)])
        return np.concatenate(scores), np.concatenate(indices), counts.cumsum()


class _Block(NamedTuple):
    start: int
    delayed_index: Delayed
    request: _Request

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Calls `task` on the worker that holds this block, once the result is computed."""
        # Each is a group of its own: Dask sends the tasks of a large group to any free worker.
        key = (f"{_SEARCH_TASK}-{uuid4().hex}", 0)
        return delayed(task)(self.delayed_index, self.request, *arguments, dask_key_name=key)


def _few_shards(shards: list[Any], merge: Callable[..., FlatHits]) -> list[Any]:
    while len(shards) > _FAN_IN:
        groups = [shards[first : first + _FAN_IN] for first in range(0, len(shards), _FAN_IN)]
        shards = [(0, delayed(merge)(group)) for group in groups]
    return shards


def _keep_searches_with_their_blocks() -> None:
    """Otherwise an idle worker may steal a search, and then has to fetch and index its block.

    Worker restrictions would forbid that too, but would leave the search waiting for a dead worker.
    """
    stealing.fast_tasks.add(_SEARCH_TASK)


def _index_block(rows: Rows, span: tuple[int, int], metric: Metric) -> _index.Index:
    start, end = span
    if rows.shape[0] != end - start:
        raise ValueError(f"the block at row {start} has {rows.shape[0]} rows, not {end - start}")
    try:
        return _index.Index(rows, metric=metric)
    except ValueError as error:
        raise ValueError(f"in the block that starts at row {start}: {error}") from None


def _block_options(index: _index.Index, request: _Request) -> "_core._Options":
    return index._options(request[0], None, request[1], single_threaded=True)


def _search_block(index: _index.Index, request: _Request, queries: Any) -> FlatHits:
    return index._index.search(
        index._queries(queries, queries, "Q"), _block_options(index, request)
    )


def _allowed_rows(index: _index.Index, request: _Request) -> tuple[Any, Array]:
    """The rows that are allowed, and how many of them lie before each position."""
    positions = index.positions() if request[1] is None else request[1]
    return index._rows(positions), positions.searchsorted(np.arange(len(index) + 1))


def _join_block(index: _index.Index, request: _Request, queries: tuple[Any, Array]) -> FlatHits:
    """The hits for each position of another block. Rows that are not allowed have none."""
    rows, rows_before = queries
    scores, indices, offsets = _search_block(index, request, rows)
    return scores, indices, offsets[rows_before]


def _own_neighbors(index: _index.Index, request: _Request) -> FlatHits:
    return index._index.neighbors(_block_options(index, request))


def _own_pairs(index: _index.Index, request: _Request) -> FlatHits:
    first, second, scores = index._index.pairs(_block_options(index, request))
    return scores, second, first.searchsorted(np.arange(len(index) + 1)).astype(np.uintp)


def _merge(shards: list[tuple[int, FlatHits]], k: int, metric: str) -> FlatHits:
    # Arrays that have come over the network may lie at any address.
    aligned: Any = [
        (start, tuple(np.require(array, requirements="A") for array in hits))
        for start, hits in shards
    ]
    return _core.merge(aligned, k, metric)
