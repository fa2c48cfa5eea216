//! latrd: reduces the columns of one panel, on the host. Vectors are sent only within process rows, and between the
//! partner ranks of a transposition.
//!
//! A process row's rows of the panel are split among its ranks, and each rank owns one *share*. For each column:
//!
//! 1. The process row gathers the column, and each process column computes the reflector v.
//! 2. v is redistributed like the matrix's columns, and each rank forms its contribution to `A v`. The part of the
//!    result that is distributed like the columns is then redistributed like the rows.
//! 3. The process row sums each share on its owner (a reduce-scatter). The same messages carry a few [sums](Sums) that
//!    all ranks need.
//! 4. Each owner computes its share of the column of W, and updates its share of the next column.
//!
//! Each element of a column is therefore computed on one rank only. Redundant copies would not be safe: a column may
//! consist entirely of rounding errors, and then the copies would disagree.

use std::ops::Range;

use super::larfg::larfg;
use super::multiply::Multiplier;
use crate::comm::NO_WORK;
use crate::context::Context;
use crate::context::host_work::{HostMatrix, Householder, axpy, dot};
use crate::dist::{Dist, VectorTranspose};
use crate::layout::{Band, intersect, share};
use crate::meter::count_work;
use crate::scalar::{Scalar, magnitude, real};

/// The results of reducing one column: two elements of the tridiagonal matrix, and the reflector's `tau`.
pub(super) struct ReducedColumn<T> {
    /// The diagonal element in the process row that owns it, and zero elsewhere.
    pub diagonal: f64,
    pub below: f64,
    pub tau: T,
}

pub(super) struct Latrd<'a, T> {
    /// The trailing matrix, starting at the panel's first row and column. `triangle` says which triangle is stored.
    pub a: Dist<T>,
    pub triangle: Band,
    /// This process row's rows of V, and in `w` those of W. A column of V that has not been reduced yet holds the
    /// corresponding column of the panel.
    pub v: HostMatrix<'a, T>,
    pub w: HostMatrix<'a, T>,
    /// A second copy of V, distributed like the columns of `a`.
    pub v_mr: HostMatrix<'a, T>,
}

/// The values that are summed over all ranks for column j. They are packed into one message.
struct Sums<'a, T> {
    /// `vᴴ A v`.
    quadratic: &'a mut T,
    /// The first element of `A v`.
    head: &'a mut T,
    /// `Wᴴ v`. The next fields are `Vᴴ v`, and the conjugates of row j + 1 of W and of V. Each has j elements.
    w_dots: &'a mut [T],
    v_dots: &'a mut [T],
    w_row: &'a mut [T],
    v_row: &'a mut [T],
}

impl<'a, T> Sums<'a, T> {
    fn within(mut message: &'a mut [T], j: usize) -> Self {
        let [w_dots, v_dots, w_row, v_row] = [(); 4].map(|()| message.split_off_mut(..j).expect("there is room"));
        let [quadratic, head] = message else { unreachable!("two numbers are left") };
        Self { quadratic, head, w_dots, v_dots, w_row, v_row }
    }
}

