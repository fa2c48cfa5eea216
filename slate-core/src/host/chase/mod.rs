//! The bulge chase (Lang, SIAM J. Sci. Comput. 14, 1993), as a pipeline through the threads of all ranks.
//!
//! The calling thread has a stretch of tiles like the others, and between its tiles it passes columns and reflectors to the
//! neighbouring ranks.

mod alone;
mod bulge;
mod link;
mod order;

pub(super) use alone::run_alone;
pub(crate) use bulge::stored_rows;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::HostMatrix;
use crate::comm::Comm;
use crate::layout::{Block, Schedule};
use crate::meter::{count_waiting, count_work};
use crate::scalar::Scalar;
use crate::tasks::Team;
use crate::trace::Activity;
use bulge::{Chaser, padding};
use link::Link;
use order::{Counter, Neighbour, Order};

/// The reflectors that this rank makes: one a column, sweep after sweep.
pub(crate) struct SweepReflectors<T> {
    pub all: Block<T>,
    /// Where each sweep starts, and where the last ends.
    pub starts: Vec<usize>,
}

impl<T> SweepReflectors<T> {
    pub fn columns_of(&self, sweep: usize) -> Range<usize> {
        self.starts[sweep]..self.starts[sweep + 1]
    }
}

/// A column of the band, from its diagonal element down.
pub(crate) fn band_column<'a, T>(band: &'a mut HostMatrix<'_, T>, j: usize) -> &'a mut [T] {
    &mut band.col_mut(j)[padding::<T>()..]
}

/// What a chase works in, on the host.
pub(crate) struct BulgeChase<'a, T> {
    pub schedule: Schedule,
    /// The whole band, in [`stored_rows`] and n + b columns, and zero elsewhere. A rank keeps a moving window current, and the
    /// first ends with the tridiagonal matrix.
    pub band: Block<T>,
    /// Room for each sweep's next reflector.
    pub carried: Block<T>,
    pub kept: Option<&'a SweepReflectors<T>>,
}

/// What the threads of a rank share.
struct Pipeline<'a, T> {
    chase: BulgeChase<'a, T>,
    order: Order,
    /// The steps that the threads have taken, and the calling thread has yet to count.
    uncounted: Counter,
}

impl<T: Scalar> BulgeChase<'_, T> {
    /// Collective.
    ///
    /// # Safety
    /// The blocks are disjoint host memory, which nothing else uses.
    pub unsafe fn run(self, team: &Team, all: &Comm) {
        let Self { band, carried, .. } = self;
        let order = Order::new(self.schedule, all.rank(), team.threads());
        let pipeline = Pipeline { chase: self, order, uncounted: Counter::default() };
        let lead = || {
            // SAFETY: passed on to the caller.
            let link = |neighbour: Neighbour| unsafe { Link::new(&pipeline.order, all, band, carried, neighbour) };
            let mut links = [Neighbour::Left, Neighbour::Right].map(link);
            let mut open_links = || links.iter_mut().map(Link::advance).filter(|&is_open| is_open).count();
            let mut attend = || {
                open_links();
                pipeline.count_steps();
            };
            pipeline.work(0, &mut attend);
            while !pipeline.order.is_finished() {
                attend();
                std::thread::yield_now();
            }
            wait_for_ranks(|| open_links() == 0);
        };
        team.beside(team.threads() - 1, |worker| pipeline.work(worker + 1, || ()), lead);
        pipeline.count_steps();
    }
}

/// Polls until messages have made `is_ready` true.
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
        // Looking first spares the workers' caches while this thread only waits.
        if self.uncounted.0.load(Relaxed) > 0 {
            count_work::<T>((6 * self.uncounted.0.swap(0, Relaxed) * self.chase.schedule.b.pow(2)) as f64);
        }
    }

    /// Takes all groups through a thread's stretch. It calls `attend` whenever that could help.
    fn work(&self, thread: usize, mut attend: impl FnMut()) {
        let order = &self.order;
        let mut chaser = Chaser::new(self.chase.band, self.chase.schedule.b);
        for group in order.groups() {
            let mut steps = 0;
            for tile in order.stretch(group, thread) {
                while !order.is_next(group, tile) {
                    attend();
                    std::thread::yield_now();
                }
                if !order.has_columns(group, tile) {
                    wait_for_ranks(|| {
                        attend();
                        order.has_columns(group, tile)
                    });
                }
                steps += self.compute(&mut chaser, group, tile);
                order.finish(group, tile);
                attend();
            }
            self.uncounted.0.fetch_add(steps, Relaxed);
        }
    }

    /// Returns the number of steps.
    fn compute(&self, chaser: &mut Chaser<T>, group: usize, tile: usize) -> usize {
        let _activity = Activity::begin("bulge chase");
        let BulgeChase { schedule, carried, kept, .. } = &self.chase;
        let first_tile = self.order.tiles(group).start;
        let mut steps = 0;
        for sweep in schedule.sweeps_of(group) {
            let first_step = schedule.steps_in(sweep, first_tile..tile).start;
            for step in schedule.steps_in(sweep, tile..tile + 1) {
                // SAFETY: the order keeps tiles and messages that are under way in different columns, and different sweeps.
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
