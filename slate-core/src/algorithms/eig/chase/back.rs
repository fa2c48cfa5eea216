//! unmtr_hb2st: multiplies by the Q of the bulge chase. The reflectors stream past the slabs of Z in batches of sweeps,
//! last sweep first.

use super::stream::Stream;
use super::{Reflectors, Slabs};
use crate::context::{Arena, Context, Staged};
use crate::device::{Op, STRIPE_COLUMNS, Sweeps};
use crate::dist::Dist;
use crate::layout::{Block, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct Back<T> {
    stream: Stream<T>,
    /// The halos on their way out, and in.
    halos: [Staged<T>; 2],
    scratch: Block<u8>,
}

/// This rank's slabs of Z, each with its halo and the room that [`Op::Stripe`] needs.
#[derive(Clone, Copy)]
pub(in crate::algorithms::eig) struct Striped<T> {
    pub slabs: Slabs,
    pub array: Block<T>,
}

impl<T: Scalar> Striped<T> {
    fn stride(slabs: &Slabs) -> usize {
        slabs.extent(0).len() * slabs.cols.longest().next_multiple_of(STRIPE_COLUMNS)
    }

    /// The elements that the array needs.
    pub fn room(slabs: &Slabs) -> usize {
        Self::stride(slabs) * slabs.of(slabs.rows.me).count()
    }

    fn slab(&self, slab: usize) -> Block<T> {
        let (slabs, rows) = (&self.slabs, self.slabs.extent(slab).len());
        match slab < slabs.rows.blocks() {
            true => self.array.carve(slab / slabs.rows.procs * Self::stride(slabs), rows, slabs.cols.local_len()),
            false => self.array.carve(0, 0, slabs.cols.local_len()),
        }
    }

    /// The result in parts, each of one slab a rank, and the first row of each.
    pub fn parts(&self) -> impl Iterator<Item = (usize, Dist<T>)> {
        let Slabs { rows, cols, .. } = self.slabs;
        panels(0..rows.len, rows.block * rows.procs).map(move |part| {
            let (slab, own) = (self.slab(rows.block_of(part.start) + rows.me), rows.sub(part.clone()));
            (part.start, Dist { rows: own, cols, local: slab.row_range(0..own.local_len()) })
        })
    }
}

impl<T: Scalar> Back<T> {
    /// For these slabs, or the same with fewer columns.
    pub fn take(arena: &mut Arena<'_>, slabs: &Slabs) -> Self {
        let (shape, count) = ((slabs.extent(0).len(), slabs.cols.longest()), slabs.of(slabs.rows.me).count());
        let scratch = arena.device.sweeps_scratch(T::PRECISION, shape, slabs.schedule.b, slabs.batch);
        let halos = [(); 2].map(|()| arena.staged(slabs.halo() * shape.1, count));
        Self { stream: Stream::take(arena, slabs), halos, scratch: arena.block(scratch, 1) }
    }

    /// `z = Q from`, where `from` has the axes of the slabs. Collective.
    pub fn run(&self, ctx: &Context, reflectors: &Reflectors<T>, from: Block<T::Real>, z: Striped<T>) {
        let slabs = &z.slabs;
        let own = slabs.of(slabs.rows.me).filter(|_| from.cols() > 0);
        for slab in own.clone() {
            ctx.submit(Op::Stripe {
                from: from.row_range(slabs.rows.local(slabs.rows.block_range(slab))),
                z: z.slab(slab),
            });
        }
        let fetch = |t: usize, &room: &Staged<T>| (t, self.stream.fetch(ctx, slabs, reflectors, t, room));
        let apply = |(t, batch): (usize, Block<T>), half: usize| {
            own.clone().for_each(|slab| self.apply(ctx, z, t, slab, half, batch))
        };

        let mut steps = (0..slabs.duration()).zip(self.stream.batches.iter().cycle());
        let mut next = steps.next().map(|(t, batch)| fetch(t, batch));
        while let Some(step) = next.take() {
            ctx.overlap(|| apply(step, 0), || next = steps.next().map(|(t, batch)| fetch(t, batch)));
            if slabs.rows.procs > 1 && from.cols() > 0 {
                self.pass_halos(ctx, z, step.0, true);
                apply(step, 1);
                self.pass_halos(ctx, z, step.0, false);
            }
        }
        own.for_each(|slab| ctx.submit(Op::Unstripe { z: z.slab(slab), scratch: self.scratch }));
    }

    fn apply(&self, ctx: &Context, z: Striped<T>, t: usize, slab: usize, half: usize, batch: Block<T>) {
        let (slabs, band, own) = (&z.slabs, z.slabs.schedule.b, z.slabs.rows.block_range(slab));
        let work = slabs.work(t, slab, slabs.halves(slab)[half].clone()).zip(slabs.work(t, slab, own.clone()));
        if let Some(((sweeps, steps), (_, fetched))) = work {
            let rows = (steps.start - fetched.start) * band..(steps.end - fetched.start) * band;
            let reflectors = Stream::part(slabs, batch, slab).sub(rows, 0..sweeps.len());
            let first_row = sweeps.start + 1 + steps.start * band - own.start;
            ctx.submit(Op::Sweeps(Sweeps { reflectors, band, first_row, z: z.slab(slab), scratch: self.scratch }));
        }
    }

    /// Lends the first rows of slabs to those above them, or else returns them.
    fn pass_halos(&self, ctx: &Context, z: Striped<T>, t: usize, lending: bool) {
        let (slabs, cols) = (&z.slabs, z.slabs.cols.local_len());
        let (own, count) = (slabs.of(slabs.rows.me), slabs.rows.procs);
        let lent = own
            .clone()
            .filter(|&slab| slabs.lends(t, slab))
            .map(|slab| (slab, 0..slabs.halo().min(slabs.rows.len - slabs.extent(slab).start)));
        let borrowed =
            own.filter(|&slab| slabs.lends(t, slab + 1)).map(|slab| (slab, slabs.rows.block..slabs.extent(slab).len()));
        let [above, below] = [count - 1, 1].map(|distance| (slabs.rows.me + distance) % count);
        let mut sides = [(lent.collect::<Vec<_>>(), above), (borrowed.collect(), below)];
        sides.rotate_left(usize::from(!lending));

        let copy = |side: usize, outward: bool| {
            let mut used = 0;
            for (slab, rows) in &sides[side].0 {
                let plain = self.halos[side].device.carve(used, rows.len(), cols);
                ctx.submit(Op::StripedRows { z: z.slab(*slab), first: rows.start, plain, outward });
                used += plain.len();
            }
        };
        let [outbox, inbox] = [0, 1]
            .map(|side| self.halos[side].carve(0, sides[side].0.iter().map(|(_, rows)| rows.len() * cols).sum(), 1));
        copy(0, true);
        ctx.read(outbox, |outgoing| {
            ctx.write(inbox, |incoming| {
                let comm = ctx.comm(slabs.rows.span);
                ctx.complete(
                    [comm.receive(incoming, sides[1].1), comm.send(outgoing, sides[0].1)].into_iter().collect(),
                );
            });
        });
        copy(1, false);
    }
}
