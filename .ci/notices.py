#!/usr/bin/env python3
"""Prints the licences of the crates that are linked into cosimd-python or cosimd-cli.

    .ci/notices.py PACKAGE [TARGET...]      for this machine, if no target is named

It fails if the `license` of the Python package leaves out one that applies to its wheel.
"""

import json
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
HEADING = """\
cosimd's own code is under the MIT or the Apache-2.0 licence, as you choose. This program also
contains Rust's standard library, under the same terms, and the crates below, all unmodified.
The source code of each crate is in the public Cargo registry, under this name and version.
"""

Crate = dict[str, Any]


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def linked_crates(package: str, targets: list[str]) -> list[Crate]:
    options = ["--edges=normal,no-proc-macro", "--prefix=none"]
    tree = cargo("tree", "--package", package, *options, *(f"--target={t}" for t in targets))
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    crates = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    return [c for c in crates if c["source"] and (c["name"], c["version"]) in linked]


def licence_texts(crate: Crate) -> list[str]:
    """Those of the crate itself, and of any code that it bundles in a subfolder."""
    folder = Path(crate["manifest_path"]).parent
    paths = sorted([*folder.glob("*"), *folder.glob("*/*")])
    files = [path for path in paths if path.is_file() and LICENCE_FILE.match(path.name)]
    texts = [file.read_text(encoding="utf-8").strip() for file in files]
    return texts or ["The licence text is not in the crate, but in its repository."]


def check_declared(crates: list[Crate]) -> None:
    project = tomllib.loads((ROOT / "crates/python/pyproject.toml").read_text())["project"]
    declared = set(re.findall(r"[\w.-]+", project["license"]))
    for crate in crates:
        for choice in crate["license"].split(" AND "):
            if declared.isdisjoint(name.strip("()+") for name in re.split(" OR |/", choice)):
                sys.exit(f"error: pyproject.toml lacks {choice}, the licence of {crate['name']}")


def main(package: str, *targets: str) -> None:
    crates = linked_crates(package, list(targets))
    if package == "cosimd-python":
        check_declared(crates)

    print(HEADING)
    crates_by_text = defaultdict(list)
    for crate in crates:
        print(f"{crate['name']} {crate['version']}: {crate['license']}, {crate['repository']}")
        for text in licence_texts(crate):
            crates_by_text[text].append(crate["name"])
    for text, names in crates_by_text.items():
        print("", "=" * 80, ", ".join(dict.fromkeys(names)), "=" * 80, "", text, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
