//! The optimiser's state as bytes.
//!
//! The state is stored as its input: the settings and every evaluation with its geometry. Loading replays
//! them. That is bit-exact with the same build, and a release with another algorithm can still continue.
//!
//! Layout: [`MAGIC`], a sequence of little-endian 64-bit words that starts with the format version, and the
//! CRC-32 of all that precedes it. A list is its length followed by its items; an option is a list of at
//! most one item.

use super::optimizer::{Optimizer, Status};
use super::potential::{Evaluation, PotentialError};
use super::settings::{GradientTolerance, Settings, Target};
use crate::chemistry::{Element, Point};
use crate::error::{Error, bail};
use crate::hessian::{Constraint, Coordinate, Hessian, Matrix, check_coordinates};

const MAGIC: &[u8; 8] = b"oard-opt";
const FORMAT_VERSION: usize = 1;

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn write_integer(&mut self, value: usize) {
        self.0.extend((value as u64).to_le_bytes());
    }

    fn write_float(&mut self, value: f64) {
        self.0.extend(value.to_le_bytes());
    }

    fn write_list<T>(&mut self, items: impl IntoIterator<Item = T>, write_item: impl Fn(&mut Self, T)) {
        let items = Vec::from_iter(items);
        self.write_integer(items.len());
        items.into_iter().for_each(|item| write_item(self, item));
    }

    fn write_points(&mut self, points: &[Point]) {
        self.write_list(points, |writer, point| point.iter().for_each(|&value| writer.write_float(value)));
    }

    fn write_settings(&mut self, settings: &Settings) {
        self.write_integer(usize::from(settings.target == Target::Saddle));
        self.write_list(&settings.changing_bonds, |writer, &(i, j)| {
            writer.write_integer(i);
            writer.write_integer(j);
        });
        self.write_list(settings.mode.as_deref(), Self::write_points);
        self.write_list(&settings.hessian, |writer, hessian| {
            writer.write_list(hessian.0.iter().copied(), Self::write_float);
        });
        self.write_list(settings.frozen_atoms.iter().copied(), Self::write_integer);
        self.write_list(&settings.constraints, |writer, constraint| {
            writer.write_list(
                constraint.coordinate.to_primitive().atoms().iter().copied(),
                Self::write_integer,
            );
            writer.write_float(constraint.value);
        });
        self.write_float(settings.gradient_tolerance.0);
        self.write_list(settings.displacement_tolerance, Self::write_float);
        self.write_integer(settings.max_gradient_count);
        self.write_list(settings.max_bond_drift, Self::write_float);
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn read_word(&mut self) -> Result<[u8; 8], Error> {
        let Some((word, rest)) = self.0.split_first_chunk() else { bail!("it ends early") };
        self.0 = rest;
        Ok(*word)
    }

    fn read_integer(&mut self) -> Result<usize, Error> {
        Ok(usize::try_from(u64::from_le_bytes(self.read_word()?)).unwrap_or(usize::MAX))
    }

    fn read_float(&mut self) -> Result<f64, Error> {
        Ok(f64::from_le_bytes(self.read_word()?))
    }

    fn read_list<T>(&mut self, read_item: impl Fn(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        (0..self.read_integer()?).map(|_| read_item(self)).collect()
    }

    fn read_points(&mut self) -> Result<Vec<Point>, Error> {
        self.read_list(|reader| {
            Ok(Point::new(reader.read_float()?, reader.read_float()?, reader.read_float()?))
        })
    }

    fn read_hessian(&mut self) -> Result<Hessian, Error> {
        let values = self.read_list(Self::read_float)?;
        let dimension = values.len().isqrt() / 3 * 3;
        if dimension * dimension != values.len() || !values.iter().all(|value| value.is_finite()) {
            bail!("its Hessian is not a finite square matrix");
        }
        Ok(Hessian(Matrix::from_vec(dimension, dimension, values)))
    }

    fn read_constraint(&mut self) -> Result<Constraint, Error> {
        let coordinate = match *self.read_list(Self::read_integer)? {
            [a, b] => Coordinate::Distance([a, b]),
            [a, b, c] => Coordinate::Angle([a, b, c]),
            [a, b, c, d] => Coordinate::Dihedral([a, b, c, d]),
            ref atoms => bail!("a constraint has {} atoms", atoms.len()),
        };
        Ok(Constraint { coordinate, value: self.read_float()? })
    }

    fn read_settings(&mut self) -> Result<Settings, Error> {
        Ok(Settings {
            target: if self.read_integer()? == 0 { Target::Minimum } else { Target::Saddle },
            changing_bonds: self.read_list(|reader| Ok((reader.read_integer()?, reader.read_integer()?)))?,
            mode: self.read_list(Self::read_points)?.pop(),
            hessian: self.read_list(Self::read_hessian)?.pop(),
            frozen_atoms: self.read_list(Self::read_integer)?,
            constraints: self.read_list(Self::read_constraint)?,
            gradient_tolerance: GradientTolerance(self.read_float()?),
            displacement_tolerance: self.read_list(Self::read_float)?.pop(),
            max_gradient_count: self.read_integer()?,
            max_bond_drift: self.read_list(Self::read_float)?.pop(),
        })
    }

    fn read_result(&mut self) -> Result<Result<Evaluation, PotentialError>, Error> {
        Ok(match self.read_integer()? {
            0 => Ok(Evaluation { energy: self.read_float()?, gradient: self.read_points()? }),
            1 => {
                let bytes = self.read_list(|reader| Ok(reader.read_integer()? as u8))?;
                Err(PotentialError::Failed(String::from_utf8_lossy(&bytes).into_owned()))
            }
            tag => bail!("an evaluation has the unknown tag {tag}"),
        })
    }

    fn read_optimizer(&mut self) -> Result<Optimizer, Error> {
        let elements = self.read_list(|reader| Element::from_number(reader.read_integer()? as i64))?;
        let mut optimizer = Optimizer::new(&elements, &self.read_points()?, &self.read_settings()?)?;
        let records = self.read_list(|reader| Ok((reader.read_points()?, reader.read_result()?)))?;
        let next_positions = self.read_list(Self::read_points)?.pop();
        for (positions, result) in records {
            check_coordinates(&positions, elements.len())?;
            // Another release may have ended the search earlier than the one that saved it.
            optimizer.status = Status::Running;
            optimizer.request_positions(positions);
            optimizer.step(result)?;
        }
        if let (Some(positions), Status::Running) = (next_positions, &optimizer.status) {
            check_coordinates(&positions, elements.len())?;
            optimizer.request_positions(positions);
        }
        Ok(optimizer)
    }
}

impl Optimizer {
    /// The whole state, for [`Self::from_bytes`]. A search that its potential stopped is saved as running.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut writer = Writer(MAGIC.to_vec());
        writer.write_integer(FORMAT_VERSION);
        writer
            .write_list(self.elements().iter().map(|element| element.number().into()), Writer::write_integer);
        writer.write_points(&self.start.positions);
        writer.write_settings(&self.settings);
        let (stopped, answered): (Vec<_>, Vec<_>) =
            self.records.iter().partition(|record| record.result == Err(PotentialError::Stopped));
        writer.write_list(answered, |writer, record| {
            writer.write_points(&record.positions);
            writer.write_integer(record.result.is_err().into());
            match &record.result {
                Ok(evaluation) => {
                    writer.write_float(evaluation.energy);
                    writer.write_points(&evaluation.gradient);
                }
                Err(PotentialError::Failed(reason)) => {
                    writer.write_list(reason.bytes().map(usize::from), Writer::write_integer);
                }
                Err(PotentialError::Stopped) => unreachable!("stop requests were left out"),
            }
        });
        let requested = (self.status == Status::Running).then_some(&self.positions);
        let next_positions = stopped.first().map(|record| &record.positions).or(requested);
        writer.write_list(next_positions.map(Vec::as_slice), Writer::write_points);
        let checksum = crc32fast::hash(&writer.0);
        writer.0.extend(checksum.to_le_bytes());
        writer.0
    }

    /// Restores what [`Self::to_bytes`] of this or an earlier release saved.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let Some((content, checksum)) =
            bytes.split_last_chunk().filter(|(content, _)| content.starts_with(MAGIC))
        else {
            bail!("these {} bytes are not a saved optimiser state", bytes.len());
        };
        if crc32fast::hash(content) != u32::from_le_bytes(*checksum) {
            bail!("the saved optimiser state is damaged or truncated: its checksum does not match");
        }
        let describe = |error: Error| error.within("the saved optimiser state is invalid");
        let mut reader = Reader(&content[MAGIC.len()..]);
        let version = reader.read_integer().map_err(describe)?;
        if version != FORMAT_VERSION {
            bail!(
                "the saved optimiser state has format version {version}, but this oard reads {FORMAT_VERSION}"
            );
        }
        reader.read_optimizer().map_err(describe)
    }
}
