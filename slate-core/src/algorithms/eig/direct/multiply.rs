//! One rank's contribution to the Hermitian product `A x`, for vectors in host memory.

use crate::context::{Arena, Context, Staged};
use crate::device::{Hemv, Op};
use crate::dist::Dist;
use crate::layout::{Band, Block};
use crate::scalar::Scalar;

pub(super) struct Multiplier<T> {
    x: Staged<T>,
    y: Staged<T>,
    partial: Block<T>,
}

impl<T: Scalar> Multiplier<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let [x, y] = [(); 2].map(|()| arena.staged(a.local.rows() + a.local.cols(), 1));
        let lanes = arena.device.hemv_partial_sums();
        Self { x, y, partial: arena.block(a.local.stored().rows(), lanes) }
    }

    /// Sets `y` to the product of `x` with this rank's part of the stored `triangle` of `a`, and with its mirror image.
    ///
    /// Each vector has two parts: `_mc` is distributed like the rows of `a`, and `_mr` like its columns. `meanwhile`
    /// runs on the host while a GPU computes the product.
    pub fn run(
        &self,
        ctx: &Context,
        a: Dist<T>,
        triangle: Band,
        [x_mc, x_mr]: [&[T]; 2],
        [y_mc, y_mr]: [&mut [T]; 2],
        meanwhile: &mut dyn FnMut(),
    ) {
        if a.local.is_transposed() {
            return self.run(ctx, a.h(), triangle.t(), [x_mr, x_mc], [y_mr, y_mc], meanwhile);
        }
        if a.local.is_empty() {
            y_mc.fill(T::zero());
            y_mr.fill(T::zero());
            return meanwhile();
        }
        let [x, y] = [self.x, self.y].map(|vector| vector.carve(0, x_mc.len() + x_mr.len(), 1));
        ctx.write(x, |both| {
            both[..x_mc.len()].copy_from_slice(x_mc);
            both[x_mc.len()..].copy_from_slice(x_mr);
        });
        // The direction alternates, so that each pass starts with the columns that the previous pass left in the cache.
        let backward = a.rows.len.is_multiple_of(2);
        let mask = a.mask(triangle);
        ctx.submit(Op::Hemv(Hemv { a: a.local, mask, x: x.device, y: y.device, partial: self.partial, backward }));
        meanwhile();
        ctx.read(y, |both| {
            y_mc.copy_from_slice(&both[..x_mc.len()]);
            y_mr.copy_from_slice(&both[x_mc.len()..]);
        });
    }
}
