//! `cosimd sample`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::write::Sink;

const FILES: [(&str, &[u8]); 5] = [
    ("words.txt", include_bytes!("../../sample/words.txt")),
    ("ratings.tsv", include_bytes!("../../sample/ratings.tsv")),
    ("notes.txt", include_bytes!("../../sample/notes.txt")),
    ("questions.txt", include_bytes!("../../sample/questions.txt")),
    ("counts.csv", include_bytes!("../../sample/counts.csv")),
];

#[derive(Args)]
pub struct Arguments {
    /// The folder to write them to
    #[arg(default_value = "cosimd-sample")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments) -> Result<()> {
    let files = FILES.map(|(name, bytes)| (folder.join(name), bytes));
    for (path, bytes) in &files {
        let is_free = !path.exists() || fs::read(path).is_ok_and(|existing| existing == *bytes);
        ensure!(is_free, "{} exists and is not the sample; name another folder", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for (path, bytes) in &files {
        Sink::create(path, &[])?.finish(bytes)?;
    }
    Ok(files.iter().try_for_each(|(path, _)| writeln!(io::stdout(), "{}", path.display()))?)
}
