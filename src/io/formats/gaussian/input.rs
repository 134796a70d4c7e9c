//! Gaussian input: Cartesian coordinates and Z-matrices, with fragments, freeze codes and isotopes.

use std::collections::HashMap;

use itertools::Itertools;

use super::{AtomLine, split_fields};
use crate::chemistry::{StatedState, Unit};
use crate::error::{Result, bail};
use crate::io::formats::line_reader::{LineReader, parse_float};
use crate::io::formats::z_matrix::CenterList;
use crate::io::formats::{Geometry, MAX_GEOMETRIES};

/// No input within the atom limit is this long, even with a general basis set.
const MAX_LINE_COUNT: usize = 200_000;

/// The numbered lines between two blank lines, without comments.
type Section = Vec<(usize, String)>;

pub fn detect(lines: &[String]) -> bool {
    let is_preamble = |line: &&str| line.is_empty() || line.starts_with(['%', '!']) || is_job_separator(line);
    let mut rest = lines.iter().map(|line| line.trim()).skip_while(is_preamble);
    let starts_molecule = |[blank, line]: &[String; 2]| {
        blank.trim().is_empty() && parse_state_line(strip_comment(line)).is_some()
    };
    rest.next().is_some_and(|route| route.starts_with('#') && !route.starts_with("#!"))
        && (lines.array_windows().any(starts_molecule)
            || lines.iter().any(|line| line.to_lowercase().contains("allcheck")))
}

pub fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    let mut geometries = Vec::new();
    let mut jobs = vec![vec![Section::new()]];
    while let Some(line) = reader.read_line()? {
        if reader.line_number > MAX_LINE_COUNT {
            bail!("a Gaussian input has at most {MAX_LINE_COUNT} lines");
        }
        let (text, sections) = (strip_comment(&line), jobs.last_mut().expect("there is a job"));
        let section = sections.last_mut().expect("there is a section");
        if is_job_separator(text) {
            jobs.push(vec![Section::new()]);
        } else if line.trim().is_empty() && !section.is_empty() {
            sections.push(Section::new());
        } else if !text.is_empty() && !text.starts_with('%') {
            section.push((reader.line_number, text.to_lowercase()));
        }
    }
    for sections in &jobs {
        let route = sections[0].iter().map(|(_, text)| text).join(" ");
        // QST2 and QST3 jobs have the reactant, the product and, for QST3, a guess of the transition state.
        let roles: &[_] = match route.contains("qst2") || route.contains("qst3") {
            true => &[Some("reactant"), Some("product"), Some("ts")],
            false => &[None],
        };
        let starts = (1..sections.len()).filter(|&index| is_molecule_specification(&sections[index]));
        for (start, role) in starts.zip(roles).take(MAX_GEOMETRIES - geometries.len()) {
            let geometry = parse_molecule(&sections[start..], &route)?;
            geometries.push(Geometry { role: role.map(str::to_owned), ..geometry });
        }
    }
    if geometries.is_empty() {
        bail!(
            "the Gaussian input has no atoms after a blank line and a charge and multiplicity; if its geometry is in a checkpoint file, give the job's output file"
        );
    }
    Ok(geometries)
}

fn strip_comment(line: &str) -> &str {
    line.split('!').next().unwrap_or_default().trim()
}

fn is_job_separator(line: &str) -> bool {
    line.eq_ignore_ascii_case("--link1--")
}

/// The pairs of charge and multiplicity: for the whole system, then for any fragments or ONIOM layers.
fn parse_state_line(line: &str) -> Option<Vec<[i32; 2]>> {
    let numbers: Vec<i32> =
        split_fields(&line.replace('−', "-")).map(|field| field.parse().ok()).collect::<Option<_>>()?;
    match numbers.as_chunks() {
        (pairs @ [[_, (1..)], ..], []) => Some(pairs.to_vec()),
        _ => None,
    }
}

fn is_molecule_specification(section: &Section) -> bool {
    section.len() > 1 && parse_state_line(&section[0].1).is_some()
}

