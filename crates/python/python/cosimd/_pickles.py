"""What is pickled, and its version.

Version 2 added ids, metrics, metadata and column labels. Version 3 packed the ids, and took the index
out of a RowSet.
"""

import json
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _ids, _inputs, _storage

if TYPE_CHECKING:
    from ._index import Index

_VERSION = 3


def versioned(**state: Any) -> dict[str, Any]:
    return {"version": _VERSION, **state}


def check_version(state: dict[str, Any]) -> None:
    if (version := state["version"]) > _VERSION:
        raise ValueError(f"the pickle has version {version}, which needs a newer release of cosimd")


def packed(pieces: Iterable[list[Any]]) -> list[str]:
    """Lists of ids as JSON. Pickling millions of objects would keep the GIL for seconds."""
    return [json.dumps(piece, ensure_ascii=False, separators=(",", ":")) for piece in pieces]


def unpacked(pieces: list[str]) -> Iterable[Any]:
    return chain.from_iterable(map(json.loads, pieces))


def state_of_index(index: "Index") -> dict[str, Any]:
    """`index` must not change meanwhile."""
    index._index.verify()
    positions = index.positions()
    return versioned(
        kind=index._kind,
        rows=index._rows(positions),
        positions=positions,
        size=index.next_position,
        metric=index.metric,
        ids=packed(index._names(positions)) if index._has_ids else None,
        columns=index._columns,
        metadata=index.metadata,
    )


def parts_of_index(state: dict[str, Any]) -> tuple[_core.Index, list[str] | None, str]:
    """The compiled index, the labels of its columns, and its metadata."""
    check_version(state)
    metric, ids = state.get("metric", "cosine"), state.get("ids")
    rows = _storage.stored(_inputs.rows(state["rows"], "rows"), "rows", state["kind"], metric)
    layout = state["positions"].astype(np.uintp), state["size"]
    if ids is not None:
        ids = _ids.ids(ids) if state["version"] < 3 else unpacked(ids)
    index = _core.Index.copied(rows, metric, ids, layout)
    return index, state.get("columns"), state.get("metadata", "")
