//! The matrix product: SUMMA (van de Geijn and Watts, 1997), with any one operand left in place.

use std::ops::Range;

use super::fallback::Fallback;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::device::{Gemm, Masked};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Band, Block, panels};
use crate::matrix::{Access, Operand, View, ViewMut};
use crate::scalar::{Scalar, fingerprint};

/// Moving an element takes about as long as this many multiply-adds.
const COST_OF_MOVING: f64 = 30.0;

/// With A in place, a rank fetches about this many panels' worth of B's rows at once.
const PANELS_DEEP: usize = 32;

/// `c = alpha a b + beta c`. Collective.
///
/// Transpose an operand through its view. The operands' blocks and offsets are independent. With
/// `beta = 0`, `c` is not read; with `alpha = 0`, `a` and `b` are not.
///
/// # Errors
/// `Shape` if the shapes do not fit, `Grid` if an operand is not on the context's grid, `Inconsistent` and
/// `OutOfMemory`. `c` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (300, 20), |_, j| j as f64)?;
/// let mut gram = Matrix::zeros(&grid, (20, 20))?;
/// gemm(&ctx, 1.0, a.view().transpose(), a.view(), 0.0, gram.view_mut())?;
/// assert_eq!(gather_all(&ctx, gram.view())?[(2, 3)], 300.0 * 2.0 * 3.0);
/// # Ok::<(), Error>(())
/// ```
pub fn gemm<T: Scalar>(
    ctx: &Context,
    alpha: T,
    a: View<'_, T>,
    b: View<'_, T>,
    beta: T,
    c: ViewMut<'_, T>,
) -> Result<()> {
    let operands = [a.operand, b.operand, c.operand];
    Fallback::Slabs.guards(ctx, &operands, |ctx| multiply(ctx, alpha, beta, operands))
}

fn multiply<T: Scalar>(ctx: &Context, alpha: T, beta: T, [a, b, c]: [Operand<'_, T>; 3]) -> Result<()> {
    let arguments = Arguments::of("gemm")
        .with("alpha", fingerprint(alpha))
        .with("A", a.signature())
        .with("B", b.signature())
        .with("beta", fingerprint(beta))
        .with("C", c.signature());
    let check = || {
        let ((m, k), (inner, n), (rows, cols)) = (a.shape(), b.shape(), c.shape());
        ensure!((m, k, n) == (rows, inner, cols), Shape, "{m} x {k} times {inner} x {n} does not give {rows} x {cols}");
        Ok(Product { alpha, a: a.locate(ctx, "A")?, b: b.locate(ctx, "B")?, beta, c: c.locate(ctx, "C")? }.cheapest())
    };
    let plan =
        |(stationary, product): &(Stationary, Product<T>), arena: &mut Arena<'_>| product.buffers(*stationary, arena);
    ctx.routine(arguments, Loan::default(), check, plan, |(stationary, product), buffers| {
        c.acquire(ctx, if beta.is_zero() { Access::Overwrite } else { Access::Update });
        if alpha.is_zero() || a.shape().1 == 0 {
            product.c.scale(ctx, Band::ALL, product.beta);
            return Ok(());
        }
        [a, b].iter().for_each(|operand| operand.acquire(ctx, Access::Read));
        match stationary {
            Stationary::A => product.with_a_in_place(ctx, &buffers),
            Stationary::C => product.with_c_in_place(ctx, &buffers),
        }
        Ok(())
    })
}

/// The operand that does not move. B stays as the A of the transposed product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stationary {
    A,
    C,
}

#[derive(Clone, Copy)]
struct Product<T> {
    alpha: T,
    a: Dist<T>,
    b: Dist<T>,
    beta: T,
    c: Dist<T>,
}

/// Room for a panel of each of the two operands that move.
type Panels<T> = [Block<T>; 2];

impl<T: Scalar> Product<T> {
    fn t(self) -> Self {
        Self { a: self.b.t(), b: self.a.t(), c: self.c.t(), ..self }
    }

    fn conj(self) -> Self {
        let Self { alpha, a, b, beta, c } = self;
        Self { alpha: alpha.conjugate(), a: a.conj(), b: b.conj(), beta: beta.conjugate(), c: c.conj() }
    }

    /// The equivalent product that takes the busiest rank the least time.
    fn cheapest(self) -> (Stationary, Self) {
        let turned = if self.c.local.is_transposed() { self.t() } else { self };
        let plain_c = if turned.c.local.is_conjugated() { turned.conj() } else { turned };
        let usable_a = |product: Self| if product.a.is_only_conjugated() { product.conj() } else { product };
        let choices = [(Stationary::C, plain_c), (Stationary::A, usable_a(self)), (Stationary::A, usable_a(self.t()))];
        let cost = |(stationary, product): &(Stationary, Self)| product.cost(*stationary);
        choices.into_iter().min_by(|x, y| cost(x).total_cmp(&cost(y))).expect("there are three")
    }

