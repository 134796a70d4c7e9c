//! PySCF, with geomeTRIC: a Python script.

use itertools::Itertools;

use super::job::{Job, Settings, format_matrix};
use super::method::MethodKind;
use super::{MAX_IRC_POINTS, MAX_STEPS, include_if};
use crate::error::Result;

pub fn format_input(job: &Job) -> Result<String> {
    let Settings { method, name, cores, irc: has_irc, .. } = &job.settings;
    let (title, atoms) = (job.format_title(), job.format_atoms(|_| Default::default()));
    let (molecule, mean_field) = (format_molecule(job)?, format_mean_field(job));
    let has_dispersion =
        method.dispersion.is_some() || !matches!(method.kind, MethodKind::Plain | MethodKind::Nonlocal);
    let package = include_if(has_dispersion, " pyscf-dispersion");
    let cores = cores.map(|cores| format!("lib.num_threads({cores})\n")).unwrap_or_default();
    let modules = if cores.is_empty() { "gto" } else { "gto, lib" };

    let constraints = job.format_changing_bonds(|i, j| format!("distance {} {}", i + 1, j + 1));
    let relaxation = format!(
        r#"# Relax with the changing bonds frozen.
with open("{name}-frozen.txt", "w") as file:
    file.write("""$freeze
{constraints}
""")
_, mol = optimize(mol, constraints="{name}-frozen.txt", convergence_set="GAU_LOOSE")

"#
    );
    let initial_hessian = match job.hessian {
        Some(hessian) => format!(
            "# The initial Hessian, in Hartree/Bohr^2.\nrows = \"\"\"\n{}\n\"\"\"\n\
             hessian = numpy.loadtxt(rows.splitlines()).reshape(mol.natm, 3, mol.natm, 3).transpose(0, 2, 1, 3)\n\n",
            format_matrix(hessian)
        ),
        None => "hessian = compute_hessian(mol)\n\n".into(),
    };
    let irc = format!(
        r#"
# Follow the intrinsic reaction coordinate in both directions.
for direction in ("forward", "backward"):
    engine = geometric_solver.PySCFEngine(build_mean_field(mol.copy()).nuc_grad_method().as_scanner())
    # The IRC needs the bond graph, which PySCF's engine does not build.
    engine.M.build_topology()
    options = dict(irc_direction=direction, hessian=save_hessian(hessian), maxiter=10 * {MAX_IRC_POINTS})
    with suppress(GeomOptNotConvergedError):
        run_optimizer(customengine=engine, input="{name}-irc", irc=True, **options)
    engine.mol.tofile(f"{name}-{{direction}}.xyz")
"#
    );
    let (relaxation, irc) = (include_if(job.needs_relaxation(), relaxation), include_if(*has_irc, irc));
    Ok(format!(
        r#"# {title}
# Needs: pip install pyscf geometric{package}
from contextlib import suppress

import numpy
from geometric.errors import GeomOptNotConvergedError
from geometric.optimize import run_optimizer
from pyscf import {modules}
from pyscf.geomopt import geometric_solver
from pyscf.hessian import thermo

{cores}atoms = """
{atoms}
"""
{molecule}


def build_mean_field(mol):
{mean_field}
    field.max_cycle = 200
    return field


def optimize(mol, **options):
    return geometric_solver.kernel(build_mean_field(mol), maxsteps={MAX_STEPS}, **options)


def compute_hessian(mol):
    return build_mean_field(mol).run().Hessian().kernel()


def save_hessian(hessian):
    numpy.savetxt("{name}-hessian.txt", hessian.transpose(0, 2, 1, 3).reshape(3 * len(hessian), -1))
    return "file:{name}-hessian.txt"


{relaxation}{initial_hessian}# Optimize the saddle.
converged, mol = optimize(mol, transition=True, hessian=save_hessian(hessian))
if not converged:
    mol.tofile("{name}-unconverged.xyz")
    raise SystemExit("The saddle search did not converge.")
mol.tofile("{name}-saddle.xyz")

# Exactly one frequency should be imaginary, which is printed as negative.
hessian = compute_hessian(mol)
wavenumbers = thermo.harmonic_analysis(mol, hessian, imaginary_freq=False)["freq_wavenumber"]
print("Frequencies in cm-1:", *wavenumbers.round(1))
{irc}"#
    ))
}

fn format_molecule(job: &Job) -> Result<String> {
    let (charge, unpaired) = (job.state.charge, job.state.multiplicity.saturating_sub(1));
    let basis = job.basis.as_deref().unwrap_or_default();
    let ecp =
        job.list_ecp_elements()?.iter().map(|element| format!("\"{element}\": \"def2-svp\"")).join(", ");
    let ecp = include_if(!ecp.is_empty(), format!(", ecp={{{ecp}}}"));
    let memory = job.settings.memory_mb.map(|memory| format!(", max_memory={memory}")).unwrap_or_default();
    let isotopes = job.list_isotopes();
    let masses =
        isotopes.iter().map(|isotope| format!("{}: {{\"mass\": {:.6}}}", isotope.atom + 1, isotope.mass));
    let masses = include_if(!isotopes.is_empty(), format!("\nmol.nucprop = {{{}}}", { masses }.join(", ")));
    Ok(format!(
        "mol = gto.M(atom=atoms, basis=\"{basis}\", charge={charge}, spin={unpaired}{ecp}{memory}){masses}"
    ))
}

/// Returns the indented statements that define `field` from `mol`.
fn format_mean_field(job: &Job) -> String {
    let Settings { method, solvent, .. } = &job.settings;
    let reference = if job.is_open_shell() { "U" } else { "R" };
    let mut lines = match method.keyword.as_str() {
        "hf" => vec![format!("field = mol.{reference}HF()")],
        // By this name, PySCF 2.15 adds D4 to the ωB97X of 2008 instead of to that of ωB97X-V.
        "wb97x-d4" => {
            vec![format!("field = mol.{reference}KS(xc=\"wb97x-v\").set(nlc=False, disp=\"d4:wb97x\")")]
        }
        functional => vec![format!("field = mol.{reference}KS(xc=\"{functional}\")")],
    };
    if method.keyword != "hf" {
        lines.push("field.grids.level = 4".into());
    }
    if method.dispersion.is_some() {
        lines.push(format!("field.disp = \"{}\"", method.select_dispersion_text(["d3zero", "d3bj", "d4"])));
    }
    if let Some(solvent) = solvent {
        lines.push("field = field.PCM()".into());
        lines.push(format!("field.with_solvent.set(method=\"C-PCM\", eps={})", solvent.permittivity));
    }
    lines.iter().map(|line| format!("    {line}")).join("\n")
}
