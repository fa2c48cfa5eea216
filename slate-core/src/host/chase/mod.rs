//! The bulge chase (Lang, SIAM J. Sci. Comput. 14, 1993), as a pipeline through the threads of all ranks.
//!
//! The calling thread computes a range of tiles, like the workers. Between its tiles, it also exchanges columns and
//! reflectors with the neighbouring ranks.

mod alone;
mod bulge;
mod link;
mod order;
mod storage;

pub(super) use alone::run_alone;
pub(crate) use storage::BandForm;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::comm::Comm;
use crate::layout::{HostBlock, Schedule};
use crate::meter::{count_waiting, count_work};
use crate::scalar::Scalar;
use crate::tasks::Team;
use crate::trace::Activity;
use bulge::Chaser;
use link::Link;
use order::{Counter, Neighbour, Order};

/// The reflectors that this rank generates. Each takes one column, and they are stored sweep after sweep.
pub(crate) struct SweepReflectors<T> {
    pub all: HostBlock<T>,
    /// The first column of each sweep, followed by the end of the last sweep.
    pub starts: Vec<usize>,
}

impl<T> SweepReflectors<T> {
    pub fn columns_of(&self, sweep: usize) -> Range<usize> {
        self.starts[sweep]..self.starts[sweep + 1]
    }
}

/// The schedule and the host buffers of a bulge chase.
pub(crate) struct BulgeChase<'a, T> {
    pub form: BandForm,
    pub schedule: Schedule,
    /// The whole band, in an array of [`BandForm::stored_rows`] rows and n + b columns that is zero outside the band.
    /// Each rank keeps only a moving window of columns up to date. At the end, rank 0 holds the reduced matrix.
    pub band: HostBlock<T>,
    /// One column for each sweep, which holds the reflector that the sweep applies next.
    pub carried: HostBlock<T>,
    /// Where to store this rank's reflectors, if the back-transformation needs them.
    pub kept: Option<&'a SweepReflectors<T>>,
}

/// The state that the threads of a rank share.
struct Pipeline<'a, T> {
    chase: BulgeChase<'a, T>,
    order: Order,
    /// The number of steps that the threads have completed, and that the calling thread has not yet reported to the
    /// work meter.
    uncounted: Counter,
    /// Whether this rank knows that the call is cancelled. It then skips its steps, but still exchanges all messages.
    is_abandoned: AtomicBool,
}

impl<T: Scalar> BulgeChase<'_, T> {
    /// Reduces the band to one subdiagonal. `ranks` lists the ranks of `all` in the order in which they follow each
    /// other down the band, and starts with rank 0. Collective.
    ///
    /// All ranks or none give a `request` to stop. If one is set, the news travels with the messages, and each rank
    /// that it reaches gives up. Returns whether this rank has given up.
    ///
    /// # Safety
    /// The blocks are disjoint host memory, which nothing else uses.
    pub unsafe fn run(self, team: &Team, all: &Comm, ranks: &[usize], request: Option<&AtomicBool>) -> bool {
        let Self { band, carried, .. } = self;
        let seat = ranks.iter().position(|&rank| rank == all.rank()).expect("every rank is listed");
        let order = Order::new(self.schedule, seat, team.threads());
        let pipeline = Pipeline { chase: self, order, uncounted: Counter::default(), is_abandoned: false.into() };
        let news = request.map(|_| &pipeline.is_abandoned);
        let lead = || {
            // SAFETY: the caller guarantees that the blocks are host memory for this chase alone, and every thread
            // obeys `pipeline.order`.
            let link = |neighbour: Neighbour| unsafe {
                Link::new(&pipeline.order, all, ranks, band, carried, neighbour, news)
            };
            let mut links = [Neighbour::Left, Neighbour::Right].map(link);
            let mut open_links = || links.iter_mut().map(Link::advance).filter(|&is_open| is_open).count();
            let mut make_progress = || {
                if request.is_some_and(|request| request.load(Relaxed)) {
                    pipeline.is_abandoned.store(true, Relaxed);
                }
                open_links();
                pipeline.count_steps();
            };
            pipeline.work(0, &mut make_progress);
            while !pipeline.order.is_finished() {
                make_progress();
                std::thread::yield_now();
            }
            wait_for_ranks(|| open_links() == 0);
        };
        team.run_with_lead(team.threads() - 1, &|worker| pipeline.work(worker + 1, || ()), lead);
        pipeline.count_steps();
        pipeline.is_abandoned.into_inner()
    }
}

/// Polls until `is_ready` returns true, and records the time as spent waiting for other ranks.
fn wait_for_ranks(mut is_ready: impl FnMut() -> bool) {
    if is_ready() {
        return;
    }
    let start = Instant::now();
    while !is_ready() {
        std::thread::yield_now();
    }
    count_waiting(start, start.elapsed());
}

impl<T: Scalar> Pipeline<'_, T> {
    fn count_steps(&self) {
        // Loading before the swap avoids invalidating the workers' cache line while this thread is only polling.
        if self.uncounted.0.load(Relaxed) > 0 {
            let squares = if self.chase.form == BandForm::Hermitian { 6 } else { 8 };
            count_work::<T>((squares * self.uncounted.0.swap(0, Relaxed) * self.chase.schedule.b.pow(2)) as f64);
        }
    }

    /// Computes one thread's tiles in every group. Calls `make_progress` while it waits and after each tile, so that
    /// the calling thread can advance its messages.
    fn work(&self, thread: usize, mut make_progress: impl FnMut()) {
        let order = &self.order;
        let mut chaser = Chaser::new(self.chase.form, self.chase.band, self.chase.schedule.b);
        for group in order.groups() {
            let mut steps = 0;
            for tile in order.stretch(group, thread) {
                while !order.is_next(group, tile) {
                    make_progress();
                    std::thread::yield_now();
                }
                if !order.has_columns(group, tile) {
                    wait_for_ranks(|| {
                        make_progress();
                        order.has_columns(group, tile)
                    });
                }
                if !self.is_abandoned.load(Relaxed) {
                    steps += self.compute(&mut chaser, group, tile);
                }
                order.finish(group, tile);
                make_progress();
            }
            self.uncounted.0.fetch_add(steps, Relaxed);
        }
    }

    /// Runs the steps of one tile, and returns how many there were.
    fn compute(&self, chaser: &mut Chaser<T>, group: usize, tile: usize) -> usize {
        let _activity = Activity::begin("bulge chase");
        let BulgeChase { schedule, carried, kept, .. } = &self.chase;
        let first_tile = self.order.tiles(group).start;
        let mut steps = 0;
        for sweep in schedule.sweeps_of(group) {
            let first_step = schedule.steps_in(sweep, first_tile..tile).start;
            for step in schedule.steps_in(sweep, tile..tile + 1) {
                // SAFETY: `Order` ensures that the running tiles and the messages in flight all use different columns
                // and different sweeps.
                unsafe {
                    let reflector = carried.col_mut(sweep);
                    if step == 0 {
                        chaser.begin(sweep, reflector);
                    }
                    if let Some(kept) = kept {
                        kept.all
                            .col_range(kept.columns_of(sweep))
                            .col_mut(step - first_step)
                            .copy_from_slice(reflector);
                    }
                    chaser.step(sweep + 1 + step * schedule.b, reflector);
                }
                steps += 1;
            }
        }
        steps
    }
}
