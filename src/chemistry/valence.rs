//! Tests whether a bond graph has a neutral, closed-shell Lewis structure.

use super::{Element, Endpoint};

/// The backtracking search stops after this many steps; real molecules need a few for each atom.
const MAX_SEARCH_STEPS: usize = 20_000;

/// Every atom gets its usual valence, by multiple bonds, by opposite charges on neighbors (as in
/// CO, nitro groups and ylides), or as the one carbene that is allowed.
pub fn has_valid_valences(endpoint: &Endpoint) -> bool {
    let get_usual_valence = |element: Element| {
        element.valence_electrons().map_or(0, |electron_count| electron_count.min(8 - electron_count.min(8)))
            as i32
    };
    let free_valences = (0..endpoint.atom_count()).map(|atom| {
        get_usual_valence(endpoint.structure.elements[atom]) - endpoint.graph.neighbors(atom).len() as i32
    });
    let mut search = LewisSearch {
        endpoint,
        free_valences: free_valences.collect(),
        is_charged: vec![false; endpoint.atom_count()],
        step_count: 0,
    };
    search.can_saturate(true)
}

struct LewisSearch<'a> {
    endpoint: &'a Endpoint,
    /// The unused valence of each atom; negative for an overcoordinated one.
    free_valences: Vec<i32>,
    is_charged: Vec<bool>,
    step_count: usize,
}

impl LewisSearch<'_> {
    fn can_saturate(&mut self, carbene_allowed: bool) -> bool {
        let Some(atom) = self.free_valences.iter().position(|&valence| valence > 0) else {
            return self.free_valences.iter().all(|&valence| valence == 0);
        };
        self.step_count += 1;
        if self.step_count > MAX_SEARCH_STEPS {
            return false;
        }
        let (elements, neighbors) = (&self.endpoint.structure.elements, self.endpoint.graph.neighbors(atom));
        for &next in neighbors {
            if self.free_valences[next] > 0
                && self.can_saturate_after([(atom, -1), (next, -1)], carbene_allowed)
            {
                return true;
            }
            let can_donate = matches!(elements[next].valence_electrons(), Some(5 | 6));
            if can_donate && !self.is_charged[atom] && !self.is_charged[next] {
                (self.is_charged[atom], self.is_charged[next]) = (true, true);
                if self.can_saturate_after([(atom, -1), (next, 1)], carbene_allowed) {
                    return true;
                }
                (self.is_charged[atom], self.is_charged[next]) = (false, false);
            }
        }
        let is_carbene =
            elements[atom] == Element::C && self.free_valences[atom] == 2 && !self.is_charged[atom];
        carbene_allowed && is_carbene && self.can_saturate_after([(atom, -1), (atom, -1)], false)
    }

    fn can_saturate_after(&mut self, changes: [(usize, i32); 2], carbene_allowed: bool) -> bool {
        changes.iter().for_each(|&(atom, change)| self.free_valences[atom] += change);
        let is_valid = self.can_saturate(carbene_allowed);
        changes.iter().for_each(|&(atom, change)| self.free_valences[atom] -= change);
        is_valid
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chemistry::{BondGraph, Point, Structure};

    /// From each heavy atom with its hydrogen count, and the bonds among the heavy atoms.
    fn is_valid_graph(heavy: &[(&str, usize)], bonds: &[(usize, usize)]) -> bool {
        let mut elements: Vec<Element> = heavy.iter().map(|(symbol, _)| symbol.parse().unwrap()).collect();
        let mut bonds = bonds.to_vec();
        for (atom, &(_, hydrogens)) in heavy.iter().enumerate() {
            bonds.extend((0..hydrogens).map(|k| (atom, elements.len() + k)));
            elements.extend(vec![Element::H; hydrogens]);
        }
        let graph = BondGraph::new(elements.len(), bonds);
        let structure = Structure::from_parts(elements.clone(), vec![Point::zeros(); elements.len()]);
        has_valid_valences(&Endpoint { structure, graph_distances: graph.compute_distance_matrix(), graph })
    }

    #[test]
    fn accepts_lewis_structures() {
        assert!(is_valid_graph(&[("C", 1); 6], &[(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 5)]), "benzene");
        assert!(is_valid_graph(&[("C", 0), ("O", 0)], &[(0, 1)]), "carbon monoxide");
        assert!(
            is_valid_graph(&[("C", 3), ("N", 0), ("O", 0), ("O", 0)], &[(0, 1), (1, 2), (1, 3)]),
            "nitromethane"
        );
        assert!(is_valid_graph(&[("C", 2), ("N", 0), ("N", 0)], &[(0, 1), (1, 2)]), "diazomethane");
        assert!(is_valid_graph(&[("N", 3), ("O", 0)], &[(0, 1)]), "ammonia oxide");
        assert!(is_valid_graph(&[("C", 3), ("C", 1)], &[(0, 1)]), "methylcarbene");
    }

    #[test]
    fn rejects_radicals_and_overcoordinated_atoms() {
        assert!(!is_valid_graph(&[("C", 2), ("C", 2), ("C", 2)], &[(0, 1), (1, 2)]), "trimethylene");
        assert!(!is_valid_graph(&[("C", 5), ("O", 1)], &[]), "five bonds to carbon");
        assert!(!is_valid_graph(&[("C", 2), ("C", 2)], &[]), "two carbenes");
        assert!(!is_valid_graph(&[("C", 3), ("H", 0)], &[]), "an isolated hydrogen");
        assert!(
            !is_valid_graph(&[("C", 3), ("H", 0), ("O", 1), ("H", 0)], &[(0, 1), (1, 2), (2, 3)]),
            "a bridging hydrogen"
        );
    }
}
