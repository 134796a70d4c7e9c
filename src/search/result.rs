//! What a search returns. Structures are in the reactant's atom order, and atom indices count from 0.

use std::fmt;

use itertools::Itertools;

use crate::optimization::Failure;
use crate::units::KCAL_PER_HARTREE;
use crate::{Note, Structure};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SearchResult {
    /// Distinct, in order of rising energy. It is empty if none was confirmed.
    pub saddles: Vec<ConfirmedSaddle>,
    pub attempts: Vec<Attempt>,
    /// In order of rising energy.
    pub intermediates: Vec<Intermediate>,
    pub notes: Vec<SearchNote>,
    /// The evaluations of the main potential.
    pub gradient_count: usize,
    pub screening_gradient_count: usize,
    /// Whether a potential's stop request or the gradient limit ended the search early.
    pub was_stopped: bool,
}

impl SearchResult {
    /// Explains in one line why no saddle was confirmed.
    pub fn describe_failure(&self) -> String {
        let is_diagnosis = |note: &&SearchNote| !matches!(note, SearchNote::Guess(_));
        let mut causes = self.notes.iter().filter(is_diagnosis).map(ToString::to_string).collect_vec();
        if self.was_stopped {
            causes.push(format!("the search was stopped after {} gradients", self.gradient_count));
        }
        if causes.is_empty() {
            let outcomes = self.attempts.iter().filter(|attempt| attempt.outcome != Outcome::Duplicate);
            causes.extend(outcomes.map(|attempt| attempt.outcome.to_string()).unique().take(3));
        }
        format!("no saddle was confirmed in {} attempts: {}", self.attempts.len(), causes.join("; "))
    }
}

/// A first-order saddle whose downhill paths end at the reactant and the product.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConfirmedSaddle {
    /// Superimposed on the reactant.
    pub structure: Structure,
    /// In Hartree.
    pub energy: f64,
    /// In kcal/mol, above `endpoints[0]`.
    pub barrier: f64,
    /// In kcal/mol, above `endpoints[1]`.
    pub reverse_barrier: f64,
    /// In cm⁻¹, as a positive number.
    pub imaginary_wavenumber: f64,
    /// The imaginary mode as a Cartesian displacement of unit length, toward the product.
    pub mode: Vec<[f64; 3]>,
    /// The minima at which the paths end: the reactant and the product in the saddle's own conformer,
    /// each as one complex.
    pub endpoints: [Structure; 2],
    /// From the reactant's minimum along the intrinsic reaction coordinate to the product's minimum.
    pub path: Vec<PathPoint>,
    /// The index of the saddle in `path`.
    pub path_index: usize,
    /// The bonds of `endpoints[0]` that `endpoints[1]` lacks.
    pub broken: Vec<[usize; 2]>,
    pub formed: Vec<[usize; 2]>,
    /// The starting geometry that led to it.
    pub source: Source,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PathPoint {
    pub structure: Structure,
    /// In Hartree.
    pub energy: f64,
    /// In Å·√Da: the mass-weighted distance from the saddle along the path, negative toward the reactant.
    pub coordinate: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reactant,
    Product,
}

impl Role {
    pub(super) const BOTH: [Self; 2] = [Self::Reactant, Self::Product];

    pub(super) fn opposite(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(["reactant", "product"][*self as usize])
    }
}

/// A minimum on the way from the reactant to the product, which a saddle joins to one of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Intermediate {
    pub structure: Structure,
    /// In Hartree.
    pub energy: f64,
    /// In Hartree: the lowest saddles that were found toward the reactant and toward the product.
    pub saddle_energies: [Option<f64>; 2],
    /// The endpoint that `relative_energy`, `broken` and `formed` refer to.
    pub reference: Role,
    /// In kcal/mol, above that endpoint.
    pub relative_energy: f64,
    pub broken: Vec<[usize; 2]>,
    pub formed: Vec<[usize; 2]>,
}

impl fmt::Display for Intermediate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list_bonds = |(verb, bonds): (&str, &Vec<[usize; 2]>)| {
            let mut labels = bonds.iter().map(|bond| bond.map(|atom| self.structure.label(atom)).join("-"));
            (!bonds.is_empty()).then(|| format!("{} {verb}", labels.join(", ")))
        };
        let changes = [("formed", &self.formed), ("broken", &self.broken)];
        let changes = changes.into_iter().filter_map(list_bonds).join(" and ");
        let Self { reference, relative_energy, .. } = self;
        write!(formatter, "{}, ", self.structure.molecular_formulas().join(" + "))?;
        match changes.is_empty() {
            true => write!(formatter, "another conformer or stereoisomer of the {reference}")?,
            false => write!(formatter, "the {reference} with {changes}")?,
        }
        write!(formatter, ", at {relative_energy:+.1} kcal/mol")?;
        let reference_energy = self.energy - relative_energy / KCAL_PER_HARTREE;
        for (role, energy) in Role::BOTH.into_iter().zip(self.saddle_energies) {
            if let Some(energy) = energy {
                let height = (energy - reference_energy) * KCAL_PER_HARTREE;
                write!(formatter, ", joined to the {role} by a saddle at {height:+.1}")?;
            }
        }
        Ok(())
    }
}

