//! The validated settings and the molecule of one job, shared by all writers.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::method::{Method, MethodKind};
use super::solvent::Solvent;
use super::{DeckOptions, Program, basis, include_if};
use crate::chemistry::{Bond, Element, State, Structure};
use crate::error::{Result, bail};
use crate::reaction_path::Handover;

/// The limit on the characters of a job name, including its checksum.
const MAX_NAME_LENGTH: usize = 40;
const MAX_CORES: u32 = 100_000;
/// In MB. Less is a mistaken unit: none of the programs runs in it.
const MIN_MEMORY_PER_CORE: u64 = 250;
/// The limit on the bonds of each kind in the title, which some programs read as one line.
const MAX_TITLE_BONDS: usize = 4;

/// [`DeckOptions`] in the spelling of one program.
pub struct Settings {
    pub method: Method,
    /// The basis set that the user or the method specifies.
    basis: Option<String>,
    pub solvent: Option<&'static Solvent>,
    pub cores: Option<u32>,
    /// For the whole job, in MB.
    pub memory_mb: Option<u64>,
    pub irc: bool,
    pub name: String,
}

impl Settings {
    pub fn new(program: Program, options: &DeckOptions) -> Result<Self> {
        let method = Method::parse(options.method.as_deref(), program)?;
        let basis = match (&options.basis, method.kind) {
            (None, MethodKind::Composite { basis }) => basis.map(str::to_owned),
            (None, _) => None,
            (Some(basis), _) if method.takes_basis() => Some(basis::parse_basis(basis, program)?),
            (Some(basis), _) => {
                bail!(
                    "the method {} defines its own basis set: remove the basis {basis:.60?}",
                    method.keyword
                )
            }
        };
        let solvent = options.solvent.as_deref().map(Solvent::find).transpose()?;
        if solvent.is_some() && program == Program::Cp2k && !method.takes_basis() {
            bail!("cp2k has no implicit solvent for {}: choose a functional as the method", method.keyword);
        }
        let settings = Self {
            method,
            basis,
            solvent,
            cores: options.cores,
            memory_mb: options.memory_mb,
            irc: options.irc,
            name: sanitize_name(&options.name),
        };
        if let Some(cores) = options.cores.filter(|cores| !(1..=MAX_CORES).contains(cores)) {
            bail!("the number of cores is {cores}, but must be from 1 to {MAX_CORES}");
        }
        if let Some(memory) = settings.get_memory_per_core().filter(|&memory| memory < MIN_MEMORY_PER_CORE) {
            bail!(
                "the memory comes to {memory} MB per core, under the minimum of {MIN_MEMORY_PER_CORE} MB: \
                 give the total for all cores"
            );
        }
        Ok(settings)
    }

    /// In MB.
    pub fn get_memory_per_core(&self) -> Option<u64> {
        Some(self.memory_mb? / u64::from(self.cores.unwrap_or(1)))
    }
}

/// Reduces `name` to characters that are literal in every program. Distinct names stay distinct.
fn sanitize_name(name: &str) -> String {
    let is_literal = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    if name.is_empty() || name == "-" {
        return DeckOptions::default().name;
    }
    if name.len() <= MAX_NAME_LENGTH && name.chars().all(is_literal) && !name.starts_with('-') {
        return name.to_owned();
    }
    let suffix = format!("_{:08x}", crc32fast::hash(name.as_bytes()));
    let characters = name.trim_start_matches('-').chars().take(MAX_NAME_LENGTH - suffix.len());
    characters.map(|character| if is_literal(character) { character } else { '_' }).collect::<String>()
        + &suffix
}

pub struct Job<'a> {
    pub handover: &'a Handover,
    pub ts: &'a Structure,
    pub state: State,
    pub settings: Settings,
    /// `None` if the program must not be given a basis set.
    pub basis: Option<String>,
    pub changing_bonds: Vec<Bond>,
    /// The initial Cartesian Hessian, `[3n][3n]` in Hartree/Bohr², if the input is to read one.
    pub hessian: Option<&'a DMatrix<f64>>,
}

