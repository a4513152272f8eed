//! Shares a list of files between threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::shell;

/// Room for any script, above as much as a main thread has, so that a deeply nested file fares alike on each.
const STACK_BYTES: usize = shell::STACK_BYTES + (8 << 20);
/// Starting a thread costs about as much as checking so many small files.
const ITEMS_PER_THREAD: usize = 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// What the program that asks for a survey has to do with its threads.
pub trait Caller: Sync {
    /// Whether to stop early. Only the thread that asked for the survey calls this.
    fn is_interrupted(&self) -> bool;

    /// Runs all the work of one more thread.
    fn run_thread(&self, work: &mut (dyn FnMut() + Send));
}

#[derive(Clone, Copy)]
pub(super) struct Workers<'a> {
    may_use_threads: bool,
    caller: &'a dyn Caller,
}

impl<'a> Workers<'a> {
    pub fn on_all_cores(caller: &'a dyn Caller) -> Self {
        Self { may_use_threads: true, caller }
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
            done
        };
        let wanted = if self.may_use_threads { items.len() / ITEMS_PER_THREAD } else { 0 };
        let threads =
            if wanted > 1 { thread::available_parallelism().map_or(1, usize::from).min(wanted) } else { 0 };
        let mut done = thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            for sender in vec![sender; threads] {
                let mut work = move || _ = sender.send(work_until(&|| false));
                // The others take the share of a thread that cannot be started.
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                _ = builder.spawn_scoped(scope, move || self.caller.run_thread(&mut work));
            }
            let mut done = Vec::new();
            loop {
                match results.recv_timeout(BETWEEN_LOOKS) {
                    Ok(share) => done.extend(share),
                    Err(RecvTimeoutError::Disconnected) => return done,
                    Err(_) if self.caller.is_interrupted() => next.store(items.len(), Ordering::Relaxed),
                    Err(_) => {}
                }
            }
        });
        // Anything is left only if no thread was started.
        done.extend(work_until(&|| self.caller.is_interrupted()));
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}
