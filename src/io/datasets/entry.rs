//! One imported reaction, and its frames in a reaction set.

use itertools::{Itertools, izip};

use crate::chemistry::{Element, Reaction, Structure, Unit};
use crate::error::{Result, bail};
use crate::io::format_frame;

/// Transition1x (Schreiner et al., Sci. Data 9, 779, 2022): its level of theory, the key of its
/// energies in eV, and its names of the three frames.
const TRANSITION1X_LEVEL: &str = "wB97X/6-31G(d)";
pub const TRANSITION1X_ENERGY_KEY: &str = "wB97x_6-31G(d).energy";
pub const TRANSITION1X_ROLES: [&str; 3] = ["reactant", "transition_state", "product"];
/// CODATA 2018.
const KCAL_PER_MOL_PER_EV: f64 = 23.060_547_83;

pub struct Entry {
    pub reaction: Reaction,
    pub ts: Structure,
    /// The level of theory, if known.
    pub level: Option<String>,
    /// If false, `level` applies only to the transition state.
    pub has_optimized_endpoints: bool,
    /// Of the reactant, the transition state and the product, in the source's unit.
    pub energies: [Option<f64>; 3],
    /// In kcal/mol.
    pub barrier: Option<f64>,
}

/// Receives the id of each reaction of a source, with the reaction or its error.
pub type Sink<'a> = dyn FnMut(&str, Result<Entry>) -> Result<()> + 'a;

impl Entry {
    pub fn new(reaction: Reaction, ts: Structure) -> Result<Self> {
        reaction.check_ts(&ts)?;
        Ok(Self {
            reaction,
            ts,
            level: None,
            has_optimized_endpoints: true,
            energies: [None; 3],
            barrier: None,
        })
    }

    /// A neutral singlet from row-major coordinates in Å. Rows past the last atom, which are padding or
    /// further frames, are ignored.
    pub fn from_arrays(atomic_numbers: &[f64], [reactant, ts, product]: [&[f64]; 3]) -> Result<Self> {
        let elements: Vec<_> =
            atomic_numbers.iter().map(|&number| Element::from_number(number as i64)).try_collect()?;
        let build_structure = |coordinates: &[f64]| {
            let Some(rows) = coordinates.as_chunks().0.get(..elements.len()) else {
                bail!("there are {} coordinates for {} atoms", coordinates.len(), elements.len());
            };
            Structure::new(elements.clone(), rows, Unit::Angstrom)
        };
        let reaction = Reaction::new(build_structure(reactant)?, build_structure(product)?, None, None)?;
        Self::new(reaction, build_structure(ts)?)
    }

    /// Sets Transition1x's level of theory, the `energies` in eV, and the barrier that they give.
    pub fn with_transition1x_labels(self, energies @ [reactant, ts, _]: [Option<f64>; 3]) -> Self {
        let barrier = ts.zip(reactant).map(|(ts, reactant)| (ts - reactant) * KCAL_PER_MOL_PER_EV);
        Self { level: Some(TRANSITION1X_LEVEL.into()), energies, barrier, ..self }
    }

    /// The three frames, in extended XYZ.
    pub fn format_frames(&self, id: &str) -> String {
        let state = self.reaction.state();
        let (charge, multiplicity) = (state.charge.to_string(), state.multiplicity.to_string());
        let barrier =
            self.barrier.filter(|barrier| barrier.is_finite()).map(|barrier| format!("{barrier:.3}"));
        let format_role = |(role, structure, energy): (&str, &Structure, Option<f64>)| {
            let energy = energy.filter(|energy| energy.is_finite()).map(|energy| format!("{energy:.8}"));
            let mut fields =
                vec![("id", id), ("role", role), ("charge", &charge), ("multiplicity", &multiplicity)];
            if role == "ts" || self.has_optimized_endpoints {
                fields.extend(self.level.as_deref().map(|level| ("level", level)));
            } else {
                fields.push(("geometry", "unoptimized"));
            }
            fields.extend(energy.as_deref().map(|energy| ("energy", energy)));
            fields.extend(barrier.as_deref().filter(|_| role == "ts").map(|barrier| ("barrier", barrier)));
            format_frame(structure, &fields)
        };
        let structures = [self.reaction.reactant(), &self.ts, self.reaction.product()];
        izip!(["reactant", "ts", "product"], structures, self.energies).map(format_role).collect()
    }
}

/// For a source that has no splits.
pub fn reject_split(split: Option<&str>) -> Result<()> {
    match split {
        Some(_) => bail!("only Transition1x and the OA-ReactDiff pickles have splits"),
        None => Ok(()),
    }
}
