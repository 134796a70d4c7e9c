//! Model files of either kind, and the built-in ones.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use super::diffusion::DiffusionModel;
use super::pair::PairModel;
use super::{diffusion, pair};
use crate::error::{Error, Result, bail};
use crate::io::tensors;
use crate::io::tensors::MODEL_FORMAT;

/// In bytes. It is far above any model's size, and bounds the memory used on a wrong file.
const MAX_FILE_SIZE: u64 = 1 << 30;

/// The models embedded in the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuiltIn {
    /// The default.
    Pair,
    /// OA-ReactDiff. It needs the `torch` feature.
    Diffusion,
}

impl BuiltIn {
    /// The model that `built-in`, `pair` or `diffusion` names, unless a file has that name.
    pub fn named(name: &Path) -> Option<Self> {
        match name.to_str()? {
            "built-in" => Some(Self::Pair),
            text => text.parse().ok().filter(|_| !name.is_file()),
        }
    }

    pub(crate) fn read(self) -> Result<ModelFile> {
        match self {
            Self::Pair => ModelFile::from_bytes(include_bytes!("../../models/pair.safetensors")),
            #[cfg(feature = "torch")]
            Self::Diffusion => ModelFile::from_bytes(include_bytes!("../../models/diffusion.safetensors")),
            #[cfg(not(feature = "torch"))]
            Self::Diffusion => Err(crate::tensor::make_missing_torch_error("the diffusion model")),
        }
    }
}

impl FromStr for BuiltIn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            pair::KIND => Ok(Self::Pair),
            diffusion::KIND => Ok(Self::Diffusion),
            _ => bail!("unknown built-in model {text:.40?}: use pair or diffusion"),
        }
    }
}

pub(crate) enum ModelFile {
    Pair(Box<PairModel>),
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    Diffusion(Box<DiffusionModel>),
}

impl ModelFile {
    /// Loads the built-in model that `name` selects, or else the file at that path.
    pub fn read(name: &Path) -> Result<Self> {
        BuiltIn::named(name).map_or_else(|| Self::open(name), BuiltIn::read)
    }

    pub fn into_pair_model(self) -> Result<PairModel> {
        match self {
            Self::Pair(model) => Ok(*model),
            Self::Diffusion(_) => {
                Err(Error::Model("expected a pair model, but found a diffusion model".into()))
            }
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_SIZE).read_to_end(&mut bytes))
            .map_err(Error::file(path))?;
        Self::from_bytes(&bytes).map_err(|error| error.within(format_args!("model {}", path.display())))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(b"PK\x03\x04") {
            return Err(Error::Model(
                "this looks like a PyTorch checkpoint: convert it with `oard import`".into(),
            ));
        }
        let (header, tensors): (serde_json::Value, _) = tensors::decode_tensors(MODEL_FORMAT, bytes)?;
        match header["kind"].as_str() {
            Some(pair::KIND) => PairModel::from_parts(header, &tensors).map(Box::new).map(Self::Pair),
            Some(diffusion::KIND) => {
                DiffusionModel::from_parts(header, &tensors).map(Box::new).map(Self::Diffusion)
            }
            _ => Err(Error::Model(format!("a model of kind {} needs a newer oard", header["kind"]))),
        }
    }
}
