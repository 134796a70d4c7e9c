//! The options for loading a model and for guessing.

use std::ffi::c_char;
use std::mem::offset_of;
use std::ptr;

use super::annotations::oard_reaction_annotations;
use super::inputs::{read_bonds, read_count, read_optional_count};
use super::pointers::borrow_string;
use super::status::{ApiResult, guard_call, oard_status, reject_argument};
use super::versioned_struct::VersionedStruct;
use crate::{Backend, BuiltIn, Device, MAX_GUESSES, Mapping, Options};

/// The native backend on the CPU, and LibTorch on CUDA.
pub const OARD_BACKEND_AUTO: i32 = 0;
pub const OARD_BACKEND_NATIVE: i32 = 1;
pub const OARD_BACKEND_TORCH: i32 = 2;

/// Use the input atom order as the mapping if it describes one elementary step; otherwise search.
pub const OARD_MAPPING_AUTO: i32 = 0;
/// Use the input atom order as the mapping, also among symmetry-equivalent atoms.
pub const OARD_MAPPING_GIVEN: i32 = 1;
/// Search for the mapping, and ignore the input atom order.
pub const OARD_MAPPING_SEARCH: i32 = 2;

/// Options for `oard_load`. Initialize them with `oard_load_options_init`.
#[repr(C)]
pub struct oard_load_options {
    pub size: usize,
    /// "cpu", "cuda" or "cuda:N". Default NULL: the CPU.
    pub device: *const c_char,
    /// Default `OARD_BACKEND_AUTO`.
    pub backend: i32,
    /// The model that a NULL path loads: "pair" or "diffusion". Default NULL: the pair model.
    pub built_in: *const c_char,
}

/// Options for guessing and scoring. Initialize them with `oard_options_init`.
#[repr(C)]
pub struct oard_options {
    pub size: usize,
    /// The maximum number of guesses to return, from 1 to 100. Default 1.
    pub guesses: i32,
    /// Default `OARD_MAPPING_AUTO`.
    pub mapping: i32,
    /// Nonzero: use the relative placement of the molecules within each endpoint. Default 0.
    pub use_placement: i32,
    /// The thread count for `oard_generate_batch` and the diffusion model; 0 is one per core. Default 1.
    pub threads: i32,
    /// Seeds the conformers of guesses after the first, and the diffusion model's samples. Default 0.
    pub seed: u64,
    pub forming_count: usize,
    /// Bonds that must form, `[forming_count][2]`, as reactant atom indices.
    pub forming: *const [i32; 2],
    pub breaking_count: usize,
    /// Bonds that must break, `[breaking_count][2]`, as reactant atom indices.
    pub breaking: *const [i32; 2],
    /// The number of samples that the diffusion model draws and ranks. Default 0: the larger of 8 and
    /// `guesses`, and 64 in `oard_explore`.
    pub samples: i32,
    /// The number of denoising steps per sample. Default 0: the model's value, as for the next two fields.
    pub steps: i32,
    /// The number of times that each segment of `jump` steps is denoised.
    pub resamplings: i32,
    pub jump: i32,
    /// The endpoints' stated charges, spins and isotopes, one entry for each reaction of the call:
    /// `[1]`, or `[count]` in `oard_generate_batch`. `oard_explore` reads `reactant`. Default NULL: none.
    pub annotations: *const oard_reaction_annotations,
}

impl VersionedStruct for oard_load_options {
    const OLDER_SIZES: &[usize] = &[offset_of!(Self, built_in)];
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        device: ptr::null(),
        backend: OARD_BACKEND_AUTO,
        built_in: ptr::null(),
    };
}

impl VersionedStruct for oard_options {
    const OLDER_SIZES: &[usize] = &[offset_of!(Self, samples), offset_of!(Self, annotations)];
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        guesses: 1,
        mapping: OARD_MAPPING_AUTO,
        use_placement: 0,
        threads: 1,
        seed: 0,
        forming_count: 0,
        forming: ptr::null(),
        breaking_count: 0,
        breaking: ptr::null(),
        samples: 0,
        steps: 0,
        resamplings: 0,
        jump: 0,
        annotations: ptr::null(),
    };
}

/// Sets the defaults. Call it as `oard_load_options_init(&options, sizeof options)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_load_options_init(options: *mut oard_load_options, size: usize) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe { VersionedStruct::initialize(options, size) })
}

/// Sets the defaults. Call it as `oard_options_init(&options, sizeof options)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_options_init(options: *mut oard_options, size: usize) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe { VersionedStruct::initialize(options, size) })
}

pub(super) unsafe fn read_load_options(
    options: *const oard_load_options,
) -> ApiResult<(BuiltIn, Device, Backend)> {
    // SAFETY: the pointer contract.
    let raw = unsafe { VersionedStruct::read_or_default(options, "options") }?;
    // SAFETY: the pointer contract.
    let (device, built_in) = unsafe { (borrow_string(raw.device), borrow_string(raw.built_in)) };
    let device = device.map_or(Ok(Device::Cpu), |name| name.to_string_lossy().parse());
    let device = device.or_else(|error| reject_argument(format!("options.device: {error}")))?;
    let backend = match raw.backend {
        OARD_BACKEND_AUTO => Backend::Auto,
        OARD_BACKEND_NATIVE => Backend::Native,
        OARD_BACKEND_TORCH => Backend::Torch,
        other => return reject_argument(format!("options.backend is {other}, not an OARD_BACKEND constant")),
    };
    let built_in = built_in.map_or(Ok(BuiltIn::Pair), |name| name.to_string_lossy().parse());
    Ok((built_in.or_else(|error| reject_argument(format!("options.built_in: {error}")))?, device, backend))
}

/// Also returns `options.annotations`.
pub(super) unsafe fn read_options(
    options: *const oard_options,
) -> ApiResult<(Options, *const oard_reaction_annotations)> {
    // SAFETY: the pointer contract.
    let raw = unsafe { VersionedStruct::read_or_default(options, "options") }?;
    let options = Options {
        guesses: read_count(raw.guesses, "options.guesses")?,
        mapping: match raw.mapping {
            OARD_MAPPING_AUTO => Mapping::Auto,
            OARD_MAPPING_GIVEN => Mapping::Given,
            OARD_MAPPING_SEARCH => Mapping::Search,
            other => {
                return reject_argument(format!("options.mapping is {other}, not an OARD_MAPPING constant"));
            }
        },
        // SAFETY: the pointer contract.
        forming: unsafe { read_bonds(raw.forming, raw.forming_count, "options.forming") }?,
        // SAFETY: the pointer contract.
        breaking: unsafe { read_bonds(raw.breaking, raw.breaking_count, "options.breaking") }?,
        use_placement: raw.use_placement != 0,
        seed: raw.seed,
        samples: read_optional_count(raw.samples, "options.samples")?,
        steps: read_optional_count(raw.steps, "options.steps")?,
        resamplings: read_optional_count(raw.resamplings, "options.resamplings")?,
        jump: read_optional_count(raw.jump, "options.jump")?,
        threads: read_count(raw.threads, "options.threads")?,
    };
    let field = if (1..=MAX_GUESSES).contains(&options.guesses) { "samples" } else { "guesses" };
    options.check().or_else(|error| reject_argument(format!("options.{field}: {error}")))?;
    Ok((options, raw.annotations))
}
