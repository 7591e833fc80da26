"""Searches in which nothing can be pruned, against cosimd's own full matrix of the same cosines."""

from functools import partial
from typing import Any

import cosimd
import numpy as np
from scipy.sparse import csr_array

import oracle
from data import Inputs, Table, gaussian, unit
from race import Cases, Contest

PEER = "cosimd, full matrix"


def cases(inputs: Inputs) -> Cases:
    size = min(10_000, inputs.rows)
    yield f"one neighbour, {size} identical rows, dense", partial(_identical_dense, size)
    yield f"one neighbour, {size} identical rows, sparse", partial(_identical_sparse, size)
    for name, table in inputs.searched().items():
        yield f"search, 200 queries, rows sorted worst first, {name}", partial(_worst_first, table)


def _identical_dense(size: int) -> Contest:
    return _nearest(np.repeat(gaussian(1, 384), size, axis=0))


def _identical_sparse(size: int) -> Contest:
    """Each row has the same 12 of 1,000 terms."""
    row = np.zeros((1, 1000), np.float32)
    row[0, ::90] = np.arange(1, 13)
    return _nearest(csr_array(np.repeat(row, size, axis=0)))


def _nearest(rows: Any) -> Contest:
    return Contest(
        partial(cosimd.Index(rows).neighbors, 1),
        {PEER: partial(cosimd.cosine_similarity, rows)},
        oracle.neighbors(rows, 1),
        peer_error=oracle.matrix(rows, rows),
    )


def _worst_first(table: Table) -> Contest:
    """The queries nearly coincide, so that one order of the rows is the worst for them all."""
    queries, rows = table()
    queries = unit(queries[:1]) + 0.001 * unit(queries[:200])
    rows = rows[np.argsort(unit(rows) @ queries[0])]
    return Contest(
        partial(cosimd.Index(rows).search, queries, 10),
        {PEER: partial(cosimd.cosine_similarity, queries, rows)},
        oracle.top_k(queries, rows, 10),
        peer_error=oracle.matrix(queries, rows),
    )
