//! Walks a sweep on all cores.
//!
//! Threads take pages of points in turn, and the calling thread adds the pages to the results in order, so the result does not
//! depend on their number. No thread outlives a call, so a process can fork between calls.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use super::evaluator::Evaluator;
use super::results::{MANY_RUNS, MOST_HELD_RUNS, Page, Results, too_many_runs};
use super::watch::{PERIOD, Watch};
use super::{Dropped, Run, Runs, StoredIds, Sweep, advice};
use crate::error::{Error, Result};

const PAGE_POINTS: u64 = 2048;
/// A point of a launch takes thousands of times as long.
const LAUNCH_PAGE_POINTS: u64 = 8;
/// The most points in one step of a stream. The steps start at a page and double, so the first runs come at once.
const MOST_STEP_POINTS: u64 = 1 << 20;

/// How to walk a sweep.
#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    /// The ids of runs to leave out.
    pub skip: StoredIds,
    /// The number of threads; by default one for each core that the process may use.
    pub threads: Option<NonZero<usize>>,
    /// Passes on points that repeat a run. A stream then needs no memory for the runs that it has seen.
    pub keep_duplicates: bool,
}

/// A walk through a sweep, from its first point.
pub struct Scan {
    sweep: Sweep,
    threads: Option<NonZero<usize>>,
    evaluators: Vec<Evaluator>,
    results: Results,
    /// The points before this one are in `results`.
    next: u64,
    /// How many of the runs found a stream has passed on.
    passed_on: usize,
}

impl Sweep {
    /// Starts a walk.
    pub fn scan(&self, options: ScanOptions) -> Result<Scan> {
        if self.point(0)?.world_size.is_none() {
            return Err(advice::world_size_missing(self));
        }
        let results = Results::new(options.skip, !options.keep_duplicates);
        Ok(Scan {
            sweep: self.clone(),
            threads: options.threads,
            evaluators: Vec::new(),
            results,
            next: 0,
            passed_on: 0,
        })
    }

    fn page_points(&self) -> u64 {
        if self.template().is_some() { LAUNCH_PAGE_POINTS } else { PAGE_POINTS }
    }

    /// The points without an error, one for each run id, in order.
    pub fn runs(&self) -> Result<Runs> {
        Ok(self.scan(ScanOptions::default())?.finish(&mut Watch::none())?.0)
    }
}

impl Scan {
    /// The sweep.
    pub fn sweep(&self) -> &Sweep {
        &self.sweep
    }

    /// The next runs, at least one, or `None` at the end. After an interruption it can be called again.
    pub fn next_runs(&mut self, watch: &mut Watch) -> Result<Option<Vec<Run>>> {
        loop {
            let Results { firsts, skip, .. } = &self.results;
            let runs: Vec<Run> =
                firsts[self.passed_on..].iter().filter(|run| !skip.contains(&run.id)).copied().collect();
            if !self.results.is_unique() {
                self.results.firsts.clear();
            }
            self.passed_on = self.results.firsts.len();
            if !runs.is_empty() || self.next == self.sweep.size() {
                return Ok(Some(runs).filter(|runs| !runs.is_empty()));
            }
            self.walk_to(self.next + self.next.clamp(self.sweep.page_points(), MOST_STEP_POINTS), watch)?;
        }
    }

    /// The points dropped so far.
    pub fn dropped(&self) -> Result<Vec<Dropped>> {
        self.results.dropped(&self.sweep)
    }

    /// Warnings about axes without effect, and runs that the release trains wrongly. They are reliable only once the walk has ended.
    pub fn idle_axes(&self) -> Result<Vec<String>> {
        let idle = advice::idle_axes(&self.sweep, &self.results.firsts, &self.evaluators)?;
        let doubt = Vec::from_iter(advice::doubted_budget(&self.sweep, &self.evaluators)?);
        Ok([idle, advice::defects(&self.sweep, &self.evaluators)?, doubt].concat())
    }

    /// Walks to the end. Returns the runs and [`Scan::idle_axes`].
    pub fn finish(mut self, watch: &mut Watch) -> Result<(Runs, Vec<String>)> {
        while self.next < self.sweep.size() {
            if self.results.firsts.len() > MOST_HELD_RUNS {
                return Err(too_many_runs(MOST_HELD_RUNS));
            }
            self.walk_to(self.next + 16 * MOST_STEP_POINTS, watch)?;
        }
        let (dropped, warnings) = (self.dropped()?, self.idle_axes()?);
        let Results { firsts: mut runs, skip, .. } = self.results;
        let skipped = runs.extract_if(.., |run| skip.contains(&run.id)).collect();
        if runs.len() < MANY_RUNS {
            runs.shrink_to_fit();
        }
        Ok((Runs::from_parts(self.sweep, runs, skipped, dropped), warnings))
    }

