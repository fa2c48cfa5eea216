//! The leaves of divide and conquer: the implicit QR iteration with Wilkinson's shift (Golub and Van Loan,
//! Matrix Computations, section 8.3), or for a graded leaf Jacobi's method.

use super::{Tridiagonal, jacobi};

/// The QR iteration's errors are relative to the norm. Jacobi's method is used instead if the norm exceeds both a
/// diagonal element and the floor by more than this factor.
const SPREAD: f64 = 100.0;

/// The QR iterations allowed for each eigenvalue. Two or three are usually needed.
const MOST_ITERATIONS: usize = 40;

/// Replaces `d` by the unsorted eigenvalues, and returns the eigenvectors in column-major order. Returns `None` if the
/// iteration does not converge. Magnitudes below `floor` need not be resolved.
pub(super) fn solve(d: &mut [f64], off_diagonal: &[f64], floor: f64) -> Option<Vec<f64>> {
    let (mut t, factor) = Tridiagonal { diagonal: d.to_vec(), off_diagonal: off_diagonal.to_vec() }.equilibrated();
    let floor = floor * factor;
    // Only the diagonal is tested. In a graded matrix `D M D` the eigenvalues scale like the diagonal, while the other
    // elements of a row may be far larger.
    let is_graded = t.diagonal.iter().any(|d| d.abs().max(floor) * SPREAD < 1.0);
    let vectors = if is_graded { jacobi::solve(&mut t, floor) } else { by_qr(&mut t.diagonal, &mut t.off_diagonal) };
    d.iter_mut().zip(t.diagonal).for_each(|(d, value)| *d = value / factor);
    vectors
}

/// Runs the QR iteration on a matrix whose norm is about 1, with diagonal `d` and off-diagonal `e`. Replaces `d` by the
/// eigenvalues and returns the eigenvectors, or `None` if the iteration does not converge.
fn by_qr(d: &mut [f64], e: &mut [f64]) -> Option<Vec<f64>> {
    let n = d.len();
    let mut q = vec![0.0; n * n];
    q.iter_mut().step_by(n + 1).for_each(|x| *x = 1.0);

    for _ in 0..=MOST_ITERATIONS * n {
        let is_coupled = |i: &usize| e[*i].abs() > 0.5 * f64::EPSILON * (d[*i].abs() + d[i + 1].abs() + f64::EPSILON);
        let Some(last) = (0..e.len()).rfind(is_coupled) else { return Some(q) };
        let first = (0..=last).rev().take_while(is_coupled).last().unwrap_or(last);
        iterate(&mut d[first..last + 2], &mut e[first..=last], &mut q[first * n..(last + 2) * n]);
    }
    None
}

/// Does one implicit QR step on an unreduced block, and applies its rotations to that block's columns of Q.
fn iterate(d: &mut [f64], e: &mut [f64], q: &mut [f64]) {
    let (last, rows) = (e.len() - 1, q.len() / d.len());
    let half_gap = 0.5 * (d[last] - d[last + 1]);
    let shift = d[last + 1] - e[last].powi(2) / (half_gap + half_gap.hypot(e[last]).copysign(half_gap));

    // Each rotation annihilates the bulge against the element above it.
    let (mut above, mut bulge) = (d[0] - shift, e[0]);
    for k in 0..=last {
        let length = (above * above + bulge * bulge).sqrt();
        let (c, s) = if length > 1e-150 { (above / length, bulge / length) } else { (1.0, 0.0) };
        if k > 0 {
            e[k - 1] = c * above + s * bulge;
        }
        let mixed = s * (d[k + 1] - d[k]) + 2.0 * c * e[k];
        (d[k], d[k + 1], e[k]) = (d[k] + s * mixed, d[k + 1] - s * mixed, c * mixed - e[k]);
        if k < last {
            (above, bulge) = (e[k], s * e[k + 1]);
            e[k + 1] *= c;
        }
        let (left, right) = q[k * rows..(k + 2) * rows].split_at_mut(rows);
        for (x, y) in left.iter_mut().zip(right) {
            (*x, *y) = (c * *x + s * *y, c * *y - s * *x);
        }
    }
}
