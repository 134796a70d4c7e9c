//! Divides the charge and spin of a system between its spectators and its reacting molecules.
//!
//! Each part gets a penalty for each charge, from what its file states or else from its Lewis
//! structure. The division of the total charge with the lowest penalty is used.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::parameters::PARAMETERS;
use crate::chemistry::{
    BondGraph, Element, Endpoint, State, StatedState, count_electrons, has_triplet_ground_state,
};

/// Charges up to this magnitude are considered for a spectator whose charge is not stated.
const MAX_SPECTATOR_CHARGE: i32 = 4;

pub struct Spectator {
    pub molecule: Endpoint,
    pub stated: StatedState,
}

/// The best assignment of charges to the spectators so far, for one value of their sum.
#[derive(Clone, Copy, Default)]
struct Assignment {
    penalty: f64,
    /// The most unpaired electrons that the spectators can have.
    max_unpaired: i64,
}

/// Returns the state of the `reacting` molecules, given the state `total` of the whole system. With
/// any spectator, the result fits their electron count. It has the lowest multiplicity that can
/// couple with the spectators' spins to that of `total`.
pub fn infer_reacting_state(reacting: &Endpoint, spectators: &[Spectator], total: State) -> State {
    if spectators.is_empty() {
        return total;
    }
    let assignments = spectators.iter().fold(BTreeMap::from([(0, Assignment::default())]), add_spectator);
    let (model, neutral_count) = (ChargeModel::new(reacting), count_electrons(&reacting.structure, 0));
    let evaluate = |(spectator_charge, assignment): (i32, Assignment)| {
        let remainder = i64::from(total.charge) - i64::from(spectator_charge);
        // Stated charges may leave a remainder that is impossible.
        let charge = remainder.clamp(-neutral_count - 1, neutral_count - 1) as i32;
        let weight = PARAMETERS.charge_division.reacting_weight;
        (assignment.penalty + weight * model.compute_penalty(remainder), charge, assignment.max_unpaired)
    };
    let best = assignments.into_iter().map(evaluate).min_by(|a, b| a.0.total_cmp(&b.0));
    let (_, charge, spectator_unpaired) = best.expect("every spectator has a possible charge");

    let electron_count = neutral_count - i64::from(charge);
    let parity = electron_count % 2;
    let unpaired = (i64::from(total.multiplicity) - 1 - spectator_unpaired).clamp(parity, electron_count);
    State { charge, multiplicity: (1 + unpaired - (unpaired - parity) % 2) as u32 }
}

/// One step of dynamic programming over the spectators' total charge, which is the key.
fn add_spectator(assignments: BTreeMap<i32, Assignment>, spectator: &Spectator) -> BTreeMap<i32, Assignment> {
    let model = ChargeModel::new(&spectator.molecule);
    let charges = match spectator.stated.charge {
        Some(charge) => charge..=charge,
        None => -MAX_SPECTATOR_CHARGE..=MAX_SPECTATOR_CHARGE.min(model.neutral_electron_count as i32),
    };
    let mut extended = BTreeMap::<i32, Assignment>::new();
    for charge in charges {
        let (penalty, unpaired) =
            (model.compute_penalty(charge.into()), count_max_unpaired(spectator, charge));
        for (sum, previous) in &assignments {
            let next = Assignment {
                penalty: previous.penalty + penalty,
                max_unpaired: previous.max_unpaired + unpaired,
            };
            let best = extended.entry(sum.saturating_add(charge)).or_insert(next);
            if next.penalty < best.penalty {
                *best = next;
            }
        }
    }
    extended
}

/// The unpaired electrons of a spectator, as stated or else in its highest common spin state.
fn count_max_unpaired(Spectator { molecule, stated }: &Spectator, charge: i32) -> i64 {
    if let Some(multiplicity) = stated.multiplicity {
        return i64::from(multiplicity) - 1;
    }
    let parity = count_electrons(&molecule.structure, charge).rem_euclid(2);
    let count_open_orbitals = |element: &Element| match element.number() {
        // Ti to Ni, then Ce to Yb. The heavier d metals are low-spin.
        22..=28 => 5,
        58..=70 => 7,
        _ => 0,
    };
    let metal_unpaired: i64 = molecule.structure.elements.iter().map(count_open_orbitals).sum();
    match metal_unpaired {
        0 if charge == 0 && has_triplet_ground_state(&molecule.structure) => 2,
        0 => parity,
        _ => metal_unpaired - (metal_unpaired - parity) % 2,
    }
}

