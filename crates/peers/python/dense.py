"""Dense search, against FAISS and NumPy. The peers get rows and queries already normalised."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import cosimd
import faiss
import numpy as np

import oracle
from data import Array, Inputs, Table, embeddings, unit
from race import Call, Cases, Contest

# FAISS multiplies matrices only for batches of this many values or more.
FAISS_THRESHOLD = faiss.cvar.distance_compute_blas_threshold
# The time of one query is the mean over this many.
SINGLE_QUERIES = 64

Search = Callable[[Array], Any]
"""Gives `(scores, indices)` for a batch of queries."""


def cases(inputs: Inputs) -> Cases:
    for name, table in inputs.searched().items():
        for count, k in (1000, 10), (1000, 100), (16, 10):
            yield (
                f"search, {count} queries, k={k}, {name}",
                partial(_first_queries, table, count, k),
            )
        yield f"search, one query, k=10, {name}", partial(one_query, table)
        yield f"search, one query, one thread, k=10, {name}", partial(one_query, table, threads=1)
        for share, words in (0.5, "half"), (0.1, "a tenth of"):
            contest = partial(_filtered, table, share)
            yield f"search, 1000 queries, {words} the rows allowed, {name}", contest
        for count, copies in product((1, 1000), (20, 2000)):
            contest = partial(_with_copies, table, count, copies)
            yield f"search, {count} queries, {copies} copies of each row, {name}", contest
        yield f"build, {name}", partial(_on_rows, build, table, None)
        yield f"build and search, 1000 queries, {name}", partial(_build_and_search, table)
        size = inputs.join_rows
        yield f"all pairs ≥ 0.9, {size} rows at most, {name}", partial(_on_rows, pairs, table, size)
    yield "search, a million queries, 256 centroids, k=1", _centroids


def small_cases(inputs: Inputs) -> Cases:
    for dim, rows, count, k in product(
        (100, 384), (10, 100, 1000), (1, 16, 200), (1, 10, 100, 1000)
    ):
        if k <= rows:
            yield (
                f"search {rows}×{dim}, {count} queries, k={k}",
                partial(_small, rows, dim, count, k),
            )


def _small(rows: int, dim: int, count: int, k: int) -> Contest:
    return search(embeddings(count, dim, seed=1), embeddings(rows, dim), k)


def _first_queries(table: Table, count: int, k: int) -> Contest:
    queries, rows = table()
    return search(queries[:count], rows, k)


def one_by_one(search: Search, queries: Array) -> Call:
    """A call for each query. To repeat a single query would leave its rows in the cache."""
    batches = list(queries[:, None])
    return lambda: tuple(map(np.concatenate, zip(*map(search, batches), strict=True)))


def one_query(table: Table, threads: int | None = None) -> Contest:
    queries, rows = table()
    queries, units = unit(queries[:SINGLE_QUERIES]), unit(rows)
    searches: dict[str, Search] = {
        "FAISS": partial(faiss_search, flat_index(units), k=10),
        "NumPy": partial(numpy_search, rows=units, k=10),
        **_panoramas(units, 10),
    }
    return Contest(
        one_by_one(partial(cosimd.Index(rows).search, k=10), queries),
        {name: one_by_one(search, queries) for name, search in searches.items()},
        oracle.top_k(queries, rows, 10),
        requests=len(queries),
        threads=threads,
    )


def _panoramas(units: Array, k: int) -> dict[str, Search]:
    """FAISS's Panorama index needs rows in their principal axes. Rotating a query is timed."""
    rotation = np.linalg.eigh((units.T @ units).astype(np.float64)).eigenvectors
    rotation = np.ascontiguousarray(rotation[:, ::-1], np.float32)
    rotated = units @ rotation

    def with_levels(levels: int) -> Search:
        index = faiss.IndexFlatIPPanorama(units.shape[1], levels)
        index.add(rotated)
        return lambda queries: index.search(queries @ rotation, k)

    return {f"FAISS Panorama, {levels} levels": with_levels(levels) for levels in (8, 16)}


def _filtered(table: Table, share: float) -> Contest:
    queries, rows = table()
    return search(queries, rows, 10, allowed=np.random.default_rng(0).random(len(rows)) < share)


