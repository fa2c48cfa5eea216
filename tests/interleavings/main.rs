//! Tests the code through which threads share work, under loom. Loom tries every interleaving with up to two
//! preemptions, and every value that the memory orderings allow a thread to see. The data is in loom's cells, which
//! fail the test on a data race.

#[path = "../../slate-core/src/tasks/board.rs"]
#[expect(dead_code, reason = "the team uses the rest")]
mod board;
#[path = "../../slate-core/src/host/chase/order.rs"]
mod order;

mod sync {
    pub use loom::sync::atomic::AtomicUsize;
    pub use loom::sync::{Arc, Mutex, MutexGuard};
    pub use loom::thread::yield_now;
}

use std::ops::Range;
use std::sync::Arc;

use board::Board;
use loom::cell::UnsafeCell;
use loom::thread::{spawn, yield_now};
use order::{Neighbour, Order};
use slate_core::layout::{self, Schedule};

fn explore(test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.max_branches = 100_000;
    model.check(test);
}

/// Shared counters whose only synchronization is the code under test.
struct Cells(Vec<UnsafeCell<usize>>);

// SAFETY: loom fails the test before two threads race on a cell.
unsafe impl Sync for Cells {}

impl Cells {
    fn new(len: usize) -> Arc<Self> {
        Arc::new(Self((0..len).map(|_| UnsafeCell::new(0)).collect()))
    }

    /// Adds 1 to each counter in `cells`, and returns their previous values.
    fn bump(&self, cells: Range<usize>) -> Vec<usize> {
        // SAFETY: the pointer is valid within `with_mut`, and loom fails the test before two threads race on a cell.
        self.0[cells].iter().map(|cell| cell.with_mut(|count| unsafe { count.replace(*count + 1) })).collect()
    }
}

#[test]
fn each_urgent_chunk_runs_once_and_is_seen_by_the_caller() {
    explore(|| {
        let board = Arc::new(Board::default());
        let cells = Cells::new(2);
        let mut workers = Vec::new();
        for round in 0..2 {
            let own = cells.clone();
            let work = move |chunk: usize| assert_eq!(own.bump(chunk..chunk + 1), [2 * round]);
            let summoned = board.clone();
            board.run_urgent(2, Box::new(work), || workers.push(spawn(move || summoned.drain())));
            assert_eq!(cells.bump(0..2), [2 * round + 1; 2]);
        }
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

#[test]
fn backlog_jobs_run_in_order_beside_an_urgent_one() {
    explore(|| {
        let board = Arc::new(Board::default());
        let cells = Cells::new(3);
        for job in 0..2 {
            // In the second job the chunks swap cells, so each touches the cell that the first job's other chunk wrote.
            let own = cells.clone();
            board.defer(2, Box::new(move |chunk| assert_eq!(own.bump(chunk ^ job..(chunk ^ job) + 1), [job])));
        }
        let summoned = board.clone();
        let worker = spawn(move || summoned.drain());
        let own = cells.clone();
        board.run_urgent(1, Box::new(move |_| drop(own.bump(2..3))), || ());
        board.help();
        board.drain();
        assert_eq!(cells.bump(0..3), [2, 2, 1]);
        worker.join().unwrap();
    });
}

/// Runs one thread's part of the bulge chase. Each step only counts a visit to its columns, instead of computing.
fn chase(order: &Order, thread: usize, columns: &Cells) {
    let schedule = order.schedule;
    for group in order.groups() {
        for tile in order.stretch(group, thread) {
            while !(order.is_next(group, tile) && order.has_columns(group, tile)) {
                yield_now();
            }
            for sweep in schedule.sweeps_of(group) {
                for first in schedule.steps_in(sweep, tile..tile + 1).map(|step| sweep + 1 + step * schedule.b) {
                    let visits = columns.bump(first..schedule.n.min(first + schedule.b));
                    assert!(visits.iter().all(|&earlier| earlier == sweep), "a sweep has overtaken another");
                }
            }
            order.finish(group, tile);
        }
    }
}

#[test]
fn no_two_threads_of_the_chase_are_in_one_column() {
    for (n, sweeps_in_group) in [(7, 1), (9, 2)] {
        explore(move || {
            let order = Arc::new(Order::new(Schedule::with_group(n, 2, 1, sweeps_in_group), 0, 2));
            let columns = Cells::new(n);
            order.note_arrival(Neighbour::Left, usize::MAX);
            let worker = spawn({
                let order = order.clone();
                let columns = columns.clone();
                move || chase(&order, 1, &columns)
            });
            // The last column is written as if it arrived from another rank, while the worker may be waiting for it.
            columns.0[n - 1].with_mut(|_| ());
            order.note_arrival(Neighbour::Right, usize::MAX);
            chase(&order, 0, &columns);
            while !order.is_finished() {
                yield_now();
            }
            assert!(order.groups().all(|group| order.can_send(Neighbour::Right, group)));
            assert_eq!(columns.bump(0..n), Vec::from_iter(0..n));
            worker.join().unwrap();
        });
    }
}
