//! Deflation: finds the eigenpairs of D that the rank-one update `D + rho z zᵀ` leaves unchanged (Dongarra and
//! Sorensen, SIAM J. Sci. Stat. Comput. 8, 1987). Every rank computes the same result.
//!
//! A term is dropped only if it is at rounding level relative to both the norm and each eigenvalue that it affects. The
//! norm excludes the columns in which z is zero, so a zero off-diagonal element splits the matrix.

use crate::device::Rotation;
use crate::scalar::hypot;
use crate::scalar::order::ascending_order;

/// Magnitudes below this fraction of the norm are not resolved. The limit keeps the squares in the secular equation
/// within range.
const LEAST_RELATIVE_SIZE: f64 = 1e-60;

/// A norm below this value counts as zero.
const LEAST_NORM: f64 = 1e-290;

pub(super) struct Deflation {
    /// The rotations to apply to the columns first. Each one moves the weight of two close eigenvalues onto one of
    /// them.
    pub rotations: Vec<Rotation>,
    /// The columns that are not deflated, in strictly ascending order of eigenvalue.
    pub kept: Vec<usize>,
    /// The deflated columns, which are already eigenvectors.
    pub deflated: Vec<usize>,
    /// The maximum of `rho` and the magnitudes of the elements of `d` for which z is not zero.
    pub norm: f64,
}

/// Deflates `diag(d) + rho z zᵀ`, and applies the rotations to `d` and `z`. Either `z` has norm 1, or `rho` is 0.
/// Magnitudes below `floor` need not be resolved.
pub(super) fn deflate(d: &mut [f64], z: &mut [f64], rho: f64, floor: f64, epsilon: f64) -> Deflation {
    let reached = d.iter().zip(&*z).filter(|(_, z)| **z != 0.0);
    let norm = reached.fold(rho.max(LEAST_NORM), |most, (d, _)| d.abs().max(most));
    let rounding = 2.0 * epsilon;

    // Let S be the diagonal matrix of the square roots of `|d|`. The update of `S⁻¹ D S⁻¹` is then `y yᵀ`.
    let root_of_size = |value: f64| value.abs().max(floor).max(LEAST_RELATIVE_SIZE * norm).sqrt();
    let y: Vec<f64> = d.iter().zip(&*z).map(|(&d, z)| rho.sqrt() * z.abs() / root_of_size(d)).collect();
    let reach = y.iter().map(|y| y * y).sum::<f64>().sqrt().min(1.0);

    let ascending = ascending_order(d);

    let mut found = Deflation { rotations: Vec::new(), kept: Vec::new(), deflated: Vec::new(), norm };
    for x in ascending {
        if rho * z[x].abs() <= rounding * norm && y[x] * reach <= rounding {
            found.deflated.push(x);
            continue;
        }
        if let Some(&last) = found.kept.last() {
            // The rotation that moves the weight of column `last` to column x creates the off-diagonal element c s gap.
            let (weight, gap) = (hypot(z[x], z[last]), d[x] - d[last]);
            let (c, s) = (z[x] / weight, z[last] / weight);
            if (c * s * gap).abs() <= rounding * norm.min(root_of_size(d[x]) * root_of_size(d[last])) {
                // Each new value is computed as a correction to the nearer of the two old values.
                (d[x], d[last]) = if s.abs() < c.abs() {
                    (d[x] - s * s * gap, d[last] + s * s * gap)
                } else {
                    (d[last] + c * c * gap, d[x] - c * c * gap)
                };
                (z[x], z[last]) = (weight, 0.0);
                found.rotations.push(Rotation { x, y: last, c, s });
                found.kept.pop();
                found.deflated.push(last);
            }
        }
        found.kept.push(x);
    }
    found
}
