//! latrd: the columns of one panel, on the host, at two collectives each.
//!
//! One completes the column on every rank, which then all find its reflector v. The other sums `A v`, and carries
//! along all that the new column of W and the next column need from other ranks: `Wᴴ v`, `Vᴴ v`, and one row of each.

use std::ops::Range;

use crate::context::Context;
use crate::context::host_work::{HostMatrix, Householder, axpy, dot, larfg};
use crate::layout::{Axis, Span, intersect};
use crate::meter::count_work;
use crate::scalar::{Scalar, magnitude, real};

/// What a column leaves: two elements of the tridiagonal matrix, and its reflector's factor.
pub(super) struct Found<T> {
    pub diagonal: f64,
    pub below: f64,
    pub tau: T,
}

pub(super) struct Latrd<'a, T> {
    /// Deals the rows out to all ranks, in one piece each.
    owners: Axis,
    /// This rank's rows. The columns of V that have no reflector yet are the panel's own.
    v: HostMatrix<'a, T>,
    w: HostMatrix<'a, T>,
}

/// What is summed over the ranks for column j, in one message.
struct Sums<'a, T> {
    /// `A v`.
    product: &'a mut [T],
    /// The conjugates of row j + 1 of W and V come with `Wᴴ v` and `Vᴴ v`. Each has j elements.
    w_dots: &'a mut [T],
    v_dots: &'a mut [T],
    w_row: &'a mut [T],
    v_row: &'a mut [T],
}

impl<'a, T> Sums<'a, T> {
    fn within(mut message: &'a mut [T], j: usize) -> Self {
        let product = message.split_off_mut(..message.len() - 4 * j).expect("there is room");
        let [w_dots, v_dots, w_row, v_row] = [(); 4].map(|()| message.split_off_mut(..j).expect("there is room"));
        Self { product, w_dots, v_dots, w_row, v_row }
    }
}

impl<'a, T: Scalar> Latrd<'a, T> {
    /// `both` is V beside W.
    pub fn new(owners: Axis, both: HostMatrix<'a, T>) -> Self {
        let width = both.cols() / 2;
        let (v, w) = both.split_at_col(width);
        Self { owners, v, w }
    }

    /// `hemv(top, x, y, meanwhile)` adds this rank's terms of the product with the matrix from row `top` on. Collective.
    pub fn reduce(
        &mut self,
        ctx: &Context,
        found: &mut Vec<Found<T>>,
        hemv: impl Fn(usize, &[T], &mut [T], &mut dyn FnMut()),
    ) {
        let all = ctx.comm(Span::All);
        let mut column = vec![T::zero(); self.owners.len];
        let mut message = Vec::new();
        for j in 0..self.v.cols() {
            column[self.rows_of(self.owners.me, j)].copy_from_slice(&self.v.col(j)[self.stored_from(j)]);
            let counts: Vec<usize> = (0..all.size()).map(|rank| self.rows_of(rank, j).len()).collect();
            all.gather(&mut column[j..], &counts, |messages| messages.wait());

            let diagonal = column[j].parts().0;
            let reflector = &mut column[j + 1..];
            if reflector.is_empty() {
                return found.push(Found { diagonal, below: 0.0, tau: T::zero() });
            }
            let Householder { tau, beta } = larfg(reflector);
            found.push(Found { diagonal, below: beta, tau });

            message.clear();
            message.resize(reflector.len() + 4 * j, T::zero());
            let mut terms = Sums::within(&mut message, j);
            hemv(j + 1, reflector, std::mem::take(&mut terms.product), &mut || {
                self.contribute(j, reflector, &mut terms)
            });
            all.sum(bytemuck::cast_slice_mut::<T, T::Real>(&mut message), |messages| messages.wait());
            self.advance(j, reflector, tau, &Sums::within(&mut message, j));
        }
    }

    /// Sets this rank's terms of all but `A v`.
    fn contribute(&mut self, j: usize, reflector: &[T], terms: &mut Sums<'_, T>) {
        let own = self.within_reflector(j);
        let stored = self.stored_from(j + 1);
        for (matrix, dots, row) in
            [(&mut self.w, &mut terms.w_dots, &mut terms.w_row), (&mut self.v, &mut terms.v_dots, &mut terms.v_row)]
        {
            let earlier = matrix.sub(stored.clone(), 0..j);
            earlier.adjoint_product(&reflector[own.clone()], dots);
            if own.contains(&0) {
                (0..j).for_each(|k| row[k] = earlier[(0, k)].conjugate());
            }
        }
    }

    /// Stores column j of V and W, and brings the next column up to date. With `y = (A - V Wᴴ - W Vᴴ) v`, the column of
    /// W is `tau y - ½ |tau|² (vᴴ y) v`.
    fn advance(&mut self, j: usize, reflector: &[T], tau: T, sums: &Sums<'_, T>) {
        let Sums { product, w_dots, v_dots, w_row, v_row } = sums;
        let energy = dot(reflector, product).parts().0 - 2.0 * dot(v_dots, w_dots).parts().0;
        let shift = real::<T>(-0.5 * magnitude(tau).powi(2) * energy);
        let w_top = tau * (product[0] - dot(v_row, w_dots) - dot(w_row, v_dots)) + shift;

        let own = self.within_reflector(j);
        let stored = self.stored_from(j + 1);
        let width = self.v.cols();
        let (earlier_v, mut later_v) = self.v.sub(stored.clone(), 0..width).split_at_col(j);
        let (earlier_w, mut later_w) = self.w.sub(stored, 0..width).split_at_col(j);
        let new_v = &reflector[own.clone()];
        let new_w = later_w.col_mut(0);
        count_work::<T>((6 * j * own.len()) as f64);

        later_v.col_mut(0).copy_from_slice(new_v);
        new_w.copy_from_slice(&product[own]);
        earlier_v.subtract_product(w_dots, new_w);
        earlier_w.subtract_product(v_dots, new_w);
        new_w.iter_mut().zip(new_v).for_each(|(w, &v)| *w = tau * *w + shift * v);
        if j + 1 < width {
            let next = later_v.col_mut(1);
            earlier_w.subtract_product(v_row, next);
            earlier_v.subtract_product(w_row, next);
            axpy(-w_top.conjugate(), new_v, next);
            axpy(-T::one(), new_w, next);
        }
    }

    /// The rows of `rank`, from `top` on.
    fn rows_of(&self, rank: usize, top: usize) -> Range<usize> {
        intersect(&(top..self.owners.len), &self.owners.block_range(rank))
    }

    /// Where this rank stores its rows from `top` on.
    fn stored_from(&self, top: usize) -> Range<usize> {
        self.owners.local(top..self.owners.len)
    }

    /// This rank's elements of the reflector of column j, which starts in row j + 1.
    fn within_reflector(&self, j: usize) -> Range<usize> {
        let own = self.rows_of(self.owners.me, j + 1);
        own.start - (j + 1)..own.end - (j + 1)
    }
}
