//! Jacobi's method for a small matrix. For a graded matrix it computes each eigenpair accurately relative to its own
//! scale, whatever the order of the rows (Demmel and Veselić, SIAM J. Matrix Anal. Appl. 13, 1992).

use super::Tridiagonal;

/// The limit on the number of sweeps. Fewer than ten are usually needed.
const MOST_SWEEPS: usize = 60;

/// Replaces the diagonal of `t` by the unsorted eigenvalues, and returns the eigenvectors in column-major order.
/// Returns `None` if the iteration does not converge. Magnitudes below `floor` need not be resolved.
pub(super) fn solve(t: &mut Tridiagonal, floor: f64) -> Option<Vec<f64>> {
    let d = &mut t.diagonal;
    let n = d.len();
    let mut vectors = vec![0.0; n * n];
    vectors.iter_mut().step_by(n + 1).for_each(|x| *x = 1.0);
    // `off` stores both triangles of the off-diagonal part, and has a zero diagonal.
    let mut off = vec![0.0; n * n];
    for (i, &e) in t.off_diagonal.iter().enumerate() {
        off[i + 1 + i * n] = e;
        off[i + (i + 1) * n] = e;
    }

    for _ in 0..MOST_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (0..n).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let e = off[p + q * n];
            if e.abs() <= 0.5 * f64::EPSILON * d[p].abs().max(floor).sqrt() * d[q].abs().max(floor).sqrt() {
                continue;
            }
            is_diagonal = false;
            let half_gap = 0.5 * (d[q] - d[p]);
            let tangent = e / (half_gap + half_gap.hypot(e).copysign(half_gap));
            d[p] -= tangent * e;
            d[q] += tangent * e;
            off[p + q * n] = 0.0;
            off[q + p * n] = 0.0;
            for matrix in [&mut vectors, &mut off] {
                let (left, right) = matrix.split_at_mut(q * n);
                rotate(&mut left[p * n..][..n], &mut right[..n], tangent);
            }
            for k in 0..n {
                off[p + k * n] = off[k + p * n];
                off[q + k * n] = off[k + q * n];
            }
        }
        if is_diagonal {
            return Some(vectors);
        }
    }
    None
}

/// Applies the rotation with this `tangent` to two columns. Each element is updated by adding a correction, so that the
/// many small rotations near convergence add no errors.
fn rotate(left: &mut [f64], right: &mut [f64], tangent: f64) {
    let secant = (1.0 + tangent * tangent).sqrt();
    let sine = tangent / secant;
    let half_tangent = tangent / (1.0 + secant);
    for (x, y) in left.iter_mut().zip(right) {
        (*x, *y) = (*x - sine * (*y + half_tangent * *x), *y + sine * (*x - half_tangent * *y));
    }
}
