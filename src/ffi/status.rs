//! Status codes, the thread-local error message, and the guard around every call.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::float_environment::{HostEnvironment, run_in_default_environment};
use crate::Error;
use crate::optimization::Failure;

/// The return value of a call: `OARD_OK`, or an error code.
pub type oard_status = i32;
pub const OARD_OK: oard_status = 0;
/// An argument is invalid: a NULL pointer, too small a capacity, an unknown constant.
pub const OARD_INVALID_ARGUMENT: oard_status = 1;
/// The chemical input is invalid: endpoints with different atoms, overlapping atoms, a wrong unit.
pub const OARD_INVALID_INPUT: oard_status = 2;
/// A file could not be read.
pub const OARD_FILE_ERROR: oard_status = 3;
/// The model file is corrupt, or needs a newer version of oard.
pub const OARD_MODEL_ERROR: oard_status = 4;
/// The device or backend is unavailable, or failed.
pub const OARD_DEVICE_ERROR: oard_status = 5;
/// A bug in oard.
pub const OARD_INTERNAL_ERROR: oard_status = 6;
/// A calculation on a potential gave no result: it did not converge, or the point is not a saddle.
pub const OARD_SEARCH_FAILED: oard_status = 7;
/// A callback stopped a call that has no partial result.
pub const OARD_STOPPED: oard_status = 8;

#[derive(Clone)]
pub(super) struct ApiError {
    pub status: oard_status,
    pub message: String,
}

pub(super) type ApiResult<T> = Result<T, ApiError>;

pub(super) fn reject_argument<T>(message: String) -> ApiResult<T> {
    Err(ApiError { status: OARD_INVALID_ARGUMENT, message })
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Input(_) => OARD_INVALID_INPUT,
            Error::File { .. } => OARD_FILE_ERROR,
            Error::Model(_) => OARD_MODEL_ERROR,
            Error::Device(_) => OARD_DEVICE_ERROR,
        };
        Self { status, message: error.to_string() }
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        let status = match failure {
            Failure::Input(_) => OARD_INVALID_INPUT,
            Failure::Stopped => OARD_STOPPED,
            _ => OARD_SEARCH_FAILED,
        };
        Self { status, message: failure.to_string() }
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The UTF-8 message of the calling thread's last failed call; empty if no call has failed. It is
/// valid until that thread's next failure. Messages number atoms from 1.
#[unsafe(no_mangle)]
pub extern "C" fn oard_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub(super) fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// Runs the body of a C call with floating-point traps masked, and turns an error or a panic into a status.
pub(super) fn guard_call(body: impl FnOnce() -> ApiResult<()>) -> oard_status {
    guard_call_with_callbacks(|_| body())
}

/// What the potentials of one C call share.
pub(super) struct CallContext<'a> {
    pub host: &'a HostEnvironment,
    /// Once a callback has requested a stop, no potential is evaluated again.
    pub is_stopped: Cell<bool>,
}

/// [`guard_call`] for a body that calls back into the host.
pub(super) fn guard_call_with_callbacks(body: impl FnOnce(&CallContext) -> ApiResult<()>) -> oard_status {
    let (mut body, mut result) = (Some(body), Ok(()));
    run_in_default_environment(&mut |host| {
        let context = CallContext { host, is_stopped: Cell::new(false) };
        result = body.take().map_or(Ok(()), |body| catch_panic(|| body(&context)));
    });
    let Err(ApiError { status, message }) = result else {
        return OARD_OK;
    };
    // This fails only during thread-local destruction, when the message can no longer be read.
    let _ = LAST_ERROR.try_with(|last_error| last_error.replace(to_c_string(&message)));
    status
}

/// Also suppresses the panic hook's output while any C call runs, since the library never prints.
fn catch_panic(body: impl FnOnce() -> ApiResult<()>) -> ApiResult<()> {
    static ACTIVE_CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
    static HOOK_INSTALLATION: Once = Once::new();
    HOOK_INSTALLATION.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if ACTIVE_CALL_COUNT.load(Ordering::Relaxed) == 0 {
                previous_hook(info);
            }
        }));
    });
    ACTIVE_CALL_COUNT.fetch_add(1, Ordering::Relaxed);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    ACTIVE_CALL_COUNT.fetch_sub(1, Ordering::Relaxed);
    result.unwrap_or_else(|payload| {
        let message = format!("internal error in oard: {}", get_panic_message(&*payload));
        Err(ApiError { status: OARD_INTERNAL_ERROR, message })
    })
}

fn get_panic_message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref().copied()).unwrap_or("panic without a message")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panic_becomes_status_and_message() {
        assert_eq!(guard_call(|| panic!("index {} is out of bounds", 7)), OARD_INTERNAL_ERROR);
        let message = LAST_ERROR.with_borrow(Clone::clone);
        assert_eq!(message.to_str(), Ok("internal error in oard: index 7 is out of bounds"));
    }
}
