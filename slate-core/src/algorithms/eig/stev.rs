//! The eigenproblem of a given tridiagonal matrix, which needs only the middle stages of the eigensolver.

use slate_macros::compiled_once;

use super::tridiagonal::{MultipoleSizes, MultipoleStage, Tridiagonal, stedc};
use crate::algorithms::frame::{Frame, Use};
use crate::algorithms::grading::Grading;
use crate::comm::Arguments;
use crate::context::Context;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Span};
use crate::matrix::{Access, ViewMut};
use crate::scalar::{Scalar, real};

/// Returns all eigenvalues of a symmetric tridiagonal matrix in ascending order, and fills `z` with the vectors of the
/// lowest ones. The first rank's diagonal `d` and subdiagonal `e` count. Collective.
///
/// # Errors
/// `NotFinite`, `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`, after which `z` is untouched. `NoConvergence` if an
/// iteration fails.
#[compiled_once]
pub fn stev<T: Scalar>(ctx: &Context, d: &[T::Real], e: &[T::Real], z: ViewMut<'_, T>) -> Result<Vec<T::Real>> {
    let (n, count) = z.shape();
    let entries = Vec::from_iter(d.iter().chain(e).map(|&x| x.into()));
    Frame::new(Arguments::of("stev"), [Use::new("Z", z.operand, Access::Overwrite)])
        .requiring(|| {
            let fits = d.len() == n && e.len() == n.saturating_sub(1) && count <= n;
            ensure!(fits, Shape, "Z is {n} x {count}, but the diagonals have {} and {} elements", d.len(), e.len());
            ensure!(entries.iter().all(|x: &f64| x.is_finite()), NotFinite, "the matrix holds NaN or Inf");
            Ok(())
        })
        .run(
            ctx,
            |_, arena| {
                let vectors = Dist::<T>::reserve(arena, Axis::whole(n), arena.place.in_pieces(Span::All, count));
                let sizes = MultipoleSizes::new(
                    T::PRECISION,
                    arena.tuning,
                    arena.machine.threads,
                    n.max(1),
                    vectors.cols.longest(),
                );
                (vectors, sizes, MultipoleStage::reserve(arena, sizes, vectors.rows, Span::None))
            },
            |ctx, [z], (vectors, sizes, multipole)| {
                if n == 0 {
                    return Ok(Vec::new());
                }
                let t = Tridiagonal::of_first_rank(ctx, entries.clone());
                let floor = Grading::of(&Vec::from_iter((0..n).map(|i| t.row_sum(i)))).floor();
                let mut factors = ctx.stage("stedc", || stedc::<T::Real>(ctx, sizes.shape.tree, &t, floor, 0..n))?;
                let values = factors.values.iter().map(|&value| real(value)).collect();
                factors.columns.truncate(count);
                ctx.stage("multipole", || multipole.write_columns(ctx, factors, vectors));
                vectors.copy_to(ctx, z.stored);
                Ok(values)
            },
        )
}
