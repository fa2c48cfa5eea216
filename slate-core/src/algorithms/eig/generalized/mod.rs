//! The generalized eigenproblem, which the Cholesky factorization `B = L Lᴴ` reduces to a standard one.

mod reduce;
#[cfg(test)]
mod tests;

use slate_macros::compiled_once;

use super::problem::{Problem, check_shapes};
use super::solver::Solver;
use super::{Spectrum, arguments, usual_start, writing_vectors};
use crate::algorithms::cholesky::{Cholesky, as_factor};
use crate::algorithms::frame::{Frame, Use};
use crate::algorithms::level3::{PanelBuffers, Product};
use crate::algorithms::norm::NormWorkspace;
use crate::algorithms::pencil::Pencil;
use crate::algorithms::verify::{Probe, Reduced};
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::device::Accuracy;
use crate::dist::{Dist, Structured};
use crate::error::{Error, ErrorKind, Result, ensure, error, require_finite};
use crate::matrix::{Access, Hermitian, Operand, Triangular, View, ViewMut};
use crate::progress::Expected;
use crate::scalar::Scalar;
use reduce::Hegst;

/// The matrix B of a generalized eigenproblem, or its Cholesky factor. Two kinds of view convert to a `Metric`:
///
/// - a Hermitian [`ViewMut`] of B, which is overwritten with its factor;
/// - a triangular [`View`] of the factor from [`potrf`](crate::algorithms::potrf), which can be reused for any number
///   of problems.
pub struct Metric<'a, T: Scalar>(Operand<'a, T>);

impl<'a, T: Scalar> From<ViewMut<'a, T, Hermitian>> for Metric<'a, T> {
    fn from(b: ViewMut<'a, T, Hermitian>) -> Self {
        Self(b.operand)
    }
}

impl<'a, T: Scalar> From<View<'a, T, Triangular>> for Metric<'a, T> {
    fn from(factor: View<'a, T, Triangular>) -> Self {
        Self(factor.operand)
    }
}

impl<T: Scalar> std::fmt::Debug for Metric<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Metric").field("shape", &self.0.shape()).field("structure", &self.0.kind).finish()
    }
}

/// Reduces a generalized Hermitian eigenproblem to a standard one with the same eigenvalues. Collective.
///
/// The stored triangle of `a` is overwritten with `L⁻¹ A L⁻ᴴ` if `pencil` is [`Pencil::AxLambdaBx`], and with `Lᴴ A L`
/// otherwise. L is the Cholesky `factor` of B if that is lower triangular, and its adjoint if it is upper triangular.
///
/// # Errors
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `a` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (2, 2), |_, _| 8.0)?;
/// let mut b = Matrix::from_fn(&grid, (2, 2), |i, j| if i == j { 4.0 } else { 0.0 })?;
/// let factor = potrf(&ctx, b.view_mut().hermitian(Uplo::Lower))?;
/// hegst(&ctx, Pencil::AxLambdaBx, a.view_mut().hermitian(Uplo::Lower), factor.view())?;
/// assert_eq!(gather_all(&ctx, a.view())?[(1, 0)], 2.0);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn hegst<T: Scalar>(
    ctx: &Context,
    pencil: Pencil,
    a: ViewMut<'_, T, Hermitian>,
    factor: View<'_, T, Triangular>,
) -> Result<()> {
    let uses = [
        Use::new("the factor", factor.operand.lower(), Access::Read),
        Use::new("A", a.operand.lower(), Access::Update),
    ];
    Frame::new(Arguments::of("hegst").with("the form", pencil), uses).square().run(
        ctx,
        |[_, a], arena| (Probe::reserve(arena, &[a.stored]), Hegst::reserve(arena, a.stored)),
        |ctx, [l, a], (probe, hegst)| probe.check_hegst(ctx, pencil, a, l, || hegst.run(ctx, pencil, l)),
    )
}