/// `sections` starts with the molecule specification; its variables and constants may follow.
fn parse_molecule(sections: &[Section], route: &str) -> Result<Geometry> {
    let states =
        parse_state_line(&sections[0][0].1).expect("a molecule specification starts with a state line");
    let is_heading =
        |(_, text): &(usize, String)| text.starts_with("variables") || text.starts_with("constants");
    let lines = &sections[0][1..];
    let (atom_lines, inline_variables) =
        lines.split_at(lines.iter().position(is_heading).unwrap_or(lines.len()));
    let mut variables = HashMap::new();
    for (_, text) in inline_variables.iter().chain(sections[1..].iter().take(2).flatten()) {
        if let Some((name, value)) = split_fields(&text.replace('=', " ")).next_tuple()
            && name.starts_with(char::is_alphabetic)
            && let Ok(value) = parse_float(value)
        {
            variables.entry(name.to_owned()).or_insert(value);
        }
    }
    let units = route.split_once("unit").map_or(String::new(), |(_, rest)| {
        let options = rest.trim_start_matches(['s', '=', ' ']);
        options.split(if options.starts_with('(') { ')' } else { ' ' }).next().unwrap_or_default().to_owned()
    });
    let mut molecule = Molecule { variables, is_in_radians: units.contains("rad"), ..Molecule::default() };
    for (line_number, text) in atom_lines {
        molecule.add_atom(text).map_err(|error| error.within(format_args!("line {line_number}")))?;
    }
    let unit = if units.contains("au") || units.contains("bohr") { Unit::Bohr } else { Unit::Angstrom };
    let [charge, multiplicity] = states[0];
    let state = StatedState { charge: Some(charge), multiplicity: Some(multiplicity.unsigned_abs()) };
    let mut geometry = Geometry::new(molecule.centers.into_structure(unit)?, state);
    let fragments = molecule.fragments.into_iter().into_group_map().into_iter().sorted();
    geometry.stated.molecule_charges = fragments
        .filter_map(|(number, atoms)| Some((atoms, states.get(number).filter(|_| number > 0)?[0])))
        .collect();
    Ok(geometry)
}

#[derive(Default)]
struct Molecule {
    variables: HashMap<String, f64>,
    is_in_radians: bool,
    centers: CenterList,
    labels: Vec<String>,
    /// The one-based fragment number and the index of each atom that has one.
    fragments: Vec<(usize, usize)>,
}

impl Molecule {
    fn add_atom(&mut self, line: &str) -> Result<()> {
        let AtomLine { label, nuclide, fragment, position_tokens } = AtomLine::parse(line)?;
        if let (Some(number), Some(_)) = (fragment, nuclide) {
            self.fragments.push((number, self.centers.count_atoms()));
        }
        let tokens = position_tokens.iter().map(String::as_str).collect_vec();
        let is_layer = |token: &str| matches!(token, "h" | "m" | "l") && !self.variables.contains_key(token);
        let is_freeze_code = |token: &str| token.parse::<i32>().is_ok_and(|code| code <= 0);
        let cartesian = match tokens[..] {
            [x, y, z] => Some([x, y, z]),
            [x, y, z, layer, ..] if is_layer(layer) => Some([x, y, z]),
            [code, x, y, z, ..] if is_freeze_code(code) => Some([x, y, z]),
            // The old counterpoise syntax appends a fragment number.
            [x, y, z, _] if x.contains('.') => Some([x, y, z]),
            _ => None,
        };
        if let Some([x, y, z]) = cartesian {
            self.centers
                .push_cartesian(nuclide, [self.evaluate(x)?, self.evaluate(y)?, self.evaluate(z)?])?;
        } else {
            if matches!(tokens.get(6), Some(&"1" | &"-1")) {
                bail!(
                    "a Z-matrix row with two bond angles is not supported: use a dihedral angle, or the job's output file"
                );
            }
            let mut references = Vec::new();
            for (index, (atom, value)) in tokens.iter().take(6).tuples().enumerate() {
                let by_label = || self.labels.iter().position(|label| label == atom).map(|index| index + 1);
                let Some(number) = atom.parse().ok().or_else(by_label) else {
                    bail!(
                        "expected three coordinates or a Z-matrix row, but {atom:.20?} is not an earlier atom"
                    );
                };
                let value = self.evaluate(value)?;
                references.push((
                    number,
                    if index == 0 || self.is_in_radians { value } else { value.to_radians() },
                ));
            }
            self.centers.push_internal(nuclide, &references)?;
        }
        self.labels.push(label);
        Ok(())
    }

    /// A number, or a variable with an optional sign.
    fn evaluate(&self, token: &str) -> Result<f64> {
        let (sign, name) =
            token.strip_prefix('-').map_or((1.0, token.trim_start_matches('+')), |name| (-1.0, name));
        match self.variables.get(name) {
            Some(value) => Ok(sign * value),
            None if name.starts_with(char::is_alphabetic) => bail!("the variable {name:.20} has no value"),
            None => parse_float(token),
        }
    }
}