impl<'a> Job<'a> {
    pub fn new(
        handover: &'a Handover,
        program: Program,
        options: &DeckOptions,
        reads_hessian: bool,
    ) -> Result<Self> {
        let (ts, state, settings) = (&handover.ts, handover.state, Settings::new(program, options)?);
        // With xTB, CP2K drops the atom labels from the restart file that the frequency run reads.
        if program == Program::Cp2k && !settings.method.takes_basis() && ts.has_isotopes() {
            bail!(
                "cp2k loses isotope masses with {}: choose a functional as the method",
                settings.method.keyword
            );
        }
        let select_default = || basis::select_default_basis(program, ts, state.charge);
        Ok(Self {
            handover,
            ts,
            state,
            basis: settings.basis.clone().or_else(|| settings.method.takes_basis().then(select_default)),
            settings,
            changing_bonds: handover.find_changing_bonds().concat(),
            hessian: handover.hessian.as_ref().filter(|_| reads_hessian),
        })
    }

    pub fn format_title(&self) -> String {
        let describe_bonds = |(verb, bonds): (&str, Vec<Bond>)| {
            let labels = bonds.iter().map(|&(i, j)| format!("{}-{}", self.ts.label(i), self.ts.label(j)));
            include_if(!bonds.is_empty(), format!(", {verb} {}", labels.take(MAX_TITLE_BONDS).join(" ")))
                + &include_if(bonds.len() > MAX_TITLE_BONDS, " and more")
        };
        let changes = ["breaking", "forming"].into_iter().zip(self.handover.find_changing_bonds());
        let origin = if self.handover.confidence.is_some() { "guess" } else { "saddle" };
        format!(
            "Saddle search for {} from an oard {origin}{}",
            self.ts.formula(),
            changes.map(describe_bonds).join("")
        )
    }

    /// Returns a line per atom in Å, without a final newline. For an isotopically labelled atom,
    /// `format_isotope` gives the text after the element symbol and the text after the coordinates.
    pub fn format_atoms(&self, format_isotope: impl Fn(&Isotope) -> (String, String)) -> String {
        let format_atom = |(atom, position): (usize, &crate::chemistry::Point)| {
            let (tag, suffix) = self.get_isotope(atom).as_ref().map(&format_isotope).unwrap_or_default();
            let label = format!("{}{tag}", self.ts.elements[atom]);
            format!("{label:<2} {:13.6} {:13.6} {:13.6}{suffix}", position.x, position.y, position.z)
        };
        self.ts.positions.iter().enumerate().map(format_atom).join("\n")
    }

    pub fn get_isotope(&self, atom: usize) -> Option<Isotope> {
        let mass_number = self.ts.mass_numbers()[atom];
        (mass_number > 0).then(|| Isotope { atom, mass_number, mass: self.ts.mass(atom) })
    }

    pub fn list_isotopes(&self) -> Vec<Isotope> {
        (0..self.ts.atom_count()).filter_map(|atom| self.get_isotope(atom)).collect()
    }

    /// Returns a line per changing bond. `format_bond` takes atom indices from 0.
    pub fn format_changing_bonds(&self, format_bond: impl Fn(usize, usize) -> String) -> String {
        self.changing_bonds.iter().map(|&(i, j)| format_bond(i, j)).join("\n")
    }

    /// Whether to relax with the changing bonds frozen. That needs such a bond and another degree of
    /// freedom, and would move the atoms away from the geometry of a supplied Hessian.
    pub fn needs_relaxation(&self) -> bool {
        let degrees_of_freedom = (3 * self.ts.atom_count()).saturating_sub(6);
        self.hessian.is_none() && (1..degrees_of_freedom).contains(&self.changing_bonds.len())
    }

    pub fn is_open_shell(&self) -> bool {
        self.state.multiplicity > 1
    }

    /// Lists the elements that need def2's effective core potential, for programs that do not add it.
    pub fn list_ecp_elements(&self) -> Result<Vec<Element>> {
        basis::list_ecp_elements(self.basis.as_deref().unwrap_or_default(), self.ts)
    }
}

pub struct Isotope {
    pub atom: usize,
    pub mass_number: u16,
    /// In Da.
    pub mass: f64,
}

/// Returns the lower triangle of `matrix`, row by row.
pub fn list_lower_triangle(matrix: &DMatrix<f64>) -> Vec<f64> {
    (0..matrix.nrows()).flat_map(|row| (0..=row).map(move |column| matrix[(row, column)])).collect()
}

/// Returns a line per row of `matrix`, without a final newline.
pub fn format_matrix(matrix: &DMatrix<f64>) -> String {
    matrix.row_iter().map(|row| row.iter().map(|value| format!("{value:11.8}")).join(" ")).join("\n")
}
