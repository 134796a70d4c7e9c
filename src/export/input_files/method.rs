//! Electronic-structure methods in each program's spelling.

use itertools::Itertools;

use super::{Program, normalize_name, parse_keyword};
use crate::error::{Result, bail};

/// A dispersion correction that the input requests separately from the functional.
#[derive(Clone, Copy, PartialEq)]
pub enum Dispersion {
    /// D3 with zero damping.
    D3Zero,
    /// D3 with Becke–Johnson damping.
    D3Bj,
    D4,
}

const DISPERSION_SUFFIXES: [(&str, Dispersion); 7] = [
    ("-d3bj", Dispersion::D3Bj),
    ("-d3(bj)", Dispersion::D3Bj),
    ("-gd3bj", Dispersion::D3Bj),
    ("-d3", Dispersion::D3Zero),
    ("-d3zero", Dispersion::D3Zero),
    ("-d3(0)", Dispersion::D3Zero),
    ("-d4", Dispersion::D4),
];

#[derive(Clone, Copy, PartialEq)]
pub enum MethodKind {
    /// Hartree–Fock or a functional, to which a dispersion correction may be added.
    Plain,
    /// A functional that was fitted together with its dispersion term.
    DispersionIncluded,
    /// A functional with VV10 nonlocal correlation.
    Nonlocal,
    /// A "3c" method. `basis` is its basis set, for the programs that must be told.
    Composite {
        basis: Option<&'static str>,
    },
    Semiempirical,
}

pub struct Method {
    pub keyword: String,
    pub dispersion: Option<Dispersion>,
    pub kind: MethodKind,
}

