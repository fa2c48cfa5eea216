//! gels: least squares and least norm, both from the QR factorization of the tall one of A and its adjoint.

use super::{Factorization, Reflect};
use crate::algorithms::frame::{Frame, elimination_work};
use crate::algorithms::level3::Panels;
use crate::algorithms::norm::Gauge;
use crate::algorithms::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::dist::{Dist, Structured};
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind};
use crate::matrix::{Access, Trans, ViewMut};
use crate::scalar::{Scalar, real};

/// Solves `A x = b`, or with A's transpose or adjoint, for an A of full rank: in the sense of least squares if there are
/// more equations than unknowns, and else with the least norm. Collective.
///
/// `b` has a row for each equation or unknown, whichever are more. Its first rows are the right-hand sides, and then
/// the solutions; the norm of a column's other rows is that of its residual. `a` is left as [`geqrf`](super::geqrf) leaves
/// it, or [`gelqf`](super::gelqf) if it is wide. A matrix of zeros has the solution 0.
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
pub fn gels<T: Scalar>(ctx: &Context, trans: Trans, a: ViewMut<'_, T>, b: ViewMut<'_, T>) -> Result<()> {
    let is_wide = a.shape().0 < a.shape().1;
    let (tall, overdetermined) =
        (if is_wide { a.operand.adjoint() } else { a.operand }, is_wide != (trans == Trans::No));
    let uses = [("A", tall, Access::Update), ("B", b.operand.for_adjoint_in_place_of(trans), Access::Update)];
    Frame::new(Arguments::of("gels").with("the transposition", trans), uses)
        .expecting(2.0 * elimination_work(tall.shape()))
        .requiring(|| {
            ensure!(b.shape().0 == tall.shape().0, Shape, "B has {} rows, but needs {}", b.shape().0, tall.shape().0);
            Ok(())
        })
        .run(ctx, Solver::take, |ctx, [a, b], solver| solver.run(ctx, a, b.stored, overdetermined))
}

struct Solver<T> {
    factorization: Factorization<T>,
    /// Of A, of the right-hand sides in either case, and of R.
    gauges: [Gauge<T>; 4],
    probe: Probe<T>,
    reflect: Reflect<T>,
    work: Panels<T>,
}

impl<T: Scalar> Solver<T> {
    fn take([a, b]: [Structured<T>; 2], arena: &mut Arena<'_>) -> Self {
        let (a, b, top) = (a.stored, b.stored, 0..a.stored.cols.len);
        let measured = [
            (a, Kind::General),
            (b, Kind::General),
            (b.row_range(top.clone()), Kind::General),
            (a.row_range(top.clone()), Kind::UPPER),
        ];
        Self {
            gauges: measured.map(|(matrix, kind)| Gauge::take(arena, matrix, kind)),
            probe: Probe::take(arena, &[a, b]),
            factorization: Factorization::take(arena, a),
            reflect: Reflect::take(arena, b.rows, b.cols, false),
            work: Panels::take(arena, a.row_range(top.clone()), b.row_range(top)),
        }
    }

    fn run(&self, ctx: &Context, a: Structured<T>, b: Dist<T>, overdetermined: bool) -> Result<()> {
        let (n, [of_a, of_b, of_top, of_r]) = (a.stored.cols.len, &self.gauges);
        let (r, top) = (a.stored.row_range(0..n).seen_as(Kind::UPPER), b.row_range(0..n));
        let (given, found) = if overdetermined { (b, top) } else { (top, b) };
        let sizes = [of_a, if overdetermined { of_b } else { of_top }].map(|gauge| gauge.largest_element(ctx));
        ensure!(sizes[0].is_finite(), NotFinite, "gels: A holds NaN or Inf");
        ensure!(sizes[1].is_finite(), NotFinite, "gels: B holds NaN or Inf");
        if sizes[0] == 0.0 || b.cols.len == 0 {
            b.scale(ctx, Band::ALL, T::zero());
            return Ok(());
        }

        let [a_factor, b_factor] = sizes.map(super::safe_factor::<T>);
        self.probe.solving(ctx, "gels", &[if overdetermined { a } else { a.h() }], given, found, || {
            a.stored.scale(ctx, Band::ALL, real(a_factor));
            let q = ctx.stage("geqrf", || self.factorization.run(ctx));
            let solved = of_r.require_regular(ctx, "gels").map(|()| {
                given.scale(ctx, Band::ALL, real(b_factor));
                if overdetermined {
                    ctx.stage("unmqr", || self.reflect.run(ctx, q, true, b));
                    ctx.stage("trsm", || self.work.solve(ctx, r, top, false));
                    b.below(n).scale(ctx, Band::ALL, real(1.0 / b_factor));
                } else {
                    ctx.stage("trsm", || self.work.solve(ctx, r.h(), top, false));
                    b.below(n).scale(ctx, Band::ALL, T::zero());
                    ctx.stage("unmqr", || self.reflect.run(ctx, q, false, b));
                }
                // The quotient may be out of range, though the solution is not.
                let half = a_factor.sqrt() / b_factor.sqrt();
                [half, half].into_iter().for_each(|factor| found.scale(ctx, Band::ALL, real(factor)));
            });
            r.stored.scale(ctx, Band::UPPER, real(1.0 / a_factor));
            solved
        })
    }
}
