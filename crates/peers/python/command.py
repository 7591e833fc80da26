"""Times the `cosimd` command against Python scripts that do the same job, process against process.

    python command.py --cosimd target/release/cosimd \\
        --words glove100.npy glove100.words.txt \\
        --search minilm.rows.npy minilm.queries.npy \\
        --pairs glosses.txt --names glosses.txt --analogies --parquet 1000000

Each comparison runs only if its data is given. Both sides get the same threads, their answers must
agree, and the time is the median of `--repeats` runs with the files in the page cache.
Needs Linux or macOS, and numpy, gensim, faiss-cpu, pyarrow, scikit-learn and sparse_dot_topn.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

K = 10
MIN_SCORE = 0.8
TOLERANCE = 1e-5
NAMES = 100_000

GENSIM = """
import sys
from gensim.models import KeyedVectors
path, word, k = sys.argv[1:]
vectors = KeyedVectors.load_word2vec_format(path, binary=path.endswith(".bin"))
for other, score in vectors.most_similar(word, topn=int(k)):
    print(word, other, score, sep="\\t")
"""

WRITE_WORD2VEC = """
import sys
import numpy
from gensim.models import KeyedVectors
table = numpy.load(sys.argv[2])
vectors = KeyedVectors(table.shape[1])
vectors.add_vectors(open(sys.argv[3], encoding="utf-8").read().split("\\n")[: len(table)], table)
vectors.save_word2vec_format(sys.argv[1], binary=sys.argv[1].endswith(".bin"))
"""

# `knn` searches the rows where they lie, which saves the copy that `IndexFlatIP.add` makes.
FAISS = """
import sys
import faiss, numpy
rows, queries = numpy.load(sys.argv[1]), numpy.load(sys.argv[2])
faiss.normalize_L2(rows)
faiss.normalize_L2(queries)
scores, found = faiss.knn(queries, rows, int(sys.argv[3]), faiss.METRIC_INNER_PRODUCT)
for query, hits in enumerate(zip(found.tolist(), scores.tolist())):
    print("\\n".join(f"{query}\\t{row}\\t{score}" for row, score in zip(*hits)))
"""

# On ASCII text the pattern finds the words of Unicode's rules, which cosimd follows.
# sparse_dot_topn needs a cap on each row's hits. The comparison of answers shows if it is too low.
SPARSE_DOT_TOPN = r"""
import sys
import numpy, scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn
pattern = r"(?=_*[^\W_])\w+(?:(?:(?<=[a-z])[.':](?=[a-z])|(?<=\d)[.,;'](?=\d))\w+)*"
lines = open(sys.argv[1], encoding="utf-8").read().splitlines()
rows = TfidfVectorizer(token_pattern=pattern, dtype=numpy.float32).fit_transform(lines)
threshold, threads = float(sys.argv[2]), int(sys.argv[3])
scores = sp_matmul_topn(rows, rows.T.tocsr(), 200, threshold=threshold, n_threads=threads)
pairs = scipy.sparse.triu(scores, 1)
print("\n".join(f"{a}\t{b}\t{score}" for a, b, score in zip(pairs.row, pairs.col, pairs.data)))
"""

# Counting both sets together lets a query's unknown n-grams count in its length, as in cosimd.
TRIGRAMS = r"""
import sys
import numpy
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sparse_dot_topn import sp_matmul_topn
rows, queries = (open(path, encoding="utf-8").read().splitlines() for path in sys.argv[1:3])
counter = CountVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=numpy.float32)
counts = counter.fit_transform(rows + queries)
weights = TfidfTransformer().fit(counts[: len(rows)]).transform(counts)
rows, queries = weights[: len(rows)], weights[len(rows) :]
best = sp_matmul_topn(queries, rows.T.tocsr(), int(sys.argv[3]), n_threads=int(sys.argv[4])).tocoo()
print("\n".join(f"{a}\t{b}\t{score}" for a, b, score in zip(best.row, best.col, best.data)))
"""

ANALOGIES = """
import sys
from gensim.models import KeyedVectors
vectors = KeyedVectors.load_word2vec_format(sys.argv[1], binary=True)
for section in vectors.evaluate_word_analogies(sys.argv[2])[1]:
    name, correct = section["section"].replace("Total accuracy", "total"), len(section["correct"])
    print(name, "", correct, correct + len(section["incorrect"]), "", sep="\t")
