//! The QR factorization, and the routines that use it. LQ is computed as the QR factorization of the adjoint view.

mod explicit;
mod factor;
mod least_squares;
mod panel;
mod slicing;
#[cfg(test)]
mod tests;
mod unmqr;
mod vector;

pub use explicit::ungqr;
pub(super) use factor::Qr;
pub use least_squares::gels;
pub(super) use panel::{PanelFactors, PanelQr, Rows};
pub(super) use slicing::Slicing;
pub(super) use unmqr::{Reflectors, Unmqr, splits_gram, unmqr_width};

use slate_macros::compiled_once;

use super::frame::{Frame, Use, elimination_work};
use super::level3::Side;
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Staged};
use crate::device::Accuracy;
use crate::dist::{Balanced, Dist, Structured};
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind, Span};
use crate::matrix::{Access, Operand, Trans, View, ViewMut};
use crate::scalar::{Scalar, equilibrating_factor, least_normal};
use vector::QTimesVector;

/// Returns the scale factor for a matrix whose largest element has this `size`. The factor is 1 unless sums of the
/// elements might overflow or underflow in `T`.
fn safe_factor<T: Scalar>(size: f64) -> f64 {
    let least = least_normal::<T>().sqrt();
    if (least..1.0 / least).contains(&size) { 1.0 } else { equilibrating_factor::<T>(size) }
}

/// The QR factorization of a caller's matrix. Buffers that are reserved after it share memory with the workspace that
/// only `run` needs.
pub(super) struct Factorization<T> {
    original: Dist<T>,
    taus: Staged<T>,
    a: Balanced<T>,
    qr: Qr<T>,
}

impl<T: Scalar> Factorization<T> {
    pub fn reserve(arena: &mut Arena<'_>, original: Dist<T>) -> Self {
        let taus = arena.staged(1, original.rows.len.min(original.cols.len));
        arena.named("geqrf", |arena| {
            let a = Balanced::reserve(arena, original);
            Self { original, taus, a, qr: Qr::reserve(arena, a.dist) }
        })
    }

    /// Factors the matrix in place, and returns the reflectors that make up Q. Collective.
    pub fn run(&self, ctx: &Context) -> Reflectors<T> {
        let q = self.qr.run(ctx, self.a.load(ctx, Band::ALL), self.original.rows.len, self.taus);
        self.a.store(ctx, Band::ALL);
        Reflectors { v: self.original.col_range(0..q.v.cols.len), ..q }
    }
}

/// Factors `a`, of any shape, as `Q R`, in LAPACK's form. R overwrites the upper triangle. Q is the product of the
/// reflectors `I - tau v vᴴ`. Each `v` has an implicit 1 on the diagonal, and is stored below the diagonal. The taus
/// are returned on every rank. Collective.
///
/// # Errors
/// `Grid`, `Inconsistent` and `OutOfMemory`. `a` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let [mut a, mut c] = [(); 2].map(|()| Matrix::from_fn(&grid, (2, 1), |i, _| 3.0 + i as f64).unwrap());
/// let taus = geqrf(&ctx, a.view_mut())?;
/// unmqr(&ctx, Side::Left, Trans::Adjoint, a.view(), &taus, c.view_mut())?;
/// let r = gather_all(&ctx, c.view())?;
/// assert!((r[(0, 0)] + 5.0).abs() < 1e-14 && r[(1, 0)].abs() < 1e-14);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn geqrf<T: Scalar>(ctx: &Context, a: ViewMut<'_, T>) -> Result<Vec<T>> {
    factor("geqrf", ctx, a.operand)
}

/// Factors `a` as `L Q`, in LAPACK's form. This is the same as [`geqrf`] of `a.adjoint()`, so [`unmqr`] with that view
/// applies `Qᴴ`. Collective.
///
/// # Errors
/// As for [`geqrf`].
#[compiled_once]
pub fn gelqf<T: Scalar>(ctx: &Context, a: ViewMut<'_, T>) -> Result<Vec<T>> {
    factor("gelqf", ctx, a.operand.adjoint())
}

fn factor<T: Scalar>(name: &'static str, ctx: &Context, a: Operand<'_, T>) -> Result<Vec<T>> {
    Frame::new(Arguments::of(name), [Use::new("A", a, Access::Update)])
        .expecting(2.0 * elimination_work(a.shape()))
        .run(
            ctx,
            |[a], arena| {
                let a = a.stored;
                let probe = Probe::reserve(arena, &[a]);
                let q_times = probe.is_on().then(|| QTimesVector::reserve(arena, a));
                (probe, q_times, Factorization::reserve(arena, a))
            },
            |ctx, [a], (probe, q_times, factorization)| {
                let r = a.stored.seen_as(Kind::UPPER);
                let times_q =
                    |q: &Reflectors<T>, y: Vec<T>| q_times.iter().fold(y, |y, product| product.run(ctx, *q, &y));
                probe.check_factors(ctx, name, a, &[r], || Ok(factorization.run(ctx)), times_q)?;
                Ok(ctx.read(factorization.taus, |taus| taus.to_vec()))
            },
        )
}

/// Computes `c = Q c`, or `c = c Q` with [`Side::Right`]. `trans` selects Q, its transpose or its adjoint. Q is the
/// product of the first `taus.len()` reflectors that [`geqrf`] left in `qr`. Collective.
///
/// # Errors
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `c` is then untouched.
#[compiled_once]
pub fn unmqr<T: Scalar>(
    ctx: &Context,
    side: Side,
    trans: Trans,
    qr: View<'_, T>,
    taus: &[T],
    c: ViewMut<'_, T>,
) -> Result<()> {
    let c = (if side == Side::Left { c } else { c.adjoint() }).operand.for_adjoint_in_place_of(trans);
    let (m, n) = qr.shape();
    // A product from the right is computed as the adjoint of a product from the left.
    let from_left = if (side == Side::Left) == (trans == Trans::No) { Trans::No } else { Trans::Adjoint };
    let count = taus.len();
    let arguments =
        Arguments::of("unmqr").with("the side or transposition", (side, trans)).with("the number of taus", count);
    let plan = |[_, c]: [Structured<T>; 2], arena: &mut Arena<'_>| {
        (arena.staged(1, count), Unmqr::reserve(arena, c.stored.rows, c.stored.cols, Accuracy::Componentwise))
    };
    Frame::new(arguments, [Use::new("the reflectors", qr.operand, Access::Read), Use::new("C", c, Access::Update)])
        .requiring(|| {
            ensure!(count <= m.min(n), Shape, "{m} x {n} cannot hold {count} reflectors");
            ensure!(c.shape().0 == m, Shape, "Q has order {m}, but C has {} on that side", c.shape().0);
            Ok(())
        })
        .run(ctx, plan, |ctx, [qr, c], (staged, unmqr)| {
            unmqr.run(ctx, shared_reflectors(ctx, qr.stored, taus, staged), from_left, c.stored);
            Ok(())
        })
}

/// Returns the caller's reflectors with the first rank's `taus`, so that all ranks apply the same Q even if their taus
/// were rounded differently. Collective.
fn shared_reflectors<T: Scalar>(ctx: &Context, qr: Dist<T>, taus: &[T], buffer: Staged<T>) -> Reflectors<T> {
    ctx.write(buffer, |shared| {
        shared.copy_from_slice(taus);
        ctx.comm(Span::All).broadcast(shared, 0);
    });
    Reflectors::new(qr.col_range(0..taus.len()), buffer.device)
}
