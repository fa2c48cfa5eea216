//! unmtr_hb2st: multiplies by the Q of the bulge chase. The reflectors stream past the slabs of Z in batches of sweeps,
//! last sweep first.

use std::ops::Range;

use super::slabs::Half;
use super::stream::Stream;
use super::{Slabs, SweepReflectors};
use crate::context::{Arena, Context, Message, Staged};
use crate::device::{Op, Opaque, Sizing, Sweeping, Sweeps};
use crate::dist::Dist;
use crate::layout::{Block, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct Back<T> {
    stream: Stream<T>,
    halos_out: Staged<T>,
    halos_in: Staged<T>,
    scratch: Block<u8>,
}

/// This rank's slabs of Z, each with its halo, in the device's own order.
#[derive(Clone, Copy)]
pub(in crate::algorithms::eig) struct SlabsOfZ<T> {
    slabs: Slabs,
    array: Block<T>,
    /// The columns that each has room for.
    width: usize,
}

/// Some rows at an edge of each of some slabs, and the rank on the other side.
struct Edge {
    rows: Vec<(usize, Range<usize>)>,
    peer: usize,
}

impl<T: Scalar> SlabsOfZ<T> {
    /// The elements that the array needs.
    pub fn room(device: &dyn Sizing, slabs: &Slabs) -> usize {
        slabs.extent(0).len() * device.opaque_columns(slabs.cols.longest()) * slabs.of(slabs.rows.me).count()
    }

    pub fn within(array: Block<T>, device: &dyn Sizing, slabs: Slabs) -> Self {
        Self { slabs, array, width: device.opaque_columns(slabs.cols.longest()) }
    }

    fn slab(&self, slab: usize) -> Opaque<T> {
        let slabs = &self.slabs;
        let room = match slab < slabs.rows.blocks() {
            true => self.array.carve(
                slab / slabs.rows.procs * slabs.extent(0).len() * self.width,
                slabs.extent(slab).len(),
                self.width,
            ),
            false => self.array.carve(0, 0, self.width),
        };
        Opaque::within(room, slabs.cols.local_len())
    }

    /// The result in parts, each of one slab a rank, and the first row of each.
    pub fn parts(&self) -> impl Iterator<Item = (usize, Dist<T>)> {
        let Slabs { rows, cols, .. } = self.slabs;
        panels(0..rows.len, rows.block * rows.procs).map(move |part| {
            let slab = self.slab(rows.block_of(part.start) + rows.me).as_plain();
            let own = rows.sub(part.clone());
            (part.start, Dist { rows: own, cols, local: slab.row_range(0..own.local_len()) })
        })
    }
}

impl<T: Scalar> Back<T> {
    /// For these slabs, or the same with fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, slabs: &Slabs) -> Self {
        let cols = slabs.cols.longest();
        let scratch =
            arena.device.sweeps_scratch(T::PRECISION, (slabs.extent(0).len(), cols), slabs.schedule.b, slabs.batch);
        let [halos_out, halos_in] =
            [(); 2].map(|()| arena.staged(slabs.halo() * cols, slabs.of(slabs.rows.me).count()));
        Self { stream: Stream::reserve(arena, slabs), halos_out, halos_in, scratch: arena.block(scratch, 1) }
    }

    /// `z = Q from`, where `from` has the axes of the slabs. Collective.
    pub fn run(&self, ctx: &Context, reflectors: &SweepReflectors<T>, from: Block<T::Real>, z: SlabsOfZ<T>) {
        let slabs = &z.slabs;
        let own = slabs.of(slabs.rows.me).filter(|_| from.cols() > 0);
        for slab in own.clone() {
            let from = from.row_range(slabs.rows.local(slabs.rows.block_range(slab)));
            ctx.submit(Op::Sweeping(Sweeping::Start { from, z: z.slab(slab) }));
        }
        let mut rooms = self.stream.batches.iter().cycle();
        let mut fetch = |t: usize| {
            let room = rooms.next().filter(|_| t < slabs.duration())?;
            Some(self.stream.fetch(ctx, slabs, reflectors, t, *room))
        };

        let mut next = fetch(0);
        for t in 0.. {
            let Some(batch) = next else { break };
            let apply = |half: Half| own.clone().for_each(|slab| self.apply(ctx, z, t, slab, half, batch));
            ctx.overlap(|| apply(Half::Top), || next = fetch(t + 1));
            if slabs.rows.procs > 1 && from.cols() > 0 {
                let lent = lent_rows(slabs, t);
                let borrowed = borrowed_rows(slabs, t);
                self.pass_halos(ctx, z, &lent, &borrowed);
                apply(Half::Bottom);
                self.pass_halos(ctx, z, &borrowed, &lent);
            }
        }
        own.for_each(|slab| ctx.submit(Op::Sweeping(Sweeping::Finish { z: z.slab(slab), scratch: self.scratch })));
    }

    fn apply(&self, ctx: &Context, z: SlabsOfZ<T>, t: usize, slab: usize, half: Half, batch: Block<T>) {
        let slabs = &z.slabs;
        let band = slabs.schedule.b;
        let own = slabs.rows.block_range(slab);
        if let Some((work, fetched)) = slabs.work(t, slab, slabs.half(slab, half)).zip(slabs.work(t, slab, own.clone()))
        {
            let rows = (work.steps.start - fetched.steps.start) * band..(work.steps.end - fetched.steps.start) * band;
            let reflectors = Stream::part(slabs, batch, slab).sub(rows, 0..work.sweeps.len());
            let first_row = work.sweeps.start + 1 + work.steps.start * band - own.start;
            let sweeps = Sweeps { reflectors, band, first_row, z: z.slab(slab), scratch: self.scratch };
            ctx.submit(Op::Sweeping(Sweeping::Apply(sweeps)));
        }
    }

    /// Sends the rows at one edge of the slabs, and receives those at the other. Collective.
    fn pass_halos(&self, ctx: &Context, z: SlabsOfZ<T>, outgoing: &Edge, incoming: &Edge) {
        let cols = z.slabs.cols.local_len();
        let message = |edge: &Edge, buffer: Staged<T>| Message {
            peer: edge.peer,
            data: buffer.carve(0, edge.rows.iter().map(|(_, rows)| rows.len() * cols).sum(), 1),
        };
        let copy = |edge: &Edge, buffer: Staged<T>, step: fn(Opaque<T>, usize, Block<T>) -> Sweeping<T>| {
            let mut used = 0;
            for (slab, rows) in &edge.rows {
                let plain = buffer.device.carve(used, rows.len(), cols);
                ctx.submit(Op::Sweeping(step(z.slab(*slab), rows.start, plain)));
                used += plain.len();
            }
        };
        copy(outgoing, self.halos_out, |z, first, to| Sweeping::GetRows { z, first, to });
        ctx.send_receive(z.slabs.rows.span, message(outgoing, self.halos_out), message(incoming, self.halos_in));
        copy(incoming, self.halos_in, |z, first, from| Sweeping::SetRows { from, z, first });
    }
}

/// The first rows of this rank's slabs, which those above them need at step `t`.
fn lent_rows(slabs: &Slabs, t: usize) -> Edge {
    let lenders = slabs.of(slabs.rows.me).filter(|&slab| slabs.lends(t, slab));
    let rows = lenders.map(|slab| (slab, 0..slabs.halo().min(slabs.rows.len - slabs.extent(slab).start))).collect();
    Edge { rows, peer: (slabs.rows.me + slabs.rows.procs - 1) % slabs.rows.procs }
}

/// The halos in which this rank's slabs hold such rows of those below them.
fn borrowed_rows(slabs: &Slabs, t: usize) -> Edge {
    let borrowers = slabs.of(slabs.rows.me).filter(|&slab| slabs.lends(t, slab + 1));
    let rows = borrowers.map(|slab| (slab, slabs.rows.block..slabs.extent(slab).len())).collect();
    Edge { rows, peer: (slabs.rows.me + 1) % slabs.rows.procs }
}
