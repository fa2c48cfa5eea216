//! Makes nearly orthogonal columns orthonormal, by QR. Each keeps its direction as far as the earlier ones let it, and
//! the result is unitary whatever the rank.

use crate::algorithms::qr::{Qr, Reflectors, Unmqr};
use crate::context::{Arena, Context, Staged};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::scalar::{Scalar, real};

pub(super) struct Basis<T> {
    columns: Dist<T>,
    q: Dist<T>,
    taus: Staged<T>,
    diagonal: Staged<T>,
    qr: Qr<T>,
    unmqr: Unmqr<T>,
}

/// The columns' QR factorization, in their place.
pub(super) struct Factored<T> {
    reflectors: Reflectors<T>,
    /// R's, which is real.
    pub diagonal: Vec<f64>,
}

impl<T: Scalar> Basis<T> {
    /// For two squares.
    pub fn reserve(arena: &mut Arena<'_>, columns: Dist<T>, q: Dist<T>) -> Self {
        Self {
            columns,
            q,
            taus: arena.staged(1, q.cols.len),
            diagonal: arena.staged(1, q.cols.len),
            qr: arena.stage(|arena| Qr::reserve(arena, columns)),
            unmqr: arena.stage(|arena| Unmqr::reserve(arena, q.rows, q.cols, Accuracy::Componentwise)),
        }
    }

    /// Collective.
    pub fn factor(&self, ctx: &Context) -> Factored<T> {
        let reflectors = self.qr.run(ctx, self.columns, self.columns.rows.len, self.taus);
        let diagonal = self.columns.diagonal(ctx, self.diagonal).iter().map(|element| element.parts().0).collect();
        Factored { reflectors, diagonal }
    }

    /// The Q for which R's diagonal is not negative. Collective.
    pub fn form(&self, ctx: &Context, factored: &Factored<T>) -> Dist<T> {
        ctx.clear(self.q.local);
        self.q.set_diagonal(ctx, self.diagonal, |j| real(1f64.copysign(factored.diagonal[j])));
        self.unmqr.run_on_diagonal(ctx, factored.reflectors, self.q);
        self.q
    }
}
