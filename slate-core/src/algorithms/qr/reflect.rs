//! Multiplies by a product of Householder reflectors, `Q = H₀ H₁ ...`, many at a time.
//!
//! A panel of them is `I - V T Vᴴ` (Schreiber and Van Loan, SIAM J. Sci. Stat. Comput. 10, 1989). T follows from
//! `Vᴴ V` and the taus, so the panels need not be those that made the reflectors.

use std::ops::Range;

use crate::context::{Arena, Context, Staged};
use crate::device::{Gemm, Masked, Op};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Kind, Span, in_order, panels, share};
use crate::scalar::Scalar;

/// T costs as much as applying a panel to this share of its width in columns, so few columns get narrow panels.
const COLUMNS_FOR_EACH_REFLECTOR: usize = 6;

/// Reflector j is column j of `v`, from its unit diagonal down, and `taus[0, j]`, which every rank has.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Reflectors<T> {
    pub v: Dist<T>,
    pub taus: Block<T>,
    /// How far below the diagonal they reach.
    pub depth: usize,
}

impl<T> Reflectors<T> {
    pub fn new(v: Dist<T>, taus: Block<T>) -> Self {
        Self { depth: v.rows.len, v, taus }
    }

    /// The rows that some of them act on.
    pub fn rows_of(&self, cols: Range<usize>) -> Range<usize> {
        cols.start..self.v.rows.len.min(cols.end + self.depth)
    }
}

/// V with its zeros and ones, laid out as the rows that it acts on; and T.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Panel<T> {
    pub v: Dist<T>,
    pub t: Block<T>,
}

pub(in crate::algorithms) struct Reflect<T> {
    width: usize,
    /// For V and T, of this step and the next.
    pub buffers: [[Block<T>; 2]; 2],
    gram: Staged<T>,
    /// Vᴴ Z, and T times that.
    projection: Staged<T>,
    weights: Block<T>,
    normwise: bool,
}

impl<T: Scalar> Reflect<T> {
    /// For a matrix that has these axes, or fewer columns. With `normwise`, an error that is only small in norm will do.
    pub fn take(arena: &mut Arena<'_>, rows: Axis, cols: Axis, normwise: bool) -> Self {
        let (panel, wanted) = (arena.tuning.panel, (cols.longest() / COLUMNS_FOR_EACH_REFLECTOR).next_power_of_two());
        Self::with_width(arena, wanted.clamp(panel.div_ceil(4), panel).min(rows.len.max(1)), rows, cols, normwise)
    }

    pub fn with_width(arena: &mut Arena<'_>, width: usize, rows: Axis, cols: Axis, normwise: bool) -> Self {
        let cols = cols.longest();
        Self {
            width,
            buffers: [(); 2].map(|()| [rows.local_len(), width].map(|height| arena.block(height, width))),
            gram: arena.staged(width, width),
            projection: arena.staged(width, cols),
            weights: arena.block(width, cols),
            normwise,
        }
    }

    /// `z = Q z`, or `Qᴴ z`. Collective.
    pub fn run(&self, ctx: &Context, q: Reflectors<T>, adjoint: bool, z: Dist<T>) {
        self.apply(ctx, q, adjoint, z, |_| 0);
    }

    /// `z = Q z` for a diagonal `z`, whose columns before a panel are zero in that panel's rows. Collective.
    pub fn run_on_diagonal(&self, ctx: &Context, q: Reflectors<T>, z: Dist<T>) {
        self.apply(ctx, q, false, z, |top| top);
    }

    fn apply(&self, ctx: &Context, q: Reflectors<T>, adjoint: bool, z: Dist<T>, first_column: fn(usize) -> usize) {
        let fetch = |cols: Range<usize>, buffers: &[Block<T>; 2]| {
            let rows = q.rows_of(cols.clone());
            (self.panel(ctx, q, cols, z.rows, buffers), z.sub(rows.clone(), first_column(rows.start)..z.cols.len))
        };
        ctx.look_ahead(
            in_order(panels(0..q.v.cols.len.min(q.v.rows.len), self.width), adjoint),
            &self.buffers,
            fetch,
            |&(panel, z)| self.weigh(ctx, panel, adjoint, z),
            |&(panel, z), &weights| self.subtract(ctx, panel, weights, z.local),
        );
    }

