//! stein: a few eigenpairs, at a cost of O(n k²) in place of O(n³).
//!
//! Bisection gives the values, and inverse iteration gives vectors for each cluster of them on its own. Those of
//! different clusters are then orthogonal to `ε / gap`, and one step of the Newton-Schulz iteration squares that. Every
//! residual and every inner product is checked. Where one fails, or a cluster is large, it is left to divide and conquer.
//! So are the smallest values of a graded matrix, since the residuals here are small only beside the norm.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Pairs, Tridiagonal, bisect, iterate};
use crate::algorithms::level3::{Pair, Product};
use crate::algorithms::norm::NormWorkspace;
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Kind, Span, intersect, panels};
use crate::scalar::{Scalar, epsilon, real};

/// For more than one vector in this many, divide and conquer takes about as many divisions.
const RARITY: usize = 6;

/// Values that are closer than this, in an equilibrated matrix, belong to one cluster.
const LEAST_GAP: f64 = 1e-6;
const LARGEST_CLUSTER: usize = 32;

/// The most vectors of a matrix of order `n` that count as few.
pub(in crate::algorithms::eig) fn most_of_few(n: usize) -> usize {
    n / RARITY
}

pub(in crate::algorithms::eig) struct Few<R> {
    arrays: [Dist<R>; 2],
    /// The vectors that a rank finds in one round.
    found: Staged<R>,
    pairs: [Pair<R>; 2],
    totals: Staged<f64>,
}

impl<R: Scalar> Few<R> {
    /// The columns of its arrays, for `k` vectors: twice as many, in blocks so small that all ranks have a share.
    pub fn columns(arena: &Arena<'_>, k: usize) -> Axis {
        arena.place.cyclic(Span::Cols, 2 * k, (k / (4 * arena.place.q)).clamp(1, arena.tuning.block))
    }

    /// The vectors will be in the first of the two `arrays`, which have twice as many columns.
    pub fn reserve(arena: &mut Arena<'_>, arrays: [Dist<R>; 2]) -> Self {
        let Dist { rows, cols, .. } = arrays[0];
        let (k, room) = (cols.len / 2, rows.longest().max(cols.longest()) * arena.tuning.panel.min(rows.len));
        Self {
            arrays,
            found: arena.staged(rows.len, arena.tuning.block.min(k.div_ceil(arena.place.count(Span::All)))),
            pairs: [(); 2].map(|()| [(); 2].map(|()| arena.block(room, 1))),
            totals: arena.staged(arrays[0].local.cols(), 1),
        }
    }

    /// The `wanted` eigenpairs of `t`, or `None` on all ranks. Collective.
    pub fn run(&self, ctx: &Context, t: &Tridiagonal, floor: f64, wanted: Range<usize>) -> Option<Pairs<R>> {
        let ((t, factor), k) = (t.equilibrated(), wanted.len());
        // A cluster that the range cuts is found whole, so that calls for its other parts get the other vectors.
        let near = wanted.start.saturating_sub(LARGEST_CLUSTER)..t.diagonal.len().min(wanted.end + LARGEST_CLUSTER);
        let values = bisect::<f64>(ctx, &t, near.clone());
        let wanted_values = &values[wanted.start - near.start..][..k];
        if wanted_values.iter().any(|value| value.abs().max(floor * factor) < LEAST_GAP) {
            return None;
        }
        let mut end = near.start;
        let clusters = values.chunk_by(|low, high| high - low < LEAST_GAP).map(|values| {
            end += values.len();
            Cluster { indices: end - values.len()..end, values }
        });
        let clusters: Vec<_> = clusters.filter(|cluster| cluster.meets(&wanted)).collect();
        if clusters.iter().any(|cluster| cluster.values.len() > LARGEST_CLUSTER) {
            return None;
        }
        let ([z, x], gram) = (self.arrays.map(|array| array.col_range(0..k)), self.arrays[1].sub(0..k, k..2 * k));
        self.find(ctx, &t, &clusters, wanted.start, x)?;

        // Z = X (I - ½ (Xᵀ X - I)).
        let multiply = |alpha: f64, a: Dist<R>, b: Dist<R>, beta: f64, c: Dist<R>| {
            let [a, c] = [a, c].map(|operand| operand.seen_as(Kind::General));
            Product::new(real(alpha), a, b, real(beta), c).run(ctx, &self.pairs);
        };
        gram.set_identity(ctx);
        multiply(1.0, x.t(), x, -1.0, gram);
        let is_near =
            NormWorkspace::within(self.totals, gram, Kind::General).max_norm(ctx) <= 0.1 * epsilon::<R>().sqrt();
        is_near.then(|| {
            x.copy_to(ctx, z);
            multiply(-0.5, x, gram, 1.0, z);
            let values = wanted_values.iter().map(|value| value / factor).collect();
            Pairs { values, columns: (0..k).collect(), vectors: z }
        })
    }

    /// Sets `x` to the vectors from index `first` on. Ranks that share a cluster each find all of it.
    #[expect(unsafe_code, reason = "it fills a buffer of the host column by column")]
    fn find(&self, ctx: &Context, t: &Tridiagonal, clusters: &[Cluster<'_>], first: usize, x: Dist<R>) -> Option<()> {
        let has_failed = AtomicBool::new(false);
        for round in panels(0..x.cols.len, self.found.host.cols() * ctx.grid().size()) {
            let owners = ctx.place().in_pieces(Span::All, round.len());
            let (found, start) = (self.found.carve(0, x.rows.len, owners.local_len()), first + round.start);
            let own = start + owners.block_range(owners.me).start..start + owners.block_range(owners.me).end;
            let touched: Vec<_> = clusters.iter().filter(|cluster| cluster.meets(&own)).collect();
            ctx.device.wait();
            ctx.team().for_each(touched.len(), |index| {
                let Cluster { indices, values } = touched[index];
                let Some(vectors) = iterate::vectors(t, values, indices.start) else {
                    return has_failed.store(true, Relaxed);
                };
                for (j, vector) in indices.clone().zip(vectors).filter(|(j, _)| own.contains(j)) {
                    // SAFETY: host memory that nothing queued uses, and a column of this cluster's.
                    let column = unsafe { found.host.col_mut(j - own.start) };
                    column.iter_mut().zip(vector).for_each(|(to, from)| *to = real(from));
                }
            });
            ctx.upload(found);
            Dist::within(found.device, Axis::whole(x.rows.len), owners).copy_to(ctx, x.col_range(round));
        }
        ctx.first_of_all(has_failed.into_inner().then_some(0)).is_none().then_some(())
    }
}

/// Close eigenvalues, whose vectors are made orthogonal as they are found.
struct Cluster<'a> {
    indices: Range<usize>,
    values: &'a [f64],
}

impl Cluster<'_> {
    fn meets(&self, indices: &Range<usize>) -> bool {
        !intersect(&self.indices, indices).is_empty()
    }
}
