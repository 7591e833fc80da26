"""Columns of vectors, tensors, masks and labels."""

import pickle
import subprocess
import sys
from collections import deque
from decimal import Decimal
from fractions import Fraction

import cosimd
import dask.array
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from cosimd import Index, _inputs, cosine_similarity
from numpy.testing import assert_allclose, assert_array_equal
from oracle import cosines, gaussian, lines

ROWS = gaussian(9, 4)
LIST, FIXED = pa.list_(pa.float32()), pa.list_(pa.float32(), 4)


def tensors(rows):
    tensor = pa.fixed_shape_tensor(pa.float32(), [4])
    return pa.ExtensionArray.from_storage(tensor, pa.array(rows, FIXED))


def sliced(column):
    """Hides a null row on either side."""
    return lambda rows: column([None, *rows, None])[1:-1]


RAGGED = {
    "list": list,
    "pandas arrays": lambda rows: pd.Series([row and np.array(row) for row in rows], dtype=object),
    "pandas lists": lambda rows: pd.Series(rows, index=range(len(rows), 0, -1), dtype=object),
    "pandas on Arrow": lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(LIST)),
    "Arrow list": lambda rows: pa.array(rows, LIST),
    "Arrow large list": lambda rows: pa.array(rows, pa.large_list(pa.float64())),
    "Arrow list view": lambda rows: pa.array(rows, pa.list_view(pa.float32())),
    "Arrow chunks": lambda rows: pa.chunked_array([rows[:2], [], rows[2:]], LIST),
    "Arrow slice": sliced(lambda rows: pa.array(rows, LIST)),
    "polars list": lambda rows: pl.Series(rows, dtype=pl.List(pl.Float32)),
    "polars slice": sliced(lambda rows: pl.Series(rows, dtype=pl.List(pl.Float32))),
}
COLUMNS = RAGGED | {
    "Arrow fixed": lambda rows: pa.array(rows, FIXED),
    "Arrow fixed slice": sliced(lambda rows: pa.array(rows, FIXED)),
    "Arrow tensors": tensors,
    "Arrow tensor slice": sliced(tensors),
    "Arrow tensor chunks": lambda rows: pa.chunked_array([tensors(rows[:2]), tensors(rows[2:])]),
    "polars array": lambda rows: pl.Series(rows, dtype=pl.Array(pl.Float32, 4)),
    "polars array slice": sliced(lambda rows: pl.Series(rows, dtype=pl.Array(pl.Float32, 4))),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_of_vectors_is_rows(kind):
    column, index = COLUMNS[kind](ROWS.tolist()), Index(ROWS)
    assert_allclose(cosine_similarity(column, ROWS), cosines(ROWS, ROWS), atol=2e-6)
    assert lines(Index(column).search(column, 3)) == lines(index.search(ROWS, 3))
    assert cosimd.cosine(next(iter(column)), ROWS[0]) == 1
    assert index.extend(COLUMNS[kind]([])) == range(9, 9)


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("null", [None, [1.0, None, 3.0, 4.0]])
def test_a_null_names_its_row(kind, null):
    rows = ROWS.tolist()
    rows[5] = null
    with pytest.raises((ValueError, TypeError), match="row 5"):
        cosine_similarity(COLUMNS[kind](rows))


@pytest.mark.parametrize("kind", RAGGED)
def test_a_ragged_row_is_named(kind):
    rows = ROWS.tolist()
    rows[5].append(rows[6].pop())
    with pytest.raises(ValueError, match=r"row 5 has shape \(5,\), but row 0 has \(4,\)"):
        Index(RAGGED[kind](rows))


@pytest.mark.parametrize("wrap", [lambda a: a, lambda a: pa.chunked_array([a]), pl.Series])
@pytest.mark.parametrize("kind", ["Arrow list", "Arrow fixed", "Arrow tensors"])
def test_arrow_buffers_are_read_in_place(kind, wrap):
    column = COLUMNS[kind](ROWS.tolist())
    values = np.frombuffer(column.buffers()[-1], np.float32)
    rows = _inputs.rows(wrap(column[2:7]), "X")
    assert_array_equal(rows, ROWS[2:7])
    assert np.shares_memory(rows, values)


def test_pytorch_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(ROWS, requires_grad=True)
    for rows in tensor, tensor * 2, tensor.bfloat16(), tensor.half(), tensor.T.contiguous().T:
        right = cosines(rows.detach().double().numpy(), ROWS)
        assert_allclose(cosine_similarity(rows, ROWS), right, atol=2e-6)
        assert_allclose(cosine_similarity(list(rows), ROWS), right, atol=2e-6)
        assert cosimd.cosine(rows[0], ROWS[1]) == pytest.approx(right[0, 1], abs=2e-6)
        assert Index(rows).search(rows[3], 1, filter=torch.arange(9) > 0)[1].tolist() == [3]


def test_no_other_library_is_imported():
    script = "import sys, cosimd; cosimd.Index([(1, 2)]).search((1, 2), 1); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "polars", "pyarrow", "scipy", "sklearn", "torch"} & set(modules)


MASKED = np.ma.array([1, 99], mask=[0, 1])


@pytest.mark.parametrize(
    "call",
    [
        lambda: cosine_similarity([MASKED], [[1, 0]]),
        lambda: cosine_similarity(([1, 0], MASKED)),
        lambda: cosine_similarity(deque([MASKED])),
        lambda: cosine_similarity([list(MASKED)]),
        lambda: cosine_similarity(pd.Series([MASKED, MASKED])),
        lambda: cosine_similarity(dask.array.from_array(MASKED[None], asarray=False)),
        lambda: cosimd.cosine([1, np.ma.masked], [1, 0]),
        lambda: cosimd.ppmi([MASKED]),
        lambda: cosimd.cooccurrences([MASKED], 100, 1),
        lambda: cosimd.RowSet(MASKED),
        lambda: Index([MASKED]),
        lambda: Index(np.eye(2)).search([MASKED], 1),
        lambda: Index(np.eye(2)).search([1, 0], 1, filter=MASKED > 0),
        lambda: Index(np.eye(2)).search([1, 0], 1, within=MASKED),
        lambda: Index(np.eye(100)).remove(MASKED),
    ],
)
def test_a_mask_is_never_dropped(call):
    with pytest.raises(ValueError, match="masked values"):
        call()


def series(*labels):
    return pd.Series([3.0, 4.0], index=list(labels))


LABELLED = [
    lambda row: row.to_frame().T,
    lambda row: [row],
    lambda row: deque([row]),
    lambda row: pd.Series([row], dtype=object),
    lambda row: pl.DataFrame({str(label): [value] for label, value in row.items()}),
    lambda row: pa.table({str(label): [value] for label, value in row.items()}),
]
COMPARISONS = [
    lambda a, b, rows: cosimd.cosine(a, b),
    lambda a, b, rows: cosine_similarity(rows(a), rows(b)),
    lambda a, b, rows: cosine_similarity([a, b]),
    lambda a, b, rows: Index(rows(a)).search(b, 1),
    lambda a, b, rows: Index(rows(a)).add(b),
    lambda a, b, rows: Index(rows(a)).extend(rows(b)),
    lambda a, b, rows: Index(rows(a)).replace(0, rows(b)),
    lambda a, b, rows: pickle.loads(pickle.dumps(Index(rows(a)))).search(rows(b), 1),
    lambda a, b, rows: pickle.loads(pickle.dumps(cosimd.TfIdf().fit(rows(a)))).transform(rows(b)),
]


@pytest.mark.parametrize("rows", LABELLED)
@pytest.mark.parametrize("compare", COMPARISONS)
def test_labels_must_agree(compare, rows):
    with pytest.raises(ValueError, match="another order: at position 0.*'(tea|rum)'"):
        compare(series("tea", "rum"), series("rum", "tea"), rows)
    with pytest.raises(ValueError, match="another order"):
        compare(series(0, 1), series(1, 0), rows)
    with pytest.raises(ValueError, match="different labels: at position 1.*'gin'"):
        compare(series("tea", "rum"), series("tea", "gin"), rows)
    with pytest.raises(ValueError, match="different labels"):
        compare(series(0, 1), series(0, 5), rows)
    compare(series(0, 1), series(1, 2), rows)
    compare(series("columns", "dims"), series("columns", "dims"), rows)
    compare(series("tea", "rum"), series(0, 1), rows)


def test_a_filter_must_be_in_the_order_of_the_rows():
    frame = pd.DataFrame({"vector": list(np.eye(3)), "allowed": [True, False, False]})
    shuffled = frame.iloc[[2, 0, 1]]
    hits = Index(shuffled.vector).search([1, 1, 1], 3, filter=shuffled.allowed)
    assert hits[1].tolist() == [1]
    for rows, filter in (np.eye(3), shuffled.allowed), (shuffled.vector, frame.allowed):
        with pytest.raises(ValueError, match="filter has the labels of the rows in another order"):
            Index(rows).search([1, 1, 1], 3, filter=filter)


def test_a_filter_that_is_labelled_by_id():
    index, allowed = Index(np.eye(2), ids=["a", "b"]), pd.Series({"a": False, "b": True})
    assert index.search([1, 0], 2, filter=allowed)[1].tolist() == ["b"]
    with pytest.raises(ValueError, match="another order"):
        index.search([1, 0], 2, filter=allowed[::-1])


def test_repeated_small_integers_do_not_overflow():
    rows = scipy.sparse.coo_array((np.int8([75, 75, 100, 100]), ([0] * 4, [0, 0, 1, 1])))
    assert cosine_similarity(rows, [[1, 0]]).item() == pytest.approx(0.6)
    assert Index([[1, 0]]).search(rows, 1)[0].item() == pytest.approx(0.6)


@pytest.mark.parametrize("nothing", [[], (), np.array([]), np.empty((0, 0)), pd.DataFrame()])
@pytest.mark.parametrize("build", [np.float32, np.float16, scipy.sparse.csr_array])
def test_an_empty_list_is_no_rows(build, nothing):
    index = Index(build(ROWS))
    assert index.extend(nothing) == range(9, 9)
    assert index.search(nothing, 3)[1].shape == (0, 3)
    assert index.search(nothing, min_score=0) == ([], [])
    assert cosine_similarity(nothing, build(ROWS)).shape == (0, 9)
    assert cosine_similarity(nothing).shape == (0, 0)
    assert cosimd.TfIdf().fit(abs(ROWS)).transform(nothing).shape == (0, 4)
    with pytest.raises(ValueError, match=r"numpy.empty\(\(0, dim\)\)"):
        Index(nothing)


@pytest.mark.parametrize("scale", [Decimal("1e-400"), Decimal("1e400"), Fraction(1, 10**400)])
def test_exact_numbers_beyond_float64_are_refused(scale):
    with pytest.raises(ValueError, match="outside the range of float64"):
        cosimd.cosine([3 * scale, 4 * scale], [4, 3])


def test_wide_integers_keep_their_digits():
    assert cosimd.squared_euclidean(np.array([2**24 + 1]), np.array([2**24])) == 1
    rows = scipy.sparse.csr_array(([10**9 + 3, 4, -(10**9)], [0, 1, 0], [0, 3]), shape=(1, 2))
    assert cosine_similarity(rows, [[4, 3]]).item() == pytest.approx(0.96)
