//! The atom lines of an XYZ frame, as the `Properties`, `Lattice` and `pbc` keys describe them.

use std::ops::Range;

use itertools::Itertools;

use crate::chemistry::{Element, Point, Structure, Unit, count_electrons};
use crate::error::{Result, bail};
use crate::io::formats::atom_list::AtomList;
use crate::io::formats::fields::{Fields, split_array_elements};
use crate::io::formats::line_reader::{parse_float, parse_integer, parse_position, split_tokens};
use crate::io::formats::periodic::Cell;
use crate::io::formats::state_comment::{ParsedState, round_sum};

/// The column indices of the properties that oard reads.
struct Layout {
    species: usize,
    position: usize,
    mass: Option<usize>,
    /// Requested values (`initial_charges`, `initial_magmoms`), then computed ones (`charges`, `magmoms`).
    charges: [Option<Range<usize>>; 2],
    moments: [Option<Range<usize>>; 2],
    /// The number of columns that `Properties` declares.
    declared_count: Option<usize>,
}

impl Layout {
    const PLAIN: Self = Self {
        species: 0,
        position: 1,
        mass: None,
        charges: [None, None],
        moments: [None, None],
        declared_count: None,
    };

    fn parse(properties: &str) -> Result<Self> {
        let parts = properties.split(':').collect_vec();
        let (triplets, []) = parts.as_chunks() else {
            bail!("Properties={properties:.60} is not a list of name:type:count");
        };
        let (mut columns, mut count) = (Vec::new(), 0);
        for [name, _, width] in triplets {
            let width = usize::from(parse_integer::<u16>(width).map_err(|error| error.within("Properties"))?);
            columns.push((name.to_lowercase(), count..count + width));
            count += width;
        }
        let find = |names: &[&str], widths: &[usize]| {
            let find_name = |name: &&str| {
                columns.iter().find(|(key, range)| key == name && widths.contains(&range.len()))
            };
            names.iter().find_map(find_name).map(|(_, range)| range.clone())
        };
        let species = find(&["species", "z", "numbers", "symbols", "element"], &[1]);
        let (Some(species), Some(position)) = (species, find(&["pos", "positions"], &[3])) else {
            bail!("Properties={properties:.60} must have species:S:1 (or Z:I:1) and pos:R:3");
        };
        Ok(Self {
            species: species.start,
            position: position.start,
            mass: find(&["masses", "mass"], &[1]).map(|range| range.start),
            charges: [find(&["initial_charges", "formal_charges"], &[1]), find(&["charges", "charge"], &[1])],
            moments: [find(&["initial_magmoms"], &[1, 3]), find(&["magmoms", "magmom"], &[1, 3])],
            declared_count: Some(count),
        })
    }

    fn parse_atom(&self, tokens: &[&str], atoms: &mut AtomList) -> Result<()> {
        match self.declared_count {
            None if tokens.len() < 4 => {
                bail!(
                    "expected an element and three coordinates, but found {:.60?}: is it cut off?",
                    tokens.join(" ")
                )
            }
            Some(count) if tokens.len() < count && !self.has_columns_for(tokens) => {
                bail!("Properties declares {count} columns, but the line has {}", tokens.len())
            }
            _ => {}
        }
        let (element, mut mass_number) = Element::parse_nuclide(tokens[self.species])?;
        let position = parse_position([0, 1, 2].map(|axis| tokens[self.position + axis]))?;
        if let Some(column) = self.mass.filter(|_| mass_number == 0) {
            mass_number = element.find_mass_number(parse_float(tokens[column])?)?;
        }
        atoms.push((element, mass_number), position)
    }

    /// Whether a line of just an element and a position suffices: some programs drop the other columns
    /// and keep the comment line.
    fn has_columns_for(&self, tokens: &[&str]) -> bool {
        let has_state = self.charges.iter().chain(&self.moments).any(Option::is_some);
        tokens.len() == 4 && (self.species, self.position, self.mass) == (0, 1, None) && !has_state
    }
}

/// Parses the numbered atom lines of a frame, and sets `fields.state` from them and from the comment.
pub fn parse_atom_lines(rows: &[(usize, String)], fields: &mut Fields) -> Result<Structure> {
    let layout = fields.get("properties").map_or(Ok(Layout::PLAIN), Layout::parse)?;
    let mut atoms = AtomList::default();
    for (line, text) in rows {
        layout
            .parse_atom(&split_tokens(text), &mut atoms)
            .map_err(|error| error.within(format_args!("line {line}")))?;
    }
    let structure = atoms.into_structure(Unit::Angstrom)?;
    fields.state = parse_state(rows, &layout, fields, count_electrons(&structure, 0))?;
    match parse_cell(fields)? {
        Some(cell) => cell.unwrap_molecules(&structure),
        None => Ok(structure),
    }
}