    /// Some of the reflectors, for a matrix with these `rows`. Collective.
    fn panel(
        &self,
        ctx: &Context,
        q: Reflectors<T>,
        cols: Range<usize>,
        rows: Axis,
        &[for_v, for_t]: &[Block<T>; 2],
    ) -> Panel<T> {
        let (width, place, copies, reach) =
            (cols.len(), ctx.place(), Span::All.without(rows.span), q.rows_of(cols.clone()));
        let v = Dist::within(for_v, rows.sub(reach.clone()), Axis::whole(width));
        q.v.row_range(0..reach.end).seen_as(Kind::UNIT_LOWER).write_out(ctx, cols.clone(), v);

        // The ranks that have the same rows share the work.
        let own = v.local.row_range(share(v.local.rows(), place.index(copies), place.count(copies)));
        let (gram, t) = (self.gram.carve(0, width, width), for_t.carve(0, width, width));
        [gram.device, t].into_iter().for_each(|square| ctx.clear(square));
        let above = Masked::C(Dist::whole(gram.device).mask(Band::ABOVE));
        ctx.gemm(Gemm { masked: above, ..self.product(T::one(), own.h(), own, T::zero(), gram.device) });
        ctx.sum_over(Span::All, gram);
        triangular_factor(ctx, gram.device, q.taus.col_range(cols), t);
        Panel { v, t }
    }

    /// `T Vᴴ z`, or `Tᴴ Vᴴ z`, for this rank's columns. Collective.
    pub fn weigh(&self, ctx: &Context, Panel { v, t }: Panel<T>, adjoint: bool, z: Dist<T>) -> Block<T> {
        let (one, zero, width, cols) = (T::one(), T::zero(), t.rows(), z.local.cols());
        let (projection, weights) = (self.projection.carve(0, width, cols), self.weights.carve(0, width, cols));
        ctx.gemm(self.product(one, v.local.h(), z.local, zero, projection.device));
        ctx.sum_over(z.rows.span, projection);
        let (t, band) = if adjoint { (t.h(), Band::LOWER) } else { (t, Band::UPPER) };
        ctx.gemm(Gemm {
            masked: Masked::A(Dist::whole(t).mask(band)),
            ..self.product(one, t, projection.device, zero, weights)
        });
        weights
    }

    /// `z -= V weights`.
    pub fn subtract(&self, ctx: &Context, panel: Panel<T>, weights: Block<T>, z: Block<T>) {
        ctx.gemm(self.product(-T::one(), panel.v.local, weights, T::one(), z));
    }

    fn product(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) -> Gemm<T> {
        Gemm { alpha, a, b, beta, c, masked: Masked::No, normwise: self.normwise }
    }
}

/// Completes a `t` of zeros from the part of `Vᴴ V` above the diagonal. The part below is its scratch.
fn triangular_factor<T: Scalar>(ctx: &Context, gram: Block<T>, taus: Block<T>, t: Block<T>) {
    let n = t.rows();
    if n <= ctx.tuning.leaf {
        return ctx.submit(Op::TriangularFactor { gram, taus, t });
    }
    let half = (n / 2).next_multiple_of(ctx.tuning.leaf);
    let ([g11, g21, g22], [t11, _, t22]) =
        [gram, t].map(|x| Dist::whole(x).lower_blocks(half).map(|block| block.local)).into();
    triangular_factor(ctx, g11, taus.col_range(0..half), t11);
    triangular_factor(ctx, g22, taus.col_range(half..n), t22);
    ctx.exact_product(T::one(), t22.h(), gram.sub(0..half, half..n).h(), T::zero(), g21);
    ctx.exact_product(-T::one(), t11, g21.h(), T::zero(), t.sub(0..half, half..n));
}
