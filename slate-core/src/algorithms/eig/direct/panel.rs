//! The columns of one panel, at two collectives each.
//!
//! One completes the column on every rank, which then all find its reflector v. The other sums `A v`, and carries
//! along all that the new column of W and the next column need from other ranks: `Wᴴ v`, `Vᴴ v`, and one row of each.
//!
//! The panel is host memory that nothing queued uses. That is the reason for every `unsafe` block here.

use std::ops::Range;

use crate::comm::Reduction;
use crate::context::Context;
use crate::host::vectors::{adjoint_product, axpy, dot, reflect, subtract_product};
use crate::layout::{Axis, Block, Span, intersect};
use crate::meter::count_work;
use crate::scalar::{Scalar, magnitude, real};

/// What a column leaves: two elements of the tridiagonal matrix, and its reflector's factor.
pub(super) struct Found<T> {
    pub diagonal: f64,
    pub below: f64,
    pub tau: T,
}

pub(super) struct Panel<T> {
    /// Deals the rows out to all ranks, in one piece each.
    owners: Axis,
    v: Block<T>,
    w: Block<T>,
}

impl<T: Scalar> Panel<T> {
    pub fn new(owners: Axis, both: Block<T>) -> Self {
        let width = both.cols() / 2;
        Self { owners, v: both.col_range(0..width), w: both.col_range(width..2 * width) }
    }

    /// The rows of `rank`, from `top` on.
    fn rows_of(&self, rank: usize, top: usize) -> Range<usize> {
        intersect(&(top..self.owners.len), &self.owners.block_range(rank))
    }

    /// This rank's rows of V and W from `top` on, and where they lie in a vector that starts there.
    fn own(&self, top: usize) -> ([Block<T>; 2], Range<usize>) {
        let (own, local) = (self.rows_of(self.owners.me, top), self.owners.local(top..self.owners.len));
        ([self.v, self.w].map(|x| x.row_range(local.clone())), own.start - top..own.end - top)
    }

    /// `multiply(top, x, y, meanwhile)` adds this rank's terms of the product with the matrix from row `top` on.
    pub fn reduce(
        &self,
        ctx: &Context,
        found: &mut Vec<Found<T>>,
        multiply: impl Fn(usize, &[T], &mut [T], &mut dyn FnMut()),
    ) {
        let (all, m) = (ctx.comm(Span::All), self.owners.len);
        let (mut column, mut sums) = (vec![T::zero(); m], Vec::new());
        for j in 0..self.v.cols() {
            let ([v, _], own) = self.own(j);
            // SAFETY: see the module's note.
            column[j..][own].copy_from_slice(unsafe { v.col(j) });
            let counts: Vec<usize> = (0..all.size()).map(|rank| self.rows_of(rank, j).len()).collect();
            all.all_gather(&mut column[j..], &counts).wait();

            let (diagonal, reflector) = (column[j].parts().0, &mut column[j + 1..]);
            if reflector.is_empty() {
                return found.push(Found { diagonal, below: 0.0, tau: T::zero() });
            }
            let (tau, below) = reflect(reflector);
            found.push(Found { diagonal, below: below.parts().0, tau });

            sums.clear();
            sums.resize(reflector.len() + 4 * j, T::zero());
            let (product, small) = sums.split_at_mut(reflector.len());
            multiply(j + 1, reflector, product, &mut || self.contribute(j, reflector, small));
            all.all_reduce(pulp::bytemuck::cast_slice_mut::<T, T::Real>(&mut sums), Reduction::Sum).wait();
            self.advance(j, reflector, tau, sums.split_at(reflector.len()));
        }
    }

    /// Sets this rank's terms of `Wᴴ v` and `Vᴴ v`, and of the conjugates of row j + 1 of W and V.
    fn contribute(&self, j: usize, reflector: &[T], small: &mut [T]) {
        let (([v, w], own), (dots, rows)) = (self.own(j + 1), small.split_at_mut(2 * j));
        for (index, earlier) in [w, v].into_iter().map(|x| x.col_range(0..j)).enumerate() {
            // SAFETY: see the module's note.
            unsafe {
                adjoint_product(&mut dots[index * j..], earlier, &reflector[own.clone()]);
                if own.contains(&0) {
                    (0..j).for_each(|k| rows[index * j + k] = (*earlier.at(0, k)).conjugate());
                }
            }
        }
    }

    /// Stores column j of V and W, and brings the next column up to date. With `y = (A - V Wᴴ - W Vᴴ) v`, the column of
    /// W is `tau y - ½ |tau|² (vᴴ y) v`.
    fn advance(&self, j: usize, reflector: &[T], tau: T, (product, small): (&[T], &[T])) {
        let (([v, w], own), [w_dots, v_dots, w_row, v_row]) =
            (self.own(j + 1), [0, 1, 2, 3].map(|part| &small[part * j..][..j]));
        let energy = dot(reflector, product).parts().0 - 2.0 * dot(v_dots, w_dots).parts().0;
        let shift = real::<T>(-0.5 * magnitude(tau).powi(2) * energy);
        let w_top = tau * (product[0] - dot(v_row, w_dots) - dot(w_row, v_dots)) + shift;
        let [earlier_v, earlier_w] = [v, w].map(|x| x.col_range(0..j));
        count_work::<T>((6 * j * own.len()) as f64);

        // SAFETY: see the module's note. No two live slices share a column.
        unsafe {
            let (new_v, new_w) = (v.col_mut(j), w.col_mut(j));
            new_v.copy_from_slice(&reflector[own.clone()]);
            new_w.copy_from_slice(&product[own]);
            subtract_product(new_w, earlier_v, w_dots);
            subtract_product(new_w, earlier_w, v_dots);
            new_w.iter_mut().zip(&*new_v).for_each(|(w, &v)| *w = tau * *w + shift * v);
            if j + 1 < v.cols() {
                let next = v.col_mut(j + 1);
                subtract_product(next, earlier_w, v_row);
                subtract_product(next, earlier_v, w_row);
                axpy(-w_top.conjugate(), new_v, next);
                axpy(-T::one(), new_w, next);
            }
        }
    }
}
