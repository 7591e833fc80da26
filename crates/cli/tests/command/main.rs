//! The command as its users run it, in one test program so that it links once.

mod bench;
mod columns;
mod commands;
mod dedup;
mod folders;
mod formats;
mod limits;
mod metrics;
mod output;
mod parquet;
mod records;
mod tables;
mod text;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const ROWS: [[f32; 3]; 3] = [[1.5, 2.0, -3.0], [4.0, 0.5, 6.0], [-7.0, 8.0, 0.25]];
const WORDS: [&str; 3] = ["a", "b", "c"];
const NUMBERS: [&str; 3] = ["#0", "#1", "#2"];

/// A folder to run in.
struct Folder(TempDir);

/// A query, its match and their score. Row numbers have `#` before them.
type Hit = (String, String, f64);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self::new().and(name, bytes)
    }

    /// A folder with a copy of the files that other programs wrote.
    fn with_files() -> Self {
        let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
        let paths =
            walkdir::WalkDir::new(&files).into_iter().map(|entry| entry.unwrap().into_path());
        paths.filter(|path| path.is_file()).fold(Self::new(), |folder, path| {
            folder
                .and(path.strip_prefix(&files).unwrap().to_str().unwrap(), fs::read(&path).unwrap())
        })
    }

    fn and(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Arguments are split at spaces, and `~` stands for a space within one.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cosimd"));
        command.args(arguments.split_whitespace().map(|argument| argument.replace('~', " ")));
        command
            .current_dir(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &str, input: &[u8]) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap()
    }

    /// Standard output and standard error of a run that succeeds.
    #[track_caller]
    fn succeed(&self, arguments: &str) -> (String, String) {
        let output = self.run(arguments, b"");
        let [printed, notices] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{arguments}: {notices}");
        (printed, notices)
    }

    #[track_caller]
    fn fail(&self, arguments: &str, parts: &[&str]) {
        let output = self.run(arguments, b"");
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            matches!(output.status.code(), Some(1 | 2)),
            "{arguments} should fail with {parts:?}: {message}"
        );
        assert!(
            parts.iter().all(|part| message.contains(part)),
            "{parts:?} should be in: {message}"
        );
    }

    #[track_caller]
    fn hits(&self, arguments: &str) -> Vec<Hit> {
        let name = |value: &Value| value.as_str().map_or_else(|| format!("#{value}"), String::from);
        let hit = |line| {
            let record: Value = serde_json::from_str(line).unwrap();
            (name(&record["query"]), name(&record["match"]), record["score"].as_f64().unwrap())
        };
        self.succeed(&format!("{arguments} --json")).0.lines().map(hit).collect()
    }

    #[track_caller]
    fn expect(&self, arguments: &str, expected: &[(&str, &str, f64)]) {
        let hits = self.hits(arguments);
        let agree = |(hit, wanted): (&Hit, &(&str, &str, f64))| {
            (&*hit.0, &*hit.1) == (wanted.0, wanted.1) && (hit.2 - wanted.2).abs() < 2e-6
        };
        assert!(
            hits.len() == expected.len() && hits.iter().zip(expected).all(agree),
            "{arguments}: {hits:?}, not {expected:?}"
        );
    }

    /// Checks that the input, which is a file and options, holds `ROWS` under these names.
    #[track_caller]
    fn expect_rows(&self, input: &str, [a, b, c]: [&str; 3]) {
        let score = |first: usize, second: usize| cosine(&ROWS[first], &ROWS[second]);
        let expected = [(a, c, score(0, 2)), (a, b, score(0, 1)), (b, c, score(1, 2))];
        self.expect(&format!("pairs {input} --min-score -1"), &expected);
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
    };
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn random_rows(rows: usize, dim: usize, seed: u64) -> Vec<Vec<f32>> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..rows).map(|_| (0..dim).map(|_| random.f32() - 0.5).collect()).collect()
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!(
        "{:117}\n",
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}")
    );
    [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), data].concat()
}

fn npy_of(rows: &[Vec<f32>]) -> Vec<u8> {
    npy("<f4", false, &format!("{}, {}", rows.len(), rows[0].len()), &floats(&rows.concat()))
}
