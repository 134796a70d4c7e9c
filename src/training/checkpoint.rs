//! Checkpoint files. Random numbers derive from the seed and the step, so no generator state is stored.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result, bail};
use crate::io::tensors::{Tensors, decode_tensors, encode_tensors};
use crate::io::write_whole;

const FORMAT: &str = "oard-checkpoint";
/// The stages that write a checkpoint beside the output.
pub const STAGES: [&str; 4] = ["distillation", "geometry", "samples", "confidence"];
/// Settings that checkpoints of version 0.1.0 lack.
const ADDED_SETTINGS: [&str; 3] = ["labels", "replay", "defaults_version"];

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(rename = "steps_done")]
    completed_steps: u64,
    settings: Value,
}

pub struct Checkpoint {
    pub path: PathBuf,
    /// Everything that determines the result. A checkpoint is resumed only if its settings are equal.
    pub settings: Value,
}

impl Checkpoint {
    pub fn write(&self, completed_steps: u64, tensors: &Tensors) -> Result<()> {
        let header = Header { completed_steps, settings: self.settings.clone() };
        write_whole(&self.path, &encode_tensors(FORMAT, &header, tensors)?)
    }

    /// Applies `unpack` to the step count and the tensors; `None` if the file does not exist.
    ///
    /// A file that lacks some of [`ADDED_SETTINGS`] is rewritten with them, so that later changes are detected.
    pub fn read<T>(&self, unpack: impl FnOnce(u64, &Tensors) -> Result<T>) -> Result<Option<T>> {
        let Some((header, tensors)) = read_file(&self.path)? else {
            return Ok(None);
        };
        let unpacked = self
            .check_settings(&header.settings)
            .and_then(|()| unpack(header.completed_steps, &tensors))
            .map_err(|error| error.within(self.path.display()))?;
        if ADDED_SETTINGS.iter().any(|key| header.settings.get(key).is_none()) {
            self.write(header.completed_steps, &tensors)?;
        }
        Ok(Some(unpacked))
    }

    fn check_settings(&self, stored_settings: &Value) -> Result<()> {
        for (key, value) in self.settings.as_object().into_iter().flatten() {
            // Parsing may change the last bit of a float, so both values take the same round trip.
            let expected = serde_json::from_str::<Value>(&value.to_string()).ok();
            let stored = stored_settings.get(key);
            if stored != expected.as_ref() && (stored.is_some() || !ADDED_SETTINGS.contains(&key.as_str())) {
                let name = if key == "labels" { "data labels" } else { key };
                bail!(
                    "this checkpoint comes from a run whose {name} differed: revert the change, or delete the checkpoint to restart"
                );
            }
        }
        Ok(())
    }
}

pub fn get_checkpoint_path(output: &Path, stage: &str) -> PathBuf {
    output.with_extension(format!("{stage}.checkpoint"))
}

/// The settings stored in a checkpoint; `None` if the file does not exist.
pub fn read_settings(path: &Path) -> Result<Option<Value>> {
    Ok(read_file(path)?.map(|(header, _)| header.settings))
}

fn read_file(path: &Path) -> Result<Option<(Header, Tensors)>> {
    if !path.exists() {
        return Ok(None);
    }
    let bytes = std::fs::read(path).map_err(Error::file(path))?;
    decode_tensors(FORMAT, &bytes).map(Some).map_err(|error| error.within(path.display()))
}