/// A method whose spelling or availability differs between programs.
struct KnownMethod {
    /// Normalized names, separated by spaces.
    aliases: &'static str,
    kind: MethodKind,
    /// In the order of [`Program::ALL`]; empty where the program lacks the method. After `+` comes the
    /// suffix of a dispersion correction that this program must be asked for separately.
    keywords: [&'static str; 7],
}

/// From the manuals of ORCA 6, Gaussian 16, NWChem 7.2, Q-Chem 6, CP2K 2023, Psi4 1.11 and PySCF 2.15.
#[rustfmt::skip]
const KNOWN_METHODS: &[KnownMethod] = {
    use MethodKind::{DispersionIncluded as Included, Nonlocal, Plain, Semiempirical};
    const fn row(aliases: &'static str, kind: MethodKind, keywords: [&'static str; 7]) -> KnownMethod {
        KnownMethod { aliases, kind, keywords }
    }
    const fn composite(basis: &'static str) -> MethodKind {
        MethodKind::Composite { basis: Some(basis) }
    }
    &[
        row("hf", Plain, ["HF", "HF", "hfexch", "HF", "", "hf", "hf"]),
        row("pbe pbepbe", Plain, ["PBE", "PBEPBE", "xpbe96 cpbe96", "PBE", "PBE", "pbe", "pbe"]),
        row("pbe0 pbe1pbe", Plain, ["PBE0", "PBE1PBE", "pbe0", "PBE0", "PBE0", "pbe0", "pbe0"]),
        row("blyp", Plain, ["BLYP", "BLYP", "becke88 lyp", "BLYP", "BLYP", "blyp", "blyp"]),
        row("b3lyp", Plain, ["B3LYP", "B3LYP", "b3lyp", "B3LYP", "B3LYP", "b3lyp", "b3lyp"]),
        row("bp86", Plain, ["BP86", "BP86", "becke88 perdew86", "BP86", "", "bp86", "bp86"]),
        row("tpss tpsstpss", Plain, ["TPSS", "TPSSTPSS", "xtpss03 ctpss03", "TPSS", "", "tpss", "tpss"]),
        row("tpssh", Plain, ["TPSSh", "TPSSh", "xctpssh", "TPSSh", "", "tpssh", "tpssh"]),
        row("m062x", Plain, ["M062X", "M062X", "m06-2x", "M06-2X", "", "m06-2x", "m062x"]),
        row("m06l", Plain, ["M06L", "M06L", "m06-l", "M06-L", "", "m06-l", "m06l"]),

        row("wb97xd", Included, ["", "wB97XD", "", "wB97X-D", "", "wb97x-d", ""]),
        row("wb97xd3 wb97xd30 wb97xd3zero", Included, ["wB97X-D3", "", "wb97x-d3", "wB97X-D3", "", "wb97x-d3", ""]),
        row("wb97xd3bj", Included, ["wB97X-D3BJ", "", "", "", "", "wb97x-d3bj", "wb97x-d3bj"]),
        row("wb97md3bj", Included, ["wB97M-D3BJ", "", "", "", "", "wb97m-d3bj", "wb97m-d3bj"]),
        row("b97md3bj", Included, ["B97M-D3BJ", "", "", "", "", "b97m-d3bj", "b97m-d3bj"]),
        row("wb97xd4", Included, ["wB97X-D4", "", "", "", "", "", "wb97x-d4"]),
        row("wb97md4", Included, ["wB97M-D4", "", "", "", "", "", "wb97m-d4"]),
        row("b97md4", Included, ["B97M-D4", "", "", "", "", "", "b97m-d4"]),
        row("wm06d3", Included, ["", "", "", "wM06-D3", "", "", ""]),
        row("b97d b97d2", Included, ["B97-D", "B97D", "", "B97-D", "", "b97-d", ""]),
        row("b97d3 b97d3bj", Included, ["B97-D3", "B97D3", "becke97-d+-d3bj", "", "", "b97-d3bj", "b97-d+-d3bj"]),
        row("b97d30 b97d3zero", Included, ["", "", "becke97-d+-d3", "B97-D3(0)", "", "b97-d3zero", "b97-d+-d3"]),
        row("wb97xv", Nonlocal, ["wB97X-V", "", "", "wB97X-V", "", "wb97x-v", "wb97x-v"]),
        row("wb97mv", Nonlocal, ["wB97M-V", "", "", "wB97M-V", "", "wb97m-v", "wb97m-v"]),
        row("b97mv", Nonlocal, ["B97M-V", "", "", "B97M-V", "", "b97m-v", "b97m-v"]),

        row("hf3c", composite("MINIX"), ["HF-3c", "", "", "HF-3c", "", "hf-3c", ""]),
        row("pbeh3c", composite("def2-mSVP"), ["PBEh-3c", "", "", "PBEh-3c", "", "pbeh-3c", ""]),
        row("b973c", composite("def2-mTZVP"), ["B97-3c", "", "", "", "", "b97-3c", "b97-3c"]),
        row("r2scan3c", composite("def2-mTZVPP"), ["r2SCAN-3c", "", "", "", "", "r2scan-3c", "r2scan-3c"]),
        row("wb97x3c", composite("vDZP"), ["wB97X-3c", "", "", "", "", "wb97x-3c", ""]),

        row("xtb", Semiempirical, ["XTB", "", "", "", "XTB", "", ""]),
        row("xtb1 gfn1 gfn1xtb gfnxtb", Semiempirical, ["XTB1", "", "", "", "XTB", "", ""]),
        row("xtb2 gfn2 gfn2xtb", Semiempirical, ["XTB2", "", "", "", "", "", ""]),
        row("xtb0 gfn0 gfn0xtb", Semiempirical, ["XTB0", "", "", "", "", "", ""]),
        row("mndo", Semiempirical, ["MNDO", "MNDO", "", "", "", "", ""]),
        row("am1", Semiempirical, ["AM1", "AM1", "", "", "", "", ""]),
        row("pm3", Semiempirical, ["PM3", "PM3", "", "", "", "", ""]),
        row("pm6", Semiempirical, ["", "PM6", "", "", "", "", ""]),
        row("pm7", Semiempirical, ["", "PM7", "", "", "", "", ""]),
    ]
};

/// Parts of the names of semiempirical methods that are not in the table, such as `PM6-D3H4`.
const SEMIEMPIRICAL_MARKERS: [&str; 11] =
    ["xtb", "gfn", "dftb", "am1", "rm1", "pm3", "pm6", "pm7", "pddg", "mndo", "indo"];

impl Method {
    /// Converts `name` (`None` for the default) to the spelling of `program`. An unknown name is kept.
    pub fn parse(name: Option<&str>, program: Program) -> Result<Self> {
        let default = if program == Program::Cp2k { "PBE-D3BJ" } else { "PBE0-D3BJ" };
        let name = parse_keyword("method", name.unwrap_or(default))?;
        // The whole name is looked up first: ωB97X-D3BJ, for one, is not ωB97X plus D3(BJ).
        if let Some(method) = Self::find_known(&name, program)? {
            return Ok(method);
        }
        let (functional, dispersion) = split_dispersion(&name);
        let method = match Self::find_known(functional, program)? {
            Some(method) => method,
            None => Self::classify_unknown(functional, program)?,
        };
        match dispersion {
            Some(dispersion) => method.add_dispersion(dispersion, functional, program),
            None => Ok(method),
        }
    }

