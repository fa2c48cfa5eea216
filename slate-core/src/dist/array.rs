//! Transfers from and to the caller's `ndarray`s. The context's target must be the host.

use ndarray::{Array2, ArrayView2};

use super::Dist;
use crate::context::Context;
use crate::layout::{Axis, HostBlock, Span};
use crate::scalar::Scalar;

impl<T: Scalar> Dist<T> {
    /// Distributes the contiguous `array` of rank `owner` into this matrix. The other ranks pass an array with no rows.
    /// Collective.
    pub fn set_from_array(self, ctx: &Context, array: ArrayView2<'_, T>, owner: usize) {
        assert!(ctx.device.is_host() && (array.is_standard_layout() || array.t().is_standard_layout()));
        let mut is_by_rows = [u8::from(array.is_standard_layout())];
        ctx.comm(Span::All).broadcast(&mut is_by_rows, owner);
        let start = array.as_ptr().cast_mut();
        let (rows, cols) = array.dim();
        // SAFETY: the array is contiguous in that order, outlives the transfer, and is only read.
        let local = unsafe {
            if is_by_rows == [1] {
                HostBlock::from_raw(start, cols, rows, cols).t()
            } else {
                HostBlock::from_raw(start, rows, cols, rows)
            }
        };
        Self {
            rows: ctx.place().single(self.rows.len, owner),
            cols: Axis::whole(cols),
            local: local.for_host_target(),
        }
        .copy_to(ctx, self);
    }

    /// Redistributes this matrix to the axes `rows` and `cols`, and stores this rank's part in the column-major
    /// `array`. Collective.
    pub fn copy_to_array(self, ctx: &Context, rows: Axis, cols: Axis, array: &mut Array2<T>) {
        assert!(ctx.device.is_host() && array.t().is_standard_layout());
        // SAFETY: the array is borrowed until the transfer is over.
        let local = unsafe { HostBlock::from_raw(array.as_mut_ptr(), array.nrows(), array.ncols(), array.nrows()) };
        self.copy_to(ctx, Self { rows, cols, local: local.for_host_target() });
    }
}
