//! The elements from hydrogen to radon, and their isotopes.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, bail};

/// Symbol; covalent radius in Å (Cordero et al., Dalton Trans. 2008, 2832); standard atomic weight in Da
/// (Meija et al., Pure Appl. Chem. 2016, 88, 265); mass in Da of the most abundant or longest-lived isotope.
#[rustfmt::skip]
const ELEMENT_TABLE: [(&str, f64, f64, f64); 86] = [
    ("H", 0.31, 1.008, 1.00783), ("He", 0.28, 4.0026, 4.0026),
    ("Li", 1.28, 6.94, 7.016), ("Be", 0.96, 9.0122, 9.01218), ("B", 0.84, 10.81, 11.00931),
    ("C", 0.76, 12.011, 12.0), ("N", 0.71, 14.007, 14.00307), ("O", 0.66, 15.999, 15.99491),
    ("F", 0.57, 18.9984, 18.9984), ("Ne", 0.58, 20.1797, 19.99244),
    ("Na", 1.66, 22.9898, 22.98977), ("Mg", 1.41, 24.305, 23.98504), ("Al", 1.21, 26.9815, 26.98154),
    ("Si", 1.11, 28.085, 27.97693), ("P", 1.07, 30.9738, 30.97376), ("S", 1.05, 32.06, 31.97207),
    ("Cl", 1.02, 35.45, 34.96885), ("Ar", 1.06, 39.948, 39.96238),
    ("K", 2.03, 39.0983, 38.96371), ("Ca", 1.76, 40.078, 39.96259), ("Sc", 1.70, 44.9559, 44.95591),
    ("Ti", 1.60, 47.867, 47.94794), ("V", 1.53, 50.9415, 50.94396), ("Cr", 1.39, 51.9961, 51.94051),
    ("Mn", 1.39, 54.938, 54.93804), ("Fe", 1.32, 55.845, 55.93494), ("Co", 1.26, 58.9332, 58.93319),
    ("Ni", 1.24, 58.6934, 57.93534), ("Cu", 1.32, 63.546, 62.9296), ("Zn", 1.22, 65.38, 63.92914),
    ("Ga", 1.22, 69.723, 68.92557), ("Ge", 1.20, 72.63, 73.92118), ("As", 1.19, 74.9216, 74.92159),
    ("Se", 1.20, 78.971, 79.91652), ("Br", 1.20, 79.904, 78.91834), ("Kr", 1.16, 83.798, 83.9115),
    ("Rb", 2.20, 85.4678, 84.91179), ("Sr", 1.95, 87.62, 87.90561), ("Y", 1.90, 88.9058, 88.90584),
    ("Zr", 1.75, 91.224, 89.9047), ("Nb", 1.64, 92.9064, 92.90637), ("Mo", 1.54, 95.95, 97.9054),
    ("Tc", 1.47, 97.9072, 96.90637), ("Ru", 1.46, 101.07, 101.90434), ("Rh", 1.42, 102.9055, 102.9055),
    ("Pd", 1.39, 106.42, 105.90348), ("Ag", 1.45, 107.8682, 106.90509), ("Cd", 1.44, 112.414, 113.90337),
    ("In", 1.42, 114.818, 114.90388), ("Sn", 1.39, 118.71, 119.9022), ("Sb", 1.39, 121.76, 120.90381),
    ("Te", 1.38, 127.6, 129.90622), ("I", 1.39, 126.9045, 126.90447), ("Xe", 1.40, 131.293, 131.90416),
    ("Cs", 2.44, 132.9055, 132.90545), ("Ba", 2.15, 137.327, 137.90525), ("La", 2.07, 138.9055, 138.90636),
    ("Ce", 2.04, 140.116, 139.90544), ("Pr", 2.03, 140.9077, 140.90766), ("Nd", 2.01, 144.242, 141.90773),
    ("Pm", 1.99, 144.9128, 144.91276), ("Sm", 1.98, 150.36, 151.91974), ("Eu", 1.98, 151.964, 152.92124),
    ("Gd", 1.96, 157.25, 157.92411), ("Tb", 1.94, 158.9254, 158.92535), ("Dy", 1.92, 162.5, 163.92918),
    ("Ho", 1.92, 164.9303, 164.93033), ("Er", 1.89, 167.259, 165.9303), ("Tm", 1.90, 168.9342, 168.93422),
    ("Yb", 1.87, 173.054, 173.93887), ("Lu", 1.87, 174.9668, 174.94078), ("Hf", 1.75, 178.49, 179.94656),
    ("Ta", 1.70, 180.9479, 180.948), ("W", 1.62, 183.84, 183.95093), ("Re", 1.51, 186.207, 186.95575),
    ("Os", 1.44, 190.23, 191.96148), ("Ir", 1.41, 192.217, 192.96292), ("Pt", 1.36, 195.084, 194.96479),
    ("Au", 1.36, 196.9666, 196.96657), ("Hg", 1.32, 200.592, 201.97064), ("Tl", 1.45, 204.38, 204.97443),
    ("Pb", 1.46, 207.2, 207.97665), ("Bi", 1.48, 208.9804, 208.9804), ("Po", 1.40, 208.9824, 208.98243),
    ("At", 1.50, 209.9872, 209.98715), ("Rn", 1.50, 222.0176, 222.01758),
];

