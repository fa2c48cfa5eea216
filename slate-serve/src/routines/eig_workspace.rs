//! The workspace formulas of ScaLAPACK's eigensolvers.
//!
//! Where ScaLAPACK's documentation and its argument checks disagree, the minimum here is the smaller value, and the
//! query answer for a forwarded call is the larger. Our own solver needs no workspace from the caller. For a served
//! call, a query therefore asks only for a few panels, or for ScaLAPACK's amount if that is less.

use crate::workspace::{Geometry, Lengths};

/// The largest cluster of close eigenvalues that a query's answer provides workspace for. Providing for a cluster of
/// any size would take a whole matrix on each rank.
const LARGEST_CLUSTER: usize = 64;

/// The families of ScaLAPACK's drivers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// p?syev and p?heev, by QR iteration.
    Heev,
    /// p?syevd and p?heevd, by divide and conquer.
    Heevd,
    /// p?syevr and p?heevr, by MRRR.
    Heevr,
    /// p?syevx, p?heevx, p?sygvx and p?hegvx, by bisection and inverse iteration.
    Heevx,
}

/// The properties of a problem that the workspace formulas depend on.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub is_complex: bool,
    pub n: usize,
    /// The maximum number of eigenvectors, or `None` if only eigenvalues are wanted.
    pub vectors: Option<usize>,
    /// Whether RANGE is 'V'.
    pub by_value: bool,
}

impl Driver {
    /// Returns the workspace lengths for a served call. They are at most O(n nb), because applications allocate
    /// whatever a query returns. That is enough for the reductions and back-transformations, which some applications
    /// run in the same arrays.
    pub fn served_lengths(self, sizes: Sizes, g: Geometry) -> Lengths {
        let first = g.first();
        let panels = g.nb * (2 * first.rows(sizes.n) + first.cols(sizes.n) + 3 * g.nb) + 16 * sizes.n;
        let Lengths { work, rwork, iwork } = self.lengths(sizes, g);
        Lengths { work: work.min(panels), rwork: rwork.min(panels), iwork }
    }

    /// Returns the workspace lengths that ScaLAPACK's driver needs.
    pub fn lengths(self, sizes: Sizes, g: Geometry) -> Lengths {
        let Sizes { is_complex, n, vectors, .. } = sizes;
        let Geometry { nb, p, q, .. } = g;
        let first = g.first();
        let padded = n.max(nb).max(2);
        let integers = n.max(p * q + 1).max(4);
        let rows = g.rows(n);
        let most_rows = first.rows(if g.is_forwarded() { padded } else { n });
        let most_cols = first.cols(padded);
        // The reduction and the back-transformation need workspace for panels, which some of ScaLAPACK's formulas omit.
        let panels = g.if_forwarded(nb * (most_rows + most_cols + 3 * nb) + 4 * n);
        let k = vectors.unwrap_or(0);
        let square = most_rows * first.cols(k + g.if_forwarded(nb.max(2).saturating_sub(k)));
        let each = k.div_ceil(p * q);
        let lengths = match self {
            Self::Heev => {
                let own = nb * (rows + 1) + g.if_forwarded(vectors.map_or(0, |_| n * g.rows_in_one_column(n).max(1)));
                let work = own + if is_complex { 3 * n } else { 5 * n + 1 };
                Lengths { work, rwork: 2 * n + g.if_forwarded(2 * n), iwork: 0 }
            }
            Self::Heevd if is_complex => {
                let work = n + (rows + most_cols + nb) * nb;
                Lengths { work, rwork: 1 + 9 * n + 3 * rows * g.cols(n) + panels, iwork: 7 * n + 8 * q + 2 }
            }
            Self::Heevd => {
                let work = 2 * n + (1 + 6 * n + 2 * rows * g.cols(n)).max(3 * n + nb * (rows + 1).max(3));
                Lengths { work, rwork: 0, iwork: 7 * n + 8 * q + 2 }
            }
            Self::Heevr => {
                let n = if g.is_forwarded() { padded } else { n };
                let reals = 2 + 5 * n + vectors.map_or(12 * n, |_| (18 * n).max(square + 2 * nb * nb) + (each + 2) * n);
                let iwork = 2 * n + integers * (10 + g.if_forwarded(2));
                if is_complex {
                    Lengths { work: n + nb * most_rows, rwork: reals, iwork }
                } else {
                    Lengths { work: reals, rwork: 0, iwork }
                }
            }
            Self::Heevx => {
                // With RANGE = 'V', ScaLAPACK accepts the workspace for eigenvalues alone, and then computes as many
                // eigenvectors as fit.
                let counted = vectors.is_some() && (g.is_forwarded() || !sizes.by_value);
                let reals = 4 * n + if counted { (5 * padded).max(square) + each * padded } else { 5 * padded };
                // ScaLAPACK orthogonalises each cluster on one rank, and returns INFO = 2 if that rank has too little
                // workspace.
                let reals = reals + g.if_forwarded(n * k.min(LARGEST_CLUSTER));
                let iwork = 6 * integers;
                if is_complex {
                    Lengths { work: n + nb * most_rows, rwork: reals, iwork }
                } else {
                    Lengths { work: n + reals, rwork: 0, iwork }
                }
            }
        };
        Lengths { work: lengths.work + panels, ..lengths }
    }
}
