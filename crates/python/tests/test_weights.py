import pickle

import cosimd
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

WORDS = np.random.default_rng(0).zipf(1.3, (300, 12)) % 500
COUNTS = CountVectorizer().fit_transform(" ".join(f"w{word}" for word in line) for line in WORDS)


@pytest.mark.parametrize("sublinear_tf", [False, True])
@pytest.mark.parametrize("smooth_idf", [False, True])
@pytest.mark.parametrize(
    "build", [lambda counts: counts, scipy.sparse.csc_array, lambda c: c.toarray()]
)
def test_tfidf_is_scikit_learns(sublinear_tf, smooth_idf, build):
    options = {"sublinear_tf": sublinear_tf, "smooth_idf": smooth_idf}
    theirs, ours = (
        TfidfTransformer(**options).fit(COUNTS),
        cosimd.TfIdf(**options).fit(build(COUNTS)),
    )
    weights = ours.transform(build(COUNTS[:50]))
    assert (weights != ours.fit_transform(build(COUNTS))[:50]).nnz == 0
    assert weights.dtype == np.float32
    assert isinstance(weights, csr_matrix) == isinstance(build(COUNTS), csr_matrix)
    assert_allclose(weights.toarray(), theirs.transform(COUNTS[:50]).toarray(), atol=1e-6)
    assert_allclose([ours.idf(term) for term in range(COUNTS.shape[1])], theirs.idf_, rtol=1e-6)


def test_tfidf_keeps_the_order_of_columns_and_sums_repeats():
    counts = scipy.sparse.csr_array(([4, 3], [1, 0], [0, 2]))
    weights = cosimd.TfIdf().fit_transform(counts)
    assert weights.indices.tolist() == [1, 0]
    assert not np.shares_memory(weights.indices, counts.indices)
    repeated = cosimd.TfIdf().fit_transform(scipy.sparse.csr_array(([1, 4, 2], [0, 1, 0], [0, 3])))
    for result in weights, repeated:
        assert_allclose(result.toarray(), [[0.6, 0.8]], atol=1e-6)


def test_tfidf_in_a_pipeline():
    pipeline = make_pipeline(CountVectorizer(), cosimd.TfIdf(), MultinomialNB())
    assert pipeline.fit(["cherry pie", "digital data"], [3, 5]).predict(["data"]) == [5]


def test_pickling():
    tfidf = pickle.loads(pickle.dumps(cosimd.TfIdf(sublinear_tf=True))).fit(COUNTS[:50])
    right = cosimd.TfIdf(sublinear_tf=True).fit(COUNTS[:50]).transform(COUNTS)
    assert (pickle.loads(pickle.dumps(tfidf)).transform(COUNTS) != right).nnz == 0
    with pytest.raises(ValueError, match="version 99"):
        tfidf.__setstate__(tfidf.__getstate__() | {"version": 99})


def test_hashed_features():
    arrays = [3, 4], [7, 2**32 - 1], [0, 2]
    counts = scipy.sparse.csr_array(arrays, shape=(1, 2**32))
    weights = cosimd.TfIdf().fit_transform(counts)
    assert weights.indices.tolist() == [7, 2**32 - 1]
    assert cosimd.Index(weights).search(counts, 1)[0].item() == pytest.approx(1)


def test_ppmi():
    weights = cosimd.ppmi([[442, 8, 2], [5, 1683, 1670], [5, 3982, 3325]])
    right = [[4.58867, 0, 0], [0, 0, 0.14653], [0, 0.09446, 0.01737]]
    assert_allclose(weights.toarray(), right, atol=1e-5)


def test_cooccurrences():
    sequences, right = [*WORDS[:20], [], [3]], np.zeros((500, 500))
    for sequence in sequences:
        for distance in 1, 2:
            np.add.at(right, (sequence[:-distance], sequence[distance:]), 1)
    counts = cosimd.cooccurrences(iter(sequences), 500, 2)
    assert_array_equal(counts.toarray(), right + right.T)
    assert cosimd.cooccurrences([], 3, 2).shape == (3, 3)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: cosimd.ppmi([[1, 2], [3, -4]]), ValueError, "row 1"),
        (lambda: cosimd.ppmi(np.eye(2) * 1e-60), ValueError, "too small for float32"),
        (lambda: cosimd.TfIdf().fit(COUNTS * 1e60), ValueError, "too large"),
        (lambda: cosimd.TfIdf().transform([[1]]), ValueError, "call fit"),
        (lambda: cosimd.ppmi([[1]], alpha=2), ValueError, "alpha is 2"),
        (lambda: cosimd.TfIdf().fit([[np.nan]]), ValueError, "row 0 holds NaN"),
        (
            lambda: cosimd.TfIdf().fit([[1]]).transform([[1, 2]]),
            ValueError,
            "has 2 features, but TfIdf is expecting 1",
        ),
        (lambda: cosimd.TfIdf().fit([[1]]).idf(1), IndexError, "no column 1"),
        (lambda: cosimd.cooccurrences([[0], [1, 3]], 3, 1), ValueError, "sequence 1"),
        (lambda: cosimd.cooccurrences([[-1]], 3, 1), ValueError, "token -1"),
        (lambda: cosimd.cooccurrences([[2**32]], 3, 1), ValueError, "token 4294967296"),
        (lambda: cosimd.cooccurrences([["a", "b"]], 3, 1), TypeError, "integer tokens"),
    ],
)
def test_bad_input_names_the_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
