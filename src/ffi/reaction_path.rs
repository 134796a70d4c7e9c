//! A guess's reaction mode, endpoints and path: the inputs of a saddle optimizer or a path method.

use itertools::Itertools;

use super::guesses::{get_entry, oard_guesses};
use super::pointers::{borrow_output, write_array};
use super::status::{guard_call, oard_status};

/// Copies the reaction mode to `mode[capacity][3]`: each atom's Cartesian displacement toward the
/// product. The vector is normalized, is not mass-weighted, and has no translation or rotation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_mode(
    guesses: *const oard_guesses,
    index: usize,
    capacity: usize,
    mode: *mut [f64; 3],
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        write_array(mode, capacity, "mode", &get_entry(guesses, index)?.get_handover()?.mode())
    })
}

/// Copies both endpoints, assembled around a guess and superimposed on it, to `reactant[capacity][3]`
/// and `product[capacity][3]`, in the reaction's unit and the reactant's atom order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_ends(
    guesses: *const oard_guesses,
    index: usize,
    capacity: usize,
    reactant: *mut [f64; 3],
    product: *mut [f64; 3],
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let entry = get_entry(guesses, index)?;
        let endpoints = entry.get_handover()?.ends();
        write_array(reactant, capacity, "reactant", &endpoints[0].coordinates(entry.unit))?;
        write_array(product, capacity, "product", &endpoints[1].coordinates(entry.unit))
    })
}

/// Copies an interpolated path of `images` geometries, at least 3, from the reactant through a guess to
/// the product, to `path[images][atoms][3]` in the reaction's unit. `capacity` is the array's row count,
/// at least `images * atoms`. Sets `*ts_image` to the index of the guess on the path.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_guess_path(
    guesses: *const oard_guesses,
    index: usize,
    images: usize,
    capacity: usize,
    path: *mut [f64; 3],
    ts_image: *mut usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let (entry, ts_image) = (get_entry(guesses, index)?, borrow_output(ts_image, "ts_image")?);
        let interpolation = entry.get_handover()?.path(images)?;
        ts_image.write(interpolation.ts);
        let rows = interpolation.images.iter().flat_map(|image| image.coordinates(entry.unit));
        write_array(path, capacity, "path", &rows.collect_vec())
    })
}
