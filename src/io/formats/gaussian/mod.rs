//! Gaussian input and output files (<https://gaussian.com/molspec/>).

pub mod input;
pub mod output;

use super::atom_list::Nuclide;
use super::line_reader::{parse_float, parse_integer};
use crate::chemistry::Element;
use crate::error::{Result, bail};

const PERIODIC_MESSAGE: &str =
    "the system is periodic (it has a translation vector), but oard takes only molecules";

/// A line of a molecule specification: `Element-label[-type[-charge]][(parameter=value, …)] position`.
struct AtomLine {
    label: String,
    /// `None` for a dummy atom or a ghost atom.
    nuclide: Option<Nuclide>,
    fragment: Option<usize>,
    position_tokens: Vec<String>,
}

impl AtomLine {
    fn parse(line: &str) -> Result<Self> {
        let line = line.to_lowercase();
        let (parameters, text) =
            match line.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?))) {
                Some((head, (parameters, tail))) => (parameters.replace(' ', ""), format!("{head} {tail}")),
                None => (String::new(), line.clone()),
            };
        let mut tokens = split_fields(&text).map(str::to_owned);
        let label = tokens.next().unwrap_or_default();
        let mut nuclide = parse_label(&label)?;
        let find_parameter = |name: &str| parameters.split(',').find_map(|item| item.strip_prefix(name));
        if let (Some((element, mass_number)), Some(value)) = (&mut nuclide, find_parameter("iso=")) {
            // The value is a mass number, or a mass in Da.
            *mass_number = value.parse().or_else(|_| element.find_mass_number(parse_float(value)?))?;
        }
        let fragment = find_parameter("fragment=").map(parse_integer).transpose()?;
        Ok(Self { label, nuclide, fragment, position_tokens: tokens.collect() })
    }
}

/// Gaussian's input is free-format: spaces, tabs, commas and slashes all separate fields.
fn split_fields(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || c == ',' || c == '/').filter(|field| !field.is_empty())
}

/// Parses a lower-case label: an atomic number, or a symbol that any letters and digits may follow.
fn parse_label(label: &str) -> Result<Option<Nuclide>> {
    let name = label.split('-').next().unwrap_or_default();
    let symbol = &name[..name.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(name.len())];
    match symbol {
        "tv" => bail!("{PERIODIC_MESSAGE}"),
        "x" | "xx" | "bq" => Ok(None),
        _ if label.ends_with("-bq") || label == "-1" || label == "0" => Ok(None),
        "" => Element::parse_nuclide(name).map(Some),
        _ => Element::parse_nuclide(&symbol[..symbol.len().min(2)])
            .or_else(|error| {
                if symbol.starts_with(['c', 'h', 'n', 'o']) {
                    Element::parse_nuclide(&symbol[..1])
                } else {
                    Err(error)
                }
            })
            .map(Some),
    }
}
