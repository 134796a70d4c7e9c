//! ORCA 6: a compound job. Atom indices start at 0.

use itertools::Itertools;

use super::job::{Job, Settings};
use super::method::MethodKind;
use super::{MAX_IRC_POINTS, MAX_STEPS, include_if};
use crate::chemistry::{Bond, Point, State, Unit};

/// In MB.
const DEFAULT_MEMORY_PER_CORE: u64 = 3000;
/// ORCA exceeds `%maxcore`, so its manual advises setting this percentage of the available memory.
const MAXCORE_PERCENTAGE: u64 = 75;
const HESSIAN_COLUMNS_PER_BLOCK: usize = 5;

pub fn format_input(job: &Job) -> String {
    let Job { settings, state: State { charge, multiplicity }, .. } = job;
    let (title, keywords) = (job.format_title(), format_method_keywords(job));
    let atoms = job.format_atoms(|isotope| (String::new(), format!(" M = {:.6}", isotope.mass)));
    let geometry = format!("* xyz {charge} {multiplicity}\n{atoms}\n*\n");
    let constraints = job.format_changing_bonds(|i, j| format!("    {{B {i} {j} C}}"));
    let relaxation = format!(
        "# Relax with the changing bonds frozen.
New_Step
! {keywords} LooseOpt
%geom
  MaxIter {MAX_STEPS}
  Constraints
{constraints}
  end
end
{geometry}Step_End
"
    );
    let (relaxation, search_geometry) = match (job.needs_relaxation(), job.list_isotopes().is_empty()) {
        (true, true) => (relaxation, String::new()),
        // A step inherits the coordinates of the previous one but is not documented to inherit its masses.
        (true, false) | (false, _) => (String::new(), geometry),
    };

    let added_bonds = job.format_changing_bonds(|i, j| format!("    {{B {i} {j} A}}"));
    let mode = find_dominant_bond(job).map_or(String::new(), |(i, j)| {
        format!("  Modify_Internal\n{added_bonds}\n  end\n  TS_Mode {{B {i} {j}}} end\n")
    });
    let is_numerical = matches!(settings.method.kind, MethodKind::Nonlocal | MethodKind::Semiempirical);
    let frequencies = if is_numerical { "NumFreq" } else { "Freq" };
    let hessian = match job.hessian {
        Some(_) => format!("  InHess Read\n  InHessName \"{}\"\n", get_hessian_file_name(job)),
        None => "  Calc_Hess true\n".into(),
    } + &include_if(is_numerical, "  NumHess true\n");
    let irc_keyword = include_if(settings.irc, " IRC");
    let irc = include_if(settings.irc, format!("%irc\n  MaxIter {MAX_IRC_POINTS}\n  Direction both\nend\n"));
    let memory = settings
        .get_memory_per_core()
        .map_or(DEFAULT_MEMORY_PER_CORE, |total| total * MAXCORE_PERCENTAGE / 100);
    let cores = settings.cores.map(|cores| format!("%pal nprocs {cores} end\n")).unwrap_or_default();
    format!(
        "# {title}
%maxcore {memory}
{cores}
%Compound
{relaxation}# Optimize the saddle. Exactly one frequency should then be imaginary.
New_Step
! {keywords} OptTS {frequencies}{irc_keyword}
%geom
  MaxIter {MAX_STEPS}
{hessian}  Recalc_Hess 25
{mode}end
{irc}{search_geometry}Step_End
End
"
    )
}

fn format_method_keywords(job: &Job) -> String {
    let Settings { method, solvent, .. } = &job.settings;
    let dispersion = method.select_dispersion_text([" D3ZERO", " D3BJ", " D4"]);
    let basis = job.basis.as_ref().map(|basis| format!(" {basis}")).unwrap_or_default();
    let solvent_model = if method.keyword.to_uppercase().contains("XTB") { "ALPB" } else { "CPCM" };
    let solvent = solvent.map(|solvent| format!(" {solvent_model}({})", solvent.name)).unwrap_or_default();
    format!("{}{dispersion}{basis}{solvent} TightSCF", method.keyword)
}

/// Returns the changing bond whose length changes fastest along the reaction mode.
fn find_dominant_bond(job: &Job) -> Option<Bond> {
    let (mode, positions) = (job.handover.mode(), &job.ts.positions);
    let compute_rate = |&(i, j): &Bond| {
        (positions[i] - positions[j]).normalize().dot(&(Point::from(mode[i]) - Point::from(mode[j]))).abs()
    };
    job.changing_bonds.iter().copied().max_by(|a, b| compute_rate(a).total_cmp(&compute_rate(b)))
}

/// It differs from `NAME.hess`, which ORCA overwrites.
fn get_hessian_file_name(job: &Job) -> String {
    format!("{}-initial.hess", job.settings.name)
}

/// Returns the name and the text of the `.hess` file: the Hessian in blocks of columns, then the
/// mass in Da and the position in Bohr of each atom.
pub fn format_hessian_file(job: &Job) -> Option<(String, String)> {
    let hessian = job.hessian?;
    let dimension = hessian.nrows();
    let format_block = |columns: &[usize]| {
        let header = columns.iter().map(|column| format!("{column:19}")).join("");
        let format_row = |row: usize| {
            format!(
                "{row:5}   {}",
                columns.iter().map(|&column| format!("{:19.10}", hessian[(row, column)])).join("")
            )
        };
        format!("{header}\n{}", (0..dimension).map(format_row).join("\n"))
    };
    let blocks = (0..dimension).collect_vec().chunks(HESSIAN_COLUMNS_PER_BLOCK).map(format_block).join("\n");
    let format_atom = |(atom, [x, y, z]): (usize, [f64; 3])| {
        format!(" {:<2} {:11.5} {x:19.12} {y:19.12} {z:19.12}", job.ts.elements[atom], job.ts.mass(atom))
    };
    let atoms = job.ts.coordinates(Unit::Bohr).into_iter().enumerate().map(format_atom).join("\n");
    let text = format!(
        "\n$orca_hessian_file\n\n$hessian\n{dimension}\n{blocks}\n\n$atoms\n{}\n{atoms}\n\n$end\n",
        job.ts.atom_count()
    );
    Some((get_hessian_file_name(job), text))
}
