//! A conformer search for a transition state: Monte Carlo moves with a torsional minimization after each.

use rand::RngExt;

use super::clustering::{ConformerComparator, Fingerprint};
use super::force_field::ForceField;
use super::moves::{MoveSet, Rotor};
use super::topology::Topology;
use crate::chemistry::{Endpoint, Point, Structure};
use crate::geometry::alignment;
use crate::random::create_rng;

/// The number of trials is the sum of these, per degree of freedom and per requested conformer.
const TRIALS_PER_DEGREE_OF_FREEDOM: usize = 8;
const TRIALS_PER_CONFORMER: usize = 4;
/// Limit on the trials times the atom pairs times the rotors, which bounds the time for large systems.
const WORK_BUDGET: usize = 100_000_000;
const MIN_TRIALS: usize = 16;
const MAX_MOVES_PER_TRIAL: usize = 3;
/// Step sizes in degrees of the successive sweeps of coordinate descent over the torsions.
const DESCENT_STEPS: [f64; 2] = [24.0, 8.0];
const MAX_STEPS_PER_SWEEP: usize = 5;
/// A conformer more than this many kcal/mol above the input conformer is discarded.
const ENERGY_WINDOW: f64 = 12.0;

pub struct Conformer {
    /// In the atom order of the input geometry.
    pub structure: Structure,
    /// A rough force-field energy in kcal/mol, relative to the input conformer.
    #[cfg_attr(not(test), expect(dead_code, reason = "the search ranks conformers by its own potential"))]
    pub relative_energy: f64,
}

struct PoolEntry {
    positions: Vec<Point>,
    energy: f64,
    fingerprint: Fingerprint,
}

/// Returns up to `max_count` other conformers of `ts`, by ascending energy. They are distinct from
/// `ts` and from each other up to symmetry, and free of clashes.
///
/// `endpoints` are in the atom order of `ts`. Only their bond graphs and bond lengths are used. Every
/// conformer keeps the lengths of all bonds of either endpoint, the bond angles (those in a ring to
/// within about 5°), and the stereochemistry of both endpoints.
pub fn sample_conformers(
    ts: &Structure,
    endpoints: [&Endpoint; 2],
    max_count: usize,
    seed: u64,
) -> Vec<Conformer> {
    let (topology, input) = (Topology::new(endpoints), &ts.positions[..]);
    let rotors = Rotor::find_all(&topology);
    let moves = MoveSet::new(&topology, &rotors, input);
    if moves.count_degrees_of_freedom() == 0 || max_count == 0 {
        return Vec::new();
    }
    let force_field = ForceField::new(&topology, input);
    let rotor_fields: Vec<_> =
        rotors.iter().map(|rotor| force_field.select_rotor_terms(rotor, input.len())).collect();
    let comparator = ConformerComparator::new(endpoints);
    let minimize = |mut positions: Vec<Point>| {
        minimize_torsions(&mut positions, &rotors, &rotor_fields);
        let (energy, fingerprint) =
            (force_field.compute_energy(&positions), comparator.compute_fingerprint(&positions));
        PoolEntry { positions, energy, fingerprint }
    };
    let origin = minimize(input.to_vec());
    let input_fingerprints = [comparator.compute_fingerprint(input), origin.fingerprint.clone()];
    let is_input = |entry: &PoolEntry| {
        input_fingerprints.iter().any(|fingerprint| fingerprint.matches(&entry.fingerprint))
    };
    let origin_energy = origin.energy;

    let trial_count =
        TRIALS_PER_DEGREE_OF_FREEDOM * moves.count_degrees_of_freedom() + TRIALS_PER_CONFORMER * max_count;
    let max_trials = (WORK_BUDGET / (input.len().pow(2) * rotors.len().max(1))).max(MIN_TRIALS);
    let rng = &mut create_rng(seed, 0);
    // Sorted by ascending energy.
    let mut pool = vec![origin];
    for _ in 0..trial_count.min(max_trials) {
        // Cubing a uniform number favors the parents of lowest energy.
        let mut positions =
            pool[(rng.random::<f64>().powi(3) * pool.len() as f64) as usize].positions.clone();
        for _ in 0..rng.random_range(1..=MAX_MOVES_PER_TRIAL) {
            moves.apply_random_move(&mut positions, rng);
        }
        let entry = minimize(positions);
        if entry.energy < origin_energy + ENERGY_WINDOW && !force_field.has_new_clash(&entry.positions, input)
        {
            insert_unless_duplicate(&mut pool, entry);
        }
    }

    let create_conformer = |entry: PoolEntry| Conformer {
        structure: ts.with_positions(alignment::superimpose(&entry.positions, input)),
        relative_energy: entry.energy - origin_energy,
    };
    pool.into_iter().filter(|entry| !is_input(entry)).take(max_count).map(create_conformer).collect()
}

