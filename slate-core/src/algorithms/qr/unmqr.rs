//! Multiplies by a product of Householder reflectors, `Q = H₀ H₁ ...`, one block reflector at a time.
//!
//! ```text
//!   I - V T Vᴴ      larft, for one panel (Schreiber and Van Loan, SIAM J. Sci. Stat. Comput. 10, 1989)
//!   W = T Vᴴ Z      larfb, whose sum runs down each process column
//!   Z -= V W
//! ```
//!
//! T is computed from `Vᴴ V` and the taus, so the panels need not match the panels of the factorization.
//!
//! Each rank multiplies its local contribution to `Vᴴ Z` by T before the all-reduce, so W is bitwise identical on all
//! ranks of a process column. This matters because an error in W harms the small rows of Z only if they are updated
//! with a different W than the large rows.

use std::ops::Range;

use crate::context::{Arena, Context, Machine, Staged};
use crate::device::{Accuracy, Gemm, Masked, Op};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Direction, Kind, Place, Span, Trans, panels, share};
use crate::scalar::{Precision, Scalar};
use crate::tuning::Tuning;
use crate::tuning::algorithms::UNMQR_COLUMNS_PER_REFLECTOR;

/// Returns the number of reflectors in a panel, when Q is applied to a matrix with the axes `rows` and `cols`.
pub(in crate::algorithms) fn unmqr_width(place: Place, tuning: Tuning, rows: Axis, cols: Axis) -> usize {
    let widest = tuning.panel;
    let width = (cols.longest() / UNMQR_COLUMNS_PER_REFLECTOR).next_power_of_two().clamp(widest.div_ceil(4), widest);
    place.panel_width(width, rows.len / 2).min(rows.len.max(1))
}

/// Whether the ranks that hold the same `rows` of V split the work on `Vᴴ V`. That takes an all-reduce among them, so
/// on a slow network each does all of the work instead.
pub(in crate::algorithms) fn splits_gram(precision: Precision, machine: Machine, rows: Axis) -> bool {
    // Both times are for one element of `Vᴴ V`. Only a triangle is computed, and the average panel has half of the
    // rows.
    let work = (precision.components().pow(2) * rows.longest()) as f64 / (2.0 * machine.flops);
    work > 2.0 * precision.size() as f64 / machine.network.bandwidth
}

/// A sequence of Householder reflectors. Reflector j consists of column j of `v`, from its implicit unit diagonal down,
/// and `taus[0, j]`. The taus are replicated on every rank.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Reflectors<T> {
    pub v: Dist<T>,
    pub taus: Block<T>,
    /// The number of rows that the Householder vectors extend below the diagonal.
    pub depth: usize,
}

impl<T> Reflectors<T> {
    pub fn new(v: Dist<T>, taus: Block<T>) -> Self {
        Self { depth: v.rows.len, v, taus }
    }

    /// Returns the rows that the reflectors `cols` act on.
    pub fn rows_of(&self, cols: Range<usize>) -> Range<usize> {
        cols.start..self.v.rows.len.min(cols.end + self.depth)
    }
}

/// A block reflector `I - V T Vᴴ`, and the matrix `z` that it will be applied to.
#[derive(Clone, Copy)]
pub(super) struct BlockReflector<T> {
    /// V, with its zeros and ones stored explicitly. Its rows are distributed like the rows of `z`.
    pub v_mc: Dist<T>,
    pub t: Block<T>,
    pub z: Dist<T>,
}

/// The buffers for the V and the T of one step.
pub(super) struct ReflectorBuffers<T> {
    pub v: Block<T>,
    pub t: Block<T>,
}

/// The workspace to apply Householder reflectors to a distributed matrix Z.
pub(in crate::algorithms) struct Unmqr<T> {
    width: usize,
    /// One set of buffers for the current step, and one for the lookahead step.
    pub(super) buffers: [ReflectorBuffers<T>; 2],
    /// `Vᴴ V`.
    gram: Staged<T>,
    splits_gram: bool,
    /// This rank's contribution to `Vᴴ Z`.
    projection: Block<T>,
    w: Staged<T>,
    accuracy: Accuracy,
}

