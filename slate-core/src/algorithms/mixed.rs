//! Linear systems in double precision, from factors in single precision and iterative refinement (Langou, Langou,
//! Luszczek, Kurzak, Buttari and Dongarra, LAPACK Working Note 175, 2006).

use std::cell::RefCell;

use num_complex::Complex;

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

/// As in LAPACK. A residual that stops falling ends the refinement sooner.
const MOST_STEPS: usize = 30;

/// The residual is judged in norm, so refinement is not tried if rows or columns differ in size by more than this.
const WIDEST_SPREAD: f64 = 1e3;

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

/// `x = a⁻¹ b`, to double precision, by an LU factorization in single precision. That is up to twice as fast as
/// [`gesv`](super::gesv) for a large matrix with few right-hand sides, and takes half a matrix more. Collective.
///
/// It returns the number of refinements, and leaves `a` as it is. If they do not converge, as for a condition number
/// over 10⁷, it solves as `gesv` does, with the factors left in `a`, and returns `None`. So it does if rows or columns
/// differ in size by over 1000.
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
pub fn gesv_mixed<T: Double>(
    ctx: &Context,
    a: ViewMut<'_, T>,
    pivots: &mut Vec<usize>,
    b: View<'_, T>,
    x: ViewMut<'_, T>,
) -> Result<Option<usize>> {
    solve("gesv_mixed", ctx, [a.operand, b.operand, x.operand], pivots)
}

/// [`gesv_mixed`] for a positive definite `a`, in place of [`posv`](super::posv). Collective.
///
/// # Errors
/// As for `posv`.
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
        work.probe.solving_with_growth(ctx, name, &[a], [b.stored, x.stored], solve, upper)
    })
}

/// Either factorization, in either precision.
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

struct Refinement<T: Double> {
    probe: Probe<T>,
    double: Direct<T>,
    single: Direct<T::Single>,
    residual: Dist<T>,
    correction: Dist<T::Single>,
    /// Of A's transpose.
    of_rows: NormWorkspace<T>,
    of_x: NormWorkspace<T>,
    of_residual: NormWorkspace<T>,
    /// Of A, unless it is Hermitian.
    of_columns: Option<NormWorkspace<T>>,
    work: PanelBuffers<T>,
}

/// A new matrix of another type that lies as `model` does.
fn like<T: Scalar, U: Scalar>(arena: &mut Arena<'_>, model: Dist<T>) -> Dist<U> {
    let stored = model.local.stored();
    Dist {
        rows: model.rows,
        cols: model.cols,
        local: arena.block::<U>(stored.rows(), stored.cols()).oriented_like(model.local),
    }
}

/// Sets the elements in `band` of one of two such matrices to `factor` times the other's.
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
        let copy = like(arena, a.stored).seen_as(a.kind);
        let residual = like(arena, x);
        let correction = like(arena, x);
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

    /// The steps that it took, if it converged. Collective.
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
            |norms: &NormWorkspace<T>| Grading::of(&norms.largest_in_all_columns(ctx)).spread() > WIDEST_SPREAD;
        if !norm.is_finite() || is_graded(&self.of_rows) || self.of_columns.as_ref().is_some_and(is_graded) {
            return None;
        }
        convert(ctx, a.stored, self.single.a, a.kind.band(), a_factor, Conversion::ToSingle);
        ctx.stage("factor", || self.single.factor(ctx, "", pivots)).ok()?;

        ctx.stage("refine", || {
            ctx.clear(x.local);
            b.copy_to(ctx, self.residual);
            let mut previous = self.of_residual.max_norm(ctx);
            for step in 0..=MOST_STEPS {
                let factor = equilibrating_factor::<T>(previous);
                convert(ctx, self.residual, self.correction, Band::ALL, factor, Conversion::ToSingle);
                self.single.solve(ctx, pivots, self.correction);
                convert(ctx, self.residual, self.correction, Band::ALL, a_factor / factor, Conversion::ToDouble);
                self.residual.to(x).added().run(ctx);

                b.copy_to(ctx, self.residual);
                Product::new(-one, a, x, one, self.residual.seen_as(Kind::General)).run(ctx, &self.work.pairs);
                let sizes = self.of_x.largest_in_columns(ctx);
                let residuals = self.of_residual.largest_in_columns(ctx);
                let is_short = sizes
                    .iter()
                    .zip(&residuals)
                    .any(|(size, residual)| !(size.is_finite() && *residual <= allowed * size));
                if ctx.first_of_all(is_short.then_some(0)).is_none() {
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
