//! The calling thread and its workers, which draw chunks of work from two lists.
//!
//! The *urgent* job is the one that the caller is waiting for. The *backlog* is the bulk work of a
//! lookahead step: its jobs run in order, whenever a thread has nothing more urgent to do.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Cores;
use crate::error::{ErrorKind, Result, error};
use crate::fenv::Environment;
use crate::settings::say;
use crate::trace::{Activity, Label};

/// `work`, shown in the timeline of whichever thread does it.
fn traced(work: impl Fn(usize)) -> impl Fn(usize) {
    let name = Label::current();
    move |chunk| {
        let _activity = Activity::begin(name);
        work(chunk);
    }
}

/// Chunks of work, numbered from 0.
struct Job {
    work: Box<dyn Fn(usize) + Send + Sync>,
    chunks: usize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
}

impl Job {
    fn new(chunks: usize, work: Box<dyn Fn(usize) + Send + Sync>) -> Arc<Self> {
        Arc::new(Self { work, chunks, claimed: AtomicUsize::new(0), finished: AtomicUsize::new(0) })
    }

    /// Runs a chunk, if one is unclaimed.
    fn step(&self) -> bool {
        let chunk = self.claimed.fetch_add(1, Relaxed);
        if chunk < self.chunks {
            (self.work)(chunk);
            self.finished.fetch_add(1, AcqRel);
        }
        chunk < self.chunks
    }

    fn is_finished(&self) -> bool {
        self.finished.load(Acquire) == self.chunks
    }
}

#[derive(Default)]
struct Lists {
    urgent: Option<Arc<Job>>,
    backlog: VecDeque<Arc<Job>>,
}

#[derive(Default)]
struct Board(Mutex<Lists>);

impl Board {
    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn oldest_unfinished(&self) -> Option<Arc<Job>> {
        let mut lists = self.lists();
        while lists.backlog.front().is_some_and(|job| job.is_finished()) {
            lists.backlog.pop_front();
        }
        lists.backlog.front().cloned()
    }

    /// Works until both lists are done.
    fn drain(&self) {
        loop {
            let urgent = self.lists().urgent.clone();
            if urgent.is_some_and(|job| job.step()) {
                continue;
            }
            match self.oldest_unfinished() {
                Some(job) if !job.step() => std::thread::yield_now(),
                Some(_) => {}
                None => return,
            }
        }
    }
}

/// `threads - 1` workers in a private pool, and the caller.
pub(crate) struct Team {
    threads: usize,
    pool: Option<ThreadPool>,
    board: Arc<Board>,
    deferring: Cell<bool>,
    are_workers_prepared: Cell<bool>,
}

impl Team {
    /// Starts a team of `threads` on `cores`. `rank` names this rank, should a worker panic.
    pub(super) fn start(threads: usize, cores: Cores, rank: String) -> Result<Self> {
        let workers = ThreadPoolBuilder::new()
            .num_threads(threads - 1)
            .thread_name(|index| format!("slate-{index}"))
            .start_handler(move |_| cores.admit_thread())
            .panic_handler(move |_| {
                // A worker may not call MPI. The launcher ends the job when this process dies.
                say(&format!("fatal: {rank}: a worker thread panicked"));
                std::process::abort()
            });
        let pool = (threads > 1).then(|| workers.build()).transpose().map_err(|cause| {
            error(ErrorKind::Unavailable, format!("cannot start {threads} threads ({cause}); lower SLATE_NUM_THREADS"))
        })?;
        Ok(Self { threads, pool, ..Self::alone() })
    }

    /// The caller, with no workers.
    pub fn alone() -> Self {
        Self {
            threads: 1,
            pool: None,
            board: Arc::default(),
            deferring: Cell::new(false),
            are_workers_prepared: Cell::new(false),
        }
    }

