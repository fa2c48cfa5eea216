//! Routines that are built from whole eigenproblems and singular value decompositions. They hold their intermediate
//! results in matrices of their own.

mod cutoff;
mod function;
mod polar;
#[cfg(test)]
mod tests;

pub use cutoff::hegv_with_cutoff;
pub use function::{from_eigenpairs, funmh, funmh_of_values};
pub use polar::polar;

use crate::context::Context;
use crate::error::Result;
use crate::matrix::{Layout, Matrix};
use crate::scalar::Scalar;

/// Returns a matrix for an intermediate result. Collective.
fn intermediate<T: Scalar>(ctx: &Context, rows: usize, cols: usize) -> Result<Matrix<'static, T>> {
    Matrix::zeros(ctx.grid(), Layout::new(rows, cols).blocks(ctx.tuning.block, ctx.tuning.block))
}
