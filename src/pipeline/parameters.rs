//! The weights and thresholds of the guess pipeline.
//!
//! The types give the meaning and unit of each field, and [`PARAMETERS`] gives its value and origin.
//! Three kinds of constant are elsewhere: those that define a network's inputs or outputs, on which
//! the stored weights depend (`models`, `cropping`, `conformers::side_chains`); the rules and budgets
//! of the atom mapping (`mapping`); and numerical tolerances.

use crate::geometry::distance_geometry::DistanceFitParameters;
use crate::geometry::stereo_restraints::{RestraintStrength, StereoRestraintParameters};
use crate::models::pair::fit::FitParameters;
use crate::models::pair::sampler::SamplerParameters;
use crate::models::pair::stereoelectronics::ArrangementParameters;
use crate::models::pair::symmetry_breaking::SymmetryBreakingParameters;

/// A value marked "selected" was chosen on reactions held out of training. Every other value was set
/// by judgement, and has been neither fitted nor ablated.
pub const PARAMETERS: Parameters = Parameters {
    shortlist: ShortlistParameters {
        min_count: 2,
        max_count: 8,
        pair_budget: 10 * 32 * 32,
        mismatch_window: 5.0,
    },
    mapping_penalty: MappingPenaltyParameters {
        // Selected.
        log_scale_weight: 2.0,
        // Selected.
        mismatch_weight: 0.7,
        // Selected.
        four_center_penalty: 20.0,
        // Set to exceed the largest sum of the bonuses below, which is 16.
        arrangement_penalty: 18.0,
        // Selected.
        given_atoms_bonus: 6.0,
        // Selected.
        atom_order_bonus: 2.0,
        // Selected.
        max_evidence_bits: 8,
    },
    later_guesses: LaterGuessParameters {
        samples_per_guess: 3,
        max_sampled_mappings: 3,
        mapping_penalty_weight: 0.3,
        barrier_weight: 0.1,
        sample_penalty: 1.5,
    },
    sampler: SamplerParameters {
        refinement_schedule: [0.5, 0.2, 0.07],
        symmetry_breaking_schedule: [0.15, 0.12, 0.07],
        sampling_schedule: [1.0, 0.5, 0.25, 0.1],
        symmetry_breaking: SymmetryBreakingParameters {
            max_synchronous_ratio: 1.1,
            perturbation: 0.3,
            min_refined_ratio: 1.06,
        },
        fit: FitParameters {
            distances: DistanceFitParameters {
                min_scale: 0.01,
                contact_gap: 1.3,
                max_contact_fraction: 0.9,
                contact_stiffness: 200.0,
            },
            stereochemistry: StereoRestraintParameters {
                unchanged: RestraintStrength { min_fraction: 0.6, stiffness: 2000.0 },
                intact: RestraintStrength { min_fraction: 0.4, stiffness: 2000.0 },
                substituted: RestraintStrength { min_fraction: 0.1, stiffness: 30.0 },
            },
            arrangement: ArrangementParameters {
                min_backside_angle: 125.0,
                min_anti_dihedral: 110.0,
                min_chair_dihedral: 35.0,
                restrained_angle: 162.0,
                stiffness: 10_000.0,
            },
            start_noise: 0.05,
        },
    },
    periphery: PeripheryParameters {
        local_scale: 0.01,
        relative_scale: 0.04,
        nonbonded_scale: 100.0,
        min_nonbonded_distance: 4.0,
        rotation_steps: 12,
        staggered_rotation_cost: 0.3,
        other_rotation_cost: 0.8,
    },
    spectators: SpectatorParameters { clearance: 0.9, approach_tolerance: 0.2, translation_step: 0.1 },
    charge_division: ChargeDivisionParameters {
        implausible_charge_penalty: 3.0,
        oxidation_penalty: 0.4,
        radical_penalty: 1.0,
        charge_penalty: 0.05,
        reacting_weight: 0.9,
    },
    confidence: ConfidenceParameters {
        low_threshold: 0.5,
        max_trained_changes: 8,
        excess_change_factor: 0.5,
        side_chain_rmsd: 0.5,
        nearer_periphery_rmsd: 0.3,
        farther_periphery_rmsd: 1.0,
    },
};

pub struct Parameters {
    pub shortlist: ShortlistParameters,
    pub mapping_penalty: MappingPenaltyParameters,
    pub later_guesses: LaterGuessParameters,
    pub sampler: SamplerParameters,
    pub periphery: PeripheryParameters,
    pub spectators: SpectatorParameters,
    pub charge_division: ChargeDivisionParameters,
    pub confidence: ConfidenceParameters,
}

