//! Brings the reflectors of one step from the ranks that made them to the slabs that they start in.
//!
//! A maker sends them down its process column to the slab's process row, whose ranks then gather them.

use std::ops::Range;

use super::slabs::SlabWork;
use super::{ChaseReflectors, Slabs};
use crate::context::host_work::SweepReflectors;
use crate::context::{Arena, Context, Staged};
use crate::layout::{Block, HostBlock, Schedule, Span, intersect};
use crate::scalar::Scalar;

pub(super) struct Stream<T> {
    outgoing: HostBlock<T>,
    /// The reflectors as they arrive: maker after maker.
    gathered: HostBlock<T>,
    /// For this step and the next: slab after slab, and in each sweep after sweep.
    pub batches: [Staged<T>; 2],
}

/// The rows of a batch that a slab takes.
fn height(slabs: &Slabs) -> usize {
    slabs.rows.block.next_multiple_of(slabs.schedule.b)
}

impl<T: Scalar> Stream<T> {
    pub fn reserve(arena: &mut Arena<'_>, slabs: &Slabs) -> Self {
        let rows = height(slabs);
        let sweeps = slabs.batch * slabs.of(slabs.rows.me).count();
        let outgoing = if slabs.rows.procs > 1 { slabs.batch * slabs.rows.blocks() } else { 0 };
        Self {
            outgoing: arena.host(rows, outgoing),
            gathered: arena.host(rows, sweeps),
            batches: [(); 2].map(|()| arena.staged(rows, sweeps)),
        }
    }

    /// The part of a fetched batch that is for one of this rank's slabs.
    pub fn part(slabs: &Slabs, batch: Block<T>, slab: usize) -> Block<T> {
        let first = first_column(slabs, slab);
        batch.col_range(first..first + slabs.batch)
    }

    /// The batch for step `t`, on the device side of `room`. Collective.
    pub fn fetch(
        &self,
        ctx: &Context,
        slabs: &Slabs,
        kept: &ChaseReflectors<T>,
        t: usize,
        room: Staged<T>,
    ) -> Block<T> {
        if let Some(resident) = kept.resident {
            let work = slabs.work(t, 0, slabs.extent(0)).expect("the only slab has work at each step");
            return kept.arrange(ctx, resident, work.sweeps, room.device);
        }
        let own = &kept.on_host;
        let mut arriving =
            Vec::from_iter(pieces(slabs, t, slabs.rows.me, |sweep, steps| slabs.schedule.makers(sweep, steps)));
        arriving.sort_by_key(|piece| piece.maker);
        let mut lens = vec![0; ctx.grid().size()];
        arriving.iter().for_each(|piece| lens[piece.maker] += piece.steps.len() * slabs.schedule.b);
        ctx.borrow(self.gathered.carve(0, lens.iter().sum(), 1), |gathered| {
            let gathered = gathered.into_slice();
            ctx.borrow(own.all, |all| self.gather(ctx, slabs, t, &lens, Made { all: all.into_slice(), own }, gathered));
            arrange(ctx, slabs, t, &arriving, gathered, room)
        })
    }

    /// Fills `gathered` with the message of each maker, whose lengths are `lens`. Collective.
    fn gather(&self, ctx: &Context, slabs: &Slabs, t: usize, lens: &[usize], made: Made<'_, T>, gathered: &mut [T]) {
        let Slabs { rows, cols: sharers, schedule, .. } = *slabs;
        let me = ctx.place().index(Span::All);
        let counts: Vec<usize> = lens.chunks(rows.procs).map(|column| column.iter().sum()).collect();
        let made_for = |taker: usize| pieces(slabs, t, taker, move |_, _| me..me + 1);
        let pack = |taker: usize, mut to: &mut [T]| {
            ctx.team().copy(made_for(taker).map(|SweepPiece { sweep, steps, .. }| {
                let first = made.own.columns_of(sweep).start + steps.start - schedule.steps_of(sweep, me).start;
                let from = &made.all[first * schedule.b..][..steps.len() * schedule.b];
                (from, to.split_off_mut(..from.len()).expect("the lengths add up"))
            }));
        };

        ctx.borrow(self.outgoing, |outgoing| {
            let mut outgoing = outgoing.into_slice();
            let mut relayed = &mut gathered[counts[..sharers.me].iter().sum()..];
            let mut sends = Vec::new();
            let mut receives = Vec::new();
            for peer in 0..rows.procs {
                let from_peer =
                    relayed.split_off_mut(..lens[peer + rows.procs * sharers.me]).expect("the lengths add up");
                if peer == rows.me {
                    pack(peer, from_peer);
                    continue;
                }
                let len: usize = made_for(peer).map(|piece| piece.steps.len() * schedule.b).sum();
                let to_peer = outgoing.split_off_mut(..len).expect("there is room for all slabs");
                pack(peer, to_peer);
                sends.push((peer, to_peer));
                receives.push((peer, from_peer));
            }
            ctx.exchange_slices(rows.span, sends, receives);
        });
        ctx.comm(sharers.span).all_gather(gathered, &counts, &|| ctx.help_with_bulk());
    }
}

