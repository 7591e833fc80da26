"""The labels of data frames and series.

Values are matched by position. Where both sides carry labels that disagree, that would compare
unlike things, so it is refused.
"""

import array
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

Labels: TypeAlias = Any
"""A pandas index or a list, or `None` for values that have no labels."""

_OBJECT = np.dtype(object)
_BUFFERS = str, bytes, bytearray, memoryview, array.array


def is_sequence(value: object) -> bool:
    """Whether `value` holds Python objects, each of which may have labels or a mask of its own."""
    return isinstance(value, Sequence) and not isinstance(value, _BUFFERS)


def of_columns(value: Any, ndim: int) -> Labels:
    """The labels along the last axis of `value`, which makes an array of `ndim` dimensions."""
    if type(value) is np.ndarray and value.dtype != _OBJECT:
        return None
    # Look at the class, since pandas also gives a series or frame its labels as attributes.
    kind = type(value)
    if hasattr(kind, "columns"):
        return value.column_names if hasattr(kind, "column_names") else value.columns
    if hasattr(kind, "coords") and hasattr(kind, "dims"):  # xarray
        return value.indexes.get(value.dims[-1])
    if ndim == 1:
        return of_rows(value)
    if is_sequence(value) or getattr(value, "dtype", None) is _OBJECT:
        return next((labels for _, labels in _of_each(value)), None)
    return None


def of_rows(value: Any) -> Labels:
    """The index of a pandas series or data frame."""
    return value.index if hasattr(type(value), "iloc") else None


def _of_each(rows: Iterable[Any]) -> Iterable[tuple[int, Labels]]:
    """The number and labels of each row that has labels."""
    for number, row in enumerate(rows):
        if type(row) not in (list, np.ndarray) and (labels := of_columns(row, 1)) is not None:
            yield number, labels


def check_rows(rows: Iterable[Any], name: str) -> None:
    """Refuses separate rows whose labels disagree."""
    labelled = list(_of_each(rows))
    for number, labels in labelled[1:]:
        check(labels, labelled[0][1], f"row {number} of {name}", f"row {labelled[0][0]}")


def check_columns(a: Any, b: Any, ndim: int, name: str, other: str) -> None:
    """Refuses two sets of rows, or two vectors, whose labels disagree."""
    if (labels := of_columns(a, ndim)) is not None:
        check(labels, of_columns(b, ndim), name, other)


def as_text(labels: Labels) -> list[str] | None:
    """The form in which labels are stored and compared, since a CSV file turns 7 into "7"."""
    return None if labels is None else [str(label) for label in list(labels)]


def check(labels: Labels, expected: Labels, name: str, other: str) -> None:
    """Refuses labels that disagree. Labels that only count from 0 stand for positions."""
    if labels is None or expected is None or len(labels) != len(expected):
        return
    if hasattr(labels, "equals") and labels.equals(expected):
        return
    ours, theirs = as_text(labels) or [], as_text(expected) or []
    if ours == theirs:
        return
    if sorted(ours) == sorted(theirs):
        cause = f"{name} has the labels of {other} in another order"
    elif _stand_for(ours, theirs) or _stand_for(theirs, ours):
        return
    else:
        cause = f"{name} and {other} have different labels"
    at = next(at for at, label in enumerate(ours) if label != theirs[at])
    raise ValueError(
        f"{cause}: at position {at}, {name} has {ours[at]!r} and {other} has {theirs[at]!r}. "
        "Put them in the same order, as with .reindex(), or pass .to_numpy() to match by position"
    )


def _stand_for(labels: list[str], others: list[str]) -> bool:
    """Whether `labels` are the ones that pandas or polars make up, and so can stand for `others`.

    Against numbers with gaps, such as those of counted values, they may be such values themselves.
    """
    if any(label.removeprefix("column_") != str(at) for at, label in enumerate(labels)):
        return False
    if not all(label.isdecimal() for label in others):
        return True
    return all(int(label) == at for at, label in enumerate(others, int(others[0])))
