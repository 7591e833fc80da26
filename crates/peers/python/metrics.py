"""Search by other metrics, against FAISS, and of other kinds of rows, against cosimd itself."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import cosimd
import faiss
import numpy as np

import oracle
from data import Array, Inputs, Table
from dense import SINGLE_QUERIES, Search, faiss_search, one_by_one
from race import Cases, Contest

K = 10
Metric = Literal["dot", "squared_euclidean"]
FLAT_INDEXES: dict[Metric, Any] = {"dot": faiss.IndexFlatIP, "squared_euclidean": faiss.IndexFlatL2}


def cases(inputs: Inputs) -> Cases:
    for name, table in inputs.searched().items():
        for load, single in ("1000 queries", False), ("one query, one thread", True):
            for metric in FLAT_INDEXES:
                yield f"{metric}, {load}, {name}", partial(_against_faiss, table, single, metric)
                contest = partial(_one_long_row, table, single, metric)
                yield f"{metric}, one row × 100, {load}, {name}", contest
                contest = partial(_filtered, table, single, metric)
                yield f"{metric}, a tenth of the rows allowed, {load}, {name}", contest
            yield f"int8 rows, {load}, {name}", partial(_bytes, table, single)


def _inputs(table: Table, single: bool) -> tuple[Array, Array]:
    queries, rows = table()
    return queries[:SINGLE_QUERIES] if single else queries, rows


def _contest(
    queries: Array, single: bool, ours: Search, name: str, peer: Search, error: oracle.Judge
) -> Contest:
    """The queries in one call or, if `single`, one by one on one thread."""
    if single:
        peers = {name: one_by_one(peer, queries)}
        return Contest(one_by_one(ours, queries), peers, error, requests=len(queries), threads=1)
    return Contest(partial(ours, queries), {name: partial(peer, queries)}, error)


def _search(rows: Array, metric: Metric) -> Search:
    return partial(cosimd.Index(rows, metric=metric).search, k=K)


def _against_faiss(table: Table, single: bool, metric: Metric) -> Contest:
    """Neither the rows nor the queries are normalised."""
    queries, rows = _inputs(table, single)
    flat = FLAT_INDEXES[metric](rows.shape[1])
    flat.add(rows)
    peer, error = partial(faiss_search, flat, k=K), oracle.top_k_by(metric, queries, rows, K)
    return _contest(queries, single, _search(rows, metric), "FAISS", peer, error)


def _filtered(table: Table, single: bool, metric: Metric) -> Contest:
    """FAISS may skip the other rows or, for a batch, make an index of a copy of the allowed ones."""
    queries, rows = _inputs(table, single)
    allowed = np.random.default_rng(0).random(len(rows)) < 0.1
    chosen, bitmap = np.flatnonzero(allowed), np.packbits(allowed, bitorder="little")
    flat = FLAT_INDEXES[metric](rows.shape[1])
    flat.add(rows)

    def with_faiss(queries: Array) -> Any:
        if single:
            selector = faiss.IDSelectorBitmap(bitmap)
            return flat.search(queries, K, params=faiss.SearchParameters(sel=selector))
        part = FLAT_INDEXES[metric](rows.shape[1])
        part.add(rows[chosen])
        scores, numbers = faiss_search(part, queries, K)
        return scores, chosen[numbers]

    among_chosen = oracle.top_k_by(metric, queries, rows[chosen], K)
    numbers = np.where(allowed, np.cumsum(allowed) - 1, len(chosen))

    def error(answer: Any) -> float:
        return among_chosen((answer[0], numbers[answer[1]]))

    ours = partial(cosimd.Index(rows, metric=metric).search, k=K, filter=allowed)
    return _contest(queries, single, ours, "FAISS", with_faiss, error)


def _one_long_row(table: Table, single: bool, metric: Metric) -> Contest:
    """One outlier must not loosen the bounds for the other rows."""
    queries, rows = _inputs(table, single)
    scaled = rows.copy()
    scaled[len(rows) // 2] *= 100
    ours, peer = _search(scaled, metric), _search(rows, metric)
    error = oracle.top_k_by(metric, queries, scaled, K)
    contest = _contest(queries, single, ours, "cosimd, no row scaled", peer, error)
    return replace(contest, peer_error=oracle.top_k_by(metric, queries, rows, K))


def _bytes(table: Table, single: bool) -> Contest:
    queries, rows = _inputs(table, single)
    codes = np.rint(rows * (127 / np.abs(rows).max())).astype(np.int8)
    floats = codes.astype(np.float32)
    of_codes, of_floats = cosimd.Index(codes), cosimd.Index(floats)
    ours, peer = partial(of_codes.search, k=K), partial(of_floats.search, k=K)
    error = oracle.top_k(queries, codes, K)
    note = (
        f"index bytes per row byte: int8 {sys.getsizeof(of_codes) / codes.nbytes:.2f}, "
        f"float32 {sys.getsizeof(of_floats) / floats.nbytes:.2f}"
    )
    return replace(_contest(queries, single, ours, "cosimd, float32", peer, error), note=note)
