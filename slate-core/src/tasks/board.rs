//! The two work queues from which a team's threads take chunks of work.
//!
//! The *urgent* job is the one that the caller is waiting for. The *backlog* is the bulk work of a
//! lookahead step: its jobs run in order, whenever a thread has nothing more urgent to do.

use std::collections::VecDeque;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::sync::{Arc, AtomicUsize, Mutex, MutexGuard, yield_now};

/// The body of a job. Its argument is the index of a chunk, counted from 0.
pub type Work = Box<dyn Fn(usize) + Send + Sync>;

/// A parallel loop, whose chunks the threads claim one at a time.
struct Job {
    work: Work,
    chunks: usize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
}

impl Job {
    fn new(chunks: usize, work: Work) -> Arc<Self> {
        Arc::new(Self { work, chunks, claimed: AtomicUsize::new(0), finished: AtomicUsize::new(0) })
    }

    /// Claims and runs one chunk. Returns false if all chunks were already claimed.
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
pub struct Board(Mutex<Lists>);

impl Board {
    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_urgent_job(&self) -> bool {
        self.lists().urgent.is_some()
    }

    /// Posts an urgent job, runs `lead`, and then works on the job's chunks. Returns when all chunks are done.
    pub fn run_urgent(&self, chunks: usize, work: Work, lead: impl FnOnce()) {
        let job = Job::new(chunks, work);
        self.lists().urgent = Some(job.clone());
        lead();
        while job.step() {}
        while !job.is_finished() {
            yield_now();
        }
        self.lists().urgent = None;
    }

    /// Adds a job to the backlog.
    pub fn defer(&self, chunks: usize, work: Work) {
        self.lists().backlog.push_back(Job::new(chunks, work));
    }

    /// Runs one chunk of the backlog if one is ready, and returns whether it did.
    pub fn help(&self) -> bool {
        self.oldest_unfinished().is_some_and(|job| job.step())
    }

    /// Works until the backlog is done, and no urgent chunk is unclaimed.
    pub fn drain(&self) {
        loop {
            let urgent = self.lists().urgent.clone();
            if urgent.is_some_and(|job| job.step()) {
                continue;
            }
            match self.oldest_unfinished() {
                Some(job) if !job.step() => yield_now(),
                Some(_) => {}
                None => return,
            }
        }
    }

    fn oldest_unfinished(&self) -> Option<Arc<Job>> {
        let mut lists = self.lists();
        while lists.backlog.front().is_some_and(|job| job.is_finished()) {
            lists.backlog.pop_front();
        }
        lists.backlog.front().cloned()
    }
}
