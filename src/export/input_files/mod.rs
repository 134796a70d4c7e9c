//! Input files for quantum chemistry programs. As far as its program allows, each one relaxes the
//! guess with the changing bonds frozen, computes a Hessian, optimizes the saddle, and verifies it by
//! frequencies and the intrinsic reaction coordinate (IRC). A supplied Hessian replaces the first two.

mod basis;
mod cp2k;
mod gaussian;
mod job;
mod method;
mod nwchem;
mod orca;
mod psi4;
mod pyscf;
mod qchem;
mod solvent;

use std::str::FromStr;

use itertools::Itertools;

use self::job::{Job, Settings};
use crate::error::{Error, Result, bail};
use crate::reaction_path::Handover;

/// The step limit of one optimization. The defaults of several programs (20 to 50) are too low.
const MAX_STEPS: usize = 150;
/// The limit on IRC points in each direction.
const MAX_IRC_POINTS: usize = 40;
/// The limit on the characters in the name of a method or a basis set.
const MAX_KEYWORD_LENGTH: usize = 60;

/// A program that oard writes input files for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    Orca,
    Gaussian,
    NwChem,
    QChem,
    Cp2k,
    Psi4,
    PyScf,
}

impl Program {
    pub const ALL: &[Self] =
        &[Self::Orca, Self::Gaussian, Self::NwChem, Self::QChem, Self::Cp2k, Self::Psi4, Self::PyScf];

    pub fn name(self) -> &'static str {
        match self {
            Self::Orca => "orca",
            Self::Gaussian => "gaussian",
            Self::NwChem => "nwchem",
            Self::QChem => "qchem",
            Self::Cp2k => "cp2k",
            Self::Psi4 => "psi4",
            Self::PyScf => "pyscf",
        }
    }
}

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = normalize_name(text);
        match Self::ALL.iter().find(|program| program.name() == name) {
            Some(&program) => Ok(program),
            None => {
                let names = Self::ALL.iter().map(|program| program.name()).join(", ");
                bail!("unknown program {text:.40?}: use {names}")
            }
        }
    }
}

/// The settings of an input file. `docs/dft-programs.md` has the defaults and the known names.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeckOptions {
    /// A functional, optionally followed by `-d3bj`, `-d3` or `-d4`; or a composite or semiempirical method.
    pub method: Option<String>,
    pub basis: Option<String>,
    /// The name of an implicit solvent, such as `water` or `thf`.
    pub solvent: Option<String>,
    /// The number of cores that the job runs on.
    pub cores: Option<u32>,
    /// The memory of the whole job, over all cores, in MB.
    pub memory_mb: Option<u64>,
    /// Whether to end by following the intrinsic reaction coordinate in both directions.
    pub irc: bool,
    /// The prefix of the job's own files. A name of over 40 characters, or with any but ASCII letters,
    /// digits, `-` and `_`, is reduced to those and followed by a checksum, so that it stays unique.
    pub name: String,
}

impl Default for DeckOptions {
    fn default() -> Self {
        Self {
            method: None,
            basis: None,
            solvent: None,
            cores: None,
            memory_mb: None,
            irc: true,
            name: "ts".into(),
        }
    }
}

impl DeckOptions {
    /// Reports the errors that do not depend on the molecule, so that a caller can fail early.
    pub fn check(&self, program: Program) -> Result<()> {
        Settings::new(program, self).map(drop)
    }
}

/// An input file and the files that it reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputFiles {
    pub input: String,
    /// The name and the text of each file that belongs in the input's directory.
    pub companions: Vec<(String, String)>,
}

pub fn write_input_files(
    handover: &Handover,
    program: Program,
    options: &DeckOptions,
    allow_companions: bool,
) -> Result<InputFiles> {
    let reads_hessian = match program {
        Program::Gaussian | Program::Psi4 | Program::PyScf => true,
        Program::Orca | Program::NwChem => allow_companions,
        // Q-Chem reads only the Hessian of its own previous job, and the dimer method uses none.
        Program::QChem | Program::Cp2k => false,
    };
    let job = Job::new(handover, program, options, reads_hessian)?;
    let (input, companion) = match program {
        Program::Orca => (orca::format_input(&job), orca::format_hessian_file(&job)),
        Program::Gaussian => (gaussian::format_input(&job), None),
        Program::NwChem => (nwchem::format_input(&job)?, nwchem::format_hessian_file(&job)),
        Program::QChem => (qchem::format_input(&job)?, None),
        Program::Cp2k => (cp2k::format_input(&job), None),
        Program::Psi4 => (psi4::format_input(&job), None),
        Program::PyScf => (pyscf::format_input(&job)?, None),
    };
    Ok(InputFiles { input, companions: companion.into_iter().collect() })
}

/// Returns `text` if `condition` holds, and an empty string otherwise.
fn include_if(condition: bool, text: impl Into<String>) -> String {
    if condition { text.into() } else { String::new() }
}

/// Returns the key under which a name is looked up: lower case, without separators or parentheses.
fn normalize_name(name: &str) -> String {
    name.to_lowercase().replace([' ', '-', '_', ',', '(', ')'], "")
}

/// Converts a name copied from a paper (`ωB97X–D`, `r²SCAN`) to ASCII, and refuses any text that a
/// program could parse as more than one keyword. `option` names the text in the error.
fn parse_keyword(option: &str, text: &str) -> Result<String> {
    let keyword = text.trim().replace('ω', "w").replace('²', "2").replace(['‐', '‑', '–', '−'], "-");
    let is_keyword = keyword.starts_with(|first: char| first.is_ascii_alphanumeric())
        && keyword
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "+-*(),._".contains(character));
    if !is_keyword || keyword.len() > MAX_KEYWORD_LENGTH {
        bail!(
            "the {option} {text:.MAX_KEYWORD_LENGTH$?} is not one name of ASCII letters, digits and + - * ( ) , . _"
        );
    }
    Ok(keyword)
}
