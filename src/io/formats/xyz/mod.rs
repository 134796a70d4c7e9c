//! XYZ and extended XYZ (<https://github.com/libAtoms/extxyz>).

mod columns;

use std::io::Read;
use std::path::Path;

use itertools::Itertools;

use self::columns::parse_atom_lines;
use super::fields::{Fields, quote_value};
use super::line_reader::{LineReader, parse_float};
use super::{Geometry, collect_geometries, find_first_nonblank};
use crate::chemistry::{StatedState, Structure, check_atom_count};
use crate::error::{Error, Result, bail};

/// A last number that is shorter than all others shows truncation if those have at least this many decimals.
const MIN_UNIFORM_DECIMALS: usize = 4;

/// One geometry of a file. An error in it is stored here, so that later frames can still be read.
#[derive(Debug)]
pub struct Frame {
    /// The one-based number of the line with its atom count.
    pub line: usize,
    pub fields: Fields,
    pub structure: Result<Structure>,
}

/// An iterator over the frames of an XYZ file.
pub struct Frames {
    reader: LineReader,
    /// Whether the last frame was invalid, so that lines are skipped up to the next atom count.
    is_resynchronizing: bool,
}

impl Frames {
    /// Opens a file, which may be compressed with gzip, or standard input for the path `-`.
    pub fn open(path: &Path) -> Result<Self> {
        LineReader::open(path).map(Self::from_reader)
    }

    /// Reads uncompressed text from any source. `path` names it in error messages.
    pub fn new(source: impl Read + Send + 'static, path: &Path) -> Self {
        Self::from_reader(LineReader::new(source, path))
    }

    /// As [`Frames::new`], but the stream may be compressed with gzip.
    pub(crate) fn from_stream(stream: impl Read + Send + 'static, path: &Path) -> Result<Self> {
        LineReader::from_stream(stream, path).map(Self::from_reader)
    }

    fn from_reader(reader: LineReader) -> Self {
        Self { reader, is_resynchronizing: false }
    }
}

impl Iterator for Frames {
    /// An error here means that the file is cut off or unreadable, and ends the iteration.
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Self::Item> {
        let frame = read_frame(&mut self.reader, self.is_resynchronizing).transpose()?;
        match &frame {
            Ok(frame) => self.is_resynchronizing = frame.structure.is_err(),
            Err(_) => self.reader.close(),
        }
        Some(frame.map_err(|error| error.within(self.reader.path.display())))
    }
}

pub(super) fn detect(lines: &[String]) -> bool {
    find_first_nonblank(lines).and_then(parse_atom_count).is_some()
}

pub(super) fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    collect_geometries(|| {
        let Some(Frame { fields, structure, .. }) = read_frame(reader, false)? else { return Ok(None) };
        let role = fields.get("role").map(str::to_lowercase);
        Ok(Some(Geometry { role, ..Geometry::new(structure?, fields.state) }))
    })
}

fn read_frame(reader: &mut LineReader, is_resynchronizing: bool) -> Result<Option<Frame>> {
    let count_line = loop {
        match reader.read_nonblank_line()? {
            None => return Ok(None),
            Some(text) if is_resynchronizing && parse_atom_count(&text).is_none() => {}
            Some(text) => break text,
        }
    };
    let line = reader.line_number;
    let locate_error = |error: Error| error.within(format_args!("the frame at line {line}"));
    let mut fields = Fields::default();
    let structure = match parse_atom_count(&count_line) {
        Some(atom_count) => {
            fields = Fields::parse(&reader.read_line()?.unwrap_or_default());
            read_atoms(reader, atom_count, &mut fields).map_err(locate_error)?
        }
        None => {
            let found = count_line.trim().chars().take(40).collect::<String>();
            Err(Error::Input(format!(
                "expected an atom count, but found {found:?}: is this XYZ, and the last count right?"
            )))
        }
    };
    Ok(Some(Frame { line, fields, structure: structure.map_err(locate_error) }))
}

