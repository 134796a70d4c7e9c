//! The reader of model files.
#![no_main]

use oard::{Backend, Device, Model};
use oard_fuzz::{repair_header, write_temporary_file};

fn load(bytes: &[u8]) -> oard::Result<Model> {
    Model::load(Some(write_temporary_file(bytes).path()), Device::Cpu, Backend::Native)
}

libfuzzer_sys::fuzz_target!(
    init: {
        // With a wrong repair, every input would stop at the checksum and nothing would be tested.
        let valid = repair_header(include_bytes!("../../tests/data/format-1/model.safetensors"));
        load(&valid.expect("the stored model has a header")).expect("a repaired model loads");
    },
    |bytes: &[u8]| drop(load(repair_header(bytes).as_deref().unwrap_or(bytes)))
);
