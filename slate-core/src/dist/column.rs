//! A distributed column, which comes from a vector that every rank has on the host, and goes back to one.

use super::Dist;
use crate::context::{Arena, Context, Staged};
use crate::layout::Axis;
use crate::scalar::Scalar;

pub(crate) struct Column<T> {
    pub dist: Dist<T>,
    whole: Staged<T>,
}

impl<T: Scalar> Column<T> {
    /// One that lies as the first column of `a` does.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        Self { dist: Dist::reserve(arena, a.rows, Axis { len: 1, ..a.cols }), whole: arena.staged(a.rows.len, 1) }
    }

    pub fn set(&self, ctx: &Context, element: impl Fn(usize) -> T) {
        ctx.write(self.whole, |whole| whole.iter_mut().enumerate().for_each(|(i, x)| *x = element(i)));
        Dist::whole(self.whole.device).copy_to(ctx, self.dist);
    }

    /// All ranks get the very same. Collective.
    pub fn get(&self, ctx: &Context) -> Vec<T> {
        self.dist.copy_to(ctx, Dist::whole(self.whole.device));
        ctx.read(self.whole, |whole| whole.to_vec())
    }
}
