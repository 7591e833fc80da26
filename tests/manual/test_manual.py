"""Runs the manual's snippets, and compares what they print with what the pages show.

    pip install './crates/python[test]' -r tests/manual/requirements.txt
    cargo build && PATH=$PWD/target/debug:$PATH pytest tests/manual

A `rust` or `python` block is a whole program, and a `text` block right after it is its output. A
`console` block has commands after `$ `, each with its output. The snippets of one page run in order
in one folder, so that they can pass files to each other.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("crates/*/README.md")]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).absolute()

BLOCK = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```\n(?:\n```text\n((?s:.*?))^```\n)?", re.MULTILINE)
OTHER_BLOCK = re.compile(r"```|~~~|\n\n(    |\t)")
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# An `sh` block is not run, so it may only install, test or measure.
NOT_RUN = re.compile(
    r"cargo (add|install|test|bench|run --release)|pip install|cosimd bench|crates/peers/run"
)

MANIFEST = f"""
[package]
name = "manual"
edition = "2024"

[dependencies]
cosimd = {{ path = '{ROOT}', features = ["files"] }}
hnsw_rs = "0.3"

[workspace]
"""


class Snippet(NamedTuple):
    name: str
    language: str
    code: str
    output: str


def name_of(page: Path) -> str:
    return re.sub(r"\W", "_", str(page.relative_to(ROOT).with_suffix("")).lower())


def snippets(page: Path) -> Iterator[Snippet]:
    text = page.read_text("utf-8")
    assert not OTHER_BLOCK.search(BLOCK.sub("", text)), f"{page.name} has code without ``` fences"
    for block in BLOCK.finditer(text):
        language, code, output = block.groups("")
        line = text.count("\n", 0, block.start()) + 1
        name = f"{name_of(page)}_line_{line}"
        if language in ("rust", "python"):
            yield Snippet(name, language, code, output)
        elif language == "console":
            assert code.startswith("$ "), f"{name} does not start with a command"
            yield from (Snippet(name, language, *command) for command in COMMAND.findall(code))
        elif language == "sh":
            assert all(map(NOT_RUN.match, code.splitlines())), f"{name} must be a console block"
        else:
            assert language in ("text", "toml"), f"nothing runs the {language!r} block {name}"


@pytest.fixture(scope="session")
def build(tmp_path_factory: pytest.TempPathFactory) -> Iterator[subprocess.Popen]:
    """Starts to build one program of all Rust snippets, which runs the one its argument names."""
    crate = tmp_path_factory.mktemp("manual")
    (crate / "src").mkdir()
    (crate / "Cargo.toml").write_text(MANIFEST, "utf-8")
    shutil.copy(ROOT / "Cargo.lock", crate)
    modules = arms = ""
    for name, language, code, _ in (snippet for page in PAGES for snippet in snippets(page)):
        if language == "rust":
            (crate / f"src/{name}.rs").write_text(code.replace("fn main", "pub fn main"), "utf-8")
            modules += f"mod {name};\n"
            arms += f'Some("{name}") => {name}::main().report(),\n'
    (crate / "src/main.rs").write_text(f"""#![deny(warnings)]
        use std::process::{{ExitCode, Termination}};
        {modules}
        fn main() -> ExitCode {{
            match std::env::args().nth(1).as_deref() {{ {arms} _ => ExitCode::FAILURE }}
        }}""")
    with subprocess.Popen(["cargo", "build", "-q", "--target-dir", TARGET], cwd=crate) as cargo:
        yield cargo


def run(snippet: Snippet, folder: Path, build: subprocess.Popen) -> str:
    script = folder / f"{snippet.name}.py"
    if snippet.language == "python":
        script.write_text(snippet.code, "utf-8")
    elif snippet.language == "rust":
        assert build.wait() == 0, "the Rust snippets do not compile"
    command = {
        "rust": [TARGET / "debug/manual", snippet.name],
        "python": [sys.executable, script],
        # The pages show what a terminal does. A dumb one gets no progress bars.
        "console": ["env", "TERM=dumb", "script", "-qec", snippet.code, os.devnull],
    }[snippet.language]
    result = subprocess.run(
        command, cwd=folder, input="", capture_output=True, encoding="utf-8", check=False
    )
    assert result.returncode == 0, f"{snippet.name} failed: {result.stdout}{result.stderr}"
    return re.sub(r" +\n", "\n", result.stdout)


def has_rust(page: Path) -> bool:
    return "```rust" in page.read_text("utf-8")


# The pages without Rust run first, while it compiles.
@pytest.mark.parametrize("page", sorted(PAGES, key=has_rust), ids=name_of)
def test_snippets_print_what_is_shown(page: Path, tmp_path: Path, build: subprocess.Popen) -> None:
    for snippet in snippets(page):
        assert run(snippet, tmp_path, build) == snippet.output, snippet.name


def test_links_lead_somewhere() -> None:
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        prose = BLOCK.sub("", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / (path or page.name)
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
