//! The cells of Arrow's arrays, as numbers, text and lists.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail};
use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::as_datetime;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};

use crate::read::fields::Kind;

pub fn kind(data_type: &DataType) -> Kind {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            match item.data_type() {
                item if item.is_floating() => Kind::FloatList,
                item if item.is_integer() || *item == DataType::Boolean => Kind::IntegerList,
                item => kind_around([item]),
            }
        }
        DataType::Struct(fields) => kind_around(fields.iter().map(|field| field.data_type())),
        DataType::Map(entries, _) => kind_around([entries.data_type()]),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Kind::Text,
        DataType::Dictionary(_, values) if matches!(kind(values), Kind::Text | Kind::Integer) => {
            Kind::Text
        }
        _ if data_type.is_integer() => Kind::Integer,
        _ if data_type.is_floating() => Kind::Float,
        DataType::Dictionary(_, values) if kind(values) == Kind::Key => Kind::Key,
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_)
        | DataType::Date32
        | DataType::Date64
        | DataType::Timestamp(..)
        | DataType::Decimal128(..) => Kind::Key,
        _ => Kind::Other,
    }
}

/// The kind of a type that is made of these `parts`.
fn kind_around<'a>(parts: impl IntoIterator<Item = &'a DataType>) -> Kind {
    let has_list = |part| matches!(kind(part), Kind::FloatList | Kind::Nested);
    if parts.into_iter().any(has_list) { Kind::Nested } else { Kind::Other }
}

/// The array's values, with NaN for a null.
pub fn numbers(array: &dyn Array) -> Result<Vec<f64>> {
    fn convert<T: ArrowPrimitiveType>(
        array: &dyn Array,
        to_f64: impl Fn(T::Native) -> f64,
    ) -> Vec<f64> {
        array.as_primitive::<T>().values().iter().copied().map(to_f64).collect()
    }
    let mut values = match array.data_type() {
        DataType::Float16 => convert::<Float16Type>(array, f64::from),
        DataType::Float32 => convert::<Float32Type>(array, f64::from),
        DataType::Float64 => convert::<Float64Type>(array, f64::from),
        DataType::Int8 => convert::<Int8Type>(array, f64::from),
        DataType::Int16 => convert::<Int16Type>(array, f64::from),
        DataType::Int32 => convert::<Int32Type>(array, f64::from),
        DataType::Int64 => convert::<Int64Type>(array, |value| value as f64),
        DataType::UInt8 => convert::<UInt8Type>(array, f64::from),
        DataType::UInt16 => convert::<UInt16Type>(array, f64::from),
        DataType::UInt32 => convert::<UInt32Type>(array, f64::from),
        DataType::UInt64 => convert::<UInt64Type>(array, |value| value as f64),
        DataType::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        other => bail!("it holds {other}, not floats or integers"),
    };
    if array.null_count() > 0 {
        (0..array.len()).filter(|&at| array.is_null(at)).for_each(|at| values[at] = f64::NAN);
    }
    Ok(values)
}

/// A string or an integer as text, or `None` for a null.
pub fn text(array: &dyn Array, row: usize) -> Result<Option<Cow<'_, str>>> {
    if array.is_null(row) {
        return Ok(None);
    }
    Ok(Some(match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => return array.key(row).map_or(Ok(None), |key| text(array.values(), key)),
            other => bail!("it holds {other}, not strings or integers")
        ),
        _ => downcast_integer_array!(
            array => array.value(row).to_string().into(),
            other => bail!("it holds {other}, not strings or integers")
        ),
    }))
}

/// Any single value as text, or `None` for a null. A time is in UTC if it has a zone.
pub fn label(array: &dyn Array, row: usize) -> Result<Option<Cow<'_, str>>> {
    fn time<T: ArrowTemporalType<Native: Into<i64>>>(
        array: &dyn Array,
        row: usize,
    ) -> Result<String> {
        let time = as_datetime::<T>(array.as_primitive::<T>().value(row).into());
        let time = time.context("the date is out of range")?;
        Ok(if T::DATA_TYPE == DataType::Date32 || T::DATA_TYPE == DataType::Date64 {
            time.date().to_string()
        } else {
            time.to_string()
        })
    }
    if array.is_null(row) {
        return Ok(None);
    }
    let label = match array.data_type() {
        DataType::Binary => text_or_hex(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => text_or_hex(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => text_or_hex(array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(16) => {
            let uuid = array.as_fixed_size_binary().value(row);
            [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&uuid[part])).join("-")
        }
        DataType::FixedSizeBinary(_) => hex(array.as_fixed_size_binary().value(row)),
        DataType::Date32 => time::<Date32Type>(array, row)?,
        DataType::Date64 => time::<Date64Type>(array, row)?,
        DataType::Timestamp(TimeUnit::Second, _) => time::<TimestampSecondType>(array, row)?,
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            time::<TimestampMillisecondType>(array, row)?
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            time::<TimestampMicrosecondType>(array, row)?
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            time::<TimestampNanosecondType>(array, row)?
        }
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value_as_string(row),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => return array.key(row).map_or(Ok(None), |key| label(array.values(), key)),
            other => bail!("it holds {other}")
        ),
        float if float.is_floating() => numbers(&array.slice(row, 1))?[0].to_string(),
        _ => {
            return text(array, row)
                .map_err(|error| anyhow!("{error}; --label-column picks another"));
        }
    };
    Ok(Some(label.into()))
}

/// Some writers store strings as bytes.
fn text_or_hex(bytes: &[u8]) -> String {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control));
    text.map_or_else(|| hex(bytes), String::from)
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// For an array of lists: all their items, and where those of `row` lie among them.
pub fn list(array: &dyn Array, row: usize) -> Result<(&ArrayRef, Range<usize>)> {
    Ok(match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            (lists.values(), lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize)
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            (lists.values(), lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize)
        }
        &DataType::FixedSizeList(_, len) => {
            (array.as_fixed_size_list().values(), row * len as usize..(row + 1) * len as usize)
        }
        other => bail!("it holds {other}, not lists of numbers"),
    })
}

/// The array's values, if they are f32 and none is null.
pub fn plain_f32(array: &dyn Array) -> Option<&[f32]> {
    let floats = array.as_primitive_opt::<Float32Type>().filter(|_| array.null_count() == 0);
    floats.map(|floats| &floats.values()[..])
}
