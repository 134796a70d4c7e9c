//! The readers of PyTorch checkpoints and of pickled data sets.
#![no_main]

use std::io::{Cursor, Write};

use oard_fuzz::write_temporary_file;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

const VALID_CHECKPOINT: &[u8] = include_bytes!("../../tests/data/import/lightning.ckpt");

fn import(bytes: &[u8]) {
    drop(oard::import::import(
        write_temporary_file(bytes).path(),
        write_temporary_file(b"").path(),
        None,
        |_| {},
    ));
}

/// The stored checkpoint with another pickle in it, since the zip's checksum would stop a mutation.
fn replace_pickle(pickle: &[u8]) -> zip::result::ZipResult<Vec<u8>> {
    let (mut original, mut archive) =
        (ZipArchive::new(Cursor::new(VALID_CHECKPOINT))?, ZipWriter::new(Cursor::new(Vec::new())));
    for index in 0..original.len() {
        let entry = original.by_index_raw(index)?;
        if entry.name()?.ends_with("data.pkl") {
            archive.start_file(
                entry.name()?,
                SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            )?;
            archive.write_all(pickle)?;
        } else {
            archive.raw_copy_file(entry)?;
        }
    }
    Ok(archive.finish()?.into_inner())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    import(bytes);
    import(&replace_pickle(bytes).expect("the stored checkpoint is valid"));
});
