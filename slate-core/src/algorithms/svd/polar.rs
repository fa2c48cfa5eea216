//! The QDWH iteration towards the unitary polar factor (Nakatsukasa, Bai and Gygi, SIAM J. Matrix Anal. Appl. 31,
//! 2010).
//!
//! Each step keeps the singular vectors, and maps the singular values from [l, 1] towards 1 by the best rational
//! function of degree (3, 2).

use std::f64::consts::SQRT_2;

use super::mixer::Mixer;
use crate::algorithms::cholesky::Cholesky;
use crate::algorithms::level3::{PanelBuffers, Product};
use crate::algorithms::norm::NormWorkspace;
use crate::algorithms::qr::{Qr, Rows, Unmqr};
use crate::context::{Arena, Context, Staged};
use crate::device::Accuracy;
use crate::dist::{Dist, Structured};
use crate::error::{Error, ErrorKind, Result, error};
use crate::layout::{Band, Kind, Uplo};
use crate::scalar::{Scalar, epsilon, real};

/// Up to this value of the weight c, `I + c Xᴴ X` is so well conditioned that a Cholesky factorization can replace the
/// QR factorization.
const WELL_CONDITIONED: f64 = 100.0;

/// The iteration ends once the singular values of X exceed this bound. Full convergence is not needed, because only R's
/// right singular vectors are wanted. `Xᴴ R` then has those vectors, in the same order and with gaps at least half as
/// large.
const CLOSE_ENOUGH: f64 = 0.8;

/// Whether the iteration runs on X times a [random matrix](super::mixer).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mixing {
    /// Mix only if the condition number κ exceeds n². Without mixing, the error on smooth matrices is about ε √κ / 10.
    IfIllConditioned,
    Always,
}

/// The iterate X, and the workspace of the QDWH iteration.
pub(super) struct Polar<T> {
    x: Dist<T>,
    /// The 2n x n matrix `[√c X; I]` of a QR-based step. `q` has the same shape, and receives its Q.
    stack: Dist<T>,
    q: Dist<T>,
    of_x: NormWorkspace<T>,
    /// The norm workspace for the upper triangle of the top n x n block of `q`.
    of_triangle: NormWorkspace<T>,
    taus: Staged<T>,
    mixer: Mixer<T>,
    qr: Qr<T>,
    unmqr: Unmqr<T>,
    cholesky: Cholesky<T>,
    work: PanelBuffers<T>,
}

pub(super) fn not_converged() -> Error {
    error(ErrorKind::NoConvergence, "gesvd: the polar iteration did not converge")
}

/// Returns the weights a, b and c of the map `x (a + b x²) / (1 + c x²)`, for singular values in [l, 1].
fn weights(l: f64) -> [f64; 3] {
    let d = (4.0 * (1.0 - l * l) / l.powi(4)).cbrt();
    let a = (1.0 + d).sqrt() + (2.0 - d + 2.0 * (2.0 - l * l) / (l * l * (1.0 + d).sqrt())).sqrt();
    let b = (a - 1.0).powi(2) / 4.0;
    [a, b, a + b - 1.0]
}

impl<T: Scalar> Polar<T> {
    pub fn reserve(arena: &mut Arena<'_>, x: Dist<T>, [stack, q]: [Dist<T>; 2]) -> Self {
        let top = 0..x.rows.len;
        Self {
            x,
            stack,
            q,
            of_x: NormWorkspace::reserve(arena, x, Kind::General),
            of_triangle: NormWorkspace::reserve(arena, q.row_range(top.clone()), Kind::UPPER),
            taus: arena.staged(1, x.cols.len),
            mixer: Mixer::reserve(arena, x),
            qr: arena.stage(|arena| Qr::for_rows(arena, stack, Rows::Stiff)),
            unmqr: arena.stage(|arena| Unmqr::reserve(arena, q.rows, q.cols, Accuracy::Componentwise)),
            cholesky: arena.stage(|arena| Cholesky::reserve(arena, stack.row_range(top), Accuracy::Componentwise)),
            work: PanelBuffers::reserve(arena, stack, stack),
        }
    }

