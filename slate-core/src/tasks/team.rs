//! The calling thread and its workers, which share out chunks of work through a board.

use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Cores;
use super::board::{Board, Work};
use crate::error::{ErrorKind, Result, error};
use crate::fenv::Environment;
use crate::process::Process;
use crate::settings::say;
use crate::trace::{Activity, Label};
use crate::tuning::threads::COPY_CHUNK_BYTES;

/// Wraps `work` so that it appears in the trace of whichever thread runs it.
fn traced(work: impl Fn(usize)) -> impl Fn(usize) {
    let name = Label::current();
    move |chunk| {
        let _activity = Activity::begin(name);
        work(chunk);
    }
}

/// Wraps `work` so that it runs in the caller's floating-point environment: with its rounding mode, and its traps
/// masked. The environment travels with the job, since a worker that was woken for an earlier job may pick this one up.
fn in_callers_fenv(work: impl Fn(usize)) -> impl Fn(usize) {
    let environment = Environment::current();
    move |chunk| {
        environment.install();
        work(chunk);
    }
}

/// The calling thread, and `threads - 1` workers in a private pool.
pub(crate) struct Team {
    threads: usize,
    pool: Option<ThreadPool>,
    board: Arc<Board>,
    deferring: Cell<bool>,
    are_workers_prepared: Cell<bool>,
    /// The process that has the workers.
    pub(super) process: Process,
}

impl Team {
    /// Starts a team of `threads` threads on `cores`. `rank` names this rank in the message if a worker panics.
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

    /// Returns a team of the calling thread alone, with no workers.
    pub fn alone() -> Self {
        Self {
            threads: 1,
            pool: None,
            board: Arc::default(),
            deferring: Cell::new(false),
            are_workers_prepared: Cell::new(false),
            process: Process::current(),
        }
    }

    /// Runs `prepare` on every thread, and returns whether it succeeded on all. Once it has succeeded on the workers,
    /// later calls run it only on the calling thread.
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

    /// Whether [`Team::submit`] currently adds work to the backlog, instead of running it at once.
    pub fn is_deferring(&self) -> bool {
        self.deferring.get()
    }

    /// Wakes up to `workers` workers, which take chunks from the board until none are left.
    fn wake_workers(&self, workers: usize) {
        let Some(pool) = &self.pool else { return };
        for _ in 0..workers.min(self.threads - 1) {
            let board = self.board.clone();
            pool.spawn(move || board.drain());
        }
    }

    /// Runs `lead` on the calling thread while the workers start on the chunks. The calling thread then works on the
    /// chunks too. If there are at most `threads - 1` chunks, each has its own worker, so they may wait for each other
    /// and for `lead`.
    pub fn run_with_lead(&self, chunks: usize, work: &(dyn Fn(usize) + Sync), lead: impl FnOnce()) {
        let work: &(dyn Fn(usize) + Sync) = &in_callers_fenv(work);
        // SAFETY: only claimed chunks use the reference, and all finish before this function returns.
        // It cannot unwind before then either, since the guard below aborts.
        let work: &'static (dyn Fn(usize) + Sync) = unsafe { std::mem::transmute(work) };
        let guard = AbortOnUnwind;
        self.board.run_urgent(chunks, Box::new(work), || {
            self.wake_workers(chunks);
            lead();
        });
        std::mem::forget(guard);
    }

    /// Runs the chunks on all threads, and returns when they are done.
    pub fn for_each(&self, chunks: usize, work: &(dyn Fn(usize) + Sync)) {
        let work = traced(work);
        let is_alone = self.threads == 1 || chunks <= 1 || self.board.has_urgent_job();
        if is_alone { (0..chunks).for_each(work) } else { self.run_with_lead(chunks, &work, || ()) }
    }

    /// Calls `visit` with the index of each item and the item, in parallel, in chunks of `grain` items.
    pub fn visit<T: Send>(&self, items: &mut [T], grain: usize, visit: impl Fn(usize, &mut T) + Sync) {
        let parts: Vec<Mutex<&mut [T]>> = items.chunks_mut(grain).map(Mutex::new).collect();
        self.for_each(parts.len(), &|part| {
            let mut slots = parts[part].lock().unwrap_or_else(PoisonError::into_inner);
            (part * grain..).zip(slots.iter_mut()).for_each(|(i, slot)| visit(i, slot));
        });
    }

    /// Copies the first of each pair to the second, on all threads.
    pub fn copy<'a, T: Pod>(&self, pairs: impl Iterator<Item = (&'a [T], &'a mut [T])>) {
        self.copy_bytes(pairs.map(|(from, to)| (cast_slice(from), cast_slice_mut(to))).collect());
    }

    fn copy_bytes(&self, pairs: Vec<(&[u8], &mut [u8])>) {
        let most = COPY_CHUNK_BYTES;
        let mut pieces: Vec<_> =
            pairs.into_iter().flat_map(|(from, to)| from.chunks(most).zip(to.chunks_mut(most))).collect();
        let chunks = pieces.iter().map(|(from, _)| from.len()).sum::<usize>().div_ceil(most);
        let grain = pieces.len().div_ceil(chunks.max(1)).max(1);
        self.visit(&mut pieces, grain, |_, (from, to)| to.copy_from_slice(from));
    }

    /// Runs the chunks after all work that was submitted earlier. In the bulk of an overlap they are queued, and
    /// otherwise they run before this returns.
    pub fn submit(&self, chunks: usize, work: impl Fn(usize) + Send + Sync + 'static) {
        if self.is_deferring() { self.defer(chunks, Box::new(work)) } else { self.for_each(chunks, &work) }
    }

    fn defer(&self, chunks: usize, work: Work) {
        self.board.defer(chunks, Box::new(in_callers_fenv(traced(work))));
    }

    /// Implements lookahead: the work that `bulk` submits runs in the background while `critical` runs. Returns when
    /// both are done.
    pub fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        let guard = AbortOnUnwind;
        self.deferring.set(true);
        bulk();
        self.deferring.set(false);
        self.wake_workers(self.threads);
        critical();
        self.board.drain();
        std::mem::forget(guard);
    }

    /// Runs one chunk of the backlog, if one is ready. The caller does this while it waits for messages.
    pub fn help(&self) -> bool {
        self.board.help()
    }
}

/// A guard that aborts on a panic, because unwinding would free memory that the workers still use.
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
