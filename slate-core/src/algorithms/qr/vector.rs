//! The product of Q with a vector that every rank has on the host, by which a factorization is checked.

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
    /// For the Q of `a`.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let column = Column::reserve(arena, a);
        Self { unmqr: Unmqr::reserve(arena, column.dist.rows, column.dist.cols, Accuracy::Componentwise), column }
    }

    /// `Q y`. Collective.
    pub fn run(&self, ctx: &Context, q: Reflectors<T>, y: &[T]) -> Vec<T> {
        self.column.set(ctx, |i| y[i]);
        self.unmqr.run(ctx, q, Trans::No, self.column.dist);
        self.column.get(ctx)
    }
}
