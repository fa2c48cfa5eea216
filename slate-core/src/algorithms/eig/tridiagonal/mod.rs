//! The eigenproblem of a real symmetric tridiagonal matrix.
//!
//! Every rank has the matrix and all else of order n, in double precision whatever the caller's.
//!
//! Values are accurate at their own scale, as far as the matrix determines them. So are vectors, down to a `floor`: the
//! least size that matters, which is infinite for a matrix that is not graded.

mod bisect;
mod deflate;
mod divide;
mod few;
mod iterate;
mod jacobi;
mod leaf;
mod merge;
mod secular;
mod tear;
#[cfg(test)]
mod tests;

pub(super) use bisect::bisect;
pub(super) use divide::Divide;
pub(super) use few::{Few, most_of_few};

use crate::context::Context;
use crate::dist::Dist;
use crate::layout::{Span, share};
use crate::scalar::equilibrating_factor;

#[derive(Clone, Debug)]
pub(super) struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// One shorter.
    pub off_diagonal: Vec<f64>,
}

/// Eigenpairs in ascending order: `values[j]` belongs to column `columns[j]` of `vectors`.
pub(super) struct Pairs<R> {
    pub values: Vec<f64>,
    pub columns: Vec<usize>,
    pub vectors: Dist<R>,
}

impl Tridiagonal {
    /// The matrix whose diagonal and subdiagonal the first rank has, one after the other. Deflation relies on all ranks
    /// having the very same. Collective.
    pub fn of_first_rank(ctx: &Context, mut entries: Vec<f64>) -> Self {
        ctx.comm(Span::All).broadcast(&mut entries, 0).wait();
        Self { off_diagonal: entries.split_off(entries.len().div_ceil(2)), diagonal: entries }
    }

    /// The sum of the sizes of a row's elements.
    fn row_sum(&self, i: usize) -> f64 {
        let beside = &self.off_diagonal[i.saturating_sub(1)..self.off_diagonal.len().min(i + 1)];
        beside.iter().fold(self.diagonal[i].abs(), |sum, e| sum + e.abs())
    }

    /// The matrix times the power of two that brings its largest element near 1, and that factor.
    fn equilibrated(&self) -> (Self, f64) {
        let largest = self.diagonal.iter().chain(&self.off_diagonal).fold(0.0, |most, x| x.abs().max(most));
        let factor = equilibrating_factor::<f64>(largest);
        let scaled = |entries: &[f64]| entries.iter().map(|x| x * factor).collect();
        (Self { diagonal: scaled(&self.diagonal), off_diagonal: scaled(&self.off_diagonal) }, factor)
    }
}

/// `value(i)` for each `i` in `0..len`, computed once among the threads of the ranks along `span`, and known
/// to them all. A value costs about `cost` divisions.
fn tabulate<const N: usize>(
    ctx: &Context,
    span: Span,
    len: usize,
    cost: usize,
    value: impl Fn(usize) -> [f64; N] + Sync,
) -> Vec<[f64; N]> {
    const DIVISIONS_IN_A_CHUNK: usize = 1 << 16;
    let (ranks, mut all) = (ctx.place().count(span), vec![[0.0; N]; len]);
    let own = share(len, ctx.place().index(span), ranks);
    let grain = DIVISIONS_IN_A_CHUNK.div_ceil(cost.max(1));
    ctx.team().visit(&mut all[own.clone()], grain, |i, slot| *slot = value(own.start + i));
    if ranks > 1 {
        let counts: Vec<usize> = (0..ranks).map(|rank| N * share(len, rank, ranks).len()).collect();
        ctx.complete(ctx.comm(span).all_gather(all.as_flattened_mut(), &counts));
    }
    all
}
