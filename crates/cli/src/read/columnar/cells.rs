//! The cells of Arrow's arrays, as numbers, text and lists.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::as_datetime;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, OffsetSizeTrait, downcast_dictionary_array, downcast_integer_array,
};
use arrow_schema::{DataType, TimeUnit};

use crate::read::batch::{all_finite, round};

pub const NULL_VECTOR: &str = "the vector is null";

/// The array's values, with NaN for a null.
pub fn numbers(array: &dyn Array) -> Result<Vec<f64>> {
    fn convert<T: ArrowPrimitiveType>(
        array: &dyn Array,
        to_f64: impl Fn(T::Native) -> f64,
    ) -> Vec<f64> {
        array.as_primitive::<T>().values().iter().copied().map(to_f64).collect()
    }
    fn decimals<T: DecimalType>(array: &dyn Array, to_f64: impl Fn(T::Native) -> f64) -> Vec<f64> {
        let unit = 10f64.powi(array.as_primitive::<T>().scale().into());
        convert::<T>(array, |digits| to_f64(digits) / unit)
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
        DataType::Decimal32(..) => decimals::<Decimal32Type>(array, f64::from),
        DataType::Decimal64(..) => decimals::<Decimal64Type>(array, |value| value as f64),
        DataType::Decimal128(..) => decimals::<Decimal128Type>(array, |value| value as f64),
        DataType::Decimal256(..) => decimals::<Decimal256Type>(array, |value| {
            let (low, high) = value.to_parts();
            value.to_i128().map_or(high as f64 * 2f64.powi(128) + low as f64, |value| value as f64)
        }),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = numbers(dictionary.values())?;
            ensure!(!values.is_empty(), "it holds only nulls");
            dictionary.normalized_keys().into_iter().map(|key| values[key]).collect()
        }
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
        DataType::Decimal32(..) => array.as_primitive::<Decimal32Type>().value_as_string(row),
        DataType::Decimal64(..) => array.as_primitive::<Decimal64Type>().value_as_string(row),
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value_as_string(row),
        DataType::Decimal256(..) => array.as_primitive::<Decimal256Type>().value_as_string(row),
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
pub fn list(array: &dyn Array, row: usize) -> Option<(&ArrayRef, Range<usize>)> {
    fn plain<O: OffsetSizeTrait>(array: &dyn Array, row: usize) -> (&ArrayRef, Range<usize>) {
        let lists = array.as_list::<O>();
        (lists.values(), lists.offsets()[row].as_usize()..lists.offsets()[row + 1].as_usize())
    }
    fn view<O: OffsetSizeTrait>(array: &dyn Array, row: usize) -> (&ArrayRef, Range<usize>) {
        let lists = array.as_list_view::<O>();
        let start = lists.offsets()[row].as_usize();
        (lists.values(), start..start + lists.sizes()[row].as_usize())
    }
    Some(match *array.data_type() {
        DataType::List(_) => plain::<i32>(array, row),
        DataType::LargeList(_) => plain::<i64>(array, row),
        DataType::ListView(_) => view::<i32>(array, row),
        DataType::LargeListView(_) => view::<i64>(array, row),
        DataType::FixedSizeList(_, len) => {
            (array.as_fixed_size_list().values(), row * len as usize..(row + 1) * len as usize)
        }
        _ => return None,
    })
}

/// The array's values, if all are numbers that f32 holds without scaling.
pub fn floats(array: &dyn Array) -> Option<Cow<'_, [f32]>> {
    if let Some(floats) = array.as_primitive_opt::<Float32Type>() {
        let values = &floats.values()[..];
        return (array.null_count() == 0 && all_finite(values)).then_some(values.into());
    }
    let mut floats = vec![0.0; array.len()];
    round(&numbers(array).ok()?, &mut floats).then_some(floats.into())
}
