//! Safetensors files with a versioned, checksummed header: models and checkpoints.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};

/// The newest layout of metadata and tensors that this release reads. Version 2 adds int8 tensors;
/// a file without any is written as version 1.
const FORMAT_VERSION: u32 = 2;
/// An int8 matrix NAME has a float32 tensor with this suffix that holds the scale of each column.
const SCALES_SUFFIX: &str = ".scales";
/// A matrix with fewer rows or columns is never quantized: it saves little, and is the more sensitive.
const MIN_QUANTIZED_SIZE: usize = 16;

pub const MODEL_FORMAT: &str = "oard-model";

#[derive(Clone)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

pub type Tensors = BTreeMap<String, Tensor>;

/// How a file stores its weight matrices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Storage {
    #[default]
    Float32,
    /// A quarter of the size, with an error of at most 1/254 of the largest magnitude in each column.
    Int8,
}

/// Each field of `header` becomes an entry of the metadata, in JSON.
pub fn encode_tensors(format: &str, header: &impl Serialize, tensors: &Tensors) -> Result<Vec<u8>> {
    encode_tensors_as(format, header, tensors, Storage::Float32)
}

pub fn encode_tensors_as(
    format: &str,
    header: &impl Serialize,
    tensors: &Tensors,
    storage: Storage,
) -> Result<Vec<u8>> {
    let Ok(Value::Object(fields)) = serde_json::to_value(header) else {
        return Err(Error::Model("the header cannot be written as a table".into()));
    };
    let mut metadata: HashMap<_, _> =
        fields.into_iter().map(|(key, value)| (key, value.to_string())).collect();
    metadata.insert("format".into(), format.into());
    let is_quantized = |tensor: &Tensor| {
        storage == Storage::Int8
            && matches!(tensor.shape[..], [rows, columns] if rows.min(columns) >= MIN_QUANTIZED_SIZE)
    };
    let quantized: BTreeMap<_, _> = tensors
        .iter()
        .filter(|(_, tensor)| is_quantized(tensor))
        .map(|(name, tensor)| (name, quantize_matrix(tensor)))
        .collect();
    metadata
        .insert("format_version".into(), if quantized.is_empty() { 1 } else { FORMAT_VERSION }.to_string());
    let mut views = BTreeMap::new();
    let mut insert_view = |name: String, dtype, shape: &[usize], bytes| {
        TensorView::new(dtype, shape.to_vec(), bytes)
            .map(|view| drop(views.insert(name, view)))
            .map_err(make_corrupt_file_error)
    };
    for (name, Tensor { shape, values }) in tensors {
        match quantized.get(name) {
            Some((integers, scales)) => {
                insert_view(name.clone(), Dtype::I8, shape, bytemuck::cast_slice(integers))?;
                insert_view(
                    format!("{name}{SCALES_SUFFIX}"),
                    Dtype::F32,
                    &shape[1..],
                    bytemuck::cast_slice(scales),
                )?;
            }
            None => insert_view(name.clone(), Dtype::F32, shape, bytemuck::cast_slice(values))?,
        }
    }
    metadata.insert("crc32".into(), compute_checksum(&metadata, &views));
    safetensors::serialize(views, Some(metadata)).map_err(make_corrupt_file_error)
}

pub fn decode_tensors<H: DeserializeOwned>(format: &str, bytes: &[u8]) -> Result<(H, Tensors)> {
    let make_unreadable_error =
        |cause| Error::Model(format!("damaged, cut off or not an {format} file ({cause})"));
    let (_, layout) = SafeTensors::read_metadata(bytes).map_err(make_unreadable_error)?;
    let mut metadata = layout.metadata().clone().unwrap_or_default();
    match metadata.get("format") {
        Some(actual) if actual == format => {}
        Some(actual) => {
            return Err(Error::Model(format!("not an {format} file: its format is {actual:.40?}")));
        }
        None => return Err(Error::Model(format!("not an {format} file: its metadata names no format"))),
    }
    match metadata.get("format_version").and_then(|version| version.parse().ok()) {
        Some(1..=FORMAT_VERSION) => {}
        Some(version) => {
            let message =
                format!("format version {version} needs a newer oard: this one reads up to {FORMAT_VERSION}");
            return Err(Error::Model(message));
        }
        None => return Err(make_corrupt_file_error("it has no format version")),
    }
    let views: BTreeMap<_, _> =
        SafeTensors::deserialize(bytes).map_err(make_unreadable_error)?.tensors().into_iter().collect();
    if metadata.remove("crc32") != Some(compute_checksum(&metadata, &views)) {
        return Err(make_corrupt_file_error("its checksum does not match its contents"));
    }
    let parse = |(key, text): (String, String)| Some((key, serde_json::from_str(&text).ok()?));
    let fields: Map<String, Value> = metadata.into_iter().filter_map(parse).collect();
    let header = serde_json::from_value(Value::Object(fields)).map_err(make_corrupt_file_error)?;
    let names = views.keys().filter(|name| !name.ends_with(SCALES_SUFFIX));
    Ok((header, names.map(|name| Ok((name.clone(), decode_tensor(name, &views)?))).collect::<Result<_>>()?))
}

