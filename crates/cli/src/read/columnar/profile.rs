//! The profile of a record batch's columns.

use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, FieldRef, Schema};

use super::pandas::Index;
use super::{cells, spark};
use crate::read::columns::{Column, Kind, Origin, Profile, names};
use crate::read::number;

/// What the schema alone says about the columns.
pub fn columns(schema: &Schema, index: &Index) -> Vec<Column> {
    let column = |(at, field): (usize, &FieldRef)| {
        let mut column = Column::new(at, Some(field.name()), kind(field.data_type()));
        column.is_index = index.columns.contains(field.name());
        if column.is_index && column.is_number() {
            column.kind = Kind::Key;
        }
        column
    };
    schema.fields().iter().enumerate().map(column).collect()
}

/// If the `index` is a range, that is one more column, after those of the `sample`.
pub fn profile(sample: &RecordBatch, index: &Index) -> Profile {
    let mut columns = columns(sample.schema_ref(), index);
    for (column, array) in columns.iter_mut().zip(sample.columns()) {
        if column.is_number() {
            column.numbers = cells::numbers(array).unwrap_or_default();
            column.numbers.retain(|number| number.is_finite());
        } else if matches!(column.kind, Kind::Text | Kind::Other)
            && !column.is_index
            && !column.is_called(names::is_label)
            && spells_vectors(array)
        {
            column.kind = Kind::Composite;
        }
    }
    if let Some(range) = &index.range {
        let column = Column::new(columns.len(), Some(&range.name), Kind::Key);
        columns.push(Column { is_index: true, ..column });
    }
    Profile { origin: Origin::Arrow, columns, rows: sample.num_rows() }
}

fn kind(data_type: &DataType) -> Kind {
    use DataType::*;
    match data_type {
        Boolean => Kind::Boolean,
        Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0) => Kind::Integer,
        _ if data_type.is_integer() => Kind::Integer,
        _ if data_type.is_numeric() => Kind::Float,
        Utf8 | LargeUtf8 | Utf8View => Kind::Text,
        Binary | LargeBinary | BinaryView => Kind::Bytes,
        FixedSizeBinary(16) | Date32 | Date64 | Timestamp(..) => Kind::Key,
        FixedSizeBinary(_) => Kind::Bytes,
        // Categories name something, even if they are numbers.
        Dictionary(_, values) => match kind(values) {
            Kind::Integer => Kind::Text,
            other => other,
        },
        List(item)
        | LargeList(item)
        | FixedSizeList(item, _)
        | ListView(item)
        | LargeListView(item) => match kind(item.data_type()) {
            Kind::Float => Kind::FloatList,
            Kind::Integer | Kind::Boolean => Kind::IntegerList,
            _ => kind_around([item.data_type()]),
        },
        _ if spark::is_vector(data_type) => Kind::FloatList,
        Struct(fields) => kind_around(fields.iter().map(|field| field.data_type())),
        Map(inner, _) | RunEndEncoded(_, inner) => kind_around([inner.data_type()]),
        Union(fields, _) => kind_around(fields.iter().map(|(_, field)| field.data_type())),
        _ => Kind::Other,
    }
}

/// The kind of a type that is made of these `parts`.
fn kind_around<'a>(parts: impl IntoIterator<Item = &'a DataType>) -> Kind {
    parts.into_iter().fold(Kind::Other, |whole, part| match (whole, kind(part)) {
        (Kind::Nested, _) | (_, Kind::FloatList | Kind::Nested) => Kind::Nested,
        (_, Kind::Integer | Kind::Float | Kind::IntegerList | Kind::Composite) => Kind::Composite,
        _ => whole,
    })
}

/// Whether every cell has a vector as text: a printed list, base64, or a list of printed numbers.
fn spells_vectors(array: &dyn Array) -> bool {
    let passes = |array, row, test: fn(&[u8]) -> bool| matches!(cells::text(array, row), Ok(Some(text)) if test(text.as_bytes()));
    let spells_vector = |row: usize| match cells::list(array, row) {
        Some((items, mut range)) => range.all(|item| passes(items, item, number::is_number)),
        None => passes(array, row, |text| is_printed_list(text) || number::is_long_base64(text)),
    };
    let has_items = |row: usize| cells::list(array, row).is_none_or(|(_, items)| !items.is_empty());
    let mut rows = (0..array.len()).filter(|&row| array.is_valid(row) && has_items(row)).peekable();
    rows.peek().is_some() && rows.all(spells_vector)
}

fn is_printed_list(text: &[u8]) -> bool {
    let items = match text {
        [b'[' | b'(' | b'{', items @ .., b']' | b')' | b'}'] => items,
        _ => text,
    };
    let mut values = Vec::new();
    number::bare_list(items, &mut values).is_ok() && values.len() > 1
}
