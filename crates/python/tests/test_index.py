import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
from cosimd import Index, RowSet
from numpy.testing import assert_allclose, assert_array_equal
from oracle import (
    DTYPES,
    LAYOUTS,
    cosines,
    dense,
    gaussian,
    lines,
    mostly_zero,
    ranking,
    whole_numbers,
)

ROWS, QUERIES = gaussian(1500, 40), gaussian(9, 40)
each_kind = pytest.mark.parametrize("build", [np.float32, np.float16, scipy.sparse.csr_array])


def test_search_is_a_loop_over_cosine():
    scores, indices = hits = Index(ROWS).search(QUERIES, 10)
    assert (scores.dtype, indices.dtype, scores.shape) == (np.float32, np.int64, (9, 10))
    assert lines(hits) == [ranking(query, ROWS, 10) for query in QUERIES]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_type_and_layout(dtype, layout):
    rows, queries = whole_numbers(dtype, 50, 19), whole_numbers(dtype, 3, 19, seed=1)
    hits = Index(LAYOUTS[layout](rows)).search(LAYOUTS[layout](queries), 5)
    assert lines(hits) == [ranking(query, np.float32(rows), 5) for query in np.float32(queries)]


@pytest.mark.parametrize("held", [dense, scipy.sparse.csr_matrix, scipy.sparse.coo_array])
@pytest.mark.parametrize("asked", [dense, scipy.sparse.csc_array])
def test_dense_and_sparse_mix(held, asked):
    rows, queries = mostly_zero(400, 60), mostly_zero(7, 60)
    scores, indices = Index(held(rows)).search(asked(queries), 20)
    right = cosines(queries, rows)
    assert_allclose(scores, -np.sort(-right)[:, :20], atol=5e-6)
    assert_allclose(scores, np.take_along_axis(right, indices, 1), atol=5e-6)


@pytest.mark.parametrize("build", [np.asarray, scipy.sparse.csr_array])
def test_float64_rows_and_queries_of_any_size(build):
    index = Index(build(np.array([[3e200, 4e200], [4e-200, 3e-200]])))
    index.add([1e300, 0])
    for scale in 1e-250, 1e250:
        scores, indices = index.search([scale, 0], 3)
        assert indices.tolist() == [2, 1, 0]
        assert_allclose(scores, [1, 0.8, 0.6], atol=5e-6)


@each_kind
def test_shapes_are_never_padded(build):
    index = Index(build([[1, 0]] * 5))
    for k, columns in (0, 0), (2, 2), (np.int64(4), 4), (6, 5), (10**30, 5):
        assert index.search([[1, 0]] * 3, k)[1].tolist() == [list(range(columns))] * 3
        assert index.search([1, 0], k)[1].tolist() == list(range(columns))
        assert index.search(np.ones((0, 2)), k)[0].shape == (0, columns)
    assert index.search([[1, 0]], 4, within=[3, 1, 99])[1].tolist() == [[1, 3]]
    assert index.search([[1, 0]], 4, within=[])[1].shape == (1, 0)
    assert Index(build(np.ones((0, 2)))).search([[1, 0]], 3)[1].shape == (1, 0)


@pytest.mark.parametrize("k", [None, 3])
def test_a_threshold_includes_its_own_score(k):
    threshold = ranking(QUERIES[0], ROWS, 2)[0][-1]
    hits = Index(ROWS).search(QUERIES, k, min_score=threshold)
    assert lines(hits) == [ranking(query, ROWS, k, threshold) for query in QUERIES]
    assert len(hits[1][0]) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"filter": np.arange(1500) % 6 == 0},
        {"filter": np.repeat(np.arange(1500) % 6 == 0, 2)[::2]},
        {"filter": lambda row: row % 6 == 0},
        {"within": range(0, 1500, 6)},
        {"within": set(range(0, 1500, 6))},
        {"within": pickle.loads(pickle.dumps(RowSet(np.arange(0, 1500, 6)[::-1])))},
        {"within": range(0, 9000, 2), "filter": lambda row: row % 3 == 0, "single_threaded": True},
    ],
)
def test_filters(options):
    right = [ranking(query, ROWS, 5, allowed=range(0, 1500, 6)) for query in QUERIES]
    assert lines(Index(ROWS).search(QUERIES, 5, **options)) == right


def test_a_filter_that_allows_few_rows():
    right = [ranking(query, ROWS, 5, allowed=[0, 500, 1000]) for query in QUERIES]
    assert lines(Index(ROWS).search(QUERIES, 5, filter=np.arange(1500) % 500 == 0)) == right


def test_neighbors_and_pairs():
    rows = np.vstack([ROWS[:80], ROWS[:5]])
    index, everyone = Index(rows), set(range(len(rows)))
    assert index.neighbors(3)[1].shape == (85, 3)
    assert lines(index.neighbors(3)) == [
        ranking(rows[row], rows, 3, allowed=everyone - {row}) for row in range(85)
    ]
    for k in None, 1:
        right = [
            (row, other, score)
            for row in range(85)
            for score, other in zip(
                *ranking(rows[row], rows, k, 0.25, range(row + 1, 85)), strict=True
            )
        ]
        assert list(zip(*index.pairs(0.25, k=k), strict=True)) == right


@each_kind
def test_rows_that_are_left_out_have_no_neighbors(build):
    index = Index(build([[1, 2], [1, 2], [1, 2]]))
    assert [line.tolist() for line in index.neighbors(5, within=[0, 2])[1]] == [[2], [], [0]]
    index.remove(0)
    assert [line.tolist() for line in index.neighbors(5)[1]] == [[], [2], [1]]
    assert [part.tolist() for part in index.pairs(1)] == [[1], [2], [1]]