pub fn make_corrupt_file_error(cause: impl std::fmt::Display) -> Error {
    Error::Model(format!("the file is damaged: {cause}"))
}

/// The integers, and the scale of each column.
fn quantize_matrix(Tensor { shape, values }: &Tensor) -> (Vec<i8>, Vec<f32>) {
    let mut scales = vec![f32::MIN_POSITIVE; shape[1]];
    for row in values.chunks(shape[1]) {
        scales
            .iter_mut()
            .zip(row)
            .for_each(|(scale, value)| *scale = scale.max(value.abs() / f32::from(i8::MAX)));
    }
    let integers =
        values.iter().zip(scales.iter().cycle()).map(|(value, scale)| (value / scale).round() as i8);
    (integers.collect(), scales)
}

fn decode_tensor(name: &str, views: &BTreeMap<String, TensorView>) -> Result<Tensor> {
    let view = &views[name];
    let values: Vec<f32> = match (view.dtype(), view.shape()) {
        (Dtype::F32, _) => bytemuck::pod_collect_to_vec(view.data()),
        (Dtype::I8, &[_, column_count]) => {
            let scales = views
                .get(&format!("{name}{SCALES_SUFFIX}"))
                .filter(|scales| scales.dtype() == Dtype::F32 && scales.shape() == [column_count])
                .ok_or_else(|| {
                    make_corrupt_file_error(format_args!("int8 tensor {name} has no valid scales"))
                })?;
            let scales: Vec<f32> = bytemuck::pod_collect_to_vec(scales.data());
            view.data()
                .iter()
                .zip(scales.iter().cycle())
                .map(|(byte, scale)| f32::from(byte.cast_signed()) * scale)
                .collect()
        }
        (dtype, _) => {
            return Err(make_corrupt_file_error(format_args!(
                "tensor {name} has type {dtype:?}, not float32"
            )));
        }
    };
    // Without short-circuiting, the loop is vectorized.
    if !values.iter().fold(true, |is_finite, value| is_finite & value.is_finite()) {
        return Err(make_corrupt_file_error(format_args!("tensor {name} has values that are not finite")));
    }
    Ok(Tensor { shape: view.shape().to_vec(), values })
}

/// CRC-32 of the metadata's keys and values, then the tensors' names and bytes, each in name order.
fn compute_checksum(metadata: &HashMap<String, String>, views: &BTreeMap<String, TensorView>) -> String {
    let mut hasher = crc32fast::Hasher::new();
    let entries: BTreeMap<_, _> = metadata.iter().map(|(key, value)| (key, value.as_bytes())).collect();
    for (name, bytes) in entries.into_iter().chain(views.iter().map(|(name, view)| (name, view.data()))) {
        hasher.update(name.as_bytes());
        hasher.update(bytes);
    }
    format!("{:08x}", hasher.finalize())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::create_rng;

    #[test]
    fn int8_storage_is_within_half_a_step_and_float32_is_exact_in_version_1() {
        let rng = &mut create_rng(1, 0);
        // Column c has magnitudes up to c, so that the first is zero and each needs its own scale.
        let mut sample_matrix = |row_count: usize| Tensor {
            shape: vec![row_count, 40],
            values: (0..row_count * 40)
                .map(|index| (index % 40) as f32 * rng.random_range(-1.0..1.0f32))
                .collect(),
        };
        let tensors =
            Tensors::from([("matrix".into(), sample_matrix(200)), ("row".into(), sample_matrix(1))]);
        let mut sizes = Vec::new();
        for (storage, version, tolerance) in [(Storage::Float32, 1, 0.0), (Storage::Int8, 2, 1.0001 / 254.0)]
        {
            let bytes = encode_tensors_as(MODEL_FORMAT, &Map::new(), &tensors, storage).unwrap();
            let (header, decoded): (Value, _) = decode_tensors(MODEL_FORMAT, &bytes).unwrap();
            assert_eq!(header["format_version"], version);
            assert!(decoded.keys().eq(tensors.keys()) && decoded["matrix"].shape == [200, 40]);
            assert_eq!(decoded["row"].values, tensors["row"].values);
            for (index, (actual, expected)) in
                decoded["matrix"].values.iter().zip(&tensors["matrix"].values).enumerate()
            {
                assert!((actual - expected).abs() <= tolerance * (index % 40) as f32, "{actual} {expected}");
            }
            sizes.push(bytes.len());
        }
        assert!(3 * sizes[1] < sizes[0], "{sizes:?}");
    }
}
