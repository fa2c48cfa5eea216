//! gels: least-squares and minimum-norm solutions. Both use the QR factorization of A, or of its adjoint if A is wide.

use slate_macros::compiled_once;

use super::{Factorization, Unmqr};
use crate::algorithms::frame::{Frame, Use, elimination_work};
use crate::algorithms::level3::PanelBuffers;
use crate::algorithms::norm::NormWorkspace;
use crate::algorithms::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::{Dist, Structured};
use crate::error::{Result, ensure, require_finite};
use crate::layout::{Band, Kind};
use crate::matrix::{Access, Trans, ViewMut};
use crate::scalar::{Scalar, real};

/// Solves `A x = b` for an A of full rank. `trans` selects A, its transpose or its adjoint. An overdetermined system
/// gets the least-squares solution, and an underdetermined system gets the minimum-norm solution. Collective.
///
/// For an m x n matrix, `b` has max(m, n) rows. Its leading rows hold the right-hand sides on entry, and the solutions
/// on return. In an overdetermined system, the norm of the remaining rows of a column is then that column's residual
/// norm. `a` is overwritten as by [`geqrf`](super::geqrf), or as by [`gelqf`](super::gelqf) if it is wide. If A is
/// zero, the solution is zero.
///
/// # Errors
/// `Singular` if the triangular factor has a zero on its diagonal; `b` is then untouched. `NotFinite`, `Shape`, `Grid`,
/// `Inconsistent` and `OutOfMemory`, after which nothing has changed.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (101, 1), |_, _| 1.0f64)?;
/// let mut b = Matrix::from_fn(&grid, (101, 1), |i, _| i as f64)?;
/// gels(&ctx, Trans::No, a.view_mut(), b.view_mut())?;
/// assert!((gather_all(&ctx, b.view())?[(0, 0)] - 50.0).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn gels<T: Scalar>(ctx: &Context, trans: Trans, a: ViewMut<'_, T>, b: ViewMut<'_, T>) -> Result<()> {
    let is_wide = a.shape().0 < a.shape().1;
    let tall = if is_wide { a.operand.adjoint() } else { a.operand };
    let system = if is_wide == (trans == Trans::No) { System::Underdetermined } else { System::Overdetermined };
    let uses =
        [Use::new("A", tall, Access::Update), Use::new("B", b.operand.for_adjoint_in_place_of(trans), Access::Update)];
    Frame::new(Arguments::of("gels").with("the transposition", trans), uses)
        .expecting(2.0 * elimination_work(tall.shape()))
        .requiring(|| {
            ensure!(b.shape().0 == tall.shape().0, Shape, "B has {} rows, but needs {}", b.shape().0, tall.shape().0);
            Ok(())
        })
        .run(ctx, LeastSquares::reserve, |ctx, [a, b], gels| gels.run(ctx, a, b.stored, system))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum System {
    Overdetermined,
    Underdetermined,
}

struct LeastSquares<T> {
    factorization: Factorization<T>,
    of_a: NormWorkspace<T>,
    of_b: NormWorkspace<T>,
    /// The norm workspace for the first n rows of B.
    of_top: NormWorkspace<T>,
    of_r: NormWorkspace<T>,
    probe: Probe<T>,
    unmqr: Unmqr<T>,
    work: PanelBuffers<T>,
}

impl<T: Scalar> LeastSquares<T> {
    fn reserve([a, b]: [Structured<T>; 2], arena: &mut Arena<'_>) -> Self {
        let b = b.stored;
        let top = 0..a.stored.cols.len;
        let a = a.stored;
        Self {
            of_a: NormWorkspace::reserve(arena, a, Kind::General),
            of_b: NormWorkspace::reserve(arena, b, Kind::General),
            of_top: NormWorkspace::reserve(arena, b.row_range(top.clone()), Kind::General),
            of_r: NormWorkspace::reserve(arena, a.row_range(top.clone()), Kind::UPPER),
            probe: Probe::reserve(arena, &[a, b]),
            factorization: Factorization::reserve(arena, a),
            unmqr: Unmqr::reserve(arena, b.rows, b.cols, Accuracy::Componentwise),
            work: PanelBuffers::reserve(arena, a.row_range(top.clone()), b.row_range(top)),
        }
    }

    fn run(&self, ctx: &Context, a: Structured<T>, b: Dist<T>, system: System) -> Result<()> {
        let n = a.stored.cols.len;
        let Self { of_a, of_b, of_top, of_r, .. } = self;
        let overdetermined = system == System::Overdetermined;
        let r = a.stored.row_range(0..n).seen_as(Kind::UPPER);
        let top = b.row_range(0..n);
        let (given, found) = if overdetermined { (b, top) } else { (top, b) };
        let a_size = of_a.max_norm(ctx);
        let b_size = if overdetermined { of_b } else { of_top }.max_norm(ctx);
        require_finite("gels", 'A', a_size)?;
        require_finite("gels", 'B', b_size)?;
        if a_size == 0.0 || b.cols.len == 0 {
            b.scale(ctx, Band::ALL, T::zero());
            return Ok(());
        }

        let [a_factor, b_factor] = [a_size, b_size].map(super::safe_factor::<T>);
        self.probe.check_solve(ctx, "gels", &[if overdetermined { a } else { a.h() }], given, found, || {
            a.stored.scale(ctx, Band::ALL, real(a_factor));
            let q = ctx.stage("geqrf", || self.factorization.run(ctx));
            let solved = of_r.require_nonsingular(ctx, "gels").map(|()| {
                given.scale(ctx, Band::ALL, real(b_factor));
                if overdetermined {
                    ctx.stage("unmqr", || self.unmqr.run(ctx, q, Trans::Adjoint, b));
                    ctx.stage("trsm", || self.work.trsm(ctx, r, top, Accuracy::Componentwise));
                    b.below(n).scale(ctx, Band::ALL, real(1.0 / b_factor));
                } else {
                    ctx.stage("trsm", || self.work.trsm(ctx, r.h(), top, Accuracy::Componentwise));
                    b.below(n).scale(ctx, Band::ALL, T::zero());
                    ctx.stage("unmqr", || self.unmqr.run(ctx, q, Trans::No, b));
                }
                // Scale in two steps, because `a_factor / b_factor` may be out of range even though the solution is
                // not.
                let half = a_factor.sqrt() / b_factor.sqrt();
                [half, half].into_iter().for_each(|factor| found.scale(ctx, Band::ALL, real(factor)));
            });
            r.stored.scale(ctx, Band::UPPER, real(1.0 / a_factor));
            solved
        })
    }
}