impl<T: Scalar> Unmqr<T> {
    /// Reserves the workspace for a Z with the axes `rows` and `cols`, or with fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, rows: Axis, cols: Axis, accuracy: Accuracy) -> Self {
        Self::with_width(arena, unmqr_width(arena.place, arena.tuning, rows, cols), rows, cols, accuracy)
    }

    pub(super) fn with_width(arena: &mut Arena<'_>, width: usize, rows: Axis, cols: Axis, accuracy: Accuracy) -> Self {
        Self {
            width,
            buffers: [(); 2]
                .map(|()| ReflectorBuffers { v: arena.block(rows.local_len(), width), t: arena.block(width, width) }),
            splits_gram: splits_gram(T::PRECISION, arena.machine, rows),
            gram: arena.staged(width, width),
            projection: arena.block(width, cols.longest()),
            w: arena.staged(width, cols.longest()),
            accuracy,
        }
    }

    /// Computes `z = Q z` for `Trans::No`, and `z = Qᴴ z` for any other `trans`. Collective.
    pub fn run(&self, ctx: &Context, q: Reflectors<T>, trans: Trans, z: Dist<T>) {
        self.run_on_parts(ctx, q, None, trans, |rows| z.row_range(rows));
    }

    /// Computes `z = Q z` for a diagonal `z`. Each panel skips the columns to its left, which are still zero in the
    /// rows that it acts on. Collective.
    pub fn run_on_diagonal(&self, ctx: &Context, q: Reflectors<T>, z: Dist<T>) {
        self.run_on_parts(ctx, q, None, Trans::No, |rows| z.sub(rows.clone(), rows.start..z.cols.len));
    }

    /// Applies Q or Qᴴ to a matrix Z with any known pattern of zeros. `part(rows)` returns the submatrix of those rows
    /// of Z that may be nonzero. If the reflectors are on another grid than Z, `places` gives each rank's place in that
    /// grid. Collective.
    pub fn run_on_parts(
        &self,
        ctx: &Context,
        q: Reflectors<T>,
        places: Option<&[Place]>,
        trans: Trans,
        part: impl Fn(Range<usize>) -> Dist<T>,
    ) {
        let direction = if trans == Trans::No { Direction::Backward } else { Direction::Forward };
        ctx.look_ahead(
            direction.order(panels(0..q.v.cols.len.min(q.v.rows.len), self.width)),
            &self.buffers,
            |cols, buffers| self.larft(ctx, q, places, cols.clone(), part(q.rows_of(cols)), buffers),
            // With whole columns, W takes no messages. All of the work can then hide those of the next panel.
            |h| (h.z.rows.procs > 1).then(|| self.start(ctx, h, trans)),
            |h, remaining| {
                let all = 0..h.z.cols.len;
                if remaining.is_none() {
                    self.terms_of_w(ctx, h, trans, &all);
                }
                self.update(ctx, h, remaining.clone().unwrap_or(all));
            },
        );
    }

    /// Forms the block reflector of the reflectors `cols`, distributed to match `z`. Collective.
    fn larft(
        &self,
        ctx: &Context,
        q: Reflectors<T>,
        places: Option<&[Place]>,
        cols: Range<usize>,
        z: Dist<T>,
        buffers: &ReflectorBuffers<T>,
    ) -> BlockReflector<T> {
        let width = cols.len();
        let v_mc = Dist::within(buffers.v, z.rows, Axis::whole(width));
        q.v.row_range(0..q.rows_of(cols.clone()).end).seen_as(Kind::UNIT_LOWER).expand_across_grids(
            ctx,
            places,
            cols.clone(),
            v_mc,
        );

        // The ranks that hold copies of the same rows of V may split the work on `Vᴴ V`.
        let copies = if self.splits_gram { Span::All.without(z.rows.span) } else { Span::None };
        let v_vc = v_mc.local.row_range(share(v_mc.local.rows(), ctx.place().index(copies), ctx.place().count(copies)));
        let gram = self.gram.carve(0, width, width);
        let above = Masked::C(Dist::whole(gram.device).mask(Band::ABOVE));
        ctx.clear(gram.device);
        ctx.multiply(Gemm { masked: above, ..self.gemm(T::one(), v_vc.h(), v_vc, T::zero(), gram.device) });
        ctx.sum_over(copies.or(z.rows.span), gram);

        let t = buffers.t.carve(0, width, width);
        ctx.clear(t);
        triangular_factor(ctx, gram.device, q.taus.col_range(cols), t);
        BlockReflector { v_mc, t, z }
    }

    /// Forms W, and returns the columns of Z that are still to be updated. The columns are split in halves, so that the
    /// all-reduce for one half overlaps a product with the other half. Collective.
    fn start(&self, ctx: &Context, h: &BlockReflector<T>, trans: Trans) -> Range<usize> {
        let count = h.z.cols.len;
        let [left, right] = [0..count / 2, count / 2..count];
        let sum = |cols: &Range<usize>| ctx.sum_over(h.z.rows.span, self.w_of(h, cols));
        self.terms_of_w(ctx, h, trans, &left);
        ctx.overlap(|| self.terms_of_w(ctx, h, trans, &right), || sum(&left));
        ctx.overlap(|| self.update(ctx, h, left.clone()), || sum(&right));
        right
    }

    /// Forms W in the columns `cols`. Collective.
    pub(super) fn form_w(&self, ctx: &Context, h: &BlockReflector<T>, trans: Trans, cols: &Range<usize>) {
        self.terms_of_w(ctx, h, trans, cols);
        ctx.sum_over(h.z.rows.span, self.w_of(h, cols));
    }

    /// Computes this rank's contribution to the columns `cols` of W. W is `T Vᴴ Z`, or `Tᴴ Vᴴ Z` when Qᴴ is applied.
    pub(super) fn terms_of_w(&self, ctx: &Context, h: &BlockReflector<T>, trans: Trans, cols: &Range<usize>) {
        let z = h.z.col_range(cols.clone()).local;
        let projection = self.projection.carve(0, h.t.rows(), z.cols());
        ctx.multiply(self.gemm(T::one(), h.v_mc.local.h(), z, T::zero(), projection));
        let (t, triangle) = if trans == Trans::No { (h.t, Band::UPPER) } else { (h.t.h(), Band::LOWER) };
        let masked = Masked::A(Dist::whole(t).mask(triangle));
        ctx.multiply(Gemm { masked, ..self.gemm(T::one(), t, projection, T::zero(), self.w_of(h, cols).device) });
    }

    fn w_of(&self, h: &BlockReflector<T>, cols: &Range<usize>) -> Staged<T> {
        let own = h.z.cols.local(cols.clone());
        self.w.carve(own.start * h.t.rows(), h.t.rows(), own.len())
    }

    /// Computes `Z -= V W` in the columns `cols`.
    pub(super) fn update(&self, ctx: &Context, h: &BlockReflector<T>, cols: Range<usize>) {
        let w = self.w_of(h, &cols).device;
        ctx.multiply(self.gemm(-T::one(), h.v_mc.local, w, T::one(), h.z.col_range(cols).local));
    }

    fn gemm(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) -> Gemm<T> {
        Gemm { accuracy: self.accuracy, ..Gemm::new(alpha, a, b, beta, c) }
    }
}

/// Computes T from the strict upper triangle of `G = Vᴴ V`, recursively by `T12 = -T11 G12 T22`. `t` must be zero on
/// entry. The lower triangle of `gram` is used as scratch.
fn triangular_factor<T: Scalar>(ctx: &Context, gram: Block<T>, taus: Block<T>, t: Block<T>) {
    let n = t.rows();
    if n <= ctx.tuning.leaf {
        return ctx.submit(Op::TriangularFactor { gram, taus, t });
    }
    let half = (n / 2).next_multiple_of(ctx.tuning.leaf);
    let [g11, scratch, g22] = Dist::whole(gram).lower_blocks(half).map(|block| block.local);
    let [t11, _, t22] = Dist::whole(t).lower_blocks(half).map(|block| block.local);
    let [g12, t12] = [gram, t].map(|square| square.sub(0..half, half..n));
    triangular_factor(ctx, g11, taus.col_range(0..half), t11);
    triangular_factor(ctx, g22, taus.col_range(half..n), t22);
    ctx.gemm(T::one(), t22.h(), g12.h(), T::zero(), scratch);
    ctx.gemm(-T::one(), t11, scratch.h(), T::zero(), t12);
}
