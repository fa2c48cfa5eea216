//! unmtr_hb2st: multiplies by the Q of the bulge chase. The reflectors stream past the slabs of Z in batches of sweeps,
//! last sweep first.

use std::ops::Range;

use super::super::start::Start;
use super::slabs::Half;
use super::stream::Stream;
use super::{ChaseReflectors, Slabs};
use crate::context::{Arena, Context, Message, Staged};
use crate::device::{Op, PackedZ, Sweeping, Sweeps};
use crate::dist::Dist;
use crate::layout::{Block, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct UnmtrHb2st<T> {
    slabs: Slabs,
    /// Room for the slabs, unless Z itself can be the only one.
    array: Option<Block<T>>,
    /// The [spare columns](PackedZ::spare) of each slab, as one column.
    spares: Block<T>,
    stream: Stream<T>,
    halos_out: Staged<T>,
    halos_in: Staged<T>,
    scratch: Block<u8>,
}

/// This rank's slabs of Z, each with its halo.
#[derive(Clone, Copy)]
struct SlabsOfZ<T> {
    slabs: Slabs,
    storage: SlabStorage<T>,
    spares: Block<T>,
    start: Start,
}

/// Where slabs lie.
#[derive(Clone, Copy)]
enum SlabStorage<T> {
    /// The only one is Z itself.
    InPlace(Block<T>),
    /// They follow each other in an array.
    Array(Block<T>),
}

/// Some rows at an edge of each of some slabs, and the rank on the other side.
struct Edge {
    rows: Vec<(usize, Range<usize>)>,
    peer: usize,
}

impl<T: Scalar> SlabsOfZ<T> {
    fn slab(&self, slab: usize) -> PackedZ<T> {
        let slabs = &self.slabs;
        let (tallest, cols) = (slabs.extent(0).len(), slabs.cols.local_len());
        let (turn, rows) =
            if slab < slabs.rows.blocks() { (slab / slabs.rows.procs, slabs.extent(slab).len()) } else { (0, 0) };
        let plain = match self.storage {
            SlabStorage::InPlace(z) => z,
            SlabStorage::Array(array) => array.carve(turn * tallest * cols, rows, cols),
        };
        PackedZ { plain, spare: self.spares.carve(turn * self.spares.rows(), rows, self.spares.rows() / tallest) }
    }

    /// The slabs without their halos, in parts of one slab a rank, and the rows of each part.
    fn parts(&self) -> impl Iterator<Item = (Range<usize>, Dist<T>)> {
        let Slabs { rows, cols, .. } = self.slabs;
        panels(0..rows.len, rows.block * rows.procs).map(move |part| {
            let slab = self.slab(rows.block_of(part.start) + rows.me).plain;
            let own = rows.sub(part.clone());
            (part, Dist { rows: own, cols, local: slab.row_range(0..own.local_len()) })
        })
    }
}

impl<T: Scalar> UnmtrHb2st<T> {
    /// For `z`, whose `slabs` these are, and for matrices of the routine that have its rows and fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, slabs: Slabs, z: Dist<T>) -> Self {
        let cols = slabs.cols.longest();
        let tallest = slabs.extent(0).len();
        let count = slabs.of(slabs.rows.me).count();
        let spare_columns = arena.device.spare_columns();
        let is_slab = slabs.rows.procs == 1 && z.rows.procs == 1 && (spare_columns == 0 || z.local.is_packed());
        let scratch = arena.device.sweeps_scratch(T::PRECISION, (tallest, cols), slabs.schedule.b, slabs.batch);
        let [halos_out, halos_in] = [(); 2].map(|()| arena.staged(slabs.halo() * cols, count));
        Self {
            slabs,
            array: (!is_slab).then(|| arena.block(tallest * count, cols)),
            spares: arena.block(tallest * spare_columns, count),
            stream: Stream::reserve(arena, &slabs),
            halos_out,
            halos_in,
            scratch: arena.block(scratch, 1),
        }
    }

    /// Sets `z` to Q times what it starts from. Collective.
    pub fn run(&self, ctx: &Context, reflectors: &ChaseReflectors<T>, z: Dist<T>, start: Start) {
        let storage = self.array.map_or(SlabStorage::InPlace(z.local), SlabStorage::Array);
        let slabs = SlabsOfZ { slabs: self.slabs.over(z.rows, z.cols), storage, spares: self.spares, start };
        if let Some(array) = self.array.filter(|_| self.slabs.halo() > 0) {
            // A halo that has not been lent yet may still be multiplied by zeros.
            ctx.clear(array);
        }
        for (rows, part) in slabs.parts() {
            start.set(ctx, part, rows.start);
            if start == Start::Given && self.array.is_some() {
                z.row_range(rows).copy_to(ctx, part);
            }
        }
        self.sweep(ctx, reflectors, slabs);
        if self.array.is_some() {
            slabs.parts().for_each(|(rows, part)| part.copy_to(ctx, z.row_range(rows)));
        }
    }

    fn sweep(&self, ctx: &Context, reflectors: &ChaseReflectors<T>, z: SlabsOfZ<T>) {
        let slabs = &z.slabs;
        let has_columns = slabs.cols.local_len() > 0;
        let own = slabs.of(slabs.rows.me).filter(|_| has_columns);
        own.clone()
            .for_each(|slab| ctx.submit(Op::Sweeping(Sweeping::Start { z: z.slab(slab), scratch: self.scratch })));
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
            if slabs.rows.procs > 1 && has_columns {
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
        let Some((work, fetched)) = slabs.work(t, slab, slabs.half(slab, half)).zip(slabs.work(t, slab, own.clone()))
        else {
            return;
        };
        let first_col = slabs.cols.local(0..z.start.skipped(work.sweeps.start + 1, slabs.cols.len)).end;
        if first_col < slabs.cols.local_len() {
            let rows = (work.steps.start - fetched.steps.start) * band..(work.steps.end - fetched.steps.start) * band;
            let reflectors = Stream::part(slabs, batch, slab).sub(rows, 0..work.sweeps.len());
            let first_row = work.sweeps.start + 1 + work.steps.start * band - own.start;
            let sweeps = Sweeps { reflectors, band, first_row, first_col, z: z.slab(slab), scratch: self.scratch };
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
        let copy = |edge: &Edge, buffer: Staged<T>, step: fn(PackedZ<T>, usize, Block<T>) -> Sweeping<T>| {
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
