//! A validated pair of endpoints with their electronic state.

use itertools::Itertools;

use super::electronic_state::{check_multiplicity, resolve_state};
use super::{State, StatedState, StatedStructure, Structure};
use crate::error::{Result, bail};

/// A reactant and a product with the same atoms, in any order.
#[derive(Clone, Debug)]
pub struct Reaction {
    pub(crate) reactant: Structure,
    pub(crate) product: Structure,
    pub(crate) state: State,
    multiplicity_assumption: Option<String>,
    /// For the reactant and the product: ascending atom indices, and the total charge stated for them.
    molecule_charges: [Vec<(Vec<usize>, i32)>; 2],
    /// The atom indices and the multiplicity of each reactant part that states one.
    part_multiplicities: Vec<(Vec<usize>, u32)>,
}

impl Reaction {
    /// The state is a neutral singlet unless stated. With only the charge stated, it has the
    /// lowest multiplicity that the electron count allows.
    pub fn new(
        reactant: Structure,
        product: Structure,
        charge: Option<i32>,
        multiplicity: Option<u32>,
    ) -> Result<Self> {
        let [reactant, product] =
            [reactant, product].map(|structure| [StatedStructure::new(structure, StatedState::default())]);
        Self::from_stated(&reactant, &product, StatedState { charge, multiplicity })
    }

    /// Joins the parts of each endpoint, adds their charges and couples their spins. A value in
    /// `overrides` replaces what the parts state.
    pub fn from_stated(
        reactants: &[StatedStructure],
        products: &[StatedStructure],
        overrides: StatedState,
    ) -> Result<Self> {
        for (name, parts) in [("reactant", reactants), ("product", products)] {
            // Each part is checked, since a valid one would mask an error in another.
            for (index, part) in parts.iter().enumerate().filter(|_| parts.len() > 1) {
                let result = part.structure.check_endpoint().and_then(|()| match (part.state, overrides) {
                    (
                        StatedState { charge: Some(charge), multiplicity: Some(multiplicity) },
                        StatedState { multiplicity: None, .. },
                    ) => check_multiplicity(&part.structure, State { charge, multiplicity }),
                    _ => Ok(()),
                });
                result.map_err(|error| error.within(format_args!("{name} {}", index + 1)))?;
            }
        }
        let reaction = Self::from_stated_unchecked_spin(reactants, products, overrides)?;
        reaction.check_multiplicity()?;
        Ok(reaction)
    }

    /// Accepts a multiplicity that does not fit the electron count: published reaction sets label
    /// whole files as neutral singlets, with ions among them.
    pub(crate) fn from_stated_unchecked_spin(
        reactants: &[StatedStructure],
        products: &[StatedStructure],
        overrides: StatedState,
    ) -> Result<Self> {
        let reactant =
            StatedStructure::join_structures(reactants).map_err(|error| error.within("reactant"))?;
        let product = StatedStructure::join_structures(products).map_err(|error| error.within("product"))?;
        let validation = [("reactant", &reactant), ("product", &product)]
            .into_iter()
            .try_for_each(|(name, structure)| structure.check_endpoint().map_err(|error| error.within(name)));
        let (reactant_formula, product_formula) = (reactant.formula(), product.formula());
        if reactant_formula != product_formula {
            let cause = validation.err().map(|error| format!(" ({error})")).unwrap_or_default();
            bail!(
                "the endpoints have different atoms: the reactant is {reactant_formula} and the product is {product_formula}{cause}"
            );
        }
        validation?;
        let (reactant_isotopes, product_isotopes) = (format_isotopes(&reactant), format_isotopes(&product));
        if reactant_isotopes != product_isotopes {
            bail!(
                "the endpoints have different isotopes: the reactant has {reactant_isotopes} and the product has {product_isotopes}"
            );
        }
        let resolution = resolve_state([reactants, products], overrides)?;
        Ok(Self {
            reactant,
            product,
            state: resolution.state,
            multiplicity_assumption: resolution.multiplicity_assumption,
            molecule_charges: resolution.molecule_charges,
            part_multiplicities: resolution.part_multiplicities,
        })
    }

    /// Builds a reaction from validated endpoints and a known electronic state.
    pub(crate) fn from_parts(reactant: Structure, product: Structure, state: State) -> Self {
        Self {
            reactant,
            product,
            state,
            multiplicity_assumption: None,
            molecule_charges: Default::default(),
            part_multiplicities: Vec::new(),
        }
    }

    pub fn reactant(&self) -> &Structure {
        &self.reactant
    }

    pub fn product(&self) -> &Structure {
        &self.product
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// A message that says why the multiplicity had to be assumed, if another one is plausible.
    pub fn multiplicity_assumption(&self) -> Option<&str> {
        self.multiplicity_assumption.as_deref()
    }

    /// The charge that the input states or implies for exactly these reactant atoms.
    #[doc(hidden)]
    pub fn find_stated_charge(&self, atoms: &[usize]) -> Option<i32> {
        find_value_for_atoms(&self.molecule_charges[0], atoms)
    }

    /// The charge that the input states or implies for exactly these product atoms.
    #[doc(hidden)]
    pub fn find_stated_product_charge(&self, atoms: &[usize]) -> Option<i32> {
        find_value_for_atoms(&self.molecule_charges[1], atoms)
    }

    /// The multiplicity that the input states for exactly these reactant atoms.
    #[doc(hidden)]
    pub fn find_stated_multiplicity(&self, atoms: &[usize]) -> Option<u32> {
        find_value_for_atoms(&self.part_multiplicities, atoms)
    }

    pub(crate) fn check_multiplicity(&self) -> Result<()> {
        check_multiplicity(&self.reactant, self.state)
    }

    /// Validates the atoms, atom order and length unit of a transition state of this reaction.
    pub(crate) fn check_ts(&self, ts: &Structure) -> Result<()> {
        let (expected, actual) = (self.reactant.formula(), ts.formula());
        if expected != actual {
            bail!("the transition state has different atoms: it is {actual} and the reactant is {expected}");
        }
        if ts.elements != self.reactant.elements {
            bail!("the transition state must have its atoms in the reactant's order");
        }
        ts.check_ts_unit().map_err(|error| error.within("transition state"))
    }
}

fn find_value_for_atoms<T: Copy>(entries: &[(Vec<usize>, T)], atoms: &[usize]) -> Option<T> {
    let atoms = atoms.iter().copied().sorted_unstable().collect_vec();
    entries.iter().find(|(indices, _)| *indices == atoms).map(|&(_, value)| value)
}

/// Such as `2 × H-2, 1 × C-13`.
fn format_isotopes(structure: &Structure) -> String {
    if !structure.has_isotopes() {
        return "no isotope label".into();
    }
    let nuclides = structure.elements.iter().zip(structure.mass_numbers()).filter(|(_, number)| **number > 0);
    let counts = nuclides.sorted().dedup_with_count();
    counts.map(|(count, (element, mass_number))| format!("{count} × {element}-{mass_number}")).join(", ")
}