/// Inserts `entry` into the sorted `pool`. Of two duplicates, the one with the lower energy is kept.
fn insert_unless_duplicate(pool: &mut Vec<PoolEntry>, entry: PoolEntry) {
    let index = pool.partition_point(|other| other.energy <= entry.energy);
    if !pool[..index].iter().any(|other| other.fingerprint.matches(&entry.fingerprint)) {
        pool.retain(|other| other.energy <= entry.energy || !other.fingerprint.matches(&entry.fingerprint));
        pool.insert(index, entry);
    }
}

/// Coordinate descent over the torsions. `rotor_fields` has the energy terms of each rotor.
fn minimize_torsions(positions: &mut [Point], rotors: &[Rotor], rotor_fields: &[ForceField]) {
    for step in DESCENT_STEPS.map(f64::to_radians) {
        for (rotor, field) in rotors.iter().zip(rotor_fields) {
            let mut energy = field.compute_energy(positions);
            for angle in [step, -step] {
                let initial_energy = energy;
                for _ in 0..MAX_STEPS_PER_SWEEP {
                    rotor.rotate(positions, angle);
                    let next_energy = field.compute_energy(positions);
                    if next_energy >= energy {
                        rotor.rotate(positions, -angle);
                        break;
                    }
                    energy = next_energy;
                }
                if energy < initial_energy {
                    break;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use itertools::Itertools;

    use super::*;
    use crate::chemistry::angles::compute_dihedral;
    use crate::chemistry::stereochemistry::StereoElement;
    use crate::chemistry::{Element, enumerate_atom_pairs};
    use crate::io::ReactionSet;
    use crate::{Model, Options};

    struct Sampled {
        id: String,
        ts: Structure,
        endpoints: [Endpoint; 2],
        conformers: Vec<Conformer>,
    }

    /// Samples 10 conformers of the first guess for each of `ids` in a file of `tests/data`.
    fn sample_guesses(file: &str, ids: &[&str]) -> Vec<Sampled> {
        let model = Model::built_in().unwrap();
        let records = ReactionSet::open(&Path::new("tests/data").join(file)).unwrap().map(Result::unwrap);
        let sample = |record: crate::io::Record| {
            let reaction = record.reaction.unwrap();
            let guess = model.generate(&reaction, &Options::default()).unwrap().remove(0);
            let endpoints =
                [reaction.reactant.clone(), reaction.product.select_atoms(&guess.mapping)].map(Endpoint::new);
            let conformers = sample_conformers(&guess.structure, endpoints.each_ref(), 10, 0);
            Sampled { id: record.id, ts: guess.structure, endpoints, conformers }
        };
        let sampled = records.filter(|record| ids.contains(&&record.id[..])).map(sample).collect_vec();
        assert_eq!(sampled.len(), ids.len());
        sampled
    }

    fn compute_dihedral_degrees(structure: &Structure, atoms: [usize; 4]) -> f64 {
        let [cosine, sine] = compute_dihedral(&structure.positions, atoms);
        sine.atan2(cosine).to_degrees()
    }

    /// Samples a ring of `carbons` in the xy plane, with hydrogens and an axial bromine, as a step that changes no bond.
    fn sample_cycloalkane(carbons: &[Point], bromine_site: Option<usize>) -> Sampled {
        let mut atoms = carbons.iter().map(|&position| (Element::C, position)).collect_vec();
        for (index, (previous, carbon, next)) in
            carbons.iter().cycle().skip(carbons.len() - 1).tuple_windows().take(carbons.len()).enumerate()
        {
            let (outward, normal) = (
                (2.0 * carbon - previous - next).normalize(),
                (previous - carbon).cross(&(next - carbon)).normalize(),
            );
            for sign in [1.0, -1.0] {
                let direction = 0.58 * outward + 0.81 * sign * normal;
                let is_substituted = bromine_site == Some(index) && direction.z.abs() > 0.9;
                atoms.push(if is_substituted {
                    ("Br".parse().unwrap(), carbon + 1.95 * direction)
                } else {
                    (Element::H, carbon + 1.09 * direction)
                });
            }
        }
        let (elements, positions) = atoms.into_iter().unzip();
        let ts = Structure::from_parts(elements, positions);
        let endpoints = [ts.clone(), ts.clone()].map(Endpoint::new);
        Sampled {
            id: String::new(),
            conformers: sample_conformers(&ts, endpoints.each_ref(), 10, 0),
            ts,
            endpoints,
        }
    }

    #[test]
    fn conformers_keep_bonds_angles_and_stereochemistry_and_are_distinct() {
        let textbook = [
            "walden-inversion",
            "menshutkin",
            "e2-ethoxide",
            "doering-roth",
            "furan-endo",
            "hydrogen-abstraction",
        ];
        let all = sample_guesses("textbook.xyz", &textbook)
            .into_iter()
            .chain(sample_guesses("large.xyz", &["huisgen", "tautomerisation"]));
        for Sampled { id, ts, endpoints, conformers } in all {
            assert!(conformers.len() >= 3, "{id}: {}", conformers.len());
            assert!(conformers.is_sorted_by(|a, b| a.relative_energy <= b.relative_energy));
            let graph_distances = endpoints[0].graph.union(&endpoints[1].graph).compute_distance_matrix();
            for Conformer { structure, .. } in &conformers {
                for (i, j) in enumerate_atom_pairs(ts.atom_count()) {
                    let (before, after) = (ts.distance(i, j), structure.distance(i, j));
                    match graph_distances[(i, j)] {
                        1 => assert!((after - before).abs() < 1e-6, "{id}: bond {i}-{j}"),
                        2 => assert!((after - before).abs() < 0.07, "{id}: angle {i}-{j}"),
                        _ => assert!(after > 0.99 * before.min(1.4), "{id}: clash {i}-{j}"),
                    }
                }
                for element in endpoints.iter().flat_map(StereoElement::find_all) {
                    let [before, after] = [&ts, structure].map(|geometry| {
                        element.compute_measure(element.atoms().map(|atom| geometry.positions[atom])).0
                    });
                    assert!((after - before).abs() < 0.2 * before.abs() + 1e-6, "{id}: {element:?}");
                }
            }
            for [a, b] in
                conformers.iter().map(|conformer| &conformer.structure).chain([&ts]).array_combinations()
            {
                assert!(
                    alignment::compute_local_minimum_rmsd(&a.elements, &a.positions, &b.positions) > 0.05,
                    "{id}"
                );
            }
        }
    }

    #[test]
    fn samples_the_rotation_about_a_forming_bond() {
        // Propoxide attacks bromopropane: O0 bonds to C5, so C1–O0–C5–C6 is the approach angle.
        let Sampled { ts, endpoints, .. } = sample_guesses("textbook.xyz", &["williamson"]).remove(0);
        let conformers = sample_conformers(&ts, endpoints.each_ref(), 60, 0);
        let angles = conformers
            .iter()
            .map(|conformer| compute_dihedral_degrees(&conformer.structure, [1, 0, 5, 6]).abs());
        let (min, max) = angles.minmax().into_option().unwrap();
        assert!(max - min > 50.0, "{min} to {max}");
    }

    #[test]
    fn an_axial_substituent_becomes_equatorial_and_the_chair_ranks_above_boats() {
        let chair = (0..6).map(|k| {
            let (sine, cosine) = (f64::from(k) * std::f64::consts::FRAC_PI_3).sin_cos();
            Point::new(1.455 * cosine, 1.455 * sine, if k % 2 == 0 { 0.24 } else { -0.24 })
        });
        let Sampled { ts, conformers, .. } = sample_cycloalkane(&chair.collect_vec(), Some(0));
        let bromine = ts.elements.iter().position(|element| element.symbol() == "Br").unwrap();
        let measure = |structure: &Structure| compute_dihedral_degrees(structure, [bromine, 0, 1, 2]).abs();
        assert!(measure(&ts) < 80.0 && measure(&conformers[0].structure) > 160.0);
        assert!(conformers[0].relative_energy < 0.0);
        assert!(conformers.len() > 1 && conformers[1].relative_energy > 2.0);
    }

    #[test]
    fn the_seed_determines_the_result_and_a_rigid_geometry_has_no_conformers() {
        let Sampled { ts, endpoints, conformers, .. } = sample_guesses("large.xyz", &["cope"]).remove(0);
        let is_repeated = |seed| {
            let repeated = sample_conformers(&ts, endpoints.each_ref(), 10, seed);
            repeated
                .iter()
                .map(|conformer| &conformer.structure)
                .eq(conformers.iter().map(|conformer| &conformer.structure))
        };
        assert!(conformers.len() == 10 && is_repeated(0) && !is_repeated(1));
        assert!(sample_guesses("ends.xyz", &["identity-sn2"])[0].conformers.is_empty());
    }
}