/// Solves a generalized Hermitian eigenproblem, as [`heev`](super::heev) solves a standard one. `b` is a [`Metric`]:
/// either B or its Cholesky factor. Collective.
///
/// # Errors
/// The errors of `heev`, where `NotFinite` also covers `b`. In addition, `NotPositiveDefinite` if B is not positive
/// definite, or `Singular` if a given factor is singular. After these two, `a` and `z` are untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut overlap = Matrix::from_fn(&grid, (40, 40), |i, j| if i == j { 2.0f64 } else { 0.0 })?;
/// let factor = potrf(&ctx, overlap.view_mut().hermitian(Uplo::Lower))?;
/// for shift in [0.0, 4.0] {
///     let mut h = Matrix::from_fn(&grid, (40, 40), |i, j| if i == j { shift + i as f64 } else { 0.0 })?;
///     let mut z = Matrix::zeros(&grid, (40, 3))?;
///     let h = h.view_mut().hermitian(Uplo::Lower);
///     let lowest = hegv(&ctx, Pencil::AxLambdaBx, h, factor.view(), ..3, Some(z.view_mut()))?;
///     assert!((lowest[0] - shift / 2.0).abs() < 1e-12);
/// }
/// # Ok::<(), Error>(())
/// ```
pub fn hegv<'b, T: Scalar>(
    ctx: &Context,
    pencil: Pencil,
    a: ViewMut<'_, T, Hermitian>,
    b: impl Into<Metric<'b, T>>,
    which: impl Into<Spectrum>,
    z: Option<ViewMut<'_, T>>,
) -> Result<Vec<T::Real>> {
    hegv_with_loan(ctx, pencil, a, b.into(), which.into(), z, Loan::default())
}

/// Runs [`hegv`] with part of its workspace provided by the caller in `loan`.
#[compiled_once]
pub fn hegv_with_loan<T: Scalar>(
    ctx: &Context,
    pencil: Pencil,
    a: ViewMut<'_, T, Hermitian>,
    b: Metric<'_, T>,
    which: Spectrum,
    z: Option<ViewMut<'_, T>>,
    loan: Loan<'_>,
) -> Result<Vec<T::Real>> {
    let usual_start = usual_start(a.operand);
    let a = a.operand.lower();
    let b = b.0.lower();
    let z = z.map(|z| z.operand);
    let problem =
        |a: Structured<T>, z: Option<Structured<T>>| Problem::new(a.stored, usual_start, &which, z.map(|z| z.stored));
    let operands = ([Use::new("A", a, Access::Read), Use::new("B", b, Access::Read)], Use::late("Z", z));
    let frame = Frame::new(arguments("hegv", usual_start, &which).with("the form", pencil), operands)
        .borrowing(loan)
        .requiring(|| {
            ensure!(a.shape() == b.shape(), Shape, "A is {:?}, but B is {:?}", a.shape(), b.shape());
            check_shapes(a.shape(), &which, z.map(|z| z.shape()))
        });
    frame.run(
        ctx,
        |([a, b], z), arena| Hegv::reserve(arena, &problem(a, z), a.stored, b, z.map(|z| z.stored)),
        |ctx, ([hermitian, metric], vectors), hegv| {
            let problem = problem(hermitian, vectors);
            require_finite("hegv", 'A', hegv.solver.max_norm(ctx))?;
            require_finite("hegv", 'B', hegv.of_b.max_norm(ctx))?;
            ctx.expect(|| hegv.expected(ctx, &problem));
            let witness = vectors.and_then(|_| hegv.probe.save_pencil(ctx, pencil, hermitian, metric));
            let l = match &hegv.cholesky {
                Some(cholesky) => {
                    b.acquire(ctx, Access::Update);
                    ctx.stage("potrf", || cholesky.run(ctx, "hegv", 'B')).map_err(suggesting_a_cutoff)?;
                    metric.stored.seen_as(as_factor(b).kind)
                }
                None => hegv.of_b.require_nonsingular(ctx, "hegv").map(|()| metric)?,
            };
            if problem.is_empty() {
                return Ok(Vec::new());
            }

            a.acquire(ctx, Access::Update);
            let vectors = vectors.map(|z| z.stored);
            writing_vectors(ctx, &which, z, || {
                ctx.stage("hegst", || hegv.hegst.run(ctx, pencil, l));
                let grading = hegv.solver.grading(ctx);
                if !grading.largest.is_finite() {
                    let overflow = "B is so nearly singular that the reduced A holds NaN or Inf";
                    return Err(error(ErrorKind::NotFinite, overflow).with_operand('B').in_routine("hegv"));
                }
                let solve = || hegv.solver.solve(ctx, grading);
                let Some(z) = vectors else {
                    return hegv.probe.check_eigenpairs(ctx, "hegv", hermitian, None, problem.may_want_all(), solve);
                };
                let values = solve()?;
                hegv.transform_back(ctx, pencil, l, z.col_range(0..values.len().min(z.cols.len)));
                let reduced = Reduced { pencil, l, largest: grading.largest };
                witness.map_or(Ok(()), |witness| hegv.probe.check_pencil(ctx, witness, reduced, &values, z))?;
                Ok(values)
            })
        },
    )
}

