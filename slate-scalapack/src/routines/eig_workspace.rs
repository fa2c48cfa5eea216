//! The workspace of ScaLAPACK's eigensolvers. Where its manual and its checks differ, the least is the lesser of them,
//! and the answer for a forwarded call the greater. Our own solver uses none, so a call that it will serve is asked for panels alone,
//! or for what ScaLAPACK asks if that is less.

use crate::workspace::{Geometry, Lengths};

/// The most close eigenvalues that a query leaves room for. Room for any number would be a whole matrix on each rank.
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

/// What the formulas depend on.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub is_complex: bool,
    pub n: usize,
    /// The most that may be wanted, if any are.
    pub vectors: Option<usize>,
    /// Whether RANGE is 'V'.
    pub by_value: bool,
}

impl Driver {
    /// For a call that will be served: no more than O(n nb), since applications allocate what they are told. That is enough for
    /// the reductions and back-transformations, which some run in the same arrays.
    pub fn served_lengths(self, sizes: Sizes, g: Geometry) -> Lengths {
        let first = g.first();
        let panels = g.nb * (2 * first.rows(sizes.n) + first.cols(sizes.n) + 3 * g.nb) + 16 * sizes.n;
        let Lengths { work, rwork, iwork } = self.lengths(sizes, g);
        Lengths { work: work.min(panels), rwork: rwork.min(panels), iwork }
    }

    /// For ScaLAPACK.
    pub fn lengths(self, sizes: Sizes, g: Geometry) -> Lengths {
        let Sizes { is_complex, n, vectors, .. } = sizes;
        let Geometry { nb, p, q, .. } = g;
        let first = g.first();
        let padded = n.max(nb).max(2);
        let integers = n.max(p * q + 1).max(4);
        let rows = g.rows(n);
        let most_rows = first.rows(if g.is_ample() { padded } else { n });
        let most_cols = first.cols(padded);
        // The reduction and the back-transformation take panels that some formulas leave out.
        let panels = g.spare(nb * (most_rows + most_cols + 3 * nb) + 4 * n);
        let k = vectors.unwrap_or(0);
        let square = most_rows * first.cols(k + g.spare(nb.max(2).saturating_sub(k)));
        let each = k.div_ceil(p * q);
        let lengths = match self {
            Self::Heev => {
                let own = nb * (rows + 1) + g.spare(vectors.map_or(0, |_| n * g.rows_in_one_column(n).max(1)));
                let work = own + if is_complex { 3 * n } else { 5 * n + 1 };
                Lengths { work, rwork: 2 * n + g.spare(2 * n), iwork: 0 }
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
                let n = if g.is_ample() { padded } else { n };
                let reals = 2 + 5 * n + vectors.map_or(12 * n, |_| (18 * n).max(square + 2 * nb * nb) + (each + 2) * n);
                let iwork = 2 * n + integers * (10 + g.spare(2));
                if is_complex {
                    Lengths { work: n + nb * most_rows, rwork: reals, iwork }
                } else {
                    Lengths { work: reals, rwork: 0, iwork }
                }
            }
            Self::Heevx => {
                // For an interval, it takes the room for the values alone, and then computes the vectors that fit.
                let counted = vectors.is_some() && (g.is_ample() || !sizes.by_value);
                let reals = 4 * n + if counted { (5 * padded).max(square) + each * padded } else { 5 * padded };
                // It orthogonalises a cluster on one rank, and gives INFO = 2 if that has no room for it.
                let reals = reals + g.spare(n * k.min(LARGEST_CLUSTER));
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
