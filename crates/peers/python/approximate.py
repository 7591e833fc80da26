"""Exact search against approximate search, by hnswlib and PyNNDescent, on normalised rows."""

import bisect
import hashlib
import json
import time
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import cosimd
import hnswlib

import oracle
from data import Array, Inputs, Table, unit
from dense import one_by_one
from race import Call, Cases, Contest, duration

K, NEIGHBORS = 10, 15
M, EF_CONSTRUCTION = 16, 200
RECALL = 0.99
# On rows without structure, such as Gaussian ones, even this falls short of the recall.
MAX_EF = 2048


def cases(inputs: Inputs) -> Cases:
    size = inputs.join_rows
    for name, table in inputs.searched().items():
        yield f"HNSW, one query, one thread, {name}", partial(_one_query, table, inputs)
        yield f"HNSW, 1000 queries, {name}", partial(_batch, table, inputs)
        yield f"{NEIGHBORS} neighbours, {size} rows at most, {name}", partial(_graph, table, size)


class Hnsw:
    """hnswlib's index of a table's rows, which is built unless the folder `cache` holds it."""

    def __init__(self, table: Table, cache: Path | None) -> None:
        queries, rows = table()
        self.queries, units = unit(queries), unit(rows)
        self._recall = oracle.recall(queries, rows, K)
        self._index = hnswlib.Index("ip", rows.shape[1])
        build = self._load_or_build(units, cache) if cache else self._build(units)
        self.note = (
            f"hnswlib's build took {duration(build['seconds'])}, threads: {build['threads']}"
        )

    def _build(self, units: Array) -> dict[str, float]:
        threads, start = cosimd.get_num_threads(), time.perf_counter()
        self._index.init_index(len(units), M, EF_CONSTRUCTION)
        self._index.add_items(units, num_threads=threads)
        return {"seconds": time.perf_counter() - start, "threads": threads}

    def _load_or_build(self, units: Array, cache: Path) -> Any:
        digest = hashlib.sha256(units.data).hexdigest()[:16]
        saved = cache / f"{digest}-{M}-{EF_CONSTRUCTION}.hnsw"
        record = saved.with_suffix(".json")
        if record.exists():
            self._index.load_index(str(saved))
        else:
            cache.mkdir(parents=True, exist_ok=True)
            build = self._build(units)
            self._index.save_index(str(saved))
            record.write_text(json.dumps(build))
        return json.loads(record.read_text())

    def _search(self, queries: Array, threads: int) -> Any:
        return self._index.knn_query(queries, K, threads)

    def batch(self, ef: int) -> Any:
        self._index.set_ef(ef)
        return self._search(self.queries, cosimd.get_num_threads())

    def one_by_one(self, ef: int) -> Any:
        self._index.set_ef(ef)
        return one_by_one(partial(self._search, threads=1), self.queries)()

    def recall(self, answer: Any) -> float:
        return self._recall(answer[0])

    @cached_property
    def smallest_ef(self) -> int:
        """The smallest that reaches `RECALL`, or else `MAX_EF`."""

        def enough(ef: int) -> bool:
            return self.recall(self.batch(ef)) >= RECALL

        low, high = K, 16
        while not enough(high):
            if high >= MAX_EF:
                return high
            low, high = high + 1, 2 * high
        return bisect.bisect_left(range(high), True, low, key=enough)


_hnsw = lru_cache(maxsize=1)(Hnsw)


def _one_query(table: Table, inputs: Inputs) -> Contest:
    hnsw, (queries, rows) = _hnsw(table, inputs.hnsw_cache), table()
    return Contest(
        one_by_one(partial(cosimd.Index(rows).search, k=K), queries),
        {f"hnswlib, ef {hnsw.smallest_ef}": partial(hnsw.one_by_one, hnsw.smallest_ef)},
        oracle.top_k(queries, rows, K),
        recall=hnsw.recall,
        requests=len(queries),
        threads=1,
        note=hnsw.note,
    )


def _batch(table: Table, inputs: Inputs) -> Contest:
    hnsw, (queries, rows) = _hnsw(table, inputs.hnsw_cache), table()
    return Contest(
        partial(cosimd.Index(rows).search, queries, K),
        {f"hnswlib, ef {hnsw.smallest_ef}": partial(hnsw.batch, hnsw.smallest_ef)},
        oracle.top_k(queries, rows, K),
        recall=hnsw.recall,
        note=hnsw.note,
    )


def _graph(table: Table, size: int) -> Contest:
    """Both start from the rows. PyNNDescent's recall grows with the length of its lists."""
    # Importing it compiles for many seconds, which other comparisons need not wait for.
    from pynndescent import NNDescent

    rows = table()[1][:size]

    def descend(units: Array, length: int) -> Any:
        threads = cosimd.get_num_threads()
        graph = NNDescent(units, "dot", n_neighbors=length, n_jobs=threads, random_state=0)
        return graph.neighbor_graph[0][:, : NEIGHBORS + 1]

    units = unit(rows)
    descend(units[:2000], NEIGHBORS + 1)  # This compiles the rest.
    peers: dict[str, Call] = {
        f"PyNNDescent, lists of {length}": partial(descend, units, length)
        for length in (NEIGHBORS + 1, 2 * NEIGHBORS)
    }
    return Contest(
        lambda: cosimd.Index(rows).neighbors(NEIGHBORS),
        peers,
        oracle.neighbors(rows, NEIGHBORS),
        recall=oracle.neighbor_recall(rows, NEIGHBORS),
    )
