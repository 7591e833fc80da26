//! An index that the library has saved, as the rows that it holds.

use anyhow::Result;
use cosimd::{AnyIndex, Context, Id, RowKind};
use memmap2::Mmap;
use safetensors::tensor::Metadata;

use crate::labels::Labels;
use crate::vectors::{Values, Vectors};

pub fn is_one(header: &Metadata) -> bool {
    let format = header.metadata().as_ref().and_then(|metadata| metadata.get("format"));
    format.is_some_and(|format| format == "cosimd index")
}

/// The labels are the ids. Without those, the rows keep their positions as labels if any is removed.
pub fn read(file: Mmap) -> Result<Vectors> {
    let index = AnyIndex::from_bytes(file, Context::new())?;
    let positions: Vec<_> = index.iter().map(|(position, _)| position).collect();
    let labels = (index.has_ids() || index.len() < index.next_position()).then(|| {
        let mut labels = Labels::default();
        for &position in &positions {
            labels.push(&index.id(position).map_or_else(|| position.to_string(), label));
        }
        labels
    });
    let values = match index.kind() {
        RowKind::Sparse => Values::Sparse(index.sparse_rows(&positions)?),
        _ => Values::Owned { values: index.dense_rows(&positions)?.into_vec(), dim: index.dim() },
    };
    Ok(Vectors { labels, metric: Some(index.metric()), ..Vectors::new(values) })
}

fn label(id: &Id) -> String {
    match id {
        Id::Integer(number) => number.to_string(),
        Id::Text(text) => text.to_string(),
    }
}
