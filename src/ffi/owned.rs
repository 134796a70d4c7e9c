//! Results that the caller reads as plain structs, whose arrays the library owns.

use std::any::Any;
use std::ffi::c_char;

use super::pointers::{borrow_value, create_handle, free_handle};
use super::status::{ApiResult, to_c_string};

/// The allocations that a public struct points into.
#[derive(Default)]
pub(super) struct Buffers(Vec<Box<dyn Any>>);

impl Buffers {
    /// The pointer is valid as long as `self`: moving a `Vec` does not move its elements.
    pub fn store_array<T: 'static>(&mut self, values: impl IntoIterator<Item = T>) -> *const T {
        let values: Vec<T> = values.into_iter().collect();
        let pointer = values.as_ptr();
        self.0.push(Box::new(values));
        pointer
    }

    pub fn store_string(&mut self, text: &str) -> *const c_char {
        self.store_array(to_c_string(text).into_bytes_with_nul()).cast()
    }
}

/// A public struct with its buffers and private context. `view` is the first field, so a pointer to it is
/// also a pointer to the whole.
#[repr(C)]
pub(super) struct Owned<View, Context> {
    view: View,
    buffers: Buffers,
    context: Context,
}

impl<View, Context> Owned<View, Context> {
    pub fn create(view: View, buffers: Buffers, context: Context) -> *mut View {
        create_handle(Self { view, buffers, context }).cast()
    }

    /// `view` must be NULL or come from [`Self::create`].
    pub unsafe fn borrow_context<'a>(view: *const View, name: &str) -> ApiResult<&'a Context>
    where
        View: 'a,
    {
        // SAFETY: this function's precondition.
        Ok(&unsafe { borrow_value(view.cast::<Self>(), name) }?.context)
    }

    /// `view` must be NULL or come from [`Self::create`].
    pub unsafe fn free(view: *mut View) {
        // SAFETY: this function's precondition.
        unsafe { free_handle(view.cast::<Self>()) }
    }
}