    fn walk_to(&mut self, end: u64, watch: &mut Watch) -> Result<()> {
        let Self { sweep, evaluators, results, next, threads, .. } = self;
        let queue =
            Queue { next: AtomicU64::new(*next), end: end.min(sweep.size()), page: sweep.page_points() };
        let count = match (queue.end - *next).div_ceil(queue.page) {
            ..=1 => 1,
            pages => {
                let cores = || thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
                threads.get_or_insert_with(cores).get().min(pages as usize)
            }
        };
        evaluators.resize_with(evaluators.len().max(count), || Evaluator::new(sweep));
        let (own, others) = evaluators[..count].split_at_mut(1);
        thread::scope(|scope| {
            let (sender, receiver) = sync_channel(4 * count);
            for evaluator in others {
                let (sender, queue) = (sender.clone(), &queue);
                // If the system has no thread to spare, the others do its share.
                let _ =
                    thread::Builder::new().name("trainconf-sweep".into()).spawn_scoped(scope, move || {
                        while let Some(points) = queue.take() {
                            let page =
                                (points.start, Page::evaluate(evaluator, points, &mut || queue.poll()));
                            if sender.send(page).is_err() {
                                break;
                            }
                        }
                    });
            }
            drop(sender);
            let outcome = Collector { sweep, results, next, watch }.work(&mut own[0], &queue, receiver);
            queue.close();
            outcome
        })
    }
}

/// The pages that no thread has taken.
struct Queue {
    next: AtomicU64,
    end: u64,
    page: u64,
}

impl Queue {
    /// Past any index, and far enough from overflow for every thread to add a page.
    const CLOSED: u64 = 3 << 62;

    fn take(&self) -> Option<Range<u64>> {
        let start = self.next.fetch_add(self.page, Relaxed);
        (start < self.end).then(|| start..self.end.min(start + self.page))
    }

    fn close(&self) {
        self.next.store(Self::CLOSED, Relaxed);
    }

    fn poll(&self) -> Result<()> {
        if self.next.load(Relaxed) >= Self::CLOSED {
            Err(Error::config("", "the sweep was stopped"))
        } else {
            Ok(())
        }
    }
}

/// The calling thread, which adds finished pages to the results and reports progress. While none is
/// ready, it evaluates a page itself.
struct Collector<'a, 'w> {
    sweep: &'a Sweep,
    results: &'a mut Results,
    next: &'a mut u64,
    watch: &'a mut Watch<'w>,
}

impl Collector<'_, '_> {
    fn work(
        &mut self,
        evaluator: &mut Evaluator,
        queue: &Queue,
        pages: Receiver<(u64, Result<Page>)>,
    ) -> Result<()> {
        let (mut waiting, total) = (BTreeMap::<u64, Result<Page>>::new(), self.sweep.size());
        let mut has_pages = true;
        while *self.next < queue.end {
            self.watch.tick(*self.next, total)?;
            if let Some(page) = waiting.remove(self.next) {
                let page = page?;
                let end = page.end;
                self.results.add_page(page, self.sweep)?;
                *self.next = end;
            } else if let Ok((start, page)) = pages.try_recv() {
                waiting.insert(start, page);
            } else if let Some(points) = has_pages.then(|| queue.take()).flatten() {
                // An error is held until its page is due, so that the earliest point's is the one reported.
                // An interruption stops the work at once.
                let mut interrupted = false;
                let mut poll = || self.watch.tick(*self.next, total).inspect_err(|_| interrupted = true);
                match (points.start, Page::evaluate(evaluator, points, &mut poll)) {
                    (_, Err(error)) if interrupted => return Err(error),
                    (start, page) => waiting.insert(start, page),
                };
            } else {
                has_pages = false;
                match pages.recv_timeout(PERIOD) {
                    Ok((start, page)) => drop(waiting.insert(start, page)),
                    Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {}
                    Err(_) => return Err(Error::config("", "a thread of the sweep has failed")),
                }
            }
        }
        Ok(())
    }
}
