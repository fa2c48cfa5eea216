//! Estimates of the reciprocal condition number, from a few solves (Higham, ACM Trans. Math. Softw. 14, 1988).

use slate_macros::compiled_once;

use super::frame::{Frame, Use};
use super::level3::PanelBuffers;
use super::lu::factors_of;
use super::norm::{Norm, NormWorkspace};
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::{Column, Structured};
use crate::error::{Result, ensure};
use crate::layout::Span;
use crate::matrix::{Access, Operand, Triangular, View};
use crate::scalar::{Scalar, magnitude, phase, real};

/// The maximum number of steps in the search for the largest column of the inverse. More are hardly ever needed.
const MAX_STEPS: usize = 5;

/// Estimates the reciprocal condition number `1 / (‖A‖ ‖A⁻¹‖)`, from the factors that [`getrf`](super::getrf) computed.
/// `norm` is `‖A‖`, and `which` is [`Norm::One`] or [`Norm::Infinity`]. Collective.
///
/// The estimate is never too small, and seldom more than three times too large. It is 0 for a singular matrix.
///
/// # Errors
/// `Argument` if `which` is any other norm, or if `norm` is negative. `Shape`, `Grid`, `Inconsistent` and
/// `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (4, 4), |i, j| if i == j { (1 << i) as f64 } else { 0.0 })?;
/// let size = norm(&ctx, Norm::One, a.view())?;
/// getrf(&ctx, a.view_mut(), &mut Vec::new())?;
/// assert_eq!(gecon(&ctx, Norm::One, a.view(), size)?, 0.125);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn gecon<T: Scalar>(ctx: &Context, which: Norm, lu: View<'_, T>, norm: T::Real) -> Result<T::Real> {
    estimate("gecon", ctx, which, lu.operand, Some(norm.into()), |lu| factors_of(lu.stored).into())
}

/// Estimates the reciprocal condition number of a positive definite matrix in the 1-norm, as [`gecon`] does. `factor`
/// comes from [`potrf`](super::potrf), and `norm` is the 1-norm of the original matrix. Collective.
///
/// # Errors
/// As for [`gecon`].
#[compiled_once]
pub fn pocon<T: Scalar>(ctx: &Context, factor: View<'_, T, Triangular>, norm: T::Real) -> Result<T::Real> {
    estimate("pocon", ctx, Norm::One, factor.operand.lower(), Some(norm.into()), |l| vec![l, l.h()])
}

/// Estimates the reciprocal condition number of a square triangular matrix, as [`gecon`] does. Collective.
///
/// # Errors
/// As for [`gecon`].
#[compiled_once]
pub fn trcon<T: Scalar>(ctx: &Context, which: Norm, a: View<'_, T, Triangular>) -> Result<T::Real> {
    estimate("trcon", ctx, which, a.operand, None, |a| vec![a])
}

