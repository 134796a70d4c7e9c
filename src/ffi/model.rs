//! Loading a model, and inference.

use std::ffi::c_char;
use std::ptr;
use std::sync::Arc;

use itertools::Itertools;

use super::annotations::oard_reaction_annotations;
use super::guesses::{GuessEntry, oard_guesses};
use super::inputs::{oard_reaction, oard_structure, oard_unit, read_unit};
use super::options::{oard_load_options, oard_options, read_load_options, read_options};
use super::pointers::{
    borrow_array, borrow_optional_array, borrow_output, borrow_path, borrow_value, create_handle,
    free_handle, reset_handle_output, write_array,
};
use super::status::{guard_call, oard_status};
use crate::{Guess, Model, Reaction, Unit};

/// A model with its confidence head. Any number of threads may use one concurrently.
pub struct oard_model(pub(super) Model);

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn oard_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// 1 if this build has LibTorch, which CUDA and the diffusion model need, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn oard_has_torch() -> i32 {
    cfg!(feature = "torch").into()
}

/// Loads the model file at `path`, or a built-in model if `path` is NULL. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_load(
    path: *const c_char,
    options: *const oard_load_options,
    model: *mut *mut oard_model,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let model = reset_handle_output(model, "model")?;
        let (built_in, device, backend) = read_load_options(options)?;
        *model = create_handle(oard_model(match borrow_path(path) {
            None => Model::load_built_in(built_in, device, backend)?,
            path => Model::load(path, device, backend)?,
        }));
        Ok(())
    })
}

/// Frees a model. Its results stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_model_free(model: *mut oard_model) {
    // SAFETY: the pointer contract.
    unsafe { free_handle(model) }
}

/// Generates from 1 to `options->guesses` distinct transition-state guesses, best first.
/// `options` may be NULL. Free the result with `oard_guesses_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_generate_ts(
    model: *const oard_model,
    reaction: *const oard_reaction,
    options: *const oard_options,
    guesses: *mut *mut oard_guesses,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let guesses = reset_handle_output(guesses, "guesses")?;
        let (model, (options, annotations)) = (borrow_value(model, "model")?, read_options(options)?);
        let (reaction, unit) = borrow_value(reaction, "reaction")?.read(annotations)?;
        let entries = create_entries(model.0.generate(&reaction, &options)?, reaction, unit);
        *guesses = create_handle(oard_guesses(Ok(entries)));
        Ok(())
    })
}

/// `oard_generate_ts` for `reactions[count]`, on `options->threads` threads, into `guesses[count]`.
/// An invalid reaction doesn't fail the call: it gets a handle too, for which `oard_guesses_count`
/// returns its status and sets its message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_generate_batch(
    model: *const oard_model,
    count: usize,
    reactions: *const oard_reaction,
    options: *const oard_options,
    guesses: *mut *mut oard_guesses,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let reactions = borrow_array(reactions, count, "reactions")?;
        write_array(guesses, count, "guesses", &vec![ptr::null_mut(); count])?;
        let (model, (options, annotations)) = (borrow_value(model, "model")?, read_options(options)?);
        let annotations = borrow_optional_array(annotations, count, "options.annotations")?;
        let get_annotations = |index: usize| annotations.map_or(ptr::null(), |all| &raw const all[index]);
        let inputs = (0..count).map(|index| reactions[index].read(get_annotations(index))).collect_vec();
        let valid_reactions = inputs.iter().flatten().map(|(reaction, _)| reaction).collect_vec();
        let mut results = model.0.generate_batch(&valid_reactions, &options, options.threads)?.into_iter();
        let handles = inputs.into_iter().map(|input| {
            create_handle(oard_guesses(input.and_then(|(reaction, unit)| {
                Ok(create_entries(results.next().expect("one result per valid reaction")?, reaction, unit))
            })))
        });
        write_array(guesses, count, "guesses", &handles.collect_vec())
    })
}

/// Sets `*confidence` to the probability that `ts` lies within a per-atom RMSD of 0.346 Å of the
/// reaction's true transition state. `ts` is any geometry in the reactant's atom order and the
/// reaction's unit. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_confidence(
    model: *const oard_model,
    reaction: *const oard_reaction,
    ts: *const oard_structure,
    options: *const oard_options,
    confidence: *mut f64,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let (model, (options, annotations)) = (borrow_value(model, "model")?, read_options(options)?);
        let confidence = borrow_output(confidence, "confidence")?;
        let (reaction, unit) = borrow_value(reaction, "reaction")?.read(annotations)?;
        let ts = borrow_value(ts, "ts")?.read("ts", unit)?;
        confidence.write(model.0.confidence(&reaction, &ts, &options)?);
        Ok(())
    })
}

/// Proposes from 1 to `options->guesses` distinct, neutral, closed-shell reactions, best first.
/// `start` is their reactant, in `unit`; if its `coordinates` are NULL, it gives only their formula.
/// `oard_guess_ends` returns the endpoints of each. It needs a diffusion model. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_explore(
    model: *const oard_model,
    start: *const oard_structure,
    unit: oard_unit,
    options: *const oard_options,
    guesses: *mut *mut oard_guesses,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let guesses = reset_handle_output(guesses, "guesses")?;
        let (model, (options, annotations)) = (borrow_value(model, "model")?, read_options(options)?);
        let unit = read_unit(unit, "unit")?;
        let annotations = annotations.as_ref().unwrap_or(&oard_reaction_annotations::NONE);
        let start = borrow_value(start, "start")?.read_start(unit, &annotations.reactant)?;
        let discoveries = model.0.explore(&start, &options)?.discoveries.into_iter();
        let entries =
            discoveries.map(|discovery| GuessEntry::new(discovery.guess, discovery.reaction.into(), unit));
        *guesses = create_handle(oard_guesses(Ok(entries.collect())));
        Ok(())
    })
}

fn create_entries(guesses: Vec<Guess>, reaction: Reaction, unit: Unit) -> Vec<GuessEntry> {
    let reaction = Arc::new(reaction);
    guesses.into_iter().map(|guess| GuessEntry::new(guess, reaction.clone(), unit)).collect()
}
