//! Thread pools that live for one library call. No worker thread outlasts the call, so a host may
//! `fork` or unload the library between calls.

use std::thread::JoinHandle;

use crate::error::{Error, Result, bail};

const MAX_THREADS: usize = 1024;

/// A rayon pool that joins its worker threads when it is dropped. Rayon's own only signals them.
pub struct ThreadPool {
    // Fields drop in this order: the pool signals the workers to exit, and then they are joined.
    pool: rayon::ThreadPool,
    _workers: WorkerThreads,
}

impl ThreadPool {
    /// Runs `operation` on a worker thread. Its parallel iterators use this pool.
    pub fn install<R: Send>(&self, operation: impl FnOnce() -> R + Send) -> R {
        self.pool.install(operation)
    }
}

struct WorkerThreads(Vec<JoinHandle<()>>);

impl Drop for WorkerThreads {
    fn drop(&mut self) {
        for worker in self.0.drain(..) {
            // Rayon forwards a job's panic to the caller of `install`, so there is none to report here.
            let _ = worker.join();
        }
    }
}

/// Creates a pool of `thread_count` threads, or of one per core if `thread_count` is 0.
pub fn create_thread_pool(thread_count: usize) -> Result<ThreadPool> {
    if thread_count > MAX_THREADS {
        bail!("{thread_count} threads is more than the limit of {MAX_THREADS}");
    }
    let mut workers = WorkerThreads(Vec::new());
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count)
        .spawn_handler(|worker| {
            workers.0.push(std::thread::Builder::new().spawn(|| worker.run())?);
            Ok(())
        })
        .build()
        .map_err(|cause| Error::Device(format!("threads could not be started: {cause}")))?;
    Ok(ThreadPool { pool, _workers: workers })
}

/// Multiplies `thread_count` (0: one per core) by `factor`, up to the limit on threads.
#[cfg(feature = "torch")]
pub fn scale_thread_count(thread_count: usize, factor: usize) -> usize {
    let thread_count = match thread_count {
        0 => std::thread::available_parallelism().map_or(1, usize::from),
        given => given,
    };
    thread_count.saturating_mul(factor).min(MAX_THREADS).max(thread_count)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;

    /// Holds a reference until its thread exits, and delays that exit.
    struct ExitGuard(#[expect(dead_code)] Arc<()>);

    impl Drop for ExitGuard {
        fn drop(&mut self) {
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[test]
    fn dropping_a_pool_joins_its_workers() {
        thread_local!(static GUARD: Cell<Option<ExitGuard>> = const { Cell::new(None) });
        let counter = Arc::new(());
        let pool = create_thread_pool(3).unwrap();
        pool.install(|| rayon::broadcast(|_| GUARD.set(Some(ExitGuard(counter.clone())))));
        assert_eq!(Arc::strong_count(&counter), 4);
        drop(pool);
        assert_eq!(Arc::strong_count(&counter), 1);
    }
}
