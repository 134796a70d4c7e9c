//! Psi4, with OptKing.

use itertools::Itertools;

use super::job::{Job, Settings, format_matrix};
use super::{MAX_IRC_POINTS, MAX_STEPS, include_if};
use crate::chemistry::State;

pub fn format_input(job: &Job) -> String {
    let Job { settings, state: State { charge, multiplicity }, .. } = job;
    let Settings { method, name, solvent, .. } = settings;
    let title = job.format_title();
    let atoms = job.format_atoms(|isotope| (format!("@{:.6}", isotope.mass), String::new()));
    let method_name =
        format!("{}{}", method.keyword, method.select_dispersion_text(["-d3zero", "-d3bj", "-d4"]));
    let basis = job.basis.as_ref().map(|basis| format!("basis=\"{basis}\", ")).unwrap_or_default();
    let reference = if job.is_open_shell() { "uhf" } else { "rhf" };
    let memory = settings.memory_mb.map_or("4 GB".into(), |memory| format!("{memory} MB"));
    let cores = settings.cores.map(|cores| format!("set_num_threads({cores})\n")).unwrap_or_default();
    // Psi4's analytic gradient silently omits the continuum solvent.
    let derivative = include_if(solvent.is_some(), ", dertype=0");
    let solvent = solvent.map_or(String::new(), |solvent| {
        format!(
            "# The solvent needs pyddx, and gradients by finite differences.\n\
             psi4.set_options(dict(ddx=True, ddx_model=\"cosmo\", ddx_solvent_epsilon={}))\n",
            solvent.permittivity
        )
    });

    let frozen_pairs = job.changing_bonds.iter().map(|(i, j)| format!("{} {}", i + 1, j + 1)).join("  ");
    let relaxation = format!(
        r#"# Relax with the changing bonds frozen.
optimize(method{derivative}, optimizer_keywords=dict(frozen_distance="{frozen_pairs}", g_convergence="gau_loose"))

"#
    );
    let (hessian, hessian_keywords) = match job.hessian {
        Some(hessian) => (
            format!(
                "# The initial Hessian, in Hartree/Bohr^2.\nwith open(\"{name}-initial.hess\", \"w\") as file:\n    \
                 file.write(\"\"\"{} {}\n{}\n\"\"\")\n\n",
                job.ts.atom_count(),
                hessian.nrows(),
                format_matrix(hessian)
            ),
            format!("cart_hess_read=True, hessian_file=\"{name}-initial.hess\""),
        ),
        None => (String::new(), "full_hess_every=0".into()),
    };
    let irc = format!(
        r#"
# Follow the intrinsic reaction coordinate in both directions.
saddle = ts.geometry().clone()
for direction in ("forward", "backward"):
    ts.set_geometry(saddle)
    keywords = dict(opt_type="irc", irc_direction=direction, irc_points={MAX_IRC_POINTS}, full_hess_every=0)
    optimize(method{derivative}, optimizer_keywords=dict(keywords, geom_maxiter=20 * {MAX_IRC_POINTS}))
    ts.save_xyz_file("{name}-" + direction + ".xyz", False)
"#
    );
    let (relaxation, irc) = (include_if(job.needs_relaxation(), relaxation), include_if(settings.irc, irc));
    format!(
        r#"# {title}
memory {memory}
{cores}
molecule ts {{
{charge} {multiplicity}
{atoms}
symmetry c1
no_com
no_reorient
}}

method = "{method_name}"
psi4.set_options(dict({basis}reference="{reference}", maxiter=200, geom_maxiter={MAX_STEPS}))
psi4.set_options(dict(dft_radial_points=99, dft_spherical_points=590))
{solvent}
{relaxation}{hessian}# Optimize the saddle.
optimize(method{derivative}, optimizer_keywords=dict(opt_type="ts", {hessian_keywords}))
ts.save_xyz_file("{name}-saddle.xyz", False)

# Exactly one frequency should be imaginary.
frequency(method{derivative})
{irc}"#
    )
}
