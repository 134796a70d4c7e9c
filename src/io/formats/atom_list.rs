//! The atoms that a reader has parsed so far.

use super::line_reader::parse_position;
use crate::chemistry::{Element, Structure, Unit, check_atom_count};
use crate::error::{Result, bail};

/// An element with a mass number, which is 0 for no isotope label.
pub type Nuclide = (Element, u16);

#[derive(Default)]
pub struct AtomList {
    elements: Vec<Element>,
    mass_numbers: Vec<u16>,
    coordinates: Vec<[f64; 3]>,
}

impl AtomList {
    /// Fails as soon as the atom limit is exceeded.
    pub fn push(&mut self, (element, mass_number): Nuclide, position: [f64; 3]) -> Result<()> {
        self.elements.push(element);
        self.mass_numbers.push(mass_number);
        self.coordinates.push(position);
        check_atom_count(self.len())
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    pub fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }

    pub fn into_structure(self, unit: Unit) -> Result<Structure> {
        Structure::new(self.elements, &self.coordinates, unit)?.with_mass_numbers(&self.mass_numbers)
    }
}

/// Parses `x y z element`, as Turbomole and MOL files have it.
pub fn parse_position_and_nuclide(tokens: &[&str]) -> Result<(Nuclide, [f64; 3])> {
    let &[x, y, z, symbol, ..] = tokens else {
        bail!("expected three coordinates and an element, but found {:.60?}", tokens.join(" "));
    };
    let position = parse_position([x, y, z])?;
    Ok((Element::parse_nuclide(symbol)?, position))
}
