//! The W of a panel of he2hb: `Y = A22 V`, and `W = (Y - ½ V Tᴴ (Vᴴ Y)) T`.
//!
//! Each rank forms two terms of Y, one with the stored triangle and one with its adjoint. The terms are summed, and W
//! is sent to the process rows and columns. Those four transfers are two thirds of the stage's traffic. To hide them, Y
//! is computed in strips of rows, each of which travels while the next is computed:
//!
//! ```text
//!   the target    terms 0 │ terms 1            │ terms 2            │
//!   messages              │ sum and send 0     │ sum and send 1     │ sum 2, Vᴴ Y, and send 2
//! ```
//!
//! `Vᴴ Y` is known only after the last strip. So the earlier strips are sent as `Y T`, and the ranks that hold copies
//! of them subtract the rest of W.
//!
//! The stored A22 lacks some [delayed](super::delayed) updates `X Uᴴ`. Each rank subtracts `X (Uᴴ V)` from its first
//! term, with the inner product over its own columns only. The sum of the terms completes that product too, so the
//! correction takes no message.

use std::ops::Range;

use super::super::update::Her2k;
use super::delayed::Delayed;
use crate::context::{Arena, Context, Staged, machine_of};
use crate::device::{Accuracy, Gemm, Masked};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Span, panels};
use crate::meter::flops_of;
use crate::scalar::{Scalar, real};
use crate::tuning::messages::{MAX_PRODUCT_STRIPS, STRIP_LATENCIES};

/// The workspace.
pub(super) struct FormW<T> {
    /// Buffers for V, Y and W in the VC distribution, where each row is on exactly one rank.
    vc_buffers: [Block<T>; 3],
    /// `Vᴴ Y`.
    inner: Staged<T>,
    /// `Tᴴ Vᴴ Y`, and its product with T.
    corrections: [Block<T>; 2],
    /// `Uᴴ V` for each of the two delayed updates.
    projections: [Block<T>; 2],
}

impl<T: Scalar> FormW<T> {
    /// Reserves the workspace for panels of `b` columns, in a matrix with these `rows`.
    pub fn reserve(arena: &mut Arena<'_>, rows: Axis, b: usize) -> Self {
        let vc = arena.place.refine(rows);
        let delayed = arena.tuning.delayed_panels_for(arena.place, rows.len, b);
        Self {
            vc_buffers: [(); 3].map(|()| arena.block(vc.local_len(), b)),
            inner: arena.staged(b, b),
            corrections: [(); 2].map(|()| arena.block(b, b)),
            projections: [delayed; 2].map(|panels| arena.block(if panels > 1 { 2 * b * panels } else { 0 }, b)),
        }
    }

    /// Sets `her2k.w`. The axis `vc` distributes the rows of A22 over all ranks. Collective.
    pub fn run(&self, ctx: &Context, her2k: Her2k<T>, t: Block<T>, delayed: &Delayed<T>, vc: Axis) {
        let [v_vc, y_vc, w_vc] = self.vc_buffers.map(|buffer| Dist::within(buffer, vc, Axis::whole(t.cols())));
        let send = |rows: Range<usize>| {
            let [y, w] = [y_vc, w_vc].map(|x| x.row_range(rows.clone()));
            ctx.gemm3m(T::one(), y.local, t, T::zero(), w.local);
            her2k.w.row_range(rows).set(ctx, w);
        };
        let missing = Vec::from_iter(delayed.missing().zip(self.projections).map(|(update, buffer)| {
            let first = vc.len - update.c.rows.len;
            let projection = buffer.carve(0, update.y_mr.cols.len, t.cols());
            ctx.gemm3m(T::one(), update.y_mr.local.h(), her2k.v.mr.below(first).local, T::zero(), projection);
            Missing { first, x_mc: update.x_mc, projection }
        }));
        let last = hemm(ctx, her2k, &missing, y_vc, &send);

        let [for_y, for_w] = self.corrections;
        her2k.v.mc.copy_to(ctx, v_vc);
        ctx.gemm3m(T::one(), v_vc.local.h(), y_vc.local, T::zero(), self.inner.device);
        ctx.sum_over(Span::All, self.inner);
        ctx.gemm3m(T::one(), t.h(), self.inner.device, T::zero(), for_y);

        let correct = |v: Dist<T>, factor: Block<T>, x: Dist<T>, rows: Range<usize>| {
            ctx.gemm3m(real(-0.5), v.row_range(rows.clone()).local, factor, T::one(), x.row_range(rows).local);
        };
        correct(v_vc, for_y, y_vc, last.clone());
        if last.start == 0 {
            return send(last);
        }
        ctx.gemm3m(T::one(), for_y, t, T::zero(), for_w);
        let correct_earlier = || {
            correct(her2k.v.mc, for_w, her2k.w.mc, 0..last.start);
            correct(her2k.v.mr, for_w, her2k.w.mr, 0..last.start);
        };
        ctx.overlap(correct_earlier, || send(last.clone()));
    }
}

