//! stein: a few eigenpairs, at a cost of O(n k²) in place of O(n³).
//!
//! Bisection gives the values, and inverse iteration gives vectors for each cluster of them on its own. Those of
//! different clusters are then orthogonal to `ε / gap`, and one step of the Newton-Schulz iteration squares that. Every
//! residual and every inner product is checked. Where one fails, or a cluster is large, it is left to divide and conquer.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Pairs, Tridiagonal, bisect, iterate};
use crate::algorithms::level3::{Pair, Product};
use crate::algorithms::norm::Gauge;
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Kind, Span, intersect, panels};
use crate::scalar::{Scalar, epsilon, real};

/// For more than one vector in this many, divide and conquer is as fast.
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
    /// For at most `k` vectors, which are few. They will be in the first of the two square `arrays`.
    pub fn take(arena: &mut Arena<'_>, arrays: [Dist<R>; 2], k: usize) -> Self {
        let (x, width) = (arrays[0].col_range(0..k), arena.tuning.block.min(k));
        let room = x.rows.longest().max(x.cols.longest()) * arena.tuning.panel.min(k);
        Self {
            arrays,
            found: arena.staged(x.rows.len, width.min(k.div_ceil(arena.place.count(Span::All)))),
            pairs: [(); 2].map(|()| [(); 2].map(|()| arena.block(room, 1))),
            totals: arena.staged(arrays[0].local.cols(), 1),
        }
    }

    /// The `wanted` eigenpairs of `t`, or `None` on all ranks. Collective.
    pub fn run(&self, ctx: &Context, t: &Tridiagonal, wanted: Range<usize>) -> Option<Pairs<R>> {
        let ((t, factor), k) = (t.equilibrated(), wanted.len());
        let values = bisect::<f64>(ctx, &t, wanted);
        let ([z, x], gram) = (self.arrays.map(|array| array.col_range(0..k)), self.arrays[1].sub(0..k, k..2 * k));
        self.find(ctx, &t, &values, x)?;

        // Z = X (I - ½ (Xᵀ X - I)).
        let multiply = |alpha: f64, a: Dist<R>, b: Dist<R>, beta: f64, c: Dist<R>| {
            let [a, c] = [a, c].map(|operand| operand.seen_as(Kind::General));
            Product::new(real(alpha), a, b, real(beta), c).run(ctx, &self.pairs);
        };
        gram.set_identity(ctx);
        multiply(1.0, x.t(), x, -1.0, gram);
        let is_near =
            Gauge::within(self.totals, gram, Kind::General).largest_element(ctx) <= 0.1 * epsilon::<R>().sqrt();
        is_near.then(|| {
            x.copy_to(ctx, z);
            multiply(-0.5, x, gram, 1.0, z);
            Pairs { values: values.iter().map(|value| value / factor).collect(), columns: (0..k).collect(), vectors: z }
        })
    }

    /// Sets `x` to vectors that are orthogonal within each cluster. Ranks that share a cluster each find all of it.
    fn find(&self, ctx: &Context, t: &Tridiagonal, values: &[f64], x: Dist<R>) -> Option<()> {
        let mut end = 0;
        let clusters = values.chunk_by(|low, high| high - low < LEAST_GAP).map(|cluster| {
            end += cluster.len();
            (cluster.len() <= LARGEST_CLUSTER).then_some(end - cluster.len()..end)
        });
        let (clusters, has_failed) = (clusters.collect::<Option<Vec<_>>>()?, AtomicBool::new(false));

        for round in panels(0..values.len(), self.found.host.cols() * ctx.grid().size()) {
            let owners = ctx.place().in_pieces(Span::All, round.len());
            let own = owners.block_range(owners.me);
            let (found, own) =
                (self.found.carve(0, x.rows.len, own.len()), round.start + own.start..round.start + own.end);
            let touched: Vec<_> = clusters.iter().filter(|cluster| !intersect(cluster, &own).is_empty()).collect();
            ctx.write(found, |_| {
                ctx.team().for_each(touched.len(), |index| {
                    let cluster = touched[index];
                    let Some(vectors) = iterate::vectors(t, &values[cluster.clone()], cluster.start) else {
                        return has_failed.store(true, Relaxed);
                    };
                    for (j, vector) in cluster.clone().zip(vectors).filter(|(j, _)| own.contains(j)) {
                        // SAFETY: host memory that nothing queued uses, and a column of this cluster's.
                        let column = unsafe { found.host.col_mut(j - own.start) };
                        column.iter_mut().zip(vector).for_each(|(to, from)| *to = real(from));
                    }
                });
            });
            Dist::within(found.device, Axis::whole(x.rows.len), owners).copy_to(ctx, x.col_range(round));
        }
        ctx.first_of_all(has_failed.into_inner().then_some(0)).is_none().then_some(())
    }
}
