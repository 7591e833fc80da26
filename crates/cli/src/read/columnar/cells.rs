//! The cells of Arrow's arrays, as numbers, text and lists.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, downcast_dictionary_array, downcast_integer_array,
};
use arrow_schema::DataType;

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
