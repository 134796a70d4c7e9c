//! Q-Chem: a batch of jobs, each of which reads the geometry and the orbitals of the previous one.

use itertools::Itertools;

use super::job::{Job, Settings};
use super::{MAX_IRC_POINTS, MAX_STEPS, include_if};
use crate::chemistry::State;
use crate::error::Result;

/// In MB.
const DEFAULT_MEMORY: u64 = 4000;

pub fn format_input(job: &Job) -> Result<String> {
    let Job { settings, state: State { charge, multiplicity }, .. } = job;
    let Settings { method, solvent, .. } = settings;
    let shared_variables = [
        format!("METHOD {}\nBASIS {}\n", method.keyword, job.basis.as_deref().unwrap_or_default()),
        method.select_dispersion_text(["DFT_D D3_ZERO\n", "DFT_D D3_BJ\n", "DFT_D D4\n"]).into(),
        include_if(!job.list_ecp_elements()?.is_empty(), "ECP def2-ECP\n"),
        include_if(job.is_open_shell(), "UNRESTRICTED true\n"),
        include_if(solvent.is_some(), "SOLVENT_METHOD pcm\n"),
        "SCF_CONVERGENCE 8\nMAX_SCF_CYCLES 200\nSYM_IGNORE true\n".into(),
        format!("MEM_TOTAL {}\n", settings.memory_mb.unwrap_or(DEFAULT_MEMORY)),
    ]
    .concat();
    let solvent_sections = solvent
        .map(|solvent| {
            format!("\n$pcm\nTheory CPCM\n$end\n\n$solvent\nDielectric {}\n$end\n", solvent.permittivity)
        })
        .unwrap_or_default();

    let constraints =
        job.format_changing_bonds(|i, j| format!("stre {} {} {:.4}", i + 1, j + 1, job.ts.distance(i, j)));
    let constraints = format!("\n$opt\nCONSTRAINT\n{constraints}\nENDCONSTRAINT\n$end\n");
    let step_limit = format!("GEOM_OPT_MAX_CYCLES {MAX_STEPS}\n");
    let isotopes = format_isotope_section(job);
    let steps = [
        job.needs_relaxation().then(|| (format!("opt\n{step_limit}"), constraints.as_str())),
        Some(("freq\n".into(), "")),
        Some((format!("ts\nGEOM_OPT_HESSIAN read\n{step_limit}"), "")),
        Some((format!("freq\n{}", include_if(!isotopes.is_empty(), "ISOTOPES true\n")), &isotopes)),
        settings.irc.then(|| (format!("rpath\nRPATH_MAX_CYCLES {MAX_IRC_POINTS}\n"), "")),
    ];
    let format_step = |(index, (job_type, sections))| {
        let (molecule, guess) = match index {
            0 => (format!("{charge} {multiplicity}\n{}", job.format_atoms(|_| Default::default())), ""),
            _ => ("read".into(), "SCF_GUESS read\n"),
        };
        format!(
            "$molecule\n{molecule}\n$end\n\n$rem\nJOBTYPE {job_type}{shared_variables}{guess}$end\n{sections}{solvent_sections}"
        )
    };
    let steps = steps.into_iter().flatten().enumerate().map(format_step).join("\n@@@\n\n");
    let launcher =
        settings.cores.map(|cores| format!("Run with: qchem -nt {cores} FILE\n")).unwrap_or_default();
    Ok(format!("$comment\n{}\n{launcher}$end\n\n{steps}", job.format_title()))
}

/// Requests a second vibrational analysis, with the isotopes' masses. Empty if there are no isotopes.
fn format_isotope_section(job: &Job) -> String {
    let isotopes = job.list_isotopes();
    let masses =
        isotopes.iter().map(|isotope| format!("{} {:.6}\n", isotope.atom + 1, isotope.mass)).join("");
    include_if(!isotopes.is_empty(), format!("\n$isotopes\n1 0\n{}\n{masses}$end\n", isotopes.len()))
}
