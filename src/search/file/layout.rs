//! Which tensors and metadata make an index. `docs/index-file.md` describes them for other readers.

use std::collections::BTreeMap;
use std::io::Write;

use bytemuck::cast_slice;
use safetensors::Dtype;

use super::bytes::Source;
use super::container::Container;
use super::invalid;
use super::writer::{self, Tensor};
use crate::search::any::{check_positions, match_kind};
use crate::{AnyIndex, Context, Error, Id, Index, RowKind, memory, sparse};

const FORMAT: &str = "cosimd index";
/// Raised only by a change that older releases would misread. They ignore new tensors and keys.
pub const VERSION: u64 = 1;

const DTYPES: &[(RowKind, Dtype)] = &[
    (RowKind::F32, Dtype::F32),
    #[cfg(feature = "half")]
    (RowKind::F16, Dtype::F16),
    #[cfg(feature = "half")]
    (RowKind::Bf16, Dtype::BF16),
    (RowKind::I8, Dtype::I8),
    (RowKind::U8, Dtype::U8),
];

pub fn write(index: &AnyIndex, out: &mut dyn Write, context: Context) -> Result<(), Error> {
    check_byte_order()?;
    let mut metadata = BTreeMap::from([
        ("format", FORMAT.to_owned()),
        ("version", VERSION.to_string()),
        ("metric", index.metric().to_string()),
        ("dim", index.dim().to_string()),
        ("next_position", index.next_position().to_string()),
        ("metadata", index.metadata().to_owned()),
    ]);
    let tracker = context.tracker(0);
    index.verify(context.progress(&|_| tracker.poll()))?;

    let sparse_rows = || index.iter().map_while(|(_, row)| sparse::Vector::try_from(row).ok());
    let texts = || index.ids().map_while(|id| matches!(id, Id::Text(_)).then(|| id_bytes(id)));
    let positions = integers(index.iter().map(|(position, _)| position))?;
    let row_offsets = offsets(sparse_rows().map(sparse::Vector::len))?;
    let id_offsets = offsets(texts().map(<[u8]>::len))?;
    let cache = index.index.cache();

    let mut tensors = row_tensors(index, &row_offsets);
    tensors.push(integer_tensor("positions", &positions));
    if let [_, .., end] = id_offsets[..] {
        tensors.push(integer_tensor("id_offsets", &id_offsets));
        tensors.push(Tensor::new("id_text", Dtype::U8, &[end as usize], texts()));
    } else if index.has_ids() {
        tensors.push(Tensor::new("ids", Dtype::I64, &[index.len()], index.ids().map(id_bytes)));
    }
    if let Some((tag, pieces)) = &cache {
        metadata.insert("cache", tag.clone());
        let len = pieces.iter().map(|piece| piece.len()).sum();
        tensors.push(Tensor::new(
            "cache",
            Dtype::U8,
            &[len],
            pieces.iter().map(|piece| &piece[..]),
        ));
    }
    writer::write(out, &metadata, tensors, context)
}

/// `offsets` are those of sparse rows.
fn row_tensors<'a>(index: &'a AnyIndex, offsets: &'a [u64]) -> Vec<Tensor<'a>> {
    if let Some(&(kind, dtype)) = DTYPES.iter().find(|(kind, _)| *kind == index.kind()) {
        let rows = index.iter().filter_map(move |(_, row)| {
            match_kind!(kind, T => row.try_into().ok().map(cast_slice::<T, u8>), Sparse => None)
        });
        return vec![Tensor::new("rows", dtype, &[index.len(), index.dim()], rows)];
    }
    let rows = || index.iter().filter_map(|(_, row)| sparse::Vector::try_from(row).ok());
    let entries = offsets[index.len()] as usize;
    vec![
        integer_tensor("offsets", offsets),
        Tensor::new("columns", Dtype::U32, &[entries], rows().map(|row| cast_slice(row.columns))),
        Tensor::new("values", Dtype::F32, &[entries], rows().map(|row| cast_slice(row.values))),
    ]
}

fn id_bytes(id: &Id) -> &[u8] {
    match id {
        Id::Integer(id) => bytemuck::bytes_of(id),
        Id::Text(id) => id.as_bytes(),
    }
}

/// A 0, and then the end of each of the items of these lengths.
fn offsets(lengths: impl Iterator<Item = usize>) -> Result<Vec<u64>, Error> {
    integers([0].into_iter().chain(lengths).scan(0, |end, len| {
        *end += len;
        Some(*end)
    }))
}

