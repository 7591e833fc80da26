"""`exclude`, a `RowSet` for each query, and `groups`, against a loop over the full ranking."""

from functools import partial

import cosimd
import numpy as np
import pandas as pd
import pytest
from cosimd import Index, RowSet
from scipy.sparse import csr_array

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-3, 4, (120, 6)).astype(np.float32)
Q, GROUPS = X[:9], RANDOM.integers(-10, 10, len(X))


def lists(found):
    return [row.tolist() for row in found]


@pytest.mark.parametrize("build", [np.array, csr_array])
@pytest.mark.parametrize("kind", ["positions", "ids", "no index"])
@pytest.mark.parametrize("limits", [{}, {"min_score": 3, "filter": np.arange(len(X)) % 5 > 0}])
def test_the_options_equal_a_loop(build, kind, limits):
    names = [f"row {row}" if kind == "ids" else row for row in range(len(X) + 1)]
    index = Index(build(X), metric="dot", ids=names[:-1] if kind == "ids" else None)
    tenants = [RowSet(names[first : len(X) : 2], index=index) for first in (0, 1)]
    if kind == "no index":
        search = partial(cosimd.search, Q, build(X), metric="dot", **limits)
    else:
        index.remove(names[3:20])
        search = partial(index.search, Q, **limits)
    rankings, group_of = lists(search(k=len(X))[1]), dict(zip(names, GROUPS, strict=False))
    within = [tenants[query % 2] for query in range(len(Q))]
    exclude = [[*ranking[: 3 * query], names[-1]] for query, ranking in enumerate(rankings)]

    def best(query, options):
        groups = {}
        for row in rankings[query]:
            is_inside = "within" not in options or row in within[query]
            if is_inside and not ("exclude" in options and row in exclude[query]):
                groups.setdefault(group_of[row] if "groups" in options else row, row)
        return list(groups.values())[:7]

    every = {"within": within, "exclude": exclude, "groups": GROUPS}
    for options in [every, *({name: value} for name, value in every.items())]:
        assert lists(search(k=7, **options)[1]) == [best(query, options) for query in range(len(Q))]


def test_the_forms_of_exclude_and_the_shapes_of_results():
    index = Index([[1, 0], [4, 3], [3, 4]])
    for rows in (
        [0, 1],
        (0, 1),
        {0, 1},
        range(2),
        np.uint8([0, 1]),
        RowSet([0, 1]),
        pd.Series([0, 1]),
    ):
        assert index.search([1, 0], 2, exclude=rows)[1].tolist() == [2]
        assert lists(index.search([[1, 0], [1, 0]], 2, exclude=[rows, []])[1]) == [[2], [0, 1]]
    for table in np.array([[0], [1]]), pd.DataFrame({"positive": [0, 1]}), pd.Series([[0], [1]]):
        assert lists(index.search([[1, 0], [1, 0]], 1, exclude=table)[1]) == [[1], [0]]
    assert index.search([[1, 0], [0, 1]], 5, groups=[4, 4, 9])[1].tolist() == [[0, 2], [2, 1]]
    assert index.search(np.empty((0, 2)), 5, exclude=[]) == ([], [])


def test_a_long_batch_keeps_each_querys_own_rows():
    own = np.arange(17_000) % 3
    sets = [RowSet([row, (row + 1) % 3]) for row in range(3)]
    options = {"within": [sets[row] for row in own], "exclude": (own[:, None] + 1) % 3}
    _, rows = Index([[1], [2], [3]]).search(np.ones((len(own), 1)), 1, **options)
    assert np.array_equal(np.concatenate(rows), own)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"exclude": [[0]]}, ValueError, "exclude has 1 entries for 2 queries"),
        ({"exclude": [0, 1]}, TypeError, "exclude of query 0 is 0, but must be a list"),
        ({"exclude": RowSet([0, 1])}, TypeError, "exclude is a RowSet, but must be a list"),
        ({"exclude": csr_array(np.eye(2))}, TypeError, "exclude is a csr_array"),
        ({"exclude": [[0], [-1]]}, ValueError, "exclude of query 1: position -1 is negative"),
        ({"exclude": [[0], [0.5]]}, TypeError, "exclude of query 1: .* 0.5"),
        ({"exclude": np.eye(2, dtype=bool)}, TypeError, "exclude of query 0: .* True"),
        ({"exclude": [["tea"], []]}, TypeError, "needs an index that has ids"),
        ({"within": [RowSet([0])] * 3}, ValueError, "within has 3 entries for 2 queries"),
        ({"within": [RowSet([0]), None]}, TypeError, "within of query 1 is None"),
        ({"within": [[0, 1], [2]]}, TypeError, "each query needs a RowSet"),
        ({"groups": [0, 1]}, ValueError, r"groups has shape \(2,\), but there are 3 positions"),
        ({"groups": [0.0, 1.0, 2.0]}, TypeError, "groups must be integers"),
        ({"groups": ["a", "b", "a"]}, TypeError, "groups must be integers"),
        ({"groups": pd.Series([0, 1, 1], [2, 0, 1])}, ValueError, "groups"),
    ],
)
def test_bad_options_name_the_cause(options, kind, message):
    for search in Index(X[:3]).search, partial(cosimd.search, X=X[:3]):
        with pytest.raises(kind, match=message):
            search(Q[:2], k=1, **options)


def test_a_self_join_refuses_a_set_for_each_row():
    with pytest.raises(TypeError, match="takes one RowSet, and not one for each query"):
        Index(X[:1]).neighbors(1, within=[RowSet([0])])
