//! NWChem: consecutive tasks on one geometry.

use itertools::Itertools;

use super::job::{Job, Settings, list_lower_triangle};
use super::{MAX_IRC_POINTS, MAX_STEPS, include_if};
use crate::chemistry::{State, Unit};
use crate::error::Result;

/// In MB.
const DEFAULT_MEMORY_PER_PROCESS: u64 = 2000;

pub fn format_input(job: &Job) -> Result<String> {
    let Job { settings, state: State { charge, multiplicity }, .. } = job;
    let Settings { method, name, .. } = settings;
    let (title, functional, basis) =
        (job.format_title(), &method.keyword, job.basis.as_deref().unwrap_or_default());
    let atoms =
        job.format_atoms(|isotope| (isotope.mass_number.to_string(), format!(" mass {:.6}", isotope.mass)));
    let ecp =
        job.list_ecp_elements()?.iter().map(|element| format!("  {element} library def2-ecp\n")).join("");
    let ecp = include_if(!ecp.is_empty(), format!("ecp\n{ecp}end\n"));
    let dispersion = method.select_dispersion_text(["  disp vdw 3\n", "  disp vdw 4\n", ""]);
    let open_shell = include_if(job.is_open_shell(), "  odft\n");
    let solvent = settings
        .solvent
        .map(|solvent| format!("cosmo\n  dielec {}\nend\n", solvent.permittivity))
        .unwrap_or_default();
    let memory = settings.get_memory_per_core().unwrap_or(DEFAULT_MEMORY_PER_PROCESS);
    let launcher = settings
        .cores
        .map(|cores| format!("# Run with: mpirun -np {cores} nwchem FILE. The memory is per process.\n"))
        .unwrap_or_default();

    let springs = job.format_changing_bonds(|i, j| {
        let length = job.ts.distance(i, j) / Unit::Bohr.in_angstrom();
        format!("  spring bond {} {} 1.0 {length:.4}", i + 1, j + 1)
    });
    let relaxation = format!(
        "# Relax with the changing bonds restrained by springs, in atomic units.
constraints
{springs}
end
driver
  loose
  maxiter {MAX_STEPS}
end
task dft optimize ignore
constraints
  clear
end

"
    );
    let hessian = match job.hessian {
        Some(_) => format!("# The initial Hessian is read from {name}.hess.\n"),
        None => "task dft hessian\n".into(),
    };
    let irc = format!(
        "
# Follow the minimum-energy path in both directions. With mswg it would be the IRC, but often stalls.
freq
  reuse {name}.hess
end
mepgs
  maxmep {MAX_IRC_POINTS}
  maxiter 50
  inhess 2
  xyz
end
task dft mepgs
"
    );
    let (relaxation, irc) = (include_if(job.needs_relaxation(), relaxation), include_if(settings.irc, irc));
    Ok(format!(
        "# {title}
{launcher}start {name}
memory total {memory} mb
charge {charge}
geometry units angstrom noautosym noautoz
{atoms}
end
basis spherical
  * library \"{basis}\"
end
{ecp}dft
  xc {functional}
{dispersion}{open_shell}  mult {multiplicity}
  grid fine
  maxiter 200
end
{solvent}
{relaxation}# Optimize the saddle along the Hessian's lowest mode.
{hessian}driver
  clear
  default
  inhess 2
  moddir 1
  maxiter {MAX_STEPS}
  xyz {name}-search
end
task dft saddle

# Exactly one frequency should be imaginary.
task dft frequencies
{irc}"
    ))
}

/// Returns the name and the text of the file that `inhess 2` reads: the lower triangle, a value per line.
pub fn format_hessian_file(job: &Job) -> Option<(String, String)> {
    let text = list_lower_triangle(job.hessian?).iter().map(|value| format!("{value:20.10}\n")).join("");
    Some((format!("{}.hess", job.settings.name), text))
}
