//! A distributed column vector that is set from, and read into, a host vector that is replicated on every rank.

use super::Dist;
use crate::context::{Arena, Context, Staged};
use crate::layout::Axis;
use crate::scalar::Scalar;

pub(crate) struct Column<T> {
    pub dist: Dist<T>,
    /// The buffer for the replicated vector.
    whole: Staged<T>,
}

impl<T: Scalar> Column<T> {
    /// Reserves a column that is distributed like the first column of `a`.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        Self { dist: Dist::reserve(arena, a.rows, Axis { len: 1, ..a.cols }), whole: arena.staged(a.rows.len, 1) }
    }

    pub fn set(&self, ctx: &Context, element: impl Fn(usize) -> T) {
        ctx.write(self.whole, |whole| whole.iter_mut().enumerate().for_each(|(i, x)| *x = element(i)));
        Dist::whole(self.whole.device).copy_to(ctx, self.dist);
    }

    /// Gathers the column. Every rank gets a bitwise identical vector. Collective.
    pub fn get(&self, ctx: &Context) -> Vec<T> {
        self.dist.copy_to(ctx, Dist::whole(self.whole.device));
        ctx.read(self.whole, |whole| whole.to_vec())
    }
}
