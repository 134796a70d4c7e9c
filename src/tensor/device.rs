//! The device and the backend that run a network.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, bail};

/// The processor that runs the network. All other computation is on the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    #[default]
    Cpu,
    /// A GPU, indexed from 0. It requires the `torch` feature.
    Cuda(usize),
}

/// The implementation of the network's tensor operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Native on the CPU, LibTorch on CUDA.
    #[default]
    Auto,
    Native,
    /// LibTorch. It requires the `torch` feature.
    Torch,
}

impl Backend {
    /// The device for the diffusion model, which only LibTorch can run.
    #[cfg(feature = "torch")]
    pub(crate) fn select_diffusion_device(self, device: Device) -> Result<Device> {
        match self {
            Self::Native => {
                Err(Error::Device("the diffusion model runs on LibTorch, not on the native backend".into()))
            }
            _ => Ok(device),
        }
    }

    /// The LibTorch device, or `None` for the native backend. Fails if this build lacks the backend.
    pub(crate) fn select_torch_device(self, device: Device) -> Result<Option<Device>> {
        let feature = match (self, device) {
            (Self::Auto | Self::Native, Device::Cpu) => return Ok(None),
            (Self::Native, _) => {
                return Err(Error::Device("the native backend runs on the CPU only, not on CUDA".into()));
            }
            (_, Device::Cpu) => "the LibTorch backend",
            (_, Device::Cuda(_)) => "CUDA",
        };
        if cfg!(feature = "torch") { Ok(Some(device)) } else { Err(make_missing_torch_error(feature)) }
    }
}

/// The error for a `feature` that only the LibTorch build has.
pub fn make_missing_torch_error(feature: &str) -> Error {
    Error::Device(format!(
        "{feature} is not in this build of oard: build it with `scripts/with-libtorch cargo build --release --features torch`"
    ))
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase();
        match (name.as_str(), name.strip_prefix("cuda:").map(str::parse)) {
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(Ok(index))) => Ok(Self::Cuda(index)),
            _ => bail!("unknown device {text:.40?}: use cpu, cuda or cuda:N"),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => write!(formatter, "cpu"),
            Self::Cuda(index) => write!(formatter, "cuda:{index}"),
        }
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "native" => Ok(Self::Native),
            "torch" => Ok(Self::Torch),
            _ => bail!("unknown backend {text:.40?}: use auto, native or torch"),
        }
    }
}