/// Something that the user should know about a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SearchNote {
    /// A note on the input that the first guess has, such as an assumed multiplicity.
    Guess(Note),
    /// The energy falls from this endpoint to the other without a maximum.
    NoBarrier(Role),
    /// This endpoint is no minimum of the potential. The text lists the formulas that it relaxes to.
    UnstableEndpoint(Role, String),
    /// The text describes the lowest of [`SearchResult::intermediates`].
    Intermediate(String),
    /// The saddles change other bonds than the input's atom order shows.
    OtherMechanism,
}

impl SearchNote {
    /// The code as it stands in files and JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Guess(note) => note.code.name(),
            Self::NoBarrier(_) => "no_barrier",
            Self::UnstableEndpoint(..) => "unstable_endpoint",
            Self::Intermediate(_) => "intermediate",
            Self::OtherMechanism => "other_mechanism",
        }
    }
}

impl fmt::Display for SearchNote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guess(note) => formatter.write_str(&note.message),
            Self::NoBarrier(role) => write!(
                formatter,
                "the step has no barrier on this surface: the energy falls from the {role} to the {}",
                role.opposite()
            ),
            Self::UnstableEndpoint(role, formulas) => write!(
                formatter,
                "the {role} is no minimum on this surface: it relaxes to other compounds ({formulas})"
            ),
            Self::Intermediate(description) => {
                write!(formatter, "the search met an intermediate: {description}")
            }
            Self::OtherMechanism => formatter.write_str(
                "no saddle has the bond changes that the atom order shows, so the result has other ones",
            ),
        }
    }
}

/// Where a starting geometry came from. Numbers count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    Guess(usize),
    /// [`SearchOptions::start`](super::SearchOptions::start).
    Start,
    /// An image of the geodesic between the endpoints of this guess.
    Geodesic(usize),
    /// The highest point of that geodesic, after each image has relaxed with its changing bonds held.
    Scan(usize),
    /// A mechanism in which a third atom relays a hydrogen atom.
    Relay(usize),
    /// Another conformer of a saddle, or another placement of its spectators.
    Conformer(usize),
    /// A saddle of the screening potential.
    Screened(usize),
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guess(number) => write!(formatter, "guess {number}"),
            Self::Start => write!(formatter, "the given geometry"),
            Self::Geodesic(number) => write!(formatter, "geodesic for guess {number}"),
            Self::Scan(number) => write!(formatter, "relaxed scan for guess {number}"),
            Self::Relay(number) => write!(formatter, "relay {number}"),
            Self::Conformer(number) => write!(formatter, "conformer {number}"),
            Self::Screened(number) => write!(formatter, "screened saddle {number}"),
        }
    }
}

/// One saddle optimization, and its verification if it got that far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    pub source: Source,
    /// That of the guess, if the source is one.
    pub confidence: Option<f64>,
    /// Whether the geometry first relaxed with its changing bonds held.
    pub was_relaxed: bool,
    pub outcome: Outcome,
    /// In Hartree: the saddle's, if it reached one.
    pub energy: Option<f64>,
    pub gradient_count: usize,
    /// Whether it ran on the screening potential.
    pub is_screening: bool,
}

impl fmt::Display for Attempt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_screening { "screening " } else { "" }, self.source)?;
        if let Some(confidence) = self.confidence {
            write!(formatter, " (confidence {confidence:.2})")?;
        }
        write!(formatter, "{}: {} (", if self.was_relaxed { ", relaxed first" } else { "" }, self.outcome)?;
        if let Some(energy) = self.energy {
            write!(formatter, "{energy:.6} Hartree, ")?;
        }
        write!(formatter, "{} gradients)", self.gradient_count)
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    Confirmed,
    /// A lower saddle, whose downhill paths are followed only if it stays among the lowest.
    Deferred,
    /// It was approaching a saddle of an earlier attempt.
    Duplicate,
    /// It could no longer fall below the confirmed saddles.
    TooHigh,
    /// It joins the endpoints by other bond changes than those that were asked for.
    OtherMechanism,
    /// It joins this endpoint to a stereoisomer of the other.
    OtherStereoisomer(Role),
    /// It joins this endpoint to compounds other than the other endpoint.
    OneEndpoint(Role),
    /// Both of its paths end at this endpoint.
    SameEndpoint(Role),
    NeitherEndpoint,
    Failed(Failure),
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Confirmed => write!(formatter, "confirmed"),
            Self::Deferred => write!(formatter, "a lower saddle"),
            Self::Duplicate => write!(formatter, "it leads to an earlier attempt's saddle"),
            Self::TooHigh => write!(formatter, "it stays above the confirmed saddles"),
            Self::OtherMechanism => write!(formatter, "its saddle changes other bonds than those asked for"),
            Self::OtherStereoisomer(role) => {
                write!(formatter, "its saddle joins the {role} to a stereoisomer of the {}", role.opposite())
            }
            Self::OneEndpoint(role) => {
                write!(
                    formatter,
                    "its saddle joins the {role} to something other than the {}",
                    role.opposite()
                )
            }
            Self::SameEndpoint(role) => write!(formatter, "both paths from its saddle end at the {role}"),
            Self::NeitherEndpoint => write!(formatter, "its saddle joins neither endpoint"),
            Self::Failed(failure) => failure.fmt(formatter),
        }
    }
}
