//! The product of Q with a host vector that is replicated on every rank. Verification uses it to check a factorization.

use super::unmqr::{Reflectors, Unmqr};
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::{Column, Dist};
use crate::layout::Trans;
use crate::scalar::Scalar;

pub(super) struct QTimesVector<T> {
    column: Column<T>,
    unmqr: Unmqr<T>,
}

impl<T: Scalar> QTimesVector<T> {
    /// Reserves the workspace for the Q of `a`.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let column = Column::reserve(arena, a);
        Self { unmqr: Unmqr::reserve(arena, column.dist.rows, column.dist.cols, Accuracy::Componentwise), column }
    }

    /// Returns `Q y`. Collective.
    pub fn run(&self, ctx: &Context, q: Reflectors<T>, y: &[T]) -> Vec<T> {
        self.column.set(ctx, |i| y[i]);
        self.unmqr.run(ctx, q, Trans::No, self.column.dist);
        self.column.get(ctx)
    }
}