/// This rank's term of the product of a delayed update and V. It is `x_mc projection`, from row `first` of A22 on.
struct Missing<T> {
    first: usize,
    x_mc: Dist<T>,
    projection: Block<T>,
}

impl<T: Scalar> Missing<T> {
    /// Subtracts the term from some `rows` of `terms`.
    fn subtract(&self, ctx: &Context, terms: Dist<T>, rows: &Range<usize>) {
        let [start, end] = [rows.start, rows.end].map(|row| row.saturating_sub(self.first));
        let [x, terms] = [self.x_mc, terms.below(self.first)].map(|x| x.row_range(start..end).local);
        ctx.gemm3m(-T::one(), x, self.projection, T::one(), terms);
    }
}

/// Computes `y = A22 V` from the lower triangle of A22. The buffers for W hold the terms until they are summed. Calls
/// `send` with the rows of each finished strip but the last, and returns the rows of the last. Collective.
fn hemm<T: Scalar>(
    ctx: &Context,
    her2k: Her2k<T>,
    missing: &[Missing<T>],
    y: Dist<T>,
    send: &dyn Fn(Range<usize>),
) -> Range<usize> {
    let a22 = her2k.trailing();
    let Her2k { v, w: terms, .. } = her2k;
    let multiply = |a: Dist<T>, band: Band, v: Dist<T>, terms: Dist<T>, rows: &Range<usize>| {
        let a = a.row_range(rows.clone());
        let gemm = Gemm::new(T::one(), a.local, v.local, T::zero(), terms.row_range(rows.clone()).local);
        ctx.multiply(Gemm {
            masked: Masked::A(a.mask(band.from(rows.start, 0))),
            accuracy: Accuracy::Normwise,
            ..gemm
        });
    };
    let lower_term = |rows: &Range<usize>| {
        multiply(a22, Band::LOWER, v.mr, terms.mc, rows);
        missing.iter().for_each(|term| term.subtract(ctx, terms.mc, rows));
    };
    let upper_term = |rows: &Range<usize>| multiply(a22.h(), Band::ABOVE, v.mc, terms.mr, rows);
    let sum =
        |terms: Dist<T>, rows: &Range<usize>| terms.row_range(rows.clone()).to(y.row_range(rows.clone())).summed();

    // Strips that start at aligned rows suit a GPU's batched gemm.
    let strips = Vec::from_iter(panels(0..y.rows.len, y.rows.len.div_ceil(strip_count(ctx, y)).next_multiple_of(4)));
    let last = strips.last().expect("the trailing matrix has rows");
    // The last strip's upper term is left to hide the sum of its lower one.
    let start = |rows: &Range<usize>| {
        lower_term(rows);
        if rows != last {
            upper_term(rows);
        }
    };
    start(&strips[0]);
    for (rows, next) in strips.iter().zip(&strips[1..]) {
        let finish = || {
            sum(terms.mc, rows).run(ctx);
            sum(terms.mr, rows).added().run(ctx);
            send(rows.clone());
        };
        ctx.overlap(|| start(next), finish);
    }
    ctx.overlap(|| upper_term(last), || sum(terms.mc, last).run(ctx));
    sum(terms.mr, last).added().run(ctx);
    last.clone()
}

/// The number of strips for `y`. Each adds the latencies of four transfers, and hides no more than the time of either
/// the product or the transfers.
fn strip_count<T: Scalar>(ctx: &Context, y: Dist<T>) -> usize {
    let machine = machine_of(ctx);
    let place = ctx.place();
    if !machine.hides_messages(place, ctx.grid().node_shape()) {
        return 1;
    }
    let elements = (y.rows.len * y.cols.len) as f64;
    let transfer = elements * size_of::<T>() as f64 / place.p.max(place.q) as f64 / machine.network.bandwidth;
    let product = flops_of::<T>(elements * y.rows.len as f64) / place.count(Span::All) as f64 / machine.flops;
    let least = STRIP_LATENCIES * (machine.network.latency + machine.round_trip());
    ((transfer.min(product) / least) as usize).clamp(1, MAX_PRODUCT_STRIPS)
}
