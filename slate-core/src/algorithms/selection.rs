//! Copies between chosen rows and columns of two matrices, for slices with any step.

use slate_macros::compiled_once;

use super::frame::{Frame, Use};
use crate::comm::Arguments;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::matrix::{Access, View, ViewMut};
use crate::scalar::Scalar;

/// Which matrix of a copy the indices refer to.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub enum Indexed {
    /// `b = a[rows, cols]`.
    Source,
    /// `b[rows, cols] = a`.
    Destination,
}

/// Copies `a` to `b`, of which the `indexed` one takes part with only these rows and columns. No index may be repeated.
/// Collective.
///
/// # Errors
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `b` is then untouched.
#[compiled_once]
pub fn copy_selection<T: Scalar>(
    ctx: &Context,
    a: View<'_, T>,
    b: ViewMut<'_, T>,
    indexed: Indexed,
    indices: [&[usize]; 2],
) -> Result<()> {
    let [rows, cols] = indices;
    let (whole, part) = if indexed == Indexed::Source { (a.shape(), b.shape()) } else { (b.shape(), a.shape()) };
    let uses =
        [Use::new("the source", a.operand, Access::Read), Use::new("the destination", b.operand, Access::Update)];
    Frame::new(Arguments::of("slice").with("an index", (indexed, indices)), uses)
        .requiring(|| {
            ensure!(
                part == (rows.len(), cols.len()),
                Shape,
                "{part:?} does not fit {} x {} indices",
                rows.len(),
                cols.len()
            );
            let is_inside = rows.iter().all(|&i| i < whole.0) && cols.iter().all(|&j| j < whole.1);
            ensure!(is_inside, Shape, "an index is outside a matrix of the shape {whole:?}");
            Ok(())
        })
        .run(
            ctx,
            |_, _| (),
            |ctx, [a, b], ()| {
                let copy = a.stored.to(b.stored);
                match indexed {
                    Indexed::Source => copy.picking_rows(rows).picking(cols).run(ctx),
                    Indexed::Destination => copy.placing_rows(rows).placing(cols).run(ctx),
                }
                Ok(())
            },
        )
}
