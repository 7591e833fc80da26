"""The ids and positions that users pass.

Python's and NumPy's own loops keep the GIL and miss Ctrl-C, so long collections go in pieces.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._containers import is_raw, to_array, unstacked
from ._inputs import is_sparse

Id: TypeAlias = int | str
"""A row's id, or in an index without ids, its position."""

PIECE = 1 << 14
"""The number of items that are converted in a few milliseconds."""


def take_turns() -> None:
    """On entering any function, the interpreter runs signal handlers and lets other threads in."""


def is_collection(value: Any) -> bool:
    return np.iterable(value) and not (isinstance(value, str) or is_raw(value) or is_sparse(value))


def ids(value: Any) -> Iterable[Any]:
    """One id, or any collection of them. The compiled module checks their types."""
    if type(value) is list:
        return value
    if hasattr(value, "__array__"):
        return chain.from_iterable(_lists(value))
    return [value] if isinstance(value, str) or is_raw(value) or not np.iterable(value) else value


def _lists(column: Any) -> Iterator[list[Any]]:
    is_long = hasattr(column, "__len__") and getattr(column, "ndim", 1) == 1 and len(column) > PIECE
    if not is_long or isinstance(column, str):
        array = np.atleast_1d(unstacked(column, "ids"))
        yield list(array) if array.dtype.kind in "mM" else array.tolist()
        return
    for first in range(0, len(column), PIECE):
        try:
            yield from _lists(getattr(column, "iloc", column)[first : first + PIECE])
        except ValueError as error:
            raise ValueError(f"counting from id {first}, {error}") from None


def positions(
    value: Any, name: str, for_ids: str = "ids need an index that has them"
) -> NDArray[np.uintp]:
    """One position, or any collection of them. `for_ids` is the advice if they are strings."""
    if isinstance(value, range):
        value = np.arange(value.start, value.stop, value.step)
    if hasattr(value, "__array__") or is_raw(value) or not np.iterable(value):
        return _positions(value, name, for_ids)
    items = iter(value)
    pieces = [_positions(list(islice(items, PIECE)), name, for_ids)]
    while len(pieces[-1]) == PIECE:
        pieces.append(_positions(list(islice(items, PIECE)), name, for_ids))
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _positions(value: Any, name: str, for_ids: str) -> NDArray[np.uintp]:
    array = np.atleast_1d(to_array(value, name))
    if array.size and array.dtype.kind not in "iu":
        advice = "; numpy.flatnonzero gives those of a mask" if array.dtype == bool else ""
        if array.dtype.kind in "SUT" or isinstance(array.flat[0], str):
            advice = f"; {for_ids}"
        raise TypeError(f"{name} must hold integer positions, not {array.dtype}{advice}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but has shape {array.shape}")
    if array.size and array.min() < 0:
        raise ValueError(f"{name} holds {array.min()}, but positions are not negative")
    return array.astype(np.uintp)