/// Which mappings the trunk evaluates.
pub struct ShortlistParameters {
    /// Bounds on the number of mappings.
    pub min_count: usize,
    pub max_count: usize,
    /// Within those bounds, the number of mappings is this over the squared atom count.
    pub pair_budget: usize,
    /// A mapping is dropped if its geometric mismatch exceeds the lowest of its mechanism by this much.
    pub mismatch_window: f64,
}

/// The terms that are added to the negated mapping logit to rank mappings. All are in logits.
pub struct MappingPenaltyParameters {
    /// Weight of the trunk's mean ln(b / Å).
    pub log_scale_weight: f64,
    /// Weight of the geometric mismatch, a sum of squared differences of log distances.
    pub mismatch_weight: f64,
    /// For a four-membered transition-state ring, where another mechanism has a larger one.
    pub four_center_penalty: f64,
    /// For a geometry that lacks the backside, anti or chair arrangement of its reaction type.
    pub arrangement_penalty: f64,
    /// For a mapping whose reacting atoms are the ones that the input order implies.
    pub given_atoms_bonus: f64,
    /// For an input order with atom-order evidence, which adds one more per bit up to `max_evidence_bits`.
    pub atom_order_bonus: f64,
    pub max_evidence_bits: usize,
}

/// The generation and ranking of the guesses after the first. Their score is the mean logit of the
/// confidence head, minus the three terms here.
pub struct LaterGuessParameters {
    /// Conformer samples drawn for each requested guess.
    pub samples_per_guess: usize,
    /// The samples are spread over this many top-ranked mappings.
    pub max_sampled_mappings: usize,
    /// Weight of the mapping penalty. It is under 1 because later guesses matter when the top mapping is wrong.
    pub mapping_penalty_weight: f64,
    /// Logits per kcal/mol of the predicted semiempirical barrier.
    pub barrier_weight: f64,
    /// Logits subtracted from a conformer sample, relative to a mapping's most likely geometry.
    pub sample_penalty: f64,
}

/// The fit that reattaches the atoms outside a cropped core.
pub struct PeripheryParameters {
    /// Error scale in Å of the distances across one or two bonds.
    pub local_scale: f32,
    /// Error scale of a longer known distance, as a fraction of it.
    pub relative_scale: f32,
    /// Error scale in Å of the pairs that only must not clash.
    pub nonbonded_scale: f32,
    /// Lower bound in Å on the target distance of those pairs.
    pub min_nonbonded_distance: f64,
    /// Evenly spaced torsions tried for a fragment that is attached by one single bond. A multiple of 3.
    pub rotation_steps: usize,
    /// The cost of a rotation by ±120° and by any other nonzero angle, in Å² of squared overlap.
    pub staggered_rotation_cost: f64,
    pub other_rotation_cost: f64,
}

/// How a spectator is moved out of a guess. All are in Å.
pub struct SpectatorParameters {
    /// The smallest gap to other atoms, beyond the sum of the covalent radii.
    pub clearance: f64,
    /// A contact that the reactant already has may shorten by this much.
    pub approach_tolerance: f64,
    pub translation_step: f64,
}

/// The penalties, in arbitrary units, by which the total charge is divided between the spectators and
/// the reacting molecules.
pub struct ChargeDivisionParameters {
    /// Per unit of charge that the Lewis structure does not allow.
    pub implausible_charge_penalty: f64,
    /// Per electron removed from an anionic heteroatom.
    pub oxidation_penalty: f64,
    /// For an odd electron count.
    pub radical_penalty: f64,
    /// Per unit of charge, which breaks ties toward neutral molecules.
    pub charge_penalty: f64,
    /// Factor on the penalty of the reacting molecules, so that a tie makes them the radical and not a counter-ion.
    pub reacting_weight: f64,
}

/// Factors on the confidence for what the confidence head does not see.
pub struct ConfidenceParameters {
    /// A confidence under this gets the `low_confidence` note, and no barrier estimate.
    pub low_threshold: f64,
    /// The confidence is multiplied by `excess_change_factor` for each bond change above this count.
    pub max_trained_changes: usize,
    pub excess_change_factor: f64,
    /// σ in Å of the factor ½ + ½·exp(−(RMSD/σ)²), for side chains that differ between the endpoints.
    pub side_chain_rmsd: f64,
    /// σ in Å of the factors exp(−(RMSD/σ)²), for the periphery's RMSD from the nearer and the
    /// farther endpoint.
    pub nearer_periphery_rmsd: f64,
    pub farther_periphery_rmsd: f64,
}