/// The sum of a scalar column, or the norm of the sum of a vector column. `None` if it is absent or all zero,
/// which is ASE's default and so states nothing.
fn sum_column(rows: &[(usize, String)], columns: &Option<Range<usize>>) -> Result<Option<f64>> {
    let Some(columns) = columns else { return Ok(None) };
    let (mut sum, mut is_set) = (Point::zeros(), false);
    for (line, text) in rows {
        for (axis, token) in split_tokens(text)[columns.clone()].iter().enumerate() {
            let value = parse_float(token).map_err(|error| error.within(format_args!("line {line}")))?;
            sum[axis] += value;
            is_set |= value != 0.0;
        }
    }
    Ok(is_set.then(|| if columns.len() == 1 { sum.x } else { sum.norm() }))
}

fn parse_state(
    rows: &[(usize, String)],
    layout: &Layout,
    fields: &Fields,
    neutral_count: i64,
) -> Result<ParsedState> {
    let (initial_charge, computed_charge) =
        (sum_column(rows, &layout.charges[0])?, sum_column(rows, &layout.charges[1])?);
    let (initial_moment, computed_moment) =
        (sum_column(rows, &layout.moments[0])?, sum_column(rows, &layout.moments[1])?);
    let column_charge = initial_charge.or(computed_charge).and_then(round_sum);
    let mut state = ParsedState::from_comment(fields, neutral_count, column_charge);

    match (initial_charge, column_charge) {
        (Some(_), Some(charge)) => state.merge_charge(charge, "the initial_charges"),
        _ if state.charge != Ok(None) => {}
        (Some(sum), None) => state.charge = Err(format!("the initial_charges add up to {sum:.3}")),
        (None, charge) => state.charge = Ok(charge),
    }
    let to_multiplicity = |moment: f64| round_sum(moment).map(|moment| moment.unsigned_abs() + 1);
    let column_multiplicity =
        computed_moment.and_then(to_multiplicity).or(initial_moment.and_then(to_multiplicity));
    match (&state.multiplicity, column_multiplicity, initial_moment.or(computed_moment)) {
        (Ok(Some(stated)), Some(multiplicity), _) if *stated != multiplicity && computed_moment.is_none() => {
            let reason = format!(
                "the initial_magmoms give multiplicity {multiplicity}, but the comment gives {stated}"
            );
            state.multiplicity = Err(reason);
        }
        (Ok(None), Some(multiplicity), _) => state.multiplicity = Ok(Some(multiplicity)),
        (Ok(None), None, Some(sum)) => {
            state.multiplicity = Err(format!("the magnetic moments add up to {sum:.3}"))
        }
        _ => {}
    }
    Ok(state)
}

/// `None` if no direction is periodic.
fn parse_cell(fields: &Fields) -> Result<Option<Cell>> {
    let Some(lattice) = fields.get("lattice") else { return Ok(None) };
    let parse_flag = |token: &str| match token.to_lowercase().as_str() {
        "t" | "true" | "1" => Ok(true),
        "f" | "false" | "0" => Ok(false),
        _ => bail!("pbc has the value {token:.20?}, but must have T or F"),
    };
    let flags =
        split_array_elements(fields.get("pbc").unwrap_or("T")).map(parse_flag).collect::<Result<Vec<_>>>()?;
    let is_periodic = match flags[..] {
        [false] | [false, false, false] => return Ok(None),
        [true] => [true; 3],
        [a, b, c] => [a, b, c],
        _ => bail!("pbc has {} values, but must have 3", flags.len()),
    };
    let numbers = split_array_elements(lattice).map(parse_float).collect::<Result<Vec<_>>>();
    let vectors = match numbers.map_err(|error| error.within("Lattice"))?.as_chunks::<3>() {
        (&[a, b, c], []) => [a, b, c].map(Point::from),
        (&[[a, b, c]], []) => [a * Point::x(), b * Point::y(), c * Point::z()],
        _ => bail!("Lattice must have 9 numbers, or 3 for a rectangular cell"),
    };
    Cell::new([0, 1, 2].map(|axis| vectors[axis] * f64::from(is_periodic[axis]))).map(Some)
}
