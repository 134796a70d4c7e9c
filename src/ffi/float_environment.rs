//! Rust code runs in the default floating-point environment, and callbacks in the host's.

use std::ffi::c_void;

/// The host's saved `fenv_t`. It is only borrowed, for the duration of one C call.
pub(super) struct HostEnvironment(*mut c_void);

type Trampoline = extern "C" fn(data: *mut c_void, host: *mut c_void);
type Closure<'a> = &'a mut dyn FnMut(&HostEnvironment);

unsafe extern "C" {
    fn oard_with_default_float_environment(function: Trampoline, data: *mut c_void);
    fn oard_with_host_float_environment(function: Trampoline, data: *mut c_void, host: *mut c_void);
}

extern "C" fn call_closure(closure: *mut c_void, host: *mut c_void) {
    // SAFETY: both callers below pass a pointer to a `Closure` that outlives this call.
    unsafe { (*closure.cast::<Closure>())(&HostEnvironment(host)) }
}

/// Runs `closure`, which must not unwind, with traps masked and round-to-nearest.
pub(super) fn run_in_default_environment(mut closure: Closure) {
    // SAFETY: the C function only passes `data` on to `call_closure`.
    unsafe { oard_with_default_float_environment(call_closure, (&raw mut closure).cast()) }
}

impl HostEnvironment {
    /// Runs `callback`, which must not unwind or do floating-point arithmetic in Rust, in this environment.
    pub fn run(&self, mut callback: impl FnMut()) {
        let mut closure: Closure = &mut |_| callback();
        // SAFETY: `self.0` points into the frame of the enclosing `oard_with_default_float_environment`.
        unsafe { oard_with_host_float_environment(call_closure, (&raw mut closure).cast(), self.0) }
    }
}