/// This rank's reflectors, and their elements.
struct Made<'a, T> {
    own: &'a SweepReflectors<T>,
    all: &'a [T],
}

/// Puts the `gathered` reflectors in the order of a batch, and sends that to the device.
fn arrange<T: Scalar>(
    ctx: &Context,
    slabs: &Slabs,
    t: usize,
    arrived: &[SweepPiece],
    mut gathered: &[T],
    room: Staged<T>,
) -> Block<T> {
    let Slabs { rows, schedule: Schedule { b, .. }, .. } = *slabs;
    // Later sweeps are shorter, and only the rows that they fill go to the device.
    let work = slabs.of(rows.me).filter_map(|slab| slabs.work(t, slab, rows.block_range(slab)));
    let height = work.map(|work| work.steps.len() * b).max().unwrap_or(0);
    let batch = room.carve(0, height, room.host.cols());

    let mut placed: Vec<(usize, &[T])> = arrived
        .iter()
        .map(|piece| {
            let column = first_column(slabs, piece.slab) + piece.sweep - piece.first_sweep;
            let from = gathered.split_off(..piece.steps.len() * b).expect("the lengths add up");
            (column * height + (piece.steps.start - piece.first_step) * b, from)
        })
        .collect();
    placed.sort_by_key(|&(start, _)| start);
    ctx.write(batch, |mut rest| {
        let mut end = 0;
        ctx.team().copy(placed.into_iter().map(|(start, from)| {
            let gap = start - std::mem::replace(&mut end, start + from.len());
            (from, &mut rest.split_off_mut(..gap + from.len()).expect("the batch has room")[gap..])
        }));
    });
    batch.device
}

/// Where a slab's part of a batch starts.
fn first_column(slabs: &Slabs, slab: usize) -> usize {
    slab / slabs.rows.procs * slabs.batch
}

/// Consecutive reflectors of one sweep.
struct SweepPiece {
    maker: usize,
    slab: usize,
    sweep: usize,
    steps: Range<usize>,
    /// The first step and sweep of the slab's batch.
    first_step: usize,
    first_sweep: usize,
}

/// What some `makers` of each sweep's steps have for the process row `taker` at step `t`. Each maker's are in the order of its message.
fn pieces(
    slabs: &Slabs,
    t: usize,
    taker: usize,
    makers: impl Fn(usize, &Range<usize>) -> Range<usize> + Copy,
) -> impl Iterator<Item = SweepPiece> {
    let batches =
        slabs.of(taker).filter_map(move |slab| Some((slab, slabs.work(t, slab, slabs.rows.block_range(slab))?)));
    let all = batches.flat_map(move |(slab, SlabWork { sweeps, steps })| {
        let first_sweep = sweeps.start;
        sweeps.flat_map(move |sweep| {
            let steps = steps.clone();
            makers(sweep, &steps).map(move |maker| SweepPiece {
                maker,
                slab,
                sweep,
                steps: intersect(&steps, &slabs.schedule.steps_of(sweep, maker)),
                first_step: steps.start,
                first_sweep,
            })
        })
    });
    all.filter(|piece| !piece.steps.is_empty())
}