/// Atomic number and mass in Da of the isotopes that are used as labels (AME2020: Wang et al.,
/// Chin. Phys. C 2021, 45, 030003).
#[rustfmt::skip]
const ISOTOPE_MASSES: [(u8, f64); 26] = [
    (1, 2.014102), (1, 3.016049), (2, 3.016029), (3, 6.015123), (5, 10.012937),
    (6, 11.011433), (6, 13.003355), (6, 14.003242), (7, 13.005739), (7, 15.000109),
    (8, 15.003066), (8, 16.999132), (8, 17.999160), (9, 18.000937), (12, 24.985837), (12, 25.982593),
    (14, 28.976495), (14, 29.973770), (15, 31.973908), (16, 32.971459), (16, 33.967867), (16, 34.969032),
    (16, 35.967081), (17, 35.968307), (17, 36.965903), (35, 80.916288),
];

/// The atomic number of the last element of each period, after a leading zero.
const PERIOD_ENDS: [u8; 7] = [0, 2, 10, 18, 36, 54, 86];

/// Tabulations of a standard atomic weight differ by less than this, in Da.
const STANDARD_WEIGHT_TOLERANCE: f64 = 0.05;
/// A mass within this many Da of an isotope's identifies it. It allows for masses rounded to integers.
const ISOTOPE_MASS_TOLERANCE: f64 = 0.12;

/// A chemical element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Element(u8);

impl Element {
    pub const H: Self = Self(1);
    pub const B: Self = Self(5);
    pub const C: Self = Self(6);
    pub const N: Self = Self(7);
    pub const O: Self = Self(8);
    pub const F: Self = Self(9);

    pub fn from_number(number: i64) -> Result<Self> {
        if !(1..=ELEMENT_TABLE.len() as i64).contains(&number) {
            bail!("unknown element: atomic number {number} is not in 1 (H) to 86 (Rn)");
        }
        Ok(Self(number as u8))
    }

    pub fn number(self) -> u8 {
        self.0
    }

