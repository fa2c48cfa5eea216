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

use crate::comm::Arguments;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::layout::Span;
use crate::matrix::{Layout, Matrix, Operand};
use crate::scalar::Scalar;

/// Returns a matrix for an intermediate result. Collective.
fn intermediate<T: Scalar>(ctx: &Context, rows: usize, cols: usize) -> Result<Matrix<'static, T>> {
    Matrix::zeros(ctx.grid(), Layout::new(rows, cols).blocks(ctx.tuning.block, ctx.tuning.block))
}

/// Checks a whole call before its first step changes anything: the `operands` with their names, and the result of
/// `check`. Collective.
fn validate<T: Scalar>(
    ctx: &Context,
    mut arguments: Arguments,
    operands: &[(&'static str, Option<Operand<'_, T>>)],
    check: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut outcome = check();
    for &(name, operand) in operands {
        arguments = arguments.with(name, operand.map(|operand| operand.signature()));
        outcome = outcome.and_then(|()| {
            let is_here = operand.is_none_or(|operand| operand.grid().is(ctx.grid()));
            ensure!(is_here, Grid, "{name} is on another grid than the context; copy it to that one");
            Ok(())
        });
    }
    ctx.comm(Span::All).agree(&arguments, outcome)
}
