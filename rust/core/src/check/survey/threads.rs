//! Shares a list of files between threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// As much as a main thread has, so that a deeply nested file fares alike on each.
const STACK_BYTES: usize = 8 << 20;
/// Starting a thread costs about as much as checking so many small files.
const ITEMS_PER_THREAD: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Workers<'a> {
    may_use_threads: bool,
    is_interrupted: &'a dyn Fn() -> bool,
}

impl<'a> Workers<'a> {
    pub fn on_all_cores(is_interrupted: &'a dyn Fn() -> bool) -> Self {
        Self { may_use_threads: true, is_interrupted }
    }

    pub fn alone(self) -> Self {
        Self { may_use_threads: false, ..self }
    }

    /// The results in the order of the items. After an interruption, only those of the first items.
    pub fn map<T: Sync, R: Send>(self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let work_until = |stops: &dyn Fn() -> bool| {
            let mut done = Vec::new();
            while !stops() {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(index) else { break };
                done.push((index, work(item)));
            }
            next.store(items.len(), Ordering::Relaxed);
            done
        };
        let wanted = if self.may_use_threads { items.len() / ITEMS_PER_THREAD } else { 0 };
        let threads =
            if wanted > 1 { thread::available_parallelism().map_or(1, usize::from).min(wanted) } else { 1 };
        let mut done = thread::scope(|scope| {
            // The others take the share of a thread that cannot be started.
            let start = |_| {
                thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, || work_until(&|| false))
                    .ok()
            };
            let others: Vec<_> = (1..threads).filter_map(start).collect();
            let mut done = work_until(self.is_interrupted);
            for other in others {
                done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            done
        });
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}
