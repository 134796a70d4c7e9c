//! Accessors for the guesses of one reaction.

use std::ffi::{CString, c_char};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::pointers::{borrow_output, borrow_value, free_handle, write_array};
use super::status::{ApiResult, guard_call, oard_status, reject_argument, to_c_string};
use crate::reaction_path::Handover;
use crate::{Guess, NoteCode, Reaction, Unit};

/// The confidence is below 0.5.
pub const OARD_NOTE_LOW_CONFIDENCE: i32 = 1;
/// An element, the charge, the spin or the atom count is outside the model's training data.
pub const OARD_NOTE_OUTSIDE_TRAINING: i32 = 2;
/// The bond changes are too many or too far apart for one elementary step.
pub const OARD_NOTE_NOT_ONE_STEP: i32 = 4;
/// The input product was the enantiomer of the reachable one, and was mirrored.
pub const OARD_NOTE_PRODUCT_MIRRORED: i32 = 8;
/// An alternative mechanism changes equally few bonds.
pub const OARD_NOTE_RIVAL_MECHANISM: i32 = 16;
/// The input allows several multiplicities, and one of them was assumed.
pub const OARD_NOTE_MULTIPLICITY_ASSUMED: i32 = 32;
/// A molecule takes no part in the mechanism, and no barrier is estimated.
pub const OARD_NOTE_SPECTATOR: i32 = 64;

/// Selects the bonds that break.
pub const OARD_BROKEN: i32 = 1;
/// Selects the bonds that form.
pub const OARD_FORMED: i32 = 2;

/// The ranked guesses for one reaction. Index 0 is the best.
pub struct oard_guesses(pub(super) ApiResult<Vec<GuessEntry>>);

pub(super) struct GuessEntry {
    pub guess: Guess,
    reaction: Arc<Reaction>,
    pub unit: Unit,
    note_messages: CString,
    handover: OnceLock<ApiResult<Handover>>,
}

impl GuessEntry {
    pub fn new(guess: Guess, reaction: Arc<Reaction>, unit: Unit) -> Self {
        let note_messages = to_c_string(&guess.notes.iter().map(|note| &note.message).join("\n"));
        Self { guess, reaction, unit, note_messages, handover: OnceLock::new() }
    }

    /// The endpoints, mode and path, computed on first use.
    pub fn get_handover(&self) -> ApiResult<&Handover> {
        let handover = self.handover.get_or_init(|| Ok(Handover::new(&self.reaction, &self.guess)?));
        handover.as_ref().map_err(Clone::clone)
    }
}

unsafe fn get_entries<'a>(guesses: *const oard_guesses) -> ApiResult<&'a [GuessEntry]> {
    // SAFETY: the pointer contract.
    unsafe { borrow_value(guesses, "guesses") }?.0.as_deref().map_err(Clone::clone)
}

pub(super) unsafe fn get_entry<'a>(guesses: *const oard_guesses, index: usize) -> ApiResult<&'a GuessEntry> {
    // SAFETY: the pointer contract.
    let entries = unsafe { get_entries(guesses) }?;
    let reject = || reject_argument(format!("index is {index}, but the guess count is {}", entries.len()));
    entries.get(index).map_or_else(reject, Ok)
}

pub(super) fn get_note_flag(code: NoteCode) -> i32 {
    match code {
        NoteCode::LowConfidence => OARD_NOTE_LOW_CONFIDENCE,
        NoteCode::OutsideTraining => OARD_NOTE_OUTSIDE_TRAINING,
        NoteCode::NotOneStep => OARD_NOTE_NOT_ONE_STEP,
        NoteCode::ProductMirrored => OARD_NOTE_PRODUCT_MIRRORED,
        NoteCode::RivalMechanism => OARD_NOTE_RIVAL_MECHANISM,
        NoteCode::MultiplicityAssumed => OARD_NOTE_MULTIPLICITY_ASSUMED,
        NoteCode::Spectator => OARD_NOTE_SPECTATOR,
        NoteCode::ImpossibleSpin => unreachable!("the C ABI rejects an impossible multiplicity"),
    }
}

