"""Search on a real cluster: a scheduler and two worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import cosimd
import cosimd.dask
import dask.array
import numpy as np
import pytest
import scipy.sparse
from distributed import Client, Event, futures_of, wait
from oracle import gaussian, lines, mostly_zero

# Each row stands in two blocks, so every score is a tie between them.
ROWS, QUERIES = np.tile(gaussian(3000, 48), (2, 1)), gaussian(25, 48)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


def assert_same(ours, right):
    assert (type(ours[0]), lines(ours)) == (type(right[0]), lines(right))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 10},
        {"k": 0},
        {"k": 10**30},
        {"min_score": 0.4},
        {"k": 3, "min_score": 0.45},
        {"k": 7, "filter": np.arange(6000) % 5 == 0},
        {"k": 7, "filter": lambda row: row % 3, "within": [5999, 4, 699, 700, 701, 10**9]},
    ],
)
def test_hits_are_those_of_one_machine(client, options):
    rows = dask.array.from_array(ROWS, chunks=((700, 0, 1, 2299, 3000), (20, 28)))
    ours = cosimd.dask.Index(rows).search(QUERIES, **options)
    assert_same(ours, cosimd.Index(ROWS).search(QUERIES, **options))


def assert_same_pairs(ours, right):
    assert [(part.dtype, part.tolist()) for part in ours] == [
        (part.dtype, part.tolist()) for part in right
    ]


@pytest.mark.parametrize("rows", [ROWS[::10], np.float16(ROWS[::10]), mostly_zero(600, 48)])
@pytest.mark.parametrize(
    "options",
    [
        {"k": 4},
        {"min_score": 0.4},
        {"k": 2, "min_score": 0.3, "filter": np.arange(600) % 5 > 0},
        {"k": 10**30, "filter": lambda row: row % 3, "within": [599, 4, 69, 70, 71, 370, 10**9]},
    ],
)
def test_joins_are_those_of_one_machine(client, rows, options):
    blocks = dask.array.from_array(rows, chunks=((70, 0, 1, 229, 300), -1), asarray=False)
    ours, right = cosimd.dask.Index(blocks), cosimd.Index(rows)
    assert_same(ours.neighbors(**options), right.neighbors(**options))
    options = {"min_score": -1} | options
    assert_same_pairs(ours.pairs(**options), right.pairs(**options))


@pytest.mark.parametrize(
    "rows", [ROWS.astype(np.float16), ROWS.astype(float) * 1e200, mostly_zero(900, 48)]
)
def test_other_kinds_of_rows(client, rows):
    blocks = dask.array.from_array(rows, chunks=(400, -1), asarray=False)
    queries = scipy.sparse.csr_array(QUERIES)
    assert_same(cosimd.dask.Index(blocks).search(queries, 9), cosimd.Index(rows).search(queries, 9))


@pytest.mark.parametrize(
    ("metric", "threshold"),
    [("dot", {"min_score": 20}), ("squared_euclidean", {"max_distance": 50})],
)
def test_other_metrics(client, metric, threshold):
    rows = ROWS[::10]
    ours = cosimd.dask.Index(dask.array.from_array(rows, chunks=(250, -1)), metric=metric)
    right = cosimd.Index(rows, metric=metric)
    assert_same(ours.search(QUERIES, **threshold), right.search(QUERIES, **threshold))
    assert_same(ours.neighbors(3), right.neighbors(3))
    assert_same_pairs(ours.pairs(**threshold), right.pairs(**threshold))


def test_workers_keep_to_their_share_of_the_cores(client):
    assert set(client.run(lambda: cosimd.get_num_threads()).values()) == {1}


def test_many_blocks_without_a_cluster():
    with dask.config.set(scheduler="threads"):
        index = cosimd.dask.Index(dask.array.from_array(ROWS, chunks=(70, -1)))
        assert (len(index), index.dim) == ROWS.shape
        assert_same(index.search(QUERIES, 9), cosimd.Index(ROWS).search(QUERIES, 9))
        assert index.search([], 9)[1].shape == (0, 9)
        few = cosimd.dask.Index(dask.array.from_array(ROWS[:68], chunks=(2, -1)))
        assert_same(few.neighbors(3), cosimd.Index(ROWS[:68]).neighbors(3))


def spread_index(size):
    rows = dask.array.random.default_rng(0).standard_normal((size, 48), chunks=(size // 4, -1))
    index = cosimd.dask.Index(rows)
    wait(index._blocks)
    return index, cosimd.Index(rows.compute(scheduler="threads"))


def test_blocks_are_indexed_once_and_stay_where_they_are(client):
    index, local = spread_index(80_000)
    right = local.search(QUERIES, 10)
    blocks = futures_of(index._blocks)
    holders = client.who_has(blocks)
    assert len({worker for workers in holders.values() for worker in workers}) == 2

    def identities(dask_worker):
        return {key: id(value) for key, value in dask_worker.data.items() if key in holders}

    before = client.run(identities)
    # One worker falls behind while the other is idle, which invites stealing.
    behind = client.submit(time.sleep, 1, workers=[next(iter(before))])
    with ThreadPoolExecutor(4) as threads:
        for hits in threads.map(index.search, [QUERIES] * 8, [10] * 8):
            assert_same(hits, right)
    behind.result()
    assert client.run(identities) == before


@pytest.mark.parametrize(
    ("job", "check"),
    [
        (lambda index: index.search(QUERIES, 10), assert_same),
        (lambda index: index.neighbors(3), assert_same),
        (lambda index: index.pairs(0.5), assert_same_pairs),
    ],
)
def test_a_worker_is_killed_during_a_job(client, job, check):
    client.wait_for_workers(2, timeout=300)
    Event("searching").clear()
    index, local = spread_index(8000)
    victim, process = next(iter(client.run(os.getpid).items()))

    def stall():
        def search_forever(*_, **__):
            Event("searching").set()
            Event("never").wait()

        cosimd.Index._options = search_forever

    client.run(stall, workers=[victim])
    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(job, index)
        assert Event("searching").wait(timeout=300)
        assert not search.done()
        os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM))
        check(search.result(timeout=300), job(local))
    assert victim not in client.nthreads()


def test_bad_input_names_the_cause(client):
    rows = dask.array.from_array(ROWS, chunks=(1000, -1))
    with pytest.raises(TypeError, match="must be a Dask array"):
        cosimd.dask.Index(ROWS)
    with pytest.raises(ValueError, match="two dimensions"):
        cosimd.dask.Index(rows[0])
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        cosimd.dask.Index(rows[rows[:, 0] > 0])
    with pytest.raises(ValueError, match="Q has dimension 2"):
        cosimd.dask.Index(rows).search([1, 0], 1)
    with pytest.raises(ValueError, match="has 999 rows, not 1000"):
        cosimd.dask.Index(rows.map_blocks(lambda block: block[1:])).search(QUERIES, 1)
    rows[2017, 3] = np.nan
    with pytest.raises(ValueError, match="starts at row 2000: row 17 holds NaN"):
        cosimd.dask.Index(rows).search(QUERIES, 1)
