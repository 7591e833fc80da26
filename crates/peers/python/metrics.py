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
