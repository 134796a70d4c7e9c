//! Gaussian 16: linked jobs that share a checkpoint file. A blank line ends each section.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::job::{Job, Settings, list_lower_triangle};
use super::{MAX_IRC_POINTS, MAX_STEPS};
use crate::chemistry::State;

const READ_CHECKPOINT: &str = "Geom=AllCheck Guess=Read";

pub fn format_input(job: &Job) -> String {
    let Job { settings, state: State { charge, multiplicity }, .. } = job;
    let atoms = job.format_atoms(|isotope| (format!("(Iso={})", isotope.mass_number), String::new()));
    let geometry = format!("{}\n\n{charge} {multiplicity}\n{atoms}\n\n", job.format_title());
    let format_bonds =
        |action: &str| job.format_changing_bonds(|i, j| format!("B {} {} {action}", i + 1, j + 1)) + "\n\n";
    let initial_hessian = if job.hessian.is_some() { "FCCards" } else { "CalcFC" };
    let search = format!("TS,{initial_hessian},NoEigenTest,MaxCycles={MAX_STEPS}");

    let mut steps = if job.needs_relaxation() {
        vec![
            (format!("Opt=(ModRedundant,Loose,MaxCycles={MAX_STEPS})"), geometry + &format_bonds("F")),
            // The checkpoint keeps the bonds frozen until they are activated.
            (format!("Opt=({search},ModRedundant) Freq {READ_CHECKPOINT}"), format_bonds("A")),
        ]
    } else {
        let force_constants = job.hessian.map(format_force_constants).unwrap_or_default();
        vec![(format!("Opt=({search}) Freq"), geometry + &force_constants)]
    };
    if settings.irc {
        steps.push((format!("IRC=(RCFC,MaxPoints={MAX_IRC_POINTS}) {READ_CHECKPOINT}"), String::new()));
    }
    let header = format_header(job);
    steps.into_iter().map(|(route, sections)| format!("{header}\n{route}\n\n{sections}")).join("--Link1--\n")
}

/// Returns the Link 0 commands and the part of the route that all steps share.
fn format_header(job: &Job) -> String {
    let Settings { method, solvent, cores, memory_mb, name, .. } = &job.settings;
    let memory = memory_mb.map_or("4GB".into(), |memory| format!("{memory}MB"));
    let cores = cores.map(|cores| format!("%NProcShared={cores}\n")).unwrap_or_default();
    let basis = job.basis.as_ref().map(|basis| format!("/{basis}")).unwrap_or_default();
    let dispersion =
        method.select_dispersion_text([" EmpiricalDispersion=GD3", " EmpiricalDispersion=GD3BJ", ""]);
    let solvent =
        solvent.map(|solvent| format!("\nSCRF=(CPCM,Solvent={})", solvent.gaussian_name)).unwrap_or_default();
    format!(
        "%Chk={name}.chk\n%Mem={memory}\n{cores}#P {}{basis}{dispersion} NoSymm SCF=XQC{solvent}",
        method.keyword
    )
}

/// Returns the `FCCards` section: an energy that is not used (D24.16), the forces, which are zero at
/// a saddle (6F12.8), and the lower triangle of the Hessian (6F12.8).
fn format_force_constants(hessian: &DMatrix<f64>) -> String {
    let format_cards = |values: &[f64]| {
        values.chunks(6).map(|card| card.iter().map(|value| format!("{value:12.8}")).join("")).join("\n")
    };
    let forces = format_cards(&vec![0.0; hessian.nrows()]);
    format!("  0.0000000000000000D+00\n{forces}\n{}\n\n", format_cards(&list_lower_triangle(hessian)))
}
