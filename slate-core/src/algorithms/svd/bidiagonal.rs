//! The SVD of a matrix that is already upper bidiagonal. The elements of such a matrix determine even its smallest
//! singular values and their vectors accurately.
//!
//! The first rank runs the [QR iteration](super::bdsqr), which is O(n²), and broadcasts its rotations in batches. Every
//! rank applies them to its own rows of U and V.

use super::bdsqr::Bdsqr;
use crate::context::{Arena, Context, Staged};
use crate::device::{Op, Rotation};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Span};
use crate::scalar::order::order_by_falling_size;
use crate::scalar::{Scalar, epsilon, magnitude, phase, real};
use crate::tuning::algorithms::ROTATIONS_PER_BROADCAST;

pub(super) struct Bidiagonal<T> {
    /// U and V, if they are wanted. Only their rows are distributed, so column rotations need no communication.
    factors: [Option<Dist<T>>; 2],
    vector: Staged<T>,
}

impl<T: Scalar> Bidiagonal<T> {
    /// Reserves the workspace for a matrix of order `n`. `wanted` says whether to compute U and whether to compute V.
    pub fn reserve(arena: &mut Arena<'_>, n: usize, wanted: [bool; 2]) -> Self {
        let rows = arena.place.in_pieces(Span::All, n);
        let factors = wanted.map(|wanted| wanted.then(|| Dist::reserve(arena, rows, Axis::whole(n))));
        Self { factors, vector: arena.staged(n, 1) }
    }

    /// Returns the singular values of the square `b`, in descending order. Writes the square U and V to `outputs`, if
    /// they are wanted. Collective.
    pub fn run(&self, ctx: &Context, b: Dist<T>, outputs: [Option<Dist<T>>; 2]) -> Result<Vec<f64>> {
        let n = b.cols.len;
        let all = ctx.comm(Span::All);
        let d = b.diagonal(ctx, self.vector);
        let e = b.col_range(1..n).diagonal(ctx, self.vector);
        for (factor, phases) in self.factors.iter().zip(phases(&d, &e)) {
            if let Some(factor) = factor {
                ctx.clear(factor.local);
                factor.set_diagonal(ctx, self.vector, |i| phases[i]);
            }
        }

        let sizes = |elements: &[T]| elements.iter().map(|&x| magnitude(x)).collect();
        let mut bdsqr = (all.rank() == 0).then(|| Bdsqr::new(sizes(&d), sizes(&e), epsilon::<T>()));
        while self
            .rotate(ctx, bdsqr.as_mut().map(|bdsqr| bdsqr.next_rotations(ROTATIONS_PER_BROADCAST)).unwrap_or_default())
        {
        }
        let mut values = bdsqr.and_then(|bdsqr| bdsqr.signed_values()).unwrap_or_default();
        all.broadcast_vec(&mut values, 0);
        ensure!(values.len() == n, NoConvergence, "gesvd: the QR iteration did not converge");

        if let Some(v) = self.factors[1].filter(|v| !v.local.is_empty()) {
            ctx.write(self.vector, |signs| {
                signs.iter_mut().zip(&values).for_each(|(sign, x)| *sign = real(x.signum()))
            });
            ctx.submit(Op::ScaleColumns { a: v.local, factors: self.vector.device });
        }
        let descending = order_by_falling_size(&values);
        for (factor, output) in self.factors.into_iter().zip(outputs).filter_map(|(factor, output)| factor.zip(output))
        {
            factor.to(output).picking(&descending).run(ctx);
        }
        Ok(descending.into_iter().map(|i| values[i].abs()).collect())
    }

    /// Broadcasts the first rank's `batch` of rotations, and applies it to the factors. Returns whether this rank must
    /// call again. Collective.
    fn rotate(&self, ctx: &Context, batch: [Vec<Rotation>; 2]) -> bool {
        ctx.checkpoint();
        let mut goes_on = !batch[0].is_empty();
        for (factor, mut rotations) in self.factors.into_iter().zip(batch) {
            let Some(factor) = factor else { continue };
            let mut numbers =
                Vec::from_iter(rotations.drain(..).flat_map(|Rotation { x, y, c, s }| [x as f64, y as f64, c, s]));
            ctx.comm(Span::All).broadcast_vec(&mut numbers, 0);
            rotations.extend(numbers.as_chunks().0.iter().map(|&[x, y, c, s]| Rotation {
                x: x as usize,
                y: y as usize,
                c,
                s,
            }));
            goes_on = !rotations.is_empty();
            if goes_on && !factor.local.is_empty() {
                // The rotations are real, so a complex row is treated as two real rows.
                ctx.submit(Op::<T::Real>::Rotate { a: factor.local.cast(), rotations });
            }
        }
        goes_on
    }
}

/// Returns the diagonals of the unitary diagonal matrices L and R for which `Lᴴ B R` holds the absolute values of B's
/// elements.
fn phases<T: Scalar>(d: &[T], e: &[T]) -> [Vec<T>; 2] {
    let mut left = Vec::new();
    let mut right = vec![T::one()];
    for (i, &diagonal) in d.iter().enumerate() {
        left.push(phase(phase(diagonal) * right[i]));
        right.extend(e.get(i).map(|&above| phase(left[i] * phase(above).conjugate())));
    }
    [left, right]
}