    /// Overwrites X, which must be upper triangular on entry, with an approximation of its unitary polar factor.
    /// Collective.
    pub fn run(&self, ctx: &Context, mixing: Mixing) -> Result<()> {
        let size = self.of_x.frobenius_norm(ctx);
        let inverse = self.q.row_range(0..self.x.rows.len);
        if size == 0.0 {
            return Ok(());
        }
        self.x.scale(ctx, Band::ALL, real(1.0 / size));
        // The Gram matrix's norm bounds the largest singular value more tightly, which often saves a step.
        self.gram(ctx, 1.0, T::zero(), inverse.seen_as(Kind::Hermitian(Uplo::Upper)));
        let largest = (SQRT_2 * self.of_triangle.frobenius_norm(ctx)).sqrt().min(1.0);
        self.x.scale(ctx, Band::ALL, real(1.0 / largest));
        self.x.copy_to(ctx, inverse);
        self.work.trtri(ctx, inverse.seen_as(Kind::UPPER));

        // Singular values below ε need not converge to 1, since any vectors are acceptable for them.
        let least = (1.0 / self.of_triangle.frobenius_norm(ctx)).max(epsilon::<T>());
        let is_ill_conditioned = least <= (self.x.rows.len as f64).powi(-2).max(epsilon::<T>());
        if is_ill_conditioned || mixing == Mixing::Always {
            self.mixer.around(ctx, self.x, || self.iterate(ctx, least))
        } else {
            self.iterate(ctx, least)
        }
    }

    /// Runs the iteration on an X whose singular values lie between `least` and 1.
    fn iterate(&self, ctx: &Context, mut least: f64) -> Result<()> {
        while least < CLOSE_ENOUGH {
            let [a, b, c] = weights(least);
            let (term, factor) = if c > WELL_CONDITIONED {
                (self.by_qr(ctx, c), c.sqrt().recip())
            } else {
                (self.by_cholesky(ctx, c)?, 1.0)
            };
            term.to(self.x).scaled(real((a - b / c) * factor), real(b / c)).run(ctx);
            least *= (a + b * least * least) / (1.0 + c * least * least);
        }
        Ok(())
    }

    /// Computes `to = c Xᴴ X + beta to`.
    fn gram(&self, ctx: &Context, c: f64, beta: T, to: Structured<T>) {
        Product::new(real(c), self.x.h().seen_as(Kind::General), self.x, beta, to).run(ctx, &self.work.pairs);
    }

    /// Returns `√c X (I + c Xᴴ X)⁻¹`, computed as `Q₁ Q₂ᴴ` from `[√c X; I] = [Q₁; Q₂] R`. Q₂ is triangular.
    fn by_qr(&self, ctx: &Context, c: f64) -> Dist<T> {
        let n = self.x.rows.len;
        let q1 = self.q.row_range(0..self.x.rows.len);
        self.x.to(self.stack.row_range(0..n)).scaled(real(c.sqrt()), T::zero()).run(ctx);
        self.stack.below(n).set_identity(ctx);
        let reflectors = self.qr.run(ctx, self.stack, n, self.taus);
        self.q.set_identity(ctx);
        self.unmqr.run_on_diagonal(ctx, reflectors, self.q);
        Product::triangular(T::one(), self.q.below(n).seen_as(Kind::UPPER).conj(), q1.t()).run(ctx, &self.work.pairs);
        q1
    }

    /// Returns `X (I + c Xᴴ X)⁻¹`, computed by a Cholesky factorization and two triangular solves.
    fn by_cholesky(&self, ctx: &Context, c: f64) -> Result<Dist<T>> {
        let [gram, term] = [self.stack, self.q].map(|both| both.row_range(0..self.x.rows.len));
        gram.set_identity(ctx);
        self.gram(ctx, c, T::one(), gram.seen_as(Kind::Hermitian(Uplo::Lower)));
        self.cholesky.run(ctx, "gesvd", 'A').map_err(|_| not_converged())?;
        self.x.copy_to(ctx, term);
        let l = gram.seen_as(Kind::LOWER);
        [l.conj(), l.t()].into_iter().for_each(|factor| self.work.trsm(ctx, factor, term.t(), Accuracy::Componentwise));
        Ok(term)
    }
}
