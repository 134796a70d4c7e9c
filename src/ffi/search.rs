//! The search from a reaction to its confirmed saddles.

use std::ffi::c_char;
use std::ptr;

use itertools::Itertools;

use super::guesses::{convert_bonds, get_note_flag};
use super::inputs::{oard_reaction, read_optional_count};
use super::model::oard_model;
use super::options::{oard_options, read_options};
use super::owned::{Buffers, Owned};
use super::pointers::{borrow_optional_array, borrow_string, borrow_value, reset_handle_output};
use super::potential::{HostPotential, oard_potential, oard_xtb};
use super::status::{ApiResult, guard_call, guard_call_with_callbacks, oard_status, reject_argument};
use super::versioned_struct::VersionedStruct;
use crate::optimization::Potential;
use crate::search::{ConfirmedSaddle, Intermediate, SearchNote, SearchOptions, SearchResult, Source};
use crate::{Reaction, Structure, Unit};

/// The energy falls from one endpoint to the other without a maximum.
pub const OARD_NOTE_NO_BARRIER: i32 = 128;
/// An endpoint is not a minimum of the potential.
pub const OARD_NOTE_UNSTABLE_ENDPOINT: i32 = 256;
/// The search met an intermediate.
pub const OARD_NOTE_INTERMEDIATE: i32 = 512;
/// The saddles change other bonds than the input atom order does.
pub const OARD_NOTE_OTHER_MECHANISM: i32 = 1024;

/// Options for `oard_find_ts`. Initialize them with `oard_search_options_init`.
#[repr(C)]
pub struct oard_search_options {
    pub size: usize,
    /// The maximum number of guesses to try, up to 100. Default 0: 16.
    pub max_candidates: i32,
    /// The maximum number of conformers of confirmed saddles to try. Default -1: 24.
    pub max_conformers: i32,
    /// The search ends after this many evaluations of the main potential. Default 0: no limit.
    pub max_gradients: i32,
    /// Nonzero: end at the first confirmed saddle, which need not be the lowest. Default 0.
    pub stop_at_first: i32,
    /// The only geometry to search from, `[atoms][3]`, in the reactant's atom order. Default NULL: the guesses.
    pub start: *const [f64; 3],
    /// The implicit solvent of a potential that has neither `callback` nor `xtb`. Default NULL: none.
    pub solvent: *const c_char,
}

/// A first-order saddle whose downhill paths end at the reactant and the product. Geometries are
/// `[atoms][3]`, in the reaction's unit and the reactant's atom order.
#[repr(C)]
pub struct oard_confirmed_saddle {
    /// The size of this struct in bytes. Later releases may append fields.
    pub size: usize,
    pub coordinates: *const [f64; 3],
    /// In Hartree.
    pub energy: f64,
    /// In kcal/mol, above `reactant`.
    pub barrier: f64,
    /// In kcal/mol, above `product`.
    pub reverse_barrier: f64,
    /// The magnitude of the imaginary frequency, in 1/cm.
    pub imaginary_wavenumber: f64,
    /// The imaginary mode as a normalized Cartesian displacement toward the product, `[atoms][3]`.
    pub mode: *const [f64; 3],
    /// The minimum at the reactant end of the path, in the saddle's conformer.
    pub reactant: *const [f64; 3],
    /// The minimum at the product end.
    pub product: *const [f64; 3],
    pub point_count: usize,
    /// The intrinsic reaction coordinate from `reactant` to `product`, `[point_count][atoms][3]`.
    pub path: *const [f64; 3],
    /// `[point_count]`, in Hartree.
    pub path_energies: *const f64,
    /// The index of the saddle in `path`.
    pub ts_image: usize,
    pub broken_count: usize,
    /// `[broken_count][2]`, as atom indices.
    pub broken: *const [i32; 2],
    pub formed_count: usize,
    /// `[formed_count][2]`, as atom indices.
    pub formed: *const [i32; 2],
    /// The index of the guess that led to it, or -1 if it came from another starting geometry.
    pub guess_index: i32,
    /// Its starting geometry in words, such as "guess 1" or "conformer 3".
    pub source: *const c_char,
}

/// A minimum between the reactant and the product, which a saddle joins to one of them.
#[repr(C)]
pub struct oard_intermediate {
    /// The size of this struct in bytes. Later releases may append fields.
    pub size: usize,
    /// `[atoms][3]`, in the reaction's unit and the reactant's atom order.
    pub coordinates: *const [f64; 3],
    /// In Hartree.
    pub energy: f64,
    /// Its formulas, bond changes and relative energy, in one line.
    pub description: *const c_char,
}

