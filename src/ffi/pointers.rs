//! Conversion of the caller's pointers. A function with a `name` rejects NULL in a message with that
//! argument name. Any other pointer must be valid for the returned type and lifetime.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::{Mutex, MutexGuard};

use super::status::{ApiResult, reject_argument};

fn reject_null<T>(name: &str) -> ApiResult<T> {
    reject_argument(format!("{name} is NULL"))
}

pub unsafe fn borrow_array<'a, T>(pointer: *const T, count: usize, name: &str) -> ApiResult<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => reject_null(name),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            reject_argument(format!("{name} cannot have {count} entries"))
        }
        // SAFETY: the pointer contract.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}

/// `None` for NULL.
pub unsafe fn borrow_optional_array<'a, T>(
    pointer: *const T,
    count: usize,
    name: &str,
) -> ApiResult<Option<&'a [T]>> {
    // SAFETY: the pointer contract.
    (!pointer.is_null()).then(|| unsafe { borrow_array(pointer, count, name) }).transpose()
}

pub unsafe fn borrow_value<'a, T>(pointer: *const T, name: &str) -> ApiResult<&'a T> {
    // SAFETY: the pointer contract.
    unsafe { pointer.as_ref() }.map_or_else(|| reject_null(name), Ok)
}

/// An output argument, which may be uninitialized.
pub unsafe fn borrow_output<'a, T>(pointer: *mut T, name: &str) -> ApiResult<&'a mut MaybeUninit<T>> {
    // SAFETY: the pointer contract.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.map_or_else(|| reject_null(name), Ok)
}

/// An output argument for a handle. It is set to NULL, which it keeps if the call fails.
pub unsafe fn reset_handle_output<'a, T>(pointer: *mut *mut T, name: &str) -> ApiResult<&'a mut *mut T> {
    // SAFETY: the pointer contract.
    Ok(unsafe { borrow_output(pointer, name) }?.write(ptr::null_mut()))
}

/// Copies `values` to an output array of `capacity` entries.
pub unsafe fn write_array<T: Copy>(
    pointer: *mut T,
    capacity: usize,
    name: &str,
    values: &[T],
) -> ApiResult<()> {
    if capacity < values.len() {
        return reject_argument(format!("capacity is {capacity}, but {name} needs {}", values.len()));
    }
    if !values.is_empty() {
        // SAFETY: the pointer contract; `values` is the library's memory, so the two don't overlap.
        unsafe {
            borrow_output(pointer, name)?;
            pointer.copy_from_nonoverlapping(values.as_ptr(), values.len());
        }
    }
    Ok(())
}

/// `None` for NULL.
pub unsafe fn borrow_string<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the pointer contract.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

/// `None` for NULL.
pub unsafe fn borrow_path<'a>(pointer: *const c_char) -> Option<&'a Path> {
    // SAFETY: the pointer contract.
    unsafe { borrow_string(pointer) }.map(|text| Path::new(OsStr::from_bytes(text.to_bytes())))
}

pub unsafe fn require_path<'a>(pointer: *const c_char, name: &str) -> ApiResult<&'a Path> {
    // SAFETY: the pointer contract.
    unsafe { borrow_path(pointer) }.map_or_else(|| reject_null(name), Ok)
}

pub fn create_handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// Exclusive access to a mutable handle. Waiting would deadlock a callback that reenters the library.
pub fn lock_handle<'a, T>(handle: &'a Mutex<T>, name: &str) -> ApiResult<MutexGuard<'a, T>> {
    handle
        .try_lock()
        .or_else(|_| reject_argument(format!("{name} is already in use, or had an internal error")))
}

/// Drops a value from [`create_handle`], unless `handle` is NULL.
pub unsafe fn free_handle<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: the pointer contract.
        drop(unsafe { Box::from_raw(handle) });
    }
}
