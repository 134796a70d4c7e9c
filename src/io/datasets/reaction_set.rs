//! Reaction sets: extended XYZ whose frames have an `id` and a `role`.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::iter::Peekable;
use std::path::{Path, PathBuf};

use crate::chemistry::{Reaction, StatedState, StatedStructure, Structure};
use crate::error::{Error, Result, bail};
use crate::io::formats::xyz::{Frame, Frames};

/// One reaction of a set, with its errors.
#[derive(Debug)]
#[non_exhaustive]
pub struct Record {
    pub id: String,
    /// The level of theory: the `level` field of the `ts` frame, or else of the first frame.
    pub level: Option<String>,
    pub reaction: Result<Reaction>,
    pub ts: Result<Structure>,
    pub energies: Energies,
}

impl Record {
    fn from_error(id: String, level: Option<String>, message: &str) -> Self {
        let make_error = || Error::Input(message.to_owned());
        Self { id, level, reaction: Err(make_error()), ts: Err(make_error()), energies: Energies::default() }
    }
}

/// The energies of a reaction's transition state, in kcal/mol.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Energies {
    /// Above the reactant, from `barrier`; and above the product, if each frame also has an `energy`.
    pub barriers: [Option<f64>; 2],
    /// Above the reaction's lowest transition state, from `relative_energy`.
    pub above_lowest: Option<f64>,
}

impl Energies {
    fn from_frames(frames: &[Frame]) -> Self {
        let number = |role, key| frames.iter().find(|frame| has_role(frame, role))?.fields.number(key);
        let (forward, get_energy_difference) =
            (number("ts", "barrier"), |role| Some(number("ts", "energy")? - number(role, "energy")?));
        // The reverse barrier is scaled from the forward one, so that `energy` may have any unit.
        let backward = || {
            Some(
                forward? * get_energy_difference("product")?
                    / get_energy_difference("reactant").filter(|&difference| difference > 0.0)?,
            )
        };
        Self { barriers: [forward, backward()], above_lowest: number("ts", "relative_energy") }
    }
}

/// A reaction with its true transition state, which is in the reactant's atom order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference {
    pub id: String,
    pub level: Option<String>,
    pub reaction: Reaction,
    pub ts: Structure,
    pub energies: Energies,
}

impl TryFrom<Record> for Reference {
    type Error = Error;

    fn try_from(Record { id, level, reaction, ts, energies }: Record) -> Result<Self> {
        let parts = reaction.and_then(|reaction| {
            let ts = ts?;
            reaction.check_ts(&ts)?;
            Ok((reaction, ts))
        });
        let (reaction, ts) = parts.map_err(|error| error.within(format_args!("reaction {id}")))?;
        Ok(Self { id, level, reaction, ts, energies })
    }
}

/// An iterator over the reactions of a file. A reaction's frames must be consecutive.
pub struct ReactionSet {
    path: PathBuf,
    frames: Peekable<Frames>,
    /// A 128-bit hash of each id so far, so that memory does not depend on the ids' length.
    id_hashes: HashSet<[u64; 2]>,
    /// Whether a reaction so far had both endpoints.
    has_complete_reaction: bool,
}