/// The charges that the Lewis structure of one or more molecules allows, with metals as free ions.
struct ChargeModel {
    neutral_electron_count: i64,
    /// The range of the sum of the formal charges.
    min_charge: i64,
    max_charge: i64,
    /// The electrons that anionic heteroatoms can lose, to give a radical or a bond such as nitrate's N=O.
    oxidizable_count: i64,
}

impl ChargeModel {
    fn new(endpoint: &Endpoint) -> Self {
        let elements = &endpoint.structure.elements;
        let covalent_bonds =
            endpoint.graph.bonds().filter(|&(i, j)| !elements[i].is_metal() && !elements[j].is_metal());
        let graph = BondGraph::new(elements.len(), covalent_bonds);
        let free_valences = count_free_valences(elements, &graph);
        let neutral_electron_count = count_electrons(&endpoint.structure, 0);
        let mut model = Self { neutral_electron_count, min_charge: 0, max_charge: 0, oxidizable_count: 0 };
        for (atom, (&element, free_valence)) in elements.iter().zip(free_valences).enumerate() {
            let (electrons, degree) =
                (element.valence_electrons().unwrap_or(0) as i64, graph.neighbors(atom).len() as i64);
            let (min, max) = match electrons {
                _ if element.is_metal() => get_oxidation_states(element),
                // Hypervalent, as in PF₆⁻.
                _ if degree > 4 => (electrons - degree, electrons - degree),
                // A borate.
                3 if free_valence < 0 => (free_valence, free_valence),
                // An onium ion or an anion.
                5.. => (-free_valence, -free_valence),
                // A cation, a radical or an anion.
                _ => (-free_valence.abs(), free_valence.abs()),
            };
            model.min_charge += min;
            model.max_charge += max;
            model.oxidizable_count +=
                if electrons >= 5 && !element.is_metal() { free_valence.max(0) } else { 0 };
        }
        model
    }

    fn compute_penalty(&self, charge: i64) -> f64 {
        let weights = &PARAMETERS.charge_division;
        let excess = (charge - self.max_charge).max(0);
        let oxidized = excess.min(self.oxidizable_count);
        let implausible = excess - oxidized + (self.min_charge - charge).max(0);
        let is_radical = (self.neutral_electron_count - charge) % 2 != 0;
        weights.implausible_charge_penalty * implausible as f64
            + weights.oxidation_penalty * oxidized as f64
            + weights.radical_penalty * f64::from(u8::from(is_radical))
            + weights.charge_penalty * charge.abs() as f64
    }
}

/// The range of a metal's common oxidation states.
fn get_oxidation_states(metal: Element) -> (i64, i64) {
    match (metal.symbol(), metal.valence_electrons()) {
        ("Ag", _) => (1, 1),
        ("Cu", _) => (1, 2),
        ("Au" | "Tl", _) => (1, 3),
        ("Zn" | "Cd" | "Hg", _) => (2, 2),
        (_, Some(electrons @ ..=3)) => (electrons as i64, electrons as i64),
        (_, Some(electrons)) => (electrons as i64 - 2, electrons as i64),
        (_, None) => (0, 4),
    }
}

