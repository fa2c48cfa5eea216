//! Finds the eigenpairs that a rank-one change `D + rho z zᵀ` leaves as they are (Dongarra and Sorensen,
//! SIAM J. Sci. Stat. Comput. 8, 1987). Every rank finds the same.

use crate::device::Rotation;

/// Under this, a block counts as zero. It keeps the squares in the secular equation within range.
const LEAST_NORM: f64 = 1e-30;

/// The rows in which a column of the two halves' eigenvectors is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Support {
    Top,
    Both,
    Bottom,
}

pub(super) struct Deflation {
    /// What to do to the columns first, so that close values share one weight.
    pub rotations: Vec<Rotation>,
    /// The columns that remain, by strictly ascending value.
    pub kept: Vec<(usize, Support)>,
    /// The columns that are eigenvectors.
    pub deflated: Vec<usize>,
}

/// `z` has norm 1, and the first `top` columns are those of the top half. `d` and `z` are rotated too.
pub(super) fn deflate(d: &mut [f64], z: &mut [f64], rho: f64, top: usize, epsilon: f64) -> Deflation {
    let tolerance = 2.0 * epsilon * d.iter().fold(rho.max(LEAST_NORM), |most, x| x.abs().max(most));
    let mut ascending: Vec<usize> = (0..d.len()).collect();
    ascending.sort_by(|&i, &j| d[i].total_cmp(&d[j]));

    let mut found = Deflation { rotations: Vec::new(), kept: Vec::new(), deflated: Vec::new() };
    for x in ascending {
        if rho * z[x].abs() <= tolerance {
            found.deflated.push(x);
            continue;
        }
        let mut support = if x < top { Support::Top } else { Support::Bottom };
        if let Some(&(y, other)) = found.kept.last() {
            // Moving y's weight to x couples the two by c s gap.
            let (weight, gap) = (z[x].hypot(z[y]), d[x] - d[y]);
            let (c, s) = (z[x] / weight, z[y] / weight);
            if (c * s * gap).abs() <= tolerance {
                (d[x], d[y], z[x], z[y]) = (d[x] - s * s * gap, d[y] + s * s * gap, weight, 0.0);
                support = if other == support { support } else { Support::Both };
                found.rotations.push(Rotation { x, y, c, s });
                found.kept.pop();
                found.deflated.push(y);
            }
        }
        found.kept.push((x, support));
    }
    found
}
