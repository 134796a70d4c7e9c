//! The OA-ReactDiff authors' Lightning checkpoints: a zip of one pickle and the tensors' storages.

use std::io::{Read, Seek};

use itertools::Itertools;
use zip::ZipArchive;

use super::{DiffusionModel, LeftNetConfig, NoiseNetwork};
use crate::error::{Error, Result, bail};
use crate::io::datasets::arrays::Scalar;
use crate::io::datasets::pickle::{Pickle, Value};

const STATE_DICT_PREFIX: &str = "ddpm.dynamics.";
/// In bytes: the largest decompressed size of the pickle, and of one storage.
const MAX_PICKLE_SIZE: u64 = 16 << 20;
const MAX_STORAGE_SIZE: usize = 256 << 20;
/// Settings that affect the architecture, each with the only supported value.
const REQUIRED_SETTINGS: [(&str, f64); 6] = [
    ("cutoff", 10.0),
    ("legacy", 1.0),
    ("update", 1.0),
    ("pos_grad", 0.0),
    ("single_layer_output", 1.0),
    ("object_aware", 1.0),
];

pub fn read_checkpoint(file: impl Read + Seek) -> Result<DiffusionModel> {
    let mut archive = ZipArchive::new(file).map_err(make_corrupt_error)?;
    let Some(root) =
        archive.file_names().find_map(|name| name.ok()?.strip_suffix("data.pkl").map(str::to_owned))
    else {
        bail!("not a PyTorch checkpoint: the zip archive has no data.pkl");
    };
    let mut pickle_bytes = Vec::new();
    let entry = archive.by_name(&format!("{root}data.pkl")).map_err(make_corrupt_error)?;
    entry.take(MAX_PICKLE_SIZE).read_to_end(&mut pickle_bytes).map_err(make_corrupt_error)?;
    let pickle = Pickle::parse(&pickle_bytes)?;
    let config =
        pickle.get_root().get("hyper_parameters").and_then(|parameters| parameters.get("model_config"));
    let Some((config, state)) = config.zip(pickle.get_root().get("state_dict")) else {
        bail!("not an OA-ReactDiff checkpoint: it lacks state_dict or hyper_parameters.model_config");
    };
    DiffusionModel::from_authors(NoiseNetwork::new(read_network_config(config)?)?, |name, sizes| {
        let name = format!("{STATE_DICT_PREFIX}{name}");
        let Some(view) = state.get(&name).and_then(TensorView::parse) else {
            bail!("the checkpoint has no floating-point tensor {name}");
        };
        view.read_values(&mut archive, &root, sizes)
            .map_err(|error| error.within(format_args!("tensor {name}")))
    })
}

fn make_corrupt_error(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("the checkpoint is corrupt or truncated ({cause})"))
}

fn read_network_config(config: Value) -> Result<LeftNetConfig> {
    for (key, expected) in REQUIRED_SETTINGS {
        if let Some(actual) = config.get(key).and_then(Value::as_number).filter(|&actual| actual != expected)
        {
            bail!("model_config has {key} = {actual}, and oard reads only networks with {expected}");
        }
    }
    let get_count = |key: &str| {
        config
            .get(key)
            .and_then(Value::as_count)
            .ok_or_else(|| Error::Input(format!("model_config has no {key}")))
    };
    let shape = LeftNetConfig::authors(
        get_count("hidden_channels")?,
        get_count("num_layers")?,
        get_count("num_radial")?,
    );
    Ok(LeftNetConfig {
        chiral: get_count("reflect_equiv").is_ok_and(|equivariant| equivariant == 0),
        ..shape
    })
}

/// A tensor's offset, sizes and strides in a storage, in elements.
struct TensorView<'a> {
    storage: &'a str,
    scalar: Scalar,
    offset: usize,
    sizes: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> TensorView<'a> {
    fn parse(tensor: Value<'a>) -> Option<Self> {
        let arguments = match tensor.as_call()? {
            ("_rebuild_parameter", wrapped) => wrapped.get_item(0)?.as_call()?.1,
            (_, arguments) => arguments,
        };
        let storage = arguments.get_item(0)?.as_persistent_id()?;
        let get_counts = |index| {
            arguments.get_item(index)?.as_items()?.take(3).map(Value::as_count).collect::<Option<_>>()
        };
        let scalar = match storage.get_item(1)?.as_global()? {
            "HalfStorage" => Scalar::Float(2),
            "FloatStorage" => Scalar::Float(4),
            "DoubleStorage" => Scalar::Float(8),
            "BFloat16Storage" => Scalar::BrainFloat,
            _ => return None,
        };
        let offset = arguments.get_item(1)?.as_count()?;
        Some(Self {
            storage: storage.get_item(2)?.as_text()?,
            scalar,
            offset,
            sizes: get_counts(2)?,
            strides: get_counts(3)?,
        })
    }

    /// The values in row-major order.
    fn read_values(
        &self,
        archive: &mut ZipArchive<impl Read + Seek>,
        root: &str,
        sizes: &[usize],
    ) -> Result<Vec<f32>> {
        if self.sizes != sizes || self.strides.len() != sizes.len() {
            bail!("its shape is {:?}, but model_config implies {sizes:?}", self.sizes);
        }
        let spans = sizes.iter().zip(&self.strides).map(|(size, stride)| (size - 1) * stride);
        let length = (self.offset + spans.sum::<usize>() + 1).saturating_mul(self.scalar.get_byte_size());
        let mut bytes = Vec::new();
        let entry = archive.by_name(&format!("{root}data/{}", self.storage)).map_err(make_corrupt_error)?;
        entry
            .take(length.min(MAX_STORAGE_SIZE) as u64)
            .read_to_end(&mut bytes)
            .map_err(make_corrupt_error)?;
        let stored = bytes
            .get(self.offset * self.scalar.get_byte_size()..length)
            .and_then(|bytes| self.scalar.decode_values(bytes));
        let stored = stored.ok_or_else(|| make_corrupt_error("its storage is too short"))?;

        let offsets = sizes.iter().zip(&self.strides).fold(vec![0], |offsets, (&size, stride)| {
            offsets
                .into_iter()
                .cartesian_product(0..size)
                .map(|(offset, index)| offset + index * stride)
                .collect()
        });
        let values = offsets.into_iter().map(|offset| stored[offset] as f32).collect_vec();
        if !values.iter().all(|value| value.is_finite()) {
            bail!("it has non-finite values");
        }
        Ok(values)
    }
}
