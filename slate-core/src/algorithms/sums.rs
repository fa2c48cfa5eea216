//! Elements of a matrix and sums of them, returned on every rank. A Hermitian, symmetric or triangular view counts as
//! the full matrix that it represents.

use slate_macros::compiled_once;

use super::frame::{Frame, Use};
use crate::comm::{Arguments, Reduction};
use crate::context::{Arena, Context, Staged};
use crate::device::Map;
use crate::dist::{PanelPass, Structured};
use crate::error::{Result, ensure};
use crate::fenv::without_traps;
use crate::layout::{Block, Mask, Span};
use crate::matrix::{Access, Kind, Operand, Structure, View};
use crate::scalar::{Scalar, real};

/// Returns the diagonal of `a`, on every rank. Collective.
///
/// # Errors
/// `Shape` if `a` is Hermitian or symmetric, but not square. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (3, 2), |i, j| (10 * i + j) as f64)?;
/// assert_eq!(diagonal(&ctx, a.view())?, [0.0, 11.0]);
/// assert_eq!(trace(&ctx, a.view())?, 11.0);
/// # Ok::<(), Error>(())
/// ```
pub fn diagonal<T: Scalar, S: Structure>(ctx: &Context, a: View<'_, T, S>) -> Result<Vec<T>> {
    stored_diagonal(ctx, Arguments::of("diagonal"), a.operand, a.operand.require_square_if_mirrored("A"))
}

/// Returns the sum of the diagonal of `a`, on every rank. The errors are the same as for [`diagonal`]. Collective.
pub fn trace<T: Scalar, S: Structure>(ctx: &Context, a: View<'_, T, S>) -> Result<T> {
    stored_diagonal(ctx, Arguments::of("trace"), a.operand, a.operand.require_square_if_mirrored("A")).map(total)
}

/// Returns element (`i`, `j`) of `a`, on every rank. Collective.
///
/// # Errors
/// `Shape` if there is no such element, and else as for [`diagonal`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (3, 3), |i, j| (10 * i + j) as f64)?;
/// assert_eq!(element(&ctx, a.view().symmetric(Uplo::Lower), 1, 2)?, 21.0);
/// # Ok::<(), Error>(())
/// ```
pub fn element<T: Scalar, S: Structure>(ctx: &Context, a: View<'_, T, S>, i: usize, j: usize) -> Result<T> {
    let a = a.operand;
    let (rows, cols) = a.shape();
    let check = || {
        ensure!(i < rows && j < cols, Shape, "there is no element ({i}, {j}) in a {rows} x {cols} matrix");
        a.require_square_if_mirrored("A")
    };
    let is_beyond = a.kind.uplo().is_some() && i != j && (i < j) != a.kind.is_upper();
    let holder = if is_beyond && a.kind.is_mirrored() { a.mirror() } else { a };
    let one = holder.slice(i..=i, j..=j).unwrap_or(a).seen_as(if i == j { a.kind } else { Kind::General });
    let stored = stored_diagonal(ctx, Arguments::of("element").with("the element", (i, j)), one, check())?[0];
    Ok(if is_beyond && !a.kind.is_mirrored() { T::zero() } else { stored })
}

/// Returns the diagonal of `a` on every rank, unless `validity` is an error. Only the tiles on the diagonal are copied
/// between host and device.
#[compiled_once]
fn stored_diagonal<T: Scalar>(
    ctx: &Context,
    arguments: Arguments,
    a: Operand<'_, T>,
    validity: Result<()>,
) -> Result<Vec<T>> {
    let as_seen = |x: T| match a.kind {
        Kind::Hermitian(_) => real(x.parts().0),
        kind if kind.is_unit() => T::one(),
        _ => x,
    };
    let uses = Use::new("A", a.seen_as(Kind::RealDiagonal), Access::Read);
    Frame::new(arguments.with("the structure", a.kind), uses).requiring(|| validity).run(
        ctx,
        |a, arena| arena.staged(a.stored.rows.len.min(a.stored.cols.len), 1),
        |ctx, a, buffer| Ok(a.stored.diagonal(ctx, buffer).into_iter().map(as_seen).collect()),
    )
}

