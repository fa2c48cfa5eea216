//! Finds the eigenpairs that a rank-one change `D + rho z zᵀ` leaves as they are (Dongarra and Sorensen,
//! SIAM J. Sci. Stat. Comput. 8, 1987). Every rank finds the same.
//!
//! What is dropped must be a rounding error twice over: of the norm, and of each value that it touches. The norm leaves out
//! the columns that the change does not reach, so a zero coupling splits the matrix.

use crate::device::Rotation;
use crate::scalar::hypot;

/// No size under this share of the norm matters. That keeps the squares in the secular equation within range.
const DEEPEST: f64 = 1e-60;

/// Under this, a norm counts as zero.
const LEAST_NORM: f64 = 1e-290;

pub(super) struct Deflation {
    /// What to do to the columns first, so that close values share one weight.
    pub rotations: Vec<Rotation>,
    /// The columns that remain, by strictly ascending value.
    pub kept: Vec<usize>,
    /// The columns that are eigenvectors.
    pub deflated: Vec<usize>,
    /// The greatest of `rho` and the values that it acts on.
    pub norm: f64,
}

/// `z` has norm 1, or `rho` is 0. `d` and `z` are rotated too.
pub(super) fn deflate(d: &mut [f64], z: &mut [f64], rho: f64, floor: f64, epsilon: f64) -> Deflation {
    let reached = d.iter().zip(&*z).filter(|(_, z)| **z != 0.0);
    let norm = reached.fold(rho.max(LEAST_NORM), |most, (d, _)| d.abs().max(most));
    let rounding = 2.0 * epsilon;

    // With S the roots of the values' sizes, the change to `S⁻¹ D S⁻¹` is `y yᵀ`.
    let root_of_size = |value: f64| value.abs().max(floor).max(DEEPEST * norm).sqrt();
    let y: Vec<f64> = d.iter().zip(&*z).map(|(&d, z)| rho.sqrt() * z.abs() / root_of_size(d)).collect();
    let reach = y.iter().map(|y| y * y).sum::<f64>().sqrt().min(1.0);

    let mut ascending: Vec<usize> = (0..d.len()).collect();
    ascending.sort_by(|&i, &j| d[i].total_cmp(&d[j]));

    let mut found = Deflation { rotations: Vec::new(), kept: Vec::new(), deflated: Vec::new(), norm };
    for x in ascending {
        if rho * z[x].abs() <= rounding * norm && y[x] * reach <= rounding {
            found.deflated.push(x);
            continue;
        }
        if let Some(&last) = found.kept.last() {
            // Moving the last one's weight to x couples the two by c s gap.
            let (weight, gap) = (hypot(z[x], z[last]), d[x] - d[last]);
            let (c, s) = (z[x] / weight, z[last] / weight);
            if (c * s * gap).abs() <= rounding * norm.min(root_of_size(d[x]) * root_of_size(d[last])) {
                // Each new value starts from the old one that it is nearer to.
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
