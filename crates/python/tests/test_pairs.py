import math

import cosimd
import numpy as np
import pytest
from oracle import DTYPES, LAYOUTS, cosines, gaussian, mostly_zero, whole_numbers
from pytest import approx

FORMULAS = {
    cosimd.cosine: lambda a, b: cosines(a, b).item(),
    cosimd.cosine_distance: lambda a, b: 1 - cosines(a, b).item(),
    cosimd.chord_distance: lambda a, b: math.sqrt(2 - 2 * cosines(a, b).item()),
    cosimd.angle: lambda a, b: math.acos(cosines(a, b).item()),
    cosimd.dot: lambda a, b: a @ b,
    cosimd.squared_euclidean: lambda a, b: (a - b) @ (a - b),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_type_and_layout(dtype, layout):
    a, b = whole_numbers(dtype, 2, 37)
    x, y = LAYOUTS[layout](a), LAYOUTS[layout](b)
    for function, formula in FORMULAS.items():
        right = approx(formula(a.astype(float), b.astype(float)), abs=5e-6)
        assert function(x, y) == right
        assert function(x, b.astype(np.float32)) == right
    assert cosimd.norm(x) == approx(np.linalg.norm(a.astype(float)), rel=5e-6)


@pytest.mark.parametrize(
    ("a", "b", "right"),
    [
        ([442, 8, 2], [5, 3982, 3325], 0.0177539),
        ([5, 1683, 1670], [5, 3982, 3325], 0.9963212),
        ([0.1, 0.3, 0.7], [0.2, 0.4, 0.6], 0.9742446),
        (np.float32([3, 4]) * np.float32(2.0**-149), np.float32([4, 3]), 0.96),
        ([3 * 10**30, 4 * 10**30], [4, 3], 0.96),
        ([0, 0], [3, 4], 0),
        ([], [], 0),
        (np.broadcast_to(np.float32(1), 17), [0] * 16 + [1], 0.2425356),
    ],
)
def test_known_cosines(a, b, right):
    assert cosimd.cosine(a, b) == approx(right, abs=5e-7)


def test_a_vector_with_itself_is_exactly_one():
    for vector in [1, 1], [2, 5, 7], gaussian(385), gaussian(385).astype(float) / 3:
        assert (cosimd.cosine(vector, vector), cosimd.cosine_distance(vector, vector)) == (1, 0)


def test_error_does_not_grow_with_length():
    a, b = np.full(10**7, 0.1, np.float32), np.tile(np.float32([0.3, 0.1]), 5 * 10**6)
    assert cosimd.cosine(a, b) == approx(0.8944272, abs=5e-6)


@pytest.mark.parametrize("scale", [5e-324, 1e-310, 1e-200, 1e-42, 1e-13, 1e13, 1e39, 1e200, 3e307])
def test_float64_of_any_size(scale):
    a, b = np.array([3.0, 4.0]) * scale, np.array([4.0, 3.0]) * scale
    assert cosimd.cosine(a, b) == approx(0.96, abs=5e-6)
    assert cosimd.cosine(a, np.float32([4, 3])) == approx(0.96, abs=5e-6)
    assert cosimd.angle(a, b) == approx(math.acos(0.96), abs=5e-6)
    assert cosimd.norm(a) == approx(5 * scale, rel=5e-6, abs=0)
    assert cosimd.dot(a, b) == approx(24 * scale * scale, rel=5e-6, abs=0)
    assert cosimd.dot(a, [0, 0]) == 0
    assert cosimd.squared_euclidean(a, b) == approx(2 * scale * scale, rel=5e-6, abs=0)
    assert cosimd.squared_euclidean(a, a) == 0


def test_scales_that_cancel():
    assert cosimd.dot([3e200, 4e200], [4e-200, 3e-200]) == approx(24, rel=5e-6)
    assert cosimd.dot(np.float32([3e38, 3e38]), [1.5e-200, 1.5e-200]) == approx(9e-162, 5e-6, 0)
    assert cosimd.squared_euclidean([3e100, 0], [0, 4e-100]) == approx(9e200, rel=5e-6)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_nan_and_infinity_give_nan(dtype, bad):
    for function in FORMULAS:
        assert math.isnan(function(np.array([bad, 1], dtype), np.zeros(2, dtype)))
    assert math.isnan(cosimd.norm(np.array([bad, 1], dtype)))


@pytest.mark.parametrize(
    ("a", "kind", "message"),
    [
        (np.ones(64, np.float32), ValueError, "lengths 64 and 3"),
        ([1.0] * 64, ValueError, "lengths 64 and 3"),
        ([[1, 2, 3]], ValueError, r"a must be a vector, but has shape \(1, 3\)"),
        (np.ones((1, 3), np.float32), ValueError, "cosine_similarity compares"),
        (7, ValueError, "a must be a vector"),
        ([1, [2, 3], 4], ValueError, "not a rectangular array"),
        ([1, 2, 10**400], ValueError, "does not convert"),
        (np.ma.masked_equal(np.float32([1, 2, 3]), 2), ValueError, "masked values"),
        (["1", "2", "3"], TypeError, "real numbers"),
        (np.array([1, "2", 3], object), TypeError, "holds a str"),
        ([1, None, 3], TypeError, "holds a NoneType"),
        ({1, 2, 3}, TypeError, "its type is set"),
        ([1j, 2, 3], TypeError, "complex"),
        (np.zeros(3, "m8[s]"), TypeError, "timedelta"),
        (mostly_zero(1, 3), TypeError, "a is sparse"),
    ],
)
def test_bad_input_names_the_cause(a, kind, message):
    for function in FORMULAS:
        with pytest.raises(kind, match=message):
            function(a, np.ones(3, np.float32))


def test_a_conversion_that_frees_the_other_argument():
    a, b = np.ones(10**7, np.float32), np.ones(10**7, np.float32)

    class Hostile:
        def __array__(self, *_, **__):
            a.__setstate__(np.ones(2, np.float32).__reduce__()[2])
            return b

    with pytest.raises(ValueError, match="lengths 2 and 10000000"):
        cosimd.cosine(a, Hostile())


@pytest.mark.parametrize("large", [1e30, 1e200])
def test_a_small_difference_of_large_vectors(large):
    assert cosimd.squared_euclidean([large, 4.0], [large, 1.0]) == 9
    assert cosimd.squared_euclidean([1.7e308], [-1.7e308]) == np.inf