"""

WRITE_PARQUET = """
import sys
import numpy, pyarrow, pyarrow.parquet
rows, dim = int(sys.argv[2]), 384
values = numpy.random.default_rng(0).standard_normal(rows * dim, dtype=numpy.float32)
values[-dim:] += values[:dim]  # The last row is the nearest to the first.
lists = pyarrow.ListArray.from_arrays(numpy.arange(0, (rows + 1) * dim, dim, dtype="int32"), values)
pyarrow.parquet.write_table(pyarrow.table({"embedding": lists}), sys.argv[1])
"""

# It only reads the file, and then scores the last row against the first to show that it has.
PYARROW = """
import sys
import numpy, pyarrow, pyarrow.parquet
pyarrow.set_cpu_count(int(sys.argv[2]))
column = pyarrow.parquet.read_table(sys.argv[1])["embedding"]
a, b = (numpy.array(column[row].as_py()) for row in (0, len(column) - 1))
print(0, len(column) - 1, a @ b / numpy.sqrt((a @ a) * (b @ b)), sep="\t")
"""


@dataclass
class Run:
    seconds: float
    megabytes: float
    lines: list[list[str]]

    def hits(self) -> dict[tuple[str, str], float]:
        return {(query, match): float(score) for query, match, score in self.lines}


def run(command: list[str], threads: int) -> Run:
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, env=os.environ | limits)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"{command[0]} failed")
        output.seek(0)
        lines = [line.split("\t") for line in output if line.strip()]
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Run(seconds, megabytes, lines)


def check_hits(ours: Run, theirs: Run, threshold: float | None = None) -> None:
    """Scores must agree. A hit that only one side has must be on the edge of being left out."""
    mine, peer = ours.hits(), theirs.hits()
    if not mine or (threshold is None and len(mine) != len(peer)):
        sys.exit(f"cosimd has {len(mine)} hits, and the peer {len(peer)}")
    for one, other in (mine, peer), (peer, mine):
        edges: dict[str, float] = {}
        for (query, _), score in other.items():
            edges[query] = min(score, edges.get(query, score))
        for hit, score in one.items():
            expected = other.get(hit, edges[hit[0]] if threshold is None else threshold)
            if abs(score - expected) > TOLERANCE:
                sys.exit(f"the answers differ at {hit}: {score} and {expected}")


def check_sections(ours: Run, theirs: Run) -> None:
    mine, peer = ([[line[0], *line[2:4]] for line in each.lines] for each in (ours, theirs))
    if mine[1:] != peer:
        sys.exit(f"the counts differ: {mine} and {peer}")


def compare(
    options: argparse.Namespace,
    title: str,
    ours: list[str],
    script: list[str],
    check: Callable[[Run, Run], None] = check_hits,
) -> None:
    commands = [
        [options.cosimd, "--threads", str(options.threads), *ours],
        [sys.executable, "-c", *script],
    ]
    run(commands[0], options.threads)  # Brings the files into the page cache.
    rounds = [[run(each, options.threads) for each in commands] for _ in range(options.repeats)]
    by_time = (sorted(runs, key=lambda each: each.seconds) for runs in zip(*rounds, strict=True))
    mine, peer = (runs[len(runs) // 2] for runs in by_time)
    check(mine, peer)
    print(
        f"{title}: cosimd {mine.seconds:.3f} s and {mine.megabytes:.0f} MB, "
        f"the peer {peer.seconds:.3f} s and {peer.megabytes:.0f} MB: "
        f"{peer.seconds / mine.seconds:.1f} times as fast, {len(peer.lines)} lines agree",
        flush=True,
    )


def write_once(path: Path, script: str, *arguments: str) -> str:
    """Has `script` write the file, which is its first argument, unless that exists."""
    if not path.exists():
        draft = path.with_name(f"draft.{path.name}")
        subprocess.run([sys.executable, "-c", script, str(draft), *arguments], check=True)
        draft.rename(path)
    return str(path)


def write_names(text: Path) -> list[str]:
    """Makes up company names from a text's words, and a misspelling of each."""
    chance = random.Random(0)
    words = sorted(set(re.findall(r"\b[a-z]{4,12}\b", text.read_text(encoding="utf-8"))))
    kinds = ["Inc", "LLC", "Ltd", "GmbH", "Group", "Holdings", "Corporation", "Partners", "Co"]
    names = [
        " ".join([*chance.sample(words, chance.randint(1, 3)), chance.choice(kinds)]).title()
        for _ in range(NAMES)
    ]

    def misspell(name: str) -> str:
        for _ in range(2):
            at = chance.randrange(len(name))
            name = name[:at] + chance.choice(["", "e", "s", name[at] * 2]) + name[at + 1 :]
        return name

    paths = [text.with_suffix(".names.txt"), text.with_suffix(".misspelt.txt")]
    for path, lines in zip(paths, (names, map(misspell, names)), strict=True):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return [str(path) for path in paths]