def _with_copies(table: Table, count: int, copies: int) -> Contest:
    queries, rows = table()
    originals = np.random.default_rng(0).integers(len(rows) // copies + 1, size=len(rows))
    return search(queries[:count], rows[originals], 10)


def _on_rows(contest: Callable[[Array], Contest], table: Table, size: int | None) -> Contest:
    return contest(table()[1][:size])


def _centroids() -> Contest:
    return search(embeddings(1_000_000, 384), embeddings(256, 384, seed=1), 1)


def flat_index(units: Array) -> Any:
    index = faiss.IndexFlatIP(units.shape[1])
    index.add(units)
    return index


def faiss_search(index: Any, queries: Array, k: int) -> Any:
    faiss.cvar.distance_compute_blas_threshold = FAISS_THRESHOLD
    return index.search(queries, k)


def search(
    queries: Array,
    rows: Array,
    k: int,
    *,
    allowed: Array | None = None,
    ours: Call | None = None,
) -> Contest:
    """The best `k` of the `allowed` rows, given as a mask. `ours` replaces cosimd's plain search."""
    units, unit_queries = unit(rows), unit(queries)
    flat = flat_index(units)
    chosen = None if allowed is None else np.flatnonzero(allowed)
    k = min(k, len(rows if chosen is None else chosen))
    bitmap = None if allowed is None else np.packbits(allowed, bitorder="little")

    def with_faiss(threshold: int) -> Any:
        faiss.cvar.distance_compute_blas_threshold = threshold
        if bitmap is None:
            return flat.search(unit_queries, k)
        selector = faiss.IDSelectorBitmap(bitmap)
        return flat.search(unit_queries, k, params=faiss.SearchParameters(sel=selector))

    def with_numpy() -> Any:
        if chosen is None:
            return numpy_search(unit_queries, units, k)
        if 2 * len(chosen) > len(rows) and len(queries) < 100:
            return numpy_search(unit_queries, units, k, banned)
        scores, places = numpy_search(unit_queries, units[chosen], k)
        return scores, chosen[places]

    banned = None if allowed is None else np.flatnonzero(~allowed)
    peers: dict[str, Call] = {"FAISS": partial(with_faiss, FAISS_THRESHOLD), "NumPy": with_numpy}
    if queries.size < FAISS_THRESHOLD and allowed is None:
        peers["FAISS, through BLAS"] = partial(with_faiss, 0)
    ours = ours or partial(cosimd.Index(rows).search, queries, k, filter=allowed)
    return Contest(ours, peers, oracle.top_k(queries, rows, k, allowed))


def numpy_search(queries: Array, rows: Array, k: int, banned: Array | None = None) -> Any:
    """A product and then `argpartition`, in blocks of queries."""
    found = []
    block = max(256, 2**20 // len(rows))
    for start in range(0, len(queries), block):
        scores = queries[start : start + block] @ rows.T
        if banned is not None:
            scores[:, banned] = -np.inf
        best = scores.argmax(1)[:, None] if k == 1 else np.argpartition(scores, -k)[:, -k:]
        scores = np.take_along_axis(scores, best, 1)
        order = np.argsort(-scores)
        found.append((np.take_along_axis(scores, order, 1), np.take_along_axis(best, order, 1)))
    return found[0] if len(found) == 1 else tuple(map(np.vstack, zip(*found, strict=True)))


def build(rows: Array) -> Contest:
    """Both copy the rows. FAISS normalises in place, and is not charged for a copy to do that in."""
    scratch, queries = rows.copy(), unit(rows[:2])
    error = oracle.top_k(queries, rows, 1)

    def with_faiss() -> Any:
        faiss.normalize_L2(scratch)
        return flat_index(scratch)

    peers: dict[str, Call] = {"FAISS": with_faiss}
    return Contest(
        partial(cosimd.Index, rows), peers, lambda index: error(index.search(queries, 1))
    )


def _build_and_search(table: Table) -> Contest:
    """As in `build`, FAISS normalises in place."""
    queries, rows = table()
    scratch_queries, scratch_rows = queries.copy(), rows.copy()

    def with_faiss() -> Any:
        faiss.normalize_L2(scratch_rows)
        faiss.normalize_L2(scratch_queries)
        return faiss_search(flat_index(scratch_rows), scratch_queries, 10)

    return Contest(
        lambda: cosimd.Index(rows).search(queries, 10),
        {"FAISS": with_faiss},
        oracle.top_k(queries, rows, 10),
    )


def pairs(rows: Array, min_score: float = 0.9) -> Contest:
    units = unit(rows)
    flat = flat_index(units)

    def with_faiss() -> Any:
        faiss.cvar.distance_compute_blas_threshold = FAISS_THRESHOLD
        limits, scores, second = flat.range_search(units, min_score)
        first = np.repeat(np.arange(len(rows)), np.diff(limits).astype(np.int64))
        return first, second, scores

    ours = partial(cosimd.Index(rows).pairs, min_score)
    return Contest(ours, {"FAISS": with_faiss}, oracle.pairs(rows, min_score))
