//! MOL and SDF files, V2000 and V3000 (BIOVIA, "CTfile Formats"). Their bonds serve only to find implicit
//! hydrogens and unpaired electrons.

mod table;
mod v2000;
mod v3000;

use super::line_reader::LineReader;
use super::state_comment::{Key, classify_key};
use super::{Geometry, collect_geometries};
use crate::chemistry::StatedState;
use crate::error::{Result, bail};

/// The counts line is the fourth, but blank lines before it are lost or added in editing.
const MAX_HEADER_LINE_COUNT: usize = 12;
/// The columns of the program line that hold `2D` or `3D`.
const DIMENSION_COLUMNS: std::ops::Range<usize> = 20..22;

pub fn detect(lines: &[String]) -> bool {
    (0..lines.len().min(MAX_HEADER_LINE_COUNT))
        .any(|index| is_counts_line(&lines[index], lines.get(index + 1)))
}

pub fn read(reader: &mut LineReader, overrides: StatedState) -> Result<Vec<Geometry>> {
    collect_geometries(|| read_record(reader, overrides))
}

/// A counts line without a version stamp is recognized by the atom line that follows it.
fn is_counts_line(line: &str, next_line: Option<&String>) -> bool {
    let line = line.trim().to_uppercase();
    let numbers = line.strip_suffix("V2000").or(line.strip_suffix("V3000"));
    let is_numeric = |text: &str| {
        text.split_whitespace().count() >= 2 && text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace())
    };
    match numbers {
        Some(numbers) => is_numeric(numbers),
        None => is_numeric(&line) && next_line.is_some_and(|line| v2000::is_atom_line(line)),
    }
}

/// The next record, or `None` at the end of the file.
fn read_record(reader: &mut LineReader, overrides: StatedState) -> Result<Option<Geometry>> {
    let mut header = Vec::new();
    let counts_line = loop {
        match reader.read_nonblank_line()? {
            None if header.is_empty() => return Ok(None),
            Some(line) if is_counts_line(&line, reader.peek_lines(1)?.first()) => break line,
            Some(line) if header.len() < MAX_HEADER_LINE_COUNT => header.push(line),
            _ => bail!("line {}: the record has no counts line", reader.line_number),
        }
    };
    let table = match counts_line.to_uppercase().contains("V3000") {
        true => v3000::read_table(reader),
        false => v2000::read_table(reader, &counts_line),
    };
    let table = table.map_err(|error| reader.locate_error(error))?;
    let is_marked_2d = header
        .iter()
        .any(|line| line.get(DIMENSION_COLUMNS).is_some_and(|code| code.eq_ignore_ascii_case("2D")));
    let (statements, role) = read_data_items(reader)?;
    let geometry = table.into_geometry(is_marked_2d, &(header.concat() + &statements), overrides)?;
    Ok(Some(Geometry { role, ..geometry }))
}

/// The SDF data items that state a charge or a spin, as `key=value` text, and the `role` item.
fn read_data_items(reader: &mut LineReader) -> Result<(String, Option<String>)> {
    let (mut statements, mut role) = (Vec::new(), None);
    // Concatenated MOL files have no separator.
    let lines = reader.peek_lines(MAX_HEADER_LINE_COUNT)?;
    if detect(&lines[..lines.iter().position(|line| line.starts_with("$$$$")).unwrap_or(lines.len())]) {
        return Ok((String::new(), None));
    }
    while let Some(line) = reader.read_nonblank_line()?.filter(|line| !line.starts_with("$$$$")) {
        let Some(name) = line.strip_prefix('>').and_then(|rest| rest.split(['<', '>']).nth(1)) else {
            continue;
        };
        let value = reader.peek_lines(1)?.concat().trim().to_lowercase();
        if name.eq_ignore_ascii_case("role") {
            role = Some(value);
        } else if matches!(
            classify_key(name),
            Some(Key::Charge | Key::Multiplicity | Key::Unpaired | Key::Spin)
        ) && !value.is_empty()
        {
            statements.push(format!("{}={value}", name.replace(' ', "_")));
        }
    }
    Ok((statements.join(" "), role))
}

/// The next line of the connection table, in upper case. The table must continue to `M  END`.
fn read_table_line(reader: &mut LineReader) -> Result<String> {
    match reader.read_nonblank_line()? {
        Some(line) if !line.starts_with("$$$$") => Ok(line.to_uppercase()),
        _ => bail!("cut off: the record ends before its M  END"),
    }
}