def gensim_questions() -> str:
    package = find_spec("gensim")
    if package is None or package.origin is None:
        sys.exit("gensim is not installed")
    return str(Path(package.origin).parent / "test" / "test_data" / "questions-words.txt")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cosimd", default="cosimd", help="the command to time")
    parser.add_argument(
        "--words",
        nargs=2,
        metavar=("NPY", "WORDS"),
        help="word vectors, which are saved beside NPY in word2vec's formats on first use",
    )
    parser.add_argument("--word", default="king", help="the word whose neighbours to find")
    parser.add_argument("--search", nargs=2, metavar=("ROWS", "QUERIES"), help="f32 .npy files")
    parser.add_argument("--pairs", metavar="TEXT", help="ASCII text, one document a line")
    parser.add_argument("--names", metavar="TEXT", help="text, beside which names are made up")
    parser.add_argument("--matches", type=int, default=1, help="the hits for each name")
    parser.add_argument("--analogies", action="store_true", help="score --words on analogies")
    parser.add_argument("--parquet", metavar="ROWS", help="load a Parquet file, written here")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    if options.words:
        for kind, suffix in ("text", ".word2vec.txt"), ("binary", ".word2vec.bin"):
            path = Path(options.words[0]).with_suffix(suffix)
            vectors = write_once(path, WRITE_WORD2VEC, *options.words)
            ours = ["neighbors", vectors, options.word, "-k", str(K)]
            script = [GENSIM, vectors, options.word, str(K)]
            compare(options, f"neighbors, word2vec {kind}, against gensim", ours, script)
        if options.analogies:
            files = [vectors, gensim_questions()]
            title = "eval of analogies, against gensim"
            compare(options, title, ["eval", *files], [ANALOGIES, *files], check_sections)
    if options.search:
        ours = ["search", *options.search, "-k", str(K)]
        compare(options, "search, against FAISS", ours, [FAISS, *options.search, str(K)])
    if options.pairs:
        ours = ["pairs", "--text", options.pairs, "--min-score", str(MIN_SCORE)]
        script = [SPARSE_DOT_TOPN, options.pairs, str(MIN_SCORE), str(options.threads)]
        check = partial(check_hits, threshold=MIN_SCORE)
        compare(options, "pairs --text, against sparse_dot_topn", ours, script, check)
    if options.names:
        files = write_names(Path(options.names))
        ours = ["search", *files, "--ngrams", "3", "-k", str(options.matches)]
        script = [TRIGRAMS, *files, str(options.matches), str(options.threads)]
        compare(options, "search --ngrams 3, against sparse_dot_topn", ours, script)
    if options.parquet:
        table = write_once(Path(f"{options.parquet}.parquet"), WRITE_PARQUET, options.parquet)
        ours = ["neighbors", table, "0", "-k", "1"]
        script = [PYARROW, table, str(options.threads)]
        compare(options, "loading Parquet, against pyarrow", ours, script)


if __name__ == "__main__":
    main()
