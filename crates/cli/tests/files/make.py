"""Writes the small test files in this folder, each with the library that people would use.

Needs numpy, pandas, pyarrow, polars and datasets. Unless its name says otherwise, a file holds
ROWS, labelled with LABELS. bench-0.1.0.json is a report of that release's `cosimd bench`.
"""

import pickle
import shutil
import tempfile
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
ROWS = np.array([[1.5, 2, -3], [4, 0.5, 6], [-7, 8, 0.25]], dtype=np.float32)
LABELS = ["a", "b", "c"]
TEXTS = ["red fox", "blue whale", "a red fox"]
COLUMNS = {"id": LABELS, "text": TEXTS, "embedding": ROWS.tolist()}


def with_pandas() -> None:
    frame = pd.DataFrame({"sku": [7, 8, 9], "id": LABELS, "text": TEXTS, "embedding": list(ROWS)})
    frame.to_parquet(HERE / "pandas.parquet")
    frame.to_feather(HERE / "pandas.feather")
    frame.to_json(HERE / "pandas.json", orient="records", indent=1)
    frame.iloc[:0].to_parquet(HERE / "pandas-empty.parquet")
    pd.DataFrame(ROWS, index=LABELS).to_parquet(HERE / "pandas-wide.parquet", compression="gzip")
    years = pd.DataFrame(ROWS, columns=["x", "y", "z"]).assign(year=[1999, 2004, 2001], id=LABELS)
    years.to_parquet(HERE / "pandas-year.parquet")


def with_polars() -> None:
    frame = pl.DataFrame(COLUMNS)
    frame.write_parquet(HERE / "polars.parquet")
    fixed = frame.cast({"embedding": pl.Array(pl.Float32, 3), "id": pl.Categorical})
    fixed.write_parquet(HERE / "polars-array.parquet", row_group_size=2, compression="lz4")
    fixed.write_ipc(HERE / "polars.arrow", compression="zstd")


def with_datasets() -> None:
    data = datasets.Dataset.from_dict(COLUMNS | {"input_ids": [[5, 9], [1], [2, 3]]})
    data.to_parquet(HERE / "datasets.parquet")
    halves = data.cast_column("embedding", datasets.List(datasets.Value("float16")))
    with tempfile.TemporaryDirectory() as folder:
        halves.save_to_disk(folder, num_shards=2)
        shutil.copytree(folder, HERE / "datasets", dirs_exist_ok=True)


def with_pyarrow() -> None:
    faults = {
        "id": LABELS,
        "null_row": [[1.0, 2.0], [3.0, 4.0], None],
        "null_value": [[1.0, 2.0], [3.0, None], [5.0, 6.0]],
        "ragged": [[1.0, 2.0], [3.0, 4.0], [5.0]],
        "scaled": (ROWS * np.array([[1e-60], [1], [1e60]])).tolist(),
        "printed": [str(row) for row in ROWS.tolist()],
    }
    pq.write_table(pa.table(faults), HERE / "pyarrow-faults.parquet", row_group_size=2)
    nested = {
        "id": LABELS,
        "output": [{"values": [1.0, 2.0]}] * 3,
        "title_emb": [bytes(8)] * 3,
        **dict(zip("xyz", ROWS.T, strict=True)),
    }
    pq.write_table(pa.table(nested), HERE / "pyarrow-nested.parquet")


def with_other_ids() -> None:
    """Ids that are neither strings nor integers, beside a column that could pass for the labels."""
    ids = {
        "uuid": pa.array([uuid.UUID(int=n << 120 | 10).bytes for n in (1, 2, 3)], pa.uuid()),
        "bytes": [b"a", b"\xff\x00", b"c"],
        "date": [date(2024, 2, day) for day in (1, 2, 3)],
        "time": [datetime(2024, 2, 1, hour, tzinfo=UTC) for hour in (1, 2, 3)],
        "decimal": [Decimal(7), Decimal(8), Decimal(9)],
        "float": [7.0, 8.0, 9.5],
        "struct": [{"part": 1}] * 3,
    }
    (HERE / "ids").mkdir(exist_ok=True)
    for name, column in ids.items():
        pq.write_table(pa.table(COLUMNS | {"id": column}), HERE / "ids" / f"{name}.parquet")
    wide = {"name": TEXTS, **dict(zip("xyz", ROWS.T, strict=True))}
    pq.write_table(pa.table({"id": ids["uuid"]} | wide), HERE / "ids" / "uuid-wide.parquet")
    # The zeros leave the cosines as they are, and put the values far apart.
    spread = np.zeros((3, 36), np.float32)
    spread[:, ::17] = ROWS
    table = pa.table({f"e{at}": column for at, column in enumerate(spread.T)} | {"id": LABELS})
    pq.write_table(
        table, HERE / "pyarrow-wide.parquet", 2, store_schema=False, write_statistics=False
    )


def with_numpy() -> None:
    np.savez(HERE / "numpy.npz", ids=LABELS, numbers=[-7, 8, 9], embeddings=ROWS, twice=2 * ROWS)
    np.savez_compressed(HERE / "numpy-compressed.npz", ROWS)
    (HERE / "python.pickle").write_bytes(pickle.dumps(ROWS.tolist()))


if __name__ == "__main__":
    for write in with_pandas, with_polars, with_datasets, with_pyarrow, with_other_ids, with_numpy:
        write()
