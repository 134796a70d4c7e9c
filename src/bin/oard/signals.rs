//! Removal of temporary output files when a signal terminates the program.

use std::ffi::c_int;

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;

/// The terminating signals that terminals, batch schedulers and resource limits send.
const TERMINATING_SIGNALS: [c_int; 9] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];

/// Starts a thread that removes temporary files on a signal, and then lets the signal end the process.
pub fn install_cleanup_handler() -> std::io::Result<()> {
    // An ignored signal stays ignored. Where the mask is unknown, assume that `nohup` is in use.
    let ignored_mask = read_ignored_signal_mask().unwrap_or(1 << (SIGHUP - 1));
    let mut signals = Signals::new(
        TERMINATING_SIGNALS.into_iter().filter(|signal| ignored_mask & (1 << (signal - 1)) == 0),
    )?;
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            oard::io::remove_temporary_files(|| {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
                std::process::exit(128 + signal);
            });
        }
    })?;
    Ok(())
}

/// Bit `n - 1` is set if the process ignores signal `n`; see proc_pid_status(5).
fn read_ignored_signal_mask() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(), 16).ok()
}
