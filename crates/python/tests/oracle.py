"""The right answers, and the inputs that tests share."""

import cosimd
import numpy as np
import scipy.sparse


def gaussian(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def mostly_zero(rows, dim, seed=0):
    values = gaussian(rows, dim, seed=seed)
    return scipy.sparse.csr_array(values * (gaussian(rows, dim, seed=seed + 100) > 1))


def dense(rows):
    return rows.toarray() if scipy.sparse.issparse(rows) else np.asarray(rows)


def cosines(a, b):
    """The plain formula in float64."""

    def unit(rows):
        rows = np.atleast_2d(dense(rows).astype(np.float64))
        norms = np.linalg.norm(rows, axis=1, keepdims=True)
        return rows / np.where(norms == 0, 1, norms)

    return unit(a) @ unit(b).T


def ranking(query, rows, k=None, min_score=-np.inf, allowed=None, metric="cosine"):
    """A loop over the metric's function and a sort, as `(scores, indices)`."""
    allowed = range(len(rows)) if allowed is None else sorted(allowed)
    scored = [(getattr(cosimd, metric)(query, rows[row]), row) for row in allowed]
    sign = 1 if metric == "squared_euclidean" else -1
    hits = sorted((hit for hit in scored if hit[0] >= min_score), key=lambda hit: sign * hit[0])
    return [score for score, _ in hits[:k]], [row for _, row in hits[:k]]


def lines(hits):
    """A `ranking` for each query."""
    return [(scores.tolist(), indices.tolist()) for scores, indices in zip(*hits, strict=True)]


def _unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)
    moved = memory[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def _field(array):
    """Rows an odd number of bytes apart."""
    records = np.zeros(len(array), [("values", array.dtype, array.shape[1:]), ("tag", "u1")])
    records["values"] = array
    return records["values"]


LAYOUTS = {
    "plain": lambda array: array,
    "list": lambda array: array.tolist(),
    "objects": lambda array: array.astype(object),
    "Fortran": np.asfortranarray,
    "every other row": lambda array: np.repeat(array, 2, axis=0)[::2],
    "every other column": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "leading columns": lambda array: np.concatenate([array, array], -1)[..., : array.shape[-1]],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "swapped bytes": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": _unaligned,
    "read-only": _read_only,
    "record field": _field,
    "nothing masked": np.ma.masked_array,
}
DTYPES = ["f2", "f4", "f8", "longdouble", "i1", "u1", "i2", "i4", "i8", "u8", "bool"]


def whole_numbers(dtype, *shape, seed=0):
    """Values that every type holds exactly."""
    low = 0 if np.dtype(dtype).kind in "ub" else -9
    return np.random.default_rng(seed).integers(low, 10, shape).astype(dtype)
