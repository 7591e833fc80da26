"""Inputs that nothing was tuned for. Each group varies one thing about an ordinary case."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cosimd
import faiss
import numpy as np
import scipy.sparse

import counts
import dense
import matrices
import oracle
from data import Array, Inputs, embeddings, unit
from race import Call, Cases, Contest

DIMS = 2, 3, 17, 50, 257, 1000, 3072, 4096
QUERY_COUNTS = 1, 2, 7, 33, 200
ROW_COUNTS = 10, 100, 1000, 10_000, 300_000, 2_000_000
ROWS, DIM = 50_000, 200

Change = Callable[[Array], Array]


def _unaligned(rows: Array) -> Array:
    """Four bytes past the start of a cache line."""
    memory = np.empty(rows.size + 17, rows.dtype)
    start = (4 - memory.ctypes.data) % 64 // rows.itemsize
    moved = memory[start : start + rows.size].reshape(rows.shape)
    moved[:] = rows
    return moved


CHANGES: dict[str, Change] = {
    "unaligned": _unaligned,
    "strided": lambda rows: np.hstack([rows, rows])[:, : rows.shape[1]],
    "Fortran order": np.asfortranarray,
    "subnormal rows": lambda rows: rows * np.float32(1e-39),
    "some subnormal values": lambda rows: np.where(abs(rows) < 0.1, rows * np.float32(1e-38), rows),
    "a third zero rows": lambda rows: rows * (np.arange(len(rows)) % 3 != 2)[:, None],
    "cosines above 0.7": lambda rows: rows + np.float32(2),
    "float16": lambda rows: rows.astype(np.float16),
    "float64": lambda rows: rows.astype(np.float64),
    "int8": lambda rows: (20 * rows).clip(-127, 127).astype(np.int8),
}


def cases(inputs: Inputs) -> Cases:
    yield from _matrix_cases()
    yield from _search_cases()
    yield from _sparse_cases(inputs)


def _matrix_cases() -> Cases:
    for dim in DIMS:
        yield f"pair dims: {dim}", partial(_pair, dim)
        for count in 7, 200:
            yield f"matrix dims: {count}×5000×{dim}", partial(_matrix, count, 5000, dim)
        yield f"matrix dims: 1000 with themselves ×{dim}", partial(_matrix, 1000, None, dim)
    for count in QUERY_COUNTS:
        yield f"matrix queries: {count}×{ROWS}×{DIM}", partial(_matrix, count, ROWS, DIM)
        yield f"matrix queries: {ROWS}×{count}×{DIM}", partial(_matrix, ROWS, count, DIM)
    for rows in ROW_COUNTS:
        yield f"matrix rows: 7×{rows}×100", partial(_matrix, 7, rows, 100)
    for name, change in CHANGES.items():
        for count in 1, 200:
            contest = partial(_matrix, count, 5000, DIM, change)
            yield f"matrix data: {count}×5000×{DIM}, {name}", contest


def _search_cases() -> Cases:
    def both(group: str, what: str, contest: Callable[..., Contest], **options: Any) -> Cases:
        for count in 1, 200:
            yield f"search {group}: {count} queries, {what}", partial(contest, count, **options)

    for dim in DIMS:
        rows = min(ROWS, 30_000_000 // dim)
        yield from both("dims", f"{rows}×{dim}", _search, rows=rows, dim=dim)
        yield f"build dims: {rows}×{dim}", partial(_build, rows, dim)
    for count in QUERY_COUNTS:
        yield f"search queries: {count} queries, {ROWS}×{DIM}", partial(_search, count)
    for rows in ROW_COUNTS:
        yield from both("rows", f"{rows}×100", _search, rows=rows, dim=100)
    for k in 1, 100, 1000, 10_000, ROWS:
        yield from both("k", f"k={k} of {ROWS}", _search, k=k)
    for name, change in CHANGES.items():
        yield from both("data", name, _search, change=change)
    for share in 0.001, 0.1, 0.99:
        for option in "filter", "within":
            yield from both("filters", f"{option} {share:.1%}", _filtered, share=share, how=option)
    yield from both("changes", "grown row by row", _grown)
    yield from both("changes", "half the rows removed", _filtered, share=0.5, how="remove")
    yield "search threads: 8 request threads, all requests", partial(_requests, tail=False)
    yield "search threads: 8 request threads, 99th percentile", partial(_requests, tail=True)


def _sparse_cases(inputs: Inputs) -> Cases:
    def search(count: int, k: int, rows: int | None = None) -> Contest:
        return counts.search(counts.tfidf(inputs)[:rows], count, k)

    def matrix(count: int, dense_output: bool = True) -> Contest:
        rows = counts.tfidf(inputs)[:20_000]
        return counts.matrix(counts.some(rows, count), rows, dense_output)

    for count in QUERY_COUNTS:
        yield f"sparse queries: search, {count} queries", partial(search, count, 10)
        yield f"sparse queries: matrix {count}×20000", partial(matrix, count)
    yield "sparse queries: matrix 200×20000, sparse output", partial(matrix, 200, False)
    yield "sparse queries: matrix of 50000 rows that share few columns", _nearly_diagonal
    for rows in ROW_COUNTS[:4]:
        yield f"sparse rows: search, 200 queries, {rows} rows", partial(search, 200, 10, rows)
    for k in 1, 100, 1000, 10_000:
        yield f"sparse k: search, 200 queries, k={k}", partial(search, 200, k)


def _nearly_diagonal() -> Contest:
    rows = scipy.sparse.random_array((50_000, 200_000), density=5e-5, rng=0, dtype=np.float32)
    return counts.matrix(rows.tocsr(), rows.tocsr(), dense_output=False)


def _pair(dim: int) -> Contest:
    return matrices.pair(*embeddings(2, dim))


def _matrix(rows: int, columns: int | None, dim: int, change: Change = np.asarray) -> Contest:
    other = None if columns is None else change(embeddings(columns, dim))
    return matrices.matrix(change(embeddings(rows, dim, seed=1)), other)


def _queries(count: int, dim: int = DIM) -> Array:
    return embeddings(200, dim, seed=1)[:count]


def _search(
    count: int, rows: int = ROWS, dim: int = DIM, k: int = 10, change: Change = np.asarray
) -> Contest:
    return dense.search(change(_queries(count, dim)), change(embeddings(rows, dim)), k)


def _build(rows: int, dim: int) -> Contest:
    return dense.build(embeddings(rows, dim))


def _filtered(count: int, share: float, how: str) -> Contest:
    queries, rows = _queries(count), embeddings(ROWS, DIM)
    allowed = np.random.default_rng(0).random(ROWS) < share
    index, chosen = cosimd.Index(rows), np.flatnonzero(allowed)
    if how == "remove":
        # The peers have an index of just the rows that are left.
        index.remove(np.flatnonzero(~allowed))
        renumbered = np.cumsum(allowed) - 1

        def ours() -> Any:
            scores, indices = index.search(queries, 10)
            return scores, renumbered[indices]

        return dense.search(queries, rows[chosen], 10, ours=ours)
    option: Any = {"filter": allowed} if how == "filter" else {"within": cosimd.RowSet(chosen)}
    search = partial(index.search, queries, 10, **option)
    return dense.search(queries, rows, 10, allowed=allowed, ours=search)


def _grown(count: int) -> Contest:
    queries, rows = _queries(count), embeddings(ROWS, DIM)
    index = cosimd.Index(rows[:0])
    for row in rows:
        index.add(row)
    return dense.search(queries, rows, 10, ours=partial(index.search, queries, 10))


def _requests(tail: bool) -> Contest:
    """Eight threads answer 400 requests of one query, each request on one thread."""
    queries, rows = unit(embeddings(400, DIM, seed=1)), embeddings(ROWS, DIM)
    index, flat = cosimd.Index(rows), dense.flat_index(unit(rows))
    faiss.cvar.distance_compute_blas_threshold = dense.FAISS_THRESHOLD

    def serve(search: Callable[[Array, int], Any]) -> Any:
        def request(query: Array) -> Any:
            start = time.perf_counter()
            scores, indices = search(query[None], 10)
            return scores[0], indices[0], time.perf_counter() - start

        with ThreadPoolExecutor(8, initializer=partial(faiss.omp_set_num_threads, 1)) as threads:
            return list(zip(*threads.map(request, queries), strict=True))

    ours = partial(serve, partial(index.search, single_threaded=True))
    peers: dict[str, Call] = {"FAISS": partial(serve, flat.search)}
    figure = (lambda answer: float(np.percentile(answer[2], 99))) if tail else None
    return Contest(ours, peers, oracle.top_k(queries, rows, 10), figure)
