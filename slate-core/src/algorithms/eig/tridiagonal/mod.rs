//! The eigenproblem of a real symmetric tridiagonal matrix.
//!
//! Its vectors are an operator, and never an array: `Z = diag(leaves) M_L ... M_1`, with a factor for each level of divide and
//! conquer. `divide` finds the factors, and `basis` multiplies by them. Every rank has the matrix and all the factors, in double
//! precision whatever the caller's.
//!
//! Values are accurate at their own scale, as far as the matrix determines them. So are vectors, down to a `floor`: the
//! least size that matters, which is infinite for a matrix that is not graded.

mod basis;
mod bisect;
mod deflate;
mod divide;
mod jacobi;
mod leaf;
mod merge;
mod multipole;
mod operator;
mod secular;
mod tear;
#[cfg(test)]
mod tests;
mod tree;

pub(super) use basis::{Basis, BasisSizes};
pub(super) use bisect::bisect;
pub(super) use divide::{Factors, stedc};
pub(super) use merge::SECULAR_WORK;

use crate::context::Context;
use crate::layout::{Span, share};
use crate::scalar::equilibrating_factor;

#[derive(Clone, Debug)]
pub(super) struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// One shorter.
    pub off_diagonal: Vec<f64>,
}

impl Tridiagonal {
    /// The matrix whose diagonal and subdiagonal the first rank has, one after the other. Deflation relies on all ranks
    /// having the very same. Collective.
    pub fn of_first_rank(ctx: &Context, mut entries: Vec<f64>) -> Self {
        ctx.comm(Span::All).broadcast(&mut entries, 0).wait();
        Self::of_entries(entries)
    }

    /// The same for `entries` that all ranks have.
    pub fn of_entries(mut entries: Vec<f64>) -> Self {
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

/// `value(i)` for each `i` in `0..len`, computed once among the threads of all ranks, and known to them all. A value costs
/// about `cost` divisions. Collective.
fn tabulate<const N: usize>(
    ctx: &Context,
    len: usize,
    cost: usize,
    value: impl Fn(usize) -> [f64; N] + Sync,
) -> Vec<[f64; N]> {
    let mut all = vec![[0.0; N]; len];
    fill_records(ctx, all.as_flattened_mut(), N, cost, |i, record| record.copy_from_slice(&value(i)));
    all
}

/// The same for a `table` of records that are `width` long.
fn fill_records(ctx: &Context, table: &mut [f64], width: usize, cost: usize, fill: impl Fn(usize, &mut [f64]) + Sync) {
    const DIVISIONS_IN_A_CHUNK: usize = 1 << 16;
    let all = ctx.comm(Span::All);
    let len = table.len() / width;
    let own = share(len, all.rank(), all.size());
    let mut records: Vec<&mut [f64]> = table[own.start * width..own.end * width].chunks_mut(width).collect();
    ctx.team().visit(&mut records, DIVISIONS_IN_A_CHUNK.div_ceil(cost.max(1)), |i, record| fill(own.start + i, record));
    if all.size() > 1 && len > 0 {
        let counts: Vec<usize> = (0..all.size()).map(|rank| width * share(len, rank, all.size()).len()).collect();
        all.gather(table, &counts, |messages| ctx.complete(messages));
    }
}
