//! Implicit solvents.

use itertools::Itertools;

use super::normalize_name;
use crate::error::{Result, bail};

pub struct Solvent {
    /// The name in messages and in ORCA 6.
    pub name: &'static str,
    pub gaussian_name: &'static str,
    /// The static relative permittivity at 298 K.
    pub permittivity: f64,
    /// Further normalized names, separated by spaces.
    aliases: &'static str,
}

/// Permittivities are those of the Minnesota Solvent Descriptor Database (Winget et al., 1999).
const SOLVENTS: &[Solvent] = {
    const fn row(
        name: &'static str,
        gaussian_name: &'static str,
        permittivity: f64,
        aliases: &'static str,
    ) -> Solvent {
        Solvent { name, gaussian_name, permittivity, aliases }
    }
    &[
        row("water", "Water", 78.355, "h2o"),
        row("dmso", "DiMethylSulfoxide", 46.826, ""),
        row("dmf", "n,n-DiMethylFormamide", 37.219, "dimethylformamide"),
        row("nitromethane", "NitroMethane", 36.562, "meno2"),
        row("acetonitrile", "Acetonitrile", 35.688, "mecn ch3cn"),
        row("methanol", "Methanol", 32.613, "meoh"),
        row("ethanol", "Ethanol", 24.852, "etoh"),
        row("acetone", "Acetone", 20.493, ""),
        row("isopropanol", "2-Propanol", 19.264, "iproh"),
        row("benzaldehyde", "Benzaldehyde", 18.220, ""),
        row("pyridine", "Pyridine", 12.978, ""),
        row("octanol", "n-Octanol", 9.863, "1octanol"),
        row("dichloromethane", "Dichloromethane", 8.93, "dcm ch2cl2 methylenechloride"),
        row("thf", "TetraHydroFuran", 7.426, ""),
        row("aniline", "Aniline", 6.888, ""),
        row("ethylacetate", "EthylEthanoate", 5.987, "etoac"),
        row("chlorobenzene", "ChloroBenzene", 5.697, ""),
        row("chloroform", "Chloroform", 4.711, "chcl3 trichloromethane"),
        row("diethylether", "DiethylEther", 4.24, "ether et2o"),
        row("cs2", "CarbonDiSulfide", 2.611, ""),
        row("toluene", "Toluene", 2.374, ""),
        row("benzene", "Benzene", 2.271, ""),
        row("ccl4", "CarbonTetraChloride", 2.228, ""),
        row("dioxane", "1,4-Dioxane", 2.210, ""),
        row("hexadecane", "n-Hexadecane", 2.040, ""),
        row("cyclohexane", "CycloHexane", 2.017, ""),
        row("heptane", "Heptane", 1.911, "nheptane"),
        row("hexane", "n-Hexane", 1.882, ""),
        row("pentane", "n-Pentane", 1.837, ""),
    ]
};

impl Solvent {
    pub fn find(name: &str) -> Result<&'static Self> {
        let key = normalize_name(name);
        let has_name = |solvent: &&Self| {
            let names =
                [solvent.name, solvent.gaussian_name].into_iter().chain(solvent.aliases.split_whitespace());
            names.map(normalize_name).contains(&key)
        };
        match SOLVENTS.iter().find(has_name) {
            Some(solvent) => Ok(solvent),
            None => {
                let names = SOLVENTS.iter().map(|solvent| solvent.name).sorted().join(", ");
                bail!("unknown solvent {name:.40?} for an input file: use {names}")
            }
        }
    }
}