/// The outer error ends the file; the inner one concerns only this frame.
fn read_atoms(reader: &mut LineReader, atom_count: usize, fields: &mut Fields) -> Result<Result<Structure>> {
    if let Err(error) = check_atom_count(atom_count) {
        return Ok(Err(error));
    }
    let mut rows = Vec::with_capacity(atom_count);
    while rows.len() < atom_count {
        match reader.read_nonblank_line()? {
            Some(text) if parse_atom_count(&text).is_none() => rows.push((reader.line_number, text)),
            next_line => {
                let message = format!(
                    "cut off: its count says {atom_count} atoms, but {} follow the comment line",
                    rows.len()
                );
                let is_end_of_file = next_line.as_ref().is_none_or(|text| !is_terminated(text));
                reader.unread_line(next_line);
                return if is_end_of_file {
                    Err(Error::Input(message))
                } else {
                    Ok(Err(Error::Input(message)))
                };
            }
        }
    }
    let structure = parse_atom_lines(&rows, fields);
    if !is_terminated(&rows[atom_count - 1].1) {
        let count_tokens = |(_, text): &(usize, String)| text.split_whitespace().count();
        if count_tokens(&rows[atom_count - 1]) < count_tokens(&rows[0])
            || rows[atom_count - 1].1.ends_with(['-', '+'])
        {
            structure.as_ref().map_err(|error| Error::Input(format!("cut off: {error}")))?;
        }
        if ends_inside_number(&rows) {
            bail!("cut off: its last number is shorter than all others (if it is whole, end the line)");
        }
    }
    Ok(structure)
}

fn is_terminated(line: &str) -> bool {
    line.ends_with(['\n', '\r'])
}

fn parse_atom_count(line: &str) -> Option<usize> {
    let mut tokens = line.split_whitespace();
    let count = tokens.next()?.parse().ok()?;
    // A line that starts with an atomic number or an index continues with coordinates.
    let mut is_number = tokens.map(|token| parse_float(token).is_ok());
    (is_number.next() != Some(true) && is_number.filter(|&is_number| is_number).count() < 3).then_some(count)
}

fn ends_inside_number(rows: &[(usize, String)]) -> bool {
    if rows.len() < 2 || rows[rows.len() - 1].1.ends_with(char::is_whitespace) {
        return false;
    }
    let coordinates = rows.iter().flat_map(|(_, text)| text.split_whitespace().skip(1).take(3));
    let mut decimals =
        coordinates.map(|token| token.split_once('.').map_or(0, |(_, tail)| tail.len())).collect_vec();
    let last = decimals.pop().unwrap_or(0);
    decimals.iter().all_equal()
        && decimals.first().is_some_and(|&count| count >= MIN_UNIFORM_DECIMALS && last < count)
}

/// One frame of extended XYZ, in Å. A structure with isotopes gets a `masses` column in Da, as ASE names it.
pub fn format_frame(structure: &Structure, fields: &[(&str, &str)]) -> String {
    let mut pairs = fields.iter().map(|(key, value)| format!("{key}={}", quote_value(value))).collect_vec();
    let mut atom_lines = format_atoms(structure);
    // Without `Properties`, the specification makes the whole line a comment.
    if structure.has_isotopes() {
        pairs.push("Properties=species:S:1:pos:R:3:masses:R:1".into());
        let append_mass = |(atom, line)| format!("{line} {:11.6}\n", structure.mass(atom));
        atom_lines = atom_lines.lines().enumerate().map(append_mass).collect();
    } else if !pairs.is_empty() {
        pairs.push("Properties=species:S:1:pos:R:3".into());
    }
    format!("{}\n{}\n{atom_lines}", structure.atom_count(), pairs.join(" "))
}

/// One line for each atom, with its symbol and its coordinates in Å.
pub(crate) fn format_atoms(structure: &Structure) -> String {
    let atoms = structure.elements.iter().zip(&structure.positions);
    atoms.map(|(element, p)| format!("{element:<2} {:13.6} {:13.6} {:13.6}\n", p.x, p.y, p.z)).collect()
}
