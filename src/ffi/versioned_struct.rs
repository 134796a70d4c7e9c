//! Structs whose first field is their size in bytes, so that later releases can append fields.

use std::ptr;

use super::pointers::{borrow_output, borrow_value};
use super::status::{ApiResult, reject_argument};

pub(super) trait VersionedStruct: Sized {
    /// Its sizes in earlier releases. A new field must start past these, trailing padding included.
    const OLDER_SIZES: &[usize] = &[];
    const DEFAULT: Self;

    /// Writes the defaults to the caller's struct of `size` bytes.
    unsafe fn initialize(options: *mut Self, size: usize) -> ApiResult<()> {
        Self::check_size(size, "size")?;
        // SAFETY: the pointer contract, for `size` bytes, which is at most the size of `Self`.
        unsafe {
            borrow_output(options.cast::<usize>(), "options")?;
            options.cast::<u8>().copy_from_nonoverlapping(ptr::from_ref(&Self::DEFAULT).cast(), size);
            options.cast::<usize>().write(size);
        }
        Ok(())
    }

    /// The defaults for NULL, and for the fields that the caller's older header lacks.
    unsafe fn read_or_default(options: *const Self, name: &str) -> ApiResult<Self> {
        let mut copy = Self::DEFAULT;
        if !options.is_null() {
            // SAFETY: the pointer contract; the other fields are read only after `size` is validated.
            unsafe {
                let size = *borrow_value(options.cast::<usize>(), name)?;
                Self::check_size(size, &format!("{name}.size"))?;
                (&raw mut copy).cast::<u8>().copy_from_nonoverlapping(options.cast(), size);
            }
        }
        Ok(copy)
    }

    fn check_size(size: usize, name: &str) -> ApiResult<()> {
        let expected_size = size_of::<Self>();
        if size != expected_size && !Self::OLDER_SIZES.contains(&size) {
            return reject_argument(format!(
                "{name} is {size}, not {expected_size}: call the init function, with this library's header"
            ));
        }
        Ok(())
    }
}
