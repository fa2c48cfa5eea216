//! The phases of complex eigenvectors.
//!
//! A reduction leaves the vectors real in the row at which it starts. Programs rely on that row being LAPACK's: the
//! first for a lower triangle, and the last for an upper one. If we have started at the other end, each vector is
//! multiplied by a complex number of magnitude 1 afterwards.

use crate::context::{Arena, Context, Staged};
use crate::device::{Map, Op};
use crate::dist::Dist;
use crate::layout::{Axis, Band};
use crate::scalar::{Scalar, phase};

pub(super) struct Phases<T> {
    /// One factor for each of this rank's columns.
    factors: Staged<T>,
}

impl<T: Scalar> Phases<T> {
    pub fn reserve(arena: &mut Arena<'_>, z: Dist<T>) -> Self {
        Self { factors: arena.staged(z.local.cols(), 1) }
    }

    /// Changes the phase of each column of `z` so that its element in `row` is real. Collective.
    pub fn make_real(&self, ctx: &Context, z: Dist<T>, row: usize) {
        let z = if z.local.is_conjugated() { z.conj() } else { z };
        let elements = z.row_range(row..row + 1);
        let factors = self.factors.carve(0, z.local.cols(), 1);
        elements.copy_to(ctx, Dist { rows: Axis::whole(1), cols: z.cols, local: factors.device.t() });
        ctx.edit(factors, |factors| factors.into_slice().iter_mut().for_each(|x| *x = phase(*x).conjugate()));
        if !z.local.is_empty() {
            ctx.submit(Op::ScaleColumns { a: z.local, factors: factors.device });
        }
        elements.map(ctx, Band::ALL, Map::RealPart);
    }
}
