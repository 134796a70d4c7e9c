//! What the fuzz targets share.

use std::collections::BTreeMap;

use serde_json::Value;
use tempfile::NamedTempFile;

pub fn write_temporary_file(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().expect("the temporary directory exists");
    std::fs::write(&file, bytes).expect("the temporary file is writable");
    file
}

/// A tensor file with a corrected header length and checksum, so that a mutation reaches the
/// decoder. `None` if the header cannot be parsed.
pub fn repair_header(bytes: &[u8]) -> Option<Vec<u8>> {
    let rest = bytes.get(8..)?;
    let mut stream = serde_json::Deserializer::from_slice(rest).into_iter::<BTreeMap<String, Value>>();
    let mut header = stream.next()?.ok()?;
    // The header is padded with spaces to a multiple of eight bytes.
    let after = &rest[stream.byte_offset()..];
    let data = &after[after.iter().take(7).take_while(|&&byte| byte == b' ').count()..];

    let mut metadata: BTreeMap<String, String> =
        serde_json::from_value(header.remove("__metadata__")?).ok()?;
    metadata.remove("crc32");
    let mut hasher = crc32fast::Hasher::new();
    for (key, value) in &metadata {
        hasher.update(key.as_bytes());
        hasher.update(value.as_bytes());
    }
    for (name, tensor) in &header {
        let [start, end]: [usize; 2] = serde_json::from_value(tensor["data_offsets"].clone()).ok()?;
        hasher.update(name.as_bytes());
        hasher.update(data.get(start..end)?);
    }
    metadata.insert("crc32".into(), format!("{:08x}", hasher.finalize()));
    header.insert("__metadata__".into(), serde_json::to_value(metadata).ok()?);

    let header = serde_json::to_vec(&header).ok()?;
    Some([&(header.len() as u64).to_le_bytes()[..], &header, data].concat())
}