/// Estimates the reciprocal condition number of a product of triangular matrices, which `factors` extracts from `a`. If
/// `norm` is `None`, there must be a single factor, and its norm is computed here.
fn estimate<T: Scalar>(
    name: &'static str,
    ctx: &Context,
    which: Norm,
    a: Operand<'_, T>,
    norm: Option<f64>,
    factors: fn(Structured<T>) -> Vec<Structured<T>>,
) -> Result<T::Real> {
    // The infinity norm of a matrix is the 1-norm of its adjoint.
    let factors_for_norm = |a: Structured<T>| if which == Norm::One { factors(a) } else { adjoints(&factors(a)) };
    let plan = |[a]: [Structured<T>; 1], arena: &mut Arena<'_>| {
        let first = factors_for_norm(a)[0];
        let x = Column::reserve(arena, a.stored);
        (
            NormWorkspace::reserve(arena, first.stored, first.kind),
            VectorSolver { work: PanelBuffers::reserve(arena, a.stored, x.dist), x },
        )
    };
    Frame::new(Arguments::of(name).with("the norm", which), [Use::new("A", a, Access::Read)])
        .square()
        .requiring(|| {
            ensure!(matches!(which, Norm::One | Norm::Infinity), Argument, "the norm must be One or Infinity");
            ensure!(!norm.is_some_and(|norm| norm < 0.0), Argument, "a norm cannot be negative");
            Ok(())
        })
        .run(ctx, plan, |ctx, [a], (norms, solver)| {
            let mut norm = [norm.unwrap_or_else(|| norms.one_norm(ctx))];
            ctx.comm(Span::All).broadcast(&mut norm, 0);
            let [norm] = norm;
            let n = a.stored.rows.len;
            let factors = factors_for_norm(a);
            if n == 0 || norm == 0.0 || norm.is_nan() {
                return Ok(real(if n == 0 { 1.0 } else { norm }));
            }
            // The right-hand sides are scaled by min(norm, 1), so that a solve overflows only if the condition number
            // itself is out of range.
            let both = [factors.clone(), adjoints(&factors)];
            let weight = norm.min(1.0);
            let condition = norm / weight
                * estimate_one_norm(n, |adjoint, x| solver.solve(ctx, &both[usize::from(adjoint)], weight, x));
            Ok(real(if condition > 0.0 { 1.0 / condition } else { 0.0 }))
        })
}

/// Returns the factors of the adjoint of the product of `factors`.
fn adjoints<T: Scalar>(factors: &[Structured<T>]) -> Vec<Structured<T>> {
    factors.iter().rev().map(|factor| factor.h()).collect()
}

/// The workspace for triangular solves with a single right-hand side.
struct VectorSolver<T> {
    x: Column<T>,
    work: PanelBuffers<T>,
}

impl<T: Scalar> VectorSolver<T> {
    /// Returns `A⁻¹ (weight x)`, where A is the product of the triangular `factors`, and `x(i)` is element i of the
    /// vector. The result is bitwise identical on all ranks. Collective.
    fn solve(&self, ctx: &Context, factors: &[Structured<T>], weight: f64, x: &dyn Fn(usize) -> T) -> Vec<T> {
        self.x.set(ctx, |i| x(i) * real(weight));
        factors.iter().for_each(|&factor| self.work.trsm(ctx, factor, self.x.dist, Accuracy::Componentwise));
        self.x.get(ctx)
    }
}

/// Returns a lower bound on the 1-norm of a matrix M of order `n`. `times(adjoint, x)` must return `M x`, or `Mᴴ x` if
/// `adjoint` is true. The bound is infinite if the product `M x` contains NaN.
fn estimate_one_norm<T: Scalar>(n: usize, times: impl Fn(bool, &dyn Fn(usize) -> T) -> Vec<T>) -> f64 {
    let size = |y: &[T]| {
        Some(y.iter().map(|&y| magnitude(y)).sum::<f64>()).filter(|sum| !sum.is_nan()).unwrap_or(f64::INFINITY)
    };
    let mut y = times(false, &|_| real(1.0 / n as f64));
    let mut best = size(&y);
    let mut column = None;
    for _ in 0..MAX_STEPS {
        // The gradient points to the most promising column.
        let gradient = times(true, &|i| phase(y[i]));
        let next = (0..n).max_by(|&i, &j| magnitude(gradient[i]).total_cmp(&magnitude(gradient[j])));
        if std::mem::replace(&mut column, next) == next {
            break;
        }
        y = times(false, &|i| real(f64::from(Some(i) == next)));
        if size(&y) <= best {
            break;
        }
        best = size(&y);
    }
    // An extra test vector, with alternating signs and steadily growing elements, catches the matrices that mislead the
    // search.
    let alternating =
        |i: usize| (1.0 + i as f64 / (n - 1).max(1) as f64) * if i.is_multiple_of(2) { 1.0 } else { -1.0 };
    best.max(size(&times(false, &|i| real(alternating(i)))) / (1.5 * n as f64))
}
