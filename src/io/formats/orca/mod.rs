//! ORCA input and output files (ORCA 6 manual, "Input of Coordinates").

pub mod input;
pub mod output;

use super::atom_list::Nuclide;
use super::line_reader::split_tokens;
use crate::chemistry::{Element, StatedState};
use crate::error::Result;

const COORDINATE_TYPES: [&str; 7] = ["xyz", "int", "internal", "gzmt", "xyzfile", "gzmtfile", "pdbfile"];

/// The line `* type charge multiplicity [file]` that opens a coordinate block.
struct BlockHeader {
    /// In lower case.
    coordinate_type: String,
    state: StatedState,
    file_name: Option<String>,
}

impl BlockHeader {
    fn parse(line: &str) -> Option<Self> {
        let text = line.trim().strip_prefix('*')?.trim_end_matches('*').replace('−', "-");
        let [coordinate_type, charge, multiplicity, ref name @ ..] = split_tokens(&text)[..] else {
            return None;
        };
        let coordinate_type = coordinate_type.to_lowercase();
        let state = StatedState {
            charge: Some(charge.parse().ok()?),
            multiplicity: Some(multiplicity.parse().ok()?),
        };
        let file_name = (!name.is_empty()).then(|| name.join(" ").trim_matches('"').to_owned());
        COORDINATE_TYPES.contains(&coordinate_type.as_str()).then_some(Self {
            coordinate_type,
            state,
            file_name,
        })
    }
}

/// A comment runs from `#` to the next `#` or to the end of the line.
fn strip_comments(line: &str) -> String {
    line.split('#').step_by(2).collect::<Vec<_>>().join(" ")
}

/// `None` for a dummy atom, a ghost atom (`O:`), a point charge or an embedding potential (`Na>`).
fn parse_label(label: &str) -> Result<Option<Nuclide>> {
    let symbol = label.split('(').next().unwrap_or_default();
    match ["da", "x", "xx", "q", "-"].contains(&symbol.to_lowercase().as_str()) || label.contains([':', '>'])
    {
        true => Ok(None),
        false => Element::parse_nuclide(symbol).map(Some),
    }
}
