//! A function of a Hermitian matrix, `f(A) = Z f(Λ) Zᴴ`.

use slate_macros::compiled_once;

use super::intermediate;
use crate::algorithms::frame::{Frame, Use};
use crate::algorithms::level3::{PanelBuffers, Product};
use crate::algorithms::{fill_other_triangle, heev};
use crate::comm::{Arguments, guarded};
use crate::context::Context;
use crate::device::Op;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind, Span, Uplo};
use crate::matrix::{Access, Hermitian, View, ViewMut};
use crate::scalar::{Scalar, magnitude};
use crate::tuning::algorithms::EIGENPAIR_PANELS;

/// Sets `result` to `f(A) = Z f(Λ) Zᴴ`, where `A = Z Λ Zᴴ`. The stored triangle of `a` is overwritten. Collective.
///
/// `f` is called once for each eigenvalue, and the first rank's answers count. The eigenvectors for which it is zero
/// take no part in the product. For a complex function of a real matrix, call [`heev`], and then [`from_eigenpairs`]
/// for the real and the imaginary part.
///
/// # Errors
/// The errors of [`heev`], and `NotFinite` if a value of `f` is NaN or Inf.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut h = Matrix::from_fn(&grid, (20, 20), |i, j| if i.abs_diff(j) == 1 { -1.0f64 } else { 0.0 })?;
/// let mut density = Matrix::zeros_like(&h)?;
/// funmh(&ctx, h.view_mut().hermitian(Uplo::Lower), |energy| f64::from(energy < 0.0), density.view_mut())?;
/// assert!((trace(&ctx, density.view())? - 10.0).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
pub fn funmh<T: Scalar>(
    ctx: &Context,
    a: ViewMut<'_, T, Hermitian>,
    mut f: impl FnMut(T::Real) -> T,
    result: ViewMut<'_, T>,
) -> Result<()> {
    funmh_of_values(ctx, a, &mut |value| Ok(f(value)), result)
}

/// Runs [`funmh`] with a function that may fail.
#[compiled_once]
pub fn funmh_of_values<T: Scalar>(
    ctx: &Context,
    a: ViewMut<'_, T, Hermitian>,
    f: &mut dyn FnMut(T::Real) -> Result<T>,
    result: ViewMut<'_, T>,
) -> Result<()> {
    let (n, _) = a.shape();
    let uses = [Use::late("A", a.operand), Use::late("the result", result.operand)];
    let frame = Frame::new(Arguments::of("funmh"), uses).requiring(|| {
        ensure!(result.shape() == a.shape(), Shape, "A is {:?}, but the result is {:?}", a.shape(), result.shape());
        Ok(())
    });
    frame.check(ctx)?;
    let mut z = intermediate(ctx, n, n)?;
    let values = heev(ctx, a, .., Some(z.view_mut()))?;
    let mapped: Result<Vec<T>> = guarded("funmh's function", || values.into_iter().map(f).collect());
    from_eigenpairs(ctx, z.view(), &ctx.comm(Span::All).agree(&Arguments::of("funmh"), mapped)?, result)
}

/// Sets all of `result` to `Z diag(values) Zᴴ`, with the first rank's `values`. Collective.
///
/// The columns of `z` whose values are zero are not read. If all values are real, only one triangle is computed, and
/// the result is exactly Hermitian. With the vectors of [`hegv`](crate::algorithms::hegv) and their occupations, the
/// result is the density matrix.
///
/// # Errors
/// `NotFinite` if a value is NaN or Inf. `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `result` is then untouched.
#[compiled_once]
pub fn from_eigenpairs<T: Scalar>(ctx: &Context, z: View<'_, T>, values: &[T], result: ViewMut<'_, T>) -> Result<()> {
    let (n, count) = z.shape();
    let uses = [Use::new("Z", z.operand, Access::Read), Use::new("the result", result.operand, Access::Overwrite)];
    let frame = Frame::new(Arguments::of("from_eigenpairs"), uses).requiring(|| {
        ensure!(values.len() == count, Shape, "Z has {count} columns, but there are {} values", values.len());
        ensure!(result.shape() == (n, n), Shape, "Z has {n} rows, but the result is {:?}", result.shape());
        let finite = values.iter().take_while(|&&value| magnitude(value).is_finite()).count();
        ensure!(finite == count, NotFinite, "the value for eigenvector {finite}, counted from 0, is NaN or Inf");
        Ok(())
    });
    let is_hermitian = frame.run(
        ctx,
        |[_, c], arena| {
            let width = count.min(EIGENPAIR_PANELS * arena.tuning.panel);
            let axes = [(Span::Rows, n), (Span::Cols, width)];
            let [rows, cols] = axes.map(|(span, len)| arena.place.cyclic(span, len, arena.tuning.block));
            let [vectors, scaled] = [(); 2].map(|()| Dist::reserve(arena, rows, cols));
            (vectors, scaled, arena.staged(cols.local_len(), 1), PanelBuffers::reserve(arena, c.stored, scaled))
        },
        |ctx, [z, c], (vectors, scaled, factors, work)| {
            let mut values = values.to_vec();
            ctx.comm(Span::All).broadcast(&mut values, 0);
            let is_hermitian = values.iter().all(|value| value.parts().1 == 0.0);
            let c = c.stored.seen_as(if is_hermitian { Kind::Hermitian(Uplo::Lower) } else { Kind::General });
            c.stored.scale(ctx, Band::ALL, T::zero());
            let used = Vec::from_iter((0..count).filter(|&j| !values[j].is_zero()));
            for picked in used.chunks(vectors.cols.len.max(1)) {
                let [vectors, scaled] = [vectors, scaled].map(|x| x.col_range(0..picked.len()));
                z.stored.to(vectors).picking(picked).run(ctx);
                ctx.assign(vectors.local, scaled.local);
                if !scaled.local.is_empty() {
                    let factors = factors.carve(0, scaled.local.cols(), 1);
                    ctx.write(factors, |own| {
                        own.iter_mut().zip(scaled.cols.owned()).for_each(|(x, j)| *x = values[picked[j]])
                    });
                    ctx.submit(Op::ScaleColumns { a: scaled.local, factors: factors.device });
                }
                Product::new(T::one(), scaled.seen_as(Kind::General), vectors.h(), T::one(), c).run(ctx, &work.pairs);
            }
            Ok(is_hermitian)
        },
    )?;
    if is_hermitian { fill_other_triangle(ctx, result.hermitian(Uplo::Lower)) } else { Ok(()) }
}
