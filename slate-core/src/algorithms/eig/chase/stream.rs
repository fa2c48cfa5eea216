//! Brings the reflectors of one step from the ranks that made them to the slabs that they start in.
//!
//! A maker sends them down its process column to the slab's process row, whose ranks then gather them.
//! The buffers are on the host, where nothing queued uses them. That is the reason for every `unsafe` block here.

use std::ops::Range;

use super::{Reflectors, Slabs};
use crate::comm::Pending;
use crate::context::{Arena, Context, Staged};
use crate::layout::{Block, Span, intersect};
use crate::scalar::Scalar;

pub(super) struct Stream<T> {
    outgoing: Block<T>,
    /// The reflectors as they arrive: maker after maker.
    gathered: Block<T>,
    /// For this step and the next: slab after slab, and in each sweep after sweep.
    pub batches: [Staged<T>; 2],
}

/// The rows of a batch that a slab takes.
fn height(slabs: &Slabs) -> usize {
    slabs.rows.block.next_multiple_of(slabs.schedule.b)
}

impl<T: Scalar> Stream<T> {
    pub fn take(arena: &mut Arena<'_>, slabs: &Slabs) -> Self {
        let (rows, sweeps) = (height(slabs), slabs.batch * slabs.of(slabs.rows.me).count());
        let outgoing = if slabs.rows.procs > 1 { slabs.batch * slabs.rows.blocks() } else { 0 };
        Self {
            outgoing: arena.host(rows, outgoing),
            gathered: arena.host(rows, sweeps),
            batches: [(); 2].map(|()| arena.staged(rows, sweeps)),
        }
    }

    /// The part of a fetched batch that is for one of this rank's slabs.
    pub fn part(slabs: &Slabs, batch: Block<T>, slab: usize) -> Block<T> {
        let first = slab / slabs.rows.procs * slabs.batch;
        batch.col_range(first..first + slabs.batch)
    }

    /// The batch for step `t`, on the device side of `room`. Collective.
    pub fn fetch(&self, ctx: &Context, slabs: &Slabs, own: &Reflectors<T>, t: usize, room: Staged<T>) -> Block<T> {
        let (b, me, rows, sharers) = (slabs.schedule.b, ctx.place().index(Span::All), slabs.rows, slabs.cols);
        let len = |maker: usize, taker: usize| {
            pieces(slabs, t, maker, taker).map(|piece| piece.steps.len() * b).sum::<usize>()
        };
        let lens: Vec<usize> = (0..ctx.grid().size()).map(|maker| len(maker, rows.me)).collect();
        let counts: Vec<usize> = lens.chunks(rows.procs).map(|column| column.iter().sum()).collect();
        let pack = |taker: usize, mut to: &mut [T]| {
            ctx.team().copy(pieces(slabs, t, me, taker).map(|Piece { sweep, steps, .. }| {
                let skipped = steps.start - slabs.schedule.steps_of(sweep, me).start;
                // SAFETY: see the module's note.
                let from = unsafe { own.of(sweep..sweep + 1).col_range(skipped..skipped + steps.len()).elements() };
                (&*from, to.split_off_mut(..from.len()).expect("the lengths add up"))
            }));
        };

        // SAFETY: see the module's note.
        let (gathered, mut outgoing) =
            unsafe { (self.gathered.carve(0, lens.iter().sum(), 1).elements(), self.outgoing.elements()) };
        let (mut relayed, mut messages) = (&mut gathered[counts[..sharers.me].iter().sum()..], Vec::new());
        for peer in 0..rows.procs {
            let from_peer = relayed.split_off_mut(..lens[peer + rows.procs * sharers.me]).expect("the lengths add up");
            if peer == rows.me {
                pack(peer, from_peer);
                continue;
            }
            let to_peer = outgoing.split_off_mut(..len(me, peer)).expect("there is room for all slabs");
            pack(peer, to_peer);
            messages.extend([ctx.comm(rows.span).receive(from_peer, peer), ctx.comm(rows.span).send(to_peer, peer)]);
        }
        ctx.complete(Pending::from_iter(messages));
        ctx.complete(ctx.comm(sharers.span).all_gather(gathered, &counts));

        // Later sweeps are shorter, and only the rows that they fill go to the device.
        let work = slabs.of(rows.me).filter_map(|slab| slabs.work(t, slab, rows.block_range(slab)));
        let batch = room.carve(0, work.map(|(_, steps)| steps.len() * b).max().unwrap_or(0), room.host.cols());
        ctx.device.wait();
        let mut rest = &*gathered;
        let makers = (0..lens.len()).filter(|&maker| lens[maker] > 0);
        ctx.team().copy(makers.flat_map(|maker| pieces(slabs, t, maker, rows.me)).map(|piece| {
            let within = (piece.steps.start - piece.origin.0) * b..(piece.steps.end - piece.origin.0) * b;
            // SAFETY: see the module's note.
            let to = unsafe {
                Self::part(slabs, batch.host, piece.slab).row_range(within).col_mut(piece.sweep - piece.origin.1)
            };
            (rest.split_off(..to.len()).expect("the lengths add up"), to)
        }));
        ctx.upload(batch);
        batch.device
    }
}

/// Consecutive reflectors of one sweep.
struct Piece {
    slab: usize,
    sweep: usize,
    steps: Range<usize>,
    /// The first step and sweep of the slab's batch.
    origin: (usize, usize),
}

/// What the rank `maker` has for the process row `taker` at step `t`, in the order of their message.
fn pieces(slabs: &Slabs, t: usize, maker: usize, taker: usize) -> impl Iterator<Item = Piece> {
    let batches =
        slabs.of(taker).filter_map(move |slab| Some((slab, slabs.work(t, slab, slabs.rows.block_range(slab))?)));
    let all = batches.flat_map(move |(slab, (sweeps, steps))| {
        let origin = (steps.start, sweeps.start);
        sweeps.map(move |sweep| Piece {
            slab,
            sweep,
            steps: intersect(&steps, &slabs.schedule.steps_of(sweep, maker)),
            origin,
        })
    });
    all.filter(|piece| !piece.steps.is_empty())
}