/// The result of `oard_find_ts`. The library owns it and everything that it points to.
#[repr(C)]
pub struct oard_search_result {
    /// The size of this struct in bytes. Later releases may append fields.
    pub size: usize,
    /// The number of atoms.
    pub atoms: usize,
    /// 0 if no saddle was confirmed.
    pub saddle_count: usize,
    /// `[saddle_count]`, lowest first.
    pub saddles: *const *const oard_confirmed_saddle,
    pub intermediate_count: usize,
    /// `[intermediate_count]`, lowest first.
    pub intermediates: *const *const oard_intermediate,
    /// The number of evaluations of the main potential.
    pub gradient_count: usize,
    pub screening_gradient_count: usize,
    /// Nonzero if a stop request or `max_gradients` ended the search early.
    pub was_stopped: i32,
    /// The bitwise OR of `OARD_NOTE` flags.
    pub note_codes: i32,
    /// The notes' messages, one per line.
    pub notes: *const c_char,
    /// The starting geometry and the outcome of each attempt, one per line.
    pub attempts: *const c_char,
    /// Why no saddle was confirmed, or an empty string.
    pub failure: *const c_char,
}

impl VersionedStruct for oard_search_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        max_candidates: 0,
        max_conformers: -1,
        max_gradients: 0,
        stop_at_first: 0,
        start: ptr::null(),
        solvent: ptr::null(),
    };
}

/// Sets the defaults. Call it as `oard_search_options_init(&options, sizeof options)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_search_options_init(
    options: *mut oard_search_options,
    size: usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe { VersionedStruct::initialize(options, size) })
}

impl oard_search_options {
    unsafe fn read(&self, reactant: &Structure, unit: Unit) -> ApiResult<SearchOptions> {
        const START_NAME: &str = "search_options.start";
        let defaults = SearchOptions::default();
        // SAFETY: the pointer contract.
        let start = unsafe { borrow_optional_array(self.start, reactant.atom_count(), START_NAME) }?;
        let start = start.map(|coordinates| Structure::new(reactant.elements().to_vec(), coordinates, unit));
        let start = start.transpose().map_err(|error| error.within(START_NAME))?;
        let options = SearchOptions {
            max_candidates: read_optional_count(self.max_candidates, "search_options.max_candidates")?
                .unwrap_or(defaults.max_candidates),
            max_conformers: usize::try_from(self.max_conformers).unwrap_or(defaults.max_conformers),
            max_gradients: read_optional_count(self.max_gradients, "search_options.max_gradients")?,
            stop_at_first: self.stop_at_first != 0,
            start: start.map(|start| reactant.with_positions(start.positions)),
        };
        options.check().or_else(|error| reject_argument(format!("search_options: {error}")))?;
        Ok(options)
    }
}

/// A copy of the caller's potential, in which the built-in xTB stands in if neither surface is set.
struct SearchPotential {
    raw: oard_potential,
    built_in: Option<Box<oard_xtb>>,
}

impl SearchPotential {
    unsafe fn new(
        mut raw: oard_potential,
        name: &str,
        reaction: &Reaction,
        solvent: Option<&str>,
    ) -> ApiResult<Self> {
        let mut built_in = None;
        // SAFETY: the pointer contract.
        if let Some(xtb) = unsafe { raw.xtb.as_ref() } {
            xtb.check_state(reaction.state(), name)?;
        } else if raw.callback.is_none() {
            let xtb =
                oard_xtb::new(reaction.reactant().elements(), reaction.state(), solvent.map(str::to_owned))?;
            raw.xtb = &raw mut **built_in.insert(Box::new(xtb));
        }
        Ok(Self { raw, built_in })
    }
}

/// Searches for the lowest confirmed saddles of `reaction`, at most `options->guesses` of them, over
/// mechanisms and conformers. Finding none is not an error. Free the result with `oard_free_search_result`.
///
/// A potential is evaluated in the reactant's atom order, with the charge and multiplicity of
/// `oard_resolve_state`. One with neither `callback` nor `xtb`, or a NULL `potential`, is the built-in
/// GFN2-xTB. If `screening` is not NULL, the search runs on that cheaper potential, and `potential` only
/// refines and confirms its results. `options` and `search_options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_find_ts(
    model: *const oard_model,
    reaction: *const oard_reaction,
    potential: *const oard_potential,
    screening: *const oard_potential,
    options: *const oard_options,
    search_options: *const oard_search_options,
    result: *mut *mut oard_search_result,
) -> oard_status {
    // SAFETY: the pointer contract. Each `SearchPotential` outlives the `HostPotential` that borrows it.
    guard_call_with_callbacks(|context| unsafe {
        let result = reset_handle_output(result, "result")?;
        let (model, (options, annotations)) = (borrow_value(model, "model")?, read_options(options)?);
        let (reaction, unit) = borrow_value(reaction, "reaction")?.read(annotations)?;
        let raw_options = oard_search_options::read_or_default(search_options, "search_options")?;
        let search_options = raw_options.read(reaction.reactant(), unit)?;
        let solvent = borrow_string(raw_options.solvent).map(|name| name.to_string_lossy());
        let resolve =
            |raw: oard_potential, name| SearchPotential::new(raw, name, &reaction, solvent.as_deref());
        let main = resolve(potential.as_ref().copied().unwrap_or_default(), "potential")?;
        let screening = screening.as_ref().map(|&raw| resolve(raw, "screening")).transpose()?;
        if solvent.is_some() && screening.iter().chain([&main]).all(|potential| potential.built_in.is_none())
        {
            return reject_argument(
                "search_options.solvent is set, but no potential is the built-in xTB".into(),
            );
        }
        let elements = reaction.reactant().elements();
        let mut main = HostPotential::new(&raw const main.raw, "potential", elements, unit, context)?;
        let screening = screening.as_ref().map_or(ptr::null(), |screening| &raw const screening.raw);
        let mut screening = HostPotential::new_optional(screening, "screening", elements, unit, context)?;
        let screening = screening.as_mut().map(|screening| screening as &mut dyn Potential);
        let outcome =
            model.0.find_ts(&reaction, &options, &search_options, &mut main, screening, &mut |_| {})?;
        *result = create_result(&outcome, elements.len(), unit);
        Ok(())
    })
}

