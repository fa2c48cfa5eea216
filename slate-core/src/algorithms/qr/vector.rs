//! The product of Q with a vector that every rank has on the host, by which a factorization is checked.

use super::reflect::{Reflect, Reflectors};
use crate::context::{Arena, Context};
use crate::dist::{Column, Dist};
use crate::scalar::Scalar;

pub(super) struct QTimesVector<T> {
    column: Column<T>,
    reflect: Reflect<T>,
}

impl<T: Scalar> QTimesVector<T> {
    /// For the Q of `a`.
    pub fn take(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let column = Column::take(arena, a);
        Self { reflect: Reflect::take(arena, column.dist.rows, column.dist.cols, false), column }
    }

    /// `Q y`. Collective.
    pub fn run(&self, ctx: &Context, q: Reflectors<T>, y: &[T]) -> Vec<T> {
        self.column.set(ctx, |i| y[i]);
        self.reflect.run(ctx, q, false, self.column.dist);
        self.column.get(ctx)
    }
}