impl ReactionSet {
    /// Opens a file, which may be compressed with gzip, or standard input for the path `-`. Rejects an empty file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::from_frames(Frames::open(path)?, path)
    }

    /// Reads a set that is embedded in the library, and may be compressed. `name` names it in error messages.
    pub(crate) fn from_bytes(name: &str, bytes: &'static [u8]) -> Result<Self> {
        Self::from_frames(Frames::from_stream(bytes, Path::new(name))?, Path::new(name))
    }

    fn from_frames(frames: Frames, path: &Path) -> Result<Self> {
        let mut frames = frames.peekable();
        if frames.peek().is_none() {
            bail!("{}: the file is empty", path.display());
        }
        Ok(Self { path: path.to_owned(), frames, id_hashes: HashSet::new(), has_complete_reaction: false })
    }

    /// All reactions, each of which must be valid and have a `ts` frame.
    pub fn references(self) -> Result<Vec<Reference>> {
        let path = self.path.clone();
        self.map(|record| Reference::try_from(record?).map_err(|error| error.within(path.display())))
            .collect()
    }

    fn read_record(&mut self, first: Frame) -> Result<Record> {
        let (level, line) = (first.fields.get("level").map(str::to_owned), first.line);
        let Some(id) = first.fields.get("id").map(str::to_owned) else {
            let message = first.structure.map_or_else(
                |error| error.to_string(),
                |_| "the frame has no id= on its comment line".into(),
            );
            return Ok(Record::from_error(format!("at line {line}"), level, &message));
        };
        let mut frames = vec![first];
        // The words after an unquoted id are free text if they differ between the frames of one reaction.
        let is_same_reaction = |frames: &[Frame], next: &Frame| {
            let is_new_role =
                next.fields.get("role").is_some_and(|role| !frames.iter().any(|frame| has_role(frame, role)));
            next.fields.get("id") == Some(&id)
                || is_new_role && next.fields.get_token("id") == frames[0].fields.get_token("id")
        };
        while let Some(Ok(frame)) =
            self.frames.next_if(|next| next.as_ref().is_ok_and(|next| is_same_reaction(&frames, next)))
        {
            frames.push(frame);
        }
        let id = match frames.iter().all(|frame| frame.fields.get("id") == Some(&id)) {
            true => id,
            false => frames[0].fields.get_token("id").map_or(id, str::to_owned),
        };
        if let Some(Err(error)) = self.frames.next_if(Result::is_err) {
            return Err(error);
        }
        let missing_role = ["reactant", "product"]
            .into_iter()
            .find(|role| !frames.iter().any(|frame| has_role(frame, role)));
        let id_hash = [0_u8, 1].map(|salt| BuildHasherDefault::<DefaultHasher>::new().hash_one((salt, &id)));
        if !self.id_hashes.insert(id_hash) {
            let message = format!(
                "the id is used twice: it occurs again at line {line} (a reaction's frames must be consecutive)"
            );
            return Ok(Record::from_error(id, level, &message));
        }
        match missing_role {
            // The file was truncated between two frames.
            Some(role) if self.has_complete_reaction && self.frames.peek().is_none() => {
                bail!(
                    "{}: cut off: the last reaction, {id}, has no frame with role={role}",
                    self.path.display()
                )
            }
            Some(_) => {}
            None => self.has_complete_reaction = true,
        }
        let ts_level =
            frames.iter().find(|frame| has_role(frame, "ts")).and_then(|frame| frame.fields.get("level"));
        let level = ts_level.map(str::to_owned).or(level);
        let energies = Energies::from_frames(&frames);
        let ts = take_frame(&mut frames, "ts").and_then(|frame| frame.structure);
        Ok(Record { id, level, reaction: build_reaction(frames), ts, energies })
    }
}

impl Iterator for ReactionSet {
    /// An error here means that the file is cut off or unreadable, and ends the iteration.
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.frames.next()?.and_then(|first| self.read_record(first)))
    }
}

fn has_role(frame: &Frame, role: &str) -> bool {
    frame.fields.get("role").is_some_and(|value| value.eq_ignore_ascii_case(role))
}

fn take_frame(frames: &mut Vec<Frame>, role: &str) -> Result<Frame> {
    let mut matches: Vec<Frame> = frames.extract_if(.., |frame| has_role(frame, role)).collect();
    match matches.len() {
        0 => bail!("no frame has role={role} (a reaction's frames must be consecutive)"),
        1 => Ok(matches.remove(0)),
        count => bail!("{count} frames have role={role}: is the id used twice?"),
    }
}

fn build_reaction(mut frames: Vec<Frame>) -> Result<Reaction> {
    let mut take_endpoint = |role| -> Result<_> {
        let Frame { fields, structure, .. } = take_frame(&mut frames, role)?;
        Ok([StatedStructure::new(
            structure?,
            StatedState { charge: fields.charge()?, multiplicity: fields.multiplicity()? },
        )])
    };
    let (reactant, product) = (take_endpoint("reactant")?, take_endpoint("product")?);
    Reaction::from_stated_unchecked_spin(&reactant, &product, StatedState::default())
}
