"""Hamming search, MaxSim and matrices of awkward shapes, against FAISS, maxsim-cpu and NumPy."""

from functools import partial
from typing import Any

import cosimd
import faiss
import maxsim_cpu
import numpy as np

from data import Inputs, embeddings, unit, unit64
from matrices import matrix
from race import Call, Cases, Contest


def cases(inputs: Inputs) -> Cases:
    yield "Hamming top-10, 1000×60000×768 bits", partial(hamming, inputs.threads)
    yield "MaxSim, 32 × 1000 documents of 30 to 200 × 128", maxsim
    for shape in (3001, 5003, 520), (2048, 2048, 3072), (1000, 1000, 20_000), (8, 2000, 20_000):
        yield "matrix {}×{}×{}".format(*shape), partial(gaussian_matrix, *shape)


def hamming(threads: int) -> Contest:
    """FAISS's index is built beforehand. The distances of the first 50 queries are checked."""
    queries = np.packbits(embeddings(1000, 768, seed=1) > 0, axis=1)
    rows = np.packbits(embeddings(60_000, 768) > 0, axis=1)
    right = [np.sort(np.bitwise_count(rows ^ query).sum(axis=1))[:10] for query in queries[:50]]
    faiss.omp_set_num_threads(threads)

    peers: dict[str, Call] = {}
    for name, use_heap in ("FAISS", True), ("FAISS, counting", False):
        index = faiss.IndexBinaryFlat(768)
        index.use_heap = use_heap
        index.add(rows)
        peers[name] = partial(index.search, queries, 10)

    def error(answer: Any) -> float:
        return float(np.abs(answer[0][:50] - np.array(right, np.float64)).max())

    return Contest(partial(cosimd.search, queries, rows, 10, metric="hamming"), peers, error)


def maxsim() -> Contest:
    """The peers need normalised vectors, and get them. The error is that of one cosine."""
    lengths = np.random.default_rng(0).integers(30, 201, 1000)
    starts = np.cumsum(lengths) - lengths
    query, tokens = unit(embeddings(32, 128, seed=1)), unit(embeddings(int(lengths.sum()), 128))
    documents = np.split(tokens, starts[1:])
    right = np.maximum.reduceat(unit64(tokens) @ unit64(query).T, starts).sum(axis=1)

    peers: dict[str, Call] = {
        "maxsim-cpu": partial(maxsim_cpu.maxsim_scores_variable, query, documents),
        "NumPy": lambda: np.maximum.reduceat(query @ tokens.T, starts, axis=1).sum(axis=0),
        "NumPy, by document": lambda: [(query @ rows.T).max(axis=1).sum() for rows in documents],
    }

    def error(answer: Any) -> float:
        return float(np.abs(answer - right).max() / len(query))

    return Contest(partial(cosimd.maxsim, query, documents), peers, error)


def gaussian_matrix(rows: int, columns: int, dim: int) -> Contest:
    values = np.random.default_rng(0).standard_normal((rows + columns, dim), np.float32)
    return matrix(values[:rows], values[rows:], ["NumPy"])
