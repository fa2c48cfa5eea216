//! The eigenproblem of a real symmetric tridiagonal matrix.
//!
//! The eigenvectors are represented as an operator, and never stored as an array: `Z = diag(leaves) M_L ... M_1`, with
//! one factor for each level of divide and conquer. `divide` computes the factors, and `multipole_stage` multiplies by
//! them. Every rank has the matrix and all the factors, in double precision whatever the caller's precision is.
//!
//! Each eigenvalue is accurate relative to its own magnitude, as far as the matrix determines it. The eigenvectors are
//! accurate at their own scale too, down to a `floor`. The floor is the smallest magnitude that must be resolved, and
//! is infinite for a matrix that is not graded.

mod bisect;
mod deflate;
mod divide;
mod jacobi;
mod leaf;
mod merge;
mod multipole;
mod multipole_stage;
mod operator;
mod secular;
mod tear;
#[cfg(test)]
mod tests;
mod tree;

pub(in crate::algorithms) use bisect::bisect;
pub(super) use divide::stedc;
pub(super) use multipole_stage::{MultipoleSizes, MultipoleStage};

use crate::comm::resting;
use crate::context::{Context, machine_of};
use crate::layout::{Span, share};
use crate::scalar::equilibrating_factor;
use crate::tuning::threads::{DIVISIONS_BETWEEN_CHECKPOINTS, DIVISIONS_IN_A_CHUNK};

#[derive(Clone, Debug)]
pub(in crate::algorithms) struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// The subdiagonal, which has one element fewer than the diagonal.
    pub off_diagonal: Vec<f64>,
}

impl Tridiagonal {
    /// Builds the matrix from rank 0's `entries`, which are the diagonal followed by the subdiagonal. The entries are
    /// broadcast, because deflation relies on all ranks having bitwise identical values. Collective.
    pub fn of_first_rank(ctx: &Context, mut entries: Vec<f64>) -> Self {
        ctx.comm(Span::All).broadcast_working(&mut entries, 0, &resting());
        Self::of_entries(entries)
    }

    /// Builds the matrix from `entries`, which are the diagonal followed by the subdiagonal. All ranks must already
    /// have identical entries.
    pub fn of_entries(mut entries: Vec<f64>) -> Self {
        Self { off_diagonal: entries.split_off(entries.len().div_ceil(2)), diagonal: entries }
    }

    /// Returns the sum of the absolute values in row `i`.
    pub fn row_sum(&self, i: usize) -> f64 {
        let beside = &self.off_diagonal[i.saturating_sub(1)..self.off_diagonal.len().min(i + 1)];
        beside.iter().fold(self.diagonal[i].abs(), |sum, e| sum + e.abs())
    }

    /// Returns the matrix scaled by the power of two that brings its largest element near 1, and that scale factor.
    fn equilibrated(&self) -> (Self, f64) {
        let largest = self.diagonal.iter().chain(&self.off_diagonal).fold(0.0, |most, x| x.abs().max(most));
        let factor = equilibrating_factor::<f64>(largest);
        let scaled = |entries: &[f64]| entries.iter().map(|x| x * factor).collect();
        (Self { diagonal: scaled(&self.diagonal), off_diagonal: scaled(&self.off_diagonal) }, factor)
    }
}

/// Returns `value(i)` for each `i` in `0..len`, on every rank. Each value is computed by one thread of one rank, and
/// costs about `cost` divisions. Collective.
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

/// Fills a `table` of records of `width` numbers on every rank. Each record is computed by one thread of one rank,
/// which calls `fill` at a cost of about `cost` divisions. The records are then all-gathered. Collective.
fn fill_records(ctx: &Context, table: &mut [f64], width: usize, cost: usize, fill: impl Fn(usize, &mut [f64]) + Sync) {
    let all = ctx.comm(Span::All);
    let round = all.size() * machine_of(ctx).threads * DIVISIONS_BETWEEN_CHECKPOINTS.div_ceil(cost.max(1));
    for (start, part) in (0..).step_by(round).zip(table.chunks_mut(round.saturating_mul(width))) {
        ctx.checkpoint();
        let len = part.len() / width;
        let own = share(len, all.rank(), all.size());
        let mut records: Vec<&mut [f64]> = part[own.start * width..own.end * width].chunks_mut(width).collect();
        let grain = DIVISIONS_IN_A_CHUNK.div_ceil(cost.max(1));
        ctx.team().visit(&mut records, grain, |i, record| fill(start + own.start + i, record));
        if all.size() > 1 {
            let counts: Vec<usize> = (0..all.size()).map(|rank| width * share(len, rank, all.size()).len()).collect();
            all.all_gather(part, &counts, &|| ctx.help_with_bulk());
        }
    }
}