/// Frees a search result, with everything that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_free_search_result(result: *mut oard_search_result) {
    // SAFETY: the pointer contract: `create_result` created it with these types.
    unsafe { Owned::<_, ()>::free(result) }
}

fn store_saddle(saddle: &ConfirmedSaddle, unit: Unit, buffers: &mut Buffers) -> *const oard_confirmed_saddle {
    let view = oard_confirmed_saddle {
        size: size_of::<oard_confirmed_saddle>(),
        coordinates: buffers.store_array(saddle.structure.coordinates(unit)),
        energy: saddle.energy,
        barrier: saddle.barrier,
        reverse_barrier: saddle.reverse_barrier,
        imaginary_wavenumber: saddle.imaginary_wavenumber,
        mode: buffers.store_array(saddle.mode.clone()),
        reactant: buffers.store_array(saddle.endpoints[0].coordinates(unit)),
        product: buffers.store_array(saddle.endpoints[1].coordinates(unit)),
        point_count: saddle.path.len(),
        path: buffers.store_array(saddle.path.iter().flat_map(|point| point.structure.coordinates(unit))),
        path_energies: buffers.store_array(saddle.path.iter().map(|point| point.energy)),
        ts_image: saddle.path_index,
        broken_count: saddle.broken.len(),
        broken: buffers.store_array(convert_bonds(&saddle.broken)),
        formed_count: saddle.formed.len(),
        formed: buffers.store_array(convert_bonds(&saddle.formed)),
        guess_index: match saddle.source {
            Source::Guess(number) | Source::Geodesic(number) | Source::Scan(number) => number as i32 - 1,
            _ => -1,
        },
        source: buffers.store_string(&saddle.source.to_string()),
    };
    buffers.store_array([view])
}

fn store_intermediate(
    intermediate: &Intermediate,
    unit: Unit,
    buffers: &mut Buffers,
) -> *const oard_intermediate {
    let view = oard_intermediate {
        size: size_of::<oard_intermediate>(),
        coordinates: buffers.store_array(intermediate.structure.coordinates(unit)),
        energy: intermediate.energy,
        description: buffers.store_string(&intermediate.to_string()),
    };
    buffers.store_array([view])
}

fn get_search_note_flag(note: &SearchNote) -> i32 {
    match note {
        SearchNote::Guess(note) => get_note_flag(note.code),
        SearchNote::NoBarrier(_) => OARD_NOTE_NO_BARRIER,
        SearchNote::UnstableEndpoint(..) => OARD_NOTE_UNSTABLE_ENDPOINT,
        SearchNote::Intermediate(_) => OARD_NOTE_INTERMEDIATE,
        SearchNote::OtherMechanism => OARD_NOTE_OTHER_MECHANISM,
    }
}

fn create_result(result: &SearchResult, atom_count: usize, unit: Unit) -> *mut oard_search_result {
    let mut buffers = Buffers::default();
    let saddles = result.saddles.iter().map(|saddle| store_saddle(saddle, unit, &mut buffers)).collect_vec();
    let intermediates = result
        .intermediates
        .iter()
        .map(|minimum| store_intermediate(minimum, unit, &mut buffers))
        .collect_vec();
    let failure = if saddles.is_empty() { result.describe_failure() } else { String::new() };
    let view = oard_search_result {
        size: size_of::<oard_search_result>(),
        atoms: atom_count,
        saddle_count: saddles.len(),
        saddles: buffers.store_array(saddles),
        intermediate_count: intermediates.len(),
        intermediates: buffers.store_array(intermediates),
        gradient_count: result.gradient_count,
        screening_gradient_count: result.screening_gradient_count,
        was_stopped: result.was_stopped.into(),
        note_codes: result.notes.iter().fold(0, |flags, note| flags | get_search_note_flag(note)),
        notes: buffers.store_string(&result.notes.iter().join("\n")),
        attempts: buffers.store_string(&result.attempts.iter().join("\n")),
        failure: buffers.store_string(&failure),
    };
    Owned::create(view, buffers, ())
}
