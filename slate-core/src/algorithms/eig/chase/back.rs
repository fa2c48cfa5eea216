//! unmtr_hb2st: multiplies by the Q of the bulge chase.
//!
//! Each rank has whole columns of Z. The reflectors stream past them in batches of sweeps, last sweep first.

use std::ops::Range;

use super::{Reflectors, Schedule};
use crate::context::{Arena, Context, Staged};
use crate::device::{Op, Sweeps};
use crate::layout::{Block, Span, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct Back<T> {
    schedule: Schedule,
    /// A batch as it arrives: rank after rank.
    gathered: Block<T>,
    /// This batch and the next: sweep after sweep.
    batches: [Staged<T>; 2],
    scratch: Block<u8>,
}

impl<T: Scalar> Back<T> {
    pub fn take(arena: &mut Arena<'_>, schedule: Schedule, cols: usize) -> Self {
        let Schedule { n, b, .. } = schedule;
        let (rows, sweeps) = (schedule.steps(0) * b, arena.tuning.batch_sweeps.min(n));
        let scratch = arena.device.sweeps_scratch(T::PRECISION, (n, cols), b, sweeps);
        let batches = [(); 2].map(|()| arena.staged(rows, sweeps));
        Self { schedule, gathered: arena.host(rows, sweeps), batches, scratch: arena.block(scratch, 1) }
    }

    /// `z = Q from`. `z` has the room that [`Op::Stripe`] needs.
    pub fn run(&self, ctx: &Context, reflectors: &Reflectors<T>, from: Block<T::Real>, z: Block<T>) {
        let (band, scratch) = (self.schedule.b, self.scratch);
        let submit = |op: Op<T>| {
            if !z.is_empty() {
                ctx.submit(op);
            }
        };
        submit(Op::Stripe { from, z });
        ctx.pipeline(
            panels(0..self.schedule.sweeps(), ctx.tuning.batch_sweeps).rev(),
            &self.batches,
            |sweeps, &buffer| Sweeps {
                first_row: sweeps.start + 1,
                reflectors: self.fetch(ctx, reflectors, sweeps, buffer),
                band,
                z,
                scratch,
            },
            |&batch| submit(Op::Sweeps(batch)),
        );
        submit(Op::Unstripe { z, scratch });
    }

    /// All reflectors of some sweeps, on the device.
    fn fetch(&self, ctx: &Context, reflectors: &Reflectors<T>, sweeps: Range<usize>, buffer: Staged<T>) -> Block<T> {
        let (all, schedule) = (ctx.comm(Span::All), &self.schedule);
        let rows_of = |sweep: usize, rank: usize| {
            let steps = schedule.steps_of(sweep, rank);
            steps.start * schedule.b..steps.end * schedule.b
        };
        let counts: Vec<usize> =
            (0..all.size()).map(|rank| sweeps.clone().map(|sweep| rows_of(sweep, rank).len()).sum()).collect();
        // SAFETY: both are on the host, where only this thread uses them.
        let (gathered, own) = unsafe {
            (self.gathered.carve(0, counts.iter().sum(), 1).elements(), reflectors.of(sweeps.clone()).elements())
        };
        gathered[counts[..all.rank()].iter().sum()..][..own.len()].copy_from_slice(own);
        ctx.complete(all.all_gather(gathered, &counts));

        let height = schedule.steps(sweeps.start) * schedule.b;
        let batch = buffer.carve(0, height, sweeps.len());
        ctx.write(batch, |columns| {
            let mut rest = &*gathered;
            for rank in 0..all.size() {
                for (sweep, column) in sweeps.clone().zip(columns.chunks_exact_mut(height)) {
                    let part = &mut column[rows_of(sweep, rank)];
                    part.copy_from_slice(rest.split_off(..part.len()).expect("the counts add up"));
                }
            }
        });
        batch.device
    }
}