/// For each nonmetal, its usual valence minus its bond orders, after multiple bonds are assigned
/// greedily. It is negative for an atom with too many bonds.
fn count_free_valences(elements: &[Element], graph: &BondGraph) -> Vec<i64> {
    let get_usual_valence = |element: Element| match element.valence_electrons() {
        Some(electrons) if !element.is_metal() && element.symbol() != "He" => {
            electrons.min(8 - electrons) as i64
        }
        _ => 0,
    };
    let mut free_valences = (0..graph.len())
        .map(|atom| get_usual_valence(elements[atom]) - graph.neighbors(atom).len() as i64)
        .collect_vec();
    loop {
        let list_partners = |atom: usize| {
            graph.neighbors(atom).iter().copied().filter(|&other| free_valences[other] > 0).collect_vec()
        };
        // The atom with the fewest partners goes first, which rarely blocks a complete assignment.
        let unsaturated =
            (0..graph.len()).filter(|&atom| free_valences[atom] > 0).map(|atom| (atom, list_partners(atom)));
        let Some((atom, partners)) = unsaturated
            .filter(|(_, partners)| !partners.is_empty())
            .min_by_key(|(_, partners)| partners.len())
        else {
            return free_valences;
        };
        free_valences[atom] -= 1;
        free_valences[partners[0]] -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chemistry::{Point, Structure};

    /// A central atom, with each further atom bonded to it.
    fn build_molecule(symbols: &str) -> Endpoint {
        let elements: Vec<Element> = symbols.split(' ').map(|symbol| symbol.parse().unwrap()).collect();
        let graph = BondGraph::new(elements.len(), (1..elements.len()).map(|atom| (0, atom)));
        let structure = Structure::from_parts(elements, vec![Point::zeros(); graph.len()]);
        Endpoint { structure, graph_distances: graph.compute_distance_matrix(), graph }
    }

    fn infer_state(
        reacting: &str,
        spectators: &[(&str, Option<i32>)],
        (charge, multiplicity): (i32, u32),
    ) -> (i32, u32) {
        let create_spectator = |&(symbols, charge)| Spectator {
            molecule: build_molecule(symbols),
            stated: StatedState { charge, multiplicity: None },
        };
        let spectators = spectators.iter().map(create_spectator).collect_vec();
        let state =
            infer_reacting_state(&build_molecule(reacting), &spectators, State { charge, multiplicity });
        (state.charge, state.multiplicity)
    }

    #[test]
    fn a_spectator_keeps_its_usual_charge_and_spin() {
        let spectators = [
            ("Ag", 1),
            ("Cu", 1),
            ("Zn", 2),
            ("Na", 1),
            ("Mg", 2),
            ("Cl", -1),
            ("Ar", 0),
            ("S O O O O", -2),
            ("C O O O", -2),
            ("N O O O", -1),
            ("P O O O O", -3),
            ("Cl O O O O", -1),
            ("B F F F F", -1),
            ("P F F F F F F", -1),
            ("N H H H H", 1),
            ("O H H H", 1),
            ("O H", -1),
            ("O H H", 0),
            ("Na Cl", 0),
            ("Zn Cl Cl", 0),
        ];
        let reacting_parts = [("C H H O", 0), ("O H", -1), ("N H H H H", 1)];
        for ((spectator, spectator_charge), (reacting, charge)) in
            spectators.into_iter().cartesian_product(reacting_parts)
        {
            assert_eq!(
                infer_state(reacting, &[(spectator, None)], (charge + spectator_charge, 1)),
                (charge, 1),
                "{reacting} beside {spectator}"
            );
        }
    }

    #[test]
    fn an_open_shell_spectator_takes_the_spin() {
        let spectators = [
            ("O O", 0, 3),
            ("O O", 0, 1),
            ("C H H H", 0, 2),
            ("O H", 0, 2),
            ("N O", 0, 2),
            ("Cl", 0, 2),
            ("Cu", 2, 2),
            ("Fe", 3, 6),
            ("Pd", 0, 1),
            ("H", 1, 1),
        ];
        for (spectator, charge, multiplicity) in spectators {
            assert_eq!(
                infer_state("C H H O", &[(spectator, None)], (charge, multiplicity)),
                (0, 1),
                "{spectator}"
            );
        }
    }

    #[test]
    fn an_open_shell_reaction_keeps_its_spin() {
        assert_eq!(infer_state("C H H H", &[("Ag", None)], (1, 2)), (0, 2));
        assert_eq!(infer_state("O H", &[("Na", None), ("Cl", None)], (0, 2)), (0, 2));
        assert_eq!(infer_state("C H H H", &[("O O", None)], (0, 4)), (0, 2));
        assert_eq!(infer_state("C H H O", &[("Zn", None), ("O H H", None)], (2, 3)), (0, 3));
    }

    #[test]
    fn a_stated_charge_overrides_the_lewis_structure() {
        assert_eq!(infer_state("C H H O", &[("Na", Some(0))], (0, 2)), (0, 1));
        assert_eq!(infer_state("C H H O", &[("O O", Some(-1))], (0, 1)), (1, 2));
    }

    #[test]
    fn the_state_always_fits_the_electron_count() {
        let parts = ["H", "H H", "Fe", "O O", "C H H H", "S O O O O"];
        for (reacting, spectator, stated, charge, multiplicity) in
            itertools::iproduct!(parts, parts, [None, Some(-9), Some(1)], -4..=4, 1..=6)
        {
            let (charge, multiplicity) =
                infer_state(reacting, &[(spectator, stated)], (charge, multiplicity));
            let electron_count = count_electrons(&build_molecule(reacting).structure, charge);
            assert!(
                electron_count >= 1
                    && (0..=electron_count)
                        .step_by(2)
                        .any(|paired| electron_count - paired == i64::from(multiplicity) - 1)
            );
        }
    }
}