    pub fn symbol(self) -> &'static str {
        ELEMENT_TABLE[usize::from(self.0) - 1].0
    }

    /// The covalent radius in Å.
    pub fn radius(self) -> f64 {
        ELEMENT_TABLE[usize::from(self.0) - 1].1
    }

    /// The standard atomic weight in Da.
    pub fn mass(self) -> f64 {
        ELEMENT_TABLE[usize::from(self.0) - 1].2
    }

    /// The row of the periodic table, from 1.
    pub fn period(self) -> usize {
        PERIOD_ENDS.partition_point(|&end| end < self.0)
    }

    /// The number of outer s and p electrons, 1 to 8; `None` for the d and f blocks.
    pub fn valence_electrons(self) -> Option<usize> {
        let period = self.period();
        let offset_from_start = self.0 - PERIOD_ENDS[period - 1];
        let offset_from_end = PERIOD_ENDS[period] - self.0;
        match (offset_from_start, offset_from_end) {
            (1 | 2, _) => Some(offset_from_start.into()),
            (_, 0..=5) => Some((8 - offset_from_end).into()),
            _ => None,
        }
    }

    /// Whether the element is in the d or f block.
    pub fn is_transition_metal(self) -> bool {
        self.valence_electrons().is_none()
    }

    /// Metalloids (B, Si, Ge, As, Sb, Te) count as nonmetals.
    pub fn is_metal(self) -> bool {
        matches!(self.0, 3 | 4 | 11..=13 | 19..=31 | 37..=50 | 55..=84)
    }

    /// The mass in Da of an isotope. One that is not tabulated is given the mass excess of the most abundant.
    pub(crate) fn get_isotope_mass(self, mass_number: u16) -> f64 {
        let (mass_number, abundant_mass) = (f64::from(mass_number), self.get_abundant_isotope_mass());
        ISOTOPE_MASSES
            .iter()
            .find(|&&(number, mass)| number == self.0 && mass.round() == mass_number)
            .map_or(mass_number + abundant_mass - abundant_mass.round(), |&(_, mass)| mass)
    }

    /// Validates a mass number, and maps that of the most abundant isotope to 0, which means unlabeled.
    pub(crate) fn normalize_mass_number(self, mass_number: u16) -> Result<u16> {
        if mass_number == 0 || f64::from(mass_number) == self.get_abundant_isotope_mass().round() {
            return Ok(0);
        }
        if !(u16::from(self.0)..=3 * u16::from(self.0) + 4).contains(&mass_number) {
            bail!("{self} has no isotope with mass number {mass_number}");
        }
        Ok(mass_number)
    }

    /// The mass number that a mass in Da identifies; 0 for the standard weight or the most abundant isotope.
    pub(crate) fn find_mass_number(self, mass: f64) -> Result<u16> {
        if (mass - self.mass()).abs() < STANDARD_WEIGHT_TOLERANCE {
            return Ok(0);
        }
        let mass_number = mass.round() as u16;
        if mass_number > 0 && (mass - self.get_isotope_mass(mass_number)).abs() < ISOTOPE_MASS_TOLERANCE {
            return self.normalize_mass_number(mass_number);
        }
        // A standard weight that was rounded to one decimal.
        if (mass - self.mass()).abs() < ISOTOPE_MASS_TOLERANCE {
            return Ok(0);
        }
        bail!("the mass {mass} Da is neither the standard weight of {self} nor that of one of its isotopes")
    }

    /// Parses what [`FromStr`] does, with the mass number of `D`, `T` or a prefix as in `13C`; 0 if none.
    pub(crate) fn parse_nuclide(text: &str) -> Result<(Self, u16)> {
        if let Ok(number) = text.parse() {
            return Ok((Self::from_number(number)?, 0));
        }
        let label = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let prefix = text[..text.len() - label.len()].parse().unwrap_or(0);
        let (symbol, mass_number) = match label.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_') {
            "D" | "d" => ("H", 2),
            "T" | "t" => ("H", 3),
            symbol => (symbol, prefix),
        };
        let Some(index) = ELEMENT_TABLE.iter().position(|row| row.0.eq_ignore_ascii_case(symbol)) else {
            bail!("unknown element {text:.20?}: oard supports H to Rn");
        };
        let element = Self(index as u8 + 1);
        Ok((element, element.normalize_mass_number(mass_number)?))
    }

    fn get_abundant_isotope_mass(self) -> f64 {
        ELEMENT_TABLE[usize::from(self.0) - 1].3
    }
}

/// Parses a symbol in any letter case, an atomic number, or a label such as `C12`. `D` and `T` give hydrogen.
impl FromStr for Element {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_nuclide(text).map(|(element, _)| element)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.symbol())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn period_and_valence_follow_the_periodic_table() {
        for (symbol, number, period, electron_count, is_metal) in [
            ("H", 1, 1, Some(1), false),
            ("c12", 6, 2, Some(4), false),
            ("MG", 12, 3, Some(2), true),
            ("Zn", 30, 4, None, true),
            ("31", 31, 4, Some(3), true),
            ("I", 53, 5, Some(7), false),
            ("Rn", 86, 6, Some(8), false),
        ] {
            let element: Element = symbol.parse().unwrap();
            assert_eq!((element.number(), element.period()), (number, period));
            assert_eq!((element.valence_electrons(), element.is_metal()), (electron_count, is_metal));
        }
    }

    #[test]
    fn masses_identify_isotopes() {
        for (symbol, mass, expected) in [
            ("H", 1.008, 0),
            ("H", 1.007825, 0),
            ("H", 2.0, 2),
            ("C", 13.00335, 13),
            ("Cl", 35.453, 0),
            ("Cl", 35.5, 0),
            ("Cl", 36.9659, 37),
            ("Br", 79.904, 0),
            ("I", 130.906, 131),
        ] {
            let element: Element = symbol.parse().unwrap();
            assert_eq!(element.find_mass_number(mass).unwrap(), expected, "{symbol} {mass}");
        }
        assert!(
            [12.5, 0.0, -12.0, 100.0, f64::NAN]
                .iter()
                .all(|&mass| Element::C.find_mass_number(mass).is_err())
        );
    }
}