pub(super) fn convert_bonds(bonds: &[[usize; 2]]) -> Vec<[i32; 2]> {
    bonds.iter().map(|bond| bond.map(|atom| atom as i32)).collect()
}

/// Sets `*count` to the number of guesses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guesses_count(guesses: *const oard_guesses, count: *mut usize) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let count = borrow_output(count, "count")?.write(0);
        *count = get_entries(guesses)?.len();
        Ok(())
    })
}

/// Copies a guess to `coordinates[capacity][3]`, in the reaction's unit and the reactant's atom
/// order, superimposed on the reactant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_coordinates(
    guesses: *const oard_guesses,
    index: usize,
    capacity: usize,
    coordinates: *mut [f64; 3],
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let GuessEntry { guess, unit, .. } = get_entry(guesses, index)?;
        write_array(coordinates, capacity, "coordinates", &guess.structure.coordinates(*unit))
    })
}

/// Sets `*confidence` to a guess's confidence, as `oard_confidence` defines it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_confidence(
    guesses: *const oard_guesses,
    index: usize,
    confidence: *mut f64,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        borrow_output(confidence, "confidence")?.write(get_entry(guesses, index)?.guess.confidence);
        Ok(())
    })
}

/// Sets `*height` to the estimated barrier above the reactant, and `*uncertainty` to its expected
/// absolute error, both in kcal/mol. Both are 0 for a reaction outside the estimate's calibration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_barrier(
    guesses: *const oard_guesses,
    index: usize,
    height: *mut f64,
    uncertainty: *mut f64,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let barrier = get_entry(guesses, index)?.guess.barrier;
        borrow_output(height, "height")?.write(barrier.map_or(0.0, |barrier| barrier.height));
        borrow_output(uncertainty, "uncertainty")?.write(barrier.map_or(0.0, |barrier| barrier.uncertainty));
        Ok(())
    })
}

/// Copies the product atom index of each reactant atom to `mapping[capacity]`. Sets `*given` to 1 if
/// the bond changes are those of the input atom order, and to 0 if a search found them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_mapping(
    guesses: *const oard_guesses,
    index: usize,
    capacity: usize,
    mapping: *mut i32,
    given: *mut i32,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let guess = &get_entry(guesses, index)?.guess;
        borrow_output(given, "given")?.write(guess.mapping_given.into());
        write_array(
            mapping,
            capacity,
            "mapping",
            &guess.mapping.iter().map(|&atom| atom as i32).collect_vec(),
        )
    })
}

/// Sets `*count` to the number of bonds of one `kind`, `OARD_BROKEN` or `OARD_FORMED`, and copies
/// them to `bonds[capacity][2]` as reactant atom indices. If `bonds` is NULL, it only counts them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_bonds(
    guesses: *const oard_guesses,
    index: usize,
    kind: i32,
    capacity: usize,
    bonds: *mut [i32; 2],
    count: *mut usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let guess = &get_entry(guesses, index)?.guess;
        let selected_bonds = convert_bonds(match kind {
            OARD_BROKEN => &guess.broken,
            OARD_FORMED => &guess.formed,
            _ => return reject_argument(format!("kind is {kind}, but must be OARD_BROKEN or OARD_FORMED")),
        });
        borrow_output(count, "count")?.write(selected_bonds.len());
        if bonds.is_null() { Ok(()) } else { write_array(bonds, capacity, "bonds", &selected_bonds) }
    })
}

/// Sets `*codes` to the bitwise OR of a guess's `OARD_NOTE` flags, and `*text` to their messages, one
/// per line, valid until the guesses are freed. `text` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_notes(
    guesses: *const oard_guesses,
    index: usize,
    codes: *mut i32,
    text: *mut *const c_char,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let GuessEntry { guess, note_messages, .. } = get_entry(guesses, index)?;
        borrow_output(codes, "codes")?
            .write(guess.notes.iter().fold(0, |flags, note| flags | get_note_flag(note.code)));
        if !text.is_null() {
            text.write(note_messages.as_ptr());
        }
        Ok(())
    })
}

/// Frees the guesses for one reaction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guesses_free(guesses: *mut oard_guesses) {
    // SAFETY: the pointer contract.
    unsafe { free_handle(guesses) }
}
