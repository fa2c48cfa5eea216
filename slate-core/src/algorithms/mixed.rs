//! Linear systems in double precision, from factors in single precision and iterative refinement (Langou, Langou,
//! Luszczek, Kurzak, Buttari and Dongarra, LAPACK Working Note 175, 2006).

use std::cell::RefCell;

use num_complex::Complex;
use slate_macros::compiled_once;

use super::cholesky::{Cholesky, solve_with_factor};
use super::frame::{Frame, Use};
use super::grading::Grading;
use super::level3::{PanelBuffers, Product};
use super::lu::{Lu, solve_with_factors};
use super::norm::NormWorkspace;
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::device::{Accuracy, Conversion, Op};
use crate::dist::{Dist, Structured};
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind};
use crate::matrix::{Access, Hermitian, Operand, View, ViewMut};
use crate::scalar::{Scalar, epsilon, equilibrating_factor};

/// The maximum number of refinement steps, as in LAPACK. Refinement ends sooner if the residual stops decreasing.
const MAX_STEPS: usize = 30;

/// Convergence is tested normwise, so refinement is skipped if the rows or columns differ in size by more than this
/// factor.
const MAX_SPREAD: f64 = 1e3;

/// `f64` or `Complex<f64>`.
pub trait Double: Scalar {
    /// The same type in single precision.
    type Single: Scalar;
}

impl Double for f64 {
    type Single = f32;
}

impl Double for Complex<f64> {
    type Single = Complex<f32>;
}

/// Solves `a x = b` to double precision, by an LU factorization in single precision and iterative refinement. For a
/// large matrix with few right-hand sides, this is up to twice as fast as [`gesv`](super::gesv). It needs extra
/// workspace of half the size of `a`. Collective.
///
/// On convergence, the function returns the number of refinement steps, and `a` is unchanged. Otherwise it solves as
/// `gesv` does, overwrites `a` with the factors, and returns `None`. This fallback is taken if refinement does not
/// converge, as for a condition number over 10⁷, or if the rows or columns differ in size by a factor over 1000.
///
/// # Errors
/// As for `gesv`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (50, 50), |i, j| if i == j { 5.1f64 } else { 0.1 })?;
/// let (b, mut x) = (Matrix::from_fn(&grid, (50, 1), |_, _| 1.0)?, Matrix::zeros(&grid, (50, 1))?);
/// assert!(gesv_mixed(&ctx, a.view_mut(), &mut Vec::new(), b.view(), x.view_mut())?.is_some());
/// assert!((gather_all(&ctx, x.view())?[(7, 0)] - 0.1).abs() < 1e-14);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn gesv_mixed<T: Double>(
    ctx: &Context,
    a: ViewMut<'_, T>,
    pivots: &mut Vec<usize>,
    b: View<'_, T>,
    x: ViewMut<'_, T>,
) -> Result<Option<usize>> {
    solve("gesv_mixed", ctx, [a.operand, b.operand, x.operand], pivots)
}

/// Solves `a x = b` for a positive definite `a`, in mixed precision as [`gesv_mixed`] does. It is an alternative to
/// [`posv`](super::posv). Collective.
///
/// # Errors
/// As for `posv`.
#[compiled_once]
pub fn posv_mixed<T: Double>(
    ctx: &Context,
    a: ViewMut<'_, T, Hermitian>,
    b: View<'_, T>,
    x: ViewMut<'_, T>,
) -> Result<Option<usize>> {
    solve("posv_mixed", ctx, [a.operand.lower(), b.operand, x.operand], &mut Vec::new())
}