fn integers(mut values: impl Iterator<Item = usize>) -> Result<Vec<u64>, Error> {
    let mut list = Vec::new();
    values.try_for_each(|value| memory::push(&mut list, value as u64, 1)).map(|()| list)
}

fn integer_tensor<'a>(name: &str, values: &'a [u64]) -> Tensor<'a> {
    Tensor::new(name, Dtype::U64, &[values.len()], [cast_slice(values)])
}

/// The tensor `skipped` is not compared with its checksum.
pub fn read(
    mut source: Source,
    skipped: Option<&str>,
    context: Context,
) -> Result<AnyIndex<'static>, Error> {
    check_byte_order()?;
    let mut file = Container::open(&mut source, context)?;
    if file.text("format") != FORMAT {
        return Err(invalid("it is a safetensors file, but not a saved index"));
    }
    let version = file.parse("version")?;
    if version > VERSION {
        return Err(Error::NewerFile { version, supported: VERSION });
    }
    let tracker = context.tracker(file.read_tensors(&mut source, context)?);
    let unverified = file.verify(skipped, context, &tracker)?;

    let poll = |_| tracker.poll();
    let mut index = read_index(&file, context.progress(&poll)).map_err(|error| match error {
        Error::InvalidFile { .. } | Error::Cancelled | Error::Allocation { .. } => error,
        error => invalid(error.to_string()),
    })?;
    index.unverified = unverified;
    Ok(index)
}

fn read_index(file: &Container, context: Context) -> Result<AnyIndex<'static>, Error> {
    let (metric, dim) = (file.parse("metric")?, file.parse("dim")?);
    let (positions, next_position) =
        (read_integers(file, "positions")?, file.parse("next_position")?);
    let mut index = match file.header.info("rows") {
        Some(info) => {
            let known = DTYPES.iter().find(|(_, dtype)| *dtype == info.dtype);
            let kind = known.map_or(RowKind::Sparse, |&(kind, _)| kind);
            if info.shape != [positions.len(), dim] {
                return Err(invalid("the shape of its rows is not that of its positions and dim"));
            }
            check_positions(&positions, positions.len(), next_position)?;
            let rows = file.tensor("rows", info.dtype)?.clone();
            let cache = file.tensor("cache", Dtype::U8).ok();
            let cache = cache.map(|bytes| (file.text("cache"), bytes.clone()));
            match_kind!(kind,
                T => Index::<T>::from_parts(rows.into(), dim, &positions, next_position, metric, cache, context)?.into(),
                Sparse => return Err(invalid(format!("this build cannot index rows of {}", info.dtype))),
            )
        }
        None => {
            let offsets = read_integers(file, "offsets")?;
            let (columns, values) =
                (file.tensor("columns", Dtype::U32)?, file.tensor("values", Dtype::F32)?);
            let rows = sparse::Rows::new(&offsets, columns.as_ref(), values.as_ref(), dim)?;
            AnyIndex::from_parts(rows, &positions, next_position, metric, context)?
        }
    };
    index.set_metadata(file.text("metadata"));
    if file.header.info("ids").is_some() {
        let ids: &[i64] = file.tensor("ids", Dtype::I64)?.as_ref();
        let mut ids = positions.into_iter().zip(ids.iter().map(|&id| id.into()));
        index.set_ids_at(&mut ids, context)?;
    } else if file.header.info("id_text").is_some() {
        let text = str::from_utf8(file.tensor("id_text", Dtype::U8)?.as_ref());
        let text = text.map_err(|_| invalid("its ids are not UTF-8"))?;
        let offsets = read_integers(file, "id_offsets")?;
        let ids = offsets.windows(2).map_while(|ends| text.get(ends[0]..ends[1]).map(Id::from));
        index.set_ids_at(&mut positions.into_iter().zip(ids), context)?;
    }
    Ok(index)
}

fn read_integers(file: &Container, name: &str) -> Result<Vec<usize>, Error> {
    let tensor: &[u64] = file.tensor(name, Dtype::U64)?.as_ref();
    let mut values = memory::with_capacity(tensor.len())?;
    // A value too large for this machine is refused later, like any other that is out of range.
    values.extend(tensor.iter().map(|&value| value.try_into().unwrap_or(usize::MAX)));
    Ok(values)
}

fn check_byte_order() -> Result<(), Error> {
    if cfg!(target_endian = "big") {
        let message = "index files can be used only on little-endian machines";
        return Err(std::io::Error::new(std::io::ErrorKind::Unsupported, message).into());
    }
    Ok(())
}