    /// Whether A and B must move to meet C.
    fn moving(&self) -> [bool; 2] {
        let inner = Axis::whole(self.a.cols.len);
        [!self.a.serves_as(&self.c.rows, &inner), !self.b.serves_as(&inner, &self.c.cols)]
    }

    fn cost(&self, stationary: Stationary) -> f64 {
        let (Self { a, b, c, .. }, size) =
            (self, |axis: Axis, counts: bool| if counts { axis.longest() as f64 } else { 0.0 });
        let (kept, streamed, moved) = match stationary {
            Stationary::C => (c, a.cols.len, size(c.rows, self.moving()[0]) + size(c.cols, self.moving()[1])),
            Stationary::A => (
                a,
                c.cols.len,
                2.0 * size(a.rows, true) + size(a.cols, !b.serves_as(&a.cols, &Axis::whole(b.cols.len))),
            ),
        };
        streamed as f64 * (size(kept.rows, true) * size(kept.cols, true) + COST_OF_MOVING * moved)
    }

    fn depth(&self, panel: usize) -> usize {
        panel * PANELS_DEEP * self.a.cols.procs
    }

    fn buffers(&self, stationary: Stationary, arena: &mut Arena<'_>) -> [Panels<T>; 2] {
        let (Self { a, c, .. }, panel) = (self, arena.tuning.panel);
        let (lengths, width) = match stationary {
            Stationary::C => {
                let [a_moves, b_moves] = self.moving().map(usize::from);
                ([a_moves * c.local.rows(), b_moves * c.local.cols()], a.cols.len)
            }
            Stationary::A => ([a.local.cols().min(self.depth(panel)), a.local.rows()], c.cols.len),
        };
        [(); 2].map(|()| lengths.map(|length| arena.block(length, panel.min(width))))
    }

    /// Each step brings a panel of A's columns and one of B's rows to the ranks whose part of C needs them.
    fn with_c_in_place(self, ctx: &Context, buffers: &[Panels<T>; 2]) {
        let Self { alpha, a, b, beta, c } = self;
        let width = if self.moving() == [false; 2] { a.cols.len } else { ctx.tuning.panel };
        let fetch = |inner: Range<usize>, &[for_a, for_b]: &Panels<T>| {
            let (whole, beta) = (Axis::whole(inner.len()), if inner.start == 0 { beta } else { T::one() });
            let a = a.col_range(inner.clone()).aligned(ctx, c.rows, whole, for_a);
            let b = b.row_range(inner).aligned(ctx, whole, c.cols, for_b);
            exact(alpha, a, b, beta, c)
        };
        ctx.pipeline(panels(0..a.cols.len, width), buffers, fetch, |&gemm| ctx.gemm(gemm));
    }

    /// For each panel of C's columns, ranks multiply their part of A by the rows of B that it meets, and
    /// their terms are summed into C.
    fn with_a_in_place(self, ctx: &Context, buffers: &[Panels<T>; 2]) {
        let (Self { alpha, a, b, beta, c }, panel) = (self, ctx.tuning.panel);
        let depths = panels(0..a.cols.len, self.depth(panel));
        let steps: Vec<_> = panels(0..c.cols.len, panel)
            .flat_map(|cols| depths.clone().map(move |inner| (cols.clone(), inner)))
            .collect();
        let terms =
            |cols: &Range<usize>| Dist::within(buffers[cols.start / panel % 2][1], a.rows, Axis::whole(cols.len()));
        let deliver = |(cols, inner): &(Range<usize>, Range<usize>)| {
            if inner.end == a.cols.len {
                terms(cols).to(c.col_range(cols.clone())).summed().scaled(alpha, beta).run(ctx);
            }
        };
        let fetch = |step: usize, &[for_b, _]: &Panels<T>| {
            // The step before this one is still being computed.
            step.checked_sub(2).inspect(|&done| deliver(&steps[done]));
            let (cols, inner) = &steps[step];
            let a = a.col_range(inner.clone());
            let b = b.sub(inner.clone(), cols.clone()).aligned(ctx, a.cols, Axis::whole(cols.len()), for_b);
            exact(T::one(), a, b, if inner.start == 0 { T::zero() } else { T::one() }, terms(cols))
        };
        ctx.pipeline(0..steps.len(), buffers, fetch, |&gemm| ctx.gemm(gemm));
        steps[steps.len().saturating_sub(2)..].iter().for_each(deliver);
    }
}

/// A local product with the usual bound on the error of each element.
fn exact<T>(alpha: T, a: Dist<T>, b: Dist<T>, beta: T, c: Dist<T>) -> Gemm<T> {
    Gemm { alpha, a: a.local, b: b.local, beta, c: c.local, masked: Masked::No, normwise: false }
}
