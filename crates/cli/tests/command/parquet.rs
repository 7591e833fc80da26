//! Parquet files that are large enough for threads to share their row groups.

use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float32Array, Float64Array, Int32Array, ListArray, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use crate::{Folder, npy_of, random_rows};

/// Neither a whole number of bands of columns, nor a divisor of a page's length.
const DIM: usize = 37;
const ROWS: usize = 30_011;

fn file(columns: Vec<(String, ArrayRef)>, group_rows: usize) -> Vec<u8> {
    let records = RecordBatch::try_from_iter(columns).unwrap();
    // A column starts with a dictionary, and goes on without one.
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_dictionary_page_size_limit(10_000)
        .set_data_page_size_limit(10_000);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), records.schema(), Some(properties.build())).unwrap();
    writer.write(&records).unwrap();
    writer.into_inner().unwrap()
}

fn lists(rows: &[Vec<f32>], scale: impl Fn(usize) -> f64) -> Vec<(String, ArrayRef)> {
    let list = |(row, values): (usize, &Vec<f32>)| {
        Some(Vec::from_iter(values.iter().map(|&value| Some(f64::from(value) * scale(row)))))
    };
    let lists =
        ListArray::from_iter_primitive::<Float64Type, _, _>(rows.iter().enumerate().map(list));
    vec![("embedding".into(), Arc::new(lists))]
}

fn dimensions(rows: &[Vec<f32>]) -> Vec<(String, ArrayRef)> {
    let column = |at: usize| -> ArrayRef {
        let values = rows.iter().map(|row| row[at]);
        match at % 3 {
            0 => Arc::new(Float32Array::from_iter_values(values)),
            1 => Arc::new(Float64Array::from_iter_values(values.map(f64::from))),
            _ => Arc::new(Int32Array::from_iter_values(values.map(|value| value as i32))),
        }
    };
    (0..DIM).map(|at| (format!("e{at}"), column(at))).collect()
}

fn whole_numbers() -> Vec<Vec<f32>> {
    let mut rows = random_rows(ROWS, DIM, 1);
    rows.iter_mut().flatten().for_each(|value| *value = (*value * 1e5).round());
    rows
}

#[test]
fn every_row_is_read_on_any_number_of_threads() {
    let rows = whole_numbers();
    let folder = Folder::with("rows", npy_of(&rows))
        .and("query", npy_of(&random_rows(1, DIM, 2)))
        .and("lists", file(lists(&rows, |_| 1.0), ROWS))
        .and("dimensions", file(dimensions(&rows), ROWS - 7))
        .and(
            "tiny",
            file(lists(&rows, |row| if row == 20_000 { 0.5f64.powi(200) } else { 1.0 }), ROWS),
        );
    let expected = folder.succeed("matrix query rows").0;
    for (input, threads) in
        [("lists", 1), ("lists", 3), ("dimensions", 1), ("dimensions", 5), ("tiny", 3)]
    {
        let found = folder.succeed(&format!("matrix query {input} --threads {threads}")).0;
        assert!(found == expected, "{input} on {threads} threads");
    }
}

#[test]
fn a_late_fault_is_reported_with_its_row() {
    let mut rows = whole_numbers();
    rows[29_000][33] = f32::NAN;
    Folder::with("v", file(dimensions(&rows), ROWS))
        .fail("neighbors v 0 --threads 5", &["column e33: row 29000", "NaN"]);
    // The column still has as many values as it should.
    rows[29_000][33] = 0.0;
    rows[9_000].pop();
    rows[9_001].push(1.0);
    Folder::with("v", file(lists(&rows, |_| 1.0), ROWS))
        .fail("neighbors v 0 --threads 3", &["row 9000", "36 values"]);
}