    /// Whether `prepare` succeeds on every thread. Once it has, the workers do not run it again.
    pub fn prepare(&self, prepare: fn() -> bool) -> bool {
        if !self.are_workers_prepared.get() {
            let outcomes = self.pool.as_ref().map(|pool| pool.broadcast(|_| prepare()));
            self.are_workers_prepared.set(!outcomes.unwrap_or_default().contains(&false));
        }
        self.are_workers_prepared.get() && prepare()
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Whether [`Team::submit`] now adds to the backlog.
    pub fn is_deferring(&self) -> bool {
        self.deferring.get()
    }

    /// The workers compute as the caller now does: with its rounding, and its traps masked.
    fn summon(&self, workers: usize) {
        let Some(pool) = &self.pool else { return };
        let environment = Environment::current();
        for _ in 0..workers.min(self.threads - 1) {
            let board = self.board.clone();
            pool.spawn(move || {
                environment.install();
                board.drain();
            });
        }
    }

    /// Runs `lead` on the calling thread while the workers start on the chunks, and then joins them. Up to
    /// `threads - 1` chunks have a worker each, so those may wait for each other and for `lead`.
    pub fn beside(&self, chunks: usize, work: impl Fn(usize) + Sync, lead: impl FnOnce()) {
        let work: &(dyn Fn(usize) + Sync) = &work;
        // SAFETY: only claimed chunks use the reference, and all finish before this function returns.
        // It cannot unwind before then either, since the guard below aborts.
        let work: &'static (dyn Fn(usize) + Sync) = unsafe { std::mem::transmute(work) };
        let job = Job::new(chunks, Box::new(work));
        let guard = AbortOnUnwind;
        self.board.lists().urgent = Some(job.clone());
        self.summon(chunks);
        lead();
        while job.step() {}
        while !job.is_finished() {
            std::thread::yield_now();
        }
        self.board.lists().urgent = None;
        std::mem::forget(guard);
    }

    /// Runs the chunks on all threads, and returns when they are done.
    pub fn for_each(&self, chunks: usize, work: impl Fn(usize) + Sync) {
        let work = traced(work);
        let is_alone = self.threads == 1 || chunks <= 1 || self.board.lists().urgent.is_some();
        if is_alone { (0..chunks).for_each(work) } else { self.beside(chunks, work, || ()) }
    }

    /// Shows `visit` each item and its index, on all threads, `grain` at a time.
    pub fn visit<T: Send>(&self, items: &mut [T], grain: usize, visit: impl Fn(usize, &mut T) + Sync) {
        let parts: Vec<Mutex<&mut [T]>> = items.chunks_mut(grain).map(Mutex::new).collect();
        self.for_each(parts.len(), |part| {
            let mut slots = parts[part].lock().unwrap_or_else(PoisonError::into_inner);
            (part * grain..).zip(slots.iter_mut()).for_each(|(i, slot)| visit(i, slot));
        });
    }

    /// Copies the first of each pair to the second, on all threads.
    pub fn copy<'a, T: Copy + Send + Sync + 'a>(&self, pairs: impl Iterator<Item = (&'a [T], &'a mut [T])>) {
        const CHUNK_BYTES: usize = 1 << 18;
        let most = CHUNK_BYTES / size_of::<T>();
        let mut pieces: Vec<_> = pairs.flat_map(|(from, to)| from.chunks(most).zip(to.chunks_mut(most))).collect();
        let chunks = pieces.iter().map(|(from, _)| from.len()).sum::<usize>().div_ceil(most);
        let grain = pieces.len().div_ceil(chunks.max(1)).max(1);
        self.visit(&mut pieces, grain, |_, (from, to)| to.copy_from_slice(from));
    }

    /// Runs the chunks after all submitted earlier: now, or later if this is the bulk of an overlap.
    pub fn submit(&self, chunks: usize, work: impl Fn(usize) + Send + Sync + 'static) {
        if self.is_deferring() {
            self.board.lists().backlog.push_back(Job::new(chunks, Box::new(traced(work))));
        } else {
            self.for_each(chunks, work);
        }
    }

    /// Lookahead: what `bulk` submits runs in the background of `critical`. Returns when both are done.
    pub fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        let guard = AbortOnUnwind;
        self.deferring.set(true);
        bulk();
        self.deferring.set(false);
        self.summon(self.threads);
        critical();
        self.board.drain();
        std::mem::forget(guard);
    }

    /// Runs one chunk of the backlog, if one is ready. The caller does this while it waits for messages.
    pub fn help(&self) -> bool {
        self.board.oldest_unfinished().is_some_and(|job| job.step())
    }
}

/// Ends the process where unwinding would free what workers still use.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        crate::comm::abort("a panic while other threads were at work");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backlog_jobs_run_in_order_and_finish_with_the_overlap() {
        for threads in 1..=4 {
            let team = Team::start(threads, Cores::of_rank(), String::new()).unwrap();
            let log = Arc::new(Mutex::new(Vec::new()));
            let mut squares = [0; 50];
            let mut bulk = || {
                for job in 0..5 {
                    let log = log.clone();
                    team.submit(7, move |_| log.lock().unwrap().push(job));
                }
            };
            team.overlap(&mut bulk, &mut || team.visit(&mut squares, 3, |i, square| *square = i * i));
            assert_eq!(*log.lock().unwrap(), (0..35).map(|chunk| chunk / 7).collect::<Vec<_>>());
            assert_eq!(squares, std::array::from_fn(|i| i * i));
        }
    }
}
