//! A per-thread pool of matrix buffers. Without it, the allocator would return large buffers to the
//! operating system after every layer, and each of their pages would fault again.

use std::cell::RefCell;

use super::matrix::CacheLine;

const MAX_POOLED_BUFFERS: usize = 16;
/// The allocator reuses smaller buffers itself.
const MIN_POOLED_LINES: usize = 256;

thread_local! {
    /// `None` outside a [`BufferPoolGuard`], so that a host program's threads retain no memory.
    static POOL: RefCell<Option<Vec<Vec<CacheLine>>>> = const { RefCell::new(None) };
}

/// Enables the pool on the current thread until it is dropped.
pub struct BufferPoolGuard(());

impl BufferPoolGuard {
    pub fn start() -> Self {
        POOL.set(Some(Vec::new()));
        Self(())
    }
}

impl Drop for BufferPoolGuard {
    fn drop(&mut self) {
        POOL.set(None);
    }
}

/// An empty buffer with a capacity of at least `line_count`. The most recently released one is preferred,
/// as the likeliest to be in the cache.
pub fn acquire_buffer(line_count: usize) -> Vec<CacheLine> {
    let is_suitable = |buffer: &Vec<CacheLine>| (line_count..2 * line_count).contains(&buffer.capacity());
    let buffer = access_pool(line_count, |pool| Some(pool.remove(pool.iter().rposition(is_suitable)?)));
    buffer.flatten().unwrap_or_else(|| Vec::with_capacity(line_count))
}

pub fn release_buffer(mut buffer: Vec<CacheLine>) {
    buffer.clear();
    access_pool(buffer.capacity(), |pool| {
        if pool.len() == MAX_POOLED_BUFFERS {
            pool.remove(0);
        }
        pool.push(buffer);
    });
}

/// `None` for a small buffer, if the pool is disabled, and during thread exit.
fn access_pool<T>(line_count: usize, action: impl FnOnce(&mut Vec<Vec<CacheLine>>) -> T) -> Option<T> {
    (line_count >= MIN_POOLED_LINES)
        .then(|| POOL.try_with(|pool| pool.borrow_mut().as_mut().map(action)).ok()?)?
}
