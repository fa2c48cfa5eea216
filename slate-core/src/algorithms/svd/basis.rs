//! Orthonormalizes nearly orthogonal columns by QR. Each column keeps its direction, apart from its components along
//! the earlier columns. The result is unitary even if the input is rank deficient.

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

/// The QR factorization of the columns, which it has overwritten.
pub(super) struct Factored<T> {
    reflectors: Reflectors<T>,
    /// The diagonal of R, which is real.
    pub diagonal: Vec<f64>,
}

impl<T: Scalar> Basis<T> {
    /// Reserves the workspace to orthonormalize `columns` into `q`. Both matrices are square.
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

    /// Overwrites the columns with their QR factorization. Collective.
    pub fn factor(&self, ctx: &Context) -> Factored<T> {
        let reflectors = self.qr.run(ctx, self.columns, self.columns.rows.len, self.taus);
        let diagonal = self.columns.diagonal(ctx, self.diagonal).iter().map(|element| element.parts().0).collect();
        Factored { reflectors, diagonal }
    }

    /// Forms Q, with its columns' signs chosen so that the diagonal of R is not negative. Collective.
    pub fn form(&self, ctx: &Context, factored: &Factored<T>) -> Dist<T> {
        ctx.clear(self.q.local);
        self.q.set_diagonal(ctx, self.diagonal, |j| real(1f64.copysign(factored.diagonal[j])));
        self.unmqr.run_on_diagonal(ctx, factored.reflectors, self.q);
        self.q
    }
}
