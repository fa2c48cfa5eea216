//! hb2st: the bulge chase (Lang, SIAM J. Sci. Comput. 14, 1993), as a pipeline through threads and ranks.
//!
//! Each thread has a stretch of this rank's tiles in every group, so its columns stay in its cache. The calling thread
//! has one too, and between tiles it passes columns and reflectors to the neighbouring ranks. The schedule keeps tiles
//! and messages that are under way in different columns: that is the reason for every `unsafe` block here.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Instant;

use super::super::band::Blocks;
use super::super::tridiagonal::Tridiagonal;
use super::link::{Link, Side};
use super::{Reflectors, Schedule};
use crate::context::{Arena, Context};
use crate::host::bulge::{Chaser, padding, stored_rows};
use crate::layout::{Block, Span, share};
use crate::meter::{count_waiting, count_work};
use crate::scalar::Scalar;
use crate::trace::Activity;

pub(in crate::algorithms::eig) struct Chase<T> {
    pub(super) schedule: Schedule,
    /// The whole band, of which a rank keeps a moving window current.
    pub(super) band: Block<T>,
    /// Each sweep's next reflector.
    pub(super) carried: Block<T>,
}

impl<T: Scalar> Chase<T> {
    pub fn take(arena: &mut Arena<'_>, schedule: Schedule) -> Self {
        let Schedule { n, b, .. } = schedule;
        Self { schedule, band: arena.host(stored_rows::<T>(b), n + b), carried: arena.host(b, n) }
    }

    /// Gives every rank the tridiagonal matrix, and keeps this rank's reflectors in `kept`.
    pub fn run(&self, ctx: &Context, blocks: Blocks<T>, kept: Option<&Reflectors<T>>) -> Tridiagonal {
        let (all, n) = (ctx.comm(Span::All), self.schedule.n);
        // SAFETY: no other thread has started.
        unsafe {
            self.band.elements().fill(T::zero());
            blocks.for_each_column(ctx, |j, column| {
                self.band.col_mut(j)[padding::<T>()..][..column.len()].copy_from_slice(column)
            });
        }

        let pipeline = Pipeline::new(self, all.rank(), ctx.threads(), kept);
        ctx.team().beside(
            ctx.threads() - 1,
            |worker| pipeline.work(worker + 1, || ()),
            || {
                let mut links = [Side::Left, Side::Right].map(|side| Link::new(&pipeline, all, side));
                let mut pump = || links.iter_mut().map(Link::advance).filter(|&open| open).count();
                let mut attend = || {
                    pump();
                    pipeline.count_steps();
                };
                pipeline.work(0, &mut attend);
                while !pipeline.is_finished() {
                    attend();
                    std::thread::yield_now();
                }
                wait_for_ranks(|| pump() == 0);
            },
        );
        pipeline.count_steps();

        // Every sweep starts on the first rank.
        // SAFETY: the other threads have finished.
        let entry = |below: usize, j: usize| unsafe { self.band.col(j) }[padding::<T>() + below].parts().0;
        Tridiagonal::of_first_rank(ctx, (0..n).map(|j| entry(0, j)).chain((1..n).map(|j| entry(1, j - 1))).collect())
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

/// On a cache line of its own, since neighbouring counters belong to different threads.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Counter(pub AtomicUsize);

/// What the threads of a rank share.
pub(super) struct Pipeline<'a, T> {
    pub chase: &'a Chase<T>,
    pub rank: usize,
    threads: usize,
    kept: Option<&'a Reflectors<T>>,
    /// The steps that the threads have taken, and the calling thread has yet to count.
    uncounted: Counter,
    /// For each group in which this rank has tiles: the tile after the last one finished, or 0.
    progress: Vec<Counter>,
    /// For each side: the groups for which its message has arrived.
    pub arrived: [Counter; 2],
}

impl<'a, T: Scalar> Pipeline<'a, T> {
    fn new(chase: &'a Chase<T>, rank: usize, threads: usize, kept: Option<&'a Reflectors<T>>) -> Self {
        let progress = (0..chase.schedule.groups_of(rank)).map(|_| Counter::default()).collect();
        Self { chase, rank, threads, kept, uncounted: Counter::default(), progress, arrived: Default::default() }
    }

    pub fn tiles(&self, group: usize) -> Range<usize> {
        self.chase.schedule.tiles_of(group, self.rank)
    }

    pub fn has_reached(&self, group: usize, tile: usize) -> bool {
        self.progress[group].0.load(Acquire) >= tile
    }

    fn is_finished(&self) -> bool {
        self.progress.len().checked_sub(1).is_none_or(|last| self.has_reached(last, self.tiles(last).end))
    }

    fn count_steps(&self) {
        // Looking first spares the workers' caches while this thread only waits.
        if self.uncounted.0.load(Relaxed) > 0 {
            count_work::<T>((6 * self.uncounted.0.swap(0, Relaxed) * self.chase.schedule.b.pow(2)) as f64);
        }
    }

    /// Takes all groups through a thread's stretch. It calls `attend` whenever that could help.
    fn work(&self, thread: usize, mut attend: impl FnMut()) {
        let mut chaser = Chaser::new(self.chase.band, self.chase.schedule.b);
        for group in 0..self.progress.len() {
            let (tiles, before) =
                (self.tiles(group), group.checked_sub(1).map(|before| (before, self.tiles(before).end)));
            let has_arrived = |side: Side| self.arrived[side as usize].0.load(Acquire) > group;
            let (own, mut steps) = (share(tiles.len(), thread, self.threads), 0);
            for tile in tiles.start + own.start..tiles.start + own.end {
                while !((tile == tiles.start || self.has_reached(group, tile))
                    && before.is_none_or(|(before, end)| self.has_reached(before, end.min(tile + 2))))
                {
                    attend();
                    std::thread::yield_now();
                }
                let has_columns = || {
                    (tile > tiles.start || has_arrived(Side::Left))
                        && (tile + 1 < tiles.end || has_arrived(Side::Right))
                };
                if !has_columns() {
                    wait_for_ranks(|| {
                        attend();
                        has_columns()
                    });
                }
                steps += self.compute(&mut chaser, group, tiles.start, tile);
                self.progress[group].0.store(tile + 1, Release);
                attend();
            }
            self.uncounted.0.fetch_add(steps, Relaxed);
        }
    }

    /// Returns the number of steps.
    fn compute(&self, chaser: &mut Chaser<T>, group: usize, first_tile: usize, tile: usize) -> usize {
        let (schedule, _activity) = (&self.chase.schedule, Activity::begin("bulge chase"));
        let mut steps = 0;
        for sweep in schedule.sweeps_of(group) {
            let first_step = schedule.steps_in(sweep, first_tile..tile).start;
            for step in schedule.steps_in(sweep, tile..tile + 1) {
                // SAFETY: see the module's note.
                unsafe {
                    let reflector = self.chase.carried.col_mut(sweep);
                    if step == 0 {
                        chaser.begin(sweep, reflector);
                    }
                    if let Some(kept) = self.kept {
                        kept.of(sweep..sweep + 1).col_mut(step - first_step).copy_from_slice(reflector);
                    }
                    chaser.step(sweep + 1 + step * schedule.b, reflector);
                }
                steps += 1;
            }
        }
        steps
    }
}
