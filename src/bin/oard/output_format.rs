//! Agreement between an output's format and its file name extension.

use std::path::Path;

use itertools::Itertools;
use oard::handover::Program;
use oard::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum OutputFormat {
    Xyz,
    Json,
    Svg,
    InputFile(Program),
}

/// Extensions of structure, table, image and archive formats that oard does not write.
const UNSUPPORTED_EXTENSIONS: &str = "sdf sd mol mol2 pdb pdbqt ent cif mmcif cml smi smiles inchi gro gen \
    coord tmol vasp poscar traj molden fchk cube zmat gzmat mop mae xsf cjson csv tsv yaml yml npy npz h5 \
    hdf5 pkl db png jpg jpeg gif tif tiff bmp webp pdf eps ps html bz2 xz zst lz4 zip tar tgz 7z";

impl OutputFormat {
    /// Returns the formats that `extension` may denote, or `None` if it implies no format (`.out`).
    fn find_by_extension(extension: &str) -> Option<Vec<Self>> {
        let to_formats = |programs: &[Program]| programs.iter().copied().map(Self::InputFile).collect();
        Some(match extension {
            "xyz" | "extxyz" | "exyz" => vec![Self::Xyz],
            "json" | "jsonl" => vec![Self::Json],
            "svg" | "svgz" => vec![Self::Svg],
            "gjf" | "gjc" | "com" | "gau" => to_formats(&[Program::Gaussian]),
            "nw" | "nwi" => to_formats(&[Program::NwChem]),
            "qcin" => to_formats(&[Program::QChem]),
            "py" => to_formats(&[Program::PyScf, Program::Psi4]),
            "inp" | "in" => to_formats(Program::ALL),
            _ if UNSUPPORTED_EXTENSIONS.split_whitespace().contains(extension) => Vec::new(),
            _ => return None,
        })
    }

    fn describe(self) -> String {
        match self {
            Self::Xyz => "XYZ (.xyz)".into(),
            Self::Json => "JSON (.json)".into(),
            Self::Svg => "SVG (.svg)".into(),
            Self::InputFile(program) => format!("an input file for {}", program.name()),
        }
    }

    /// Refuses a `path` whose extension denotes another format. `option` is the one that gave `path`.
    pub fn check_extension(self, option: &str, path: &Path) -> Result<()> {
        let extension = get_format_extension(path);
        let formats = match Self::find_by_extension(&extension) {
            Some(formats) if !formats.contains(&self) => formats,
            _ => return Ok(()),
        };
        let programs = formats.iter().filter_map(|format| match format {
            Self::InputFile(program) => Some(program.name()),
            _ => None,
        });
        let hint = match formats.first() {
            Some(Self::InputFile(_)) => format!("is written by `oard ts --write {}`", { programs }.join("|")),
            Some(Self::Json) => "is written by `oard ts --json`".into(),
            Some(Self::Svg) => "is written by `oard ts --picture`".into(),
            Some(Self::Xyz) => "is for XYZ".into(),
            None => "is a format that oard does not write (it has XYZ, --json and --write PROGRAM)".into(),
        };
        Err(Error::Input(format!(
            "{option} {}: this output is {}, but .{extension} {hint}",
            path.display(),
            self.describe()
        )))
    }

    /// Selects the format of `-o path` from `--json` and `--write`, or else from its extension.
    pub fn select(path: &Path, json: bool, program: Option<Program>) -> Result<Self> {
        let has_json_extension =
            Self::find_by_extension(&get_format_extension(path)) == Some(vec![Self::Json]);
        let format = match program {
            Some(program) => Self::InputFile(program),
            None if json || has_json_extension => Self::Json,
            None => Self::Xyz,
        };
        format.check_extension("-o", path)?;
        Ok(format)
    }
}

/// Returns the file name of `path` without a final `.gz`.
pub fn strip_gzip_extension(path: &Path) -> &Path {
    let is_gzip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    Path::new(if is_gzip { path.file_stem() } else { path.file_name() }.unwrap_or_default())
}

fn get_format_extension(path: &Path) -> String {
    strip_gzip_extension(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
