//! Textbook dense linear algebra in double complex, as a reference for tests. NaN fails every check.

use ndarray::{Array2, ArrayView2, s};
use num_complex::Complex64;

/// A dense matrix that is not distributed.
pub type Dense = Array2<Complex64>;

/// Returns a pseudorandom number with real and imaginary parts in [-1, 1]. The result depends only on the arguments.
pub fn noise(seed: u64, i: usize, j: usize) -> Complex64 {
    let mut state = seed ^ ((i as u64) << 40) ^ ((j as u64) << 16);
    let mut next = || {
        for _ in 0..3 {
            state = (state ^ (state >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d).wrapping_add(1);
        }
        (state >> 11) as f64 / (1u64 << 52) as f64 - 1.0
    };
    Complex64::new(next(), next())
}

/// Returns the conjugate transpose.
pub fn adjoint(a: &Dense) -> Dense {
    a.t().mapv(|x| x.conj())
}

/// Returns the Hermitian matrix with the given lower triangle.
pub fn hermitian(n: usize, lower: impl Fn(usize, usize) -> Complex64) -> Dense {
    Dense::from_shape_fn((n, n), |(i, j)| match i.cmp(&j) {
        std::cmp::Ordering::Greater => lower(i, j),
        std::cmp::Ordering::Equal => lower(i, j).re.into(),
        std::cmp::Ordering::Less => lower(j, i).conj(),
    })
}

/// Returns the maximum of nonnegative values, or NaN if any of them is NaN.
pub fn greatest(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().fold(0.0, |most, size| if size > most || size.is_nan() { size } else { most })
}

/// Returns the 1-norm: the largest sum of absolute values in a column.
pub fn one_norm(a: &Dense) -> f64 {
    greatest(a.columns().into_iter().map(|column| column.iter().map(|x| x.norm()).sum()))
}

/// Asserts that no element of `found` differs from `expected` by more than `tolerance`.
#[track_caller]
pub fn assert_near(what: &str, found: &Dense, expected: &Dense, tolerance: f64) {
    assert_eq!(found.dim(), expected.dim(), "{what}");
    let error = greatest((found - expected).iter().map(|x| x.norm()));
    assert!(error <= tolerance, "{what}: an error of {error:e}, where {tolerance:e} is allowed");
}

/// Computes `q = q (I - V T Vᴴ)`, where V equals `v` from row `top` on and is zero in the other rows.
pub fn reflect_columns(q: &mut Dense, top: usize, v: &Dense, t: ArrayView2<'_, Complex64>) {
    let mut part = q.slice_mut(s![.., top..top + v.nrows()]);
    let change = part.dot(v).dot(&t).dot(&adjoint(v));
    part -= &change;
}

/// Returns the eigenvalues of a Hermitian matrix in ascending order, computed with Jacobi rotations.
pub fn eigenvalues(a: &Dense) -> Vec<f64> {
    jacobi(a, |_, _| 1.0)
}

/// Returns the eigenvalues of a nonsingular graded Hermitian matrix in ascending order, each to high relative accuracy
/// (Demmel and Veselić, 1992).
pub fn graded_eigenvalues(a: &Dense) -> Vec<f64> {
    jacobi(a, |p, q| p.abs().sqrt() * q.abs().sqrt())
}

/// Runs Jacobi's method. Element (p, q) counts as zero if it is negligible compared with `measure` of the diagonal
/// elements p and q.
fn jacobi(a: &Dense, measure: fn(f64, f64) -> f64) -> Vec<f64> {
    let n = a.nrows();
    let scale = one_norm(a).max(f64::MIN_POSITIVE);
    let mut a = a.mapv(|x| x.unscale(scale));
    let pairs = || (0..n).flat_map(|q| (0..q).map(move |p| (p, q)));
    let counts = |a: &Dense, p: usize, q: usize| a[(p, q)].norm() > 1e-18 * measure(a[(p, p)].re, a[(q, q)].re);
    while pairs().any(|(p, q)| counts(&a, p, q)) {
        for (p, q) in pairs() {
            let (size, phase) = a[(p, q)].to_polar();
            let (sin, cos) = (0.5 * (2.0 * size / (a[(p, p)].re - a[(q, q)].re)).atan()).sin_cos();
            if counts(&a, p, q) {
                let sin = Complex64::from_polar(sin, phase);
                (0..n).for_each(|k| {
                    (a[(p, k)], a[(q, k)]) =
                        (cos * a[(p, k)] + sin * a[(q, k)], cos * a[(q, k)] - sin.conj() * a[(p, k)])
                });
                (0..n).for_each(|k| {
                    (a[(k, p)], a[(k, q)]) =
                        (cos * a[(k, p)] + sin.conj() * a[(k, q)], cos * a[(k, q)] - sin * a[(k, p)])
                });
                (a[(p, q)], a[(q, p)]) = Default::default();
            }
        }
    }
    let mut values: Vec<f64> = a.diag().iter().map(|x| x.re * scale).collect();
    values.sort_by(f64::total_cmp);
    values
}

/// Returns the allowed error, relative to the matrix norm, for a problem of order `n`.
pub fn tolerance(n: usize, epsilon: f64) -> f64 {
    (2 * n + 10) as f64 * epsilon
}

/// Asserts that `values` ascend, and are the eigenvalues of `a` from index `first` on.
#[track_caller]
pub fn assert_eigenvalues(a: &Dense, first: usize, values: &[f64], epsilon: f64) {
    assert!(values.is_sorted(), "{values:?}");
    let column = |values: &[f64]| Dense::from_shape_fn((values.len(), 1), |(i, _)| values[i].into());
    let expected = column(&eigenvalues(a)[first..][..values.len()]);
    assert_near("eigenvalues", &column(values), &expected, tolerance(a.nrows(), epsilon) * one_norm(a));
}

/// Asserts that `values` ascend, and that the columns of `z` are orthonormal eigenvectors for them.
#[track_caller]
pub fn assert_eigenpairs(a: &Dense, values: &[f64], z: &Dense, epsilon: f64) {
    assert!(values.is_sorted(), "{values:?}");
    let scaled = Dense::from_shape_fn(z.dim(), |(i, j)| z[(i, j)] * values[j]);
    let allowed = tolerance(a.nrows(), epsilon);
    assert_near("residual", &a.dot(z), &scaled, allowed * one_norm(a));
    assert_near("orthogonality", &adjoint(z).dot(z), &Dense::eye(values.len()), allowed);
}

/// Returns `a` with its rows permuted, so that a matrix that needed no pivoting needs it. The permutation depends only
/// on the number of rows.
pub fn shuffled(a: &Dense) -> Dense {
    let mut order = Vec::from_iter(0..a.nrows());
    order.sort_by(|&i, &j| noise(3, i, 0).re.total_cmp(&noise(3, j, 0).re));
    Dense::from_shape_fn(a.dim(), |(i, j)| a[(order[i], j)])
}

/// Asserts that `a = u diag(values) vh` is a singular value decomposition.
#[track_caller]
pub fn assert_svd(a: &Dense, u: &Dense, values: &[f64], vh: &Dense, epsilon: f64) {
    assert!(values.iter().chain(&[0.0]).rev().is_sorted(), "{values:?}");
    let scaled = Dense::from_shape_fn(u.dim(), |(i, j)| u[(i, j)] * values[j]);
    let allowed = tolerance(a.nrows().max(a.ncols()), epsilon);
    assert_near("U Σ Vᴴ", &scaled.dot(vh), a, allowed * values.first().unwrap_or(&0.0));
    assert_near("Uᴴ U", &adjoint(u).dot(u), &Dense::eye(values.len()), allowed);
    assert_near("Vᴴ V", &vh.dot(&adjoint(vh)), &Dense::eye(values.len()), allowed);
}

/// Orthonormalizes the columns of `a` by Gram-Schmidt, applied twice to each column.
pub fn orthonormal(mut a: Dense) -> Dense {
    for j in (0..a.ncols()).flat_map(|j| [j, j]) {
        let earlier = a.slice(s![.., ..j]).to_owned();
        let rest = &a.column(j) - &earlier.dot(&adjoint(&earlier).dot(&a.column(j)));
        let length = rest.iter().map(|x| x.norm_sqr()).sum::<f64>().sqrt();
        a.column_mut(j).assign(&(rest / length));
    }
    a
}

/// Asserts that each value has a relative error of at most `tolerance`.
#[track_caller]
pub fn assert_relative(what: &str, found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let error = greatest(found.iter().zip(expected).map(|(found, expected)| (found / expected - 1.0).abs()));
    assert!(error <= tolerance, "{what}: a relative error of {error:e}, where {tolerance:e} is allowed");
}
