"""The version of what is pickled. Version 2 added ids, metrics, metadata and column labels."""

from typing import Any

_VERSION = 2


def versioned(**state: Any) -> dict[str, Any]:
    return {"version": _VERSION, **state}


def check_version(state: dict[str, Any]) -> None:
    if (version := state["version"]) > _VERSION:
        raise ValueError(f"the pickle has version {version}, which needs a newer release of cosimd")