@each_kind
def test_changes_keep_positions_and_spare_snapshots(build):
    index = Index(build([[0, 1], [3, 4]]))
    snapshot = copy.copy(index)
    assert index.add(build([[4, 3]])) == 2
    assert index.extend(build([[1, 1], [-1, 0]])) == range(3, 5)
    index.replace(0, build([[5, 0]]))
    index.remove([1, 3, 1])
    assert (len(index), index.next_position, index.positions().tolist()) == (3, 5, [0, 2, 4])
    assert [row in index for row in (-1, 0, 1, 10**30)] == [False, True, False, False]
    assert dense(index.get(0)).ravel().tolist() == [5, 0]
    assert index.search([1, 0], 9)[1].tolist() == [0, 2, 4]
    assert snapshot.search([1, 0], 9)[1].tolist() == [1, 0]


def test_the_index_has_its_own_copy():
    for rows in ROWS.copy(), mostly_zero(300, 40):
        index = Index(rows)
        before = lines(index.search(QUERIES, 5))
        (rows.data if scipy.sparse.issparse(rows) else rows)[:] = np.nan
        assert lines(index.search(QUERIES, 5)) == before


@each_kind
@pytest.mark.parametrize("removed", [[], [0, 7, 4999], range(4990), range(5000)])
def test_pickling_keeps_positions(build, removed):
    index = Index(build(gaussian(5000, 40)))
    index.remove(removed)
    restored = pickle.loads(pickle.dumps(index))
    assert (repr(restored), restored.next_position) == (repr(index), 5000)
    assert_array_equal(restored.positions(), index.positions())
    assert lines(restored.search(QUERIES, 20)) == lines(index.search(QUERIES, 20))


@each_kind
@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda index, rows: index.extend(rows([[1, 2], [np.nan, 0]])), ValueError, "row 1 holds"),
        (lambda index, rows: index.extend(rows([[1, 2, 3]])), ValueError, "3, but the index has 2"),
        (lambda index, rows: index.add(rows([[np.inf, 0]])), ValueError, "NaN or infinity"),
        (lambda index, rows: index.add(rows([[1]])), ValueError, "1, but the index has 2"),
        (lambda index, rows: index.add(rows([[1, 2], [3, 4]])), ValueError, "extend adds many"),
        (lambda index, rows: index.replace(0, rows([[np.nan, 0]])), ValueError, "row 0 holds"),
        (lambda index, rows: index.replace(2, rows([[1, 0]])), IndexError, "no row 2"),
        (lambda index, _: index.remove([0, 2]), IndexError, "no row 2"),
        (lambda index, _: index.remove(-1), ValueError, "not negative"),
        (lambda index, _: index.remove([True, False]), TypeError, "flatnonzero"),
        (lambda index, _: index.get(2), IndexError, "no row 2"),
        (lambda index, _: index.search([[1, 0], [0, np.nan]], 1), ValueError, "query 1 holds"),
        (lambda index, _: index.search([1, 0, 0], 1), ValueError, "Q has dimension 3"),
        (lambda index, _: index.search(np.ones((1, 1, 2)), 1), ValueError, "vector or rows"),
        (lambda index, _: index.search([1, 0]), TypeError, "needs k, min_score or both"),
        (lambda index, _: index.search([1, 0], -1), ValueError, "k is -1"),
        (lambda index, _: index.search([1, 0], 0.8), TypeError, "k must be an integer"),
        (lambda index, _: index.search([1, 0], min_score="1"), TypeError, "must be a number"),
        (lambda index, _: index.search([1, 0], min_score=np.nan), ValueError, "min_score is NaN"),
        (lambda index, _: index.search([1, 0], 1, filter=[0, 1]), TypeError, "as within"),
        (lambda index, _: index.search([1, 0], 1, filter=[True]), ValueError, "are 2 positions"),
        (lambda index, _: index.search([1, 0], 1, within=[True, False]), TypeError, "integer"),
        (lambda index, _: index.search([1, 0], 1, filter=lambda _: 1 / 0), ZeroDivisionError, "by"),
    ],
)
def test_a_failed_call_names_the_cause_and_changes_nothing(build, call, kind, message):
    index = Index(build([[0, 1], [3, 4]]))
    with pytest.raises(kind, match=message):
        call(index, build)
    assert index.next_position == 2
    assert lines(index.search([[0, 1]], 9)) == [([1, np.float32(0.8)], [0, 1])]


def test_a_long_extension_fails_as_a_whole():
    index, rows = Index(np.ones((1, 100))), np.zeros((40_000, 100), np.float32)
    rows[-1] = np.nan
    with pytest.raises(ValueError, match="row 39999 holds"):
        index.extend(rows)
    assert (len(index), index.next_position) == (1, 1)


def test_a_float16_index_does_not_round_new_rows():
    with pytest.raises(TypeError, match="would lose digits"):
        Index(np.float16([[1, 2]])).add(np.float32([0.1, 0.2]))


def test_too_many_hits_are_a_memory_error():
    rows = np.ones((1_000_000, 1), np.float32)
    index = Index(rows)
    with pytest.raises(MemoryError):
        index.search(rows, len(rows))
    with pytest.raises(MemoryError):
        index.neighbors(len(rows))


def test_a_tiny_threshold_leaves_out_zeros():
    assert Index([[0, 1], [3, 4]]).search([1, 0], min_score=1e-300)[1].tolist() == [1]


def test_very_many_queries():
    index, queries = Index([[1, 0], [0, 1]]), np.tile(np.eye(2), (20_000, 1))
    assert index.search(queries, 1)[1].ravel().tolist() == [0, 1] * 20_000
    queries[33_333, 0] = np.nan
    with pytest.raises(ValueError, match="query 33333"):
        index.search(queries, 1)