/// Returns the sum of each row of `a`, on every rank. For the column sums, pass the transpose. Collective.
///
/// # Errors
/// As for [`diagonal`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (3, 3), |_, _| 1.0)?;
/// assert_eq!(row_sums(&ctx, a.view().triangular(Uplo::Lower, Diag::NonUnit))?, [1.0, 2.0, 3.0]);
/// # Ok::<(), Error>(())
/// ```
pub fn row_sums<T: Scalar, S: Structure>(ctx: &Context, a: View<'_, T, S>) -> Result<Vec<T>> {
    sums_of_products("row_sums", ctx, a.operand, None)
}

/// Returns `tr(A B)` on every rank, in O(n²) operations. The layouts may differ. Collective.
///
/// # Errors
/// `Shape` unless `b` has the shape of `a`'s transpose, and else as for [`diagonal`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (3, 2), |_, _| 2.0)?;
/// assert_eq!(trace_of_product(&ctx, a.view(), a.view().transpose())?, 24.0);
/// # Ok::<(), Error>(())
/// ```
pub fn trace_of_product<T: Scalar>(
    ctx: &Context,
    a: View<'_, T, impl Structure>,
    b: View<'_, T, impl Structure>,
) -> Result<T> {
    sums_of_products("trace_of_product", ctx, a.operand, Some(b.operand)).map(total)
}

/// Returns the diagonal of `A B`. If `b` is `None`, B is a matrix of ones, and the result is the row sums of A.
#[compiled_once]
fn sums_of_products<T: Scalar>(
    name: &'static str,
    ctx: &Context,
    a: Operand<'_, T>,
    b: Option<Operand<'_, T>>,
) -> Result<Vec<T>> {
    let uses = (Use::new("A", a, Access::Read), Use::new("B", b.map(Operand::transpose), Access::Read));
    let frame = Frame::new(Arguments::of(name), uses).requiring(|| {
        let shape = b.map_or(a.transpose().shape(), |b| b.shape());
        ensure!(shape == a.transpose().shape(), Shape, "A is {:?}, but B is {shape:?}", a.shape());
        Ok(())
    });
    frame.run(ctx, |(a, b), arena| RowSums::reserve(arena, a, b), |ctx, _, sums| Ok(sums.run(ctx)))
}

/// The workspace for the row sums of a matrix, or of the elementwise product of two matrices.
struct RowSums<T> {
    terms: (Structured<T>, PanelPass<T>),
    /// The optional matrix that multiplies `terms` elementwise.
    factors: Option<(Structured<T>, PanelPass<T>)>,
    ones: Block<T>,
    /// The partial row sums of this rank's elements.
    sums: Staged<T>,
}

impl<T: Scalar> RowSums<T> {
    fn reserve(arena: &mut Arena<'_>, a: Structured<T>, factors: Option<Structured<T>>) -> Self {
        let pass = PanelPass::reserve(arena, a.stored);
        Self {
            ones: arena.block(pass.local_width(), 1),
            terms: (a, pass),
            factors: factors.map(|factors| (factors, PanelPass::reserve(arena, a.stored))),
            sums: arena.staged(a.stored.local.rows(), 1),
        }
    }

    /// Returns all the row sums, on every rank. Collective.
    fn run(&self, ctx: &Context) -> Vec<T> {
        let (a, pass) = &self.terms;
        ctx.map(Map::Fill(T::one()), self.ones, Mask::everything(self.ones));
        ctx.clear(self.sums.device);
        for cols in pass.steps() {
            let terms = pass.load(ctx, *a, cols.clone()).local;
            if let Some((factors, pass)) = &self.factors {
                ctx.scale_elements(terms, pass.load(ctx, *factors, cols).local);
            }
            ctx.gemm(T::one(), terms, self.ones.row_range(0..terms.cols()), T::one(), self.sums.device);
        }
        let mut all = vec![T::zero(); a.stored.rows.len];
        ctx.read(self.sums, |sums| a.stored.rows.owned().zip(sums).for_each(|(i, &sum)| all[i] = sum));
        ctx.comm(Span::All).all_reduce(&mut all, Reduction::Sum);
        all
    }
}

/// Returns the sum of `terms`, accumulated in double precision.
fn total<T: Scalar>(terms: Vec<T>) -> T {
    without_traps(|| {
        let (re, im) =
            terms.iter().map(|term| term.parts()).fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1));
        T::from_parts(re, im)
    })
}
