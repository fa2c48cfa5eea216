//! A random orthogonal matrix W, the same in every run.
//!
//! QDWH's QR factorizations are backward stable only with column pivoting. The iteration on `X W` needs no pivoting,
//! since any k columns of `X W` span nearly as much as the best k columns of X (Demmel, Dumitriu and Holtz, Numer.
//! Math. 108, 2007).

use crate::algorithms::qr::{Qr, Reflectors, Unmqr};
use crate::context::{Arena, Context, Staged};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::layout::{Trans, panels};
use crate::scalar::{Scalar, real, scattered};

pub(super) struct Mixer<T> {
    reflectors: Dist<T>,
    taus: Staged<T>,
    /// A staging buffer for a block of this rank's random columns, which are generated on the host.
    noise: Staged<T>,
    qr: Qr<T>,
    unmqr: Unmqr<T>,
}

impl<T: Scalar> Mixer<T> {
    /// Reserves the workspace for a square `x`.
    pub fn reserve(arena: &mut Arena<'_>, x: Dist<T>) -> Self {
        Self {
            reflectors: Dist::reserve(arena, x.rows, x.cols),
            taus: arena.staged(1, x.cols.len),
            noise: arena.stage(|arena| arena.staged(x.local.rows(), arena.tuning.block)),
            qr: arena.stage(|arena| Qr::reserve(arena, x)),
            unmqr: arena.stage(|arena| Unmqr::reserve(arena, x.cols, x.rows, Accuracy::Componentwise)),
        }
    }

    /// Multiplies `x` by W from the right, runs `work`, and then multiplies `x` by `Wᴴ`. Collective.
    pub fn around<R>(&self, ctx: &Context, x: Dist<T>, work: impl FnOnce() -> R) -> R {
        let w = self.generate(ctx);
        self.unmqr.run(ctx, w, Trans::Adjoint, x.h());
        let result = work();
        self.unmqr.run(ctx, w, Trans::No, x.h());
        result
    }

    fn generate(&self, ctx: &Context) -> Reflectors<T> {
        let Dist { rows, cols, local } = self.reflectors;
        for part in panels(0..local.cols(), ctx.tuning.block) {
            let noise = self.noise.carve(0, local.rows(), part.len());
            let places = part.clone().flat_map(|j| rows.owned().map(move |i| i + rows.len * cols.global(j)));
            ctx.write(noise, |noise| noise.iter_mut().zip(places).for_each(|(x, at)| *x = real(scattered(at) - 0.5)));
            ctx.assign(noise.device, local.col_range(part));
        }
        self.qr.run(ctx, self.reflectors, rows.len, self.taus)
    }
}