fn suggesting_a_cutoff(failure: Error) -> Error {
    let advice = "if its basis is nearly dependent, use hegv_with_cutoff, or overlap_cutoff in Python";
    failure.clone().with_message(format!("{failure}; {advice}"))
}

pub(super) struct Hegv<T: Scalar> {
    probe: Probe<T>,
    of_b: NormWorkspace<T>,
    /// The workspace for factoring B, or `None` if the caller has given the factor.
    cholesky: Option<Cholesky<T>>,
    hegst: Hegst<T>,
    back: Option<PanelBuffers<T>>,
    solver: Solver<T>,
}

impl<T: Scalar> Hegv<T> {
    pub fn reserve(
        arena: &mut Arena<'_>,
        problem: &Problem<T>,
        a: Dist<T>,
        b: Structured<T>,
        z: Option<Dist<T>>,
    ) -> Self {
        let l = b.stored;
        Self {
            probe: Probe::for_eigenproblem(arena, a.rows.len),
            of_b: arena.stage(|arena| NormWorkspace::reserve(arena, l, b.kind)),
            cholesky: b
                .kind
                .is_mirrored()
                .then(|| arena.named("potrf", |arena| Cholesky::reserve(arena, l, Accuracy::Normwise))),
            hegst: arena.named("hegst", |arena| Hegst::reserve(arena, a)),
            back: z.map(|z| arena.named("trsm", |arena| PanelBuffers::reserve(arena, l, z))),
            solver: Solver::reserve(arena, problem),
        }
    }

    fn expected(&self, ctx: &Context, problem: &Problem<T>) -> Vec<Expected> {
        let n = problem.a.rows.len as f64;
        let stage = |name: &'static str, columns: f64| vec![ctx.products::<T>(name, n * n * columns / 2.0)];
        let potrf = if self.cholesky.is_some() { stage("potrf", n / 3.0) } else { Vec::new() };
        [potrf, stage("hegst", n), self.solver.expected(), stage("trsm", problem.most_vectors() as f64)].concat()
    }

    /// Back-transforms the eigenvectors of the reduced problem into those of the pencil. Collective.
    fn transform_back(&self, ctx: &Context, pencil: Pencil, l: Structured<T>, z: Dist<T>) {
        let back = self.back.expect("the plan has vectors");
        ctx.stage("trsm", || match pencil {
            Pencil::BAxLambdaX => Product::triangular(T::one(), l, z).with(Accuracy::Normwise).run(ctx, &back.pairs),
            _ => back.trsm(ctx, l.h(), z, Accuracy::Normwise),
        });
    }
}