fn solve<T: Double>(
    name: &'static str,
    ctx: &Context,
    [a, b, x]: [Operand<'_, T>; 3],
    pivots: &mut Vec<usize>,
) -> Result<Option<usize>> {
    let pivots = RefCell::new(pivots);
    Frame::new(
        Arguments::of(name),
        [Use::new("A", a, Access::Update), Use::new("B", b, Access::Read), Use::new("X", x, Access::Overwrite)],
    )
    .square()
    .requiring(|| {
        ensure!(b.shape() == x.shape(), Shape, "B is {:?}, but X is {:?}", b.shape(), x.shape());
        Ok(())
    })
    .run(ctx, Refinement::reserve, |ctx, [a, b, x], work| {
        let solve = || {
            let pivots = &mut **pivots.borrow_mut();
            let x = x.stored;
            let steps = work.refine(ctx, a, b.stored, x, pivots);
            if steps.is_none() {
                b.stored.copy_to(ctx, x);
                ctx.stage("fallback", || {
                    work.double.factor(ctx, name, pivots).map(|()| work.double.solve(ctx, pivots, x))
                })?;
            }
            Ok(steps)
        };
        let upper =
            |steps: &Option<usize>| (steps.is_none() && a.kind == Kind::General).then(|| a.stored.seen_as(Kind::UPPER));
        work.probe.check_solve_with_growth(ctx, name, &[a], [b.stored, x.stored], solve, upper)
    })
}

/// A direct solver, by LU or Cholesky, in single or double precision.
struct Direct<T> {
    a: Dist<T>,
    method: Factorization<T>,
    work: PanelBuffers<T>,
}

enum Factorization<T> {
    Lu(Box<Lu<T>>),
    Cholesky(Box<Cholesky<T>>),
}

impl<T: Scalar> Direct<T> {
    fn reserve(arena: &mut Arena<'_>, Structured { stored: a, kind }: Structured<T>, x: Dist<T>) -> Self {
        let method = arena.stage(|arena| {
            if kind == Kind::General {
                Factorization::Lu(Box::new(Lu::reserve(arena, a)))
            } else {
                Factorization::Cholesky(Box::new(Cholesky::reserve(arena, a, Accuracy::Componentwise)))
            }
        });
        Self { a, method, work: arena.stage(|arena| PanelBuffers::reserve(arena, a, x)) }
    }

    fn factor(&self, ctx: &Context, routine: &str, pivots: &mut Vec<usize>) -> Result<()> {
        match &self.method {
            Factorization::Lu(lu) => lu.run(ctx, routine, pivots),
            Factorization::Cholesky(cholesky) => cholesky.run(ctx, routine, 'A'),
        }
    }

    fn solve(&self, ctx: &Context, pivots: &[usize], x: Dist<T>) {
        match self.method {
            Factorization::Lu(_) => solve_with_factors(ctx, &self.work, self.a, pivots, x),
            Factorization::Cholesky(_) => solve_with_factor(ctx, &self.work, self.a.seen_as(Kind::LOWER), x),
        }
    }
}

/// The workspace of iterative refinement, and of the fallback to double precision.
struct Refinement<T: Double> {
    probe: Probe<T>,
    double: Direct<T>,
    single: Direct<T::Single>,
    residual: Dist<T>,
    correction: Dist<T::Single>,
    /// The norm workspace for A's transpose, which measures the rows of A.
    of_rows: NormWorkspace<T>,
    of_x: NormWorkspace<T>,
    of_residual: NormWorkspace<T>,
    /// The norm workspace for the columns of A, or `None` if A is Hermitian.
    of_columns: Option<NormWorkspace<T>>,
    work: PanelBuffers<T>,
}

/// Reserves a matrix of `U` with the same distribution and storage orientation as `model`.
fn reserve_like<T: Scalar, U: Scalar>(arena: &mut Arena<'_>, model: Dist<T>) -> Dist<U> {
    let stored = model.local.stored();
    Dist {
        rows: model.rows,
        cols: model.cols,
        local: arena.block::<U>(stored.rows(), stored.cols()).oriented_like(model.local),
    }
}

/// Converts the elements in `band` from `double` to `single` or back, and multiplies them by `factor`. The two matrices
/// must have the same distribution and storage orientation.
fn convert<T: Double>(
    ctx: &Context,
    double: Dist<T>,
    single: Dist<T::Single>,
    band: Band,
    factor: f64,
    conversion: Conversion,
) {
    let mask = if double.local.is_transposed() { double.mask(band).t() } else { double.mask(band) };
    if !double.local.is_empty() {
        ctx.submit(Op::Convert { a: double.local.stored(), single: single.local.cast(), mask, factor, conversion });
    }
}

impl<T: Double> Refinement<T> {
    fn reserve([a, b, x]: [Structured<T>; 3], arena: &mut Arena<'_>) -> Self {
        let x = x.stored;
        let probe = Probe::reserve(arena, &[a.stored, b.stored]);
        let double = Direct::reserve(arena, a, x);
        let copy = reserve_like(arena, a.stored).seen_as(a.kind);
        let residual = reserve_like(arena, x);
        let correction = reserve_like(arena, x);
        let [of_rows, of_x, of_residual] = [a.t(), x.seen_as(Kind::General), residual.seen_as(Kind::General)]
            .map(|matrix| NormWorkspace::reserve(arena, matrix.stored, matrix.kind));
        Self {
            probe,
            double,
            single: Direct::reserve(arena, copy, correction),
            residual,
            correction,
            of_rows,
            of_x,
            of_residual,
            of_columns: (a.kind == Kind::General).then(|| NormWorkspace::reserve(arena, a.stored, a.kind)),
            work: PanelBuffers::reserve(arena, a.stored, x),
        }
    }

    /// Solves for `x` by iterative refinement. Returns the number of steps, or `None` if refinement is not suitable or
    /// fails. Collective.
    fn refine(
        &self,
        ctx: &Context,
        a: Structured<T>,
        b: Dist<T>,
        x: Dist<T>,
        pivots: &mut Vec<usize>,
    ) -> Option<usize> {
        let norm = self.of_rows.one_norm(ctx);
        let one = T::one();
        let a_factor = equilibrating_factor::<T>(norm);
        let allowed = norm * epsilon::<T>() * (x.rows.len as f64).sqrt();
        let is_graded =
            |norms: &NormWorkspace<T>| Grading::of(&norms.largest_in_all_columns(ctx)).spread() > MAX_SPREAD;
        if !norm.is_finite() || is_graded(&self.of_rows) || self.of_columns.as_ref().is_some_and(is_graded) {
            return None;
        }
        convert(ctx, a.stored, self.single.a, a.kind.band(), a_factor, Conversion::ToSingle);
        ctx.stage("factor", || self.single.factor(ctx, "", pivots)).ok()?;

        ctx.stage("refine", || {
            ctx.clear(x.local);
            b.copy_to(ctx, self.residual);
            let mut previous = self.of_residual.max_norm(ctx);
            for step in 0..=MAX_STEPS {
                let factor = equilibrating_factor::<T>(previous);
                convert(ctx, self.residual, self.correction, Band::ALL, factor, Conversion::ToSingle);
                self.single.solve(ctx, pivots, self.correction);
                convert(ctx, self.residual, self.correction, Band::ALL, a_factor / factor, Conversion::ToDouble);
                self.residual.to(x).added().run(ctx);

                b.copy_to(ctx, self.residual);
                Product::new(-one, a, x, one, self.residual.seen_as(Kind::General)).run(ctx, &self.work.pairs);
                let sizes = self.of_x.largest_in_columns(ctx);
                let residuals = self.of_residual.largest_in_columns(ctx);
                let is_unconverged = sizes
                    .iter()
                    .zip(&residuals)
                    .any(|(size, residual)| !(size.is_finite() && *residual <= allowed * size));
                if ctx.first_of_all(is_unconverged.then_some(0)).is_none() {
                    return Some(step);
                }
                let largest = self.of_residual.max_norm(ctx);
                (largest.is_finite() && (step == 0 || largest < previous)).then_some(())?;
                previous = largest;
            }
            None
        })
    }
}