    fn find_known(name: &str, program: Program) -> Result<Option<Self>> {
        let key = normalize_name(name);
        let Some(known) = KNOWN_METHODS.iter().find(|known| known.aliases.split(' ').contains(key.as_str()))
        else {
            return Ok(None);
        };
        let available = Program::ALL.iter().zip(known.keywords).filter(|(_, keyword)| !keyword.is_empty());
        let Some((_, keyword)) = available.clone().find(|(other, _)| **other == program) else {
            let programs = available.map(|(other, _)| other.name()).join(", ");
            bail!("the method {name} is not available for {}: it is for {programs}", program.name());
        };
        let (keyword, suffix) = keyword.split_once('+').unwrap_or((keyword, ""));
        let kind = match (known.kind, program) {
            (MethodKind::Composite { .. }, Program::Orca | Program::Psi4) => {
                MethodKind::Composite { basis: None }
            }
            (kind, _) => kind,
        };
        Ok(Some(Self { keyword: keyword.to_owned(), dispersion: split_dispersion(suffix).1, kind }))
    }

    fn classify_unknown(name: &str, program: Program) -> Result<Self> {
        let key = normalize_name(name);
        let (kind, programs): (_, &[Program]) = if key.ends_with("3c") {
            (MethodKind::Composite { basis: None }, &[Program::Orca, Program::Psi4])
        } else if SEMIEMPIRICAL_MARKERS.iter().any(|marker| key.contains(marker)) {
            (MethodKind::Semiempirical, &[Program::Orca, Program::Gaussian])
        } else {
            (MethodKind::Plain, Program::ALL)
        };
        if program == Program::Cp2k {
            bail!("oard cannot set up {name} for cp2k: choose PBE, PBE0, BLYP, B3LYP or xTB");
        }
        if !programs.contains(&program) {
            bail!("the method {name} is not available for {}", program.name());
        }
        Ok(Self { keyword: name.to_owned(), dispersion: None, kind })
    }

    /// `name` is the functional as the user wrote it.
    fn add_dispersion(self, dispersion: Dispersion, name: &str, program: Program) -> Result<Self> {
        let key = normalize_name(name);
        if self.kind != MethodKind::Plain {
            bail!("the method {name} takes no added dispersion correction: remove the suffix");
        }
        if ["wb97x", "wb97m", "b97m", "b97"].contains(&key.as_str()) {
            bail!(
                "{name} was refitted for each dispersion correction, but not for this one: try {name}-D3BJ"
            );
        }
        if dispersion == Dispersion::D3Bj && ["m05", "m06"].iter().any(|family| key.starts_with(family)) {
            bail!("{name} has no D3(BJ) parameters: use {name}-D3, which has zero damping");
        }
        if dispersion == Dispersion::D4
            && matches!(program, Program::Gaussian | Program::NwChem | Program::Cp2k)
        {
            bail!("D4 dispersion is not available for {}: use {name}-D3BJ", program.name());
        }
        Ok(Self { dispersion: Some(dispersion), ..self })
    }

    /// Whether the user may choose the basis set.
    pub fn takes_basis(&self) -> bool {
        !matches!(self.kind, MethodKind::Composite { .. } | MethodKind::Semiempirical)
    }

    /// Selects the text for this method's separate dispersion correction; empty if it has none.
    pub fn select_dispersion_text(&self, [d3_zero, d3_bj, d4]: [&'static str; 3]) -> &'static str {
        match self.dispersion {
            None => "",
            Some(Dispersion::D3Zero) => d3_zero,
            Some(Dispersion::D3Bj) => d3_bj,
            Some(Dispersion::D4) => d4,
        }
    }
}

/// Splits an ASCII `name` into the functional and the dispersion correction of its suffix.
fn split_dispersion(name: &str) -> (&str, Option<Dispersion>) {
    match DISPERSION_SUFFIXES.iter().find(|(suffix, _)| name.to_lowercase().ends_with(suffix)) {
        Some(&(suffix, dispersion)) => (&name[..name.len() - suffix.len()], Some(dispersion)),
        None => (name, None),
    }
}