impl<T: Scalar> Latrd<'_, T> {
    /// Reduces the panel, and appends each column's result to `results`. Afterwards every rank has its process row's
    /// rows of V and W. Collective.
    pub fn reduce(&mut self, ctx: &Context, multiplier: &Multiplier<T>, results: &mut Vec<ReducedColumn<T>>) {
        let Dist { rows, cols, .. } = self.a;
        let turn = VectorTranspose::new(ctx.place(), rows, cols);
        let turn_back = turn.reversed();
        let [mut y_mc, mut y_mr] = [rows, cols].map(|axis| vec![T::zero(); axis.local_len()]);
        for j in 0..self.v.cols() {
            let from_diagonal = rows.before(j, rows.me);
            if j > 0 {
                let counts = self.counts(j, 1);
                ctx.comm(cols.span).all_gather(&mut self.v.col_mut(j)[from_diagonal..], &counts, NO_WORK);
            }
            let diagonal = if rows.owner(j) == rows.me { self.v.col(j)[from_diagonal].parts().0 } else { 0.0 };
            if j + 1 == rows.len {
                return results.push(ReducedColumn { diagonal, below: 0.0, tau: T::zero() });
            }
            let [top, left] = [rows, cols].map(|axis| axis.before(j + 1, axis.me));
            let has_head = rows.owner(j + 1) == rows.me;
            let Householder { tau, beta, .. } = larfg(ctx.comm(rows.span), &mut self.v.col_mut(j)[top..], has_head);
            results.push(ReducedColumn { diagonal, below: beta, tau });

            turn.run(ctx, self.v.col(j), self.v_mr.col_mut(j), |from, to| to.copy_from_slice(from));
            let mut message = vec![T::zero(); 4 * j + 2];
            let mut terms = Sums::within(&mut message, j);
            let a22 = self.a.sub(j + 1..rows.len, j + 1..rows.len);
            let v = [&self.v.col(j)[top..], &self.v_mr.col(j)[left..]];
            let y = [&mut y_mc[top..], &mut y_mr[left..]];
            multiplier.run(ctx, a22, self.triangle, v, y, &mut || self.contribute(j, &mut terms));
            turn_back.run(ctx, &y_mr, &mut y_mc, |from, to| axpy(T::one(), from, to));
            *terms.quadratic = dot(v[0], &y_mc[top..]);
            *terms.head = if has_head { y_mc[top] } else { T::zero() };

            let product = self.sum(ctx, j, &y_mc, &mut message);
            self.advance(j, tau, &product, &Sums::within(&mut message, j));
        }
        self.gather_w(ctx);
    }

    /// Sets this rank's contribution to the sums that do not depend on `A v`.
    fn contribute(&self, j: usize, terms: &mut Sums<'_, T>) {
        let rows = self.a.rows;
        let own = self.share_of(self.a.cols.me, j + 1);
        let has_head = rows.owner(j + 1) == rows.me && own.contains(&rows.before(j + 1, rows.me));
        for (matrix, dots, row) in
            [(&self.w, &mut terms.w_dots, &mut terms.w_row), (&self.v, &mut terms.v_dots, &mut terms.v_row)]
        {
            matrix.adjoint_product(own.clone(), &self.v.col(j)[own.clone()], dots);
            if has_head {
                (0..j).for_each(|k| row[k] = matrix[(own.start, k)].conjugate());
            }
        }
    }

    /// Sums `terms` over the process row, and returns this rank's share of the result. Also sums `numbers` over all
    /// ranks, in place. Collective.
    fn sum(&self, ctx: &Context, j: usize, terms: &[T], numbers: &mut [T]) -> Vec<T> {
        let Dist { rows, cols, .. } = self.a;
        ctx.comm(rows.span).sum(numbers, NO_WORK);
        // A copy of `numbers` is appended to each share, so one reduce-scatter also sums them over the process row.
        let parts = Vec::from_iter((0..cols.procs).map(|rank| [&terms[self.share_of(rank, j + 1)], &*numbers]));
        let counts = Vec::from_iter(parts.iter().map(|[share, numbers]| share.len() + numbers.len()));
        let mut all = parts.as_flattened().concat();
        ctx.comm(cols.span).reduce_scatter(&mut all, &counts, NO_WORK);
        let own = &all[counts[..cols.me].iter().sum()..][..counts[cols.me]];
        let (share, sums) = own.split_at(own.len() - numbers.len());
        numbers.copy_from_slice(sums);
        share.to_vec()
    }

    /// Stores this rank's share of column j of W, and updates its share of the panel's next column. With
    /// `y = (A - V Wᴴ - W Vᴴ) v`, the column of W is `tau y - ½ |tau|² (vᴴ y) v`.
    fn advance(&mut self, j: usize, tau: T, product: &[T], sums: &Sums<'_, T>) {
        let Sums { quadratic, head, w_dots, v_dots, w_row, v_row } = sums;
        let v_dot_y = quadratic.parts().0 - 2.0 * dot(v_dots, w_dots).parts().0;
        let shift = real::<T>(-0.5 * magnitude(tau).powi(2) * v_dot_y);
        let w_top = tau * (**head - dot(v_row, w_dots) - dot(w_row, v_dots)) + shift;

        let own = self.share_of(self.a.cols.me, j + 1);
        let width = self.v.cols();
        let (earlier_v, later_v) = self.v.sub(own.clone(), 0..width).split_at_col(j);
        let (earlier_w, mut later_w) = self.w.sub(own.clone(), 0..width).split_at_col(j);
        let (new_v, mut unreduced) = later_v.split_at_col(1);
        let new_v = new_v.col(0);
        let new_w = later_w.col_mut(0);
        count_work::<T>((6 * j * own.len()) as f64);

        new_w.copy_from_slice(product);
        earlier_v.subtract_product(w_dots, new_w);
        earlier_w.subtract_product(v_dots, new_w);
        new_w.iter_mut().zip(new_v).for_each(|(w, &v)| *w = tau * *w + shift * v);
        if j + 1 < width {
            let next = unreduced.col_mut(0);
            earlier_w.subtract_product(v_row, next);
            earlier_v.subtract_product(w_row, next);
            axpy(-w_top.conjugate(), new_v, next);
            axpy(-T::one(), new_w, next);
        }
    }

    /// Gathers the shares of W below the panel's top square on all ranks of the process row. Collective.
    fn gather_w(&mut self, ctx: &Context) {
        let sharers = self.a.cols;
        let width = self.w.cols();
        if sharers.procs == 1 {
            return;
        }
        let shares = Vec::from_iter((0..sharers.procs).map(|rank| self.share_of(rank, width)));
        let columns = || shares.iter().flat_map(|rows| (0..width).map(move |j| (j, rows.clone())));
        let mut all = Vec::from_iter(columns().map(|(j, rows)| &self.w.col(j)[rows])).concat();
        ctx.comm(sharers.span).all_gather(&mut all, &self.counts(width, width), NO_WORK);
        let mut rest = &all[..];
        for (j, rows) in columns() {
            self.w.col_mut(j)[rows.clone()].copy_from_slice(rest.split_off(..rows.len()).expect("the shares add up"));
        }
    }

    /// Returns the local rows in the share of `rank` within the process row, restricted to the global rows from `top`
    /// on.
    fn share_of(&self, rank: usize, top: usize) -> Range<usize> {
        let stored = self.v.rows();
        intersect(&(self.a.rows.before(top, self.a.rows.me)..stored), &share(stored, rank, self.a.cols.procs))
    }

    /// Returns the number of elements in each rank's share of `columns` columns, from global row `top` on.
    fn counts(&self, top: usize, columns: usize) -> Vec<usize> {
        (0..self.a.cols.procs).map(|rank| self.share_of(rank, top).len() * columns).collect()
    }
}
