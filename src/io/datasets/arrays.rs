//! Decodes the numeric arrays of NumPy, PyTorch and HDF5.

use std::borrow::Cow;

use super::pickle::Value;

/// An element type, with its size in bytes.
#[derive(Clone, Copy)]
pub enum Scalar {
    Float(usize),
    BrainFloat,
    Signed(usize),
    Unsigned(usize),
}

impl Scalar {
    pub fn get_byte_size(self) -> usize {
        match self {
            Self::Float(size) | Self::Signed(size) | Self::Unsigned(size) => size,
            Self::BrainFloat => 2,
        }
    }

    /// Decodes little-endian `bytes`; `None` for an unsupported element size.
    pub fn decode_values(self, bytes: &[u8]) -> Option<Vec<f64>> {
        let size = Some(self.get_byte_size()).filter(|size| (1..=8).contains(size))?;
        let decode_value = |bytes: &[u8]| {
            let bits = bytes.iter().rfold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
            Some(match self {
                Self::Float(2) => half::f16::from_bits(bits as u16).into(),
                Self::Float(4) => f32::from_bits(bits as u32).into(),
                Self::Float(8) => f64::from_bits(bits),
                Self::Float(_) => return None,
                Self::BrainFloat => half::bf16::from_bits(bits as u16).into(),
                Self::Signed(_) => ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as f64,
                Self::Unsigned(_) => bits as f64,
            })
        };
        bytes.chunks_exact(size).map(decode_value).collect()
    }
}

/// A pickled number, NumPy array or list of either, flattened in row-major order.
/// `None` for anything else, or for a list of more than `max_length` values.
pub fn read_numbers(value: Value, max_length: usize) -> Option<Vec<f64>> {
    flatten_numbers(value, max_length, 2)
}

/// Returns the values of the row with a given index.
pub type RowReader<'a> = Box<dyn Fn(usize) -> Option<Vec<f64>> + 'a>;

/// A reader for the entries of a list, or for the rows of an array with `row_count` rows.
pub fn read_rows<'a>(value: Value<'a>, row_count: usize, max_length: usize) -> Option<RowReader<'a>> {
    if let Some(list) = as_list(value) {
        return Some(Box::new(move |row| read_numbers(list.get_item(row)?, max_length)));
    }
    let values = read_array(value)?;
    let width = values.len().checked_div(row_count).filter(|&width| width <= max_length)?;
    Some(Box::new(move |row| values.get(row * width..(row + 1) * width).map(<[f64]>::to_vec)))
}

/// A list, or the list inside a NumPy array of objects.
pub fn as_list(value: Value) -> Option<Value> {
    [Some(value), value.get_state().and_then(|state| state.get_item(4))]
        .into_iter()
        .flatten()
        .find(|list| list.as_items().is_some())
}

fn flatten_numbers(value: Value, max_length: usize, max_depth: usize) -> Option<Vec<f64>> {
    let Some(list) = as_list(value).filter(|_| max_depth > 0) else {
        return value.as_number().map(|number| vec![number]).or_else(|| read_array(value));
    };
    let mut values = Vec::new();
    for item in list.as_items().filter(|items| items.len() <= max_length)? {
        values.extend(
            flatten_numbers(item, max_length, max_depth - 1)
                .filter(|numbers| !numbers.is_empty() && values.len() + numbers.len() <= max_length)?,
        );
    }
    Some(values)
}

/// Decodes a NumPy scalar or array from the arguments of its reconstructor call.
fn read_array(value: Value) -> Option<Vec<f64>> {
    let (dtype, data, fortran_shape) = match value.as_call()? {
        ("scalar", arguments) => (arguments.get_item(0)?, arguments.get_item(1)?, None),
        ("_frombuffer", arguments) => (
            arguments.get_item(1)?,
            arguments.get_item(0)?,
            arguments.get_item(2).filter(|_| arguments.get_item(3).and_then(Value::as_text) == Some("F")),
        ),
        ("_reconstruct", _) => {
            let state = value.get_state()?;
            (
                state.get_item(2)?,
                state.get_item(4)?,
                state.get_item(1).filter(|_| state.get_item(3).and_then(Value::as_count) == Some(1)),
            )
        }
        _ => return None,
    };
    let values = parse_dtype(dtype)?.decode_values(&read_byte_string(data)?)?;
    match fortran_shape.filter(|shape| shape.get_item(1).is_some()) {
        None => Some(values),
        Some(shape) if shape.get_item(2).is_some() => None,
        Some(shape) => {
            let rows = shape.get_item(0)?.as_count().filter(|&rows| rows <= values.len())?;
            Some((0..rows).flat_map(|row| values[row..].iter().step_by(rows).copied()).collect())
        }
    }
}

fn parse_dtype(dtype: Value) -> Option<Scalar> {
    let (kind, size) = dtype.as_call()?.1.get_item(0)?.as_text()?.split_at_checked(1)?;
    let size = size
        .parse()
        .ok()
        .filter(|_| dtype.get_state().and_then(|state| state.get_item(1)?.as_text()) != Some(">"))?;
    match kind {
        "f" => Some(Scalar::Float(size)),
        "i" => Some(Scalar::Signed(size)),
        "u" | "b" => Some(Scalar::Unsigned(size)),
        _ => None,
    }
}

/// Protocol 2 has no bytes, and stores them as Latin-1 text.
fn read_byte_string(value: Value<'_>) -> Option<Cow<'_, [u8]>> {
    match value.as_call() {
        Some(("encode", arguments)) => {
            arguments.get_item(0)?.as_text()?.chars().map(|c| u8::try_from(c).ok()).collect()
        }
        _ => value.as_bytes().map(Cow::from),
    }
}
