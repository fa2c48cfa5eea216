//! The QR factorization of a panel, and the Householder form of a given Q.
//!
//! Both run on one thread, which owns the blocks. That is the reason for every `unsafe` block here.

use pulp::Simd;

use super::Blas;
use super::columns::{Columns, by_groups, dot};
use super::householder::reflect;
use crate::device::Gemm;
use crate::layout::Block;
use crate::scalar::Scalar;
use crate::scalar::simd::dispatch;
use crate::tuning::host::UNBLOCKED_QR_COLUMNS;

/// Recursive QR, after Elmroth and Gustavson (IBM J. Res. Dev. 44, 2000).
pub(super) fn factor<T: Scalar>(blas: &Blas, v: Block<T>, r: Block<T>, t: Block<T>) {
    let m = v.rows();
    let n = v.cols();
    if n <= UNBLOCKED_QR_COLUMNS {
        return factor_unblocked(v, r, t);
    }
    let one = T::one();
    let zero = T::zero();
    let gemm = |alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>| {
        // SAFETY: the operation owns its blocks, and runs on one thread.
        unsafe { blas.gemm(Gemm::new(alpha, a, b, beta, c)) }
    };
    let k = (n / 2).next_multiple_of(UNBLOCKED_QR_COLUMNS);
    let quarters = |a: Block<T>| [a.sub(0..k, 0..k), a.sub(0..k, k..n), a.sub(k..n, 0..k), a.sub(k..n, k..n)];
    let [r11, r12, r21, r22] = quarters(r);
    let [t11, t12, t21, t22] = quarters(t);
    let v1 = v.col_range(0..k);
    let right = v.col_range(k..n);
    let v2 = v.sub(k..m, k..n);

    factor(blas, v1, r11, t11);
    gemm(one, v1.h(), right, zero, r12);
    gemm(one, t11.h(), r12, zero, t12);
    gemm(-one, v1, t12, one, right);
    factor(blas, v2, r22, t22);

    // T12 = -T11 (V1ᴴ V2) T22. R12 serves as workspace here, and gets its final value afterwards.
    gemm(one, v1.row_range(k..m).h(), v2, zero, t12);
    gemm(one, t12, t22, zero, r12);
    gemm(-one, t11, r12, zero, t12);
    // SAFETY: the operation owns its blocks, and runs on one thread.
    (0..n - k).for_each(|j| unsafe { r12.col_mut(j).copy_from_slice(&right.col(j)[..k]) });
    [right.row_range(0..k), r21, t21].into_iter().for_each(clear);
}

/// QR with one reflector at a time.
pub(super) fn factor_unblocked<T: Scalar>(v: Block<T>, r: Block<T>, t: Block<T>) {
    clear(r);
    dispatch!(|simd| by_columns(simd, v, r, t));
}

fn clear<T: Scalar>(a: Block<T>) {
    // SAFETY: the operation owns its blocks, and runs on one thread.
    (0..a.cols()).for_each(|j| unsafe { a.col_mut(j).fill(T::zero()) });
}

#[inline(always)]
fn by_columns<T: Scalar, S: Simd>(simd: S, v: Block<T>, r: Block<T>, t: Block<T>) {
    for j in 0..v.cols() {
        // SAFETY: the operation owns its blocks, and no two live slices share a column.
        unsafe {
            let (above, reflector) = v.col_mut(j).split_at_mut(j);
            let (tau, beta) = reflect(simd, reflector);
            r.col_mut(j)[..j].swap_with_slice(above);
            *r.at(j, j) = beta;

            by_groups!(4, j + 1..v.cols(), |next, C| {
                let columns = Columns::<T, S, C>::new(simd, v.at(j, next), v.ld());
                columns.update([reflector], [columns.dots(reflector).map(|dot| -tau.conjugate() * dot)]);
            });
            extend_factor(t, j, tau, |k| dot(simd, &v.col(k)[j..], reflector));
        }
    }
}

/// Sets column `j` of T, as larft does. `product(k)` is the inner product of reflector k with reflector `j`.
#[inline(always)]
fn extend_factor<T: Scalar>(t: Block<T>, j: usize, tau: T, product: impl Fn(usize) -> T) {
    // SAFETY: the operation owns `t`, and column `j` differs from the earlier columns that are read.
    unsafe {
        let column = t.col_mut(j);
        column.fill(T::zero());
        column[j] = tau;
        for k in 0..j {
            let factor = -tau * product(k);
            column.iter_mut().zip(&t.col(k)[..=k]).for_each(|(x, &earlier)| *x += earlier * factor);
        }
    }
}

pub(super) fn triangular_factor<T: Scalar>(gram: Block<T>, taus: Block<T>, t: Block<T>) {
    // SAFETY: the operation owns its blocks, and runs on one thread.
    (0..t.cols()).for_each(|j| unsafe { extend_factor(t, j, *taus.at(0, j), |k| *gram.at(k, j)) });
}

/// Householder reconstruction, after Ballard, Demmel, Grigori, Jacquelin, Knight and Nguyen (J. Parallel Distrib.
/// Comput. 85, 2015). Each sign is chosen to make its pivot at least 1 in magnitude, so the LU factorization needs no
/// pivoting.
pub(super) fn reconstruct<T: Scalar>(q: Block<T>, u_inverse: Block<T>, r: Block<T>, t: Block<T>) {
    let n = q.cols();
    // SAFETY: the operation owns its blocks, and no two live slices share a column.
    unsafe {
        let subtract = |a: Block<T>, from: usize, factor: T, to: usize, rows: std::ops::Range<usize>| {
            a.col_mut(to)[rows.clone()].iter_mut().zip(&a.col(from)[rows]).for_each(|(y, &x)| *y -= x * factor);
        };
        for j in 0..n {
            // Column j of L and U.
            (0..j).for_each(|k| subtract(q, k, *q.at(k, j), j, k + 1..n));
            let sign = if (*q.at(j, j)).parts().0 > 0.0 { -T::one() } else { T::one() };
            *q.at(j, j) -= sign;
            let pivot_inverse = T::one() / *q.at(j, j);
            q.col_mut(j)[j + 1..].iter_mut().for_each(|x| *x *= pivot_inverse);
            (j..n).for_each(|k| *r.at(j, k) *= sign);

            // Column j of U⁻¹ U = I, and of T Lᴴ = -U S.
            for i in 0..n {
                *u_inverse.at(i, j) = if i == j { T::one() } else { T::zero() };
                *t.at(i, j) = if i <= j { -*q.at(i, j) * sign } else { T::zero() };
            }
            for k in 0..j {
                subtract(u_inverse, k, *q.at(k, j), j, 0..k + 1);
                subtract(t, k, (*q.at(j, k)).conjugate(), j, 0..k + 1);
            }
            u_inverse.col_mut(j).iter_mut().for_each(|x| *x *= pivot_inverse);
            q.col_mut(j)[..j].fill(T::zero());
            *q.at(j, j) = T::one();
        }
    }
}
