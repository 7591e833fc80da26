//! Formats that people bring and cosimd does not read, each with the way to convert it.

use anyhow::{Result, bail};

const PICKLE: &str = "a Python pickle, which only Python can read; load it there, and save the vectors with numpy.save, DataFrame.to_parquet or gensim's save_word2vec_format";
const PYTORCH: &str =
    "a PyTorch checkpoint; load it with torch.load, and save it with safetensors.torch.save_file";
const SPREADSHEET: &str = "an Excel or OpenDocument spreadsheet (xlsx, xls or ods); save it as CSV";

/// How each format starts.
const MAGIC: [(&[u8], &str); 17] = [
    (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", PYTORCH),
    (b"\x80\x02", PICKLE),
    (b"\x80\x03", PICKLE),
    (b"\x80\x04", PICKLE),
    (b"\x80\x05", PICKLE),
    (
        b"\x89HDF",
        "an HDF5 file; convert it with numpy.save(\"vectors.npy\", h5py.File(path)[name])",
    ),
    (
        b"\xba\x16\x4f\x2f",
        "a fastText model; use its .vec file, or convert it with gensim's load_facebook_vectors and save_word2vec_format",
    ),
    (b"\xd0\xcf\x11\xe0", SPREADSHEET),
    (b"SQLite format 3\0", "an SQLite database; export a table with `sqlite3 -csv -header`"),
    (b"MATLAB ", "a MATLAB file; convert it with scipy.io.loadmat and numpy.save"),
    (b"GGUF", "a GGUF model; use the model's safetensors file"),
    (b"IxF", "a FAISS index; convert it with faiss.read_index, reconstruct_n and numpy.save"),
    (b"FEA1", "Feather version 1; save it again with pyarrow.feather.write_feather"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it with `zstd -d`"),
    (b"BZh", "compressed with bzip2; unpack it with `bzip2 -d`"),
    (b"\xfd7zXZ\0", "compressed with xz; unpack it with `xz -d`"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it"),
];

/// Refuses a binary file that starts like one of these formats.
pub fn refuse_by_content(head: &[u8]) -> Result<()> {
    if let Some((_, advice)) = MAGIC.iter().find(|(magic, _)| head.starts_with(magic)) {
        bail!("this is {advice}");
    }
    if head.get(257..262) == Some(b"ustar") {
        bail!("this is a tar archive; unpack it");
    }
    Ok(())
}

/// Refuses the formats that have no mark of their own.
pub fn refuse_by_extension(extension: &str) -> Result<()> {
    match extension {
        "pkl" | "pickle" | "joblib" => bail!("this is {PICKLE}"),
        "ivecs" | "bvecs" | "fbin" => {
            bail!("this is a .{extension} file; convert it with numpy.fromfile and numpy.save")
        }
        _ => Ok(()),
    }
}

/// Refuses a zip archive, by the names of its members, unless it is an `.npz` file of dense arrays.
pub fn refuse_archive(members: &[String]) -> Result<()> {
    let has = |end: &str| members.iter().any(|member| member.ends_with(end));
    if has("data.pkl") {
        bail!("this is {PYTORCH}");
    } else if has("workbook.xml") || has("workbook.bin") || has("content.xml") {
        bail!("this is {SPREADSHEET}");
    } else if has("format.npy") && has("shape.npy") && has("data.npy") {
        bail!("this is a SciPy sparse matrix; save its `toarray()` with numpy.save");
    } else if !has(".npy") {
        bail!("this is a zip archive with no .npy files; unpack it");
    }
    Ok(())
}
